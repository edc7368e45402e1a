// Convolution, dense and depthwise. The axes of y and x are channel, column, row and image. Those
// of the weights and the terms are byte, tile or slice, group and image. With exponents, x is
// floats in fixed point. `kind` is an HL_FINISH_*, and `params` an hl_wire_filter. `size` is the
// row of the exponents.
#include "dsp/kernels/conv.h"

#include "dsp/kernels/depthwise.h"
#include "dsp/ops/filters.h"

enum { Y, X, WEIGHTS, TERMS, SCRATCH, EXPONENTS };

_Static_assert(sizeof(hl_wire_filter) <= sizeof((hl_wire_command){0}.params), "it is the params");

static const hl_wire_filter *filter_of(const hl_wire_command *command) {
    return (const hl_wire_filter *)command->params;
}

static bool check_shared(const hl_wire_command *command) {
    const hl_wire_tensor *t = command->operands, *y = &t[Y], *x = &t[X];
    const hl_wire_window *window = &filter_of(command)->window;
    const bool type_fits = command->kind == HL_FINISH_BYTES
                               ? y->type == HL_WIRE_U8 && x->type == HL_WIRE_U8
                           : command->kind == HL_FINISH_CODES ? hl_is_code_rows(y)
                           : command->kind == HL_FINISH_FLOAT
                               ? y->type == HL_WIRE_F32
                               : command->kind == HL_FINISH_SUMS && y->type == HL_WIRE_I32;
    return type_fits && hl_is_rows_of(y, y->type) && hl_is_code_rows(x) &&
           x->dims[3] == y->dims[3] && y->dims[2] == hl_window_outputs(window, 0, x->dims[2]) &&
           y->dims[1] == hl_window_outputs(window, 1, x->dims[1]) &&
           t[WEIGHTS].dims[3] == y->dims[3] && hl_same_from_axis(&t[TERMS], &t[WEIGHTS], 2) &&
           (command->operand_count == EXPONENTS ||
            (hl_are_exponents(&t[EXPONENTS], command->size, x) && command->size >= x->dims[0]));
}

// `exponents_at` is a byte offset.
static hl_finish finish_of(const hl_step *step, hl_index image, uint32_t top_level,
                           uint32_t exponents_at) {
    const hl_wire_command *command = &step->command;
    const hl_wire_filter *f = filter_of(command);
    const uint8_t *exponents = hl_row(step, EXPONENTS, image);
    return (hl_finish){command->kind,
                       command->operands[Y].type,
                       top_level,
                       f->low,
                       f->high,
                       f->fraction_bits,
                       exponents ? exponents + exponents_at : NULL};
}

static hl_image image_of(const hl_step *step, hl_index image, uint32_t first_channel,
                         uint32_t channels) {
    const hl_wire_tensor *x = &step->command.operands[X];
    return (hl_image){(const uint8_t *)hl_row(step, X, image) + first_channel * x->strides[0],
                      x->strides[1],
                      x->strides[2],
                      channels,
                      x->dims[1],
                      x->dims[2],
                      x->strides[0],
                      (uint32_t)x->zero};
}

static bool has_pixels_in_line(const hl_wire_tensor *t) {
    return t->dims[2] == 1 || t->strides[2] == (uint64_t)t->dims[1] * t->strides[1];
}

// Of one group. Tasks are a grid of [tiles, block, group, image].
typedef struct layer {
    uint32_t inputs, outputs, depth, pixels;
    uint32_t grid[HL_WIRE_RANK];
} layer;

static layer layer_of(const hl_wire_command *command) {
    const hl_wire_tensor *y = &command->operands[Y];
    const hl_wire_filter *f = filter_of(command);
    const uint32_t groups = command->operands[WEIGHTS].dims[2], pixels = y->dims[1] * y->dims[2];
    const uint32_t inputs = hl_quotient(command->operands[X].dims[0], groups),
                   outputs = hl_quotient(y->dims[0], groups);
    return (layer){inputs,
                   outputs,
                   (uint32_t)(f->window.sizes[0] * f->window.sizes[1]) * inputs,
                   pixels,
                   {hl_ceil_div(outputs, HL_FILTER_GROUP * HL_FILTER_COLUMNS),
                    hl_ceil_div(pixels, f->block), groups, y->dims[3]}};
}

