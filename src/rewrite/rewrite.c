#include "src/rewrite/rewrite.h"

static const struct {
    const char *name;
    hl_pass *run;
} passes[] = {
    {"folding constants", hl_fold_constants},
    {"sharing values", hl_share_values},
    {"recognising functions", hl_recognize},
    {"sinking views", hl_sink_views},
    {"folding constants", hl_fold_constants},
    {"sharing values", hl_share_values},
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

hl_status hl_rewrite(hl_graph *graph, hl_error *err) {
    HL_TRY(hl_prune(graph, err));
    for (size_t i = 0; i < HL_COUNT(passes); i++) {
        HL_TRY(passes[i].run(graph, err));
        HL_TRY(hl_prune(graph, err));
        HL_TRY(hl_graph_verify(graph, passes[i].name, err));
    }
    return HL_OK;
}
