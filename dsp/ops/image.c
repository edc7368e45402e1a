// Pooling and resampling.
#include "wire/image.h"
#include "dsp/kernels/pool.h"
#include "dsp/kernels/resample.h"
#include "dsp/ops/pieces.h"
#include "wire/window.h"

// Kernels write whole vectors, which may spill from one row into the next.
static bool has_dense_matrices(const hl_wire_tensor *y) {
    return hl_is_rows_of(y, y->type) && y->strides[1] == (uint64_t)y->dims[0] * y->strides[0];
}

static hl_pool_fn *pool_kernel(const hl_wire_command *command) {
    static hl_pool_fn *const greatest[HL_WIRE_TYPE_COUNT] = {
        [HL_WIRE_F32] = hl_pool_greatest_f32_hvx, [HL_WIRE_U8] = hl_pool_greatest_u8_hvx,
        [HL_WIRE_I8] = hl_pool_greatest_i8_hvx,   [HL_WIRE_U16] = hl_pool_greatest_u16_hvx,
        [HL_WIRE_I16] = hl_pool_greatest_i16_hvx,
    };
    static hl_pool_fn *const sum[HL_WIRE_TYPE_COUNT] = {
        [HL_WIRE_F32] = hl_pool_sum_f32_hvx,
        [HL_WIRE_U8] = hl_pool_sum_u8_hvx,
        [HL_WIRE_U16] = hl_pool_sum_u16_hvx,
    };
    return (command->kind == HL_WIRE_POOL_GREATEST ? greatest : sum)[command->operands[0].type];
}

// y, x: [channel, column, row, image]. `params` is an hl_wire_window, `real` multiplies a sum or a
// mean, and a task is a row of pixels of y.
static bool pool_check(const hl_wire_command *command, uint32_t workers) {
    const hl_wire_tensor *y = &command->operands[0], *x = &command->operands[1];
    const hl_wire_window *window = (const hl_wire_window *)command->params;
    for (int axis = 1; axis <= 2; axis++) // With no axis that repeats, x's size bounds a window's.
        if (y->dims[axis] != hl_window_outputs(window, 2 - axis, x->dims[axis]) ||
            (x->dims[axis] > 1 && x->strides[axis] == 0))
            return false;
    return command->kind < HL_WIRE_POOL_COUNT && pool_kernel(command) && has_dense_matrices(y) &&
           hl_is_rows_of(x, y->type) && x->dims[0] == y->dims[0] && x->dims[3] == y->dims[3] &&
           command->tasks == y->dims[2] * y->dims[3];
}

// The taps of one output, along one axis, that lie in the image.
typedef struct taps {
    uint32_t first, count; // `first` is a position in the image.
} taps;

HL_INLINE taps taps_of(const hl_wire_window *w, int axis, uint32_t output, uint32_t size) {
    const int32_t start = (int32_t)output * w->strides[axis] - w->before[axis];
    const uint32_t dilation = (uint32_t)w->dilations[axis];
    const uint32_t skipped = start < 0 ? hl_quotient(dilation - 1 - (uint32_t)start, dilation) : 0;
    const uint32_t first = (uint32_t)start + skipped * dilation;
    if (skipped >= (uint32_t)w->sizes[axis] || first >= size)
        return (taps){0, 0};
    return (taps){first, hl_min_u32((uint32_t)w->sizes[axis] - skipped,
                                    hl_quotient(size - 1 - first, dilation) + 1)};
}

