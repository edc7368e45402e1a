// Looking chips up by their numbers. Each function returns NULL if there is no such chip.
#ifndef HL_DEVICE_CHIPS_H
#define HL_DEVICE_CHIPS_H

#include "hexlift/chip.h"

enum { HL_OLDEST_HEXAGON = 68 }; // That counts as an NPU.

const hl_chip *hl_chip_with_qnn_id(unsigned long id);
const hl_chip *hl_chip_with_linux_id(unsigned long id);

#endif
