#include "dsp/kernels/lines.h"

#include "dsp/kernels/scalar_elementwise.h"
#include "wire/lines.h"

static uint8_t *element(hl_line line, uint32_t i) {
    return line.data + i * line.stride;
}

void hl_scan_scalar(hl_line y, hl_line x, uint32_t kind) {
    if (x.type == HL_WIRE_F32) {
        double total = 0;
        for (uint32_t i = 0; i < x.count; i++) {
            const double next = *(const float *)element(x, i);
            total = i == 0 ? next : kind == HL_WIRE_ADD ? total + next : total * next;
            *(float *)element(y, i) = (float)total;
        }
        return;
    }
    const uint32_t bytes = hl_wire_unit_bytes(x.type);
    int64_t total = 0;
    for (uint32_t i = 0; i < x.count; i++) {
        const int64_t next = hl_integer_at(element(x, i), x.type);
        total = i == 0 ? next : hl_on_integers(kind, 8 * bytes, total, next);
        hl_put_bits(element(y, i), bytes, total);
    }
}

// --- The best k so far are a heap with the worst on top, which most elements fail to beat. ---

typedef struct entry {
    int64_t key; // The greater, the better.
    uint32_t index;
} entry;

_Static_assert(sizeof(entry) == HL_TOP_K_ENTRY_BYTES, "the host sizes the heap");

HL_INLINE bool is_worse(entry a, entry b) {
    return (a.key < b.key) | ((a.key == b.key) & (a.index > b.index));
}

// Puts `new` into the hole at `at`, or further down.
static void sift(entry *heap, uint32_t count, uint32_t at, entry new) {
    for (uint32_t child; (child = 2 * at + 1) < count; at = child) {
        child +=
            is_worse(heap[hl_min_u32(child + 1, count - 1)], heap[child]) & (child + 1 < count);
        if (!is_worse(heap[child], new))
            break;
        heap[at] = heap[child];
    }
    heap[at] = new;
}

// `flip` is all ones where the least are wanted.
HL_INLINE int64_t key_of(const void *x, uint32_t type, int32_t flip) {
    if (type != HL_WIRE_F32)
        return hl_integer_at(x, type) ^ flip;
    const int32_t bits = *(const int32_t *)x, magnitude = bits & INT32_MAX;
    return magnitude > 0x7f800000 ? INT32_MAX : (bits ^ flip) < 0 ? -magnitude : magnitude;
}

HL_INLINE void offer_rest(entry *heap, uint32_t k, hl_line x, uint32_t type, int32_t flip) {
    int64_t worst = heap[0].key;
    const uint8_t *next = element(x, k);
    for (uint32_t i = k; i < x.count; i++, next += x.stride) {
        const int64_t key = key_of(next, type, flip);
        if (__builtin_expect(key > worst, 0)) {
            sift(heap, k, 0, (entry){key, i});
            worst = heap[0].key;
        }
    }
}

void hl_top_k_scalar(hl_line y, hl_line x, bool least, void *heap) {
    entry *best = heap;
    const uint32_t k = y.count;
    const int32_t flip = least ? -1 : 0;
    for (uint32_t i = k; i-- > 0;)
        sift(best, k, i, (entry){key_of(element(x, i), x.type, flip), i});
    if (x.type == HL_WIRE_F32) // The types of scores get loops of their own.
        offer_rest(best, k, x, HL_WIRE_F32, flip);
    else if (x.type == HL_WIRE_U8)
        offer_rest(best, k, x, HL_WIRE_U8, flip);
    else if (x.type == HL_WIRE_U16)
        offer_rest(best, k, x, HL_WIRE_U16, flip);
    else
        offer_rest(best, k, x, x.type, flip);
    for (uint32_t left = k; left-- > 0;) {
        *(uint32_t *)element(y, left) = best[0].index;
        sift(best, left, 0, best[left]);
    }
}

// --- Indexing ---

// Gives UINT32_MAX for an index that is negative or has more than 32 bits.
HL_INLINE uint32_t index_at(const void *index, bool wide) {
    const uint64_t value =
        wide ? *(const volatile uint64_t *)index : (uint64_t)*(const volatile int32_t *)index;
    return value > UINT32_MAX ? UINT32_MAX : (uint32_t)value;
}

HL_INLINE void move(void *y, const void *x, uint32_t bytes) {
    hl_put_bits(y, bytes,
                hl_integer_at(x, bytes == 1   ? HL_WIRE_U8
                                 : bytes == 2 ? HL_WIRE_U16
                                 : bytes == 4 ? HL_WIRE_I32
                                              : HL_WIRE_I64));
}

HL_INLINE bool gather(hl_line y, hl_line x, hl_line indices, uint32_t bytes) {
    const bool wide = indices.type == HL_WIRE_I64;
    for (uint32_t left = y.count; left > 0; left--) {
        const uint32_t index = index_at(indices.data, wide);
        if (index >= x.count)
            return false;
        move(y.data, element(x, index), bytes);
        y.data += y.stride;
        indices.data += indices.stride;
    }
    return true;
}

bool hl_gather_elements_scalar(hl_line y, hl_line x, hl_line indices) {
    const uint32_t bytes = hl_wire_unit_bytes(x.type);
    return bytes == 1   ? gather(y, x, indices, 1)
           : bytes == 2 ? gather(y, x, indices, 2)
           : bytes == 4 ? gather(y, x, indices, 4)
                        : gather(y, x, indices, 8);
}

bool hl_scatter_elements_scalar(hl_line y, hl_line indices, hl_line updates, uint32_t kind) {
    const uint32_t bytes = hl_wire_unit_bytes(y.type);
    for (uint32_t i = 0; i < indices.count; i++) {
        const uint32_t index = index_at(element(indices, i), indices.type == HL_WIRE_I64);
        if (index >= y.count)
            return false;
        void *to = element(y, index);
        const void *update = element(updates, i);
        if (kind == HL_WIRE_REPLACE)
            move(to, update, bytes);
        else if (y.type == HL_WIRE_F32)
            *(float *)to = (float)hl_on_floats(kind, *(float *)to, *(const float *)update);
        else
            hl_put_bits(to, bytes,
                        hl_on_integers(kind, 8 * bytes, hl_integer_at(to, y.type),
                                       hl_integer_at(update, y.type)));
    }
    return true;
}
