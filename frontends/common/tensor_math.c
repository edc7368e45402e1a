#include <math.h>

#include "frontends/common/tensor.h"

fe_tensor fe_cast(fe_builder *b, fe_tensor x, hl_type type) {
    if (!x.present || x.type == type)
        return x;
    const fe_tensor y = fe_shaped(b, type, x.rank, x.dims);
    return fe_needs_value(b, &y) ? fe_finish(b, y, hl_graph_cast(b->graph, x.value, type)) : y;
}

fe_tensor fe_unary(fe_builder *b, hl_unary kind, fe_tensor x) {
    if (kind != HL_ABS && kind != HL_NEG && kind != HL_SIGN)
        x = fe_cast(b, x, HL_F32);
    return fe_needs_value(b, &x) ? fe_finish(b, x, hl_graph_unary(b->graph, kind, x.value)) : x;
}

fe_tensor fe_clamp(fe_builder *b, fe_tensor x, float low, float high) {
    if (x.type != HL_F32) {
        x = isinf(low) ? x : fe_with(b, HL_MAX, x, low);
        return isinf(high) ? x : fe_with(b, HL_MIN, x, high);
    }
    if (!fe_needs_value(b, &x))
        return x;
    return fe_finish(b, x, hl_graph_clamp(b->graph, x.value, fminf(low, high), high));
}

// The shape that both broadcast to, with the type of x.
static fe_tensor broadcast(fe_builder *b, const fe_tensor *x, const fe_tensor *y) {
    const int rank = x->rank > y->rank ? x->rank : y->rank;
    int64_t dims[HL_MAX_RANK];
    for (int axis = 0; axis < rank; axis++) {
        const int64_t first = fe_dim(x, axis - rank), second = fe_dim(y, axis - rank);
        if (first != second && first != 1 && second != 1)
            return fe_invalid(b, "%s and %s do not broadcast", fe_describe(x).text,
                              fe_describe(y).text);
        dims[axis] = first == 1 ? second : first;
    }
    return fe_shaped(b, x->type, rank, dims);
}

fe_tensor fe_binary(fe_builder *b, hl_binary kind, fe_tensor x, fe_tensor y) {
    fe_tensor z = broadcast(b, &x, &y);
    if (kind == HL_EQUAL || kind == HL_LESS || kind == HL_LESS_EQUAL)
        z.type = HL_U8;
    if (!fe_needs_value(b, &z))
        return z;
    x = fe_with_rank(b, x, z.rank);
    y = fe_with_rank(b, y, z.rank);
    return fe_finish(b, z, hl_graph_binary(b->graph, kind, x.value, y.value));
}

fe_tensor fe_select(fe_builder *b, fe_tensor condition, fe_tensor x, fe_tensor y) {
    const fe_tensor choices = broadcast(b, &x, &y);
    const fe_tensor z = broadcast(b, &choices, &condition);
    if (!fe_needs_value(b, &z))
        return z;
    condition = fe_with_rank(b, condition, z.rank);
    x = fe_with_rank(b, x, z.rank);
    y = fe_with_rank(b, y, z.rank);
    return fe_finish(b, z, hl_graph_select(b->graph, condition.value, x.value, y.value));
}

static fe_tensor number_like(fe_builder *b, const fe_tensor *x, double number) {
    static const int64_t ones[HL_MAX_RANK] = {1, 1, 1, 1, 1, 1, 1, 1};
    const fe_tensor y = fe_shaped(b, x->type, x->rank, ones);
    return fe_finish(b, y, hl_graph_scalar(b->graph, y.type, fe_graph_shape(&y).rank, number));
}

fe_tensor fe_with(fe_builder *b, hl_binary kind, fe_tensor x, double number) {
    return fe_binary(b, kind, x, number_like(b, &x, number));
}

fe_tensor fe_from(fe_builder *b, hl_binary kind, double number, fe_tensor x) {
    return fe_binary(b, kind, number_like(b, &x, number), x);
}

fe_tensor fe_add(fe_builder *b, fe_tensor x, fe_tensor y) {
    return y.present ? fe_binary(b, HL_ADD, x, y) : x;
}

fe_tensor fe_sub(fe_builder *b, fe_tensor x, fe_tensor y) {
    return y.present ? fe_binary(b, HL_SUB, x, y) : x;
}

fe_tensor fe_mul(fe_builder *b, fe_tensor x, fe_tensor y) {
    return y.present ? fe_binary(b, HL_MUL, x, y) : x;
}

fe_tensor fe_scale(fe_builder *b, fe_tensor x, double factor) {
    return factor == 1 || !x.present ? x : fe_with(b, HL_MUL, x, factor);
}

fe_tensor fe_not(fe_builder *b, fe_tensor x) {
    return fe_with(b, HL_EQUAL, x, 0);
}

fe_tensor fe_leaky_relu(fe_builder *b, fe_tensor x, fe_tensor slope) {
    x = fe_with_rank(b, x, (int)fe_max(x.rank, slope.rank));
    slope = fe_with_rank(b, slope, x.rank);
    return fe_needs_value(b, &x)
               ? fe_finish(b, x, hl_graph_leaky_relu(b->graph, x.value, slope.value))
               : x;
}

fe_tensor fe_elu(fe_builder *b, fe_tensor x, float alpha, float rate) {
    return fe_needs_value(b, &x) ? fe_finish(b, x, hl_graph_elu(b->graph, x.value, alpha, rate))
                                 : x;
}

