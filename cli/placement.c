#include "cli/placement.h"

hl_placement hl_placement_create(const hl_options *options) {
    hl_placement p = {.nodes = json_array(), .warnings = json_array(), .by_name = json_object()};
    p.route = hl_route_choose(options, &p.why_not_qnn);
    return p;
}

void hl_placement_free(hl_placement *placement) {
    json_decref(placement->nodes);
    json_decref(placement->by_name);
    json_decref(placement->warnings);
    json_decref(placement->contexts);
    json_decref(placement->bundles);
}

void hl_placement_add(void *context, const char *name, const char *op, const char *reason) {
    hl_placement *p = context;
    ++*(reason ? &p->declined : &p->placed);
    json_t *item =
        json_pack("{so so ss so?}", "name", hl_json_text(name), "op", hl_json_text(op), "route",
                  reason ? "cpu" : p->route, "reason", reason ? hl_json_text(reason) : NULL);
    json_object_set_nocheck(p->by_name, name, item);
    json_array_append_new(p->nodes, item);
}

void hl_placement_fall_back(void *context, const char *name, const char *op, const char *reason) {
    json_t *item = json_object_get(((hl_placement *)context)->by_name, name);
    json_object_set_new(item, "route", json_string("hvx"));
    json_object_set_new(item, "reason", hl_json_text(reason));
}

void hl_placement_warn(void *context, const char *name, const char *op, const char *reason) {
    json_array_append_new(((hl_placement *)context)->warnings,
                          json_pack("{so so so}", "name", hl_json_text(name), "op",
                                    hl_json_text(op), "warning", hl_json_text(reason)));
}

int hl_place_bundle(const hl_model *model, const hl_options *options, hl_placement *placement) {
    json_array_clear(placement->nodes);
    placement->placed = placement->declined = 0;
    const char *name, *op;
    for (size_t i = 0; hl_bundle_node(model->bundle, i, &name, &op); i++)
        hl_placement_add(placement, name, op, NULL);
    placement->contexts = hl_list_contexts(model->bundle);
    hl_options *routed = hl_copy_options(options);
    hl_error err;
    hl_options_set(routed, "route", placement->route, NULL);
    if (json_array_size(placement->contexts) > 0) {
        const hl_context_info *context = hl_bundle_find_context(model->bundle, routed, &err);
        placement->bundles =
            json_pack("[{so? so?}]", "context", context ? hl_json_text(context->soc) : NULL,
                      "reason", context ? NULL : hl_json_text(err.message));
    }
    const hl_status status =
        hl_bundle_explain(model->bundle, routed, hl_placement_fall_back, placement, &err);
    hl_options_destroy(routed);
    return status == HL_OK
               ? HL_EXIT_OK
               : hl_complain(HL_EXIT_FAILED, "%s would not run: %s", model->path, err.message);
}

json_t *hl_placement_to_json(const hl_placement *placement) {
    const hl_placement *p = placement;
    return json_pack("{ss so* sO sO sO* sO* s{sI sI}}", "route", p->route, "route_reason",
                     *p->why_not_qnn.message ? hl_json_text(p->why_not_qnn.message) : NULL, "nodes",
                     p->nodes, "warnings", p->warnings, "contexts", p->contexts, "bundles",
                     p->bundles, "totals", "placed", p->placed, "declined", p->declined);
}

json_t *hl_list_contexts(const hl_bundle *bundle) {
    json_t *contexts = json_array();
    const hl_context_info *context;
    for (size_t i = 0; (context = hl_bundle_context(bundle, i)); i++)
        json_array_append_new(
            contexts, json_pack("{so sI sI sb so sI}", "soc", hl_json_text(context->soc),
                                "hexagon_version", (json_int_t)context->hexagon_version, "vtcm_mib",
                                (json_int_t)context->vtcm_mib, "needs_fp16", context->needs_fp16,
                                "qnn_version", hl_json_text(context->qnn_version), "bytes",
                                (json_int_t)context->bytes));
    return contexts;
}

void hl_print_contexts(const json_t *contexts) {
    if (json_array_size(contexts) > 0)
        puts("\nQNN contexts, and what they need:\n"
             "Chip      Hexagon  VTCM MiB  FP16  Least QNN  Size");
    for (size_t i = 0; i < json_array_size(contexts); i++) {
        const json_t *context = json_array_get(contexts, i);
        hl_print_text(stdout, "%-9s v%-7lld %-9lld %-5s %-10s %s", hl_text_of(context, "soc"),
                      hl_count_of(context, "hexagon_version"), hl_count_of(context, "vtcm_mib"),
                      json_is_true(json_object_get(context, "needs_fp16")) ? "yes" : "no",
                      hl_text_of(context, "qnn_version"),
                      hl_describe_bytes((uint64_t)hl_count_of(context, "bytes")).text);
        putchar('\n');
    }
}