static void pool_row(const hl_step *step, hl_index index, hl_windows *run) {
    const hl_wire_command *command = &step->command;
    const hl_wire_tensor *y = &command->operands[0], *x = &command->operands[1];
    const hl_wire_window *w = (const hl_wire_window *)command->params;
    const taps down = taps_of(w, 0, index.at[2], x->dims[2]);
    const uint8_t *top = hl_row(step, 1, (hl_index){{0, 0, down.first, index.at[3]}});
    const uint32_t span = (uint32_t)((w->sizes[1] - 1) * w->dilations[1]) + 1;
    run->y = hl_row(step, 0, index);
    run->down = down.count;
    for (uint32_t column = 0; column < y->dims[1]; column += run->pixels) {
        const taps across = taps_of(w, 1, column, x->dims[1]);
        run->x = top + across.first * x->strides[1];
        run->across = across.count;
        run->pixels =
            across.count < (uint32_t)w->sizes[1]
                ? 1
                : hl_quotient(x->dims[1] - span - across.first, (uint32_t)w->strides[1]) + 1;
        run->factor = command->kind == HL_WIRE_POOL_MEAN
                          ? command->real / (float)hl_max_u32(across.count * down.count, 1)
                          : command->real;
        pool_kernel(command)(run);
        run->y += run->pixels * run->pixel_bytes;
    }
}

static bool pool_run(const hl_step *step, hl_share *share, const hl_worker *worker) {
    const hl_wire_tensor *y = &step->command.operands[0], *x = &step->command.operands[1];
    const hl_wire_window *w = (const hl_wire_window *)step->command.params;
    hl_windows run = {
        .pixel_bytes = y->strides[1],
        .x_step = (uint32_t)w->strides[1] * x->strides[1],
        .across_step = (uint32_t)w->dilations[1] * x->strides[1],
        .down_step = (uint32_t)w->dilations[0] * x->strides[2],
        .x_zero = x->zero,
        .y_zero = y->zero,
    };
    const uint32_t grid[] = {1, 1, y->dims[2], y->dims[3]};
    hl_index index = hl_index_of(share->begin, grid);
    for (uint32_t row = share->begin; row < share->end; row++, hl_next_row(&index, grid))
        pool_row(step, index, &run);
    return true;
}

static bool is_resampled_type(uint32_t type) {
    return type == HL_WIRE_F32 || type == HL_WIRE_U8 || type == HL_WIRE_U16;
}

// y, x, table: along axis 1. `size` is the taps, `params` an hl_wire_fixed, and a task a row of y.
static bool resample_check(const hl_wire_command *command, uint32_t workers) {
    const hl_wire_tensor *y = &command->operands[0], *x = &command->operands[1];
    const hl_wire_tensor *table = &command->operands[2];
    return is_resampled_type(y->type) && is_resampled_type(x->type) && has_dense_matrices(y) &&
           hl_is_rows_of(x, x->type) && x->dims[0] == y->dims[0] && hl_same_from_axis(x, y, 2) &&
           hl_is_rows_of(table, HL_WIRE_I32) && command->size > 0 &&
           command->size <= table->dims[0] / HL_TAP_WORDS &&
           table->dims[0] == 1 + command->size * HL_TAP_WORDS && table->dims[1] == y->dims[1] &&
           has_dense_matrices(table) && command->tasks == hl_wire_rows(y);
}

HL_INLINE bool resample_matrix(const hl_step *step, hl_index index, uint32_t rows) {
    const hl_wire_command *command = &step->command;
    const hl_wire_tensor *y = &command->operands[0], *x = &command->operands[1];
    hl_resampler(y->strides[0], x->strides[0])(&(hl_resampling){
        .y = hl_row(step, 0, index),
        .x = hl_row(step, 1, (hl_index){{0, 0, index.at[2], index.at[3]}}),
        .x_stride = x->strides[1],
        .last_x_row = x->dims[1] - 1,
        .count = y->dims[0],
        .rows = rows,
        .table = step->data[2] + index.at[1] * hl_blend_bytes(command->size),
        .taps = command->size,
        .parameters = (const hl_wire_fixed *)command->params,
    });
    return true;
}

static bool resample_run(const hl_step *step, hl_share *share, const hl_worker *worker) {
    return hl_for_each_matrix(step, share, resample_matrix);
}

const hl_dsp_op hl_dsp_pool = {2, 2, pool_check, pool_run, 0, true};
const hl_dsp_op hl_dsp_resample = {3, 3, resample_check, resample_run, 0, true};
