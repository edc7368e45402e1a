// Ops that move data: copy, transpose, gather and scatter.
#include "dsp/kernels/convert.h"
#include "dsp/kernels/rows.h"
#include "dsp/kernels/transpose_matrix.h"
#include "dsp/ops/pieces.h"
#include "dsp/ops/stream.h"
#include "wire/moves.h"
#include "wire/unpack.h"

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

// With a `kind`, it is one of the conversions in wire/quantized.h.
static bool copy_check(const hl_wire_command *command, uint32_t workers) {
    const hl_wire_tensor *y = &command->operands[0], *x = &command->operands[1];
    return command->kind != HL_STREAM_NONE ? hl_stream_check(command)
                                           : hl_same_from_axis(y, x, 0) && can_move(y, x);
}

// A block of 256 is longer than a task, so it goes to the task in which it starts. Returns false
// if that leaves none.
HL_INLINE bool fit_to_blocks(const hl_step *step, uint32_t *first, uint32_t *count) {
    const uint32_t mask = hl_wire_unit_elements(step->command.operands[1].type) - 1;
    const uint32_t end = (*first + *count + mask) & ~mask;
    *first = (*first + mask) & ~mask;
    *count = end - *first;
    return *count > 0;
}

HL_INLINE void copy_stretch(const hl_step *step, hl_index index, uint32_t first, uint32_t count) {
    if (fit_to_blocks(step, &first, &count))
        move(step, hl_element(step, 0, index, first), hl_element(step, 1, index, first), count);
}

static void copy_box(const hl_step *step, hl_index index, uint32_t first, uint32_t count,
                     uint32_t rows) {
    const hl_wire_tensor *y = &step->command.operands[0], *x = &step->command.operands[1];
    if (!fit_to_blocks(step, &first, &count))
        return;
    void *to = hl_element(step, 0, index, first);
    const void *from = hl_element(step, 1, index, first);
    const uint32_t bytes = hl_wire_units(y->type, count) * y->strides[0];
    if (x->strides[0] == 0)
        hl_fill_rows_hvx(to, y->strides[1], from, x->strides[1], bytes, rows, y->strides[0]);
    else
        hl_copy_rows_hvx(to, y->strides[1], from, x->strides[1], bytes, rows);
}

static bool copy_run(const hl_step *step, hl_share *share, const hl_worker *worker) {
    const hl_wire_tensor *y = &step->command.operands[0], *x = &step->command.operands[1];
    if (step->command.kind != HL_STREAM_NONE)
        return hl_stream_run(step, share, worker);
    if ((x->dims[1] > 1 || x->strides[0] == 0) && hl_moves_rows(y, x))
        hl_for_each_box(step, share, copy_box);
    else
        hl_for_each_stretch(step, share, copy_stretch);
    return true;
}

// y, x: a copy in which y is dense along axis 0, and x along axis 1.
static bool transpose_check(const hl_wire_command *command, uint32_t workers) {
    const hl_wire_tensor *y = &command->operands[0], *x = &command->operands[1];
    return hl_same_from_axis(y, x, 0) && y->type == x->type && is_rows(y) &&
           !hl_wire_is_blocked(y->type) && y->type != HL_WIRE_BYTES &&
           x->strides[1] == y->strides[0] && command->tasks == hl_transpose_tasks(y);
}

static bool transpose_run(const hl_step *step, hl_share *share, const hl_worker *worker) {
    const hl_wire_tensor *y = &step->command.operands[0], *x = &step->command.operands[1];
    const int cut = hl_transpose_cut(y);
    const uint32_t grid[] = {hl_ceil_div(y->dims[cut], HL_TRANSPOSE_BAND), 1, y->dims[2],
                             y->dims[3]};
    hl_index index = hl_index_of(share->begin, grid);
    for (uint32_t left = share->end - share->begin; left > 0; hl_next_row(&index, grid)) {
        const uint32_t bands = hl_min_u32(left, grid[0] - index.at[0]);
        const uint32_t first = index.at[0] * HL_TRANSPOSE_BAND;
        uint32_t sides[] = {y->dims[0], y->dims[1]};
        sides[cut] =
            bands == grid[0] - index.at[0] ? sides[cut] - first : bands * HL_TRANSPOSE_BAND;
        hl_transpose_matrix_hvx(&(hl_transposition){
            .y = (uint8_t *)hl_row(step, 0, index) + first * y->strides[cut],
            .x = (const uint8_t *)hl_row(step, 1, index) + first * x->strides[cut],
            .y_stride = y->strides[1],
            .x_stride = x->strides[0],
            .rows = sides[0],
            .columns = sides[1],
            .element_bytes = y->strides[0],
        });
        left -= bands;
    }
    return true;
}

