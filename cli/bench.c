// docs/performance.md gives the method, and where the peer's figures and the limits come from.
#include <string.h>

#include "cli/cli.h"
#include "cli/harness/harness.h"

typedef struct bench {
    const hl_arguments *arguments;
    hl_backend *subject, *reference;
    json_t *rows;
    bool has_heading, missed;
} bench;

static double figure_of(const hl_benchmark *b, const hl_case_result *result) {
    if (result->packets == 0)
        return 0;
    const int64_t elements = b->elements > 0 ? b->elements : b->c.rows * b->c.length;
    return b->macs ? (double)result->macs / (double)result->packets
                   : (double)result->packets * 1024 / (double)elements;
}

static json_t *figure_json(double figure) {
    return figure > 0 ? json_real(figure) : json_null();
}

static void print_figure(double figure, int width, int decimals) {
    if (figure > 0)
        printf(" %*.*f", width, decimals, figure);
    else
        printf(" %*s", width, "-");
}

static void print_heading(bool macs) {
    printf("\n%-40s %8s %8s %8s %8s %10s %9s\n",
           macs ? "MACs per packet" : "Packets per 1024 elements", "hexlift", "peer", "goal",
           "limit", "packets", "ms");
}

static void print_row(const hl_benchmark *b, const hl_case_result *result, bool missed) {
    printf("%-40s", b->name);
    for (int i = 0; i < 4; i++)
        print_figure((double[]){figure_of(b, result), b->peer, b->goal, b->limit}[i], 8, b->macs);
    print_figure((double)result->packets, 10, 0);
    printf(" %9.2f%s\n", result->seconds * 1e3, missed ? "  below the goal" : "");
}

static json_t *row_json(const hl_benchmark *b, const hl_case_result *result) {
    return json_pack("{ss ss so so so so sI so sf}", "name", b->name, "unit",
                     b->macs ? "macs_per_packet" : "packets_per_1024", "value",
                     figure_json(figure_of(b, result)), "peer", figure_json(b->peer), "goal",
                     figure_json(b->goal), "limit", figure_json(b->limit), "macs",
                     (json_int_t)result->macs, "packets",
                     result->packets > 0 ? json_integer((json_int_t)result->packets) : json_null(),
                     "seconds", result->seconds);
}

static int run_one(bench *all, const hl_case_op *op, const hl_benchmark *b) {
    hl_case c = b->c;
    c.op = op;
    hl_case_result result;
    hl_error err;
    if (hl_case_check(&c, all->arguments->seed, true, all->subject, all->reference, &result,
                      &err) != HL_OK)
        return hl_complain(HL_EXIT_FAILED, "%s: %s", b->name, err.message);
    const double figure = figure_of(b, &result);
    const bool missed = result.packets > 0 && hl_backend_describe(all->subject)->threads == 1 &&
                        b->goal > 0 && (b->macs ? figure < b->goal : figure > b->goal);
    if (!all->arguments->json && !all->has_heading)
        print_heading(b->macs);
    if (!all->arguments->json)
        print_row(b, &result, missed);
    all->has_heading = true;
    all->missed |= missed;
    json_array_append_new(all->rows, row_json(b, &result));
    return HL_EXIT_OK;
}

// Runs the benchmarks that have one unit.
static int run_table(bench *all, bool macs) {
    all->has_heading = false;
    for (size_t i = 0; hl_case_op_at(i); i++) {
        const hl_case_op *op = hl_case_op_at(i);
        for (const hl_benchmark *b = op->benchmarks; b && b->name; b++)
            if (b->macs == macs && hl_op_picked(all->arguments, op->name) &&
                run_one(all, op, b) != HL_EXIT_OK)
                return HL_EXIT_FAILED;
    }
    return HL_EXIT_OK;
}

static int run_all(const hl_arguments *arguments, hl_backend *subject, hl_backend *reference,
                   json_t *rows) {
    bench all = {.arguments = arguments, .subject = subject, .reference = reference, .rows = rows};
    const bool ran = run_table(&all, true) == HL_EXIT_OK && run_table(&all, false) == HL_EXIT_OK;
    return ran && !all.missed ? HL_EXIT_OK : HL_EXIT_FAILED;
}

static int measure(const hl_arguments *arguments, hl_backend *subject, hl_backend *reference) {
    const hl_backend_info *info = hl_backend_describe(subject);
    json_t *rows = json_array();
    if (!arguments->json)
        printf("hexlift %s on %s\n", hl_version(), info->description);
    const int status = run_all(arguments, subject, reference, rows);
    if (arguments->json)
        hl_print_json(json_pack("{ss ss sb si sO}", "route", info->route, "soc", info->soc,
                                "emulated", info->emulated, "threads", (int)info->threads,
                                "kernels", rows));
    else
        printf("\nMatmuls have N = K = 2048, and include quantising the activations. The cache and "
               "attention have\n"
               "1024 keys of 64 channels. The peer is ggml-hexagon 1.1.1's HVX kernels on v79, "
               "without its\n"
               "matrix unit and DMA. The limit is what the instruction slots allow.\n%s",
               info->emulated ? HL_EMULATION_NOTE " Times are QEMU's.\n" : "");
    json_decref(rows);
    return status;
}

static int run(const hl_arguments *arguments) {
    hl_backend *subject = NULL, *reference = NULL;
    hl_error err;
    if (strcmp(hl_options_get(arguments->options, "threads"), "0") == 0)
        hl_options_set(arguments->options, "threads", "1", NULL);
    int status = hl_check_op_names(arguments);
    if (status == HL_EXIT_OK)
        status = hl_open_backend(arguments->options, &subject);
    if (status == HL_EXIT_OK)
        status = hl_open_reference(&reference, &err) == HL_OK
                     ? measure(arguments, subject, reference)
                     : hl_complain(HL_EXIT_FAILED, "%s", err.message);
    hl_backend_destroy(reference);
    hl_backend_destroy(subject);
    return status;
}

const hl_command hl_bench_command = {
    .name = "bench",
    .summary =
        "Measure each kernel, or those of some ops, on one thread unless --threads says otherwise.",
    .operands = "[OP...]",
    .takes_options = true,
    .takes_json = true,
    .takes_seed = true,
    .run = run,
};
