// hexlift runs neural networks on Qualcomm's Hexagon NPU. This header brings in the whole API.
#ifndef HEXLIFT_H
#define HEXLIFT_H

#include "hexlift/backend.h"
#include "hexlift/bundle.h"
#include "hexlift/chip.h"
#include "hexlift/doctor.h"
#include "hexlift/error.h"
#include "hexlift/graph.h"
#include "hexlift/kinds.h"
#include "hexlift/options.h"
#include "hexlift/precompiled.h"
#include "hexlift/quantize.h"
#include "hexlift/report.h"
#include "hexlift/variant.h"

#endif
