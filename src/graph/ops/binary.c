// Ops that combine elements of operands that broadcast to each other.
#include <math.h>

#include "src/graph/op.h"

static const struct {
    const char *name;
    enum { BOTH, FLOATS, INTEGERS } takes;
} kinds[] = {
    [HL_ADD] = {"add", BOTH},
    [HL_SUB] = {"sub", BOTH},
    [HL_MUL] = {"mul", BOTH},
    [HL_DIV] = {"div", BOTH},
    [HL_SWIGLU] = {"swiglu", FLOATS},
    [HL_MIN] = {"min", BOTH},
    [HL_MAX] = {"max", BOTH},
    [HL_POW] = {"pow", BOTH},
    [HL_REMAINDER] = {"remainder", BOTH},
    [HL_EQUAL] = {"equal", BOTH},
    [HL_LESS] = {"less", BOTH},
    [HL_LESS_EQUAL] = {"less_equal", BOTH},
    [HL_AND] = {"and", INTEGERS},
    [HL_OR] = {"or", INTEGERS},
    [HL_XOR] = {"xor", INTEGERS},
    [HL_SHIFT_LEFT] = {"shift_left", INTEGERS},
    [HL_SHIFT_RIGHT] = {"shift_right", INTEGERS},
};

const char *hl_binary_name(uint32_t kind) {
    return kind < HL_COUNT(kinds) ? kinds[kind].name : NULL;
}

static hl_status broadcast_with(hl_shape *y, const hl_shape *x, hl_error *err) {
    for (uint32_t axis = 0; axis < y->rank && axis < x->rank; axis++)
        if (y->dims[axis] == 1)
            y->dims[axis] = x->dims[axis];
    return hl_check_broadcast(x, y, err);
}

static hl_status binary_infer(const hl_node *node, const hl_shape *const *x, hl_shape *y,
                              hl_error *err) {
    if (!hl_binary_name(node->kind))
        return hl_fail(err, HL_INVALID, "%u is not an hl_binary", node->kind);
    HL_TRY(hl_check_mix(x[0], x[1], err));
    if (kinds[node->kind].takes == FLOATS)
        HL_TRY(hl_check_floats(x[0], err));
    if (kinds[node->kind].takes == INTEGERS && !hl_is_integer(x[0]->type))
        return hl_mismatch(x[0], x[1], "this kind takes only integers", err);
    *y = *x[0];
    if (node->kind >= HL_EQUAL && node->kind <= HL_LESS_EQUAL)
        y->type = HL_U8;
    return broadcast_with(y, x[1], err);
}

double hl_combine_floats(hl_binary kind, double a, double b) {
    switch (kind) {
    case HL_ADD:
        return a + b;
    case HL_SUB:
        return a - b;
    case HL_MUL:
        return a * b;
    case HL_DIV:
        return a / b;
    case HL_SWIGLU:
        return a / (1 + exp(-a)) * b;
    case HL_MIN:
        return a < b || isnan(a) ? a : b;
    case HL_MAX:
        return a > b || isnan(a) ? a : b;
    case HL_POW:
        return pow(a, b);
    case HL_REMAINDER:
        return fmod(a, b);
    default:
        return kind == HL_EQUAL ? a == b : kind == HL_LESS ? a < b : a <= b;
    }
}

static int64_t power(int64_t base, int64_t exponent) {
    if (exponent < 0 && base != 1 && base != -1)
        return 0;
    uint64_t result = 1, square = (uint64_t)base;
    for (uint64_t bits = (uint64_t)exponent; bits != 0; bits /= 2, square *= square)
        result *= bits % 2 ? square : 1;
    return (int64_t)result;
}

