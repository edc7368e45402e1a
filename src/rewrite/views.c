// Views are not built until an op needs one, and views of views are composed. An op that does not
// mind the order of its axes works in the order of its operand's memory, and its result is again a
// view that waits. So the transposes around convolutions cancel, through all that lies between.
#include <stdlib.h>

#include "src/rewrite/rebuild.h"

// An old value, as a view of a new one that is dense.
typedef struct waiting {
    hl_value base;
    int64_t strides[HL_MAX_RANK], offset;
    bool is_viewed; // It, or what is made of it, may be transposed later, as for a convolution.
} waiting;

typedef struct order {
    uint32_t axes[HL_MAX_RANK]; // The old axis in each position.
} order;

static const order in_order = {{0, 1, 2, 3, 4, 5, 6, 7}};

// A run of axes through which a view steps evenly.
typedef struct run {
    int64_t size, stride, reached;
} run;

// Takes `times` steps of `step` elements of the runs' dense tensor. Gives the step in the base.
static int64_t step_through(run *runs, uint32_t count, int64_t step, int64_t times) {
    int64_t stride = 0;
    for (run *r = runs; r < runs + count; step /= r->size, r++) {
        r->reached += step % r->size * times;
        stride += step % r->size * r->stride;
    }
    return stride;
}

// Gives the view of a waiting value as one of its base, unless a step would carry between runs.
static bool compose(const hl_node *view, const hl_shape *shape, const waiting *x, waiting *out) {
    run runs[HL_MAX_RANK]; // The innermost first.
    uint32_t count = 0;
    for (uint32_t axis = shape->rank; axis-- > 0;) {
        if (count > 0 && x->strides[axis] == runs[count - 1].size * runs[count - 1].stride)
            runs[count - 1].size *= shape->dims[axis];
        else if (shape->dims[axis] > 1)
            runs[count++] = (run){shape->dims[axis], x->strides[axis], 0};
    }
    out->base = x->base;
    out->offset = x->offset + step_through(runs, count, view->offset, 1);
    for (uint32_t axis = 0; axis < view->shape.rank; axis++)
        out->strides[axis] =
            step_through(runs, count, view->strides[axis], view->shape.dims[axis] - 1);
    for (uint32_t i = 0; i < count; i++)
        if (runs[i].reached >= runs[i].size)
            return false;
    return true;
}

// Bit i of `collapsed` gives old axis i a size of 1.
static hl_value build_view(hl_rebuild *r, hl_value old, const order *o, uint32_t collapsed) {
    const waiting *w = (waiting *)r->context + old;
    const hl_shape *shape = &r->old[old].shape;
    int64_t dims[HL_MAX_RANK], strides[HL_MAX_RANK];
    for (uint32_t i = 0; i < shape->rank; i++) {
        dims[i] = collapsed >> o->axes[i] & 1 ? 1 : shape->dims[o->axes[i]];
        strides[i] = w->strides[o->axes[i]];
    }
    const uint32_t user = r->graph->origin;
    r->graph->origin = r->old[old].origin;
    const hl_value value = hl_graph_view(r->graph, w->base, shape->rank, dims, strides, w->offset);
    r->graph->origin = user;
    return value;
}

static hl_value as_it_was(hl_rebuild *r, hl_value old) {
    if (r->values[old] == HL_NO_VALUE)
        r->values[old] = build_view(r, old, &in_order, 0);
    return r->values[old];
}

// Sorts the axes by falling stride. One that does not step stays where it is.
static order order_in_memory(const hl_shape *shape, const waiting *w) {
    order o = in_order;
    for (uint32_t i = 0; i < shape->rank; i++) {
        for (uint32_t j = i + 1; j < shape->rank; j++) {
            const uint32_t a = o.axes[i], b = o.axes[j];
            if (shape->dims[a] > 1 && shape->dims[b] > 1 && w->strides[a] != 0 &&
                w->strides[a] < w->strides[b]) {
                o.axes[i] = b;
                o.axes[j] = a;
            }
        }
    }
    return o;
}

// How many of a node's first inputs share its axes, if it does not mind their order. Else 0.
static int free_inputs(const hl_rebuild *r, const hl_node *node) {
    for (int i = 0; i < HL_MAX_INPUTS; i++)
        if (node->inputs[i] != HL_NO_VALUE && hl_is_blocked(r->old[node->inputs[i]].shape.type))
            return 0;
    switch (node->op) {
    case HL_OP_CAST:
        return !hl_is_blocked(node->shape.type);
    case HL_OP_UNARY:
    case HL_OP_CLAMP:
    case HL_OP_GATHER:
    case HL_OP_REDUCE:
    case HL_OP_RESAMPLE:
        return 1;
    case HL_OP_BINARY:
    case HL_OP_SELECT:
    case HL_OP_CONCAT:
        return HL_MAX_INPUTS;
    default:
        return 0;
    }
}

