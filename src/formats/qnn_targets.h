// The chips that Qualcomm's provider for ONNX Runtime names in a compiled model's metadata.
#ifndef HL_FORMATS_QNN_TARGETS_H
#define HL_FORMATS_QNN_TARGETS_H

#include "hexlift/precompiled.h"

// The key ends with the name that the provider was registered by, which is also a node's source.
#define HL_COMPATIBILITY_KEY "ep_compatibility_info."

enum { HL_MOST_QNN_TARGETS = 64 };

// Gives how many the key's value names, which is 0 if it has an unknown form. `targets` starts as
// zeros.
size_t hl_parse_qnn_targets(const char *text, hl_precompiled_target targets[HL_MOST_QNN_TARGETS]);

#endif
