// The ops that combine or rank the elements along an axis.
#include <math.h>

#include "src/routes/qnn/emit/compose.h"

// QNN ranks integers as FP32, which is exact up to here.
enum { EXACT_IN_FP32 = 1 << 24 };

enum { FOLDED_AXIS = 2, MOST_FOLDED_ELEMENTS = 1 << 18, MOST_FOLDED_LINES = 1 << 15 };

static const hl_binary combinations[] = {
    [HL_SUM] = HL_ADD, [HL_PRODUCT] = HL_MUL, [HL_GREATEST] = HL_MAX, [HL_LEAST] = HL_MIN};

static int64_t length_of(const qn_emitter *e, qn_id x, uint32_t axis) {
    return qn_form_of(e, x).dims[axis];
}

static qn_id reduce_with(qn_emitter *e, const char *op, qn_id x, uint32_t axis) {
    qn_form result = qn_form_of(e, x);
    if (result.dims[axis] == 1)
        return x;
    result.dims[axis] = 1;
    const qn_id axes = qn_list(e, 1, (int64_t[]){axis});
    return QN_ADD(e, result, op, {x, axes});
}

// From here on, a qn_whole of HL_F32 holds floats, so that one walk serves both.
static qn_whole operand_of(qn_emitter *e, hl_value value) {
    if (hl_is_integer(qn_node_at(e, value).shape.type))
        return qn_whole_of(e, value);
    return (qn_whole){qn_floats(e, value), .type = HL_F32};
}

// Folds work on [1, 1, length, lines]. On any other axis, QNN can take minutes to compile them.
static qn_whole to_columns(qn_emitter *e, qn_whole x, uint32_t axis) {
    const qn_form form = qn_form_of(e, x.tensor);
    if (qn_elements(&form) > MOST_FOLDED_ELEMENTS ||
        qn_elements(&form) > MOST_FOLDED_LINES * form.dims[axis])
        qn_decline(e, "QNN has no exact op for it, and it is too large to compose; use "
                      "fallback=hvx");
    int64_t dims[] = {1, form.dims[axis], 1};
    for (uint32_t i = 0; i < form.rank; i++)
        dims[i < axis ? 0 : 2] *= i == axis ? 1 : form.dims[i];
    x.tensor = qn_transpose(e, qn_reshape(e, x.tensor, 3, dims), (int64_t[]){1, 0, 2});
    x.tensor = qn_reshape(e, x.tensor, 4, (int64_t[]){1, 1, dims[1], dims[0] * dims[2]});
    return x;
}

// Gives x the dims of `form`, but for its own length along the axis.
static qn_whole from_columns(qn_emitter *e, qn_whole x, qn_form form, uint32_t axis) {
    int64_t dims[] = {form.dims[axis] = length_of(e, x.tensor, FOLDED_AXIS), 1, 1};
    for (uint32_t i = 0; i < form.rank; i++)
        dims[i < axis ? 1 : 2] *= i == axis ? 1 : form.dims[i];
    x.tensor = qn_transpose(e, qn_reshape(e, x.tensor, 3, dims), (int64_t[]){1, 0, 2});
    x.tensor = qn_reshape(e, x.tensor, form.rank, form.dims);
    return x;
}

static qn_whole part_of(qn_emitter *e, qn_whole x, int64_t first, int64_t count) {
    x.tensor = qn_slice(e, x.tensor, FOLDED_AXIS, first, count, 1);
    return x;
}

// Combines the last `count` elements with those `distance` before them, and puts the first `kept`
// of x before the result.
static qn_whole fold(qn_emitter *e, hl_binary kind, qn_whole x, int64_t kept, int64_t count,
                     int64_t distance) {
    const int64_t first = length_of(e, x.tensor, FOLDED_AXIS) - count;
    const qn_whole a = part_of(e, x, first - distance, count), b = part_of(e, x, first, count);
    qn_whole y = x;
    if (x.type == HL_F32)
        y.tensor = qn_apply(e, kind == HL_ADD ? "Add" : "Mul", a.tensor, b.tensor);
    else
        y = qn_combine_wholes(e, kind, a, b);
    if (kept > 0) {
        y.tensor = qn_concat(e, part_of(e, x, 0, kept).tensor, y.tensor, FOLDED_AXIS);
        y.range = (qn_range){fmin(x.range.low, y.range.low), fmax(x.range.high, y.range.high)};
    }
    return y;
}

static qn_whole reduce_by_halves(qn_emitter *e, hl_binary kind, qn_whole x, uint32_t axis) {
    const qn_form form = qn_form_of(e, x.tensor);
    x = to_columns(e, x, axis);
    for (int64_t length = form.dims[axis]; length > 1; length -= length / 2)
        x = fold(e, kind, x, length % 2, length / 2, length / 2);
    return from_columns(e, x, form, axis);
}

