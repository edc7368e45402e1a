// The libraries that an app's backends, chips and models need. Each is reported missing once.
#include <stdlib.h>

#include "cli/check/rules.h"

#define FROM_QNN "from the same release of com.qualcomm.qti:qnn-runtime as the others"
#define FROM_HEXLIFT "from hexlift's build for Android"
#define FROM_ONNX_RUNTIME "from ONNX Runtime for Android, 1.24.2 or later"
#define FROM_PLUGIN "from Qualcomm's onnxruntime-qnn for Android"

// `user` is what needs it.
static void require(hl_check *check, const char *name, const char *user, const char *source) {
    if (hl_app_npu_library(check->app, name) || json_object_get(check->reported, name))
        return;
    json_object_set_new(check->reported, name, json_true());
    char *path = hl_format("lib/" HL_NPU_ABI "/%s", name);
    hl_add_finding(check, "missing-library", path,
                   hl_format("it is missing, and %s needs it", user),
                   hl_format("add it, %s", source));
    free(path);
}

// --- By chip ---

static const char *first_chip_of(unsigned version) {
    for (size_t i = 0; hl_chip_at(i); i++)
        if (hl_chip_at(i)->hexagon_version == version)
            return hl_chip_at(i)->name;
    return NULL;
}

// `soc` and `model` may be NULL.
static void require_pair(hl_check *check, unsigned version, const char *soc, const char *model) {
    soc = soc && *soc ? soc : first_chip_of(version);
    char *user =
        hl_format("Hexagon v%u%s%s%s%s%s", version, soc ? " (" : "", soc ? soc : "",
                  model ? ", which is a target of " : "", model ? model : "", soc ? ")" : "");
    for (int is_skel = 0; is_skel < 2; is_skel++) {
        char name[48];
        snprintf(name, sizeof name, "libQnnHtpV%u%s.so", version, is_skel ? "Skel" : "Stub");
        require(check, name, user, FROM_QNN "; without it QNN fails with error 14001");
    }
    free(user);
}

// A bundle's contexts are only of use on our QNN route.
static void require_targets(hl_check *check, const hl_app_model *model) {
    const hl_part *part;
    const hl_context_info *target;
    for (size_t i = 0; (part = hl_needs_part(model->needs, i)); i++) {
        const bool is_used = part->kind == HL_PART_QNN_CONTEXT ||
                             (part->kind == HL_PART_BUNDLE && check->survey.has_our_qnn_route);
        for (size_t j = 0; is_used && (target = hl_needs_target(model->needs, i, j)); j++)
            if (target->hexagon_version != 0 && target->hexagon_version < HL_VERSION_COUNT)
                require_pair(check, target->hexagon_version, target->soc, model->path);
    }
}

static void require_chips(hl_check *check) {
    const size_t earlier = json_array_size(check->findings);
    for (size_t i = 0; i < check->app->model_count; i++)
        if (check->app->models[i].needs)
            require_targets(check, &check->app->models[i]);
    for (size_t i = 0; i < check->chip_count; i++)
        require_pair(check, check->chips[i]->hexagon_version, check->chips[i]->name, NULL);
    for (unsigned version = 0; version < HL_VERSION_COUNT; version++)
        if (check->survey.ships[version])
            require_pair(check, version, NULL, NULL);
    if (!check->survey.ships_any && json_array_size(check->findings) == earlier)
        hl_add_finding(check, "missing-library", "lib/" HL_NPU_ABI "/libQnnHtpVNNSkel.so",
                       hl_format("there is no stub and no skel for any Hexagon version, so QNN "
                                 "fails with error 14001 on every chip"),
                       hl_format("add libQnnHtpVNNStub.so and libQnnHtpVNNSkel.so for each version "
                                 "that `hexlift soc` lists for your chips, " FROM_QNN));
}

// --- QNN's compiler ---

static bool has_context_for(const hl_needs *needs, size_t part, unsigned version) {
    for (size_t i = 0; hl_needs_target(needs, part, i); i++)
        if (hl_needs_target(needs, part, i)->hexagon_version == version)
            return true;
    return false;
}

// What an app's models have been compiled for. Variants may each cover some versions.
typedef struct coverage {
    bool has_contexts, has_bundles, has_plain_onnx, bundled[HL_VERSION_COUNT];
    const char *online_model;
} coverage;

static void add_coverage(const hl_check *check, const hl_app_model *model, coverage *c) {
    const hl_part *part;
    c->has_plain_onnx |=
        hl_needs_format(model->needs) == HL_FILE_ONNX && !hl_needs_part(model->needs, 0);
    for (size_t i = 0; (part = hl_needs_part(model->needs, i)); i++) {
        if (part->kind == HL_PART_QNN_GRAPH)
            c->online_model = model->path;
        c->has_contexts |= part->kind == HL_PART_QNN_CONTEXT;
        c->has_bundles |= part->kind == HL_PART_BUNDLE;
        for (unsigned v = 0; part->kind == HL_PART_BUNDLE && v < HL_VERSION_COUNT; v++)
            c->bundled[v] |= check->survey.ships[v] && has_context_for(model->needs, i, v);
    }
}

