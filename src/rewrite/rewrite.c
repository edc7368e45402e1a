#include "src/rewrite/rewrite.h"

static const hl_named_pass for_hvx[] = {
    {"folding constants", hl_fold_constants},
    {"sharing values", hl_share_values},
    {"recognising functions", hl_recognize},
    {"sinking views", hl_sink_views},
    {"absorbing scales", hl_absorb_scales},
    {"folding constants", hl_fold_constants},
    {"sharing values", hl_share_values},
    {"narrowing top-k", hl_narrow_top_k},
    {"fusing", hl_fuse},
    {"fusing attention", hl_fuse_attention},
    {"fusing quantised ops", hl_fuse_quantized},
    {"tabulating", hl_tabulate},
    {"adapting convolutions", hl_adapt_convs},
    {"balancing matmuls", hl_balance_matmuls},
    {"merging axes", hl_merge_axes},
    {"folding constants", hl_fold_constants},
    {"sharing values", hl_share_values},
};

hl_status hl_run_passes(hl_graph *graph, const hl_named_pass *passes, size_t count, hl_error *err) {
    HL_TRY(hl_prune(graph, err));
    for (size_t i = 0; i < count; i++) {
        HL_TRY(passes[i].run(graph, err));
        HL_TRY(hl_prune(graph, err));
        HL_TRY(hl_graph_verify(graph, passes[i].name, err));
    }
    return HL_OK;
}

hl_status hl_rewrite(hl_graph *graph, hl_error *err) {
    return hl_run_passes(graph, for_hvx, HL_COUNT(for_hvx), err);
}
