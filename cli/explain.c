// Says where each node of an ONNX model would run, and why. It starts no device.
#include <string.h>

#include "cli/onnx/settings.h"

enum { OP_COLUMNS = 22 };

typedef struct findings {
    const char *route;
    hl_error why_not_qnn;
    json_t *nodes, *warnings;
    json_t *by_name; // The same nodes.
    json_int_t placed, declined;
} findings;

static void on_placed(void *context, const char *node, const char *op, const char *reason) {
    findings *f = context;
    ++*(reason ? &f->declined : &f->placed);
    json_t *item =
        json_pack("{so so ss so?}", "name", hl_json_text(node), "op", hl_json_text(op), "route",
                  reason ? "cpu" : f->route, "reason", reason ? hl_json_text(reason) : NULL);
    json_object_set_nocheck(f->by_name, node, item);
    json_array_append_new(f->nodes, item);
}

static void on_fallback(void *context, const char *node, const char *op, const char *reason) {
    json_t *item = json_object_get(((findings *)context)->by_name, node);
    json_object_set_new(item, "route", json_string("hvx"));
    json_object_set_new(item, "reason", hl_json_text(reason));
}

static void on_warned(void *context, const char *node, const char *op, const char *warning) {
    const findings *f = context;
    json_array_append_new(f->warnings,
                          json_pack("{so so so}", "name", hl_json_text(node), "op",
                                    hl_json_text(op), "warning", hl_json_text(warning)));
}

// Lists the items that have text under `key`, and this route, which is empty for a warning.
static void print_remarks(const char *heading, const json_t *items, const char *key,
                          const char *route) {
    for (size_t i = 0, shown = 0; i < json_array_size(items); i++) {
        const json_t *item = json_array_get(items, i);
        if (!*hl_text_of(item, key) || strcmp(hl_text_of(item, "route"), route) != 0)
            continue;
        if (shown++ == 0)
            printf("\n%s:\n", heading);
        hl_print_text(stdout, "  %s '%s': %s", hl_text_of(item, "op"), hl_text_of(item, "name"),
                      hl_text_of(item, key));
        putchar('\n');
    }
}

static void print_findings(const findings *f) {
    printf("%-10s%-*s %s\n", "Route", OP_COLUMNS, "Op", "Node");
    for (size_t i = 0; i < json_array_size(f->nodes); i++) {
        const json_t *node = json_array_get(f->nodes, i);
        hl_print_text(stdout, "%-10s%-*s %s", hl_text_of(node, "route"), OP_COLUMNS,
                      hl_text_of(node, "op"), hl_text_of(node, "name"));
        putchar('\n');
    }
    print_remarks("Left to HVX", f->nodes, "reason", "hvx");
    print_remarks("Left to the CPU", f->nodes, "reason", "cpu");
    print_remarks("Warnings", f->warnings, "warning", "");
    if (*f->why_not_qnn.message)
        printf("\nroute=auto uses HVX, and not QNN: %s\n", f->why_not_qnn.message);
    printf("\nNodes: %lld placed, %lld declined. Warnings: %zu.\n", f->placed, f->declined,
           json_array_size(f->warnings));
}

static int place(const hl_arguments *arguments, const hl_shapes *shapes, findings *f) {
    const hl_onnx_observer observer = {.context = f,
                                       .place_only = true,
                                       .shapes = shapes->items,
                                       .shape_count = shapes->count,
                                       .placed = on_placed,
                                       .warned = on_warned};
    hl_ort ort;
    hl_model model = {0};
    int status = hl_ort_open(arguments->options, &ort);
    ort.falls_back = on_fallback;
    f->route = hl_route_choose(arguments->options, &f->why_not_qnn);
    if (status == HL_EXIT_OK)
        status = hl_model_open(&ort, *arguments->operands, arguments->options, &observer, &model);
    if (status == HL_EXIT_OK)
        status = hl_apply_shapes(shapes, &model);
    hl_model_close(&model);
    hl_ort_close(&ort);
    return status;
}

static int check_strict(const findings *f) {
    for (size_t i = 0; i < json_array_size(f->nodes); i++) {
        const json_t *node = json_array_get(f->nodes, i);
        if (strcmp(hl_text_of(node, "route"), "cpu") == 0)
            return hl_complain(
                HL_EXIT_FAILED, "strict is set, and %s '%s' cannot run on the NPU: %s",
                hl_text_of(node, "op"), hl_text_of(node, "name"), hl_text_of(node, "reason"));
    }
    return HL_EXIT_OK;
}

static int run(const hl_arguments *arguments) {
    if (arguments->operands[1])
        return hl_complain(HL_EXIT_USAGE, "usage: hexlift explain [FLAG...] MODEL");
    findings f = {.nodes = json_array(), .warnings = json_array(), .by_name = json_object()};
    hl_shapes shapes;
    int status = hl_read_shapes(arguments, &shapes);
    if (status == HL_EXIT_OK)
        status = place(arguments, &shapes, &f);
    if (status == HL_EXIT_OK && arguments->json)
        hl_print_json(json_pack("{ss so* sO sO s{sI sI}}", "route", f.route, "route_reason",
                                *f.why_not_qnn.message ? hl_json_text(f.why_not_qnn.message) : NULL,
                                "nodes", f.nodes, "warnings", f.warnings, "totals", "placed",
                                f.placed, "declined", f.declined));
    else if (status == HL_EXIT_OK)
        print_findings(&f);
    if (status == HL_EXIT_OK && strcmp(hl_options_get(arguments->options, "strict"), "true") == 0)
        status = check_strict(&f);
    hl_free_shapes(&shapes);
    json_decref(f.nodes);
    json_decref(f.by_name);
    json_decref(f.warnings);
    return status;
}

static const hl_option_info flags[] = {HL_SHAPE_FLAG, {0}};

const hl_command hl_explain_command = {
    .name = "explain",
    .operands = "MODEL",
    .summary = "Say where each node of an ONNX model would run, and why. It needs no device.",
    .flags = flags,
    .takes_options = true,
    .takes_json = true,
    .run = run,
};
