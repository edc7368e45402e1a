#include <math.h>

#include "frontends/onnxruntime/tensor.h"

ox_tensor ox_cast(ox_builder *b, ox_tensor x, hl_type type) {
    if (!x.present || x.type == type)
        return x;
    const ox_tensor y = ox_shaped(b, type, x.rank, x.dims);
    return ox_needs_value(b, &y) ? ox_finish(b, y, hl_graph_cast(b->graph, x.value, type)) : y;
}

ox_tensor ox_unary(ox_builder *b, hl_unary kind, ox_tensor x) {
    if (kind != HL_ABS && kind != HL_NEG && kind != HL_SIGN)
        x = ox_cast(b, x, HL_F32);
    return ox_needs_value(b, &x) ? ox_finish(b, x, hl_graph_unary(b->graph, kind, x.value)) : x;
}

ox_tensor ox_clamp(ox_builder *b, ox_tensor x, float low, float high) {
    if (x.type != HL_F32) {
        x = isinf(low) ? x : ox_with(b, HL_MAX, x, low);
        return isinf(high) ? x : ox_with(b, HL_MIN, x, high);
    }
    if (!ox_needs_value(b, &x))
        return x;
    return ox_finish(b, x, hl_graph_clamp(b->graph, x.value, fminf(low, high), high));
}

// The shape that both broadcast to, with the type of x.
static ox_tensor broadcast(ox_builder *b, const ox_tensor *x, const ox_tensor *y) {
    const int rank = x->rank > y->rank ? x->rank : y->rank;
    int64_t dims[HL_MAX_RANK];
    for (int axis = 0; axis < rank; axis++) {
        const int64_t first = ox_dim(x, axis - rank), second = ox_dim(y, axis - rank);
        if (first != second && first != 1 && second != 1)
            return ox_invalid(b, "%s and %s do not broadcast", ox_describe(x).text,
                              ox_describe(y).text);
        dims[axis] = first == 1 ? second : first;
    }
    return ox_shaped(b, x->type, rank, dims);
}

ox_tensor ox_binary(ox_builder *b, hl_binary kind, ox_tensor x, ox_tensor y) {
    ox_tensor z = broadcast(b, &x, &y);
    if (kind == HL_EQUAL || kind == HL_LESS || kind == HL_LESS_EQUAL)
        z.type = HL_U8;
    if (!ox_needs_value(b, &z))
        return z;
    x = ox_with_rank(b, x, z.rank);
    y = ox_with_rank(b, y, z.rank);
    return ox_finish(b, z, hl_graph_binary(b->graph, kind, x.value, y.value));
}

ox_tensor ox_select(ox_builder *b, ox_tensor condition, ox_tensor x, ox_tensor y) {
    const ox_tensor choices = broadcast(b, &x, &y);
    const ox_tensor z = broadcast(b, &choices, &condition);
    if (!ox_needs_value(b, &z))
        return z;
    condition = ox_with_rank(b, condition, z.rank);
    x = ox_with_rank(b, x, z.rank);
    y = ox_with_rank(b, y, z.rank);
    return ox_finish(b, z, hl_graph_select(b->graph, condition.value, x.value, y.value));
}

static ox_tensor number_like(ox_builder *b, const ox_tensor *x, double number) {
    static const int64_t ones[HL_MAX_RANK] = {1, 1, 1, 1, 1, 1, 1, 1};
    const ox_tensor y = ox_shaped(b, x->type, x->rank, ones);
    return ox_finish(b, y, hl_graph_scalar(b->graph, y.type, ox_graph_shape(&y).rank, number));
}

ox_tensor ox_with(ox_builder *b, hl_binary kind, ox_tensor x, double number) {
    return ox_binary(b, kind, x, number_like(b, &x, number));
}

ox_tensor ox_from(ox_builder *b, hl_binary kind, double number, ox_tensor x) {
    return ox_binary(b, kind, number_like(b, &x, number), x);
}

ox_tensor ox_add(ox_builder *b, ox_tensor x, ox_tensor y) {
    return y.present ? ox_binary(b, HL_ADD, x, y) : x;
}

ox_tensor ox_sub(ox_builder *b, ox_tensor x, ox_tensor y) {
    return y.present ? ox_binary(b, HL_SUB, x, y) : x;
}

ox_tensor ox_mul(ox_builder *b, ox_tensor x, ox_tensor y) {
    return y.present ? ox_binary(b, HL_MUL, x, y) : x;
}

