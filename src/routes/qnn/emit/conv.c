// Convolutions, on floats or on coded tensors. The builder has made plain ones of the transposed,
// which QNN sometimes gets wrong.
#include "src/routes/qnn/emit/weights.h"

qn_attribute qn_pair(const char *name, const int32_t *numbers) {
    return qn_ints(name, 2, (int64_t[]){numbers[0], numbers[1]});
}

qn_attribute qn_pads(const hl_wire_window *w) {
    return qn_ints("pads", 4, (int64_t[]){w->before[0], w->before[1], w->after[0], w->after[1]});
}

qn_id qn_emit_conv(qn_emitter *e, const hl_node *node) {
    if (hl_is_integer(node->shape.type))
        return qn_decline(e, "QNN rounds the sums of integer products, which must be exact; "
                             "quantise the model statically, with QuantizeLinear after it");
    const hl_wire_window *window = &node->window;
    qn_product p = qn_prepare_product(e, node);
    if (!p.w) {
        const qn_coding c = qn_has_codes(p.made) ? qn_value_coding(e, node->inputs[1]) : QN_FLOATS;
        p.w = qn_transpose(e, qn_value_as(e, node->inputs[1], c), (int64_t[]){0, 3, 1, 2});
    }
    const qn_id y =
        QN_ADD(e, qn_coded_form(e, p.made, 4, node->shape.dims), QN_NHWC "Conv", {p.x, p.w, p.bias},
               {qn_pair("kernel_shape", window->sizes), qn_pair("strides", window->strides),
                qn_pair("dilations", window->dilations), qn_pads(window),
                qn_int("group", node->offset)});
    return qn_clipped(e, qn_finish_product(e, &p, y), node->low, node->high, p.result);
}
