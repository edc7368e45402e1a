// Ops that work along one axis, which wire/lines.h describes. But for a reduction, a task is a
// line.
//   reduce:           y, x
//   scan:             y, x
//   top_k:            y, x, heaps
//   gather_elements:  y, x, indices
//   scatter_elements: y, indices, updates; `kind` is a binary one, or HL_WIRE_REPLACE.
#include "wire/lines.h"

#include "dsp/kernels/lines.h"
#include "dsp/kernels/reduce.h"
#include "dsp/ops/op.h"

typedef bool line_fn(const hl_step *step, hl_index index, void *context);

HL_INLINE bool for_each_line(const hl_step *step, const hl_share *share, line_fn *visit,
                             void *context) {
    const hl_wire_tensor *y = &step->command.operands[0];
    hl_index index = hl_row_index(share->begin, y);
    for (uint32_t line = share->begin; line < share->end; line++, hl_next_row(&index, y->dims))
        if (!visit(step, index, context))
            return false;
    return true;
}

HL_INLINE hl_line line_of(const hl_step *step, int operand, hl_index index) {
    const hl_wire_tensor *t = &step->command.operands[operand];
    return (hl_line){hl_row(step, operand, index), t->strides[0], t->dims[0], t->type};
}

static bool has_lines_of(const hl_wire_tensor *t, const hl_wire_tensor *y, uint32_t type) {
    return t->type == type && hl_same_from_axis(t, y, 1);
}

static bool are_indices_for(const hl_wire_tensor *t, const hl_wire_tensor *y) {
    return has_lines_of(t, y, HL_WIRE_I32) || has_lines_of(t, y, HL_WIRE_I64);
}

// An input that is read in full must not repeat itself, or a short list could run for hours.
static bool has_own_elements(const hl_wire_tensor *t) {
    return (uint64_t)t->dims[0] * hl_wire_rows(t) <= hl_wire_extent(t);
}

// The binary kind that a reduction or scan applies.
static uint32_t step_of(uint32_t kind) {
    return kind == HL_SUM        ? HL_ADD
           : kind == HL_PRODUCT  ? HL_MUL
           : kind == HL_GREATEST ? HL_MAX
                                 : HL_MIN;
}

static bool reduce_check(const hl_wire_command *command, uint32_t workers) {
    const hl_wire_tensor *y = &command->operands[0], *x = &command->operands[1];
    const uint32_t kind = command->kind, bytes = hl_wire_unit_bytes(x->type);
    return kind < HL_WIRE_REDUCTION_COUNT && hl_wire_is_number(x->type) && has_own_elements(x) &&
           (kind != HL_MEAN || x->type == HL_WIRE_F32) &&
           has_lines_of(y, x, kind >= HL_ARG_GREATEST ? HL_WIRE_I32 : x->type) && y->dims[0] == 1 &&
           y->strides[1] == hl_wire_unit_bytes(y->type) &&
           (x->strides[0] == bytes || x->strides[1] == bytes) &&
           command->tasks == hl_reduce_tasks(y);
}

static void reduce_scalar(const hl_step *step, hl_index index, uint32_t lines) {
    const uint32_t kind = step->command.kind;
    for (; lines > 0; lines--, index.at[1]++) {
        hl_line y = line_of(step, 0, index);
        y.stride = 0;
        uint64_t heap[HL_TOP_K_ENTRY_BYTES / sizeof(uint64_t)];
        if (kind >= HL_ARG_GREATEST)
            hl_top_k_scalar(y, line_of(step, 1, index), kind == HL_ARG_LEAST, heap);
        else
            hl_scan_scalar(y, line_of(step, 1, index), step_of(kind));
    }
}

static bool reduce_run(const hl_step *step, hl_share *share, const hl_worker *worker) {
    const hl_wire_tensor *y = &step->command.operands[0], *x = &step->command.operands[1];
    const uint32_t grid[] = {hl_ceil_div(y->dims[1], HL_REDUCED_LINES), 1, y->dims[2], y->dims[3]};
    hl_index index = hl_index_of(share->begin, grid);
    for (uint32_t left = share->end - share->begin; left > 0; hl_next_row(&index, grid)) {
        const uint32_t tasks = hl_min_u32(left, grid[0] - index.at[0]);
        const hl_index first = {{0, index.at[0] * HL_REDUCED_LINES, index.at[2], index.at[3]}};
        const hl_reduction_job job = {
            .y = hl_row(step, 0, first),
            .x = hl_row(step, 1, first),
            .kind = step->command.kind,
            .type = x->type,
            .length = x->dims[0],
            .element_stride = x->strides[0],
            .lines = hl_min_u32(tasks * HL_REDUCED_LINES, y->dims[1] - first.at[1]),
            .line_stride = x->strides[1],
        };
        if (hl_wire_reduction_is_hvx(job.kind, job.type))
            hl_reduce_hvx(&job);
        else
            reduce_scalar(step, first, job.lines);
        left -= tasks;
    }
    return true;
}

