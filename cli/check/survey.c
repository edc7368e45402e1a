// Which backends an app has. Nothing says so outright, so it is told from its files.
#include <stdlib.h>

#include "cli/check/rules.h"

unsigned hl_htp_version_of(const hl_library *library, const char *kind) {
    static const char start[] = "libQnnHtpV";
    if (!hl_is_for_npu_abi(library) || !hl_starts_with(library->name, start))
        return 0;
    char *end;
    const unsigned long version = strtoul(library->name + strlen(start), &end, 10);
    return version < HL_VERSION_COUNT && hl_starts_with(end, kind) &&
                   strcmp(end + strlen(kind), ".so") == 0
               ? (unsigned)version
               : 0;
}

bool hl_is_dispatch_library(const hl_library *library) {
    return hl_is_for_npu_abi(library) && hl_starts_with(library->name, HL_DISPATCH);
}

bool hl_needs_have(const hl_needs *needs, hl_part_kind kind) {
    for (size_t i = 0; needs && hl_needs_part(needs, i); i++)
        if (hl_needs_part(needs, i)->kind == kind)
            return true;
    return false;
}

// A text that ends with its NUL. Ours and QNN's own libraries mention backends that they are not.
static bool has_text(const hl_library *library, const char *text) {
    const hl_span contents = library->entry.contents;
    return library->is_sound && hl_is_for_npu_abi(library) && !strstr(library->name, "hexlift") &&
           !hl_starts_with(library->name, "libQnn") &&
           memmem(contents.data, contents.bytes, text, strlen(text) + 1);
}

static bool has_executorch_backend(const hl_app *app) {
    bool found = hl_app_npu_library(app, HL_EXECUTORCH_QNN);
    for (size_t i = 0; !found && i < app->library_count; i++)
        found = has_text(&app->libraries[i], "QnnBackend");
    return found;
}

// Before it was a plugin, Qualcomm's provider was built into ONNX Runtime.
static bool has_built_in_provider(const hl_app *app) {
    const hl_library *runtime = hl_app_npu_library(app, HL_ONNX_RUNTIME);
    return runtime && has_text(runtime, "libQnnHtp.so");
}

static bool has_htp_model(const hl_app *app) {
    for (size_t i = 0; i < app->model_count; i++)
        if (hl_needs_have(app->models[i].needs, HL_PART_QNN_CONTEXT) ||
            hl_needs_have(app->models[i].needs, HL_PART_QNN_GRAPH))
            return true;
    return false;
}

hl_survey hl_survey_app(const hl_app *app) {
    hl_survey s = {0};
    for (size_t i = 0; i < app->library_count; i++) {
        s.ships[hl_htp_version_of(&app->libraries[i], "Stub")] = true;
        s.ships[hl_htp_version_of(&app->libraries[i], "Skel")] = true;
    }
    s.ships[0] = false;
    for (size_t version = 0; version < HL_VERSION_COUNT; version++)
        s.ships_any |= s.ships[version];

    const bool has_plugin = hl_app_npu_library(app, HL_QNN_PLUGIN),
               has_htp = s.ships_any || hl_app_npu_library(app, "libQnnHtp.so"),
               is_built_in = has_built_in_provider(app);
    s.has_hexlift = hl_app_npu_library(app, HL_HEXLIFT);
    s.has_executorch = has_executorch_backend(app);
    s.has_litert = hl_app_npu_library(app, HL_QUALCOMM_DISPATCH);
    s.has_onnx_runtime = has_plugin || is_built_in;

    // QNN's libraries beside ours are for our QNN route, unless something else has a use for them.
    const bool has_other_user = s.has_executorch || s.has_litert || is_built_in ||
                                hl_app_npu_library(app, "libQnnTFLiteDelegate.so") ||
                                hl_app_npu_library(app, "libGenie.so");
    s.has_our_qnn_route = s.has_hexlift && (has_plugin || (has_htp && !has_other_user));

    const bool has_backend =
        has_plugin || s.has_litert || hl_app_npu_library(app, HL_EXECUTORCH_QNN);
    s.uses_htp =
        has_htp || has_htp_model(app) || (has_backend && !hl_app_npu_library(app, "libQnnGpu.so"));
    return s;
}
