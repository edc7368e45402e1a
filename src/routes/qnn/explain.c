// Where nodes would run, found with no device and none of Qualcomm's libraries.
#include <stdlib.h>

#include "src/base/options.h"
#include "src/routes/qnn/placement.h"
#include "src/routes/qnn/qnn.h"

static hl_status place(qn_placement *p, const hl_graph *graph, const qn_target *target,
                       hl_error *err) {
    HL_TRY(qn_placement_start(p, graph, NULL, err));
    return qn_placement_settle(p, target, err);
}

hl_status hl_qnn_accepts(const hl_options *options, const hl_graph *graph, hl_error *err) {
    qn_target target;
    HL_TRY(qn_target_choose(options, &target, err));
    target.no_floats = NULL;
    qn_placement p;
    hl_status status = place(&p, graph, &target, err);
    if (status == HL_OK)
        status = qn_placement_check_whole(&p, err);
    qn_placement_release(&p);
    return status;
}

hl_status hl_qnn_explain(const hl_options *options, const hl_graph *graph,
                         hl_fallback_fn *falls_back, void *context, hl_error *err) {
    qn_target target;
    HL_TRY(qn_target_choose(options, &target, err));
    hl_kernel_names *kernels = hl_zeroed(graph->origins.count, sizeof *kernels);
    if (!kernels)
        return hl_fail_memory(err);
    qn_placement p;
    hl_status status = place(&p, graph, &target, err);
    if (status == HL_OK && strcmp(hl_option_text(options, HL_OPTION_FALLBACK), "cpu") == 0)
        status = qn_placement_check_whole(&p, err);
    if (status == HL_OK)
        qn_placement_describe(&p, kernels);
    for (uint32_t i = 0; status == HL_OK && i < graph->origins.count; i++)
        if (kernels[i].why_hvx && falls_back)
            falls_back(context, hl_origin_name(graph, i), hl_origin_op(graph, i),
                       kernels[i].why_hvx);
    qn_placement_release(&p);
    free(kernels);
    return status;
}