ox_tensor ox_scale(ox_builder *b, ox_tensor x, double factor) {
    return factor == 1 || !x.present ? x : ox_with(b, HL_MUL, x, factor);
}

ox_tensor ox_not(ox_builder *b, ox_tensor x) {
    return ox_with(b, HL_EQUAL, x, 0);
}

ox_tensor ox_reduce(ox_builder *b, hl_reduction kind, ox_tensor x, uint32_t axes) {
    static const double of_nothing[] = {[HL_SUM] = 0,
                                        [HL_MEAN] = NAN,
                                        [HL_PRODUCT] = 1,
                                        [HL_GREATEST] = -INFINITY,
                                        [HL_LEAST] = INFINITY};
    const bool finds_index = kind == HL_ARG_GREATEST || kind == HL_ARG_LEAST;
    ox_tensor y = ox_shaped(b, finds_index ? HL_I32 : x.type, x.rank, x.dims);
    for (int axis = 0; axis < y.rank; axis++)
        if (axes >> axis & 1)
            y.dims[axis] = 1;
    if (!ox_needs_value(b, &y))
        return y;
    if (axes == 0)
        return x;
    if (ox_count(&x) == 0)
        return finds_index ? ox_invalid(b, "an empty axis has no greatest or least element")
                           : ox_filled(b, y, of_nothing[kind]);
    return ox_finish(b, y, hl_graph_reduce(b->graph, kind, x.value, axes));
}

ox_tensor ox_softmax(ox_builder *b, ox_tensor x, int axis) {
    x = ox_move_axis(b, x, axis, -1);
    if (ox_needs_value(b, &x))
        x = ox_finish(b, x, hl_graph_softmax(b->graph, x.value, HL_NO_VALUE, 1));
    return ox_move_axis(b, x, -1, axis);
}

ox_tensor ox_log_softmax(ox_builder *b, ox_tensor x, int axis) {
    axis = ox_axis(b, axis, x.rank);
    return ox_needs_value(b, &x)
               ? ox_finish(b, x, hl_graph_log_softmax(b->graph, x.value, (uint32_t)axis))
               : x;
}

static bool is_byte(hl_type type) {
    return type == HL_U8 || type == HL_I8;
}

ox_tensor ox_dot(ox_builder *b, ox_tensor x, ox_tensor w) {
    if (x.rank < 2 || w.rank < 2 || ox_dim(&x, -1) != ox_dim(&w, -1))
        return ox_invalid(b, "rows of %s cannot be multiplied by rows of %s", ox_describe(&x).text,
                          ox_describe(&w).text);
    // With an axis between them, each row of x meets each row of w.
    ox_tensor rows = x, columns = w;
    rows.dims[x.rank - 1] = 1;
    columns.dims[w.rank - 1] = ox_dim(&w, -2);
    columns.dims[w.rank - 2] = 1;
    ox_tensor y = broadcast(b, &rows, &columns);
    y.type = is_byte(x.type) ? HL_I32 : x.type;
    if (!ox_needs_value(b, &y))
        return y;
    if (ox_dim(&x, -1) == 0)
        return ox_filled(b, y, 0);
    if (x.type != HL_F32 && !is_byte(x.type)) {
        x = ox_insert_axis(b, x, x.rank - 1);
        const ox_tensor terms = ox_mul(b, x, ox_insert_axis(b, w, w.rank - 2));
        return ox_reshape_like(b, ox_reduce(b, HL_SUM, terms, 1U << y.rank), y);
    }
    const ox_tensor full = ox_resized(b, y, y.rank - 1, ox_dim(&x, -1));
    x = ox_expand(b, x, full.rank, full.dims);
    w = ox_with_rank(b, w, y.rank);
    return ox_finish(b, y, hl_graph_matmul(b->graph, x.value, w.value));
}

ox_tensor ox_matmul(ox_builder *b, ox_tensor x, ox_tensor y) {
    const ox_tensor rows = x.rank == 1 ? ox_with_rank(b, x, 2) : x;
    const ox_tensor z = ox_dot(b, rows, y.rank == 1 ? ox_with_rank(b, y, 2) : ox_swap_last(b, y));
    if (!ox_ok(b))
        return z;
    const uint32_t added = (x.rank == 1 ? 1U : 0) | (y.rank == 1 ? 2U : 0);
    return ox_remove_axes(b, z, added << (z.rank - 2));
}
