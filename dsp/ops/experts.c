// The two ops of wire/experts.h. The host can write their indices at any time, so each one is
// checked where it is used.
#include "wire/experts.h"

#include "dsp/kernels/matmul.h"
#include "dsp/ops/op.h"
#include "dsp/runtime/firmware.h"
#include "wire/tasks.h"

// Choices are sorted into buckets. The first is for -1, which chooses no expert.
static uint32_t bucket_of(const void *choices, uint32_t i) {
    return ((const volatile uint32_t *)choices)[i] + 1;
}

static bool is_list(const hl_wire_tensor *t, uint32_t type, uint32_t rows) {
    return hl_is_rows_of(t, type) && t->dims[1] == rows && t->dims[2] == 1 && t->dims[3] == 1;
}

// Operands: the table, choices [slot, token], and scratch with an int32 for each bucket. `size` is
// the rows of activations that a token has: one for each slot, or one for all.
static bool sort_check(const hl_wire_command *command, uint32_t workers) {
    const hl_wire_tensor *table = &command->operands[0], *choices = &command->operands[1];
    return is_list(table, HL_WIRE_I32, HL_SORTED_ROWS) &&
           is_list(choices, HL_WIRE_I32, choices->dims[1]) &&
           is_list(&command->operands[2], HL_WIRE_I32, 1) &&
           table->dims[0] == choices->dims[0] * choices->dims[1] && command->tasks == 1;
}

// Sets each bucket's entry to the place of its first choice.
static bool find_starts(const hl_step *step, uint32_t *starts, uint32_t buckets) {
    const hl_wire_tensor *choices = &step->command.operands[1];
    memset(starts, 0, buckets * sizeof *starts);
    for (uint32_t token = 0; token < choices->dims[1]; token++) {
        for (uint32_t slot = 0; slot < choices->dims[0]; slot++) {
            const uint32_t bucket = bucket_of(hl_row(step, 1, (hl_index){{0, token}}), slot);
            if (bucket >= buckets)
                return false;
            starts[bucket]++;
        }
    }
    for (uint32_t bucket = 0, place = 0; bucket < buckets; bucket++) {
        place += starts[bucket];
        starts[bucket] = place - starts[bucket];
    }
    return true;
}

static bool sort_run(const hl_step *step, hl_share *share, const hl_worker *worker) {
    const hl_wire_command *command = &step->command;
    const uint32_t count = command->operands[0].dims[0], *dims = command->operands[1].dims;
    const uint32_t buckets = command->operands[2].dims[0];
    uint32_t *starts = (uint32_t *)step->data[2];
    uint32_t *experts = hl_row(step, 0, (hl_index){{0, HL_SORTED_EXPERTS}});
    uint32_t *sources = hl_row(step, 0, (hl_index){{0, HL_SORTED_SOURCES}});
    uint32_t *places = hl_row(step, 0, (hl_index){{0, HL_SORTED_PLACES}});
    if (!find_starts(step, starts, buckets))
        return false;
    for (uint32_t token = 0, i = 0; token < dims[1]; token++) {
        for (uint32_t slot = 0; slot < dims[0]; slot++, i++) {
            const uint32_t bucket = bucket_of(hl_row(step, 1, (hl_index){{0, token}}), slot);
            const uint32_t place = bucket < buckets ? starts[bucket]++ : count;
            if (place >= count)
                return false;
            experts[place] = bucket - 1;
            sources[place] = command->size == 1 ? token : i;
            places[i] = place;
        }
    }
    return true;
}

