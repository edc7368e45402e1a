// What a bundle may hold. docs/bundles.md lists these. A release may raise them, but not lower
// them.
#ifndef HL_BUNDLE_LIMITS_H
#define HL_BUNDLE_LIMITS_H

#include "src/graph/graph.h"

enum {
    HL_MOST_PORTS = 1 << 16, // Inputs, and again outputs.
    HL_LONGEST_NAME = 1024,  // In bytes.
};

#endif
