// The Snapdragon chips that hexlift knows by name.
#ifndef HL_DEVICE_CHIPS_H
#define HL_DEVICE_CHIPS_H

#include <stdint.h>

#include "hexlift/error.h"

typedef struct hl_chip {
    const char *name;
    uint8_t hexagon_version;
    uint8_t hvx_contexts;
    uint8_t vtcm_mib; // 0 where no figure is published.
} hl_chip;

// Takes a name in any case, with or without a suffix such as -AB, or a Hexagon version such as v73.
// An empty name gives the default chip.
hl_status hl_chip_find(const char *name, const hl_chip **out_chip, hl_error *err);

#endif
