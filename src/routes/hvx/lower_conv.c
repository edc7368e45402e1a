// Chooses the kernels for convolution, and for matmuls on integers, which are convolutions of 1
// x 1.
#include <math.h>
#include <stdlib.h>

#include "src/graph/balance.h"
#include "src/routes/hvx/filters.h"
#include "src/routes/hvx/lowering.h"

enum { Y, X, WEIGHTS, TERMS, SCRATCH, EXPONENTS };
// The rows of a block should stay in the scalar cache.
enum { BLOCK_BYTES = 24 << 10 };

typedef struct conv {
    hl_emitter *e;
    const hl_node *node;
    hl_wire_command command;
    hl_wire_filter params;
    hl_wire_tensor w; // [depth, output of a group, group, image or 1]
    uint32_t matrix;  // The first of the given weights that `w` is.
    double x_scale;
    // On the host, to be freed. The first two are there only if they are constants.
    float *weights, *bias;
    hl_filter filter;
    hl_channel_terms *channels;
    int32_t *starts;
} conv;

static bool have(conv *c, const void *memory) {
    if (!memory && c->e->status == HL_OK)
        c->e->status = hl_fail_memory(c->e->err);
    return c->e->status == HL_OK;
}

static float *floats_of(conv *c, hl_value value) {
    const hl_tensor *t = hl_constant_tensor(c->e->draft->graph, value);
    const size_t count = t ? (size_t)hl_shape_elements(&t->shape) : 0;
    float *floats = t ? hl_zeroed(count, sizeof *floats) : NULL;
    if (t && have(c, floats))
        hl_convert(floats, HL_F32, t->data, t->shape.type, count);
    return floats;
}

static hl_wire_tensor with_dims(hl_wire_tensor dense, uint32_t dim0, uint32_t dim1, uint32_t dim2,
                                uint32_t dim3) {
    const uint32_t dims[] = {dim0, dim1, dim2, dim3};
    for (uint32_t axis = 0, stride = hl_wire_unit_bytes(dense.type); axis < HL_WIRE_RANK;
         stride *= dims[axis++]) {
        dense.dims[axis] = dims[axis];
        dense.strides[axis] = stride;
    }
    return dense;
}

// The same numbers in rows of an unsigned type. Plain integers get a scale of 1.
static hl_wire_tensor as_codes(hl_emitter *e, hl_wire_tensor x, uint32_t type) {
    x.scale = x.scale != 0 ? x.scale : 1;
    if (x.type == type && x.strides[0] == hl_wire_unit_bytes(type))
        return x;
    hl_wire_tensor y = hl_emit_temporary(e, type, x.dims);
    y.scale = x.scale;
    y.zero = x.zero - (int32_t)hl_wire_least(x.type);
    hl_emit_copy(e, y, x);
    return y;
}

static uint32_t unsigned_type(const hl_wire_tensor *t) {
    return hl_wire_unit_bytes(t->type) == 1 ? HL_WIRE_U8 : HL_WIRE_U16;
}

// Whole pixels, and whole pairs of vectors too unless that would be long.
static uint32_t fixed_row(uint32_t channels) {
    uint32_t row = channels;
    while (row % HL_FIXED_LANES != 0 && row < 8 * HL_FIXED_LANES)
        row *= 2;
    return row;
}

static hl_wire_tensor balance(conv *c, uint32_t row) {
    const uint32_t channels = c->command.operands[X].dims[0], bytes = hl_fixed_row_bytes(row);
    hl_tensor *table = hl_tensor_allocate(&(hl_shape){HL_U8, 1, {bytes}});
    if (table) {
        int32_t *offsets = (int32_t *)table->data;
        hl_balance_channels(c->weights, c->w.dims[2], c->w.dims[1], c->w.dims[0],
                            channels / c->w.dims[2], offsets);
        for (uint32_t i = channels; i < row; i++)
            offsets[i] = offsets[i - channels];
        hl_tensor_seal(table);
    }
    return hl_emit_tensor(c->e, table, HL_WIRE_BYTES, (uint32_t[]){bytes, 1, 1, 1});
}

