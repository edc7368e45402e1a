// The report for people: placed nodes by op and kernel, then each node that was left, and why.
#include <stdlib.h>
#include <string.h>

#include "cli/cli.h"

enum { MOST_DECLINED_SHOWN = 20, LEAST_OP_WIDTH = 21, MOST_OP_WIDTH = 48 };

static bool is_declined(const json_t *node) {
    return strcmp(hl_text_of(node, "route"), "cpu") == 0;
}

// Sums the placed nodes into an object of ops, each an object of kernels.
static json_t *group_placed(const json_t *nodes) {
    json_t *ops = json_object();
    for (size_t i = 0; i < json_array_size(nodes); i++) {
        const json_t *node = json_array_get(nodes, i);
        if (is_declined(node))
            continue;
        if (!json_object_get(ops, hl_text_of(node, "op")))
            json_object_set_new(ops, hl_text_of(node, "op"), json_object());
        json_t *kernels = json_object_get(ops, hl_text_of(node, "op"));
        const json_t *old = json_object_get(kernels, hl_text_of(node, "kernel"));
        json_object_set_new(kernels, hl_text_of(node, "kernel"),
                            json_pack("{sI sI sI}", "nodes", hl_count_of(old, "nodes") + 1, "macs",
                                      hl_count_of(old, "macs") + hl_count_of(node, "macs"),
                                      "packets",
                                      hl_count_of(old, "packets") + hl_count_of(node, "packets")));
    }
    return ops;
}

static void print_placed(FILE *out, const json_t *nodes, json_int_t all_packets) {
    json_t *ops = group_placed(nodes), *kernels, *sums;
    const char *op, *kernel;
    int width = LEAST_OP_WIDTH;
    json_object_foreach (ops, op, kernels) {
        const int length = (int)strnlen(op, MOST_OP_WIDTH);
        width = length > width ? length : width;
    }
    fprintf(out, "%-*s %6s %15s %14s %6s  %s\n", width, "Op", "Nodes", "MACs", "Packets", "Share",
            "Kernel");
    json_object_foreach (ops, op, kernels) {
        json_object_foreach (kernels, kernel, sums) {
            hl_print_text(out, "%-*s", width, op);
            fprintf(out, " %6lld %15lld", hl_count_of(sums, "nodes"), hl_count_of(sums, "macs"));
            if (all_packets > 0)
                fprintf(out, " %14lld %5.1f%%  ", hl_count_of(sums, "packets"),
                        100.0 * (double)hl_count_of(sums, "packets") / (double)all_packets);
            else
                fprintf(out, " %14s %6s  ", "-", "-");
            hl_print_text(out, "%s", kernel);
            fputc('\n', out);
        }
    }
    json_decref(ops);
}

static void print_left(FILE *out, const json_t *nodes, const char *route, const char *place) {
    int shown = 0;
    for (size_t i = 0; i < json_array_size(nodes); i++) {
        const json_t *node = json_array_get(nodes, i);
        if (strcmp(hl_text_of(node, "route"), route) != 0 || !*hl_text_of(node, "reason") ||
            shown++ >= MOST_DECLINED_SHOWN)
            continue;
        if (shown == 1)
            fprintf(out, "\nLeft to %s:\n", place);
        hl_print_text(out, "  %s '%s': %s", hl_text_of(node, "op"), hl_text_of(node, "name"),
                      hl_text_of(node, "reason"));
        fputc('\n', out);
    }
    if (shown > MOST_DECLINED_SHOWN)
        fprintf(out, "  and %d more, which --json or --report FILE lists\n",
                shown - MOST_DECLINED_SHOWN);
}

void hl_print_bundles(FILE *out, const json_t *bundles) {
    for (size_t i = 0; i < json_array_size(bundles); i++) {
        const json_t *bundle = json_array_get(bundles, i);
        if (*hl_text_of(bundle, "context"))
            hl_print_text(out, "The bundle's context for %s is used.",
                          hl_text_of(bundle, "context"));
        else
            hl_print_text(out, "The bundle's portable graph is used: %s",
                          hl_text_of(bundle, "reason"));
        fputs("\n\n", out);
    }
}

void hl_print_report(FILE *out, const json_t *report) {
    const json_t *nodes = json_object_get(report, "nodes"),
                 *totals = json_object_get(report, "totals");
    const bool emulated = json_is_true(json_object_get(report, "emulated"));
    fprintf(out, "\nhexlift report: route %s on %s%s\n\n", hl_text_of(report, "route"),
            emulated ? "emulated " : "", hl_text_of(report, "soc"));
    if (*hl_text_of(report, "route_reason")) {
        hl_print_text(out, "QNN is not in use: %s", hl_text_of(report, "route_reason"));
        fputs("\n\n", out);
    }
    hl_print_bundles(out, json_object_get(report, "bundles"));
    print_placed(out, nodes, hl_count_of(totals, "packets"));
    print_left(out, nodes, "hvx", "HVX");
    print_left(out, nodes, "cpu", "the CPU");
    fprintf(out, "\nNodes: %lld placed, %lld declined. Runs: %lld. Plans: %lld.",
            hl_count_of(totals, "placed"), hl_count_of(totals, "declined"),
            hl_count_of(totals, "runs"), hl_count_of(totals, "plans"));
    if (json_object_get(totals, "rpc_calls"))
        fprintf(out, " FastRPC calls: %lld.", hl_count_of(totals, "rpc_calls"));
    if (json_object_get(totals, "qnn_graphs"))
        fprintf(out, "\nQNN graphs: %lld, of which %lld compiled now. Their runs: %lld.",
                hl_count_of(totals, "qnn_graphs"), hl_count_of(totals, "qnn_compiles"),
                hl_count_of(totals, "qnn_runs"));
    fprintf(out, "\n%s", emulated ? HL_EMULATION_NOTE "\n" : "");
}
