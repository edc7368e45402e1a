// The rules that `check` holds an app to.
#ifndef HL_CLI_CHECK_RULES_H
#define HL_CLI_CHECK_RULES_H

#include "cli/apk/app.h"

#define HL_DRIVER "libcdsprpc.so"
#define HL_HEXLIFT "libhexlift.so"
#define HL_QNN_PLUGIN "libonnxruntime_providers_qnn.so"
#define HL_ONNX_RUNTIME "libonnxruntime.so"
#define HL_EXECUTORCH_QNN "libqnn_executorch_backend.so"
#define HL_DISPATCH "libLiteRtDispatch"
#define HL_QUALCOMM_DISPATCH HL_DISPATCH "_Qualcomm.so"
#define HL_QUALCOMM_COMPILER "libLiteRtCompilerPlugin_Qualcomm.so"
#define HL_OUR_DISPATCH HL_DISPATCH "_Hexlift.so"
#define HL_OUR_COMPILER "libLiteRtCompilerPlugin_Hexlift.so"

enum { HL_VERSION_COUNT = UINT8_MAX + 1, HL_MOST_CHIPS = 64 };
enum { HL_SDK_THAT_HIDES_VENDORS = 31 }; // Their libraries, unless the manifest asks for them.

// How an app reaches the NPU, going by its libraries and its models.
typedef struct hl_survey {
    bool has_hexlift, has_our_qnn_route;
    bool has_executorch, has_litert, has_onnx_runtime; // Their Qualcomm backends.
    bool uses_htp;                                     // Through QNN, for any of those or another.
    bool ships[HL_VERSION_COUNT];                      // A stub or a skel, by Hexagon version.
    bool ships_any;
} hl_survey;

typedef struct hl_check {
    const hl_app *app;
    const hl_chip *chips[HL_MOST_CHIPS]; // That the app is meant for, if the user said.
    size_t chip_count;
    bool never_compiles; // QNN is only given contexts, as the user said.
    hl_survey survey;
    json_t *findings;
    json_t *reported; // Its keys are the files that were found missing.
} hl_check;

// Frees the two texts. `file` is the path in the APK that is at fault, or is missing.
void hl_add_finding(hl_check *check, const char *code, const char *file, char *message, char *fix);

hl_survey hl_survey_app(const hl_app *app);

// The Hexagon version in a name such as libQnnHtpV73Stub.so, or 0. `kind` is "Stub" or "Skel".
unsigned hl_htp_version_of(const hl_library *library, const char *kind);
bool hl_is_dispatch_library(const hl_library *library);
bool hl_unpacker_takes(const hl_library *library); // The class in android/.
bool hl_needs_have(const hl_needs *needs, hl_part_kind kind);

void hl_check_packaging(hl_check *check); // The manifest, extraction, machines and alignment.
void hl_check_libraries(hl_check *check); // What each backend, chip and model needs.
void hl_check_models(hl_check *check);
void hl_check_imports(hl_check *check);

#endif
