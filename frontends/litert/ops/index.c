// Ops whose indices are data.
#include "frontends/litert/ops/op.h"

static fe_tensor indices_input(fe_builder *b, size_t index) {
    const fe_tensor x = lr_input(b, index);
    if (x.type == HL_F32)
        return fe_invalid(b, "its indices are not integers");
    return x.type == HL_I64 ? x : fe_cast(b, x, HL_I32);
}

// A table that is also the weights of the last layer then has one form for both.
static fe_tensor embedding_lookup(fe_builder *b) {
    const fe_tensor ids = indices_input(b, 0);
    if (!lr_has_input(b, 1) || ids.rank != 1)
        return fe_invalid(b, "it needs a list of ids and a table");
    lr_refuse_old_weights(b);
    const lr_blocks table = lr_as_blocks(b, b->node->inputs[1]);
    if (!table.blocks.present)
        return fe_gather(b, lr_input(b, 1), ids, 0);
    fe_tensor y = fe_resized(b, table.blocks, 0, ids.dims[0]);
    if (fe_needs_value(b, &y))
        y = fe_finish(b, y, hl_graph_gather_rows(b->graph, table.blocks.value, ids.value));
    y = fe_cast(b, y, HL_F32);
    if (!table.factors.present)
        return y;
    return fe_mul(b, y, fe_along(b, fe_gather(b, table.factors, ids, 0), 0, 2));
}

static fe_tensor gather(fe_builder *b) {
    const fe_tensor x = lr_input(b, 0);
    if (lr_int(b, LR_GATHER_BATCH_AXES) != 0)
        return fe_decline(b, "it has batch_dims; export it as a GATHER_ND");
    const int axis = fe_axis(b, lr_int(b, LR_GATHER_AXIS), x.rank);
    return fe_gather(b, x, indices_input(b, 1), axis);
}

static fe_tensor gather_nd(fe_builder *b) {
    const fe_tensor x = lr_input(b, 0), tuples = indices_input(b, 1);
    const int64_t axes = fe_dim(&tuples, -1);
    if (tuples.rank < 1 || axes < 1 || axes > x.rank)
        return fe_invalid(b, "indices of %s do not fit %s", fe_describe(&tuples).text,
                          fe_describe(&x).text);
    const int last = tuples.rank - 1;
    fe_tensor flat = fe_slice(b, tuples, last, 0, 1);
    for (int axis = 1; axis < axes; axis++) {
        flat = fe_scale(b, flat, (double)x.dims[axis]);
        // This gather changes no index, but refuses one that would reach into the next row.
        const fe_tensor valid = fe_iota(b, tuples.type, x.dims[axis], 0, 1);
        flat = fe_add(b, flat, fe_gather(b, valid, fe_slice(b, tuples, last, axis, 1), 0));
    }
    flat = fe_remove_axes(b, flat, 1U << last);
    return fe_gather(b, fe_merge_axes(b, x, 0, (int)axes), flat, 0);
}

static fe_tensor one_hot(fe_builder *b) {
    const fe_tensor ids = indices_input(b, 0), on = lr_input(b, 2), off = lr_input(b, 3);
    const int axis = fe_axis(b, lr_int(b, LR_ONE_HOT_AXIS), ids.rank + 1);
    const int64_t depth = fe_at(lr_arguments(b, 1, 1), 0, 1);
    const fe_tensor classes = fe_iota(b, ids.type, depth, axis, ids.rank + 1);
    return fe_select(b, fe_binary(b, HL_EQUAL, fe_insert_axis(b, ids, axis), classes), on, off);
}

// The indices of `count` places from a start, which is moved so that they all lie within `size`.
static fe_tensor places_from(fe_builder *b, fe_tensor start, int64_t count, int64_t size) {
    start = fe_with(b, HL_MIN, fe_with(b, HL_MAX, start, 0), (double)(size - count));
    return fe_add(b, fe_iota(b, start.type, count, 0, 1), start);
}

// As of a KV cache. The update grows to the size of x an axis at a time, by taking in its
// surroundings.
static fe_tensor dynamic_update_slice(fe_builder *b) {
    const fe_tensor x = lr_input(b, 0), starts = indices_input(b, 2);
    fe_tensor update = lr_input(b, 1), places[HL_MAX_RANK] = {0}, around[HL_MAX_RANK + 1] = {x};
    if (update.rank != x.rank || starts.rank != 1 || starts.dims[0] != x.rank)
        return fe_invalid(b, "its update and its starts do not have the axes of %s",
                          fe_describe(&x).text);
    for (int axis = 0; axis < x.rank; axis++) {
        const int64_t size = x.dims[axis], count = update.dims[axis];
        around[axis + 1] = around[axis];
        if (count == size || !fe_require(b, count > 0 && count < size, "its update does not fit"))
            continue;
        places[axis] = places_from(b, fe_slice(b, starts, 0, axis, 1), count, size);
        around[axis + 1] = fe_gather(b, around[axis], places[axis], axis);
    }
    for (int axis = x.rank; axis-- > 0;) {
        if (!places[axis].present)
            continue;
        const fe_tensor indices =
            fe_expand(b, fe_along(b, places[axis], axis, x.rank), x.rank, update.dims);
        update = fe_scatter(b, HL_SCATTER_REPLACE, around[axis], indices, update, axis);
    }
    return update;
}

const lr_op lr_index_ops[] = {
    {151, "DYNAMIC_UPDATE_SLICE", dynamic_update_slice},
    {7, "EMBEDDING_LOOKUP", embedding_lookup},
    {36, "GATHER", gather},
    {107, "GATHER_ND", gather_nd},
    {85, "ONE_HOT", one_hot},
    {0},
};
