// Convolutions, on floats or on coded tensors. The builder has made plain ones of the transposed,
// which QNN sometimes gets wrong.
#include "src/routes/qnn/emit/weights.h"

qn_attribute qn_pair(const char *name, const int32_t *numbers) {
    return qn_ints(name, 2, (int64_t[]){numbers[0], numbers[1]});
}

qn_attribute qn_pads(const hl_wire_window *w) {
    return qn_ints("pads", 4, (int64_t[]){w->before[0], w->before[1], w->after[0], w->after[1]});
}

// With both a stride and a dilation, QNN refuses groups, and may fail to compile or give rubbish.
// Groups with unequal strides may fail too. So it computes every pixel, and the strides come
// afterwards.
static qn_id add_conv(qn_emitter *e, const hl_node *node, const qn_product *p) {
    hl_wire_window w = node->window;
    const hl_shape x = qn_node_at(e, node->inputs[0]).shape;
    qn_form y = qn_coded_form(e, p->made, 4, node->shape.dims);
    for (int axis = 0; axis < 2; axis++)
        w.dilations[axis] = w.sizes[axis] > 1 ? w.dilations[axis] : 1;
    const bool strides_later = w.dilations[0] > 1 || w.dilations[1] > 1 ||
                               (node->offset > 1 && w.strides[0] != w.strides[1]);
    for (int axis = 0; strides_later && axis < 2; axis++) {
        w.strides[axis] = 1;
        y.dims[1 + axis] = hl_window_outputs(&w, axis, x.dims[1 + axis]);
    }
    qn_id result =
        QN_ADD(e, y, QN_NHWC "Conv", {p->x, p->w, p->bias},
               {qn_pair("kernel_shape", w.sizes), qn_pair("strides", w.strides),
                qn_pair("dilations", w.dilations), qn_pads(&w), qn_int("group", node->offset)});
    for (uint32_t axis = 1; strides_later && axis < 3; axis++)
        result =
            qn_slice(e, result, axis, 0, node->shape.dims[axis], node->window.strides[axis - 1]);
    return result;
}

qn_id qn_emit_conv(qn_emitter *e, const hl_node *node) {
    if (hl_is_integer(node->shape.type))
        return qn_decline(e, QN_INEXACT_SUMS);
    qn_product p = qn_prepare_product(e, node);
    if (!p.w) {
        const qn_coding c = qn_has_codes(p.made) ? qn_value_coding(e, node->inputs[1]) : QN_FLOATS;
        p.w = qn_transpose(e, qn_value_as(e, node->inputs[1], c), (int64_t[]){0, 3, 1, 2});
    }
    const qn_id y = qn_finish_product(e, &p, add_conv(e, node, &p));
    return qn_clipped(e, y, node->low, node->high, p.result);
}
