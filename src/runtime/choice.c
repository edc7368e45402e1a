// Which route runs a graph, and whether it can.
#include "src/base/log.h"
#include "src/base/options.h"
#include "src/routes/qnn/qnn.h"
#include "src/runtime/backend.h"

// Where no libraries have been looked for, auto stands for the route that needs none.
static const hl_route *find_route(const char *name) {
    static const hl_route *const routes[] = {&hl_route_hvx, &hl_route_qnn, &hl_route_reference};
    for (size_t i = 0; i < HL_COUNT(routes); i++)
        if (strcmp(name, routes[i]->name) == 0)
            return routes[i];
    return strcmp(name, "auto") == 0 ? &hl_route_hvx : NULL;
}

static const hl_route *route_of(const hl_options *options) {
    return find_route(hl_option_text(options, HL_OPTION_ROUTE));
}

static hl_status open_as(hl_backend *backend, const hl_route *route, const hl_options *options,
                         hl_error *err) {
    HL_TRY(route->open(options, &backend->info, &backend->report.counts, &backend->device, err));
    backend->route = route;
    backend->info.route = route->name;
    return HL_OK;
}

hl_status hl_open_route(hl_backend *backend, const hl_options *options, hl_error *err) {
    if (!hl_option_is(options, HL_OPTION_ROUTE, "auto"))
        return open_as(backend, route_of(options), options, err);
    const hl_status status = open_as(backend, &hl_route_qnn, options, &backend->why_not_qnn);
    if (status == HL_OK || status == HL_INVALID)
        return status == HL_OK ? HL_OK : hl_fail(err, status, "%s", backend->why_not_qnn.message);
    hl_log(backend->log_level, HL_LOG_WARNING,
           "route=auto uses HVX, and not QNN (route=hvx does so with no warning): %s",
           backend->why_not_qnn.message);
    HL_TRY(open_as(backend, &hl_route_hvx, options, err));
    backend->info.route_reason = backend->why_not_qnn.message;
    return HL_OK;
}

const char *hl_route_choose(const hl_options *options, hl_error *why) {
    hl_backend_info info;
    hl_counts counts = {0};
    void *device;
    hl_error_set(why, "%s", "");
    if (!hl_option_is(options, HL_OPTION_ROUTE, "auto") ||
        hl_route_qnn.open(options, &info, &counts, &device, why) != HL_OK)
        return route_of(options)->name;
    hl_route_qnn.close(device);
    hl_error_set(why, "%s", ""); // A call that succeeds may leave any message.
    return hl_route_qnn.name;
}

hl_status hl_options_accept(const hl_options *options, const hl_graph *graph, hl_error *err) {
    const hl_route *route = route_of(options);
    HL_TRY(hl_check_accepted(route, graph, err));
    return route == &hl_route_qnn && hl_option_is(options, HL_OPTION_FALLBACK, "cpu")
               ? hl_qnn_accepts(options, graph, err)
               : HL_OK;
}

hl_status hl_route_accepts(const char *route, const hl_graph *graph, hl_error *err) {
    if (!find_route(route))
        return hl_fail(err, HL_INVALID, "there is no route '%.64s'; use one of %s", route,
                       hl_option_at(HL_OPTION_ROUTE)->values);
    HL_TRY(hl_check_accepted(find_route(route), graph, err));
    if (find_route(route) != &hl_route_qnn)
        return HL_OK;
    hl_options *defaults;
    HL_TRY(hl_options_create(&defaults, err));
    const hl_status status = hl_qnn_accepts(defaults, graph, err);
    hl_options_destroy(defaults);
    return status;
}

hl_status hl_options_explain(const hl_options *options, const hl_graph *graph,
                             hl_fallback_fn *falls_back, void *context, hl_error *err) {
    HL_TRY(hl_check_accepted(route_of(options), graph, err));
    return route_of(options) == &hl_route_qnn
               ? hl_qnn_explain(options, graph, falls_back, context, err)
               : HL_OK;
}
