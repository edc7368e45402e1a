#include "src/bundle/declined.h"

#include <stdlib.h>

#include "src/bundle/bundle.h"

static void release(const hl_declined_info *node) {
    free((void *)node->name);
    free((void *)node->op);
    free((void *)node->reason);
}

void hl_declined_release(hl_declined_nodes *nodes) {
    for (size_t i = 0; i < nodes->count; i++)
        release(&nodes->items[i]);
    free(nodes->items);
}

static char *copy(const char *text) {
    return strndup(text, hl_kept_length(text));
}

static hl_status add(hl_declined_nodes *nodes, const char *name, const char *op, const char *reason,
                     hl_error *err) {
    if (nodes->count == HL_MOST_ORIGINS)
        return hl_fail(err, HL_INVALID, "a bundle may name %d declined nodes at most",
                       HL_MOST_ORIGINS);
    const hl_declined_info node = {copy(name), copy(op), copy(reason)};
    if (node.name && node.op && node.reason && HL_PUSH(*nodes, &node))
        return HL_OK;
    release(&node);
    return hl_fail_memory(err);
}

hl_status hl_bundle_add_declined(hl_bundle *bundle, const char *name, const char *op,
                                 const char *reason, hl_error *err) {
    return add(&bundle->declined, name, op, reason, err);
}

const hl_declined_info *hl_bundle_declined(const hl_bundle *bundle, size_t index) {
    return index < bundle->declined.count ? &bundle->declined.items[index] : NULL;
}

void hl_put_declined(hl_writer *w, const hl_declined_nodes *nodes) {
    hl_put_var(w, nodes->count);
    for (size_t i = 0; i < nodes->count; i++) {
        hl_put_text(w, nodes->items[i].name);
        hl_put_text(w, nodes->items[i].op);
        hl_put_text(w, nodes->items[i].reason);
    }
}

hl_status hl_take_declined(hl_reader *r, hl_declined_nodes *nodes) {
    for (uint32_t left = hl_take_count(r, HL_MOST_ORIGINS, "nodes"); left > 0; left--) {
        hl_name name, op, reason;
        hl_take_text(r, &name);
        hl_take_text(r, &op);
        hl_take_text(r, &reason);
        HL_TRY(r->status);
        HL_TRY(add(nodes, name.text, op.text, reason.text, r->err));
    }
    return hl_take_end(r);
}
