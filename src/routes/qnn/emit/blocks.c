// Q4_0 and Q8_0 weights as MatMulNBits, which has the same blocks with the scales kept apart. So
// QNN holds exactly the file's numbers, in as many bytes.
#include "wire/blocks.h"
#include "src/routes/qnn/emit/weights.h"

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
    const hl_shape shape = qn_node_at(e, node->inputs[1]).shape;
    qn_blocks w = {.rows = hl_dim(&shape, -2),
                   .depth = hl_dim(&shape, -1),
                   .block = HL_BLOCK,
                   .bits = shape.type == HL_Q4_0 ? 4 : 8};
    const int64_t blocks = w.depth / HL_BLOCK;
    const qn_form codes = {QN_U8, 3, .dims = {w.rows, blocks, HL_BLOCK * w.bits / 8}};
    const qn_form scales = {e->target->floats, 2, .dims = {w.rows, blocks}};
    w.packed = qn_constant(e, codes, node->inputs[1], w.bits == 4 ? fill_nibbles : fill_bytes);
    w.scales = qn_constant(e, scales, node->inputs[1], fill_scales);
    return qn_add_block_matmul(e, qn_floats(e, node->inputs[0]), &w);
}
