// Ops that move data: copy, gather and scatter.
#include "dsp/kernels/convert.h"
#include "dsp/ops/op.h"
#include "dsp/ops/pieces.h"

static bool is_rows(const hl_wire_tensor *t) {
    return hl_is_rows_of(t, t->type);
}

// Elements move between any strides, and are converted between rows.
static bool can_move(const hl_wire_tensor *y, const hl_wire_tensor *x) {
    return y->dims[0] == x->dims[0] && y->type != HL_WIRE_BYTES &&
           (y->type == x->type || (is_rows(y) && is_rows(x) && hl_converter(y->type, x->type)));
}

// From operand 1 to operand 0.
static void move(const hl_step *step, void *to, const void *from, uint32_t count) {
    const hl_wire_tensor *y = &step->command.operands[0], *x = &step->command.operands[1];
    const uint32_t units = hl_wire_units(y->type, count), unit_bytes = hl_wire_unit_bytes(y->type);
    if (y->type != x->type)
        hl_converter(y->type, x->type)(to, from, count);
    else if (y->strides[0] == unit_bytes && x->strides[0] == unit_bytes)
        hl_copy_hvx(to, from, units * unit_bytes);
    else
        hl_copy_strided_scalar(to, y->strides[0], from, x->strides[0], unit_bytes, units);
}

static bool copy_check(const hl_wire_command *command, uint32_t workers) {
    const hl_wire_tensor *y = &command->operands[0], *x = &command->operands[1];
    return hl_same_from_axis(y, x, 0) && can_move(y, x);
}

HL_INLINE void copy_stretch(const hl_step *step, hl_index index, uint32_t first, uint32_t count) {
    move(step, hl_element(step, 0, index, first), hl_element(step, 1, index, first), count);
}

static bool copy_run(const hl_step *step, hl_share *share, const hl_worker *worker) {
    hl_for_each_stretch(step, share, copy_stretch);
    return true;
}

// `rows` holds one row of `table` for each of the `indices`.
static bool check_indexed(const hl_wire_tensor *table, const hl_wire_tensor *rows,
                          const hl_wire_tensor *indices) {
    return (indices->type == HL_WIRE_I32 || indices->type == HL_WIRE_I64) &&
           hl_same_from_axis(indices, rows, 1) && hl_same_from_axis(table, rows, 2);
}

// Turns the index of a row into that of the table's row which it names. The host can still write
// the indices, so each is read once.
static bool look_up(const hl_step *step, const hl_wire_tensor *table, hl_index *index) {
    const volatile uint32_t *words = hl_row(step, 2, *index);
    const uint32_t high = step->command.operands[2].type == HL_WIRE_I64 ? words[1] : 0;
    index->at[1] = words[0];
    return high == 0 && index->at[1] < hl_min_u32(table->dims[1], INT32_MAX);
}

static bool gather_check(const hl_wire_command *command, uint32_t workers) {
    const hl_wire_tensor *y = &command->operands[0], *table = &command->operands[1];
    return can_move(y, table) && check_indexed(table, y, &command->operands[2]);
}

static bool gather_run(const hl_step *step, hl_share *share, const hl_worker *worker) {
    const hl_wire_tensor *y = &step->command.operands[0], *table = &step->command.operands[1];
    hl_index index = hl_row_index(share->begin, y);
    for (uint32_t row = share->begin; row < share->end; row++, hl_next_row(&index, y->dims)) {
        hl_index source = index;
        if (!look_up(step, table, &source))
            return false;
        move(step, hl_row(step, 0, index), hl_row(step, 1, source), y->dims[0]);
    }
    return true;
}

static bool scatter_check(const hl_wire_command *command, uint32_t workers) {
    const hl_wire_tensor *table = &command->operands[0], *x = &command->operands[1];
    const hl_wire_tensor *indices = &command->operands[2];
    // With an index of its own for each row, the buffers' sizes bound the work.
    return can_move(table, x) && check_indexed(table, x, indices) &&
           (x->dims[1] == 1 || indices->strides[1] != 0);
}

static bool scatter_run(const hl_step *step, hl_share *share, const hl_worker *worker) {
    const hl_wire_tensor *table = &step->command.operands[0], *x = &step->command.operands[1];
    const uint32_t row_bytes =
        (hl_wire_units(table->type, table->dims[0]) - 1) * table->strides[0] +
        hl_wire_unit_bytes(table->type);
    const bool single_halves =
        x->dims[0] == 1 && x->type == HL_WIRE_F16 && table->type == HL_WIRE_F16;
    uint32_t low = UINT32_MAX, high = 0, row = share->begin;
    for (hl_index index = hl_row_index(row, x); row < share->end; row++) {
        hl_index target = index;
        if (!look_up(step, table, &target))
            break;
        uint8_t *to = hl_row(step, 0, target);
        if (single_halves) // A transposed cache is written an element at a time.
            *(uint16_t *)to = *(const uint16_t *)hl_row(step, 1, index);
        else
            move(step, to, hl_row(step, 1, index), x->dims[0]);
        low = hl_min_u32(low, (uint32_t)(to - step->data[0]));
        high = hl_max_u32(high, (uint32_t)(to - step->data[0]) + row_bytes);
        hl_next_row(&index, x->dims);
    }
    share->written_offset = low;
    share->written_bytes = high > low ? high - low : 0;
    return row == share->end;
}

const hl_dsp_op hl_dsp_copy = {2, 2, copy_check, copy_run, 0, false};
const hl_dsp_op hl_dsp_gather = {3, 3, gather_check, gather_run, 0, false};
const hl_dsp_op hl_dsp_scatter = {3, 3, scatter_check, scatter_run, 0, false};
