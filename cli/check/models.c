// The models in an app, against the chips that it has libraries for, or is meant for.
#include <stdlib.h>

#include "cli/check/rules.h"

static void check_files_beside(hl_check *check, const hl_app_model *model) {
    const char *slash = strrchr(model->path, '/');
    const int folder = slash ? (int)(slash + 1 - model->path) : 0;
    const hl_part *part;
    for (size_t i = 0; (part = hl_needs_part(model->needs, i)); i++) {
        const char *name = part->file + (hl_starts_with(part->file, "./") ? 2 : 0);
        char *path = hl_format("%.*s%s", folder, model->path, name);
        if (*name && !json_object_get(check->app->paths, path) &&
            !json_object_get(check->reported, path)) {
            json_object_set_new_nocheck(check->reported, path, json_true());
            hl_add_finding(check, "missing-context", path,
                           hl_format("it is missing, and holds the context of %s", model->path),
                           hl_format("put it beside the model, or compile with "
                                     "ep.context_embed_mode=1"));
        }
        free(path);
    }
}

// Qualcomm's provider has not always written a model's chip.
static bool names_its_chips(const hl_needs *needs) {
    for (size_t i = 0; hl_needs_part(needs, i); i++) {
        const hl_context_info *target = hl_needs_target(needs, i, 0);
        if (hl_needs_part(needs, i)->kind == HL_PART_QNN_CONTEXT &&
            (!target || target->hexagon_version == 0))
            return false;
    }
    return true;
}

// A chip that is in no table is one that nothing can be said against.
static bool is_for_unknown_version(const hl_check *check, const hl_needs *needs) {
    const hl_context_info *target;
    for (size_t i = 0; hl_needs_part(needs, i); i++) {
        for (size_t j = 0; (target = hl_needs_target(needs, i, j)); j++) {
            char name[16];
            const hl_chip *chip;
            snprintf(name, sizeof name, "v%u", target->hexagon_version);
            if (target->hexagon_version < HL_VERSION_COUNT &&
                check->survey.ships[target->hexagon_version] &&
                hl_chip_find(name, &chip, NULL) != HL_OK)
                return true;
        }
    }
    return false;
}

static void check_against_libraries(hl_check *check, const hl_app_model *model) {
    if (!hl_needs_have(model->needs, HL_PART_QNN_CONTEXT) || !names_its_chips(model->needs) ||
        is_for_unknown_version(check, model->needs))
        return;
    hl_error why = {""};
    for (size_t i = 0; hl_chip_at(i); i++) {
        const hl_chip *chip = hl_chip_at(i);
        if (check->survey.ships[chip->hexagon_version] &&
            hl_needs_fit(model->needs, chip, "", *why.message ? NULL : &why) != HL_FIT_NONE)
            return;
    }
    if (*why.message)
        hl_add_finding(check, "model-fits-no-chip", model->path,
                       hl_format("it fits no chip that the app has QNN's libraries for: %.*s",
                                 (int)strcspn(why.message, ";"), why.message),
                       hl_format("add the libraries for its chip, or compile it for one of those"));
}

static void check_chip(hl_check *check, const hl_chip *chip) {
    const hl_app_model *misfit = NULL;
    hl_error why;
    for (size_t i = 0; i < check->app->model_count; i++) {
        const hl_app_model *model = &check->app->models[i];
        if (!model->needs)
            continue;
        const hl_fit fit = hl_needs_fit(model->needs, chip, "", misfit ? NULL : &why);
        if ((fit != HL_FIT_NONE && fit != HL_FIT_CPU) || !names_its_chips(model->needs))
            return;
        if (fit == HL_FIT_NONE && !misfit)
            misfit = model;
    }
    if (misfit)
        hl_add_finding(check, "chip-has-no-model", misfit->path,
                       hl_format("no model in the app is for the NPU of %s, nor is this: %.*s",
                                 chip->name, (int)strcspn(why.message, ";"), why.message),
                       hl_format("add one that is compiled for %s, or a bundle, which is portable",
                                 chip->name));
}

void hl_check_models(hl_check *check) {
    for (size_t i = 0; i < check->app->model_count; i++) {
        const hl_app_model *model = &check->app->models[i];
        if (model->needs) {
            check_files_beside(check, model);
            check_against_libraries(check, model);
            continue;
        }
        // The library's errors end with their fix.
        const char *fix = strrchr(model->fault, ';');
        hl_add_finding(check, "damaged-model", model->path,
                       hl_format("%.*s", (int)(fix ? fix - model->fault : INT_MAX), model->fault),
                       hl_format("%s", fix ? fix + 2 : "copy or export the model again"));
    }
    for (size_t i = 0; i < check->chip_count; i++)
        check_chip(check, check->chips[i]);
}
