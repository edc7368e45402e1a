// Seeded test data.
#include <float.h>
#include <math.h>
#include <string.h>

#include "cli/harness/layout.h"

enum { GUARD_BYTES = 256 };

// Any bytes are a valid block, once its floats are set.
typedef struct block_facts {
    int scale_at, min_at; // In bytes. There is no min at 0.
    float largest;        // Of the integers that the scale multiplies.
    float centring;       // The min, in scales, that puts the elements around 0.
    uint8_t full;         // The byte that makes those integers largest.
    int signed_at;        // If not 0, where bytes begin for which that is 0x80.
} block_facts;

static const block_facts blocks[] = {
    [HL_Q4_0] = {.largest = 8},
    [HL_Q4_1] = {0, 2, 15, -7.5f, .full = 0xff},
    [HL_Q5_0] = {.largest = 16},
    [HL_Q5_1] = {0, 2, 31, -15.5f, .full = 0xff},
    [HL_Q8_0] = {.largest = 128, .signed_at = 2},
    [HL_Q2_K] = {80, 82, 15 * 3, 1.5f, .full = 0xff},
    [HL_Q3_K] = {108, .largest = 32 * 4},
    [HL_Q4_K] = {0, 2, 63 * 15, 7.5f, .full = 0xff},
    [HL_Q5_K] = {0, 2, 63 * 31, 15.5f, .full = 0xff},
    [HL_Q6_K] = {208, .largest = 128 * 32, .signed_at = 192},
    [HL_IQ4_NL] = {.largest = 127},
    [HL_IQ4_XS] = {.largest = 32 * 127},
    [HL_MXFP4] = {.largest = 12, .full = 0xff},
};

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

static int64_t unit_bytes(const hl_memory *memory) {
    return memory->strides[memory->shape.rank - 1];
}

static uint8_t *unit_at(const hl_layout *layout, const hl_memory *memory, int64_t unit) {
    return layout->image + memory->offset + unit * unit_bytes(memory);
}

// Hosts are little-endian, as the DSP is.
static void put_integer(const hl_layout *layout, const hl_memory *memory, int64_t unit,
                        int64_t value) {
    memcpy(unit_at(layout, memory, unit), &value, (size_t)unit_bytes(memory));
}

