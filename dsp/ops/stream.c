// Elementwise ops on integers: conversions, tables and quantised arithmetic.
#include "dsp/ops/stream.h"

#include "dsp/kernels/casts.h"
#include "dsp/kernels/quantized.h"
#include "dsp/ops/pieces.h"
#include "wire/moves.h"

_Static_assert(sizeof(hl_wire_fixed) <= sizeof(uint32_t[HL_WIRE_PARAMS]), "it fits in a command");

typedef struct stream_kind {
    hl_groups_fn *kernel;
    uint8_t y_bytes, x_bytes, inputs;
} stream_kind;

#define KIND(name, y_bytes, x_bytes, inputs) \
    [HL_STREAM_##name] = {hl_##name##_hvx, y_bytes, x_bytes, inputs},
static const stream_kind kinds[HL_STREAM_COUNT] = {HL_WIRE_STREAMS(KIND)};
static const stream_kind table_kind = {hl_table_hvx, 1, 1, 1};

static bool fits(const hl_wire_command *command, const stream_kind *kind) {
    for (uint32_t i = 0; i <= kind->inputs; i++) {
        const hl_wire_tensor *t = &command->operands[i];
        const uint32_t bytes = i == 0 ? kind->y_bytes : kind->x_bytes;
        if (t->type == HL_WIRE_BYTES || hl_wire_unit_bytes(t->type) != bytes ||
            !hl_same_from_axis(t, command->operands, 0) ||
            (t->strides[0] != bytes && (i == 0 || t->strides[0] != 0)))
            return false;
    }
    return true;
}

HL_INLINE void stream_box(const hl_step *step, const stream_kind *kind, const void *parameters,
                          hl_index index, uint32_t first, uint32_t count, uint32_t rows) {
    hl_stream stream;
    stream.kernel = kind->kernel;
    stream.parameters = parameters;
    stream.operand_count = kind->inputs + 1u;
    for (int i = 0; i <= kind->inputs; i++) {
        const uint32_t *strides = step->command.operands[i].strides;
        stream.operands[i] =
            (hl_stream_rows){(uint8_t *)hl_row(step, i, index) + first * strides[0], strides[1],
                             i == 0 ? kind->y_bytes : kind->x_bytes, strides[0] == 0};
    }
    hl_stream_hvx(&stream, count, rows);
}

bool hl_stream_check(const hl_wire_command *command) {
    return command->kind != HL_STREAM_NONE && command->kind < HL_STREAM_COUNT &&
           command->operand_count == kinds[command->kind].inputs + 1 &&
           fits(command, &kinds[command->kind]);
}

HL_INLINE void fixed_box(const hl_step *step, hl_index index, uint32_t first, uint32_t count,
                         uint32_t rows) {
    stream_box(step, &kinds[step->command.kind], step->command.params, index, first, count, rows);
}

bool hl_stream_run(const hl_step *step, hl_share *share, const hl_worker *worker) {
    hl_for_each_box(step, share, fixed_box);
    return true;
}

static bool binary_check(const hl_wire_command *command, uint32_t workers) {
    return hl_stream_check(command) && command->tasks == hl_piece_tasks(command->operands);
}

// y, x, table: a row of bytes, placed as hl_table_position says.
static bool table_check(const hl_wire_command *command, uint32_t workers) {
    const hl_wire_tensor *table = &command->operands[2];
    return fits(command, &table_kind) && hl_is_rows_of(table, HL_WIRE_BYTES) &&
           table->dims[0] == HL_TABLE_ENTRIES &&
           command->tasks == hl_piece_tasks(command->operands);
}

HL_INLINE void table_box(const hl_step *step, hl_index index, uint32_t first, uint32_t count,
                         uint32_t rows) {
    stream_box(step, &table_kind, step->data[2], index, first, count, rows);
}

static bool table_run(const hl_step *step, hl_share *share, const hl_worker *worker) {
    hl_for_each_box(step, share, table_box);
    return true;
}

const hl_dsp_op hl_dsp_quantized_binary = {3, 3, binary_check, hl_stream_run, 0, true};
const hl_dsp_op hl_dsp_table = {3, 3, table_check, table_run, 0, true};
