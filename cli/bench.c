// docs/performance.md gives the method, and where the peer's figures and the limits come from.
#include <string.h>

#include "cli/cli.h"
#include "cli/harness/harness.h"

// Figures are MACs per packet, or for a kernel with no MACs, packets per 1024 elements. 0 is none.
typedef struct benchmark {
    const char *name;
    hl_case c;
    double peer, goal, limit;
} benchmark;

#define PRODUCT(op, type, rows, length, columns, flags) \
    {HL_CASE_##op, HL_##type, rows, length, columns, 1, flags, HL_DATA_TYPICAL}
#define ROWS(op, type, rows, length, flags) \
    {HL_CASE_##op, HL_##type, rows, length, 0, 0, flags, HL_DATA_TYPICAL}

static const benchmark benchmarks[] = {
    {"matmul Q4_0, 1 row", PRODUCT(MATMUL, Q4_0, 1, 2048, 2048, 0), 67, 150, 215},
    {"matmul Q4_0, 32 rows", PRODUCT(MATMUL, Q4_0, 32, 2048, 2048, 0), 77, 170, 215},
    {"matmul Q8_0, 1 row", PRODUCT(MATMUL, Q8_0, 1, 2048, 2048, 0), 54, 100, 120},
    {"matmul Q8_0, 32 rows", PRODUCT(MATMUL, Q8_0, 32, 2048, 2048, 0), 72, 170, 215},
    {"matmul F16, 1 row", PRODUCT(MATMUL, F16, 1, 2048, 2048, 0), 32, 0, 64},
    {"matmul F16, 32 rows", PRODUCT(MATMUL, F16, 32, 2048, 2048, 0), 44, 0, 128},
    {"matmul F16 cache, 1 row", PRODUCT(MATMUL, F16, 1, 64, 1024, HL_CASE_OTHER), 0, 0, 64},
    {"attention, 1 query", PRODUCT(ATTENTION, F16, 1, 64, 1024, HL_CASE_EXTRA), 10.6, 11, 0},
    {"attention, 512 queries", PRODUCT(ATTENTION, F16, 512, 64, 1024, 0), 0, 0, 0},
    {"add", ROWS(ADD, F32, 8, 2048, 0), 82, 0, 64},
    {"mul", ROWS(MUL, F32, 8, 2048, 0), 82, 0, 64},
    {"div", ROWS(DIV, F32, 8, 2048, 0), 0, 0, 64},
    {"silu", ROWS(SILU, F32, 8, 2048, 0), 0, 0, 32},
    {"swiglu", ROWS(SWIGLU, F32, 8, 2048, 0), 1097, 0, 64},
    {"sin", ROWS(SIN, F32, 8, 2048, 0), 0, 0, 32},
    {"rms_norm", ROWS(RMS_NORM, F32, 8, 2048, 0), 228, 0, 64},
    {"softmax", ROWS(SOFTMAX, F32, 8, 2048, 0), 1951, 0, 96},
    {"rope, head 128", ROWS(ROPE, F32, 128, 128, 0), 249, 0, 96},
    {"convert F32 to F16", ROWS(STORE_FROM_F32, F16, 8, 2048, 0), 0, 0, 32},
    {"convert F16 to F32", ROWS(LOAD_AS_F32, F16, 8, 2048, 0), 0, 0, 32},
    {"convert Q8_0 to F32", ROWS(LOAD_AS_F32, Q8_0, 8, 2048, 0), 0, 0, 32},
    {"copy", ROWS(LOAD_AS_F32, F32, 8, 2048, 0), 0, 0, 32},
    {"gather_rows", ROWS(GATHER_ROWS, F32, 8, 2048, 0), 0, 0, 32},
    {"store_rows to F16", ROWS(STORE_ROWS, F16, 8, 2048, 0), 0, 0, 32},
};

static double figure_of(const benchmark *b, const hl_case_result *result) {
    if (result->packets == 0)
        return 0;
    return result->macs > 0 ? (double)result->macs / (double)result->packets
                            : (double)result->packets * 1024 / (double)(b->c.rows * b->c.length);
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

static void print_row(const benchmark *b, const hl_case_result *result, bool missed) {
    if (b == benchmarks || (b[-1].c.columns > 0) != (b->c.columns > 0))
        printf("\n%-32s %8s %8s %8s %8s %10s %9s\n",
               result->macs > 0 ? "MACs per packet" : "Packets per 1024 elements", "hexlift",
               "peer", "goal", "limit", "packets", "ms");
    printf("%-32s", b->name);
    for (int i = 0; i < 4; i++)
        print_figure((double[]){figure_of(b, result), b->peer, b->goal, b->limit}[i], 8,
                     result->macs > 0);
    print_figure((double)result->packets, 10, 0);
    printf(" %9.2f%s\n", result->seconds * 1e3, missed ? "  below the goal" : "");
}

static int run_all(const hl_arguments *arguments, hl_backend *subject, hl_backend *reference,
                   json_t *rows) {
    int status = HL_EXIT_OK;
    for (const benchmark *b = benchmarks; b < benchmarks + sizeof benchmarks / sizeof *b; b++) {
        hl_case_result result;
        hl_error err;
        if (hl_case_check(&b->c, arguments->seed, true, subject, reference, &result, &err) != HL_OK)
            return hl_complain(HL_EXIT_FAILED, "%s: %s", b->name, err.message);
        const bool missed = result.packets > 0 && hl_backend_describe(subject)->threads == 1 &&
                            figure_of(b, &result) < b->goal;
        status = missed ? HL_EXIT_FAILED : status;
        if (!arguments->json)
            print_row(b, &result, missed);
        json_array_append_new(
            rows,
            json_pack("{ss ss so so so so sI so sf}", "name", b->name, "unit",
                      result.macs > 0 ? "macs_per_packet" : "packets_per_1024", "value",
                      figure_json(figure_of(b, &result)), "peer", figure_json(b->peer), "goal",
                      figure_json(b->goal), "limit", figure_json(b->limit), "macs",
                      (json_int_t)result.macs, "packets",
                      result.packets > 0 ? json_integer((json_int_t)result.packets) : json_null(),
                      "seconds", result.seconds));
    }
    return status;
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
    int status = hl_open_backend(arguments->options, &subject);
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
    .summary = "Measure each kernel, on one thread unless --threads says otherwise.",
    .takes_options = true,
    .takes_json = true,
    .takes_seed = true,
    .run = run,
};
