// What a route must do. The runtime checks arguments and ranges, and makes one call at a time.
#ifndef HL_ROUTES_ROUTE_H
#define HL_ROUTES_ROUTE_H

#include "hexlift/backend.h"
#include "src/graph/graph.h"

// What is left of the DSP's 4 GiB of addresses beside its firmware, as ggml-hexagon budgets it.
#define HL_DSP_MEMORY_BYTES ((uint64_t)3000 << 20)

struct hl_buffer {
    hl_backend *backend;
    uint64_t bytes;
    size_t references; // Its owner's, and one for each access of a plan.
    void *storage;     // The route's. NULL once the buffer has been destroyed.
};

// What a write puts in a buffer: `data`, or if that is NULL, `value` over and over.
typedef struct hl_source {
    const uint8_t *data;
    uint8_t value;
} hl_source;

// Copies its next bytes to `to`.
void hl_source_take(hl_source *source, void *to, size_t bytes);

// The kernels that do the work of one origin, with "+" between them.
typedef struct hl_kernel_names {
    char text[128];
    const char *why_hvx; // NULL, unless the QNN route left it to HVX. It lasts as the executable.
} hl_kernel_names;

void hl_kernel_names_add(hl_kernel_names *names, const char *kernel);

// One run of an executable.
typedef struct hl_run {
    const hl_access *accesses;    // In the place of the graph's own.
    const char *performance_mode; // NULL for the backend's.
    uint64_t *packets, *cycles; // For each origin, to be added to. Only QNN's profiler has cycles.
} hl_run;

// Sums over a device's life.
typedef struct hl_counts {
    bool has_rpc_calls, has_packets;
    uint64_t rpc_calls, packets, critical_packets;
    uint64_t activation_bytes, live_bytes; // Of the executable that needs the most.
    bool has_qnn, has_cycles;
    uint64_t qnn_graphs, qnn_compiles, qnn_runs, qnn_context_bytes;
    bool has_qnn_time;
    uint64_t qnn_microseconds, qnn_cycles; // As its profiler gives them for whole runs.
} hl_counts;

typedef struct hl_route {
    const char *name;
    // The reference route runs graphs as they were built, so it can judge them, and the QNN route
    // has passes of its own. A route that runs these copies the constants that it needs when it
    // compiles.
    bool runs_rewrites;
    bool copies_weights; // Into each executable, where others use them in their buffer.

    // HL_UNSUPPORTED, and what would help, if the node cannot be compiled.
    hl_status (*accepts)(const hl_graph *graph, const hl_node *node, hl_error *err);

    // Fills in `info`, but for the route's name. Its texts, and `counts`, last until `close`.
    hl_status (*open)(const hl_options *options, hl_backend_info *info, hl_counts *counts,
                      void **out_device, hl_error *err);
    void (*close)(void *device);

    hl_status (*allocate)(void *device, uint64_t bytes, void **out_storage, hl_error *err);
    void (*release)(void *storage);
    hl_status (*write)(void *storage, uint64_t offset, hl_source source, size_t bytes,
                       hl_error *err);
    hl_status (*read)(void *storage, uint64_t offset, void *data, size_t bytes, hl_error *err);

    // The graph outlives the executable. `kernels` has an empty entry for each origin.
    hl_status (*compile)(void *device, const hl_graph *graph, hl_kernel_names *kernels,
                         void **out_executable, hl_error *err);
    void (*discard)(void *executable);
    hl_status (*run)(void *executable, const hl_run *run, hl_error *err);
} hl_route;

extern const hl_route hl_route_hvx, hl_route_qnn, hl_route_reference;

hl_status hl_check_accepted(const hl_route *route, const hl_graph *graph, hl_error *err);

#endif