// Each image has its own exponents, so a result does not depend on the rest of its batch. Where
// channels never mix, so has each of them.
static void fix_point(conv *c, bool by_channel) {
    hl_emitter *e = c->e;
    hl_wire_tensor *x = &c->command.operands[X], y = hl_emit_temporary(e, HL_WIRE_U16, x->dims);
    const uint32_t length = x->dims[0] * x->dims[1] * x->dims[2], images = x->dims[3],
                   parts = e->draft->workers;
    const uint32_t row = c->command.size = fixed_row(x->dims[0]);
    const hl_wire_tensor floats =
        with_dims(hl_as_dense(e, hl_as_rows(e, *x, HL_WIRE_F32)), length, 1, 1, images);
    const hl_wire_tensor peaks = hl_emit_bytes(e, hl_fixed_row_bytes(row), parts, 1, images);
    const hl_wire_tensor exponents =
        hl_emit_bytes(e, HL_FIXED_PAIR_BYTES + hl_fixed_row_bytes(row), 1, 1, images);
    hl_wire_command steps[] = {
        {.op = HL_WIRE_FIND_PEAKS,
         .operand_count = 2,
         .size = row,
         .tasks = parts * images,
         .operands = {peaks, floats}},
        {.op = HL_WIRE_SET_EXPONENTS,
         .operand_count = 2,
         .kind = x->dims[0],
         .size = row,
         .tasks = images,
         .operands = {exponents, peaks}},
        {.op = HL_WIRE_FIX_POINT,
         .operand_count = 3,
         .kind = parts,
         .size = row,
         .tasks = parts * images,
         .operands = {with_dims(y, length, 1, 1, images), floats, exponents}},
    };
    if (!by_channel)
        steps[1].operands[steps[1].operand_count++] = balance(c, row);
    for (size_t i = 0; i < HL_COUNT(steps); i++)
        hl_emit(e, "fix_point_hvx", steps[i]);
    y.zero = HL_FIXED_ZERO;
    *x = y;
    c->command.operands[c->command.operand_count++] = exponents;
}

static uint32_t channel_count(const conv *c) {
    return c->w.dims[1] * c->w.dims[2] * (c->weights ? c->w.dims[3] : 1);
}

// Finds each channel's terms, and the cheapest finish that suits them all.
static void choose_finish(conv *c, bool on_bytes) {
    const hl_wire_tensor *y = &c->command.operands[Y];
    const hl_quant result = c->node->result;
    const double step = result.scale != 0 ? result.scale : 1;
    for (uint32_t i = 0; i < channel_count(c); i++)
        c->channels[i] =
            (hl_channel_terms){c->x_scale * (c->weights ? c->filter.scales[i] : c->w.scale) / step,
                               (c->bias ? c->bias[i % y->dims[0]] : 0) / step + result.zero};
    const bool clamps = c->node->op == HL_OP_CONV;
    const float low = clamps ? c->node->low : -INFINITY, high = clamps ? c->node->high : INFINITY;
    if (result.scale == 0) {
        c->command.kind = y->type == HL_WIRE_I32 ? HL_FINISH_SUMS : HL_FINISH_FLOAT;
        c->params.low = (int32_t)hl_f32_bits(low);
        c->params.high = (int32_t)hl_f32_bits(high);
        return;
    }
    c->params.fraction_bits = hl_fraction_bits(c->channels, channel_count(c));
    c->params.low = hl_quantize_number(low, (hl_type)y->type, result);
    c->params.high = hl_quantize_number(high, (hl_type)y->type, result);
    const bool bytes = on_bytes && y->type == HL_WIRE_U8 && c->params.low == 0 &&
                       c->params.high == UINT8_MAX &&
                       hl_can_finish_bytes(c->channels, channel_count(c));
    c->command.kind = bytes ? HL_FINISH_BYTES : HL_FINISH_CODES;
}

