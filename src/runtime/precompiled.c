// Checking what a caller says of a precompiled graph.
#include "src/runtime/precompiled.h"

#include "src/base/options.h"

void hl_precompiled_blame(const hl_precompiled *precompiled, hl_error *err) {
    hl_error_prefix(err, "%.64s '%.200s'", precompiled->op, precompiled->name);
}

static hl_status check_route(const char *route, const char *why_not_qnn, hl_error *err) {
    if (strcmp(route, hl_route_qnn.name) == 0)
        return HL_OK;
    if (why_not_qnn)
        return hl_fail(err, HL_UNAVAILABLE, "only QNN can run what QNN has compiled, and %s",
                       why_not_qnn);
    return hl_fail(err, HL_UNSUPPORTED,
                   "only QNN can run what QNN has compiled, and the route is %s; set route to qnn, "
                   "or give hexlift the model that it was compiled from",
                   route);
}

static hl_status check_names(const hl_precompiled *precompiled, hl_error *err) {
    return precompiled->name && precompiled->op
               ? HL_OK
               : hl_fail(err, HL_INVALID, "a precompiled graph needs a name and an op");
}

hl_status hl_options_accept_precompiled(const hl_options *options, const hl_precompiled *graph,
                                        hl_error *err) {
    HL_TRY(check_names(graph, err));
    hl_error why = {""};
    hl_chip chip;
    hl_chip_source source;
    const char *route = hl_route_choose(options, &why);
    hl_status status = check_route(route, *why.message ? why.message : NULL, err);
    if (status == HL_OK)
        status = hl_chip_detect(options, &chip, &source, err);
    if (status == HL_OK)
        status = hl_precompiled_fits(graph, &chip, err);
    if (status != HL_OK)
        hl_precompiled_blame(graph, err);
    return status;
}

static hl_status add_ports(hl_graph *graph, const hl_precompiled_port *ports, size_t count,
                           hl_error *err) {
    for (size_t i = 0; i < count; i++) {
        const hl_precompiled_port *port = &ports[i];
        if (!port->name || !*port->name)
            return hl_fail(err, HL_INVALID, "a port has no name; give the one in the context");
        const hl_value load = hl_graph_load(graph, &port->memory);
        if (load == HL_NO_VALUE)
            return HL_OK; // The graph has the error.
        const hl_type type = port->memory.shape.type;
        if (hl_is_blocked(type) || !hl_is_dense_access(&graph->nodes.items[load]))
            return hl_fail(err, HL_INVALID, "'%.200s' has gaps or blocks; give it dense memory",
                           port->name);
        if (type == HL_BF16)
            return hl_fail(err, HL_INVALID, "'%.200s' is bf16, which QNN lacks; use f16 or f32",
                           port->name);
    }
    return HL_OK;
}

static hl_status check_overlaps(const hl_graph *graph, const hl_precompiled *precompiled,
                                hl_error *err) {
    const hl_access *all = graph->accesses.items;
    for (size_t i = precompiled->input_count; i < graph->accesses.count; i++)
        for (size_t j = 0; j < i; j++)
            if (all[i].buffer == all[j].buffer && all[i].offset < all[j].offset + all[j].bytes &&
                all[j].offset < all[i].offset + all[i].bytes)
                return hl_fail(
                    err, HL_INVALID,
                    "the output '%.200s' overlaps another port; give it memory of its own",
                    precompiled->outputs[i - precompiled->input_count].name);
    return HL_OK;
}

static hl_status fill(hl_graph *graph, const hl_backend_info *info, const hl_precompiled *p,
                      hl_error *err) {
    HL_TRY(check_route(info->route, info->route_reason, err));
    if (p->output_count == 0)
        return hl_fail(err, HL_INVALID, "it has no output; list all that the context has");
    hl_graph_origin(graph, p->name, p->op);
    HL_TRY(add_ports(graph, p->inputs, p->input_count, err));
    HL_TRY(add_ports(graph, p->outputs, p->output_count, err));
    return check_overlaps(graph, p, err);
}

hl_status hl_precompiled_stand_in(const hl_backend_info *info, const hl_precompiled *precompiled,
                                  hl_graph **out_graph, hl_error *err) {
    *out_graph = NULL;
    HL_TRY(check_names(precompiled, err));
    HL_TRY(hl_graph_create(out_graph, err));
    const hl_status status = fill(*out_graph, info, precompiled, err);
    if (status == HL_OK)
        return hl_graph_status(*out_graph, err);
    hl_precompiled_blame(precompiled, err);
    return status;
}
