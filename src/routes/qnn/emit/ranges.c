// Bounds on values, which spare most integer ops a wrap-around or a check.
#include <math.h>

#include "src/routes/qnn/emit/compose.h"

// How many nodes back a bound is looked for, and the largest constant that is read for one.
enum { MAX_DEPTH = 5, MAX_READ = 1 << 16 };

static const qn_range unbounded = {-INFINITY, INFINITY};

qn_range qn_range_of_type(hl_type type) {
    if (!hl_is_integer(type))
        return unbounded;
    type = type == HL_I64 ? HL_I32 : type;
    return (qn_range){(double)hl_saturate(-INFINITY, type), (double)hl_saturate(INFINITY, type)};
}

static qn_range either(qn_range a, qn_range b) {
    return (qn_range){fmin(a.low, b.low), fmax(a.high, b.high)};
}

static const hl_tensor *readable(const qn_emitter *e, hl_value value) {
    const hl_tensor *tensor = hl_constant_tensor(e->graph, value);
    const hl_shape shape = qn_node_at(e, value).shape;
    return !hl_is_blocked(shape.type) && hl_shape_elements(&shape) <= MAX_READ ? tensor : NULL;
}

static double element(const hl_tensor *tensor, int64_t n) {
    const hl_type type = tensor->shape.type;
    const uint8_t *at = (const uint8_t *)tensor->data + n * hl_wire_unit_bytes(type);
    int64_t whole;
    float real;
    if (hl_is_integer(type)) {
        hl_convert(&whole, HL_I64, at, type, 1);
        return (double)whole;
    }
    hl_convert(&real, HL_F32, at, type, 1);
    return real;
}

static qn_range range_of_constant(const hl_tensor *tensor) {
    qn_range range = {INFINITY, -INFINITY};
    for (int64_t i = 0; i < hl_shape_elements(&tensor->shape); i++) {
        const double number = element(tensor, i);
        range = either(range, isnan(number) ? unbounded : (qn_range){number, number});
    }
    return range;
}

double qn_least_magnitude(const qn_emitter *e, hl_value value) {
    const hl_tensor *tensor = readable(e, value);
    double least = tensor ? INFINITY : 0;
    for (int64_t i = 0; tensor && i < hl_shape_elements(&tensor->shape); i++)
        least = fmin(least, fabs(element(tensor, i)));
    return least;
}

qn_range qn_combine_ranges(hl_binary kind, qn_range a, qn_range b) {
    const double most = fmax(-a.low, a.high);
    const bool natural = a.low >= 0 && b.low >= 0;
    switch (kind) {
    case HL_ADD:
        return (qn_range){a.low + b.low, a.high + b.high};
    case HL_SUB:
        return (qn_range){a.low - b.high, a.high - b.low};
    case HL_MUL:
        return (qn_range){
            fmin(fmin(a.low * b.low, a.low * b.high), fmin(a.high * b.low, a.high * b.high)),
            fmax(fmax(a.low * b.low, a.low * b.high), fmax(a.high * b.low, a.high * b.high))};
    case HL_DIV:
        return b.low >= 0 ? either(a, (qn_range){0, 0}) : (qn_range){-most, most};
    case HL_REMAINDER:
        return (qn_range){fmax(fmin(a.low, 0), fmin(b.low, -b.high)),
                          fmin(fmax(a.high, 0), fmax(-b.low, b.high))};
    case HL_MIN:
        return (qn_range){fmin(a.low, b.low), fmin(a.high, b.high)};
    case HL_MAX:
        return (qn_range){fmax(a.low, b.low), fmax(a.high, b.high)};
    case HL_EQUAL:
    case HL_LESS:
    case HL_LESS_EQUAL:
        return (qn_range){0, 1};
    case HL_AND:
        return natural ? (qn_range){0, fmin(a.high, b.high)} : unbounded;
    case HL_OR:
    case HL_XOR:
        return natural ? (qn_range){0, exp2(ceil(log2(fmax(a.high, b.high) + 1))) - 1} : unbounded;
    default:
        return unbounded;
    }
}

// NOLINTNEXTLINE(misc-no-recursion): it is MAX_DEPTH deep at most.
static qn_range range_of(const qn_emitter *e, hl_value value, int depth) {
    const hl_node node = qn_node_at(e, value);
    const qn_range all = qn_range_of_type(node.shape.type);
    if (readable(e, value))
        return range_of_constant(readable(e, value));
    if (node.op == HL_OP_BINARY && node.kind >= HL_EQUAL && node.kind <= HL_LESS_EQUAL)
        return (qn_range){0, 1};
    if (depth == MAX_DEPTH || !hl_is_integer(node.shape.type) || hl_is_quantized(&node))
        return all;
    qn_range x[HL_MAX_INPUTS], range = all;
    for (int i = 0; i < HL_MAX_INPUTS; i++)
        x[i] = node.inputs[i] == HL_NO_VALUE ? (qn_range){INFINITY, -INFINITY}
                                             : range_of(e, node.inputs[i], depth + 1);
    const bool ranks =
        node.op == HL_OP_TOP_K || (node.op == HL_OP_REDUCE && node.kind >= HL_ARG_GREATEST);
    if (ranks) {
        const hl_shape line = qn_node_at(e, node.inputs[0]).shape;
        range =
            (qn_range){0, (double)line.dims[node.op == HL_OP_TOP_K ? line.rank - 1 : node.axis]};
    } else if (node.op == HL_OP_VIEW || node.op == HL_OP_CAST || node.op == HL_OP_GATHER ||
               node.op == HL_OP_GATHER_ELEMENTS ||
               (node.op == HL_OP_REDUCE && node.kind >= HL_GREATEST)) {
        range = x[0];
    } else if (node.op == HL_OP_CONCAT) {
        range = either(either(x[0], x[1]), either(x[2], x[3]));
    } else if (node.op == HL_OP_SELECT) {
        range = either(x[1], x[2]);
    } else if (node.op == HL_OP_BINARY) {
        range = qn_combine_ranges((hl_binary)node.kind, x[0], x[1]);
    }
    return qn_is_within(range, all.low, all.high) ? range : all;
}

qn_range qn_range_of(const qn_emitter *e, hl_value value) {
    return range_of(e, value, 0);
}
