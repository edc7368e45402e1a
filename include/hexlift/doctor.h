// Finding out why the NPU does not start. An app may be allowed less than a shell on the same
// device, so it is worth calling this from the app itself.
#ifndef HEXLIFT_DOCTOR_H
#define HEXLIFT_DOCTOR_H

#include <stdint.h>

#include "hexlift/options.h"

typedef enum hl_verdict {
    HL_STEP_PASSED = 0,
    HL_STEP_FAILED = 1,
    HL_STEP_SKIPPED = 2, // It does not apply here, or an earlier step has failed.
} hl_verdict;

// `detail` is what was found, or the cause and the fix. The texts last for the call only.
typedef void hl_step_fn(void *context, const char *step, hl_verdict verdict, const char *detail);

// Starts the NPU step by step, and tells `tell` of each step, unless that is NULL. They are driver,
// nodes, search_path, session, skel, graph and qnn. It fails as the first step does that fails.
// Like hl_backend_create, it adds the cache folder to the DSP's search path in the environment.
HL_API hl_status hl_diagnose(const hl_options *options, hl_step_fn *tell, void *context,
                             hl_error *err);

// A hash of the code that this library sends to the DSP. It is also in the name of that file.
HL_API uint64_t hl_build_id(void);

#endif
