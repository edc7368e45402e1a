#include "src/routes/route.h"

#include <stdio.h>

void hl_kernel_names_add(hl_kernel_names *names, const char *kernel) {
    const size_t length = strlen(names->text), added = strlen(kernel);
    for (const char *at = names->text; (at = strstr(at, kernel)); at++)
        if ((at == names->text || at[-1] == '+') && (at[added] == '+' || at[added] == '\0'))
            return;
    snprintf(names->text + length, sizeof names->text - length, "%s%s", length ? "+" : "", kernel);
}

hl_status hl_check_accepted(const hl_route *route, const hl_graph *graph, hl_error *err) {
    HL_TRY(hl_graph_status(graph, err));
    for (size_t i = 0; i < graph->nodes.count; i++) {
        const hl_status status = route->accepts(graph, &graph->nodes.items[i], err);
        if (status != HL_OK) {
            hl_blame(graph, graph->nodes.items[i].origin, err);
            return status;
        }
    }
    return HL_OK;
}

void hl_source_take(hl_source *source, void *to, size_t bytes) {
    if (source->data) {
        memcpy(to, source->data, bytes);
        source->data += bytes;
    } else {
        memset(to, source->value, bytes);
    }
}