// A list of items for each group, which images share if it has only one.
static hl_wire_tensor emit_list(conv *c, hl_tensor *data, uint32_t items, uint32_t groups,
                                uint32_t images) {
    const uint32_t bytes =
        data ? (uint32_t)data->bytes / hl_max_u32(items * groups * images, 1) : 1;
    const hl_wire_tensor list =
        hl_emit_tensor(c->e, data, HL_WIRE_BYTES, (uint32_t[]){bytes, items, groups, images});
    return hl_broadcast(list, c->command.operands[Y].dims, 3);
}

static void emit_conv(conv *c, const char *kernel, uint8_t op, uint64_t scratch_bytes,
                      uint32_t tasks) {
    c->command.op = op;
    c->command.tasks = tasks * c->command.operands[Y].dims[3];
    c->command.operands[SCRATCH] = hl_emit_bytes(c->e, scratch_bytes, c->e->draft->workers, 1, 1);
    memcpy(c->command.params, &c->params, sizeof c->params);
    hl_emit(c->e, kernel, c->command);
}

static bool is_float(const conv *c) {
    return c->command.operand_count > EXPONENTS;
}

// Gives false, having emitted nothing, if the dense kernel must take each channel as a group.
static bool lower_depthwise(conv *c) {
    hl_wire_tensor *t = c->command.operands;
    const hl_filter *f = &c->filter;
    if (!f->exact && !is_float(c) && t[Y].type != HL_WIRE_U8) // Rounded weights would show.
        return false;
    choose_finish(c, t[X].type == HL_WIRE_U8 && f->least >= INT8_MIN && f->greatest <= INT8_MAX);
    const bool bytes = c->command.kind == HL_FINISH_BYTES;
    if (!bytes && t[X].type == HL_WIRE_U8)
        t[X] = as_codes(c->e, t[X], HL_WIRE_U16);
    for (size_t i = 0; bytes && i < (size_t)f->rows * f->depth; i++)
        c->starts[i / f->depth] -= f->values[i] * t[X].zero;
    const uint32_t lanes = HL_VECTOR_BYTES / hl_wire_unit_bytes(t[X].type),
                   slices = hl_ceil_div(f->rows, lanes);
    t[WEIGHTS] =
        emit_list(c, hl_pack_depthwise(f, &c->params.window, t[X].type, t[X].zero), slices, 1, 1);
    t[TERMS] =
        emit_list(c,
                  hl_pack_terms(c->channels, f->rows,
                                &(hl_terms_layout){c->command.kind, 0, c->params.fraction_bits,
                                                   f->rows, lanes, c->starts}),
                  slices, 1, 1);
    emit_conv(c,
              bytes         ? "depthwise_a8_hvx"
              : is_float(c) ? "depthwise_f32_hvx"
                            : "depthwise_a16_hvx",
              HL_WIRE_DEPTHWISE,
              bytes ? hl_depthwise_scratch_bytes(&c->params.window, t[Y].dims[1]) : HL_VECTOR_BYTES,
              t[Y].dims[2] * slices);
    return true;
}

static hl_wire_tensor pack_on_dsp(conv *c, uint32_t tiles) {
    const hl_wire_tensor w = c->w;
    c->params.w_planes = hl_wire_unit_bytes(w.type);
    c->params.w_zero = (uint32_t)w.zero;
    const hl_wire_tensor packed = hl_emit_bytes(
        c->e, hl_filter_tile_bytes(w.dims[0], c->params.w_planes), tiles, w.dims[2], w.dims[3]);
    hl_emit(c->e, "pack_filter_hvx",
            (hl_wire_command){.op = HL_WIRE_PACK_FILTER,
                              .operand_count = 2,
                              .tasks = hl_wire_rows(&packed),
                              .operands = {packed, w}});
    return hl_broadcast(packed, c->command.operands[Y].dims, 3);
}

