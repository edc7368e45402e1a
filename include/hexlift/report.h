// The report: what ran where. It is written as JSON to the file that the option `report` names,
// when the backend is destroyed or the process exits.
#ifndef HEXLIFT_REPORT_H
#define HEXLIFT_REPORT_H

#include "hexlift/backend.h"

// Records that a node was left to the framework's CPU code. `reason` says what would help.
HL_API void hl_report_declined(hl_backend *backend, const char *name, const char *op,
                               const char *reason);

// Writes the report now, if the option is set. The file is replaced whole or not at all.
HL_API hl_status hl_report_write(hl_backend *backend, hl_error *err);

typedef enum hl_total {
    HL_TOTAL_PLACED = 0,   // Distinct nodes.
    HL_TOTAL_DECLINED = 1, // Distinct nodes.
    HL_TOTAL_RUNS = 2,
    HL_TOTAL_PLANS = 3, // The graphs that had to be planned.
    HL_TOTAL_RPC_CALLS = 4,
    HL_TOTAL_MACS = 5,
    // Only the emulator counts these two. Packets are not cycles.
    HL_TOTAL_PACKETS = 6,          // Of all threads, waiting left out.
    HL_TOTAL_CRITICAL_PACKETS = 7, // Of the slowest thread between barriers, summed over them.
    // Of the plan that needs the most: its memory for values and scratch, and the largest set of
    // values that are live at once. What lies in the caller's buffers is in neither.
    HL_TOTAL_ACTIVATION_BYTES = 8,
    HL_TOTAL_LIVE_BYTES = 9,
    // Only the QNN route counts the rest.
    HL_TOTAL_QNN_GRAPHS = 10,   // Compiled, or loaded from the cache.
    HL_TOTAL_QNN_COMPILES = 11, // Of those, the ones that were compiled.
    HL_TOTAL_QNN_RUNS = 12,
    HL_TOTAL_QNN_CONTEXT_BYTES = 13,
    HL_TOTAL_QNN_MACS = 14, // Of HL_TOTAL_MACS, those that were not left to HVX.
    // Only with the option profiling. On the simulator they follow the host's clock.
    HL_TOTAL_QNN_MICROSECONDS = 15,
    HL_TOTAL_QNN_CYCLES = 16, // Of whole graphs, so with the handling of their inputs and outputs.
} hl_total;

// A total so far, or 0 if the route cannot count it.
HL_API uint64_t hl_report_total(hl_backend *backend, hl_total total);

#endif
