// The two ways to run a part of a split graph.
#ifndef HL_QNN_ENGINES_H
#define HL_QNN_ENGINES_H

#include "src/routes/qnn/device.h"
#include "src/routes/qnn/split.h"

// In both, the part outlives the result, which may need to be destroyed even after a failure, and
// `values` has the dense data of the whole graph's values. `run` counts by the part's origins.

typedef struct qn_on_qnn qn_on_qnn;
// If QNN will not take some of the model's nodes, it marks them and gives HL_UNSUPPORTED.
hl_status qn_on_qnn_create(qn_device *device, qn_part *part, bool *refused, qn_on_qnn **out,
                           hl_error *err);
void qn_on_qnn_destroy(qn_on_qnn *q); // Accepts NULL.
hl_status qn_on_qnn_run(qn_on_qnn *q, const hl_run *run, void *const *values, hl_error *err);

typedef struct qn_on_hvx qn_on_hvx;
// `kernels` has an empty entry for each of the part's origins.
hl_status qn_on_hvx_create(qn_device *device, qn_part *part, hl_kernel_names *kernels,
                           qn_on_hvx **out, hl_error *err);
void qn_on_hvx_destroy(qn_on_hvx *h); // Accepts NULL.
hl_status qn_on_hvx_run(qn_on_hvx *h, const hl_run *run, void *const *values, hl_error *err);

#endif
