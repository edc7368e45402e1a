// What ran where. A node is known by its name and op, and by how many others of its graph before it
// have the same, so the graphs that a model has for each shape add up in the same entries.
#ifndef HL_RUNTIME_REPORT_H
#define HL_RUNTIME_REPORT_H

#include <limits.h>

#include "hexlift/report.h"
#include "src/base/hash.h"
#include "src/routes/route.h"

typedef struct hl_report_entry {
    char *name, *op;
    bool declined;
    char *reason; // Why it was declined, or left to HVX by QNN. Else NULL.
    uint32_t occurrence;
    hl_kernel_names kernel;
    uint64_t macs, packets, cycles;
    // In the entry of a first occurrence: how many there have been in plan number `counted_in`.
    uint64_t counted_in;
    uint32_t count;
} hl_report_entry;

// How a bundle was planned: from its context for a chip, or for a reason, from its portable graph.
typedef struct hl_report_bundle {
    bool is_portable;
    char *text;
} hl_report_bundle;

typedef struct hl_report {
    char path[PATH_MAX]; // Empty if there is to be no file.
    HL_ARRAY(hl_report_entry) entries;
    hl_lookup lookup;
    HL_ARRAY(hl_report_bundle) bundles; // Each outcome once.
    uint64_t declined, runs, plans, macs, qnn_macs;
    hl_counts counts;
} hl_report;

// Sets up a zeroed report. It fails now, and not after the work, if the file cannot be written.
hl_status hl_report_start(hl_report *report, const char *path, hl_error *err);
void hl_report_release(hl_report *report);

// Gives the entry of each of the graph's origins.
hl_status hl_report_add_plan(hl_report *report, const hl_graph *graph,
                             const hl_kernel_names *kernels, uint32_t *out_entries, hl_error *err);
void hl_report_add_run(hl_report *report, size_t origins, const uint32_t *entries,
                       const uint64_t *macs, const hl_run *run);
void hl_report_add_declined(hl_report *report, const char *name, const char *op,
                            const char *reason);

// One of the texts is NULL. Gives false if there is no memory.
bool hl_report_add_bundle(hl_report *report, const char *context, const char *reason);

uint64_t hl_report_value(const hl_report *report, hl_total total);
hl_status hl_report_save(const hl_report *report, const hl_backend_info *info, hl_error *err);

#endif
