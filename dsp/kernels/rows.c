#include "dsp/kernels/rows.h"

#include "dsp/kernels/convert.h"
#include "dsp/kernels/hvx.h"

enum {
    WAYS = 8,
    LONG_ROW_BYTES = 8 * HL_VECTOR_BYTES,
    LEAST_PHASE_ROWS = 4, // Fewer do not pay for working out their masks.
    BLOCK_ROWS = 1024,    // Phases revisit these, so they should stay in the cache.
};

typedef struct column {
    uint8_t *y;
    const uint8_t *x;
    size_t y_stride, x_stride, rows;
} column;

typedef enum column_form {
    WHOLE,     // Any addresses.
    ALIGNED,   // Both are whole lines.
    ONE_LINE,  // Part of a line of y, from one line of x.
    TWO_LINES, // The same from two.
} column_form;

HL_INLINE hl_vec fetch(const uint8_t *x, column_form form, int32_t turn) {
    const hl_vec *line = (const hl_vec *)x;
    return form == WHOLE      ? hl_load(x)
           : form == ALIGNED  ? *line
           : form == ONE_LINE ? Q6_V_vror_VR(*line, turn)
                              : Q6_V_valign_VVR(line[1], line[0], turn);
}

HL_INLINE void put(uint8_t *y, column_form form, hl_vec v, hl_pred mask) {
    if (form == WHOLE)
        hl_store(y, v);
    else if (form == ALIGNED)
        *(hl_vec *)y = v;
    else
        Q6_vmem_QRIV(mask, (hl_vec *)y, v);
}

// Moves one vector of each row, in order.
HL_INLINE void move_column(column c, column_form form, int32_t turn, hl_pred mask) {
#pragma nounroll
    for (size_t left = c.rows / WAYS; left > 0; left--) {
        hl_vec v[WAYS];
#pragma unroll
        for (int i = 0; i < WAYS + 2; i++) { // Loads run ahead, to share packets with stores.
            if (i < WAYS) {
                v[i] = fetch(c.x, form, turn);
                c.x += c.x_stride;
            }
            if (i >= 2) {
                put(c.y, form, v[i - 2], mask);
                c.y += c.y_stride;
            }
        }
    }
#pragma nounroll
    for (size_t left = c.rows % WAYS; left > 0; left--, c.x += c.x_stride, c.y += c.y_stride)
        put(c.y, form, fetch(c.x, form, turn), mask);
}

HL_INLINE size_t lead_of(const void *address) {
    return (uintptr_t)address % HL_VECTOR_BYTES;
}

void hl_stage_rows_hvx(void *y, size_t y_stride, const void *x, size_t x_stride, size_t bytes,
                       size_t rows) {
    if (rows == 1 || (y_stride == bytes && x_stride == bytes)) {
        hl_copy_hvx(y, x, rows * bytes);
        return;
    }
    const bool aligned = (lead_of(y) | lead_of(x) | y_stride | x_stride) % HL_VECTOR_BYTES == 0;
    const hl_pred all = hl_first_bytes(HL_VECTOR_BYTES);
    if (bytes > rows * HL_VECTOR_BYTES) {
        for (size_t row = 0; row < rows; row++)
            hl_copy_hvx((uint8_t *)y + row * y_stride, (const uint8_t *)x + row * x_stride, bytes);
        return;
    }
    // The last column spills into the first of the next row, so it goes first.
    for (size_t at = (bytes + HL_VECTOR_BYTES - 1) & -(size_t)HL_VECTOR_BYTES; at > 0;) {
        at -= HL_VECTOR_BYTES;
        const column c = {(uint8_t *)y + at, (const uint8_t *)x + at, y_stride, x_stride, rows};
        if (aligned)
            move_column(c, ALIGNED, 0, all);
        else
            move_column(c, WHOLE, 0, all);
    }
}

// The strides are whole vectors, so that one mask and one rotation serve every row.
HL_INLINE void copy_phase(column c, size_t bytes) {
    while (bytes > 0) {
        const size_t y_lead = lead_of(c.y), x_lead = lead_of(c.x);
        const size_t part = hl_min_u32(bytes, HL_VECTOR_BYTES - y_lead);
        const column lines = {c.y - y_lead, c.x - x_lead, c.y_stride, c.x_stride, c.rows};
        const hl_pred mask =
            Q6_Q_and_QQn(Q6_Q_vsetq2_R((int32_t)(y_lead + part)), Q6_Q_vsetq_R((int32_t)y_lead));
        if (x_lead + part <= HL_VECTOR_BYTES)
            move_column(lines, ONE_LINE, (int32_t)(x_lead - y_lead), mask);
        else // Then x_lead is the greater.
            move_column(lines, TWO_LINES, (int32_t)(x_lead - y_lead), mask);
        c.y += part;
        c.x += part;
        bytes -= part;
    }
}

// Every 2^period_bits rows lie alike in their lines.
static void copy_by_phases(column c, size_t bytes, uint32_t period_bits) {
    const size_t period = 1u << period_bits;
    for (size_t first = 0; first < c.rows; first += BLOCK_ROWS) {
        const size_t rows = hl_min_u32(c.rows - first, BLOCK_ROWS);
        for (size_t row = 0; row < hl_min_u32(period, rows); row++)
            copy_phase((column){c.y + (first + row) * c.y_stride, c.x + (first + row) * c.x_stride,
                                c.y_stride << period_bits, c.x_stride << period_bits,
                                (rows - row + period - 1) >> period_bits},
                       bytes);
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
    const uint32_t period_bits = 7 - (uint32_t)__builtin_ctz(y_stride | x_stride | HL_VECTOR_BYTES);
    if (rows == 1 || (y_stride == bytes && x_stride == bytes)) {
        hl_copy_hvx(y, x, rows * bytes);
    } else if (bytes % HL_VECTOR_BYTES == 0) {
        hl_stage_rows_hvx(y, y_stride, x, x_stride, bytes, rows);
    } else if (bytes >= LONG_ROW_BYTES) {
        for (; c.rows > 0; c.rows--, c.y += y_stride, c.x += x_stride)
            hl_copy_hvx(c.y, c.x, bytes);
    } else if (rows >> period_bits >= (y_stride == bytes ? 32 : LEAST_PHASE_ROWS)) {
        copy_by_phases(c, bytes, period_bits);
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
