// Ops that make a convolution's operands: floats in fixed point, and packed filters.
#include "dsp/kernels/fixed.h"

#include "dsp/kernels/conv.h"
#include "dsp/ops/filters.h"

// In the first three, an image is one row of x, and `size` is the places of a row of fixed point.

// Of one image. A task is a part, and there are `parts` to an image.
typedef struct part {
    hl_index image;
    uint32_t number, first, count;
} part;

static bool check_parts(const hl_wire_command *command, uint32_t parts) {
    const hl_wire_tensor *x = &command->operands[1];
    return hl_is_rows_of(x, HL_WIRE_F32) && x->dims[1] == 1 && x->dims[2] == 1 &&
           x->dims[0] <= INT32_MAX && parts <= HL_WIRE_MAX_WORKERS &&
           command->tasks == (uint64_t)parts * x->dims[3];
}

static part part_of(const hl_wire_command *command, uint32_t task, uint32_t parts) {
    const uint32_t length = command->operands[1].dims[0], image = hl_quotient(task, parts),
                   number = task - image * parts;
    const uint32_t each = hl_ceil_div(hl_ceil_div(length, command->size), parts) * command->size;
    const uint32_t first = hl_min_u32(number * each, length);
    return (part){{{0, 0, 0, image}}, number, first, hl_min_u32(length - first, each)};
}

static bool are_peaks(const hl_wire_tensor *t, uint32_t row, uint32_t images) {
    return row > 0 && row <= HL_FIXED_MOST_ROW &&
           hl_is_list_of(t, hl_fixed_row_bytes(row), t->dims[1]) &&
           t->dims[1] <= HL_WIRE_MAX_WORKERS && t->dims[2] == 1 && t->dims[3] == images;
}

// peaks, x
static bool find_peaks_check(const hl_wire_command *command, uint32_t workers) {
    const hl_wire_tensor *peaks = &command->operands[0];
    return are_peaks(peaks, command->size, command->operands[1].dims[3]) &&
           check_parts(command, peaks->dims[1]);
}

static bool find_peaks_run(const hl_step *step, hl_share *share, const hl_worker *worker) {
    for (uint32_t task = share->begin; task < share->end; task++) {
        const part p = part_of(&step->command, task, step->command.operands[0].dims[1]);
        hl_find_peaks_hvx(hl_row(step, 0, (hl_index){{0, p.number, 0, p.image.at[3]}}),
                          (const float *)hl_row(step, 1, p.image) + p.first, p.count,
                          step->command.size);
    }
    return true;
}

// exponents, peaks, [offsets]. `kind` is the channels. A task is an image.
static bool set_exponents_check(const hl_wire_command *command, uint32_t workers) {
    const hl_wire_tensor *t = command->operands;
    return hl_are_exponents(&t[0], command->size, &t[1]) &&
           are_peaks(&t[1], command->size, command->tasks) && command->kind > 0 &&
           command->size % command->kind == 0 &&
           (command->operand_count == 2 ||
            hl_is_list_of(&t[2], hl_fixed_row_bytes(command->size), 1));
}

static bool set_exponents_run(const hl_step *step, hl_share *share, const hl_worker *worker) {
    const hl_wire_command *command = &step->command;
    for (uint32_t task = share->begin; task < share->end; task++) {
        const hl_index image = {{0, 0, 0, task}};
        hl_set_exponents_hvx(hl_row(step, 0, image), hl_row(step, 1, image),
                             command->operands[1].dims[1], step->data[2], command->size,
                             command->kind);
    }
    return true;
}

// y, x, exponents. `kind` is the parts.
static bool fix_point_check(const hl_wire_command *command, uint32_t workers) {
    const hl_wire_tensor *y = &command->operands[0], *x = &command->operands[1];
    return check_parts(command, command->kind) &&
           hl_are_exponents(&command->operands[2], command->size, x) &&
           hl_is_rows_of(y, HL_WIRE_U16) && hl_same_from_axis(y, x, 0);
}

static bool fix_point_run(const hl_step *step, hl_share *share, const hl_worker *worker) {
    for (uint32_t task = share->begin; task < share->end; task++) {
        const part p = part_of(&step->command, task, step->command.kind);
        hl_fix_point_hvx((uint16_t *)hl_row(step, 0, p.image) + p.first,
                         (const float *)hl_row(step, 1, p.image) + p.first, p.count,
                         hl_row(step, 2, p.image), step->command.size);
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
const hl_dsp_op hl_dsp_set_exponents = {2, 3, set_exponents_check, set_exponents_run, 0, true};
const hl_dsp_op hl_dsp_fix_point = {3, 3, fix_point_check, fix_point_run, 0, true};
const hl_dsp_op hl_dsp_pack_filter = {2, 2, pack_filter_check, pack_filter_run, 0, true};
