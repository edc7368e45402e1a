#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "cli/cli.h"
#include "cli/digests.h"
#include "cli/harness/harness.h"
#include "cli/machine.h"

enum { MOST_NAMED = 10 }; // Cases of each kind in the summary.

typedef struct tally {
    int passed, failed;
    int differing; // From the record, in any bit.
    double worst_error;
    uint64_t digest;
} tally;

typedef struct selftest {
    hl_backend *subject, *reference;
    uint64_t seed;
    bool stopped; // The DSP has failed, so each further case would only wait for its deadline.
    tally op, all;
    json_t *ops, *failures, *differences;
    json_t *cases;  // For each op, the digest of each case.
    json_t *record; // Of the run to compare with, or NULL.
} selftest;

static void count(tally *t, bool passed, const hl_case_result *result) {
    t->passed += passed;
    t->failed += !passed;
    t->worst_error = fmax(t->worst_error, fmin(result->error, 1e9));
    t->digest = t->digest * 31 + result->digest;
}

// One case an op is named, which is enough to find the kernel.
static void differ(selftest *t, const char *name) {
    if (t->op.differing++ == 0)
        json_array_append_new(t->differences, json_string(name));
    t->all.differing++;
}

static void note_digest(selftest *t, const hl_case *c, uint64_t digest) {
    json_t *ours = json_object_get(t->cases, c->op->name), *text = hl_digest_json(digest);
    const json_t *theirs =
        json_array_get(hl_record_cases(t->record, c->op->name), json_array_size(ours));
    if (t->record && !json_equal(text, theirs))
        differ(t, hl_case_describe(c).text);
    json_array_append_new(ours, text);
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
    note_digest(t, c, result.digest);
    t->stopped = status == HL_DEVICE_FAILED || status == HL_UNAVAILABLE;
    if (status != HL_OK) {
        hl_complain(HL_EXIT_FAILED, "%s: %s", hl_case_describe(c).text, err.message);
        json_array_append_new(t->failures, json_pack("{ss ss?}", "case", hl_case_describe(c).text,
                                                     "error", err.message));
    }
}

static json_t *tally_json(const tally *t) {
    return json_pack("{si si sf so}", "passed", t->passed, "failed", t->failed, "worst_error",
                     t->worst_error, "digest", hl_digest_json(t->digest));
}

static void print_row(const selftest *t, const char *name, const tally *row) {
    printf("%-18s %7d %7d %12.2f  %016" PRIx64, name, row->passed, row->failed, row->worst_error,
           row->digest);
    puts(!t->record ? "" : row->differing > 0 ? "  differs" : "  same");
}

static void check_ops(selftest *t, const hl_arguments *arguments) {
    for (size_t i = 0; hl_case_op_at(i); i++) {
        const hl_case_op *op = hl_case_op_at(i);
        const json_t *theirs = hl_record_cases(t->record, op->name);
        if (!hl_op_picked(arguments, op->name) || (t->record && !theirs))
            continue;
        t->op = (tally){0};
        json_object_set_new(t->cases, op->name, json_array());
        hl_sweep_op(op, check, t);
        if (json_array_size(theirs) > json_array_size(json_object_get(t->cases, op->name)))
            differ(t, op->name);
        json_object_set_new(t->ops, op->name, tally_json(&t->op));
        if (!arguments->json)
            print_row(t, op->name, &t->op);
    }
}

static json_t *comparison_json(const selftest *t) {
    if (!t->record)
        return json_null();
    return json_pack("{ss sb ss si sO}", "soc", hl_text_of(t->record, "soc"), "emulated",
                     json_is_true(json_object_get(t->record, "emulated")), "build",
                     hl_text_of(t->record, "build"), "differing", t->all.differing, "first_cases",
                     t->differences);
}

static void check_into_json(selftest *t, const hl_arguments *arguments) {
    const hl_backend_info *info = hl_backend_describe(t->subject);
    check_ops(t, arguments);
    json_t *result = hl_describe_machine();
    json_object_update_new(
        result, json_pack("{ss ss sb si sI sO sO so so sO}", "route", info->route, "soc", info->soc,
                          "emulated", info->emulated, "threads", (int)info->threads, "seed",
                          (json_int_t)t->seed, "ops", t->ops, "failures", t->failures, "totals",
                          tally_json(&t->all), "against", comparison_json(t), "cases", t->cases));
    hl_print_json(result);
}

static void print_comparison(const selftest *t) {
    if (!t->record) {
        puts("Bits: not compared with another run; see --against");
        return;
    }
    hl_print_text(stdout, "Bits: %d of %d cases differ from %s%s, build %s", t->all.differing,
                  t->all.passed + t->all.failed,
                  json_is_true(json_object_get(t->record, "emulated")) ? "emulated " : "",
                  hl_text_of(t->record, "soc"), hl_text_of(t->record, "build"));
    putchar('\n');
    for (size_t i = 0; i < json_array_size(t->differences) && i < MOST_NAMED; i++)
        printf("Differs: %s\n", json_string_value(json_array_get(t->differences, i)));
}

