// Running graphs. A backend may be used from several threads; its calls then take turns.
#ifndef HEXLIFT_BACKEND_H
#define HEXLIFT_BACKEND_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "hexlift/graph.h"
#include "hexlift/options.h"

typedef struct hl_backend hl_backend;

// Starts the route that the options name, and so the DSP. Borrows `options` during the call only.
// On the HVX route it adds the cache folder to the DSP's search path in the environment.
HL_API hl_status hl_backend_create(const hl_options *options, hl_backend **out_backend,
                                   hl_error *err);
// The same, but gives the backend that an earlier such call made with equal options, if it still
// lives. So a model's partitions have one session, one copy of the weights and one report. Each
// call needs its own hl_backend_destroy, of which only the last ends the backend.
HL_API hl_status hl_backend_share(const hl_options *options, hl_backend **out_backend,
                                  hl_error *err);
// Writes the report. The backend's plans and buffers must be destroyed first. Accepts NULL.
HL_API void hl_backend_destroy(hl_backend *backend);

// Later releases may add fields at the end.
typedef struct hl_backend_info {
    const char *route;
    const char *soc;
    const char *description;
    bool emulated;
    uint32_t hexagon_version; // 0 on the reference route.
    uint32_t threads;
    uint64_t memory_bytes;     // For all buffers together.
    uint64_t max_buffer_bytes; // For any one of them.
    const char *route_reason;  // Why route=auto did not choose QNN, or NULL.
} hl_backend_info;

HL_API const hl_backend_info *hl_backend_describe(const hl_backend *backend);

typedef enum hl_log_level {
    HL_LOG_ERROR = 1,
    HL_LOG_WARNING = 2,
    HL_LOG_INFO = 3,
    HL_LOG_DEBUG = 4,
    HL_LOG_VERBOSE = 5
} hl_log_level;

// Writes a line to standard error, if the option `log_level` lets it through. With a NULL
// backend, it writes errors and warnings.
HL_API void hl_backend_log(const hl_backend *backend, hl_log_level level, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

// --- Asking where graphs would run. These start no DSP. ---

// The name of the route that the options lead to. For auto it loads QNN's libraries, and if that
// leads to HVX, `why` gives the cause and the fix. Else `why` is empty.
HL_API const char *hl_route_choose(const hl_options *options, hl_error *why);

// As hl_route_accepts, for the options' route, chip and fallback. In this and the next, auto counts
// as HVX, so set the route that hl_route_choose or hl_backend_describe names first.
HL_API hl_status hl_options_accept(const hl_options *options, const hl_graph *graph, hl_error *err);

// For a whole graph: fails if it could not be planned, and tells of each origin that QNN would
// leave to HVX, unless `falls_back` is NULL. QNN's compiler may yet refuse others.
typedef void hl_fallback_fn(void *context, const char *name, const char *op, const char *reason);
HL_API hl_status hl_options_explain(const hl_options *options, const hl_graph *graph,
                                    hl_fallback_fn *falls_back, void *context, hl_error *err);

// --- Buffers: memory that the NPU can reach. A new one is all zeros. ---

HL_API hl_status hl_buffer_create(hl_backend *backend, uint64_t bytes, hl_buffer **out_buffer,
                                  hl_error *err);
// Plans that use the buffer fail from then on. Accepts NULL.
HL_API void hl_buffer_destroy(hl_buffer *buffer);

HL_API hl_status hl_buffer_write(hl_buffer *buffer, uint64_t offset, const void *data, size_t bytes,
                                 hl_error *err);
HL_API hl_status hl_buffer_fill(hl_buffer *buffer, uint64_t offset, uint8_t value, size_t bytes,
                                hl_error *err);
HL_API hl_status hl_buffer_read(hl_buffer *buffer, uint64_t offset, void *data, size_t bytes,
                                hl_error *err);

// --- Plans: graphs that are ready to run. ---

typedef struct hl_plan hl_plan;

// Borrows `graph` during the call only. A recent graph that differed only in its buffers and
// offsets is not planned again.
HL_API hl_status hl_plan_create(hl_backend *backend, const hl_graph *graph, hl_plan **out_plan,
                                hl_error *err);
HL_API void hl_plan_destroy(hl_plan *plan); // Accepts NULL.

// Returns once the stores are done. On HVX, after the first run, this is one FastRPC call.
HL_API hl_status hl_plan_run(hl_plan *plan, hl_error *err);

// The same, with a value of the option performance_mode that holds for this run alone. NULL or ""
// is the backend's.
HL_API hl_status hl_plan_run_in_mode(hl_plan *plan, const char *performance_mode, hl_error *err);

#endif
