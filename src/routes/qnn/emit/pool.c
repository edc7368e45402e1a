// Pools, on floats or on coded tensors.
#include <stdlib.h>

#include "src/graph/op.h"
#include "src/routes/qnn/emit/coded.h"

// The taps of an output that fall on the image. `out_tap` is one of them, if there are any.
static int64_t taps_inside(const hl_wire_window *w, int axis, int64_t size, int64_t output,
                           int64_t *out_tap) {
    const int64_t start = hl_window_source(w, axis, output, 0), step = w->dilations[axis];
    const int64_t first = start < 0 ? (step - 1 - start) / step : 0;
    const int64_t reach = start < size ? (size - start + step - 1) / step : 0;
    const int64_t end = reach < w->sizes[axis] ? reach : w->sizes[axis];
    *out_tap = first;
    return end > first ? end - first : 0;
}

// The plugin refuses dilation, and padding as wide as the window. So the taps of each window are
// laid side by side first. One that falls outside repeats another, or for a sum, becomes 0.
static qn_id lay_out_taps(qn_emitter *e, qn_id x, const hl_node *pool, int axis,
                          hl_wire_window *window) {
    const int64_t size = qn_form_of(e, x).dims[1 + axis], taps = window->sizes[axis];
    const int64_t count = pool->shape.dims[1 + axis] * taps;
    int32_t *sources = hl_zeroed((size_t)count, sizeof *sources);
    float *inside = hl_zeroed((size_t)count, sizeof *inside);
    if (!sources || !inside)
        qn_out_of_memory(e);
    for (int64_t i = 0, other; sources && inside && i < count; i++) {
        const int64_t source = hl_window_source(window, axis, i / taps, i % taps);
        inside[i] = source >= 0 && source < size ? 1 : 0;
        if (inside[i] != 0)
            sources[i] = (int32_t)source;
        else if (taps_inside(window, axis, size, i / taps, &other) > 0)
            sources[i] = (int32_t)hl_window_source(window, axis, i / taps, other);
        else if (pool->kind == HL_GREATEST)
            qn_decline(e, "a window lies wholly in the padding, and QNN has no infinity to give "
                          "for it; use less padding");
    }
    const qn_id indices = qn_small_constant(e, (qn_form){QN_I32, 1, {count}, {0, 0}}, sources);
    x = qn_take(e, x, indices, 1 + (uint32_t)axis);
    if (x && pool->kind != HL_GREATEST && window->before[axis] + window->after[axis] > 0) {
        const hl_shape along = {HL_F32, 4, {1, axis == 0 ? count : 1, axis == 1 ? count : 1, 1}};
        x = qn_combine(e, "Mul", x, hl_graph_constant(e->graph, &along, inside),
                       qn_tensor_coding(e, x));
    }
    free(sources);
    free(inside);
    window->strides[axis] = window->sizes[axis];
    window->dilations[axis] = 1;
    window->before[axis] = window->after[axis] = 0;
    return x;
}

// QNN's mean with padding is right in this form, which Inception has. In others it may give wrong
// numbers, or crash.
static bool is_plain_three_by_three(const qn_emitter *e, const hl_node *pool) {
    const hl_wire_window *w = &pool->window;
    bool plain = true;
    for (int axis = 0; axis < 2; axis++)
        plain &= w->sizes[axis] == 3 && w->dilations[axis] == 1 && w->before[axis] == 1 &&
                 w->after[axis] == 1 && w->strides[axis] == 1 &&
                 qn_node_at(e, pool->inputs[0]).shape.dims[1 + axis] >= 5;
    return plain;
}

// QNN would fuse a Pad, or a Concat with zeros, into the pool again.
static qn_id pad_with_zeros(qn_emitter *e, qn_id x, const hl_node *pool, int axis,
                            hl_wire_window *w) {
    hl_node padded = *pool;
    hl_wire_window single = *w;
    single.sizes[axis] = single.strides[axis] = 1;
    padded.shape.dims[1 + axis] =
        qn_form_of(e, x).dims[1 + axis] + w->before[axis] + w->after[axis];
    w->before[axis] = w->after[axis] = 0;
    return lay_out_taps(e, x, &padded, axis, &single);
}

static bool has_padding(const hl_wire_window *w) {
    return (w->before[0] | w->before[1] | w->after[0] | w->after[1]) != 0;
}