int64_t hl_combine_integers(hl_binary kind, hl_type type, int64_t a, int64_t b) {
    const uint64_t x = (uint64_t)a, y = (uint64_t)b; // These wrap around.
    const bool shifts_out = y >= 8 * (uint64_t)hl_wire_unit_bytes(type);
    switch (kind) {
    case HL_ADD:
        return (int64_t)(x + y);
    case HL_SUB:
        return (int64_t)(x - y);
    case HL_MUL:
        return (int64_t)(x * y);
    case HL_DIV:
        return b == 0 ? 0 : b == -1 ? (int64_t)(0 - x) : a / b;
    case HL_REMAINDER:
        return b == 0 || b == -1 ? 0 : a % b;
    case HL_MIN:
    case HL_MAX:
        return (a < b) == (kind == HL_MIN) ? a : b;
    case HL_POW:
        return power(a, b);
    case HL_AND:
        return a & b;
    case HL_OR:
        return a | b;
    case HL_XOR:
        return a ^ b;
    case HL_SHIFT_LEFT:
        return shifts_out ? 0 : (int64_t)(x << y);
    case HL_SHIFT_RIGHT:
        return a >> (shifts_out ? 63 : y);
    default:
        return kind == HL_EQUAL ? a == b : kind == HL_LESS ? a < b : a <= b;
    }
}

// Where the elements of an input are that serve one row of the result.
typedef struct source {
    int64_t first, step;
} source;

static source source_of(const hl_operands *o, int input, int64_t row) {
    const hl_shape *y = &o->node->shape;
    const int64_t length = hl_dim(o->shapes[input], -1);
    return (source){hl_serving_cell(o->shapes[input], y, y->rank - 1, row) * length, length > 1};
}

static hl_status binary_evaluate(const hl_operands *o, hl_error *err) {
    const hl_shape *y = &o->node->shape;
    const hl_binary kind = (hl_binary)o->node->kind;
    const int64_t length = hl_dim(y, -1), rows = hl_shape_elements(y) / length;
    for (int64_t row = 0, at = 0; row < rows; row++) {
        source a = source_of(o, 0, row), b = source_of(o, 1, row);
        for (; at < (row + 1) * length; at++, a.first += a.step, b.first += b.step) {
            if (o->shapes[0]->type == HL_I64) {
                ((int64_t *)o->y)[at] =
                    hl_combine_integers(kind, o->type, ((const int64_t *)o->x[0])[a.first],
                                        ((const int64_t *)o->x[1])[b.first]);
                continue;
            }
            const double result = hl_combine_floats(kind, ((const float *)o->x[0])[a.first],
                                                    ((const float *)o->x[1])[b.first]);
            if (y->type == HL_F32)
                ((float *)o->y)[at] = (float)result;
            else
                ((int64_t *)o->y)[at] = (int64_t)result;
        }
    }
    return HL_OK;
}

static hl_status select_infer(const hl_node *node, const hl_shape *const *x, hl_shape *y,
                              hl_error *err) {
    if (x[0]->type != HL_U8)
        return hl_fail(err, HL_INVALID, "the condition %s must be u8",
                       hl_shape_describe(x[0]).text);
    HL_TRY(hl_check_mix(x[1], x[2], err));
    *y = *x[1];
    HL_TRY(broadcast_with(y, x[2], err));
    return broadcast_with(y, x[0], err);
}

static hl_status select_evaluate(const hl_operands *o, hl_error *err) {
    const hl_shape *y = &o->node->shape;
    const size_t unit = hl_wire_unit_bytes(y->type);
    for (int64_t i = 0; i < hl_shape_elements(y); i++) {
        const int input =
            ((const int64_t *)o->x[0])[hl_serving_cell(o->shapes[0], y, y->rank, i)] ? 1 : 2;
        memcpy((uint8_t *)o->y + (size_t)i * unit,
               (const uint8_t *)o->x[input] +
                   (size_t)hl_serving_cell(o->shapes[input], y, y->rank, i) * unit,
               unit);
    }
    return HL_OK;
}

const hl_op_def hl_op_binary = {"binary", 2, HL_TAKES_NUMBERS, binary_infer, binary_evaluate};
const hl_op_def hl_op_select = {"select", 3, HL_TAKES_NUMBERS, select_infer, select_evaluate};
