// What an APK's AndroidManifest.xml says that bears on its native libraries.
#ifndef HL_CLI_APK_MANIFEST_H
#define HL_CLI_APK_MANIFEST_H

#include "cli/apk/binary_xml.h"
#include "cli/cli.h"

// The <meta-data> by which an app says that its own code copies libraries out of its APK.
#define HL_UNPACKS_KEY "dev.hexlift.unpacks"

typedef struct hl_manifest {
    hl_xml_text package, split; // The base APK's split is "".
    uint32_t version_code, target_sdk;
    bool needs_splits, extracts, unpacks;
    bool has_references;      // One of those is in a resource, and was taken to have its default.
    json_t *native_libraries; // Its keys are the names in <uses-native-library>.
} hl_manifest;

// Gives false if it is damaged. The caller releases `native_libraries` in any case.
bool hl_manifest_read(hl_span file, hl_manifest *out_manifest);

#endif
