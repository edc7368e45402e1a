// An app, from its base APK and any splits: its manifest, its native libraries and its models.
#ifndef HL_CLI_APK_APP_H
#define HL_CLI_APK_APP_H

#include "cli/apk/archive.h"
#include "cli/apk/elf.h"
#include "cli/apk/manifest.h"

#define HL_NPU_ABI "arm64-v8a"

typedef struct hl_library {
    char *path;       // In its APK.
    const char *name; // The end of that.
    char abi[16];     // Its folder in lib/, or "" for an asset.
    hl_entry entry;
    hl_elf elf;
    bool is_sound; // Else `elf` is empty.
} hl_library;

typedef struct hl_app_model {
    char *path;
    hl_needs *needs; // NULL if it cannot be read.
    char *fault;     // Then why.
} hl_app_model;

typedef struct hl_app {
    hl_manifest manifest; // The base APK's, with the native libraries of all.
    size_t apk_count;
    bool has_unpacker;     // The class in android/.
    json_t *paths;         // Its keys are those of all entries.
    hl_library *libraries; // Sorted by ABI and name.
    hl_app_model *models;
    size_t library_count, model_count;
} hl_app;

// `paths` ends with NULL. Gives the exit status. The caller releases the app in any case.
int hl_app_read(char **paths, hl_app *out_app);
void hl_app_release(hl_app *app);

// These give NULL if there is none. The second looks where a phone with an NPU would: in its ABI's
// folder, and then among the assets.
const hl_library *hl_app_library(const hl_app *app, const char *abi, const char *name);
const hl_library *hl_app_npu_library(const hl_app *app, const char *name);

bool hl_is_for_npu_abi(const hl_library *library);
bool hl_starts_with(const char *text, const char *start);

#endif