static void print_summary(const selftest *t) {
    const hl_backend_info *info = hl_backend_describe(t->subject);
    json_t *machine = hl_describe_machine();
    puts("\nSummary, for a bug report:");
    hl_print_machine(machine);
    json_decref(machine);
    printf("Route %s on %s\nSeed %" PRIu64 ", ops %zu, digest %016" PRIx64 "\n", info->route,
           info->description, t->seed, json_object_size(t->ops), t->all.digest);
    print_comparison(t);
    for (size_t i = 0; i < json_array_size(t->failures) && i < MOST_NAMED; i++) {
        const json_t *failure = json_array_get(t->failures, i);
        hl_print_text(stdout, "Failed: %s: %s", hl_text_of(failure, "case"),
                      hl_text_of(failure, "error"));
        putchar('\n');
    }
    if (t->stopped)
        puts("The DSP stopped, so the cases after that were not run.");
    if (info->emulated)
        puts("Emulated: nothing ran on a real chip.");
    printf("%d passed, %d failed\n", t->all.passed, t->all.failed);
}

static void check_into_table(selftest *t, const hl_arguments *arguments) {
    const hl_backend_info *info = hl_backend_describe(t->subject);
    printf("hexlift %s on %s, seed %" PRIu64 "\n\n", hl_version(), info->description, t->seed);
    printf("%-18s %7s %7s %12s  %s\n", "Op", "Passed", "Failed", "Worst error",
           "Digest of the outputs");
    check_ops(t, arguments);
    print_row(t, "all", &t->all);
    puts("\nErrors are against the plain C reference, as a share of the tolerance.");
    print_summary(t);
}

// The record decides the seed, and the ops unless some are named.
static int take_record(selftest *t, const hl_arguments *arguments) {
    const char *path = hl_flag_value(arguments, "against");
    HL_CLI_TRY(hl_record_read(path, &t->record));
    const uint64_t seed = (uint64_t)hl_count_of(t->record, "seed");
    if (arguments->seed_given && t->seed != seed)
        return hl_complain(HL_EXIT_USAGE, "%s has the seed %" PRIu64 "; leave --seed out", path,
                           seed);
    t->seed = seed;
    for (char **name = arguments->operands; *name; name++)
        if (!hl_record_cases(t->record, hl_case_op_named(*name)->name))
            return hl_complain(HL_EXIT_FAILED, "%s lacks the op %s; make it again with that op",
                               path, *name);
    return HL_EXIT_OK;
}

static int check_route(const selftest *t) {
    const char *route = hl_backend_describe(t->subject)->route;
    if (strcmp(route, "reference") == 0)
        return hl_complain(
            HL_EXIT_USAGE,
            "the reference route would only be compared with itself; use --route hvx");
    if (t->record &&
        (strcmp(route, "hvx") != 0 || strcmp(hl_text_of(t->record, "route"), "hvx") != 0))
        return hl_complain(HL_EXIT_USAGE, "only HVX gives the same bits on every chip; use "
                                          "--route hvx for both runs");
    return HL_EXIT_OK;
}

static int run(const hl_arguments *arguments) {
    selftest t = {.seed = arguments->seed,
                  .ops = json_object(),
                  .failures = json_array(),
                  .differences = json_array(),
                  .cases = json_object()};
    hl_error err;
    int status = hl_check_op_names(arguments);
    if (status == HL_EXIT_OK && hl_flag_given(arguments, "against"))
        status = take_record(&t, arguments);
    if (status == HL_EXIT_OK)
        status = hl_open_backend(arguments->options, &t.subject);
    if (status == HL_EXIT_OK)
        status = check_route(&t);
    if (status == HL_EXIT_OK && hl_open_reference(&t.reference, &err) != HL_OK)
        status = hl_complain(HL_EXIT_FAILED, "%s", err.message);
    if (status == HL_EXIT_OK) {
        (arguments->json ? check_into_json : check_into_table)(&t, arguments);
        status = t.all.failed == 0 && t.all.differing == 0 ? HL_EXIT_OK : HL_EXIT_FAILED;
    }
    json_decref(t.ops);
    json_decref(t.failures);
    json_decref(t.differences);
    json_decref(t.cases);
    json_decref(t.record);
    hl_backend_destroy(t.reference);
    hl_backend_destroy(t.subject);
    return status;
}

static const hl_option_info flags[] = {
    {"against", "FILE", "",
     "What `selftest --json` printed elsewhere, such as on the emulator. Its cases are run, and "
     "any bit that differs is a failure."},
    {0},
};

const hl_command hl_selftest_command = {
    .name = "selftest",
    .summary =
        "Check every kernel on the DSP, or those of some ops, against its plain C reference.",
    .operands = "[OP...]",
    .flags = flags,
    .takes_options = true,
    .takes_json = true,
    .takes_seed = true,
    .run = run,
};