static bool provider_compiles(const hl_check *check, const coverage *c) {
    const hl_survey *s = &check->survey;
    if (s->has_our_qnn_route && hl_app_npu_library(check->app, HL_OUR_COMPILER))
        return true;
    if (s->has_our_qnn_route && c->has_bundles)
        return memcmp(c->bundled, s->ships, sizeof s->ships) != 0;
    return !c->has_contexts && (s->has_our_qnn_route || (s->has_onnx_runtime && c->has_plain_onnx));
}

static void require_compiler(hl_check *check) {
    static const char name[] = "libQnnHtpPrepare.so";
    coverage c = {0};
    for (size_t i = 0; i < check->app->model_count; i++)
        if (check->app->models[i].needs)
            add_coverage(check, &check->app->models[i], &c);
    if (c.online_model)
        require(check, name, c.online_model, FROM_QNN ", or export without online_prepare");
    if (check->never_compiles)
        return;
    if (provider_compiles(check, &c) || hl_app_npu_library(check->app, HL_QUALCOMM_COMPILER))
        require(check, name, "compiling on the phone",
                FROM_QNN "; or if every model is compiled for each chip already, check with "
                         "--ahead-of-time");
}

// --- By backend ---

static void require_for_bundle(hl_check *check, const hl_app_model *model) {
    require(check, HL_HEXLIFT, model->path, FROM_HEXLIFT);
    if (hl_needs_format(model->needs) == HL_FILE_TFLITE ||
        hl_needs_format(model->needs) == HL_FILE_LITERTLM)
        require(check, HL_OUR_DISPATCH, model->path, FROM_HEXLIFT);
    if (hl_needs_format(model->needs) == HL_FILE_ONNX) {
        require(check, HL_ONNX_RUNTIME, model->path, FROM_ONNX_RUNTIME);
        require(check, "libonnxruntime_providers_hexlift.so", model->path, FROM_HEXLIFT);
    }
}

static void require_for_qualcomm(hl_check *check, const hl_app_model *model) {
    const hl_file_format format = hl_needs_format(model->needs);
    if (format == HL_FILE_PTE) {
        if (!check->survey.has_executorch)
            require(check, HL_EXECUTORCH_QNN, model->path, "from ExecuTorch's build with QNN");
    } else if (format == HL_FILE_ONNX) {
        require(check, HL_ONNX_RUNTIME, model->path, FROM_ONNX_RUNTIME);
        if (!check->survey.has_onnx_runtime)
            require(check, HL_QNN_PLUGIN, model->path, FROM_PLUGIN);
    } else {
        require(check, HL_QUALCOMM_DISPATCH, model->path,
                "from the NPU libraries of the app's release of LiteRT");
    }
}

static void require_backends(hl_check *check) {
    if (hl_app_npu_library(check->app, HL_OUR_COMPILER))
        require(check, HL_OUR_DISPATCH, HL_OUR_COMPILER, FROM_HEXLIFT);
    if (hl_app_npu_library(check->app, HL_OUR_DISPATCH))
        require(check, HL_HEXLIFT, HL_OUR_DISPATCH, FROM_HEXLIFT);
    if (check->survey.has_our_qnn_route) {
        require(check, HL_QNN_PLUGIN, "hexlift's QNN route", FROM_PLUGIN);
        require(check, HL_ONNX_RUNTIME, "hexlift's QNN route", FROM_ONNX_RUNTIME);
    } else if (hl_app_npu_library(check->app, HL_QNN_PLUGIN)) {
        require(check, HL_ONNX_RUNTIME, HL_QNN_PLUGIN, FROM_ONNX_RUNTIME);
    }
    for (size_t i = 0; i < check->app->model_count; i++) {
        const hl_app_model *model = &check->app->models[i];
        if (hl_needs_have(model->needs, HL_PART_BUNDLE))
            require_for_bundle(check, model);
        if (hl_needs_have(model->needs, HL_PART_QNN_CONTEXT) ||
            hl_needs_have(model->needs, HL_PART_QNN_GRAPH) ||
            hl_needs_have(model->needs, HL_PART_QNN_OTHER))
            require_for_qualcomm(check, model);
    }
}

// Among those that the class in android/ puts in a folder of their own, or among the rest.
static void check_dispatch(hl_check *check, bool is_unpacked) {
    const hl_library *first = NULL;
    for (size_t i = 0; i < check->app->library_count; i++) {
        const hl_library *other = &check->app->libraries[i];
        if (!hl_is_dispatch_library(other) ||
            is_unpacked != (check->app->has_unpacker && hl_unpacker_takes(other)))
            continue;
        if (!first)
            first = other;
        else if (strcmp(other->name, first->name) != 0)
            hl_add_finding(check, "two-dispatch-libraries", other->path,
                           hl_format("the app also has %s, and LiteRT uses only the first dispatch "
                                     "library that it finds",
                                     first->name),
                           hl_format("keep one, or deliver each only to its maker's phones, in a "
                                     "feature module of its own"));
    }
}

void hl_check_libraries(hl_check *check) {
    require_backends(check);
    check_dispatch(check, false);
    check_dispatch(check, true);
    if (!check->survey.uses_htp)
        return;
    require(check, "libQnnHtp.so", "QNN", FROM_QNN);
    require(check, "libQnnSystem.so", "QNN", FROM_QNN);
    require_compiler(check);
    require_chips(check);
}
