// Graphs that Qualcomm's own tools have compiled.
#ifndef HL_QNN_PRECOMPILED_H
#define HL_QNN_PRECOMPILED_H

#include "hexlift/chip.h"
#include "hexlift/precompiled.h"
#include "src/routes/route.h"

// HL_UNSUPPORTED if the chip can run none of the graph's targets.
hl_status hl_precompiled_fits(const hl_precompiled *graph, const hl_chip *chip, hl_error *err);

// `opaque` is the QNN route's device, and the ports have been checked. A run has an access for each
// input, and then for each output.
hl_status hl_precompiled_load(void *opaque, const hl_precompiled *graph, void **out_executable,
                              hl_error *err);

// It has only `run` and `discard`, for those executables.
extern const hl_route hl_route_precompiled;

#endif