static bool conv_check(const hl_wire_command *command, uint32_t workers) {
    const hl_wire_tensor *t = command->operands;
    const hl_wire_filter *f = filter_of(command);
    const uint32_t most = hl_filter_most_depth(HL_WIRE_U8);
    if (!check_shared(command) || !has_pixels_in_line(&t[Y]) || f->block == 0 ||
        f->block % HL_FILTER_PIXELS != 0 || f->block > HL_FILTER_MOST_PIXELS || f->w_planes == 0 ||
        f->w_planes > (command->kind == HL_FINISH_BYTES ? 1 : 2) ||
        (int64_t)f->window.sizes[0] * f->window.sizes[1] > most)
        return false;
    const layer l = layer_of(command);
    const uint32_t tiles = hl_ceil_div(l.outputs, HL_FILTER_COLUMNS);
    return l.inputs <= most && l.depth <= most && l.inputs * l.grid[2] == t[X].dims[0] &&
           l.outputs * l.grid[2] == t[Y].dims[0] &&
           hl_is_list_of(&t[WEIGHTS], hl_filter_tile_bytes(l.depth, f->w_planes), tiles) &&
           hl_is_list_of(&t[TERMS], sizeof(hl_filter_terms), tiles) &&
           hl_is_list_of(&t[SCRATCH], hl_conv_scratch_bytes(l.depth, f->block, t[X].strides[0]),
                         workers) &&
           command->tasks == l.grid[0] * l.grid[1] * l.grid[2] * l.grid[3];
}

// Whether each window is a pixel of bytes, which the kernel can read where it is.
static bool is_in_place(const hl_wire_command *command, const hl_image *x) {
    const hl_wire_window *w = &filter_of(command)->window;
    return (w->sizes[0] | w->strides[0]) == 1 &&
           (w->before[0] | w->after[0] | w->before[1] | w->after[1]) == 0 &&
           w->sizes[1] == w->strides[1] &&
           x->width == command->operands[Y].dims[1] * (uint32_t)w->sizes[1] &&
           (w->sizes[1] == 1 || (w->dilations[1] == 1 && x->pixel_stride == x->channels)) &&
           x->unit_bytes == 1 && has_pixels_in_line(&command->operands[X]) &&
           ((uintptr_t)x->data | x->pixel_stride * (uint32_t)w->sizes[1]) % HL_FILTER_STEP == 0;
}

// Brings the windows of a block into rows, and finds their terms.
static void prepare_block(const hl_step *step, const layer *l, hl_index task, hl_conv_args *a) {
    const hl_wire_filter *f = filter_of(&step->command);
    const hl_image x =
        image_of(step, (hl_index){{0, 0, 0, task.at[3]}}, task.at[2] * l->inputs, l->inputs);
    const uint32_t first = task.at[1] * f->block, width = step->command.operands[Y].dims[1];
    a->pixels = hl_min_u32(l->pixels - first, f->block);
    if (a->pixels % HL_LEVEL_VECTORS == 0 && is_in_place(&step->command, &x)) {
        a->pitch = x.pixel_stride * (uint32_t)f->window.sizes[1];
        a->x = x.data + first * a->pitch;
    } else {
        a->pitch = hl_window_row_bytes(l->depth);
        a->plane_stride = f->block * a->pitch;
        hl_planes to = {(uint8_t *)(a->sums + 1), a->pitch, a->plane_stride};
        a->x = to.data;
        uint32_t row = hl_quotient(first, width), column = first - row * width;
        for (uint32_t left = a->pixels; left > 0; row++, column = 0) {
            const uint32_t count = hl_min_u32(left, width - column);
            hl_gather_windows_hvx(to, &x, &f->window, row, column, count);
            to.data += count * to.pitch;
            left -= count;
        }
    }
    for (uint32_t plane = 0; plane < a->x_planes; plane++)
        hl_row_terms_hvx(a->sums->row_terms[plane][0], a->x + plane * a->plane_stride, a->pitch,
                         a->pixels, l->depth, f->w_zero);
}

