// A bound graph, ready to run: its parts, and the host's steps between them.
#ifndef HL_QNN_PROGRAM_H
#define HL_QNN_PROGRAM_H

#include "src/routes/qnn/device.h"

typedef struct qn_program qn_program;

// `kernels` has an empty entry for each origin.
hl_status qn_program_create(qn_device *device, const hl_graph *graph, const hl_access *accesses,
                            hl_kernel_names *kernels, qn_program **out_program, hl_error *err);
void qn_program_destroy(qn_program *program); // Accepts NULL.

hl_status qn_program_run(qn_program *program, const hl_run *run, hl_error *err);

#endif
