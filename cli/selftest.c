#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "cli/cli.h"
#include "cli/harness/harness.h"

typedef struct tally {
    int passed, failed;
    double worst_error;
    uint64_t digest;
} tally;

typedef struct selftest {
    hl_backend *subject, *reference;
    uint64_t seed;
    bool stopped; // The DSP has failed, so each further case would only wait for its deadline.
    tally op, all;
    json_t *ops, *failures;
} selftest;

static void count(tally *t, bool passed, const hl_case_result *result) {
    t->passed += passed;
    t->failed += !passed;
    t->worst_error = fmax(t->worst_error, fmin(result->error, 1e9));
    t->digest = t->digest * 31 + result->digest;
}

static void check(const hl_case *c, void *context) {
    selftest *t = context;
    if (t->stopped)
        return;
    hl_case_result result;
    hl_error err;
    const uint64_t seed = t->seed * 1000003 + (uint64_t)(t->op.passed + t->op.failed);
    const hl_status status = hl_case_check(c, seed, false, t->subject, t->reference, &result, &err);
    count(&t->op, status == HL_OK, &result);
    count(&t->all, status == HL_OK, &result);
    t->stopped = status == HL_DEVICE_FAILED || status == HL_UNAVAILABLE;
    if (status != HL_OK) {
        hl_complain(HL_EXIT_FAILED, "%s: %s", hl_case_describe(c).text, err.message);
        json_array_append_new(t->failures, json_pack("{ss ss?}", "case", hl_case_describe(c).text,
                                                     "error", err.message));
    }
}

static json_t *tally_json(const tally *t) {
    return json_pack("{si si sf so}", "passed", t->passed, "failed", t->failed, "worst_error",
                     t->worst_error, "digest", json_sprintf("%016" PRIx64, t->digest));
}

static void print_row(const char *name, const tally *t) {
    printf("%-18s %7d %7d %12.2f  %016" PRIx64 "\n", name, t->passed, t->failed, t->worst_error,
           t->digest);
}

static void check_ops(selftest *t, const hl_arguments *arguments) {
    for (size_t i = 0; hl_case_op_at(i); i++) {
        const hl_case_op *op = hl_case_op_at(i);
        if (!hl_op_picked(arguments, op->name))
            continue;
        t->op = (tally){0};
        hl_sweep_op(op, check, t);
        json_object_set_new(t->ops, op->name, tally_json(&t->op));
        if (!arguments->json)
            print_row(op->name, &t->op);
    }
}

static void check_into_json(selftest *t, const hl_arguments *arguments) {
    const hl_backend_info *info = hl_backend_describe(t->subject);
    check_ops(t, arguments);
    hl_print_json(json_pack("{ss ss sb si sI sO sO so}", "route", info->route, "soc", info->soc,
                            "emulated", info->emulated, "threads", (int)info->threads, "seed",
                            (json_int_t)t->seed, "ops", t->ops, "failures", t->failures, "totals",
                            tally_json(&t->all)));
}

static void check_into_table(selftest *t, const hl_arguments *arguments) {
    const hl_backend_info *info = hl_backend_describe(t->subject);
    printf("hexlift %s on %s, seed %" PRIu64 "\n\n", hl_version(), info->description, t->seed);
    printf("%-18s %7s %7s %12s  %s\n", "Op", "Passed", "Failed", "Worst error",
           "Digest of the outputs");
    check_ops(t, arguments);
    print_row("all", &t->all);
    puts("\nErrors are against the plain C reference, as a share of the tolerance.");
    if (info->emulated)
        puts("Emulated: nothing ran on a real chip.");
    printf("%d passed, %d failed\n", t->all.passed, t->all.failed);
}

static int run(const hl_arguments *arguments) {
    selftest t = {.seed = arguments->seed, .ops = json_object(), .failures = json_array()};
    hl_error err;
    int status = hl_check_op_names(arguments);
    if (status == HL_EXIT_OK)
        status = hl_open_backend(arguments->options, &t.subject);
    if (status == HL_EXIT_OK && strcmp(hl_backend_describe(t.subject)->route, "reference") == 0)
        status =
            hl_complain(HL_EXIT_USAGE,
                        "the reference route would only be compared with itself; use --route hvx");
    if (status == HL_EXIT_OK && hl_open_reference(&t.reference, &err) != HL_OK)
        status = hl_complain(HL_EXIT_FAILED, "%s", err.message);
    if (status == HL_EXIT_OK) {
        (arguments->json ? check_into_json : check_into_table)(&t, arguments);
        status = t.all.failed == 0 ? HL_EXIT_OK : HL_EXIT_FAILED;
    }
    json_decref(t.ops);
    json_decref(t.failures);
    hl_backend_destroy(t.reference);
    hl_backend_destroy(t.subject);
    return status;
}

const hl_command hl_selftest_command = {
    .name = "selftest",
    .summary =
        "Check every kernel on the DSP, or those of some ops, against its plain C reference.",
    .operands = "[OP...]",
    .takes_options = true,
    .takes_json = true,
    .takes_seed = true,
    .run = run,
};
