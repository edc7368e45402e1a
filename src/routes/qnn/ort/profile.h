// QNN's profiler, whose events the plugin appends to a CSV file after each compile, load and run.
#ifndef HL_QNN_ORT_PROFILE_H
#define HL_QNN_ORT_PROFILE_H

#include "src/routes/qnn/ort/scratch.h"

// All zeros is off.
typedef struct qn_profiler {
    char file[PATH_MAX];
    qn_scratch scratch; // The file's folder, unless profiling_file names one.
    long start;         // Of the events since qn_profiler_begin.
    hl_counts *counts;  // May be NULL.
} qn_profiler;

hl_status qn_profiler_open(qn_profiler *profiler, const hl_options *options, hl_error *err);

// These two stand around each call to the plugin, and need the lock. The scratch folder exists only
// between them, as some hosts exit without closing their backend.
hl_status qn_profiler_begin(qn_profiler *profiler, hl_error *err);
void qn_profiler_end(const qn_profiler *profiler);

// Before the end of a run, adds its events to the counts, and by `origins` to `cycles`.
void qn_profiler_collect(const qn_profiler *profiler, const uint32_t *origins, size_t node_count,
                         uint64_t *cycles);

#endif
