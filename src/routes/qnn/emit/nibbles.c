// Weights of 4 bits against floats. Only MatMulNBits keeps them so: the plugin makes FP16 of blocks
// under a DequantizeLinear.
#include "src/routes/qnn/emit/weights.h"

#define NONE HL_NO_VALUE

enum { LEAST_BLOCK = 16, GREATEST_BLOCK = 256, USUAL_ZERO = 8 };

static void fill_signed_nibbles(const hl_tensor *source, const qn_form *form, void *data) {
    qn_fill_nibbles(source, form, data);
    for (size_t i = qn_bytes(form); i-- > 0;)
        ((uint8_t *)data)[i] ^= 0x88;
}

// The bytes, if the codes are (bytes >> {0, 4}) & 15 in order, as the front end unpacks them.
static hl_value packed_already(qn_emitter *e, hl_value codes) {
    const hl_node masked = qn_node_at(e, codes);
    if (masked.op != HL_OP_BINARY || masked.kind != HL_AND ||
        qn_constant_range(e, masked.inputs[1]).low != 15)
        return NONE;
    const hl_node shifted = qn_node_at(e, masked.inputs[0]);
    if (shifted.op != HL_OP_BINARY || shifted.kind != HL_SHIFT_RIGHT || shifted.shape.type != HL_U8)
        return NONE;
    const hl_shape bytes = qn_node_at(e, shifted.inputs[0]).shape;
    const hl_shape shifts = qn_node_at(e, shifted.inputs[1]).shape;
    if (hl_dim(&bytes, -1) != 1 || hl_dim(&shifts, -1) != 2 || hl_shape_elements(&shifts) != 2 ||
        hl_shape_elements(&masked.shape) != 2 * hl_shape_elements(&bytes))
        return NONE;
    const uint8_t *by = hl_graph_read(e->graph, shifted.inputs[1]);
    const qn_spread s = qn_spread_of(e->graph, shifted.inputs[0]);
    return by && by[0] == 0 && by[1] == 4 ? qn_spread_value(e->graph, &s) : NONE;
}

static qn_id add_codes(qn_emitter *e, const qn_factors *f, const qn_blocks *w, int least) {
    const qn_form form = {QN_U8, 3, {w->rows, w->depth / w->block, w->block / 2}, {0, 0}};
    const hl_value codes = qn_spread_value(e->graph, &f->codes);
    const hl_value bytes = codes == NONE ? NONE : packed_already(e, codes);
    return bytes != NONE
               ? qn_constant(e, form, bytes, NULL)
               : qn_constant(e, form, codes, least < 0 ? fill_signed_nibbles : qn_fill_nibbles);
}

// Each row of them starts on a byte.
static qn_id add_zeros(qn_emitter *e, qn_spread zeros, const qn_blocks *w, int least) {
    hl_graph *graph = e->graph;
    const int64_t blocks = w->depth / w->block;
    if (qn_node_at(e, zeros.base).op == HL_OP_CONSTANT || least < 0) {
        const qn_range range = qn_constant_range(e, zeros.base);
        if (range.low == range.high && range.low == (double)(least + USUAL_ZERO))
            return 0;
    }
    qn_spread_thin(&zeros, w->block);
    hl_value z = HL_RESHAPE(graph, qn_spread_value(graph, &zeros), w->rows, blocks);
    z = hl_graph_binary(graph, HL_SUB, z, hl_graph_scalar(graph, HL_F32, 2, least));
    z = hl_graph_pad(graph, hl_graph_cast(graph, z, HL_U8), 1, 0, blocks % 2,
                     hl_graph_scalar(graph, HL_U8, 2, 0));
    const qn_form form = {QN_U8, 2, {w->rows, (blocks + 1) / 2}, {0, 0}};
    return qn_constant(e, form, z, qn_fill_nibbles);
}

static int64_t largest_block(const qn_factors *f, int64_t depth) {
    for (int64_t block = GREATEST_BLOCK; block >= LEAST_BLOCK; block /= 2) {
        qn_spread zeros = f->zeros, scales = f->scales;
        if (depth % block == 0 && qn_spread_thin(&zeros, block) && qn_spread_thin(&scales, block))
            return block;
    }
    return 0;
}

bool qn_find_blocks(qn_emitter *e, hl_value w, qn_blocks *out) {
    const hl_node node = qn_node_at(e, w);
    qn_blocks b = {.rows = hl_dim(&node.shape, -2), .depth = hl_dim(&node.shape, -1), .bits = 4};
    qn_factors f;
    if (!node.is_constant || hl_shape_elements(&node.shape) != b.rows * b.depth ||
        e->target->no_floats || !qn_factorize(e, w, &f))
        return false;
    const int least = qn_node_at(e, f.codes.base).shape.type == HL_I8 ? -USUAL_ZERO : 0;
    b.block = largest_block(&f, b.depth);
    if (b.block == 0 || !qn_are_nibbles(e, f.codes.base, least) ||
        !qn_are_nibbles(e, f.zeros.base, least))
        return false;
    if (out) {
        const hl_value scales = qn_shared_scales(e, &f, b.block);
        b.packed = add_codes(e, &f, &b, least);
        b.scales = qn_floats(e, HL_RESHAPE(e->graph, scales, b.rows, b.depth / b.block));
        b.zeros = add_zeros(e, f.zeros, &b, least);
        *out = b;
    }
    return true;
}

// The plugin refuses an x of two axes.
qn_id qn_add_block_matmul(qn_emitter *e, qn_id x, const qn_blocks *w) {
    const qn_form form = qn_form_of(e, x);
    const int64_t count = qn_elements(&form) / w->depth;
    x = qn_reshape(e, x, 3, (int64_t[]){1, count, w->depth});
    return QN_ADD(e, qn_like(e, x, 3, (int64_t[]){1, count, w->rows}), QN_MICROSOFT "MatMulNBits",
                  {x, w->packed, w->scales, w->zeros},
                  {qn_int("K", w->depth), qn_int("N", w->rows), qn_int("bits", w->bits),
                   qn_int("block_size", w->block)});
}