static bool conv_run(const hl_step *step, hl_share *share, const hl_worker *worker) {
    const hl_wire_tensor *t = step->command.operands;
    const hl_wire_filter *f = filter_of(&step->command);
    const layer l = layer_of(&step->command);
    hl_conv_args a = {.y_stride = t[Y].strides[1],
                      .x_planes = t[X].strides[0],
                      .x_zero = (uint32_t)t[X].zero,
                      .w_planes = f->w_planes,
                      .skips_low_planes = step->data[EXPONENTS] && f->w_planes == 2,
                      .sums = hl_row(step, SCRATCH, (hl_index){{0, worker->index}}),
                      .depth = l.depth};
    hl_index task = hl_index_of(share->begin, l.grid);
    for (uint32_t left = share->end - share->begin; left > 0; hl_next_row(&task, l.grid)) {
        const hl_index image = {{0, 0, 0, task.at[3]}};
        prepare_block(step, &l, task, &a);
        a.finish = finish_of(step, image, a.x_planes + a.w_planes - 2, 0);
        for (; left > 0 && task.at[0] < l.grid[0]; left--, task.at[0]++) {
            const hl_index tile = {{0, task.at[0] * HL_FILTER_GROUP, task.at[2], task.at[3]}};
            const uint32_t channel = tile.at[1] * HL_FILTER_COLUMNS;
            a.y = (uint8_t *)hl_row(step, Y, image) + task.at[1] * f->block * a.y_stride +
                  (task.at[2] * l.outputs + channel) * t[Y].strides[0];
            a.tiles = hl_row(step, WEIGHTS, tile);
            a.terms = hl_row(step, TERMS, tile);
            a.channels = hl_min_u32(l.outputs - channel, HL_FILTER_GROUP * HL_FILTER_COLUMNS);
            hl_conv_hvx(&a);
        }
    }
    return true;
}

// Tasks are a grid of [row, slice, 1, image].
static bool depthwise_check(const hl_wire_command *command, uint32_t workers) {
    const hl_wire_tensor *t = command->operands;
    const hl_wire_window *window = &filter_of(command)->window;
    if (!check_shared(command) || !hl_depthwise_fits(window) ||
        (t[X].type == HL_WIRE_U8) != (command->kind == HL_FINISH_BYTES))
        return false;
    const uint32_t lanes = HL_VECTOR_BYTES / t[X].strides[0],
                   slices = hl_ceil_div(t[X].dims[0], lanes);
    return t[X].dims[0] == t[Y].dims[0] &&
           hl_is_list_of(&t[WEIGHTS], hl_depthwise_slice_bytes(window, t[X].type), slices) &&
           hl_is_list_of(&t[TERMS], lanes / HL_FILTER_COLUMNS * sizeof(hl_filter_terms), slices) &&
           hl_is_list_of(&t[SCRATCH],
                         t[X].type == HL_WIRE_U8 ? hl_depthwise_scratch_bytes(window, t[Y].dims[1])
                                                 : HL_VECTOR_BYTES,
                         workers) &&
           command->tasks == t[Y].dims[2] * slices * t[Y].dims[3];
}

static bool depthwise_run(const hl_step *step, hl_share *share, const hl_worker *worker) {
    const hl_wire_tensor *t = step->command.operands;
    const uint32_t lanes = t[X].type == HL_WIRE_U8 ? HL_VECTOR_BYTES : HL_VECTOR_BYTES / 2;
    const uint32_t grid[] = {t[Y].dims[2], t[WEIGHTS].dims[1], 1, t[Y].dims[3]};
    hl_index task = hl_index_of(share->begin, grid);
    for (uint32_t left = share->end - share->begin; left > 0; hl_next_row(&task, grid)) {
        const hl_index image = {{0, 0, 0, task.at[3]}}, slice = {{0, task.at[1], 0, task.at[3]}};
        const uint32_t channel = task.at[1] * lanes;
        hl_depthwise_args a = {
            .y_stride = t[Y].strides[1],
            .width = t[Y].dims[1],
            .x = image_of(step, image, channel, hl_min_u32(t[X].dims[0] - channel, lanes)),
            .window = &filter_of(&step->command)->window,
            .weights = hl_row(step, WEIGHTS, slice),
            .terms = hl_row(step, TERMS, slice),
            .scratch = hl_row(step, SCRATCH, (hl_index){{0, worker->index}}),
            .finish = finish_of(step, image, 0, (1 + task.at[1]) * HL_FIXED_PAIR_BYTES)};
        for (a.row = task.at[0]; left > 0 && a.row < grid[0]; left--, a.row++) {
            a.y = (uint8_t *)hl_row(step, Y, image) + a.row * t[Y].strides[2] +
                  channel * t[Y].strides[0];
            (t[X].type == HL_WIRE_U8 ? hl_depthwise_u8_hvx : hl_depthwise_u16_hvx)(&a);
        }
    }
    return true;
}

const hl_dsp_op hl_dsp_conv = {5, 6, conv_check, conv_run, SCRATCH, true};
const hl_dsp_op hl_dsp_depthwise = {5, 6, depthwise_check, depthwise_run, SCRATCH, true};
