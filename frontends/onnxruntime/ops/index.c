// Gathers and scatters.
#include "frontends/onnxruntime/ops/op.h"

// An index below -size stays negative, and so fails the run.
static ox_tensor wrapped(ox_builder *b, ox_tensor indices, int64_t size) {
    const ox_tensor negative = ox_with(b, HL_LESS, indices, 0);
    return ox_select(b, negative, ox_with(b, HL_ADD, indices, (double)size), indices);
}

static ox_tensor gather(ox_builder *b) {
    const ox_tensor x = ox_input(b, 0);
    const int axis = ox_axis_attribute(b, 0, x.rank);
    return ox_gather(b, x, wrapped(b, ox_input(b, 1), ox_dim(&x, axis)), axis);
}

static ox_tensor gather_elements(ox_builder *b) {
    ox_tensor x = ox_input(b, 0);
    const ox_tensor indices = ox_input(b, 1);
    const int axis = ox_axis_attribute(b, 0, x.rank);
    for (int other = 0; other < x.rank; other++)
        if (other != axis)
            x = ox_slice(b, x, other, 0, ox_dim(&indices, other));
    return ox_gather_elements(b, x, wrapped(b, indices, ox_dim(&x, axis)), axis);
}

static hl_scatter reduction(ox_builder *b) {
    return (hl_scatter)ox_choice(b, "reduction", "none|add|mul|min|max");
}

// The indices may cover only a corner of the other axes. The rest is cut off, and put back after.
static ox_tensor scatter_elements(ox_builder *b) {
    const hl_scatter kind = reduction(b);
    ox_tensor x = ox_input(b, 0), rests[HL_MAX_RANK] = {0};
    const ox_tensor indices = ox_input(b, 1);
    const int rank = x.rank, axis = ox_axis_attribute(b, 0, rank);
    if (ox_count(&indices) == 0)
        return x;
    for (int other = 0; other < rank; other++) {
        const int64_t covered = ox_dim(other == axis ? &x : &indices, other);
        rests[other] = ox_slice(b, x, other, covered, ox_dim(&x, other) - covered);
        x = ox_slice(b, x, other, 0, covered);
    }
    x = ox_scatter(b, kind, x, wrapped(b, indices, ox_dim(&x, axis)), ox_input(b, 2), axis);
    for (int other = rank - 1; other >= 0; other--)
        x = ox_join(b, x, rests[other], other);
    return x;
}

// Turns the tuples in the last axis of `indices` into positions among the first axes of x, of which
// `batch_axes` are shared. A tuple with a part out of range becomes -1, as it might else land on
// another element.
static ox_tensor positions(ox_builder *b, const ox_tensor *x, ox_tensor indices, int batch_axes) {
    const int64_t parts = ox_dim(&indices, -1);
    if (indices.rank <= batch_axes || parts < 1 || parts > x->rank - batch_axes)
        return ox_invalid(b, "indices of %s do not fit data of %s", ox_describe(&indices).text,
                          ox_describe(x).text);
    const int end = batch_axes + (int)parts;
    const int64_t batches = ox_product(x, 0, batch_axes);
    int64_t strides[HL_MAX_RANK];
    for (int i = 0; i < parts; i++)
        strides[i] = ox_product(x, batch_axes + i + 1, end);
    const int64_t tuples = ox_product(&indices, batch_axes, indices.rank - 1);
    indices = ox_reshape(b, ox_cast(b, indices, HL_I64), OX_DIMS(batches, tuples, parts));

    const ox_tensor sizes = ox_constant(b, HL_I64, OX_DIMS(parts), x->dims + batch_axes);
    const ox_tensor negative = ox_with(b, HL_LESS, indices, 0);
    indices = ox_select(b, negative, ox_add(b, indices, sizes), indices);
    const ox_tensor too_low = ox_with(b, HL_LESS, indices, 0);
    const ox_tensor outside =
        ox_binary(b, HL_OR, too_low, ox_binary(b, HL_LESS_EQUAL, sizes, indices));
    const ox_tensor terms = ox_mul(b, indices, ox_constant(b, HL_I64, OX_DIMS(parts), strides));
    const ox_tensor starts =
        ox_scale(b, ox_iota(b, HL_I64, batches, 0, 3), (double)ox_product(x, batch_axes, end));
    const ox_tensor sums = ox_add(b, ox_reduce(b, HL_SUM, terms, 1U << 2), starts);
    const ox_tensor failed = ox_reduce(b, HL_GREATEST, outside, 1U << 2);
    return ox_select(b, failed, ox_scalar(b, HL_I64, -1), sums);
}

