// Matrix multiplication, and the packing of its operands.
#include "dsp/kernels/matmul.h"
#include "dsp/kernels/pack.h"
#include "dsp/ops/op.h"
#include "dsp/ops/pieces.h"
#include "wire/tasks.h"

static bool is_packed(const hl_wire_tensor *t, uint64_t bytes) {
    return hl_is_rows_of(t, HL_WIRE_BYTES) && t->dims[0] == bytes;
}

static bool pack_rows_check(const hl_wire_command *command, uint32_t workers) {
    const hl_wire_tensor *packed = &command->operands[0], *x = &command->operands[1];
    const uint32_t layout = command->kind, k = x->dims[0];
    return layout < HL_LAYOUT_COUNT && k <= HL_MAX_DEPTH &&
           (layout == HL_LAYOUT_W16 || k % HL_BLOCK == 0) && hl_is_rows_of(x, HL_WIRE_F32) &&
           is_packed(packed, hl_packed_row_bytes(layout, k)) && hl_same_from_axis(packed, x, 1);
}

HL_INLINE void pack_stretch(const hl_step *step, hl_index index, uint32_t first, uint32_t count) {
    static hl_pack_row_fn *const kernels[HL_LAYOUT_COUNT] = {
        [HL_LAYOUT_W4] = hl_pack_row_w4_hvx,
        [HL_LAYOUT_W8] = hl_pack_row_w8_hvx,
        [HL_LAYOUT_W16] = hl_pack_row_w16_hvx,
    };
    kernels[step->command.kind](hl_row(step, 0, index), hl_row(step, 1, index),
                                step->command.operands[1].dims[0], first, count);
}

static bool pack_rows_run(const hl_step *step, hl_share *share, const hl_worker *worker) {
    hl_for_each_stretch(step, share, pack_stretch);
    return true;
}

static bool pack_tiles_check(const hl_wire_command *command, uint32_t workers) {
    const hl_wire_tensor *packed = &command->operands[0], *w = &command->operands[1];
    return w->dims[0] <= HL_MAX_DEPTH && hl_is_float_rows(w) && hl_same_from_axis(packed, w, 2) &&
           is_packed(packed, hl_tiles_bytes(HL_WIRE_F16, w->dims[1], w->dims[0]));
}

static bool pack_tiles_run(const hl_step *step, hl_share *share, const hl_worker *worker) {
    const hl_wire_tensor *w = &step->command.operands[1];
    const uint32_t k = w->dims[0], n = w->dims[1];
    const uint32_t grid[] = {hl_ceil_div(n, HL_TILE_COLUMNS), 1, w->dims[2], w->dims[3]};
    hl_pack_tile_fn *kernel = w->type == HL_WIRE_F16 ? hl_pack_tile_f16_hvx : hl_pack_tile_f32_hvx;
    for (uint32_t task = share->begin; task < share->end; task++) {
        const hl_index index = hl_index_of(task, grid);
        const uint32_t tile = index.at[0], column = tile * HL_TILE_COLUMNS;
        kernel((uint8_t *)hl_row(step, 0, index) + tile * hl_tile_bytes(HL_WIRE_F16, k),
               (const uint8_t *)hl_row(step, 1, index) + column * w->strides[1], w->strides[1],
               hl_min_u32(n - column, HL_TILE_COLUMNS), k);
    }
    return true;
}

static bool matmul_check(const hl_wire_command *command, uint32_t workers) {
    const hl_wire_tensor *y = &command->operands[0], *x = &command->operands[1];
    const hl_wire_tensor *w = &command->operands[2];
    const uint32_t type = command->kind, k = command->size;
    return hl_has_tiles(type, k) && hl_is_f32_like(y, y) &&
           is_packed(x, hl_packed_row_bytes(hl_weights_layout(type), k)) &&
           hl_same_from_axis(x, y, 1) && is_packed(w, hl_tiles_bytes(type, y->dims[0], k)) &&
           hl_is_shared_by(w, y) &&
           (command->operand_count == 3 || hl_is_f32_like(&command->operands[3], y));
}

// A worker's neighbouring tiles go to the kernel together, which then streams their weights.
static void multiply_tiles(const hl_step *step, hl_index task, uint32_t tiles, hl_core core) {
    const hl_wire_command *command = &step->command;
    const uint32_t *dims = command->operands[0].dims, column = task.at[0] * HL_TILE_COLUMNS;
    const hl_index index = {{0, task.at[1] * HL_MATMUL_ROWS, task.at[2], task.at[3]}};
    const uint8_t *matrix = hl_row(step, 2, hl_shared_index(step, 2, index));
    const float *addend = hl_row(step, 3, index);
    HL_FOR_CORE(core, hl_matmul_hvx)(&(hl_matmul_args){
        .y = (float *)hl_row(step, 0, index) + column,
        .y_stride = command->operands[0].strides[1],
        .x = hl_row(step, 1, index),
        .x_stride = command->operands[1].strides[1],
        .addend = addend ? addend + column : NULL,
        .addend_stride = command->operands[3].strides[1],
        .matrix = matrix,
        .first_tile = task.at[0],
        .type = command->kind,
        .rows = hl_min_u32(dims[1] - index.at[1], HL_MATMUL_ROWS),
        .columns = hl_min_u32(dims[0] - column, tiles * HL_TILE_COLUMNS),
        .k = command->size,
    });
}

static __attribute__((noinline)) void multiply_share(const hl_step *step, const hl_share *share,
                                                     hl_core core) {
    const uint32_t *dims = step->command.operands[0].dims;
    const uint32_t grid[] = {hl_ceil_div(dims[0], HL_TILE_COLUMNS),
                             hl_ceil_div(dims[1], HL_MATMUL_ROWS), dims[2], dims[3]};
    hl_index task = hl_index_of(share->begin, grid);
    for (uint32_t left = share->end - share->begin; left > 0; hl_next_row(&task, grid)) {
        const uint32_t tiles = hl_min_u32(left, grid[0] - task.at[0]);
        multiply_tiles(step, task, tiles, core);
        left -= tiles;
    }
}

// Every step of decoding has a single row, and needs no indices.
static bool matmul_run(const hl_step *step, hl_share *share, const hl_worker *worker) {
    const hl_wire_command *command = &step->command;
    const uint32_t *dims = command->operands[0].dims, column = share->begin * HL_TILE_COLUMNS;
    if ((dims[1] | dims[2] | dims[3]) != 1) {
        multiply_share(step, share, worker->core);
        return true;
    }
    HL_FOR_CORE(worker->core, hl_matmul_hvx)(&(hl_matmul_args){
        .y = (float *)step->data[0] + column,
        .x = step->data[1],
        .addend = step->data[3] ? (const float *)step->data[3] + column : NULL,
        .matrix = step->data[2],
        .first_tile = share->begin,
        .type = command->kind,
        .rows = 1,
        .columns = hl_min_u32(dims[0], share->end * HL_TILE_COLUMNS) - column,
        .k = command->size,
    });
    return true;
}

const hl_dsp_op hl_dsp_pack_rows = {2, 2, pack_rows_check, pack_rows_run, 0, false};
const hl_dsp_op hl_dsp_pack_tiles = {2, 2, pack_tiles_check, pack_tiles_run, 0, false};
const hl_dsp_op hl_dsp_matmul = {3, 4, matmul_check, matmul_run, 0, false};
