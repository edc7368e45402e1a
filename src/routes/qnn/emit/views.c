// Any strided view, as at most a slice, a transposition and a repetition, with reshapes between.
#include <stdlib.h>

#include "src/routes/qnn/emit/compose.h"

enum { MAX_AXES = HL_MAX_RANK + 1, MAX_LISTED = 1 << 24 };

// The axes of a view that move through its source: those of size 1 or stride 0 are left out.
typedef struct walk {
    uint32_t rank;
    int64_t dims[HL_MAX_RANK], strides[HL_MAX_RANK], offset;
} walk;

// Dims for the source in which a walk is a slice, whose axes are then put in `order`.
typedef struct box {
    uint32_t rank;
    int64_t dims[MAX_AXES], firsts[MAX_AXES], counts[MAX_AXES], steps[MAX_AXES], order[MAX_AXES];
} box;

static int64_t product(const int64_t *dims, uint32_t first, uint32_t end) {
    int64_t size = 1;
    for (uint32_t axis = first; axis < end; axis++)
        size *= dims[axis];
    return size;
}

static int64_t common_divisor(int64_t a, int64_t b) {
    while (b != 0) {
        const int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

// QNN transposes and repeats only floats in five axes. ONNX Runtime moves a transposition past its
// neighbours, so those may not have five either.
static uint32_t rank_limit(const qn_emitter *e, qn_id x) {
    return qn_form_of(e, x).type == e->target->floats ? QN_MAX_RANK : QN_MAX_RANK - 1;
}

static walk walk_of(const hl_node *view, bool merged) {
    walk w = {.offset = view->offset};
    for (uint32_t axis = 0; axis < view->shape.rank; axis++) {
        const int64_t size = view->shape.dims[axis], stride = view->strides[axis];
        if (size == 1 || stride == 0)
            continue;
        const bool joins = merged && w.rank > 0 && w.strides[w.rank - 1] == size * stride;
        w.rank += !joins;
        w.dims[w.rank - 1] = joins ? w.dims[w.rank - 1] * size : size;
        w.strides[w.rank - 1] = stride;
    }
    return w;
}

// Completes a box that has its dims. Gives false unless each axis of the walk lies along its own.
static bool fit(box *b, const walk *w) {
    bool taken[MAX_AXES] = {false};
    int64_t units[MAX_AXES] = {1}, moving[HL_MAX_RANK];
    for (uint32_t axis = 0; axis < b->rank; axis++) {
        units[axis] = product(b->dims, axis + 1, b->rank);
        b->firsts[axis] = w->offset / units[axis] % b->dims[axis];
        b->counts[axis] = b->steps[axis] = 1;
    }
    for (uint32_t i = 0; i < w->rank; i++) {
        uint32_t axis = 0;
        while (axis + 1 < b->rank && units[axis] > w->strides[i])
            axis++;
        const int64_t step = w->strides[i] / units[axis];
        if (taken[axis] || w->strides[i] % units[axis] != 0 ||
            b->firsts[axis] + (w->dims[i] - 1) * step >= b->dims[axis])
            return false;
        taken[axis] = true;
        b->counts[axis] = w->dims[i];
        b->steps[axis] = step;
        moving[i] = axis;
    }
    for (uint32_t axis = 0, i = 0; axis < b->rank; axis++)
        b->order[axis] = taken[axis] ? moving[i++] : axis;
    return true;
}

// Cuts the source into axes at the strides of a walk, or at the divisors that they share.
static box box_of_strides(const walk *w, int64_t elements) {
    box b = {0};
    for (int64_t above = INT64_MAX;;) {
        int64_t stride = 0;
        for (uint32_t i = 0; i < w->rank; i++)
            if (w->strides[i] < above && w->strides[i] > stride)
                stride = w->strides[i];
        if (stride == 0)
            break;
        const int64_t unit = common_divisor(elements, stride);
        b.dims[b.rank++] = elements / unit;
        elements = unit;
        above = stride;
    }
    if (elements > 1 || b.rank == 0)
        b.dims[b.rank++] = elements;
    return b;
}

static qn_id slice_box(qn_emitter *e, qn_id x, const box *b) {
    if (product(b->counts, 0, b->rank) == product(b->dims, 0, b->rank))
        return x;
    if (b->rank > rank_limit(e, x)) {
        for (uint32_t axis = 0; axis < b->rank; axis++) {
            if (b->counts[axis] == b->dims[axis])
                continue;
            const int64_t dims[] = {product(b->counts, 0, axis), b->dims[axis],
                                    product(b->dims, axis + 1, b->rank)};
            x = qn_slice(e, qn_reshape(e, x, 3, dims), 1, b->firsts[axis], b->counts[axis],
                         b->steps[axis]);
        }
        return x;
    }
    int64_t ends[QN_MAX_RANK], axes[QN_MAX_RANK];
    for (uint32_t axis = 0; axis < b->rank; axis++) {
        ends[axis] = b->firsts[axis] + (b->counts[axis] - 1) * b->steps[axis] + 1;
        axes[axis] = axis;
    }
    qn_node slice = {"Slice", .inputs = {qn_reshape(e, x, b->rank, b->dims)}};
    const int64_t *const lists[] = {b->firsts, ends, axes, b->steps};
    for (size_t i = 0; i < HL_COUNT(lists); i++)
        slice.inputs[i + 1] = qn_list(e, b->rank, lists[i]);
    return qn_add(e, qn_like(e, x, b->rank, b->counts), slice);
}

static qn_id transpose_box(qn_emitter *e, qn_id x, const box *b) {
    bool moves = false;
    for (uint32_t axis = 0; axis < b->rank; axis++)
        moves |= b->order[axis] != axis;
    if (!moves)
        return x;
    if (b->rank <= rank_limit(e, x))
        return qn_transpose(e, qn_reshape(e, x, b->rank, b->counts), b->order);
    // One axis at a time goes before those that are left, among which it then counts as 1.
    int64_t left[MAX_AXES], done = 1;
    memcpy(left, b->counts, sizeof left);
    for (uint32_t i = 0; i < b->rank; i++) {
        const uint32_t axis = (uint32_t)b->order[i];
        const int64_t dims[] = {done, product(left, 0, axis), left[axis],
                                product(left, axis + 1, b->rank)};
        if (dims[1] > 1 && dims[2] > 1)
            x = qn_transpose(e, qn_reshape(e, x, 4, dims), (int64_t[]){0, 2, 1, 3});
        done *= left[axis];
        left[axis] = 1;
    }
    return x;
}

// For windows that overlap, and diagonals. Whole rows and whole batches need no list of their own.
static qn_id gather_listed(qn_emitter *e, qn_id x, walk w, int64_t elements) {
    int64_t row = w.strides[w.rank - 1] == 1 ? w.dims[w.rank - 1] : 1, reach = w.offset;
    for (uint32_t i = 0; i + 1 < w.rank; i++)
        row = common_divisor(row, w.strides[i]);
    row = common_divisor(common_divisor(row, w.offset), elements);
    if (row > 1) {
        w.dims[w.rank - 1] /= row;
        w.strides[w.rank - 1] = row;
    }
    for (uint32_t i = 1; i < w.rank; i++)
        reach += (w.dims[i] - 1) * w.strides[i];
    const bool batched = w.rank > 1 && w.dims[0] * w.strides[0] == elements && reach < w.strides[0];
    const int64_t batches = batched ? w.dims[0] : 1, count = product(w.dims, batched, w.rank);
    if (count > MAX_LISTED || elements / row > INT32_MAX)
        return qn_decline(e, "QNN has no view of windows that overlap, and these are too many to "
                             "list; use fallback=hvx");
    int32_t *rows = hl_zeroed((size_t)count, sizeof *rows);
    if (!rows)
        return qn_out_of_memory(e);
    hl_shape shape = {.rank = w.rank};
    memcpy(shape.dims, w.dims, sizeof w.dims);
    for (int64_t i = 0; i < count; i++)
        rows[i] = (int32_t)((w.offset + hl_strided_offset(&shape, w.strides, i)) / row);
    const qn_id indices = qn_small_constant(e, (qn_form){QN_I32, 1, .dims = {count}}, rows);
    free(rows);
    x = qn_reshape(e, x, 3, (int64_t[]){batches, elements / batches / row, row});
    return qn_take(e, x, indices, 1);
}

static qn_id emit_walk(qn_emitter *e, qn_id x, const hl_node *view) {
    const qn_form source = qn_form_of(e, x);
    // The source's own axes come first, as a reshape is not free in the HTP's layout.
    box b = {.rank = source.rank};
    memcpy(b.dims, source.dims, sizeof source.dims);
    walk w = walk_of(view, false);
    if (b.rank > rank_limit(e, x) || !fit(&b, &w)) {
        w = walk_of(view, true);
        b = box_of_strides(&w, qn_elements(&source));
        if (!fit(&b, &w))
            return gather_listed(e, x, w, qn_elements(&source));
    }
    return transpose_box(e, slice_box(e, x, &b), &b);
}

static qn_id emit_repeats(qn_emitter *e, qn_id x, const hl_node *view) {
    const uint32_t rank = view->shape.rank;
    int64_t dims[HL_MAX_RANK];
    for (uint32_t axis = 0; axis < rank; axis++)
        dims[axis] = view->strides[axis] == 0 ? 1 : view->shape.dims[axis];
    if (rank <= rank_limit(e, x))
        return qn_repeat(e, qn_reshape(e, x, rank, dims), view->shape.dims);
    for (uint32_t axis = 0; axis < rank; axis++) {
        if (dims[axis] == view->shape.dims[axis])
            continue;
        const int64_t outer = product(dims, 0, axis), inner = product(dims, axis + 1, rank);
        dims[axis] = view->shape.dims[axis];
        x = qn_repeat(e, qn_reshape(e, x, 3, (int64_t[]){outer, 1, inner}),
                      (int64_t[]){outer, dims[axis], inner});
    }
    return qn_reshape(e, x, 1, (int64_t[]){product(dims, 0, rank)});
}

qn_id qn_emit_view(qn_emitter *e, const hl_node *node) {
    const qn_id x = qn_held(e, node->inputs[0]);
    return x ? emit_repeats(e, emit_walk(e, x, node), node) : 0;
}
