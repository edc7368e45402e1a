// QNN, as reached through ONNX Runtime and Qualcomm's plugin for it. QNN's own headers are not
// open. Nothing outside this folder knows the way in, so a direct binding can replace it.
#ifndef HL_QNN_ORT_STACK_H
#define HL_QNN_ORT_STACK_H

#include "src/routes/qnn/target.h"
#include "src/routes/route.h"

typedef struct qn_stack qn_stack;

typedef struct qn_stack_info {
    bool simulated;
    char name[96];        // Such as "QNN 2.51 on the HTP simulator".
    char qnn_version[32]; // Such as "2.51.0".
    uint64_t identity; // A hash of the libraries, the target and every setting that a context has.
    bool can_cache;    // False where a setting needs each graph to be compiled, as the saver does.
} qn_stack_info;

// Finds and loads the libraries, and checks them and the options against the target. Borrows
// `options` and `target` during the call only. HL_INVALID means that an option is wrong.
hl_status qn_stack_open(const hl_options *options, const qn_target *target, qn_stack **out_stack,
                        hl_error *err);
void qn_stack_close(qn_stack *stack); // After its sessions. Accepts NULL.
const qn_stack_info *qn_stack_describe(const qn_stack *stack);

// Sets `can_cache`, for a caller that has a use for contexts even with the cache turned off.
void qn_stack_want_contexts(qn_stack *stack);

// From now on, what the profiler measures of whole runs is added to `counts`.
void qn_stack_keep_counts(qn_stack *stack, hl_counts *counts);

// One QNN graph. It keeps nothing of the model that it was made from.
typedef struct qn_session qn_session;

// A compiled graph, as bytes that the owner frees.
typedef struct qn_context {
    char *data;
    size_t bytes;
    // Only if another program compiled it: the name of its graph, and those of the model's inputs
    // and then its outputs.
    const char *graph_name, *const *port_names;
    const char *path; // Of a file that has it in the place of `data`, or NULL.
    bool is_multi_soc;
    uint64_t spill_fill_bytes;
} qn_context;

// Compiles a filled model. If QNN will not take some nodes, it marks them in `refused`, which has
// an entry for each, and gives HL_UNSUPPORTED. The context stays empty unless `can_cache`.
hl_status qn_session_compile(qn_stack *stack, const qn_model *model, bool *refused,
                             qn_session **out_session, qn_context *out_context, hl_error *err);

// The same from a context that was compiled for an equal model, which need not be filled.
hl_status qn_session_load(qn_stack *stack, const qn_model *model, const qn_context *context,
                          qn_session **out_session, hl_error *err);

void qn_session_destroy(qn_session *session); // Accepts NULL.

// `inputs` and `outputs` are dense, in the order of the model's. Of `run` it uses the performance
// mode, and while profiling adds to `cycles`, by the origins of the model's nodes.
hl_status qn_session_run(qn_session *session, const hl_run *run, void *const *inputs,
                         void *const *outputs, hl_error *err);

// Has ONNX Runtime write a filled model, after those optimisations that keep to ONNX's own ops.
// `port_names` are those of its inputs and then its outputs. It needs none of Qualcomm's libraries.
hl_status qn_model_encode(const hl_options *options, const qn_model *model,
                          const char *const *port_names, char **out_data, size_t *out_bytes,
                          hl_error *err);

#endif
