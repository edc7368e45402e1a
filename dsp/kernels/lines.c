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
            total = i == 0 ? next : kind == HL_ADD ? total + next : total * next;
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

// The greater the key, the better. One of 32 bits has its index, inverted, in its low half, so that
// ties need no test of their own. Only `wide` entries, with keys of 64 bits, use the other field.
typedef struct entry {
    int64_t key;
    uint32_t index;
} entry;

_Static_assert(sizeof(entry) == HL_TOP_K_ENTRY_BYTES, "the host sizes the heap");

HL_INLINE entry entry_of(int64_t key, uint32_t index, bool wide) {
    return (entry){wide ? key : (int64_t)((uint64_t)key << 32 | ~index), index};
}

HL_INLINE bool is_worse(entry a, entry b, bool wide) {
    return a.key < b.key || (wide && a.key == b.key && a.index > b.index);
}

HL_INLINE void put(entry *to, entry e, bool wide) {
    to->key = e.key;
    if (wide)
        to->index = e.index;
}

// Puts `e` into the hole at `at`, or further down.
HL_INLINE void sift(entry *heap, uint32_t count, uint32_t at, entry e, bool wide) {
    uint32_t left;
    while ((left = 2 * at + 1) + 1 < count) {
        const entry a = heap[left], b = heap[left + 1];
        const bool right = is_worse(b, a, wide);
        const entry worse = right ? b : a;
        if (!is_worse(worse, e, wide))
            break;
        put(&heap[at], worse, wide);
        at = left + right;
    }
    if (left + 1 == count && is_worse(heap[left], e, wide)) {
        put(&heap[at], heap[left], wide);
        at = left;
    }
    put(&heap[at], e, wide);
}

// `flip` is all ones where the least are wanted.
HL_INLINE int64_t key_of(const void *x, uint32_t type, int32_t flip) {
    if (type != HL_WIRE_F32)
        return hl_integer_at(x, type) ^ flip;
    const int32_t bits = *(const int32_t *)x, magnitude = bits & INT32_MAX;
    return magnitude > 0x7f800000 ? INT32_MAX : (bits ^ flip) < 0 ? -magnitude : magnitude;
}

// Four elements at a time are tested against the worst, before any is looked at again.
HL_INLINE uint32_t skip_losers(hl_line x, uint32_t i, int64_t worst, uint32_t type, int32_t flip) {
    for (const uint8_t *next = element(x, i); x.count - i > 4; i += 4) {
        int32_t best = INT32_MIN;
#pragma unroll
        for (int j = 0; j < 4; j++, next += x.stride)
            best = __builtin_elementwise_max(best, (int32_t)key_of(next, type, flip));
        if (best > (int32_t)worst)
            break;
    }
    return i;
}

HL_INLINE void top_k(hl_line y, hl_line x, int32_t flip, entry *heap, uint32_t type, bool wide) {
    const uint32_t k = y.count;
    for (uint32_t i = k; i-- > 0;)
        sift(heap, k, i, entry_of(key_of(element(x, i), type, flip), i, wide), wide);
    for (uint32_t i = k; i < x.count;) {
        i = wide ? i : skip_losers(x, i, heap[0].key >> 32, type, flip);
        for (const uint32_t end = hl_min_u32(i + 4, x.count); i < end; i++) {
            const entry next = entry_of(key_of(element(x, i), type, flip), i, wide);
            if (next.key > heap[0].key)
                sift(heap, k, 0, next, wide);
        }
    }
    for (uint32_t left = k; left-- > 0;) {
        *(uint32_t *)element(y, left) = wide ? heap[0].index : ~(uint32_t)heap[0].key;
        sift(heap, left, 0, heap[left], wide);
    }
}

// The types that scores have get loops of their own.
void hl_top_k_scalar(hl_line y, hl_line x, bool least, void *heap) {
    const int32_t flip = least ? -1 : 0;
    if (x.type == HL_WIRE_F32)
        top_k(y, x, flip, heap, HL_WIRE_F32, false);
    else if (x.type == HL_WIRE_U8)
        top_k(y, x, flip, heap, HL_WIRE_U8, false);
    else if (x.type == HL_WIRE_U16)
        top_k(y, x, flip, heap, HL_WIRE_U16, false);
    else
        top_k(y, x, flip, heap, x.type, true);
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

// A bad index reads the last element, so that the loop has no branch.
HL_INLINE bool gather_by(hl_line y, hl_line x, hl_line indices, uint32_t bytes, bool wide) {
    uint32_t greatest = 0;
    for (uint32_t left = y.count; left > 0; left--) {
        const uint32_t index = index_at(indices.data, wide);
        greatest = hl_max_u32(greatest, index);
        move(y.data, element(x, hl_min_u32(index, x.count - 1)), bytes);
        y.data += y.stride;
        indices.data += indices.stride;
    }
    return greatest < x.count;
}

HL_INLINE bool gather(hl_line y, hl_line x, hl_line indices, uint32_t bytes) {
    return indices.type == HL_WIRE_I64 ? gather_by(y, x, indices, bytes, true)
                                       : gather_by(y, x, indices, bytes, false);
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
