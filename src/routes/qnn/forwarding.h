// A KV cache is stored to by rows, and then loaded. So that both fit in one QNN graph, the load is
// moved before the store, and the new rows are put into what it has loaded.
#ifndef HL_QNN_FORWARDING_H
#define HL_QNN_FORWARDING_H

#include "src/graph/graph.h"

// Gives for each load the store of rows that was the last to write to its group, and for every
// other node HL_NO_VALUE. The caller frees the array. Returns NULL if there is no memory.
hl_value *qn_find_row_stores(const hl_graph *graph);

// Where a load starts in a store's table, in bytes. Nothing else of `accesses` affects forwarding.
static inline int64_t qn_distance(const hl_access *accesses, const hl_node *store,
                                  const hl_node *load) {
    return (int64_t)accesses[load->access].offset - (int64_t)accesses[store->access].offset;
}

// Leaves a load as it is unless it lies in a dense table of its own type, from the start of a row.
hl_status qn_forward_rows(hl_graph *graph, const hl_access *accesses, hl_error *err);

#endif
