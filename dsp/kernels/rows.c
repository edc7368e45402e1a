#include "dsp/kernels/rows.h"

#include "dsp/kernels/convert.h"
#include "dsp/kernels/hvx.h"

enum {
    WAYS = 4,
    LONG_ROW_BYTES = 8 * HL_VECTOR_BYTES,
    BLOCK_ROWS = 1024, // Phases revisit these, so they should stay in the cache.
    // A phase with fewer rows does not pay for its mask: against storing each row's own bytes, and
    // against storing whole vectors.
    LEAST_PHASE_ROWS = 3,
    LEAST_STAGED_PHASE_ROWS = 24,
};

// One vector, or part of one, from each of 1 or more rows.
typedef struct column {
    uint8_t *y;
    const uint8_t *x;
    size_t y_stride, x_stride, rows;
} column;

// Moves whole vectors, in order, between any addresses.
HL_INLINE void move_vectors(column c) {
#pragma nounroll
    for (size_t left = c.rows / WAYS; left > 0; left--) {
        hl_vec v[WAYS];
#pragma unroll
        for (int i = 0; i < WAYS; i++, c.x += c.x_stride)
            v[i] = hl_load(c.x);
#pragma unroll
        for (int i = 0; i < WAYS; i++, c.y += c.y_stride)
            hl_store(c.y, v[i]);
    }
#pragma nounroll
    for (size_t left = c.rows % WAYS; left > 0; left--, c.x += c.x_stride, c.y += c.y_stride)
        hl_store(c.y, hl_load(c.x));
}

// Moves bytes `begin` to `end` of a line of y. Each row is stored as the next is loaded, in a loop
// that clang does not find. `first` is any packet before a row's last, and `last` leaves the row in
// v0, turned by r7. Aligned accesses ignore the low bits of an address.
// clang-format off
#define MOVE_MASKED(c, begin, end, turn, first, last)                                       \
    __asm__ volatile(                                                                       \
        "{ m0 = %[x_stride]; q0 = vsetq2(%[to]); r7 = %[by] }\n"                            \
        "{ m1 = %[y_stride]; q1 = vsetq(%[from]); p0 = cmp.eq(%[more], #0) }\n"             \
        first                                                                               \
        "{ loop0(1f, %[more]); " last " }\n"                                                \
        "{ q0 = and(q0, !q1); if (p0) jump 2f }\n"                                          \
        ".falign\n"                                                                         \
        "1:\n"                                                                              \
        first                                                                               \
        "{ " last "; if (q0) vmem(%[y]++m1) = v0 }:endloop0\n"                              \
        "2: if (q0) vmem(%[y] + #0) = v0\n"                                                 \
        : [x] "+&r"((c).x), [y] "+&r"((c).y)                                                \
        : [x_stride] "r"((c).x_stride), [y_stride] "r"((c).y_stride),                       \
          [more] "r"((c).rows - 1), [from] "r"(begin), [to] "r"(end), [by] "r"(turn)        \
        : "v0", "v1", "v2", "q0", "q1", "r7", "p0", "m0", "m1", "lc0", "sa0", "memory")
// clang-format on

HL_INLINE size_t lead_of(const void *address) {
    return (uintptr_t)address % HL_VECTOR_BYTES;
}

// The strides are whole vectors, so that one mask and one rotation serve every row.
HL_INLINE void copy_phase(column c, size_t bytes) {
    do {
        const size_t y_lead = lead_of(c.y), x_lead = lead_of(c.x), turn = x_lead - y_lead;
        const size_t part = hl_min_u32(bytes, HL_VECTOR_BYTES - y_lead);
        column lines = c;
        // NOLINTNEXTLINE(bugprone-branch-clone): they differ in their assembly.
        if (x_lead + part <= HL_VECTOR_BYTES)
            MOVE_MASKED(lines, y_lead, y_lead + part, turn, "",
                        "v1.tmp = vmem(%[x]++m0); v0 = vror(v1, r7)");
        else // The part lies across two lines of x.
            MOVE_MASKED(lines, y_lead, y_lead + part, turn, "v2 = vmem(%[x] + #1)\n",
                        "v1.tmp = vmem(%[x]++m0); v0 = valign(v2, v1, r7)");
        c.y += part;
        c.x += part;
        bytes -= part;
    } while (bytes > 0);
}

// Every 2^period_bits rows lie alike in their lines.
HL_INLINE uint32_t period_bits_of(size_t y_stride, size_t x_stride) {
    return 7 - (uint32_t)__builtin_ctz(y_stride | x_stride | HL_VECTOR_BYTES);
}

static void copy_by_phases(uint8_t *y, size_t y_stride, const uint8_t *x, size_t x_stride,
                           size_t bytes, size_t rows) {
    const uint32_t bits = period_bits_of(y_stride, x_stride);
    for (size_t first = 0; first < rows; first += BLOCK_ROWS) {
        const size_t block = hl_min_u32(rows - first, BLOCK_ROWS);
        column c = {y + first * y_stride, x + first * x_stride, y_stride << bits, x_stride << bits,
                    0};
        for (size_t row = 0; row < hl_min_u32(1u << bits, block); row++) {
            c.rows = ((block - 1 - row) >> bits) + 1;
            copy_phase(c, bytes);
            c.y += y_stride;
            c.x += x_stride;
        }
    }
}

