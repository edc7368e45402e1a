// How a command divides into tasks. The host balances them, and the DSP counts them again.
// A task's result never depends on which worker runs it, or on how many workers there are.
#ifndef HL_WIRE_TASKS_H
#define HL_WIRE_TASKS_H

#include "wire/commands.h"

enum {
    HL_PIECE_ELEMENTS = 128,  // Elementwise commands: a task is this much of a row.
    HL_MATMUL_ROWS = 64,      // A task is one tile of weights against this many rows.
    HL_ATTENTION_TOKENS = 64, // A task is this many tokens of some heads that share a cache.
    HL_ATTENTION_MAX_QUERIES = 256,
    HL_ATTENTION_KEYS = 512, // Keys are converted to fixed point this many at a time.
    HL_ATTENTION_SLICE = 64, // The channels in one vector.
    HL_ATTENTION_MAX_CHANNELS = 1 << 14,
    HL_ATTENTION_MAX_CAP = 1 << 15,
};

// The command must be valid.
static inline uint32_t hl_wire_task_count(const hl_wire_command *command) {
    const hl_wire_tensor *y = &command->operands[0], *x = &command->operands[1];
    if (command->tasks != 0)
        return command->tasks;
    switch (command->op) {
    case HL_WIRE_COPY:
    case HL_WIRE_UNARY:
    case HL_WIRE_BINARY:
    case HL_WIRE_CLAMP:
    case HL_WIRE_SELECT:
    case HL_WIRE_RMS_NORM: // In these two, workers that share a row each read all of it.
    case HL_WIRE_PACK_ROWS:
        return hl_wire_rows(x) * hl_ceil_div(x->dims[0], HL_PIECE_ELEMENTS);
    case HL_WIRE_SCATTER:
        return hl_wire_rows(x);
    case HL_WIRE_PACK_TILES:
        return hl_ceil_div(x->dims[1], HL_TILE_COLUMNS) * x->dims[2] * x->dims[3];
    case HL_WIRE_MATMUL:
        return hl_ceil_div(y->dims[0], HL_TILE_COLUMNS) * hl_ceil_div(y->dims[1], HL_MATMUL_ROWS) *
               y->dims[2] * y->dims[3];
    case HL_WIRE_ATTENTION:
        return hl_ceil_div(y->dims[1], HL_ATTENTION_TOKENS) * (y->dims[2] / command->size) *
               y->dims[3];
    case HL_WIRE_GATHER:
    case HL_WIRE_GATHER_PACKED:
    case HL_WIRE_SOFTMAX:
    case HL_WIRE_ROPE:
    case HL_WIRE_LAYER_NORM:
    case HL_WIRE_SCAN:
    case HL_WIRE_TOP_K:
    case HL_WIRE_GATHER_ELEMENTS:
    case HL_WIRE_SCATTER_ELEMENTS:
        return hl_wire_rows(y);
    default:
        return 0;
    }
}

// The queries in a task of attention.
static inline uint64_t hl_attention_queries(const hl_wire_command *command) {
    return (uint64_t)hl_min_u32(command->operands[0].dims[1], HL_ATTENTION_TOKENS) * command->size;
}

// One worker's scratch memory for attention, as dsp/kernels/attention_query.h lays it out.
static inline uint32_t hl_attention_scratch_bytes(const hl_wire_command *command) {
    const uint32_t key_slices = hl_ceil_div(command->operands[2].dims[0], HL_ATTENTION_SLICE);
    const uint32_t slices =
        key_slices + hl_ceil_div(command->operands[3].dims[0], HL_ATTENTION_SLICE);
    return (slices * (HL_ATTENTION_KEYS + 3) + HL_ATTENTION_KEYS + 2 * key_slices +
            HL_ATTENTION_TOKENS + (uint32_t)hl_attention_queries(command) * (1 + 2 * slices)) *
           HL_VECTOR_BYTES;
}

#endif