// Large blocks spread the cost of a task, as long as each worker still gets several.
static uint32_t choose_block(const conv *c, uint32_t row_bytes, uint32_t pixels) {
    const uint32_t workers = c->e->draft->workers,
                   share = workers > 1 ? pixels / (4 * workers) : pixels + HL_FILTER_PIXELS - 1;
    const uint32_t most =
        hl_min_u32(hl_min_u32(BLOCK_BYTES / row_bytes, share), HL_FILTER_MOST_PIXELS);
    return hl_max_u32(most / HL_FILTER_PIXELS, 1) * HL_FILTER_PIXELS;
}

static void lower_dense(conv *c) {
    static const char *const kernels[3][2] = {{"conv_a8w8_hvx", "conv_a8w16_hvx"},
                                              {"conv_a16w8_hvx", "conv_a16w16_hvx"},
                                              {"conv_f32w8_hvx", "conv_f32_hvx"}};
    hl_wire_tensor *t = c->command.operands;
    const uint32_t depth = c->w.dims[0], outputs = c->w.dims[1], groups = c->w.dims[2],
                   sets = c->weights ? c->w.dims[3] : 1;
    const uint32_t tiles = hl_ceil_div(outputs, HL_FILTER_COLUMNS),
                   x_planes = hl_wire_unit_bytes(t[X].type), pixels = t[Y].dims[1] * t[Y].dims[2];
    t[WEIGHTS] = c->weights ? emit_list(c, hl_pack_tiles(&c->filter, outputs, &c->params), tiles,
                                        groups, sets)
                            : pack_on_dsp(c, tiles);
    const uint32_t top_level = x_planes + c->params.w_planes - 2;
    choose_finish(c, top_level == 0);
    t[TERMS] = emit_list(
        c,
        hl_pack_terms(c->channels, channel_count(c),
                      &(hl_terms_layout){c->command.kind, top_level, c->params.fraction_bits,
                                         outputs, HL_FILTER_COLUMNS, NULL}),
        tiles, groups, sets);
    c->params.block = choose_block(c, depth, pixels);
    emit_conv(c, kernels[is_float(c) ? 2 : x_planes - 1][c->params.w_planes - 1], HL_WIRE_CONV,
              hl_conv_scratch_bytes(depth, c->params.block, x_planes),
              hl_ceil_div(tiles, HL_FILTER_GROUP) * hl_ceil_div(pixels, c->params.block) * groups);
}

static bool make_filter(conv *c, double most_sum) {
    const float *first = c->weights + (size_t)c->matrix * c->w.dims[0] * c->w.dims[1];
    hl_filter_release(&c->filter);
    const bool made =
        c->command.operands[Y].type == HL_WIRE_I32
            ? hl_filter_from_bytes(&c->filter, first, channel_count(c), c->w.dims[0])
            : hl_filter_from_floats(&c->filter, first, channel_count(c), c->w.dims[0], most_sum);
    return have(c, made ? first : NULL);
}

static void choose_kernel(conv *c) {
    hl_wire_tensor *x = &c->command.operands[X];
    const bool depthwise = c->node->op == HL_OP_CONV && c->weights && c->w.dims[2] == x->dims[0] &&
                           c->w.dims[1] == 1 && hl_depthwise_fits(&c->params.window);
    if (hl_wire_is_integer(x->type))
        *x = as_codes(c->e, *x, unsigned_type(x));
    else
        fix_point(c, depthwise);
    c->x_scale = is_float(c) ? 1 : x->scale;
    c->channels = hl_zeroed(channel_count(c), sizeof *c->channels);
    c->starts = hl_zeroed(channel_count(c), sizeof *c->starts);
    if (!have(c, c->channels) || !have(c, c->starts))
        return;
    if (depthwise) {
        // Sums must fit in 31 bits, and floats in fixed point have 15.
        const double most_sum = is_float(c) ? UINT16_MAX : INT16_MAX;
        if (!make_filter(c, most_sum) || lower_depthwise(c))
            return;
    }
    if (!c->weights || make_filter(c, INFINITY))
        lower_dense(c);
}

