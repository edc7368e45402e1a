// What a graph is compiled for. The simulator enforces no chip's limits, so the route does.
#ifndef HL_QNN_TARGET_H
#define HL_QNN_TARGET_H

#include <stdbool.h>

#include "hexlift/options.h"
#include "src/device/chips.h"
#include "src/routes/qnn/model.h"

typedef struct qn_target {
    hl_chip chip;          // On a device, its qnn_id is 0 if no table has it.
    bool has_dsp;          // Else graphs run on the simulator.
    qn_type floats;        // QN_F16, or on a GPU that is asked for it, QN_F32.
    const char *no_floats; // NULL, or why only quantised ops can run, with the fix. A literal.
    bool single_heads;     // The option mha2sha.
} qn_target;

// The chip is this machine's, or where it has no DSP, the one that the option soc names. It needs
// none of Qualcomm's libraries.
hl_status qn_target_choose(const hl_options *options, qn_target *out_target, hl_error *err);

#endif
