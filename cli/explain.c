// Says where each node of a model would run, and why. It starts no device.
#include <math.h>
#include <string.h>

#include "cli/model/bundle.h"
#include "cli/onnx/import.h"
#include "cli/onnx/session.h"
#include "cli/page/page.h"
#include "cli/placement.h"

enum { OP_COLUMNS = 22 };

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

static void print_findings(const hl_placement *f) {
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
    hl_print_contexts(f->contexts);
    if (*f->why_not_qnn.message)
        printf("\nroute=auto uses HVX, and not QNN: %s\n", f->why_not_qnn.message);
    putchar('\n');
    hl_print_bundles(stdout, f->bundles);
    printf("Nodes: %lld placed, %lld declined. Warnings: %zu.\n", f->placed, f->declined,
           json_array_size(f->warnings));
}

static int place_onnx(const char *path, const hl_options *options, const hl_shapes *shapes,
                      hl_ort *ort, hl_model *model, hl_placement *f) {
    const hl_onnx_observer observer = {.context = f,
                                       .place_only = true,
                                       .shapes = shapes->items,
                                       .shape_count = shapes->count,
                                       .placed = hl_placement_add,
                                       .warned = hl_placement_warn};
    HL_CLI_TRY(hl_ort_open(options, ort));
    ort->falls_back = hl_placement_fall_back;
    HL_CLI_TRY(hl_session_open(ort, path, options, &observer, model));
    ort->falls_back = NULL;
    // An EPContext model says more by the bundle that it holds.
    if (f->placed != 1 || f->declined != 0 ||
        strcmp(hl_text_of(json_array_get(f->nodes, 0), "op"), HL_CONTEXT_OP) != 0)
        return HL_EXIT_OK;
    hl_error why_not;
    hl_model_close(model);
    return hl_try_import(ort, path, options, shapes, model, &why_not);
}

static int place(const hl_arguments *arguments, const hl_shapes *shapes, hl_placement *f) {
    const char *path = *arguments->operands;
    hl_ort ort = {0};
    hl_model model = {0};
    int status = hl_is_bundle_file(path)
                     ? hl_model_load_bundle(path, &model)
                     : place_onnx(path, arguments->options, shapes, &ort, &model, f);
    if (status == HL_EXIT_OK)
        status = hl_apply_shapes(shapes, &model);
    if (status == HL_EXIT_OK && model.bundle)
        status = hl_place_bundle(&model, arguments->options, f);
    hl_model_close(&model);
    hl_ort_close(&ort);
    return status;
}

static int check_strict(const hl_placement *f) {
    for (size_t i = 0; i < json_array_size(f->nodes); i++) {
        const json_t *node = json_array_get(f->nodes, i);
        if (strcmp(hl_text_of(node, "route"), "cpu") == 0)
            return hl_complain(
                HL_EXIT_FAILED, "strict is set, and %s '%s' cannot run on the NPU: %s",
                hl_text_of(node, "op"), hl_text_of(node, "name"), hl_text_of(node, "reason"));
    }
    return HL_EXIT_OK;
}

static int show(const hl_arguments *arguments, const hl_placement *f, const char *report_path) {
    json_t *report = hl_placement_to_json(f);
    const hl_page page = {
        .command = "explain", .model = *arguments->operands, .report = report, .threshold = NAN};
    if (arguments->json)
        hl_print_json(json_incref(report));
    else
        print_findings(f);
    int status = HL_EXIT_OK;
    if (*report_path)
        status = hl_is_page(report_path) ? hl_write_page(report_path, &page)
                                         : hl_write_json_report(report_path, report);
    json_decref(report);
    return status;
}

static int run(const hl_arguments *arguments) {
    if (arguments->operands[1])
        return hl_complain(HL_EXIT_USAGE, "usage: hexlift explain [FLAG...] MODEL");
    char report_path[PATH_MAX];
    HL_CLI_TRY(hl_take_report_path(arguments->options, report_path));
    hl_placement f = hl_placement_create(arguments->options);
    hl_shapes shapes;
    int status = hl_read_shapes(arguments, &shapes);
    if (status == HL_EXIT_OK)
        status = place(arguments, &shapes, &f);
    if (status == HL_EXIT_OK)
        status = show(arguments, &f, report_path);
    if (status == HL_EXIT_OK && strcmp(hl_options_get(arguments->options, "strict"), "true") == 0)
        status = check_strict(&f);
    hl_free_shapes(&shapes);
    hl_placement_free(&f);
    return status;
}

static const hl_option_info flags[] = {HL_SHAPE_FLAG, {0}};

const hl_command hl_explain_command = {
    .name = "explain",
    .operands = "MODEL",
    .summary = "Say where each node of a model would run, and why. It needs no device.",
    .flags = flags,
    .takes_options = true,
    .takes_json = true,
    .run = run,
};
