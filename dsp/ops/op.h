// A DSP op checks the shapes of its command once, and then walks its tensors and calls kernels.
#ifndef HL_DSP_OP_H
#define HL_DSP_OP_H

#include <stdbool.h>
#include <stddef.h>

#include "dsp/inline.h"
#include "dsp/runtime/pool.h"
#include "wire/commands.h"

typedef struct hl_step hl_step;

// One worker's tasks of a step, and what it has to say about them afterwards.
typedef struct hl_share {
    uint32_t begin, end;
    hl_step *next; // In which this worker has tasks.
    uint32_t packets;
    uint32_t written_offset, written_bytes; // Set by a scatter, from the start of its table.
} hl_share;

// Returns false if an index in tensor data is out of range.
typedef bool hl_step_fn(const hl_step *step, hl_share *share, const hl_worker *worker);

struct hl_step {
    hl_step_fn *run;
    uint32_t stage;                  // The barriers before it.
    const hl_step *next_output;      // Links the steps whose results the host may read.
    uint8_t *data[HL_WIRE_OPERANDS]; // NULL for an absent operand.
    hl_share shares[HL_WIRE_MAX_WORKERS];
    hl_wire_command command;
};

typedef struct hl_dsp_op {
    uint8_t least_operands, most_operands;
    // Each tensor is known to be aligned and to lie in its binding. This decides whether `run`
    // stays within the tensors.
    bool (*check)(const hl_wire_command *command, uint32_t workers);
    hl_step_fn *run;
    uint8_t scratch_operand; // One that it writes besides the first, or 0.
    bool checks_tasks;       // Unless it does, the command's `tasks` must be 0.
} hl_dsp_op;

extern const hl_dsp_op hl_dsp_copy, hl_dsp_gather, hl_dsp_gather_packed, hl_dsp_scatter,
    hl_dsp_unary, hl_dsp_binary, hl_dsp_rms_norm, hl_dsp_softmax, hl_dsp_rope, hl_dsp_pack_rows,
    hl_dsp_pack_tiles, hl_dsp_matmul, hl_dsp_sort_choices, hl_dsp_matmul_experts, hl_dsp_attention,
    hl_dsp_clamp, hl_dsp_select, hl_dsp_layer_norm, hl_dsp_reduce, hl_dsp_scan, hl_dsp_top_k,
    hl_dsp_gather_elements, hl_dsp_scatter_elements, hl_dsp_transpose, hl_dsp_table,
    hl_dsp_quantized_binary, hl_dsp_quantized_softmax, hl_dsp_pool, hl_dsp_resample,
    hl_dsp_find_peaks, hl_dsp_set_exponents, hl_dsp_fix_point, hl_dsp_pack_filter, hl_dsp_conv,
    hl_dsp_depthwise, hl_dsp_delta_rule;

// --- For checks ---

static inline bool hl_is_rows_of(const hl_wire_tensor *t, uint32_t type) {
    return t->type == type && t->strides[0] == hl_wire_unit_bytes(type);
}

static inline bool hl_is_float_rows(const hl_wire_tensor *t) {
    return hl_is_rows_of(t, HL_WIRE_F32) || hl_is_rows_of(t, HL_WIRE_F16);
}

static inline bool hl_same_from_axis(const hl_wire_tensor *a, const hl_wire_tensor *b, int first) {
    for (int axis = first; axis < HL_WIRE_RANK; axis++)
        if (a->dims[axis] != b->dims[axis])
            return false;
    return true;
}

static inline bool hl_is_f32_like(const hl_wire_tensor *t, const hl_wire_tensor *model) {
    return hl_is_rows_of(t, HL_WIRE_F32) && hl_same_from_axis(t, model, 0);
}

// Whether each matrix of `shared` can serve a whole number of neighbouring matrices of `t`.
static inline bool hl_is_shared_by(const hl_wire_tensor *shared, const hl_wire_tensor *t) {
    return t->dims[2] % shared->dims[2] == 0 && t->dims[3] % shared->dims[3] == 0;
}

// --- For runs ---

typedef struct hl_index {
    uint32_t at[HL_WIRE_RANK];
} hl_index;

// Given fewer numbers, clang zeroes the rest in a loop, and then no longer knows that they are
// zero.
#define HL_ORIGIN ((hl_index){{0, 0, 0, 0}})

// Division is a loop, so the common cases go around it.
static inline uint32_t hl_quotient(uint32_t a, uint32_t b) {
    return a < b ? 0 : b <= 1 ? a : a / b;
}

// The position of the nth cell in a grid of `dims`, where axis 0 runs fastest.
static inline hl_index hl_index_of(uint32_t n, const uint32_t dims[HL_WIRE_RANK]) {
    hl_index index = HL_ORIGIN;
#pragma unroll
    for (int axis = 0; axis < HL_WIRE_RANK; axis++) {
        if (n < dims[axis]) {
            index.at[axis] = n;
            break;
        }
        const uint32_t outer = hl_quotient(n, dims[axis]);
        index.at[axis] = n - outer * dims[axis];
        n = outer;
    }
    return index;
}

static inline hl_index hl_row_index(uint32_t row, const hl_wire_tensor *t) {
    return hl_index_of(row, (uint32_t[]){1, t->dims[1], t->dims[2], t->dims[3]});
}

// Moves to the start of the next row.
static inline void hl_next_row(hl_index *index, const uint32_t dims[HL_WIRE_RANK]) {
    index->at[0] = 0;
#pragma unroll
    for (int axis = 1; axis < HL_WIRE_RANK; axis++) {
        if (++index->at[axis] < dims[axis])
            return;
        index->at[axis] = 0;
    }
}

// The start of a row of an operand, or NULL if the operand is absent.
static inline void *hl_row(const hl_step *step, int operand, hl_index index) {
    const uint32_t *strides = step->command.operands[operand].strides;
    uint8_t *data = step->data[operand];
    return data ? data + index.at[1] * strides[1] + index.at[2] * strides[2] +
                      index.at[3] * strides[3]
                : NULL;
}

// The index of the matrix of operand `shared` that serves `index` of the output.
static inline hl_index hl_shared_index(const hl_step *step, int shared, hl_index index) {
    const uint32_t *dims = step->command.operands[0].dims;
    const uint32_t *shared_dims = step->command.operands[shared].dims;
    hl_index result = HL_ORIGIN;
#pragma unroll
    for (int axis = 2; axis < HL_WIRE_RANK; axis++)
        if (index.at[axis] != 0)
            result.at[axis] = hl_quotient(index.at[axis], dims[axis] / shared_dims[axis]);
    return result;
}

#endif
