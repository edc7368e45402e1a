// A kernel called on one short row would spend its time starting, and on a vector that is half
// empty. So short rows go to it many at once, and inputs whose rows do not lie end to end are first
// joined up on the stack. A row that is broadcast is joined up only once.
#include "dsp/ops/patches.h"

#include "dsp/kernels/rows.h"

enum {
    STAGE_BYTES = 6 << 10,
    OVERRUN_BYTES = 4 * HL_VECTOR_BYTES, // What kernels may touch after a joined input.
    LEAST_ROWS = 3,
};

typedef struct joined {
    uint8_t *data;         // NULL for an input that is dense, or one number, as it is.
    const uint8_t *source; // Of the rows that it holds.
    uint32_t rows;
} joined;

static uint32_t row_bytes(const hl_wire_tensor *t) {
    return t->dims[0] * hl_wire_unit_bytes(t->type);
}

static bool runs_on(const hl_wire_tensor *t) {
    return t->strides[1] == t->dims[0] * t->strides[0];
}

// Gives how many rows a patch may have.
static uint32_t share_out(const hl_wire_command *command, uint8_t *stage, joined *inputs) {
    const hl_wire_tensor *t = command->operands;
    uint32_t bytes_per_row = 0, room = STAGE_BYTES;
    if (!runs_on(t) || t->dims[0] > STAGE_BYTES)
        return 1;
    for (uint32_t i = 1; i < command->operand_count; i++) {
        bytes_per_row += runs_on(&t[i]) ? 0 : row_bytes(&t[i]);
        room -= runs_on(&t[i]) ? 0 : 2 * HL_VECTOR_BYTES;
    }
    const uint32_t rows = bytes_per_row == 0 ? UINT32_MAX : room / bytes_per_row;
    if (rows < LEAST_ROWS)
        return 1;
    for (uint32_t i = 1; i < command->operand_count; i++) {
        if (!runs_on(&t[i])) {
            inputs[i - 1].data = stage;
            stage += (hl_ceil_div(rows * row_bytes(&t[i]), HL_VECTOR_BYTES) + 1) * HL_VECTOR_BYTES;
        }
    }
    return rows;
}

static const void *join(joined *j, const hl_wire_tensor *t, const uint8_t *source, uint32_t rows) {
    if (j->source != source || j->rows < rows) {
        const uint32_t bytes = row_bytes(t);
        if (t->strides[0] == 0)
            hl_fill_rows_hvx(j->data, bytes, source, t->strides[1], bytes, rows,
                             hl_wire_unit_bytes(t->type));
        else
            hl_stage_rows_hvx(j->data, bytes, source, t->strides[1], bytes, rows);
        j->source = source;
        j->rows = rows;
    }
    return j->data;
}

void hl_walk_patches(const hl_step *step, const hl_share *share, hl_patch_fn *apply) {
    _Alignas(HL_VECTOR_BYTES) uint8_t stage[STAGE_BYTES + OVERRUN_BYTES];
    joined inputs[HL_PATCH_INPUTS] = {{0}};
    const hl_wire_tensor *t = step->command.operands;
    const uint32_t most_rows = share_out(&step->command, stage, inputs), length = t->dims[0];
    const uint32_t grid[] = {hl_ceil_div(length, HL_PIECE_ELEMENTS), t->dims[1], t->dims[2],
                             t->dims[3]};
    hl_index index = hl_index_of(share->begin, grid);
    for (uint32_t left = share->end - share->begin; left > 0; hl_next_row(&index, grid)) {
        const uint32_t first = index.at[0] * HL_PIECE_ELEMENTS;
        const uint32_t pieces = hl_min_u32(left, grid[0] - index.at[0]);
        uint32_t rows = pieces < grid[0] ? 1 : hl_min_u32(most_rows, grid[1] - index.at[1]);
        rows = rows * pieces > left ? left / pieces : rows;
        hl_patch patch;
        patch.y = (uint8_t *)hl_row(step, 0, index) + first * t->strides[0];
        patch.count = rows * hl_min_u32(pieces * HL_PIECE_ELEMENTS, length - first);
        for (uint32_t i = 0; i + 1 < step->command.operand_count; i++) {
            const hl_wire_tensor *x = &t[i + 1];
            const uint8_t *source =
                (uint8_t *)hl_row(step, (int)i + 1, index) + first * x->strides[0];
            const bool joins = rows > 1 && inputs[i].data;
            patch.x[i] = joins ? join(&inputs[i], x, source, rows) : source;
            patch.repeats[i] = !joins && x->strides[0] == 0;
        }
        apply(&step->command, &patch);
        index.at[1] += rows - 1;
        left -= rows * pieces;
    }
}