void hl_layout_put(const hl_layout *layout, const hl_memory *memory, int64_t unit, float value) {
    if (!layout->image)
        return;
    const hl_type type = memory->shape.type;
    uint8_t *at = unit_at(layout, memory, unit) + (hl_has_blocks(type) ? blocks[type].scale_at : 0);
    if (type == HL_F32)
        memcpy(at, &value, sizeof value);
    else if (type == HL_BF16)
        memcpy(at, (const uint8_t *)&value + sizeof(uint16_t), sizeof(uint16_t));
    else if (type == HL_MXFP4) // Its scale is a power of two, and always finite.
        *at = (uint8_t)(128 + (isnormal(value) ? ilogbf(value) : -16));
    else if (hl_holds_integers(type))
        put_integer(layout, memory, unit, (int64_t)value);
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

int hl_row_exponent(const hl_case *c, int operand, int64_t row, bool wide) {
    uint64_t state = (uint64_t)(c->length * 4 + row * 4096 + operand);
    const int most = wide ? 40 : 14;
    return (int)(hl_random(&state) % (uint32_t)(2 * most)) - most;
}

float hl_row_scale(const hl_case *c, int operand, int64_t row) {
    if (c->data != HL_DATA_EXTREME)
        return 1;
    return ldexpf(1, c->op->row_exponent ? c->op->row_exponent(c, operand, row)
                                         : hl_row_exponent(c, operand, row, c->type == HL_F32));
}

// Each element of an elementwise op may be anything. Sums are only as good as their largest terms,
// so there a whole row is huge or tiny together.
static float extreme(hl_layout *layout, hl_type type, float row_range) {
    static const float specials[] = {0,     INFINITY, NAN,      FLT_MAX,  FLT_MIN, 1,
                                     65504, 65520,    0x1p-24f, 0x1p-25f, 88.45f};
    const int exponents = layout->c->op->element_exponents;
    const float x = uniform(&layout->random);
    const uint32_t pick = hl_random(&layout->random);
    if (exponents == 0 || hl_has_blocks(type) || hl_has_blocks(layout->c->type))
        return x * row_range;
    if (pick % 4 == 0)
        return copysignf(specials[pick / 4 % (sizeof specials / sizeof *specials)], x);
    const int most = exponents > 20 && (type == HL_F16 || pick % 4 == 1) ? 20 : exponents;
    return ldexpf(copysignf(1, x) + x, (int)(pick / 4 % (uint32_t)(2 * most)) - most);
}

static void fill_block(hl_layout *layout, const hl_memory *memory, int64_t unit, float scale) {
    const block_facts *facts = &blocks[memory->shape.type];
    const hl_case_data data = layout->c->data;
    uint8_t *block = unit_at(layout, memory, unit);
    for (int64_t i = 0; i < unit_bytes(memory); i++)
        block[i] = data != HL_DATA_FULL_SCALE                  ? (uint8_t)hl_random(&layout->random)
                   : facts->signed_at && i >= facts->signed_at ? 0x80
                                                               : facts->full;
    if (facts->min_at == 0)
        return;
    float min = scale * facts->centring * (1 + uniform(&layout->random) / 4);
    if (data == HL_DATA_EXTREME && layout->c->op->element_exponents != 0)
        min = ldexpf(min, (int)(hl_random(&layout->random) % 40) - 20); // So that sums must round.
    memcpy(block + facts->min_at, &(uint16_t){to_f16(min)}, sizeof(uint16_t));
}

static int64_t integer(hl_layout *layout, int64_t least, int64_t most) {
    const uint64_t high = hl_random(&layout->random),
                   pick = high << 32 | hl_random(&layout->random);
    const uint64_t span = (uint64_t)most - (uint64_t)least;
    if (layout->c->data == HL_DATA_FULL_SCALE)
        return most;
    if (layout->c->data == HL_DATA_EXTREME) {
        const int64_t edge = (int64_t[]){least, most, -2, -1, 0, 1, 2}[pick % 7];
        return edge < least ? least : edge > most ? most : edge;
    }
    return (int64_t)((uint64_t)least + (span == UINT64_MAX ? pick : pick % (span + 1)));
}

hl_memory hl_layout_integers(hl_layout *layout, const hl_shape *shape, int64_t least,
                             int64_t most) {
    const hl_memory memory = hl_layout_reserve(layout, shape, false);
    const int64_t bytes = (int64_t)hl_shape_bytes(shape);
    layout->operands++;
    for (int64_t i = 0; layout->image && i * unit_bytes(&memory) < bytes; i++)
        put_integer(layout, &memory, i, integer(layout, least, most));
    return memory;
}

static hl_memory any_integers(hl_layout *layout, const hl_shape *shape) {
    const uint64_t bytes = hl_shape_bytes(&(hl_shape){shape->type, 1, {1}});
    const int64_t most = INT64_MAX >> (64 - 8 * bytes);
    return shape->type == HL_U8 || shape->type == HL_U16
               ? hl_layout_integers(layout, shape, 0, 2 * most + 1)
               : hl_layout_integers(layout, shape, -most - 1, most);
}

hl_memory hl_layout_numbers(hl_layout *layout, const hl_shape *shape, bool weights, float range) {
    if (hl_holds_integers(shape->type))
        return any_integers(layout, shape);
    const hl_memory memory = hl_layout_reserve(layout, shape, weights);
    if (hl_shape_bytes(shape) == 0) // The graph will refuse it.
        return memory;
    const int operand = layout->operands++;
    const hl_type type = shape->type;
    const int64_t units = (int64_t)hl_shape_bytes(shape) / unit_bytes(&memory);
    const int64_t row_units = shape->dims[shape->rank - 1] / hl_type_block_elements(type);
    const hl_case_data data = layout->c->data;
    if (hl_has_blocks(type))
        range /= blocks[type].largest;

    for (int64_t i = 0; layout->image && i < units; i++) {
        const float value =
            data == HL_DATA_FULL_SCALE ? nextafterf(range, 0)
            : data == HL_DATA_EXTREME
                ? extreme(layout, type, range * hl_row_scale(layout->c, operand, i / row_units))
                : range * uniform(&layout->random);
        if (hl_has_blocks(type))
            fill_block(layout, &memory, i, value);
        hl_layout_put(layout, &memory, i, value);
    }
    if (data == HL_DATA_POISONED && operand == layout->poisoned_operand && units > 0) {
        const uint32_t pick = hl_random(&layout->random);
        hl_layout_put(layout, &memory, pick / 3 % units,
                      (float[]){NAN, INFINITY, -INFINITY}[pick % 3]);
    }
    return memory;
}
