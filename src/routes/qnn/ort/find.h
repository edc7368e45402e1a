// Where Qualcomm's libraries and ONNX Runtime are.
#ifndef HL_QNN_ORT_FIND_H
#define HL_QNN_ORT_FIND_H

#include <limits.h>
#include <stdbool.h>

#include "hexlift/error.h"

#define QN_PLUGIN "libonnxruntime_providers_qnn.so"
#define QN_INSTALL_FIX                                                                            \
    "run `pip install onnxruntime-qnn` (or `make qnn`), or set qnn_dir to the folder of a whole " \
    "copy"

// Gives false if the path would be too long.
bool qn_join(char out[PATH_MAX], const char *folder, const char *name);

// The real path of the folder that holds the plugin. `qnn_dir` is the option, and may be empty.
hl_status qn_find_plugin(const char *qnn_dir, char out_folder[PATH_MAX], hl_error *err);

// What to give dlopen. It is a bare name if only the system's search is left. The folder may be
// NULL.
void qn_find_runtime(const char *plugin_folder, char out_path[PATH_MAX]);

#endif