void hl_stage_rows_hvx(void *y, size_t y_stride, const void *x, size_t x_stride, size_t bytes,
                       size_t rows) {
    if (rows == 1 || (y_stride == bytes && x_stride == bytes)) {
        hl_copy_hvx(y, x, rows * bytes);
    } else if (bytes > rows * HL_VECTOR_BYTES) {
        for (size_t row = 0; row < rows; row++)
            hl_copy_hvx((uint8_t *)y + row * y_stride, (const uint8_t *)x + row * x_stride, bytes);
    } else if (rows >> period_bits_of(y_stride, x_stride) >= LEAST_STAGED_PHASE_ROWS &&
               ((lead_of(y) | lead_of(x) | y_stride | x_stride) &
                (hl_min_u32(bytes, HL_VECTOR_BYTES) - 1)) == 0) {
        copy_by_phases(y, y_stride, x, x_stride, bytes, rows); // No row straddles a line.
    } else { // The last column spills into the first of the next row, so it goes first.
        for (size_t at = (bytes + HL_VECTOR_BYTES - 1) & -(size_t)HL_VECTOR_BYTES; at > 0;) {
            at -= HL_VECTOR_BYTES;
            move_vectors(
                (column){(uint8_t *)y + at, (const uint8_t *)x + at, y_stride, x_stride, rows});
        }
    }
}

HL_INLINE void copy_each_row(column c, size_t bytes) {
    const size_t last = (bytes - 1) & -(size_t)HL_VECTOR_BYTES;
    for (; c.rows > 0; c.rows--, c.y += c.y_stride, c.x += c.x_stride) {
        for (size_t at = 0; at < last; at += HL_VECTOR_BYTES)
            hl_store(c.y + at, hl_load(c.x + at));
        hl_store_part(c.y + last, hl_load(c.x + last), bytes - last);
    }
}

void hl_copy_rows_hvx(void *y, size_t y_stride, const void *x, size_t x_stride, size_t bytes,
                      size_t rows) {
    column c = {y, x, y_stride, x_stride, rows};
    if (rows == 1 || (y_stride == bytes && x_stride == bytes)) {
        hl_copy_hvx(y, x, rows * bytes);
    } else if (bytes % HL_VECTOR_BYTES == 0) {
        hl_stage_rows_hvx(y, y_stride, x, x_stride, bytes, rows);
    } else if (bytes >= LONG_ROW_BYTES) {
        for (; c.rows > 0; c.rows--, c.y += y_stride, c.x += x_stride)
            hl_copy_hvx(c.y, c.x, bytes);
    } else if (rows >> period_bits_of(y_stride, x_stride) >=
               (y_stride == bytes ? LEAST_STAGED_PHASE_ROWS : LEAST_PHASE_ROWS)) {
        copy_by_phases(y, y_stride, x, x_stride, bytes, rows);
    } else {
        if (y_stride == bytes) { // Rows may spill into those after them, but for the last few.
            const int size_bits = 31 - __builtin_clz(hl_min_u32(bytes, HL_VECTOR_BYTES));
            const size_t spilling = rows - hl_min_u32(rows, HL_VECTOR_BYTES >> size_bits);
            if (spilling > 0)
                hl_stage_rows_hvx(y, y_stride, x, x_stride, bytes, spilling);
            c = (column){c.y + spilling * y_stride, c.x + spilling * x_stride, y_stride, x_stride,
                         rows - spilling};
        }
        copy_each_row(c, bytes);
    }
}

void hl_fill_rows_hvx(void *y, size_t y_stride, const void *x, size_t x_stride, size_t bytes,
                      size_t rows, size_t element_bytes) {
    // Each byte of the result names the byte of the first element that it repeats.
    const hl_vec control = hl_and(hl_byte_numbers(), 0x01010101 * (-element_bytes & 0x7f));
    const size_t last = (bytes - 1) & -(size_t)HL_VECTOR_BYTES;
    column c = {y, x, y_stride, x_stride, rows};
    for (; c.rows > 0; c.rows--, c.y += y_stride, c.x += x_stride) {
        const hl_vec v = Q6_V_vdelta_VV(hl_load(c.x), control);
        for (size_t at = 0; at < last; at += HL_VECTOR_BYTES)
            hl_store(c.y + at, v);
        hl_store_part(c.y + last, v, bytes - last);
    }
}

bool hl_gather_rows_hvx(void *y, size_t y_stride, const void *x, size_t x_stride, size_t bytes,
                        size_t rows, hl_row_indices indices) {
    const size_t last = (bytes - 1) & -(size_t)HL_VECTOR_BYTES;
    const bool whole = bytes % HL_VECTOR_BYTES == 0;
    uint8_t *to = y;
    for (size_t row = 0; row < rows; row++, to += y_stride) {
        uint32_t index;
        if (!hl_read_index(indices, row, &index))
            return false;
        const uint8_t *from = (const uint8_t *)x + index * x_stride;
        if (bytes >= LONG_ROW_BYTES) {
            hl_copy_hvx(to, from, bytes);
            continue;
        }
        for (size_t at = 0; at < last; at += HL_VECTOR_BYTES)
            hl_store(to + at, hl_load(from + at));
        if (whole)
            hl_store(to + last, hl_load(from + last));
        else
            hl_store_part(to + last, hl_load(from + last), bytes - last);
    }
    return true;
}
