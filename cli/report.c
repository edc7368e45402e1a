// The report for people: placed nodes by op and kernel, then each declined node with its reason.
#include <stdlib.h>
#include <string.h>

#include "cli/cli.h"

enum { MOST_DECLINED_SHOWN = 20 };

static const char *text_of(const json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

static json_int_t count_of(const json_t *object, const char *key) {
    return json_integer_value(json_object_get(object, key));
}

// Names come from the user's model, and must not drive the terminal.
static void print_text(FILE *out, const char *text, int width) {
    for (; *text || width > 0; width--, text += *text != '\0')
        fputc(!*text ? ' ' : (unsigned char)*text < ' ' || *text == 0x7f ? '?' : *text, out);
}

static bool is_declined(const json_t *node) {
    return strcmp(text_of(node, "route"), "cpu") == 0;
}

// Sums the placed nodes into an object of ops, each an object of kernels.
static json_t *group_placed(const json_t *nodes) {
    json_t *ops = json_object();
    for (size_t i = 0; i < json_array_size(nodes); i++) {
        const json_t *node = json_array_get(nodes, i);
        if (is_declined(node))
            continue;
        if (!json_object_get(ops, text_of(node, "op")))
            json_object_set_new(ops, text_of(node, "op"), json_object());
        json_t *kernels = json_object_get(ops, text_of(node, "op"));
        const json_t *old = json_object_get(kernels, text_of(node, "kernel"));
        json_object_set_new(kernels, text_of(node, "kernel"),
                            json_pack("{sI sI sI}", "nodes", count_of(old, "nodes") + 1, "macs",
                                      count_of(old, "macs") + count_of(node, "macs"), "packets",
                                      count_of(old, "packets") + count_of(node, "packets")));
    }
    return ops;
}

static void print_placed(FILE *out, const json_t *nodes, json_int_t all_packets) {
    json_t *ops = group_placed(nodes), *kernels, *sums;
    const char *op, *kernel;
    fprintf(out, "%-15s %6s %15s %14s %6s  %s\n", "Op", "Nodes", "MACs", "Packets", "Share",
            "Kernel");
    json_object_foreach (ops, op, kernels) {
        json_object_foreach (kernels, kernel, sums) {
            print_text(out, op, 15);
            fprintf(out, " %6lld %15lld", count_of(sums, "nodes"), count_of(sums, "macs"));
            if (all_packets > 0)
                fprintf(out, " %14lld %5.1f%%  ", count_of(sums, "packets"),
                        100.0 * (double)count_of(sums, "packets") / (double)all_packets);
            else
                fprintf(out, " %14s %6s  ", "-", "-");
            print_text(out, kernel, 0);
            fputc('\n', out);
        }
    }
    json_decref(ops);
}

static void print_declined(FILE *out, const json_t *nodes) {
    int shown = 0;
    for (size_t i = 0; i < json_array_size(nodes); i++) {
        const json_t *node = json_array_get(nodes, i);
        if (!is_declined(node) || shown++ >= MOST_DECLINED_SHOWN)
            continue;
        const char *const parts[] = {text_of(node, "op"), " '", text_of(node, "name"),
                                     "': ", text_of(node, "reason")};
        fputs(shown == 1 ? "\nLeft to the CPU:\n  " : "  ", out);
        for (size_t j = 0; j < sizeof parts / sizeof *parts; j++)
            print_text(out, parts[j], 0);
        fputc('\n', out);
    }
    if (shown > MOST_DECLINED_SHOWN)
        fprintf(out, "  and %d more, which --json or --report FILE lists\n",
                shown - MOST_DECLINED_SHOWN);
}

void hl_print_report(FILE *out, const json_t *report) {
    const json_t *nodes = json_object_get(report, "nodes"),
                 *totals = json_object_get(report, "totals");
    const bool emulated = json_is_true(json_object_get(report, "emulated"));
    fprintf(out, "\nhexlift report: route %s on %s%s\n\n", text_of(report, "route"),
            emulated ? "emulated " : "", text_of(report, "soc"));
    print_placed(out, nodes, count_of(totals, "packets"));
    print_declined(out, nodes);
    fprintf(out, "\nNodes: %lld placed, %lld declined. Runs: %lld. Plans: %lld.",
            count_of(totals, "placed"), count_of(totals, "declined"), count_of(totals, "runs"),
            count_of(totals, "plans"));
    if (json_object_get(totals, "rpc_calls"))
        fprintf(out, " FastRPC calls: %lld.", count_of(totals, "rpc_calls"));
    fprintf(out, "\n%s", emulated ? HL_EMULATION_NOTE "\n" : "");
}
