// The start-up chain on this machine, step by step.
#include "cli/cli.h"
#include "cli/machine.h"

static const char *const verdicts[] = {
    [HL_STEP_PASSED] = "passed", [HL_STEP_FAILED] = "failed", [HL_STEP_SKIPPED] = "skipped"};

static void add_step(void *result, const char *step, hl_verdict verdict, const char *detail) {
    json_array_append_new(json_object_get(result, "steps"),
                          json_pack("{ss ss so}", "step", step, "verdict", verdicts[verdict],
                                    "detail", hl_json_text(detail)));
    if (verdict == HL_STEP_FAILED)
        json_object_set_new(result, "first_failure", json_string(step));
}

// Each line goes out at once, as a faulty driver may end the process in the next step.
static void print_step(void *result, const char *step, hl_verdict verdict, const char *detail) {
    add_step(result, step, verdict, detail);
    hl_print_text(stdout, "%-13s%-9s%s", step, verdicts[verdict], detail);
    putchar('\n');
    fflush(stdout);
}

static bool is_emulated(const hl_options *options) {
    hl_chip chip;
    hl_chip_source source;
    return hl_chip_detect(options, &chip, &source, NULL) == HL_OK && source == HL_CHIP_EMULATED;
}

static void print_outcome(const json_t *result) {
    const char *failure = hl_text_of(result, "first_failure");
    if (*failure)
        printf("\nThe first step that fails is %s.\n", failure);
    else
        puts("\nNo step failed.");
    if (json_is_true(json_object_get(result, "emulated")))
        puts("Emulated: nothing ran on a real chip.");
}

static int run(const hl_arguments *arguments) {
    json_t *result = hl_describe_machine();
    if (!arguments->json) {
        hl_print_machine(result);
        putchar('\n');
    }
    json_object_set_new(result, "steps", json_array());
    json_object_set_new(result, "first_failure", json_null());
    hl_error err;
    const hl_status status =
        hl_diagnose(arguments->options, arguments->json ? add_step : print_step, result, &err);
    json_object_set_new(result, "emulated", json_boolean(is_emulated(arguments->options)));
    const bool started = status == HL_OK || *hl_text_of(result, "first_failure");
    if (started && arguments->json)
        hl_print_json(json_incref(result));
    else if (started)
        print_outcome(result);
    else
        hl_print_error("%s", err.message);
    json_decref(result);
    return status == HL_OK ? HL_EXIT_OK : HL_EXIT_FAILED;
}

const hl_command hl_doctor_command = {
    .name = "doctor",
    .summary = "Start the NPU step by step, and name the first step that fails, and the fix.",
    .takes_options = true,
    .takes_json = true,
    .run = run,
};