fe_tensor fe_floor_remainder(fe_builder *b, fe_tensor x, fe_tensor divisor) {
    const fe_tensor rest = fe_binary(b, HL_REMAINDER, x, divisor);
    if (rest.type == HL_U8 || rest.type == HL_U16)
        return rest;
    const fe_tensor positive = fe_from(b, HL_LESS, 0, rest),
                    negative = fe_with(b, HL_LESS, rest, 0);
    const fe_tensor wrong_sign = fe_select(b, fe_with(b, HL_LESS, divisor, 0), positive, negative);
    return fe_select(b, wrong_sign, fe_add(b, rest, divisor), rest);
}

fe_tensor fe_reduce(fe_builder *b, hl_reduction kind, fe_tensor x, uint32_t axes) {
    static const double of_nothing[] = {[HL_SUM] = 0,
                                        [HL_MEAN] = NAN,
                                        [HL_PRODUCT] = 1,
                                        [HL_GREATEST] = -INFINITY,
                                        [HL_LEAST] = INFINITY};
    const bool finds_index = kind == HL_ARG_GREATEST || kind == HL_ARG_LEAST;
    fe_tensor y = fe_shaped(b, finds_index ? HL_I32 : x.type, x.rank, x.dims);
    for (int axis = 0; axis < y.rank; axis++)
        if (axes >> axis & 1)
            y.dims[axis] = 1;
    if (!fe_needs_value(b, &y))
        return y;
    if (axes == 0)
        return x;
    if (fe_count(&x) == 0)
        return finds_index ? fe_invalid(b, "an empty axis has no greatest or least element")
                           : fe_filled(b, y, of_nothing[kind]);
    return fe_finish(b, y, hl_graph_reduce(b->graph, kind, x.value, axes));
}

fe_tensor fe_scan(fe_builder *b, hl_reduction kind, fe_tensor x, int axis, bool exclusive,
                  bool reverse) {
    if (!fe_needs_value(b, &x))
        return x;
    if (reverse)
        x = fe_reverse(b, x, axis);
    if (exclusive)
        x = fe_pad(b, x, axis, 1, -1, fe_scalar(b, x.type, kind == HL_PRODUCT));
    x = fe_finish(b, x, hl_graph_scan(b->graph, kind, x.value, (uint32_t)axis));
    return reverse ? fe_reverse(b, x, axis) : x;
}

fe_tensor fe_softmax(fe_builder *b, fe_tensor x, int axis) {
    x = fe_move_axis(b, x, axis, -1);
    if (fe_needs_value(b, &x))
        x = fe_finish(b, x, hl_graph_softmax(b->graph, x.value, HL_NO_VALUE, 1));
    return fe_move_axis(b, x, -1, axis);
}

fe_tensor fe_log_softmax(fe_builder *b, fe_tensor x, int axis) {
    axis = fe_axis(b, axis, x.rank);
    return fe_needs_value(b, &x)
               ? fe_finish(b, x, hl_graph_log_softmax(b->graph, x.value, (uint32_t)axis))
               : x;
}

static bool is_byte(hl_type type) {
    return type == HL_U8 || type == HL_I8;
}

fe_tensor fe_dot(fe_builder *b, fe_tensor x, fe_tensor w) {
    if (x.rank < 2 || w.rank < 2 || fe_dim(&x, -1) != fe_dim(&w, -1))
        return fe_invalid(b, "rows of %s cannot be multiplied by rows of %s", fe_describe(&x).text,
                          fe_describe(&w).text);
    // With an axis between them, each row of x meets each row of w.
    fe_tensor rows = x, columns = w;
    rows.dims[x.rank - 1] = 1;
    columns.dims[w.rank - 1] = fe_dim(&w, -2);
    columns.dims[w.rank - 2] = 1;
    fe_tensor y = broadcast(b, &rows, &columns);
    y.type = is_byte(x.type) ? HL_I32 : x.type;
    if (!fe_needs_value(b, &y))
        return y;
    if (fe_dim(&x, -1) == 0)
        return fe_filled(b, y, 0);
    if (x.type != HL_F32 && !is_byte(x.type)) {
        x = fe_insert_axis(b, x, x.rank - 1);
        const fe_tensor terms = fe_mul(b, x, fe_insert_axis(b, w, w.rank - 2));
        return fe_reshape_like(b, fe_reduce(b, HL_SUM, terms, 1U << y.rank), y);
    }
    const fe_tensor full = fe_resized(b, y, y.rank - 1, fe_dim(&x, -1));
    x = fe_expand(b, x, full.rank, full.dims);
    w = fe_with_rank(b, w, y.rank);
    return fe_finish(b, y, hl_graph_matmul(b->graph, x.value, w.value));
}

fe_tensor fe_matmul(fe_builder *b, fe_tensor x, fe_tensor y) {
    const fe_tensor rows = x.rank == 1 ? fe_with_rank(b, x, 2) : x;
    const fe_tensor z = fe_dot(b, rows, y.rank == 1 ? fe_with_rank(b, y, 2) : fe_swap_last(b, y));
    if (!fe_ok(b))
        return z;
    const uint32_t added = (x.rank == 1 ? 1U : 0) | (y.rank == 1 ? 2U : 0);
    return fe_remove_axes(b, z, added << (z.rank - 2));
}
