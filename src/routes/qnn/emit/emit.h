// Writing a graph as a model, in only the forms that QNN is known to take and to get right.
#ifndef HL_QNN_EMIT_EMIT_H
#define HL_QNN_EMIT_EMIT_H

#include "src/routes/qnn/target.h"

// Told of each node that cannot be written. The reason says what would help.
typedef hl_status qn_refuse_fn(void *context, uint32_t origin, const char *reason, hl_error *err);

// Runs the route's rewrites on a graph of dense loads and stores, and writes it. The model can be
// compiled only if nothing was refused. It needs qn_model_release in any case.
hl_status qn_emit(hl_graph *graph, const qn_target *target, qn_refuse_fn *refuse, void *context,
                  qn_model *out_model, hl_error *err);

#endif