// Gives `w` its dims. Weights that are not constants are integers, which the DSP packs.
static void lower(conv *c, hl_wire_tensor w, uint32_t depth, uint32_t groups, uint32_t images) {
    const uint32_t outputs = c->command.operands[Y].dims[0] / groups;
    if (!hl_constant_tensor(c->e->draft->graph, c->node->inputs[1])) {
        w = as_codes(c->e, w, unsigned_type(&w));
        c->w = with_dims(hl_as_dense(c->e, w), depth, outputs, groups, images);
        c->w.offset += c->matrix * c->w.strides[3];
        c->w.scale = w.scale;
        c->w.zero = w.zero;
    } else {
        c->w = (hl_wire_tensor){.dims = {depth, outputs, groups, images}};
        c->weights = floats_of(c, c->node->inputs[1]);
    }
    c->bias = floats_of(c, c->node->inputs[2]);
    if (c->e->status == HL_OK)
        choose_kernel(c);
    free(c->weights);
    free(c->bias);
    free(c->channels);
    free(c->starts);
    hl_filter_release(&c->filter);
}

hl_wire_tensor hl_lower_conv(hl_emitter *e, hl_placed *values, const hl_node *node) {
    const hl_wire_tensor y = hl_emit_result(e, node), w = hl_operand(values, node, 1);
    conv c = {.e = e,
              .node = node,
              .command = {.operand_count = EXPONENTS, .operands = {y, hl_operand(values, node, 0)}},
              .params.window = node->window};
    lower(&c, w, w.dims[0] * w.dims[1] * w.dims[2], (uint32_t)node->offset, 1);
    return y;
}

// Each matrix of weights serves one image, whose pixels are the rows of all that share it.
hl_wire_tensor hl_lower_integer_matmul(hl_emitter *e, hl_placed *values, const hl_node *node) {
    const hl_wire_tensor y = hl_emit_result(e, node), given = hl_operand(values, node, 0),
                         w = hl_operand(values, node, 1);
    const hl_wire_tensor codes = as_codes(e, given, unsigned_type(&given));
    hl_wire_tensor x = hl_as_dense(e, codes);
    x.scale = codes.scale;
    x.zero = codes.zero;
    x = with_dims(x, x.dims[0], x.dims[1], x.dims[2], x.dims[3]);
    // Where the outermost axis shares weights that differ within it, each of its cells is a
    // command.
    const uint32_t cells = w.dims[2] > 1 && w.dims[3] != y.dims[3] ? y.dims[3] : 1;
    const uint32_t images = w.dims[2] * (cells > 1 ? 1 : w.dims[3]),
                   pixels = hl_wire_rows(&y) / cells / images;
    const uint32_t sharing = y.dims[3] / w.dims[3];
    for (uint32_t cell = 0; cell < cells && e->status == HL_OK; cell++) {
        if (cell % sharing != 0) {
            hl_draft_command next = e->draft->commands.items[e->draft->commands.count - 1];
            next.wire.operands[Y].offset += y.strides[3];
            next.wire.operands[X].offset += x.strides[3];
            hl_emit(e, next.kernel, next.wire);
            continue;
        }
        conv c = {.e = e,
                  .node = node,
                  .command = {.operand_count = EXPONENTS,
                              .operands = {with_dims(y, y.dims[0], pixels, 1, images),
                                           with_dims(x, x.dims[0], pixels, 1, images)}},
                  .params.window = {{1, 1}, {1, 1}, {1, 1}, {0, 0}, {0, 0}},
                  .matrix = cell / sharing * images};
        c.command.operands[Y].offset += cell * y.strides[3];
        c.command.operands[X].offset += cell * x.strides[3];
        lower(&c, w, x.dims[0], 1, images);
    }
    return y;
}
