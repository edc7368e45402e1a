// A command list in the DSP's own memory: checked once, bound to buffers, and run many times.
#ifndef HL_DSP_PROGRAM_H
#define HL_DSP_PROGRAM_H

#include "dsp/ops/op.h"
#include "dsp/runtime/mappings.h"
#include "wire/messages.h"

typedef struct hl_binding {
    hl_wire_binding wire;
    uint32_t alignment; // The strictest that any of its tensors needs.
    uint8_t *base;      // NULL if it is not mapped.
} hl_binding;

typedef struct hl_program {
    uint32_t binding_count;
    uint32_t step_count;
    uint32_t workers;
    bool bound;
    uint32_t bound_at; // The mappings' `removals` when it was bound.
    hl_binding *bindings;
    hl_step *steps;
    // The steps that are to run, and their links.
    uint32_t begin, end;
    uint32_t first_stage, last_stage;
    hl_step *first_steps[HL_WIRE_MAX_WORKERS];
    const hl_step *first_output;
} hl_program;

// Copies the list out of `bytes`, then checks the copy. On failure, returns NULL and sets `reply`.
hl_program *hl_program_load(const uint8_t *bytes, uint32_t size, uint32_t workers,
                            hl_wire_reply *reply);
void hl_program_destroy(hl_program *program); // Accepts NULL.

// Chooses the steps to run, and gives them their memory. `places` holds an hl_wire_place per
// binding, at any alignment. On failure, sets `reply`.
bool hl_program_bind(hl_program *program, hl_mappings *mappings, const hl_wire_run *run,
                     const uint8_t *places, hl_wire_reply *reply);

// Runs a bound program, flushes its outputs and sets `reply`. `out_packets` is NULL, or has room
// for a uint64_t per step that runs, at any alignment.
void hl_program_run(hl_program *program, hl_pool *pool, hl_wire_reply *reply, uint8_t *out_packets);

#endif