static bool scan_check(const hl_wire_command *command, uint32_t workers) {
    const hl_wire_tensor *y = &command->operands[0], *x = &command->operands[1];
    return (command->kind == HL_SUM || command->kind == HL_PRODUCT) && hl_wire_is_number(y->type) &&
           has_lines_of(x, y, y->type) && x->dims[0] == y->dims[0];
}

HL_INLINE bool scan_line(const hl_step *step, hl_index index, void *context) {
    hl_scan_scalar(line_of(step, 0, index), line_of(step, 1, index), step_of(step->command.kind));
    return true;
}

static bool scan_run(const hl_step *step, hl_share *share, const hl_worker *worker) {
    return for_each_line(step, share, scan_line, NULL);
}

static bool top_k_check(const hl_wire_command *command, uint32_t workers) {
    const hl_wire_tensor *y = &command->operands[0], *x = &command->operands[1];
    const hl_wire_tensor *heaps = &command->operands[2];
    return (command->kind == HL_GREATEST || command->kind == HL_LEAST) &&
           hl_wire_is_number(x->type) && has_own_elements(x) && has_lines_of(y, x, HL_WIRE_I32) &&
           y->dims[0] <= x->dims[0] && hl_is_rows_of(heaps, HL_WIRE_BYTES) &&
           heaps->dims[0] / HL_TOP_K_ENTRY_BYTES >= y->dims[0] &&
           heaps->dims[1] >= hl_top_k_heaps(y, workers) && heaps->strides[1] >= heaps->dims[0];
}

HL_INLINE bool top_k_line(const hl_step *step, hl_index index, void *heap) {
    hl_top_k_scalar(line_of(step, 0, index), line_of(step, 1, index),
                    step->command.kind == HL_LEAST, heap);
    return true;
}

// With fewer heaps than workers, there is one for each line.
static bool top_k_run(const hl_step *step, hl_share *share, const hl_worker *worker) {
    const hl_wire_tensor *heaps = &step->command.operands[2];
    const bool per_line = heaps->dims[1] >= hl_wire_rows(&step->command.operands[0]);
    const uint32_t heap = per_line ? share->begin : worker->index;
    return for_each_line(step, share, top_k_line, step->data[2] + heap * heaps->strides[1]);
}

static bool gather_check(const hl_wire_command *command, uint32_t workers) {
    const hl_wire_tensor *y = &command->operands[0], *indices = &command->operands[2];
    return (hl_wire_is_number(y->type) || y->type == HL_WIRE_F16 || y->type == HL_WIRE_BF16) &&
           has_lines_of(&command->operands[1], y, y->type) && are_indices_for(indices, y) &&
           indices->dims[0] == y->dims[0];
}

HL_INLINE bool gather_line(const hl_step *step, hl_index index, void *context) {
    return hl_gather_elements_scalar(line_of(step, 0, index), line_of(step, 1, index),
                                     line_of(step, 2, index));
}

static bool gather_run(const hl_step *step, hl_share *share, const hl_worker *worker) {
    return for_each_line(step, share, gather_line, NULL);
}

// It updates y in place, so the host first copies x there.
static bool scatter_check(const hl_wire_command *command, uint32_t workers) {
    const hl_wire_tensor *y = &command->operands[0], *indices = &command->operands[1];
    const hl_wire_tensor *updates = &command->operands[2];
    const uint32_t kind = command->kind;
    return (kind == HL_WIRE_REPLACE || kind == HL_ADD || kind == HL_MUL || kind == HL_MIN ||
            kind == HL_MAX) &&
           hl_wire_is_number(y->type) && are_indices_for(indices, y) && has_own_elements(indices) &&
           has_lines_of(updates, y, y->type) && updates->dims[0] == indices->dims[0];
}

HL_INLINE bool scatter_line(const hl_step *step, hl_index index, void *context) {
    return hl_scatter_elements_scalar(line_of(step, 0, index), line_of(step, 1, index),
                                      line_of(step, 2, index), step->command.kind);
}

static bool scatter_run(const hl_step *step, hl_share *share, const hl_worker *worker) {
    return for_each_line(step, share, scatter_line, NULL);
}

const hl_dsp_op hl_dsp_reduce = {2, 2, reduce_check, reduce_run, .checks_tasks = true};
const hl_dsp_op hl_dsp_scan = {2, 2, scan_check, .run = scan_run};
const hl_dsp_op hl_dsp_top_k = {3, 3, top_k_check, top_k_run, .scratch_operand = 2};
const hl_dsp_op hl_dsp_gather_elements = {3, 3, gather_check, .run = gather_run};
const hl_dsp_op hl_dsp_scatter_elements = {3, 3, scatter_check, .run = scatter_run};
