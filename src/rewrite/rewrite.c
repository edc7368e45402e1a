#include "src/rewrite/rewrite.h"

hl_status hl_rewrite(hl_graph *graph, hl_error *err) {
    static const struct {
        const char *name;
        hl_status (*run)(hl_graph *, hl_error *);
    } passes[] = {
        {"folding constants", hl_fold_constants},
        {"sharing values", hl_share_values},
        {"pruning", hl_prune},
        {"fusing", hl_fuse},
        {"pruning", hl_prune},
    };
    for (size_t i = 0; i < HL_COUNT(passes); i++) {
        HL_TRY(passes[i].run(graph, err));
        HL_TRY(hl_graph_verify(graph, passes[i].name, err));
    }
    return HL_OK;
}
