// Gathers and scatters.
#include "frontends/onnxruntime/ops/op.h"

// An index below -size stays negative, and so fails the run.
static fe_tensor wrapped(fe_builder *b, fe_tensor indices, int64_t size) {
    const fe_tensor negative = fe_with(b, HL_LESS, indices, 0);
    return fe_select(b, negative, fe_with(b, HL_ADD, indices, (double)size), indices);
}

static fe_tensor gather(fe_builder *b) {
    const fe_tensor x = ox_input(b, 0);
    const int axis = ox_axis_attribute(b, 0, x.rank);
    return fe_gather(b, x, wrapped(b, ox_input(b, 1), fe_dim(&x, axis)), axis);
}

static fe_tensor gather_elements(fe_builder *b) {
    fe_tensor x = ox_input(b, 0);
    const fe_tensor indices = ox_input(b, 1);
    const int axis = ox_axis_attribute(b, 0, x.rank);
    for (int other = 0; other < x.rank; other++)
        if (other != axis)
            x = fe_slice(b, x, other, 0, fe_dim(&indices, other));
    return fe_gather_elements(b, x, wrapped(b, indices, fe_dim(&x, axis)), axis);
}

static hl_scatter reduction(fe_builder *b) {
    return (hl_scatter)ox_choice(b, "reduction", "none|add|mul|min|max");
}

// The indices may cover only a corner of the other axes. The rest is cut off, and put back after.
static fe_tensor scatter_elements(fe_builder *b) {
    const hl_scatter kind = reduction(b);
    fe_tensor x = ox_input(b, 0), rests[HL_MAX_RANK] = {0};
    const fe_tensor indices = ox_input(b, 1);
    const int rank = x.rank, axis = ox_axis_attribute(b, 0, rank);
    if (fe_count(&indices) == 0)
        return x;
    for (int other = 0; other < rank; other++) {
        const int64_t covered = fe_dim(other == axis ? &x : &indices, other);
        rests[other] = fe_slice(b, x, other, covered, fe_dim(&x, other) - covered);
        x = fe_slice(b, x, other, 0, covered);
    }
    x = fe_scatter(b, kind, x, wrapped(b, indices, fe_dim(&x, axis)), ox_input(b, 2), axis);
    for (int other = rank - 1; other >= 0; other--)
        x = fe_join(b, x, rests[other], other);
    return x;
}

// Turns the tuples in the last axis of `indices` into positions among the first axes of x, of which
// `batch_axes` are shared. A tuple with a part out of range becomes -1, as it might else land on
// another element.
static fe_tensor positions(fe_builder *b, const fe_tensor *x, fe_tensor indices, int batch_axes) {
    const int64_t parts = fe_dim(&indices, -1);
    if (indices.rank <= batch_axes || parts < 1 || parts > x->rank - batch_axes)
        return fe_invalid(b, "indices of %s do not fit data of %s", fe_describe(&indices).text,
                          fe_describe(x).text);
    const int end = batch_axes + (int)parts;
    const int64_t batches = fe_product(x, 0, batch_axes);
    int64_t strides[HL_MAX_RANK];
    for (int i = 0; i < parts; i++)
        strides[i] = fe_product(x, batch_axes + i + 1, end);
    const int64_t tuples = fe_product(&indices, batch_axes, indices.rank - 1);
    indices = fe_reshape(b, fe_cast(b, indices, HL_I64), FE_DIMS(batches, tuples, parts));

    const fe_tensor sizes = fe_constant(b, HL_I64, FE_DIMS(parts), x->dims + batch_axes);
    const fe_tensor negative = fe_with(b, HL_LESS, indices, 0);
    indices = fe_select(b, negative, fe_add(b, indices, sizes), indices);
    const fe_tensor too_low = fe_with(b, HL_LESS, indices, 0);
    const fe_tensor outside =
        fe_binary(b, HL_OR, too_low, fe_binary(b, HL_LESS_EQUAL, sizes, indices));
    const fe_tensor terms = fe_mul(b, indices, fe_constant(b, HL_I64, FE_DIMS(parts), strides));
    const fe_tensor starts =
        fe_scale(b, fe_iota(b, HL_I64, batches, 0, 3), (double)fe_product(x, batch_axes, end));
    const fe_tensor sums = fe_add(b, fe_reduce(b, HL_SUM, terms, 1U << 2), starts);
    const fe_tensor failed = fe_reduce(b, HL_GREATEST, outside, 1U << 2);
    return fe_select(b, failed, fe_scalar(b, HL_I64, -1), sums);
}

static fe_tensor gather_nd(fe_builder *b) {
    const fe_tensor x = ox_input(b, 0), indices = ox_input(b, 1);
    const int batch_axes = (int)fe_limit(ox_int(b, "batch_dims", 0), 0, HL_MAX_RANK);
    const fe_tensor rows =
        fe_reshape(b, positions(b, &x, indices, batch_axes), indices.rank - 1, indices.dims);
    if (!fe_ok(b))
        return rows;
    return fe_gather(b, fe_merge_axes(b, x, 0, batch_axes + (int)fe_dim(&indices, -1)), rows, 0);
}

static fe_tensor scatter_nd(fe_builder *b) {
    const hl_scatter kind = reduction(b);
    const fe_tensor x = ox_input(b, 0), indices = ox_input(b, 1);
    fe_tensor rows = fe_along(b, positions(b, &x, indices, 0), 0, 2);
    if (!fe_ok(b))
        return rows;
    const int parts = (int)fe_dim(&indices, -1);
    const int64_t width = fe_product(&x, parts, x.rank);
    rows = fe_expand(b, rows, FE_DIMS(rows.dims[0], width));
    const fe_tensor table = fe_reshape(b, x, FE_DIMS(fe_product(&x, 0, parts), width));
    const fe_tensor updates = fe_reshape_like(b, ox_input(b, 2), rows);
    return fe_reshape_like(b, fe_scatter(b, kind, table, rows, updates, 0), x);
}

static fe_tensor tensor_scatter(fe_builder *b) {
    const bool circular = ox_choice(b, "mode", "linear|circular");
    const fe_tensor cache = ox_input(b, 0), update = ox_input(b, 1);
    const int axis = ox_axis_attribute(b, -2, cache.rank);
    fe_tensor indices = fe_iota(b, HL_I64, fe_dim(&update, axis), axis, cache.rank);
    indices = fe_add(b, indices, fe_along(b, ox_input(b, 2), 0, cache.rank));
    if (circular)
        indices = fe_with(b, HL_REMAINDER, indices, (double)fe_dim(&cache, axis));
    indices = fe_expand(b, indices, update.rank, update.dims);
    return fe_scatter(b, HL_SCATTER_REPLACE, cache, indices, update, axis);
}

static fe_tensor reverse_sequence(fe_builder *b) {
    const fe_tensor x = ox_input(b, 0);
    const int time = fe_axis(b, ox_int(b, "time_axis", 0), x.rank);
    const int batch = fe_axis(b, ox_int(b, "batch_axis", 1), x.rank);
    const fe_tensor lengths = fe_along(b, ox_input(b, 1), batch, x.rank);
    const fe_tensor steps = fe_iota(b, lengths.type, fe_dim(&x, time), time, x.rank);
    const fe_tensor mirrored = fe_with(b, HL_SUB, fe_sub(b, lengths, steps), 1);
    const fe_tensor sources = fe_select(b, fe_binary(b, HL_LESS, steps, lengths), mirrored, steps);
    return fe_gather_elements(b, x, fe_expand(b, sources, x.rank, x.dims), time);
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