// Operands: y, packed rows, packed tiles with an expert to each matrix, and a choice for each row.
// `kind` is the weights' type, and `size` the depth. There is a task for each row and tile.
static bool experts_check(const hl_wire_command *command, uint32_t workers) {
    const hl_wire_tensor *y = &command->operands[0], *x = &command->operands[1];
    const hl_wire_tensor *w = &command->operands[2], *choices = &command->operands[3];
    const uint32_t type = command->kind, k = command->size, rows = y->dims[1];
    return hl_has_tiles(type, k) && is_list(y, HL_WIRE_F32, rows) &&
           is_list(x, HL_WIRE_BYTES, rows) &&
           x->dims[0] == hl_packed_row_bytes(hl_weights_layout(type), k) &&
           hl_is_rows_of(w, HL_WIRE_BYTES) && w->dims[0] == hl_tiles_bytes(type, y->dims[0], k) &&
           is_list(choices, HL_WIRE_I32, 1) && choices->dims[0] == rows &&
           command->tasks == rows * hl_ceil_div(y->dims[0], HL_TILE_COLUMNS);
}

// Neighbouring rows that have made the same choice.
typedef struct group {
    uint32_t bucket, first, end;
} group;

static group group_around(const hl_step *step, uint32_t row) {
    group g = {bucket_of(step->data[3], row), row, row + 1};
    while (g.first > 0 && bucket_of(step->data[3], g.first - 1) == g.bucket)
        g.first--;
    while (g.end < step->command.operands[3].dims[0] && bucket_of(step->data[3], g.end) == g.bucket)
        g.end++;
    return g;
}

static void multiply(const hl_step *step, group g, uint32_t first_tile, uint32_t end_tile,
                     hl_core core) {
    const hl_wire_command *command = &step->command;
    const hl_wire_tensor *y = &command->operands[0];
    const uint32_t column = first_tile * HL_TILE_COLUMNS;
    const uint32_t columns = hl_min_u32(y->dims[0], end_tile * HL_TILE_COLUMNS) - column;
    if (g.bucket == 0) {
        for (uint32_t row = g.first; row < g.end; row++)
            memset((float *)hl_row(step, 0, (hl_index){{0, row}}) + column, 0,
                   columns * sizeof(float));
        return;
    }
    const uint8_t *matrix = hl_row(step, 2, (hl_index){{0, 0, g.bucket - 1}});
    for (uint32_t row = g.first; row < g.end; row += HL_MATMUL_ROWS)
        HL_FOR_CORE(core, hl_matmul_hvx)(&(hl_matmul_args){
            .y = (float *)hl_row(step, 0, (hl_index){{0, row}}) + column,
            .y_stride = y->strides[1],
            .x = hl_row(step, 1, (hl_index){{0, row}}),
            .x_stride = command->operands[1].strides[1],
            .matrix = matrix,
            .first_tile = first_tile,
            .type = command->kind,
            .rows = hl_min_u32(g.end - row, HL_MATMUL_ROWS),
            .columns = columns,
            .k = command->size,
        });
}

// A group's tasks go tile by tile, and whoever has the first of a tile's does them all. So workers
// get equal shares however the tokens choose, and no two of them read the same weights.
static bool experts_run(const hl_step *step, hl_share *share, const hl_worker *worker) {
    const uint32_t tiles = hl_ceil_div(step->command.operands[0].dims[0], HL_TILE_COLUMNS);
    for (uint32_t task = share->begin; task < share->end;) {
        const group g = group_around(step, hl_quotient(task, tiles));
        if (g.bucket > step->command.operands[2].dims[2])
            return false;
        const uint32_t base = g.first * tiles, rows = g.end - g.first;
        const uint32_t end = hl_min_u32(share->end, g.end * tiles);
        const uint32_t first_tile = hl_quotient(task - base + rows - 1, rows);
        const uint32_t end_tile = hl_quotient(end - base + rows - 1, rows);
        if (first_tile < end_tile)
            multiply(step, g, first_tile, end_tile, worker->core);
        task = end;
    }
    return true;
}

const hl_dsp_op hl_dsp_sort_choices = {3, 3, sort_check, sort_run, 2, true};
const hl_dsp_op hl_dsp_matmul_experts = {4, 4, experts_check, experts_run, 0, true};
