// Ops that have no emitter yet are declined.
#include <stdlib.h>

#include "src/routes/qnn/binding.h"
#include "src/routes/qnn/emit/emitter.h"

#define WEAK __attribute__((weak))
#define DECLINED(op)                                              \
    WEAK qn_id qn_emit_##op(qn_emitter *e, const hl_node *node) { \
        return qn_decline(e, "it has no emitter; use route=hvx"); \
    }

DECLINED(view)
DECLINED(concat)
DECLINED(gather_rows)
DECLINED(gather)
DECLINED(gather_elements)
DECLINED(scatter_elements)
DECLINED(cast)
DECLINED(unary)
DECLINED(binary)
DECLINED(clamp)
DECLINED(select)
DECLINED(reduce)
DECLINED(scan)
DECLINED(top_k)
DECLINED(rms_norm)
DECLINED(layer_norm)
DECLINED(softmax)
DECLINED(matmul)
DECLINED(conv)
DECLINED(pool)
DECLINED(resample)
DECLINED(rope)
DECLINED(attention)
DECLINED(block_matmul)
WEAK struct qn_codings *qn_find_codings(const qn_emitter *e) {
    return malloc(1);
}
WEAK qn_form qn_form_of_load(const qn_emitter *e, hl_value load) {
    const hl_shape s = qn_node_at(e, load).shape;
    return qn_shaped(hl_is_integer(s.type) ? QN_I32 : e->target->floats, &s);
}
WEAK bool qn_emit_quantized(qn_emitter *e, const hl_node *node, qn_id *out_result) {
    *out_result = hl_is_quantized(node) ? qn_decline(e, "it has no emitter; use route=hvx") : 0;
    return hl_is_quantized(node);
}
WEAK void qn_weights_memo_destroy(qn_weights_memo *memo) {}
WEAK hl_status qn_binding_identify(const hl_graph *graph, const hl_access *accesses,
                                   qn_weights_memo **memo, uint64_t *out_identity, hl_error *err) {
    *out_identity = 0;
    return HL_OK;
}
WEAK hl_status qn_bind(hl_graph *graph, const hl_access *accesses, hl_error *err) {
    return HL_OK;
}
