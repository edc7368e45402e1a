// Running a graph that Qualcomm's own tools have compiled, from its QNN context binary.
#ifndef HEXLIFT_PRECOMPILED_H
#define HEXLIFT_PRECOMPILED_H

#include "hexlift/backend.h"

// One of the graph's inputs or outputs. Its memory is dense, and a quantised tensor is its
// integers.
typedef struct hl_precompiled_port {
    const char *name; // In the context.
    hl_memory memory;
} hl_precompiled_port;

// A chip that the context was compiled for. A field is 0 if the file does not say.
typedef struct hl_precompiled_target {
    uint32_t hexagon_version;
    uint32_t qnn_id; // As in hl_chip.
    uint32_t vtcm_mib;
} hl_precompiled_target;

typedef struct hl_precompiled {
    const char *name; // Of the graph in its context, which may hold several. Reports use it too.
    const char *op;   // What the caller's model calls such a node, for reports.

    // The context is either these bytes, of which there may be up to 2 GiB, or this file.
    const void *context;
    size_t context_bytes;
    const char *context_path;

    // All of the graph's, in its order. QNN checks only their sizes, and only when it runs.
    const hl_precompiled_port *inputs, *outputs;
    size_t input_count, output_count;

    // What the caller's file says of the context. Any of it may be left out, but then a mismatch is
    // left for QNN to find, which only gives a number.
    const char *qnn_version; // Such as "2.51.0" or "v2.51.0.260929".
    const hl_precompiled_target *targets;
    size_t target_count;
    bool is_multi_soc; // The context is an archive, with a binary for each target.
    uint64_t spill_fill_bytes;
} hl_precompiled;

// Gives a plan like any other, which needs the QNN route. Borrows `graph`, and all that it points
// to, during the call only. An output must not overlap another port.
HL_API hl_status hl_plan_create_precompiled(hl_backend *backend, const hl_precompiled *graph,
                                            hl_plan **out_plan, hl_error *err);

// Whether the route and the chip of these options suit the graph. It needs no device, and looks at
// neither the context nor the ports.
HL_API hl_status hl_options_accept_precompiled(const hl_options *options,
                                               const hl_precompiled *graph, hl_error *err);

#endif
