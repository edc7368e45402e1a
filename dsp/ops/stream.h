// Commands whose `kind` is one of HL_WIRE_STREAMS, and whose `params` are an hl_wire_fixed.
#ifndef HL_DSP_STREAM_H
#define HL_DSP_STREAM_H

#include "dsp/ops/op.h"
#include "wire/quantized.h"

// y, a, [b]: rows, but an input may have a stride of 0 along axis 0.
bool hl_stream_check(const hl_wire_command *command);
hl_step_fn hl_stream_run;

#endif
