// What will stop the NPU from starting in an Android app.
#include <stdlib.h>

#include "cli/check/rules.h"

static const hl_option_info flags[] = {
    {"soc", "A,B,...", "", "Chips that the app must run on, besides those that its files name."},
    {"ahead_of_time", "false|true", "false",
     "The app gives QNN only compiled models, so it needs no libQnnHtpPrepare.so."},
    {0},
};

void hl_add_finding(hl_check *check, const char *code, const char *file, char *message, char *fix) {
    json_array_append_new(check->findings,
                          json_pack("{ss so so so}", "code", code, "file", hl_json_text(file),
                                    "message", hl_json_text(message), "fix", hl_json_text(fix)));
    free(message);
    free(fix);
}

static int add_chip(hl_check *check, const char *name) {
    hl_error err;
    if (!name[strspn(name, " ")] || check->chip_count == HL_MOST_CHIPS)
        return hl_complain(HL_EXIT_USAGE, "--soc takes 1 to %d chips, with commas between them",
                           HL_MOST_CHIPS);
    return hl_chip_find(name, &check->chips[check->chip_count++], &err) == HL_OK
               ? HL_EXIT_OK
               : hl_complain(HL_EXIT_USAGE, "%s", err.message);
}

static int read_flags(const hl_arguments *arguments, hl_check *check) {
    int status = hl_flag_switch(arguments, "ahead_of_time", &check->never_compiles);
    for (size_t i = 0; i < arguments->flag_count; i++) {
        if (strcmp(arguments->flags[i].name, "soc") != 0)
            continue;
        char *names = hl_format("%s", arguments->flags[i].value);
        for (char *rest = names; rest && status == HL_EXIT_OK;)
            status = add_chip(check, strsep(&rest, ","));
        free(names);
    }
    return status;
}

static json_t *list_backends(const hl_survey *s) {
    const struct {
        bool is_used;
        const char *name;
    } backends[] = {
        {s->has_hexlift, "hexlift-hvx"},
        {s->has_our_qnn_route, "hexlift-qnn"},
        {s->has_executorch, "executorch-qnn"},
        {s->has_litert, "litert-qnn"},
        {s->has_onnx_runtime && !s->has_our_qnn_route, "onnxruntime-qnn"},
        {s->uses_htp &&
             !(s->has_executorch || s->has_litert || s->has_onnx_runtime || s->has_our_qnn_route),
         "qnn"},
    };
    json_t *names = json_array();
    for (size_t i = 0; i < sizeof backends / sizeof *backends; i++)
        if (backends[i].is_used)
            json_array_append_new(names, json_string(backends[i].name));
    return names;
}

static json_t *summarize(const hl_check *check) {
    const hl_app *app = check->app;
    json_t *versions = json_array(), *models = json_array();
    for (int version = 0; version < HL_VERSION_COUNT; version++)
        if (check->survey.ships[version])
            json_array_append_new(versions, json_integer(version));
    for (size_t i = 0; i < app->model_count; i++)
        json_array_append_new(models, hl_json_text(app->models[i].path));
    return json_pack("{ss sI sb sb so so so sO}", "package", app->manifest.package.text,
                     "target_sdk", (json_int_t)app->manifest.target_sdk, "extracts",
                     app->manifest.extracts, "unpacks", app->manifest.unpacks || app->has_unpacker,
                     "backends", list_backends(&check->survey), "hexagon_versions", versions,
                     "models", models, "findings", check->findings);
}

static void print_summary(const json_t *summary) {
    const json_t *findings = json_object_get(summary, "findings"),
                 *backends = json_object_get(summary, "backends");
    hl_print_text(stdout, "App      %s, for SDK %lld", hl_text_of(summary, "package"),
                  hl_count_of(summary, "target_sdk"));
    putchar('\n');
    hl_print_list("Backends", "", backends);
    hl_print_list("Hexagon", "v", json_object_get(summary, "hexagon_versions"));
    hl_print_list("Models", "", json_object_get(summary, "models"));
    const size_t count = json_array_size(findings);
    for (size_t i = 0; i < count; i++) {
        const json_t *finding = json_array_get(findings, i);
        putchar('\n');
        hl_print_text(stdout, "%s: %s [%s]", hl_text_of(finding, "file"),
                      hl_text_of(finding, "message"), hl_text_of(finding, "code"));
        putchar('\n');
        hl_print_text(stdout, "  Fix: %s", hl_text_of(finding, "fix"));
        putchar('\n');
    }
    if (count > 0)
        printf("\n%zu finding%s.\n", count, count == 1 ? "" : "s");
    else
        printf("\nNo findings%s.\n",
               json_array_size(backends) ? "" : ", but no backend for the NPU was seen either");
}

static int judge(hl_check *check, bool as_json) {
    check->survey = hl_survey_app(check->app);
    check->findings = json_array();
    check->reported = json_object();
    hl_check_packaging(check);
    hl_check_libraries(check);
    hl_check_models(check);
    hl_check_imports(check);
    json_t *summary = summarize(check);
    if (as_json)
        hl_print_json(json_incref(summary));
    else
        print_summary(summary);
    const bool is_sound = json_array_size(check->findings) == 0;
    json_decref(summary);
    json_decref(check->findings);
    json_decref(check->reported);
    return is_sound ? HL_EXIT_OK : HL_EXIT_FAILED;
}

static int run(const hl_arguments *arguments) {
    hl_app app;
    hl_check check = {.app = &app};
    HL_CLI_TRY(read_flags(arguments, &check));
    int status = hl_app_read(arguments->operands, &app);
    if (status == HL_EXIT_OK)
        status = judge(&check, arguments->json);
    hl_app_release(&app);
    return status;
}

const hl_command hl_check_command = {
    .name = "check",
    .operands = "APK...",
    .summary = "Find what will stop the NPU from starting in an APK, or in a set of split APKs.",
    .flags = flags,
    .takes_json = true,
    .run = run,
};