qn_id qn_reduce_floats(qn_emitter *e, hl_binary kind, qn_id x, uint32_t axis) {
    if (kind == HL_MUL)
        return reduce_by_halves(e, kind, (qn_whole){x, .type = HL_F32}, axis).tensor;
    if (kind == HL_ADD)
        return reduce_with(e, "ReduceSum", x, axis);
    return reduce_with(e, kind == HL_MAX ? "ReduceMax" : "ReduceMin", x, axis);
}

qn_whole qn_reduce_wholes(qn_emitter *e, hl_binary kind, qn_whole x, uint32_t axis) {
    if (kind == HL_MIN || kind == HL_MAX) {
        x.tensor = reduce_with(e, kind == HL_MAX ? "ReduceMax" : "ReduceMin", x.tensor, axis);
        return x;
    }
    return reduce_by_halves(e, kind, x, axis); // QNN would sum them as FP32.
}

// Floats in which a NaN ranks first, as an infinity. QNN's sorting repeats indices after a NaN.
static qn_id rankable(qn_emitter *e, qn_id x, bool greatest) {
    return qn_where(e, qn_apply(e, "Equal", x, x), x,
                    qn_number(e, x, greatest ? INFINITY : -INFINITY));
}

static qn_id emit_arg(qn_emitter *e, const hl_node *node, qn_whole x) {
    const bool greatest = node->kind == HL_ARG_GREATEST;
    const int64_t length = length_of(e, x.tensor, node->axis);
    const qn_id line = x.type == HL_F32 ? rankable(e, x.tensor, greatest) : x.tensor;
    // QNN's own keep only 16 bits of an index.
    if (x.type == HL_F32 && length <= UINT16_MAX) {
        const qn_id found =
            QN_ADD(e, qn_shaped(QN_I64, &node->shape), greatest ? "ArgMax" : "ArgMin", {line},
                   {qn_int("axis", node->axis)});
        return qn_convert(e, found, QN_I32);
    }
    const qn_id best = reduce_with(e, greatest ? "ReduceMax" : "ReduceMin", line, node->axis);
    const qn_id places = qn_iota(e, node->shape.rank, node->axis, length, 1);
    const qn_id none = qn_number(e, places, (double)length);
    const qn_id hits = qn_where(e, qn_apply(e, "Equal", line, best), places, none);
    // Nothing is hit in a line of infinities, whose first is as good as any.
    const qn_id first = reduce_with(e, "ReduceMin", hits, node->axis);
    return qn_where(e, qn_apply(e, "Less", first, none), first, qn_number(e, first, 0));
}

qn_id qn_emit_reduce(qn_emitter *e, const hl_node *node) {
    const qn_whole x = operand_of(e, node->inputs[0]);
    if (node->kind >= HL_ARG_GREATEST)
        return emit_arg(e, node, x);
    if (node->kind == HL_MEAN)
        return reduce_with(e, "ReduceMean", x.tensor, node->axis);
    if (x.type == HL_F32)
        return qn_reduce_floats(e, combinations[node->kind], x.tensor, node->axis);
    return qn_reduce_wholes(e, combinations[node->kind], x, node->axis).tensor;
}

// QNN's CumSum keeps its total in FP16, where a sum of ones stops at 4096. Steps of doubling length
// round only once for each doubling.
qn_id qn_emit_scan(qn_emitter *e, const hl_node *node) {
    qn_whole x = to_columns(e, operand_of(e, node->inputs[0]), node->axis);
    const int64_t length = node->shape.dims[node->axis];
    for (int64_t distance = 1; distance < length; distance *= 2)
        x = fold(e, combinations[node->kind], x, distance, length - distance, distance);
    return from_columns(e, x, qn_like(e, x.tensor, node->shape.rank, node->shape.dims), node->axis)
        .tensor;
}

// Of equals, QNN puts the last first, so it is given each row backwards.
qn_id qn_emit_top_k(qn_emitter *e, const hl_node *node) {
    const qn_whole x = operand_of(e, node->inputs[0]);
    const bool greatest = node->kind == HL_GREATEST;
    const uint32_t axis = node->shape.rank - 1;
    const int64_t length = length_of(e, x.tensor, axis);
    if (x.type != HL_F32 && !qn_is_within(x.range, -EXACT_IN_FP32, EXACT_IN_FP32))
        qn_require_below(e, x.tensor, EXACT_IN_FP32 + 1);
    qn_id rows = x.type == HL_F32 ? rankable(e, x.tensor, greatest) : x.tensor;
    rows = qn_slice(e, rows, axis, length - 1, length, length > 1 ? -1 : 1);
    const qn_id k = qn_list(e, 1, &node->offset);
    const qn_id found = qn_new_tensor(e, qn_shaped(QN_I64, &node->shape));
    QN_ADD(e, qn_like(e, rows, node->shape.rank, node->shape.dims), "TopK", {rows, k},
           {qn_int("axis", axis), qn_int("largest", greatest)}, {0, found});
    const qn_id backwards = qn_convert(e, found, QN_I32);
    return qn_apply(e, "Sub", qn_number(e, backwards, (double)length - 1), backwards);
}