static qn_id add_pool(qn_emitter *e, const hl_node *pool, qn_id x, bool with_padding,
                      qn_coding result) {
    hl_wire_window w = pool->window;
    for (int axis = 0; axis < 2; axis++)
        if ((w.dilations[axis] > 1 && w.sizes[axis] > 1) || w.before[axis] >= w.sizes[axis] ||
            w.after[axis] >= w.sizes[axis])
            x = lay_out_taps(e, x, pool, axis, &w);
    for (int axis = 0; with_padding && !is_plain_three_by_three(e, pool) && axis < 2; axis++)
        if (w.before[axis] + w.after[axis] > 0)
            x = pad_with_zeros(e, x, pool, axis, &w);
    qn_node node = {pool->kind == HL_GREATEST ? QN_NHWC "MaxPool" : QN_NHWC "AveragePool",
                    .inputs = {x},
                    {qn_pair("kernel_shape", w.sizes), qn_pair("strides", w.strides), qn_pads(&w)}};
    if (with_padding)
        node.attributes[3] = qn_int("count_include_pad", 1);
    return qn_add_uniform(e, qn_coded_form(e, result, 4, pool->shape.dims), node);
}

static qn_id operand_of(qn_emitter *e, const hl_node *pool, qn_coding result) {
    return qn_has_codes(result) ? qn_held(e, pool->inputs[0]) : qn_floats(e, pool->inputs[0]);
}

static qn_id add_scaled_mean(qn_emitter *e, const hl_node *pool, hl_value factors,
                             qn_coding result) {
    const qn_id x = operand_of(e, pool, result);
    const qn_id means = add_pool(e, pool, x, true, qn_widened(qn_tensor_coding(e, x), QN_U16));
    return qn_combine(e, "Mul", means, factors, result);
}

qn_id qn_add_mean_pool(qn_emitter *e, const hl_node *pool, double factor, qn_coding result) {
    if (fabs(factor - 1) < 1e-6)
        return add_pool(e, pool, operand_of(e, pool, result), true, result);
    return add_scaled_mean(e, pool, hl_graph_scalar(e->graph, HL_F32, 4, factor), result);
}

// For each output, all of its taps over those that fall on the image.
static hl_value corrections(qn_emitter *e, const hl_node *pool) {
    const hl_shape x = qn_node_at(e, pool->inputs[0]).shape;
    hl_value along[2];
    for (int axis = 0; axis < 2; axis++) {
        hl_shape shape = {HL_F32, 4, {1, 1, 1, 1}};
        const int64_t count = shape.dims[1 + axis] = pool->shape.dims[1 + axis];
        float *factors = hl_zeroed((size_t)count, sizeof *factors);
        if (!factors) {
            qn_out_of_memory(e);
            return HL_NO_VALUE;
        }
        for (int64_t i = 0, tap; i < count; i++) {
            const int64_t inside = taps_inside(&pool->window, axis, x.dims[1 + axis], i, &tap);
            factors[i] = inside > 0 ? (float)pool->window.sizes[axis] / (float)inside : 0;
        }
        along[axis] = hl_graph_constant(e->graph, &shape, factors);
        free(factors);
    }
    return hl_graph_binary(e->graph, HL_MUL, along[0], along[1]);
}

static qn_id emit_greatest(qn_emitter *e, const hl_node *node) {
    qn_id x = qn_held(e, node->inputs[0]);
    if (hl_is_integer(node->shape.type) && !qn_has_codes(qn_tensor_coding(e, x))) {
        const qn_coding c = {hl_is_byte(node->shape.type) ? QN_U8 : QN_U16, {1, 0}};
        x = qn_codes_as(e, node->inputs[0], c);
    }
    return add_pool(e, node, x, false, qn_tensor_coding(e, x));
}

qn_id qn_emit_pool(qn_emitter *e, const hl_node *node) {
    const hl_wire_window *w = &node->window;
    if (node->kind == HL_GREATEST)
        return emit_greatest(e, node);
    const qn_coding result = qn_planned(e, node);
    if (node->kind == HL_SUM)
        return qn_add_mean_pool(e, node, (double)w->sizes[0] * w->sizes[1], result);
    if (!has_padding(w) || is_plain_three_by_three(e, node))
        return add_pool(e, node, operand_of(e, node, result), false, result);
    return add_scaled_mean(e, node, corrections(e, node), result);
}
