// Seeded test data.
#include <float.h>
#include <math.h>
#include <string.h>

#include "cli/harness/layout.h"

enum { GUARD_BYTES = 256, BLOCK = 32 };

// SplitMix64.
uint32_t hl_random(uint64_t *state) {
    uint64_t z = *state += 0x9e3779b97f4a7c15u;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9u;
    z = (z ^ z >> 27) * 0x94d049bb133111ebu;
    return (uint32_t)((z ^ z >> 31) >> 32);
}

static float uniform(uint64_t *state) {
    return (float)(int32_t)hl_random(state) * 0x1p-31f;
}

static uint16_t to_f16(float value) {
    const float size = fabsf(value);
    const int exponent = size < 0x1p-14f || !isfinite(size) ? -14 : ilogbf(size);
    const int bits = isnan(size)       ? 0x7e00
                     : size >= 0x1p16f ? 0x7c00
                                       : (exponent + 14) * 1024 + (int)ldexpf(size, 10 - exponent);
    return (uint16_t)(bits | (signbit(value) ? 0x8000 : 0));
}

static bool has_blocks(hl_type type) {
    return type == HL_Q4_0 || type == HL_Q8_0;
}

static int64_t unit_bytes(const hl_memory *memory) {
    return memory->strides[memory->shape.rank - 1];
}

void hl_layout_put(const hl_layout *layout, const hl_memory *memory, int64_t unit, float value) {
    if (!layout->image)
        return;
    uint8_t *at = layout->image + memory->offset + unit * unit_bytes(memory);
    if (memory->shape.type == HL_F32)
        memcpy(at, &value, sizeof value);
    else if (memory->shape.type == HL_I32)
        memcpy(at, &(int32_t){(int32_t)value}, sizeof(int32_t));
    else if (memory->shape.type == HL_I64)
        memcpy(at, &(int64_t){(int64_t)value}, sizeof(int64_t));
    else
        memcpy(at, &(uint16_t){to_f16(value)}, sizeof(uint16_t));
}

hl_memory hl_layout_reserve(hl_layout *layout, const hl_shape *shape, bool weights) {
    hl_memory memory = hl_dense_memory(layout->buffer, layout->bytes + GUARD_BYTES, shape);
    if (layout->c->flags & HL_CASE_UNALIGNED && !weights)
        memory.offset += (uint64_t)(unit_bytes(&memory) * (1 + 2 * (layout->operands % 3)));
    const uint64_t end =
        memory.offset + (weights ? hl_weights_bytes(shape) : hl_shape_bytes(shape));
    layout->bytes = (end + GUARD_BYTES + HL_WEIGHTS_ALIGNMENT - 1) / HL_WEIGHTS_ALIGNMENT *
                    HL_WEIGHTS_ALIGNMENT;
    if (weights) {
        layout->weights_begin = memory.offset;
        layout->weights_end = end;
    }
    return memory;
}

// In attention, queries and keys offset each other: else only the top score would count, and a near
// tie could go either way.
float hl_row_scale(const hl_case *c, int operand, int64_t row) {
    uint64_t state = (uint64_t)(c->length * 4 +
                                (c->op == HL_CASE_ATTENTION ? operand / 2 : row * 4096 + operand));
    const bool wide = c->op != HL_CASE_ATTENTION &&
                      (c->type == HL_F32 || (c->op == HL_CASE_MATMUL && operand != 1));
    const int most = wide ? 40 : 14,
              exponent = (int)(hl_random(&state) % (uint32_t)(2 * most)) - most;
    return c->data != HL_DATA_EXTREME
               ? 1
               : ldexpf(1, c->op == HL_CASE_ATTENTION && operand == 0 ? -exponent : exponent);
}

// Each element of an elementwise op may be anything. Sums are only as good as their largest terms,
// so there a whole row is huge or tiny together.
static float extreme(hl_layout *layout, hl_type type, float row_range) {
    static const float specials[] = {0,     INFINITY, NAN,      FLT_MAX,  FLT_MIN, 1,
                                     65504, 65520,    0x1p-24f, 0x1p-25f, 88.45f};
    const hl_case_op op = layout->c->op;
    const float x = uniform(&layout->random);
    const uint32_t pick = hl_random(&layout->random);
    if (op >= HL_CASE_RMS_NORM || has_blocks(type) || has_blocks(layout->c->type))
        return x * row_range;
    if (pick % 4 == 0)
        return copysignf(specials[pick / 4 % (sizeof specials / sizeof *specials)], x);
    const int most =
        type == HL_F16 || pick % 4 == 1 || op == HL_CASE_SIN || op == HL_CASE_COS ? 20 : 125;
    return ldexpf(copysignf(1, x) + x, (int)(pick / 4 % (uint32_t)(2 * most)) - most);
}

static void fill_block(hl_layout *layout, const hl_memory *memory, int64_t unit) {
    uint8_t *block = layout->image + memory->offset + unit * unit_bytes(memory);
    const uint8_t most_negative = memory->shape.type == HL_Q8_0 ? 0x80 : 0;
    for (int64_t i = sizeof(uint16_t); i < unit_bytes(memory); i++)
        block[i] = layout->c->data == HL_DATA_FULL_SCALE ? most_negative
                                                         : (uint8_t)hl_random(&layout->random);
}

hl_memory hl_layout_numbers(hl_layout *layout, const hl_shape *shape, bool weights, float range) {
    const hl_memory memory = hl_layout_reserve(layout, shape, weights);
    const int operand = layout->operands++;
    const hl_type type = shape->type;
    const int64_t units = (int64_t)hl_shape_bytes(shape) / unit_bytes(&memory);
    const int64_t row_units = shape->dims[shape->rank - 1] / (has_blocks(type) ? BLOCK : 1);
    const bool integers = type == HL_I32 || type == HL_I64;
    const hl_case_data data = integers ? HL_DATA_TYPICAL : layout->c->data;
    if (integers)
        range = 0x1p30f;
    else if (has_blocks(type))
        range /= type == HL_Q8_0 ? 128 : 8;

    for (int64_t i = 0; layout->image && i < units; i++) {
        hl_layout_put(
            layout, &memory, i,
            data == HL_DATA_FULL_SCALE ? nextafterf(range, 0)
            : data == HL_DATA_EXTREME
                ? extreme(layout, type, range * hl_row_scale(layout->c, operand, i / row_units))
                : range * uniform(&layout->random));
        if (has_blocks(type))
            fill_block(layout, &memory, i);
    }
    if (data == HL_DATA_POISONED && operand == layout->poisoned_operand) {
        const uint32_t pick = hl_random(&layout->random);
        hl_layout_put(layout, &memory, pick / 3 % units,
                      (float[]){NAN, INFINITY, -INFINITY}[pick % 3]);
    }
    return memory;
}