// `rows` holds one row of `table` for each of the `indices`.
static bool check_indexed(const hl_wire_tensor *table, const hl_wire_tensor *rows,
                          const hl_wire_tensor *indices) {
    return (indices->type == HL_WIRE_I32 || indices->type == HL_WIRE_I64) &&
           hl_same_from_axis(indices, rows, 1) && hl_same_from_axis(table, rows, 2);
}

// Those from row `index` on.
HL_INLINE hl_row_indices indices_at(const hl_step *step, uint32_t table_rows, hl_index index) {
    const hl_wire_tensor *indices = &step->command.operands[2];
    const uint32_t *at = index.at, *strides = indices->strides;
    return (hl_row_indices){
        step->data[2] + at[1] * strides[1] + at[2] * strides[2] + at[3] * strides[3], strides[1],
        indices->type == HL_WIRE_I64, hl_min_u32(table_rows, INT32_MAX)};
}

static bool gather_check(const hl_wire_command *command, uint32_t workers) {
    const hl_wire_tensor *y = &command->operands[0], *table = &command->operands[1];
    return can_move(y, table) && is_rows(y) && hl_is_rows_of(table, y->type) &&
           check_indexed(table, y, &command->operands[2]);
}

HL_INLINE bool gather_matrix(const hl_step *step, hl_index index, uint32_t rows) {
    const hl_wire_tensor *y = &step->command.operands[0], *table = &step->command.operands[1];
    const hl_index start = {{0, 0, index.at[2], index.at[3]}};
    return hl_gather_rows_hvx(hl_row(step, 0, index), y->strides[1], hl_row(step, 1, start),
                              table->strides[1], hl_wire_units(y->type, y->dims[0]) * y->strides[0],
                              rows, indices_at(step, table->dims[1], index));
}

static bool gather_run(const hl_step *step, hl_share *share, const hl_worker *worker) {
    return hl_for_each_matrix(step, share, gather_matrix);
}

// y, packed tiles, indices: a gather from weights that have y's type, and `size` rows.
static bool gather_packed_check(const hl_wire_command *command, uint32_t workers) {
    const hl_wire_tensor *y = &command->operands[0], *tiles = &command->operands[1];
    return hl_has_tiles(y->type, y->dims[0]) && is_rows(y) && hl_is_rows_of(tiles, HL_WIRE_BYTES) &&
           tiles->dims[0] == hl_tiles_bytes(y->type, command->size, y->dims[0]) &&
           check_indexed(tiles, y, &command->operands[2]);
}

HL_INLINE bool gather_packed_matrix(const hl_step *step, hl_index index, uint32_t rows) {
    const hl_wire_tensor *y = &step->command.operands[0];
    const uint8_t *tiles = hl_row(step, 1, (hl_index){{0, 0, index.at[2], index.at[3]}});
    const uint32_t tile_bytes = hl_tile_bytes(y->type, y->dims[0]);
    const hl_row_indices indices = indices_at(step, step->command.size, index);
    for (uint32_t i = 0, row; i < rows; i++, index.at[1]++) {
        if (!hl_read_index(indices, i, &row))
            return false;
        hl_unpack_row(y->type, tiles + row / HL_TILE_COLUMNS * tile_bytes, row % HL_TILE_COLUMNS,
                      y->dims[0], hl_row(step, 0, index));
    }
    return true;
}

static bool gather_packed_run(const hl_step *step, hl_share *share, const hl_worker *worker) {
    return hl_for_each_matrix(step, share, gather_packed_matrix);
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
        if (!hl_read_index(indices_at(step, table->dims[1], index), 0, &target.at[1]))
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
const hl_dsp_op hl_dsp_transpose = {2, 2, transpose_check, transpose_run, 0, true};
const hl_dsp_op hl_dsp_gather = {3, 3, gather_check, gather_run, 0, false};
const hl_dsp_op hl_dsp_gather_packed = {3, 3, gather_packed_check, gather_packed_run, 0, false};
const hl_dsp_op hl_dsp_scatter = {3, 3, scatter_check, scatter_run, 0, false};
