// Ops that make a convolution's operands: floats in fixed point, and packed filters.
#include "dsp/kernels/fixed.h"

#include "dsp/kernels/conv.h"
#include "dsp/ops/filters.h"

// A task is one part of an image, which is one row of x.
typedef struct part {
    hl_index image;
    uint32_t number, first, count;
} part;

static bool check_parts(const hl_wire_command *command, const hl_wire_tensor *x,
                        const hl_wire_tensor *peaks) {
    return hl_is_rows_of(x, HL_WIRE_F32) && x->dims[1] == 1 && x->dims[2] == 1 &&
           x->dims[0] <= INT32_MAX && hl_are_peaks_of(peaks, x) &&
           command->tasks == hl_wire_rows(peaks);
}

static part part_of(uint32_t task, const hl_wire_tensor *x, const hl_wire_tensor *peaks) {
    const hl_index index = hl_row_index(task, peaks);
    const uint32_t each =
        hl_ceil_div(hl_ceil_div(x->dims[0], peaks->dims[1]), HL_VECTOR_BYTES) * HL_VECTOR_BYTES;
    const uint32_t first = hl_min_u32(index.at[1] * each, x->dims[0]);
    return (part){
        {{0, 0, 0, index.at[3]}}, index.at[1], first, hl_min_u32(x->dims[0] - first, each)};
}

// peaks, x
static bool find_peaks_check(const hl_wire_command *command, uint32_t workers) {
    return check_parts(command, &command->operands[1], &command->operands[0]);
}

static bool find_peaks_run(const hl_step *step, hl_share *share, const hl_worker *worker) {
    for (uint32_t task = share->begin; task < share->end; task++) {
        const part p = part_of(task, &step->command.operands[1], &step->command.operands[0]);
        hl_find_peaks_hvx((uint8_t *)hl_row(step, 0, p.image) + p.number * HL_VECTOR_BYTES,
                          (const float *)hl_row(step, 1, p.image) + p.first, p.count);
    }
    return true;
}

// y, x, peaks
static bool fix_point_check(const hl_wire_command *command, uint32_t workers) {
    const hl_wire_tensor *y = &command->operands[0], *x = &command->operands[1];
    return check_parts(command, x, &command->operands[2]) && hl_is_rows_of(y, HL_WIRE_U16) &&
           hl_same_from_axis(y, x, 0);
}

static bool fix_point_run(const hl_step *step, hl_share *share, const hl_worker *worker) {
    const hl_wire_tensor *peaks = &step->command.operands[2];
    for (uint32_t task = share->begin; task < share->end; task++) {
        const part p = part_of(task, &step->command.operands[1], peaks);
        hl_fix_point_hvx((uint16_t *)hl_row(step, 0, p.image) + p.first,
                         (const float *)hl_row(step, 1, p.image) + p.first, p.count,
                         hl_fixed_exponent_hvx(hl_row(step, 2, p.image), peaks->dims[1]));
    }
    return true;
}

// tiles, w. A task is a tile.
static bool pack_filter_check(const hl_wire_command *command, uint32_t workers) {
    const hl_wire_tensor *tiles = &command->operands[0], *w = &command->operands[1];
    return hl_is_code_rows(w) && w->dims[0] <= hl_filter_most_depth(HL_WIRE_U8) &&
           hl_same_from_axis(tiles, w, 2) &&
           hl_is_list_of(tiles, hl_filter_tile_bytes(w->dims[0], w->strides[0]),
                         hl_ceil_div(w->dims[1], HL_FILTER_COLUMNS)) &&
           command->tasks == hl_wire_rows(tiles);
}

static bool pack_filter_run(const hl_step *step, hl_share *share, const hl_worker *worker) {
    const hl_wire_tensor *w = &step->command.operands[1];
    for (uint32_t task = share->begin; task < share->end; task++) {
        const hl_index tile = hl_row_index(task, &step->command.operands[0]);
        const hl_index first = {{0, tile.at[1] * HL_FILTER_COLUMNS, tile.at[2], tile.at[3]}};
        hl_pack_filter_hvx(hl_row(step, 0, tile), hl_row(step, 1, first), w->strides[1],
                           hl_min_u32(w->dims[1] - first.at[1], HL_FILTER_COLUMNS), w->dims[0],
                           w->strides[0], (uint32_t)w->zero);
    }
    return true;
}

const hl_dsp_op hl_dsp_find_peaks = {2, 2, find_peaks_check, find_peaks_run, 0, true};
const hl_dsp_op hl_dsp_fix_point = {3, 3, fix_point_check, fix_point_run, 0, true};
const hl_dsp_op hl_dsp_pack_filter = {2, 2, pack_filter_check, pack_filter_run, 0, true};