// The largest operand decides. Of equals, one that is out of order is more likely to be so again.
static order choose_order(const hl_rebuild *r, const hl_node *node, int inputs) {
    order best = in_order;
    int64_t most = 0;
    for (int i = 0; i < inputs && node->inputs[i] != HL_NO_VALUE; i++) {
        const hl_node *x = &r->old[node->inputs[i]];
        const order o = order_in_memory(&x->shape, (waiting *)r->context + node->inputs[i]);
        const int64_t weight =
            2 * hl_shape_elements(&x->shape) + (memcmp(&o, &in_order, sizeof o) != 0);
        if (!x->is_constant && weight > most) {
            best = o;
            most = weight;
        }
    }
    return best;
}

static bool has_axis(const hl_node *node) {
    return node->op == HL_OP_CONCAT || node->op == HL_OP_GATHER || node->op == HL_OP_REDUCE ||
           node->op == HL_OP_RESAMPLE;
}

// The axes along which an elementwise op would only repeat its work.
static uint32_t repeated_axes(const hl_rebuild *r, const hl_node *node, int inputs) {
    uint32_t axes = 0;
    for (uint32_t axis = 0; inputs > 0 && !has_axis(node) && axis < node->shape.rank; axis++) {
        bool repeats = node->shape.dims[axis] > 1;
        for (int i = 0; i < inputs && node->inputs[i] != HL_NO_VALUE; i++)
            repeats &= r->old[node->inputs[i]].shape.dims[axis] == 1 ||
                       ((waiting *)r->context)[node->inputs[i]].strides[axis] == 0;
        axes |= (uint32_t)repeats << axis;
    }
    return axes;
}

// A result that is wanted in its own order had better be turned before it is enlarged, as long as
// that leaves the kernel whole rows.
static bool is_last_chance(const hl_rebuild *r, hl_value old) {
    const hl_node *node = &r->old[old];
    return node->op == HL_OP_RESAMPLE && !((waiting *)r->context)[old].is_viewed &&
           node->axis + 1 < node->shape.rank &&
           node->shape.dims[node->axis] > r->old[node->inputs[0]].shape.dims[node->axis];
}

static hl_value visit(hl_rebuild *r, hl_value old) {
    hl_node node = r->old[old];
    waiting *all = r->context, *w = &all[old];
    if (node.op == HL_OP_VIEW) {
        const hl_value x = node.inputs[0];
        if (!compose(&node, &r->old[x].shape, &all[x], w)) {
            w->base = as_it_was(r, x);
            w->offset = node.offset;
            memcpy(w->strides, node.strides, sizeof w->strides);
        }
        return HL_NO_VALUE;
    }
    const int inputs = free_inputs(r, &node);
    const order o = is_last_chance(r, old) ? in_order : choose_order(r, &node, inputs);
    const uint32_t collapsed = repeated_axes(r, &node, inputs);
    const bool changed = collapsed != 0 || memcmp(&o, &in_order, sizeof o) != 0;
    for (int i = 0; i < HL_MAX_INPUTS; i++)
        if (node.inputs[i] != HL_NO_VALUE)
            node.inputs[i] = changed && i < inputs ? build_view(r, node.inputs[i], &o, collapsed)
                                                   : as_it_was(r, node.inputs[i]);
    for (uint32_t i = 0; has_axis(&node) && i < node.shape.rank; i++)
        if (o.axes[i] == r->old[old].axis)
            node.axis = i;
    w->base = hl_graph_add(r->graph, node);
    const hl_shape made = hl_shape_of(r->graph, w->base);
    int64_t dense[HL_MAX_RANK];
    hl_dense_strides(&made, dense);
    for (uint32_t i = 0; i < made.rank; i++)
        w->strides[o.axes[i]] = made.dims[i] > 1 ? dense[i] : 0;
    return changed ? HL_NO_VALUE : w->base;
}

static hl_status sink(hl_graph *graph, bool past_enlargements, hl_error *err) {
    waiting *all = hl_zeroed(graph->nodes.count, sizeof *all);
    for (size_t i = graph->nodes.count; all && i-- > 0;) {
        const hl_node *node = &graph->nodes.items[i];
        all[i].is_viewed |= past_enlargements;
        for (int j = 0; j < HL_MAX_INPUTS; j++)
            if (node->inputs[j] != HL_NO_VALUE)
                all[node->inputs[j]].is_viewed |=
                    all[i].is_viewed ||
                    (node->op == HL_OP_VIEW &&
                     node->shape.rank == graph->nodes.items[node->inputs[0]].shape.rank);
    }
    const hl_status status = all ? hl_graph_rebuild(graph, visit, all, err) : hl_fail_memory(err);
    free(all);
    return status;
}

hl_status hl_sink_views(hl_graph *graph, hl_error *err) {
    return sink(graph, false, err);
}

hl_status hl_sink_all_views(hl_graph *graph, hl_error *err) {
    return sink(graph, true, err);
}
