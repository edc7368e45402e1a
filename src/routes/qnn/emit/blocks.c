// Q4_0 and Q8_0 weights as MatMulNBits, which has the same blocks with the scales kept apart. So
// QNN holds exactly the file's numbers, in as many bytes.
#include "src/routes/qnn/emit/emitter.h"

// It has neighbours in one byte, where Q4_0 has elements 16 apart. Both count from 8.
static void fill_nibbles(const hl_tensor *source, const qn_form *form, void *data) {
    const hl_block_q4_0 *block = (const void *)source->data;
    for (uint8_t *y = data, *end = y + qn_elements(form); y < end; block++)
        for (uint32_t i = 0; i < HL_BLOCK; i += 2)
            *y++ = (uint8_t)(hl_q4_0_nibble(block, i) | hl_q4_0_nibble(block, i + 1) << 4);
}

static void fill_bytes(const hl_tensor *source, const qn_form *form, void *data) {
    const hl_block_q8_0 *block = (const void *)source->data;
    for (uint8_t *y = data, *end = y + qn_elements(form); y < end; block++)
        for (uint32_t i = 0; i < HL_BLOCK; i++)
            *y++ = (uint8_t)(block->values[i] + 128);
}

// A block of either type starts with its scale.
static void fill_scales(const hl_tensor *source, const qn_form *form, void *data) {
    const size_t step = hl_wire_unit_bytes(source->shape.type), count = (size_t)qn_elements(form);
    for (size_t i = 0; i < count; i++)
        hl_convert((char *)data + i * hl_wire_unit_bytes(qn_host_type(form->type)),
                   qn_host_type(form->type), source->data + i * step, HL_F16, 1);
}

qn_id qn_emit_block_matmul(qn_emitter *e, const hl_node *node) {
    const hl_value w = node->inputs[1];
    const hl_shape shape = qn_node_at(e, w).shape;
    const int64_t n = hl_dim(&shape, -2), k = hl_dim(&shape, -1),
                  m = hl_shape_elements(&node->shape) / n, bits = shape.type == HL_Q4_0 ? 4 : 8;
    if (hl_shape_elements(&shape) != n * k)
        return qn_decline(e, "QNN takes %s weights only as one matrix; use f16 for a batch of them",
                          hl_type_name(shape.type));
    // The plugin takes activations of exactly three axes.
    const qn_id x = qn_reshape(e, qn_floats(e, node->inputs[0]), 3, (int64_t[]){1, m, k});
    const qn_id codes = qn_constant(
        e, (qn_form){.type = QN_U8, .rank = 3, .dims = {n, k / HL_BLOCK, HL_BLOCK * bits / 8}}, w,
        bits == 4 ? fill_nibbles : fill_bytes);
    const qn_id scales =
        qn_constant(e, qn_like(e, x, 2, (int64_t[]){n, k / HL_BLOCK}), w, fill_scales);
    const qn_id y = QN_ADD(
        e, qn_like(e, x, 3, (int64_t[]){1, m, n}), QN_MICROSOFT "MatMulNBits", {x, codes, scales},
        {qn_int("K", k), qn_int("N", n), qn_int("bits", bits), qn_int("block_size", HL_BLOCK)});
    return qn_reshape(e, y, node->shape.rank, node->shape.dims);
}
