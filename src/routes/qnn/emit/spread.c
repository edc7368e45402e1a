#include "src/routes/qnn/emit/spread.h"

enum { MOST_VIEWS = 8 };

static bool append(qn_spread *s, int64_t size, int64_t stride) {
    qn_run *last = s->count > 0 ? &s->runs[s->count - 1] : NULL;
    if (size == 1)
        return true;
    if (last && stride == last->size * last->stride)
        last->size *= size;
    else if (s->count < HL_MAX_RANK)
        s->runs[s->count++] = (qn_run){size, stride};
    else
        return false;
    return true;
}

static qn_spread whole(const hl_graph *graph, hl_value value) {
    const hl_shape *shape = hl_graph_shape(graph, value);
    qn_spread s = {.base = value};
    append(&s, shape ? hl_shape_elements(shape) : 1, 1);
    return s;
}

// Appends to y an axis that takes steps of `step` elements of x. It may cover several runs, but a
// step must not carry from one into the next, which `reached` keeps track of.
static bool follow_axis(const qn_spread *x, int64_t size, int64_t step, int64_t *reached,
                        qn_spread *y) {
    if (step == 0)
        return append(y, size, 0);
    for (uint32_t i = 0; size > 1 && i < x->count; i++) {
        const qn_run run = x->runs[i];
        if (step % run.size == 0) {
            step /= run.size;
            continue;
        }
        const bool stays = step * (size - 1) < run.size;
        if (!stays && (run.size % step != 0 || size % (run.size / step) != 0))
            return false;
        const int64_t taken = stays ? size : run.size / step;
        reached[i] += step * (taken - 1);
        if (reached[i] >= run.size || !append(y, taken, step * run.stride))
            return false;
        size /= taken;
        step = 1;
    }
    return size == 1;
}

bool qn_spread_view(qn_spread *s, const hl_shape *shape, const int64_t *strides, int64_t offset) {
    qn_spread y = {.base = s->base, .offset = s->offset};
    int64_t reached[HL_MAX_RANK] = {0};
    for (uint32_t i = 0; i < s->count; offset /= s->runs[i++].size) {
        reached[i] = offset % s->runs[i].size;
        y.offset += reached[i] * s->runs[i].stride;
    }
    // Axes that are only a reshape are one, or they would have to line up with the runs.
    qn_spread axes = {0};
    for (uint32_t axis = shape->rank; axis-- > 0;)
        append(&axes, shape->dims[axis], strides[axis]);
    for (uint32_t i = 0; i < axes.count; i++)
        if (!follow_axis(s, axes.runs[i].size, axes.runs[i].stride, reached, &y))
            return false;
    *s = y;
    return true;
}

qn_spread qn_spread_of(const hl_graph *graph, hl_value value) {
    hl_value views[MOST_VIEWS];
    int count = 0;
    while (count < MOST_VIEWS && value < graph->nodes.count &&
           graph->nodes.items[value].op == HL_OP_VIEW) {
        views[count++] = value;
        value = graph->nodes.items[value].inputs[0];
    }
    qn_spread s = whole(graph, value);
    while (count-- > 0) {
        const hl_node *view = &graph->nodes.items[views[count]];
        if (!qn_spread_view(&s, &view->shape, view->strides, view->offset))
            s = whole(graph, views[count]);
    }
    return s;
}

void qn_spread_move(hl_graph *graph, qn_spread *s, const hl_node *view) {
    if (qn_spread_view(s, &view->shape, view->strides, view->offset))
        return;
    *s = whole(graph, hl_graph_view(graph, qn_spread_value(graph, s), view->shape.rank,
                                    view->shape.dims, view->strides, view->offset));
}

void qn_spread_transpose(hl_graph *graph, qn_spread *s, const hl_shape *shape,
                         const uint32_t *order) {
    hl_node view = {.shape = *shape};
    int64_t dense[HL_MAX_RANK];
    hl_dense_strides(shape, dense);
    for (uint32_t axis = 0; axis < shape->rank; axis++) {
        view.shape.dims[axis] = shape->dims[order[axis]];
        view.strides[axis] = dense[order[axis]];
    }
    qn_spread_move(graph, s, &view);
}

bool qn_spread_broadcast(qn_spread *s, const hl_shape *from, const hl_shape *to) {
    int64_t strides[HL_MAX_RANK];
    hl_dense_strides(from, strides);
    for (uint32_t axis = 0; axis < from->rank; axis++)
        strides[axis] *= from->dims[axis] > 1;
    return qn_spread_view(s, to, strides, 0);
}

bool qn_spread_thin(qn_spread *s, int64_t count) {
    if (count == 1)
        return true;
    if (s->count == 0 || s->runs[0].stride != 0 || s->runs[0].size % count != 0)
        return false;
    s->runs[0].size /= count;
    if (s->runs[0].size == 1)
        memmove(s->runs, s->runs + 1, --s->count * sizeof *s->runs);
    return true;
}

hl_value qn_spread_value(hl_graph *graph, const qn_spread *s) {
    const qn_spread all = whole(graph, s->base);
    if (s->count == all.count && memcmp(s->runs, all.runs, s->count * sizeof *s->runs) == 0)
        return s->base;
    int64_t dims[HL_MAX_RANK] = {1}, strides[HL_MAX_RANK] = {0};
    for (uint32_t i = 0; i < s->count; i++) {
        dims[i] = s->runs[s->count - 1 - i].size;
        strides[i] = s->runs[s->count - 1 - i].stride;
    }
    return hl_graph_view(graph, s->base, s->count > 0 ? s->count : 1, dims, strides, s->offset);
}
