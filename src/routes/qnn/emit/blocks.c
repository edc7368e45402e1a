// Weights in blocks as MatMulNBits, which has codes of 4 or 8 bits and a scale for each group. So
// QNN holds the file's own levels. It has no mins, so they multiply the sums of x's groups.
#include "wire/blocks.h"
#include "src/routes/qnn/emit/compose.h"
#include "src/routes/qnn/emit/weights.h"

static int64_t bits_of(const hl_block_format *f) {
    return f->levels == HL_LEVELS_LINEAR && f->low.bits + f->high.bits <= 4 ? 4 : 8;
}

// Levels that start at 0 are moved down by this, so that the two products do not mostly cancel.
static int middle_of(const hl_block_format *f) {
    return f->min_at ? 1 << (f->low.bits + f->high.bits - 1) : 0;
}

// They count from half their range, and neighbours of 4 bits share a byte.
static void fill_codes(const hl_tensor *source, const qn_form *form, void *data) {
    const hl_type type = source->shape.type;
    const hl_block_format *f = hl_block_format_of(type);
    const bool nibbles = bits_of(f) == 4;
    const int offset = (nibbles ? 8 : 128) - middle_of(f);
    const uint8_t *block = source->data;
    for (uint8_t *y = data, *end = y + qn_elements(form); y < end;
         block += hl_wire_unit_bytes(type)) {
        hl_block_parts parts;
        hl_block_split(type, block, &parts);
        for (uint32_t i = 0; i < hl_wire_unit_elements(type); y++) {
            *y = (uint8_t)(hl_block_level(f, parts.codes[i++]) + offset);
            if (nibbles)
                *y |= (uint8_t)((hl_block_level(f, parts.codes[i++]) + offset) << 4);
        }
    }
}

static void fill_groups(const hl_tensor *source, const qn_form *form, uint8_t *y, bool mins) {
    const hl_type type = source->shape.type, floats = qn_host_type(form->type);
    const float middle = (float)middle_of(hl_block_format_of(type));
    const uint32_t groups = hl_block_groups(type);
    for (size_t i = 0; i * groups < (size_t)qn_elements(form); i++) {
        hl_block_parts parts;
        float numbers[sizeof parts.scales];
        hl_block_split_scales(type, source->data + i * hl_wire_unit_bytes(type), &parts);
        for (uint32_t g = 0; g < groups; g++) {
            numbers[g] = hl_block_scale(type, parts.scale) * (float)parts.scales[g];
            if (mins)
                numbers[g] =
                    numbers[g] * middle + hl_block_scale(type, parts.min) * (float)parts.mins[g];
        }
        hl_convert(y + hl_bytes_of(floats, i * groups), floats, numbers, HL_F32, groups);
    }
}

static void fill_scales(const hl_tensor *source, const qn_form *form, void *data) {
    fill_groups(source, form, data, false);
}

static void fill_mins(const hl_tensor *source, const qn_form *form, void *data) {
    fill_groups(source, form, data, true);
}

// Adds to y, of [1, m, n], the product of the sums of x's groups with the mins.
static qn_id add_mins(qn_emitter *e, qn_id y, qn_id x, const qn_blocks *w, qn_id mins) {
    const qn_form form = qn_form_of(e, y);
    const int64_t m = form.dims[1], groups = w->depth / w->block;
    x = qn_reduce_floats(e, HL_ADD, qn_reshape(e, x, 3, (int64_t[]){m, groups, w->block}), 2);
    x = qn_reshape(e, x, 2, (int64_t[]){m, groups});
    const qn_id product = QN_ADD(e, qn_like(e, x, 2, (int64_t[]){m, w->rows}), "Gemm", {x, mins},
                                 {qn_int("transB", 1)});
    return qn_apply(e, "Add", y, qn_reshape(e, product, form.rank, form.dims));
}

qn_id qn_emit_block_matmul(qn_emitter *e, const hl_node *node) {
    const hl_value weights = node->inputs[1];
    const hl_shape shape = qn_node_at(e, weights).shape;
    const hl_block_format *f = hl_block_format_of(shape.type);
    qn_blocks w = {hl_dim(&shape, -2), hl_dim(&shape, -1), f->group, .bits = bits_of(f)};
    const int64_t groups = w.depth / w.block;
    const qn_form codes = {QN_U8, 3, .dims = {w.rows, groups, w.block * w.bits / 8}};
    const qn_form numbers = {e->target->floats, 2, .dims = {w.rows, groups}};
    w.packed = qn_constant(e, codes, weights, fill_codes);
    w.scales = qn_constant(e, numbers, weights, fill_scales);
    const qn_id x = qn_floats(e, node->inputs[0]), y = qn_add_block_matmul(e, x, &w);
    return f->min_at ? add_mins(e, y, x, &w, qn_constant(e, numbers, weights, fill_mins)) : y;
}