static ox_tensor gather_nd(ox_builder *b) {
    const ox_tensor x = ox_input(b, 0), indices = ox_input(b, 1);
    const int batch_axes = (int)ox_limit(ox_int(b, "batch_dims", 0), 0, HL_MAX_RANK);
    const ox_tensor rows =
        ox_reshape(b, positions(b, &x, indices, batch_axes), indices.rank - 1, indices.dims);
    if (!ox_ok(b))
        return rows;
    return ox_gather(b, ox_merge_axes(b, x, 0, batch_axes + (int)ox_dim(&indices, -1)), rows, 0);
}

static ox_tensor scatter_nd(ox_builder *b) {
    const hl_scatter kind = reduction(b);
    const ox_tensor x = ox_input(b, 0), indices = ox_input(b, 1);
    ox_tensor rows = ox_along(b, positions(b, &x, indices, 0), 0, 2);
    if (!ox_ok(b))
        return rows;
    const int parts = (int)ox_dim(&indices, -1);
    const int64_t width = ox_product(&x, parts, x.rank);
    rows = ox_expand(b, rows, OX_DIMS(rows.dims[0], width));
    const ox_tensor table = ox_reshape(b, x, OX_DIMS(ox_product(&x, 0, parts), width));
    const ox_tensor updates = ox_reshape_like(b, ox_input(b, 2), rows);
    return ox_reshape_like(b, ox_scatter(b, kind, table, rows, updates, 0), x);
}

static ox_tensor tensor_scatter(ox_builder *b) {
    const bool circular = ox_choice(b, "mode", "linear|circular");
    const ox_tensor cache = ox_input(b, 0), update = ox_input(b, 1);
    const int axis = ox_axis_attribute(b, -2, cache.rank);
    ox_tensor indices = ox_iota(b, HL_I64, ox_dim(&update, axis), axis, cache.rank);
    indices = ox_add(b, indices, ox_along(b, ox_input(b, 2), 0, cache.rank));
    if (circular)
        indices = ox_with(b, HL_REMAINDER, indices, (double)ox_dim(&cache, axis));
    indices = ox_expand(b, indices, update.rank, update.dims);
    return ox_scatter(b, HL_SCATTER_REPLACE, cache, indices, update, axis);
}

static ox_tensor reverse_sequence(ox_builder *b) {
    const ox_tensor x = ox_input(b, 0);
    const int time = ox_axis(b, ox_int(b, "time_axis", 0), x.rank);
    const int batch = ox_axis(b, ox_int(b, "batch_axis", 1), x.rank);
    const ox_tensor lengths = ox_along(b, ox_input(b, 1), batch, x.rank);
    const ox_tensor steps = ox_iota(b, lengths.type, ox_dim(&x, time), time, x.rank);
    const ox_tensor mirrored = ox_with(b, HL_SUB, ox_sub(b, lengths, steps), 1);
    const ox_tensor sources = ox_select(b, ox_binary(b, HL_LESS, steps, lengths), mirrored, steps);
    return ox_gather_elements(b, x, ox_expand(b, sources, x.rank, x.dims), time);
}

const ox_op ox_index_ops[] = {
    {"Gather", .translate = gather},
    {"GatherElements", .translate = gather_elements},
    {"GatherND", .translate = gather_nd},
    {"ReverseSequence", .translate = reverse_sequence},
    {"Scatter", .translate = scatter_elements},
    {"ScatterElements", .translate = scatter_elements},
    {"ScatterND", .translate = scatter_nd},
    {"TensorScatter", .translate = tensor_scatter},
    {0},
};
