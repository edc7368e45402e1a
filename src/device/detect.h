// Which chip a machine with a DSP has. The system names it, and the DSP has the last word.
#ifndef HL_DEVICE_DETECT_H
#define HL_DEVICE_DETECT_H

#include "src/device/chips.h"
#include "src/device/driver.h"

typedef struct hl_machine {
    const char *root; // What stands before /sys.
    // Android's __system_property_get, or NULL elsewhere.
    int (*get_property)(const char *name, char *out_value);
    const hl_driver *driver;
} hl_machine;

hl_machine hl_machine_here(const hl_driver *driver);

// `named` is the chip of the option soc, or NULL. It counts only where the system names none.
hl_chip_source hl_machine_chip(const hl_machine *machine, const hl_chip *named, hl_chip *out_chip);

// Warns if the option soc names another chip than the one that was found.
void hl_warn_of_other_chip(const hl_options *options, const hl_chip *found);

#endif
