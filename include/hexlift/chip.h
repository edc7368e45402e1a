// The Snapdragon chips that hexlift knows, and the one that it runs on.
#ifndef HEXLIFT_CHIP_H
#define HEXLIFT_CHIP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "hexlift/options.h"

typedef struct hl_chip {
    char name[16]; // Such as "SM8750". For a chip in no table, "v79", or at worst "unknown".
    uint8_t hexagon_version;
    uint8_t hvx_contexts;
    uint8_t vtcm_mib;      // 0 where no figure is published.
    uint16_t qnn_id;       // QNN's soc_model, or 0 where none is published.
    bool has_fp16;         // In QNN. It does not follow from the Hexagon version.
    const char *aliases;   // Product names and other part numbers, with "|" between them, or "".
    uint16_t linux_ids[4]; // Values of /sys/devices/soc0/soc_id, ending with 0.
} hl_chip;

// Lists the chips. Returns NULL past the last one.
HL_API const hl_chip *hl_chip_at(size_t index);

// Takes a name as people type it: sm8750, SM8750-AB, Snapdragon 8 Elite, or a Hexagon version such
// as v79. An empty name gives the default chip.
HL_API hl_status hl_chip_find(const char *name, const hl_chip **out_chip, hl_error *err);

// Where a chip's name came from.
typedef enum hl_chip_source {
    HL_CHIP_EMULATED = 0, // There is no DSP, so the option `soc` chose.
    HL_CHIP_ANDROID = 1,  // The property ro.soc.model.
    HL_CHIP_LINUX = 2,    // /sys/devices/soc0.
    HL_CHIP_OPTION = 3,   // The option `soc`, which the DSP does not contradict.
    HL_CHIP_DSP = 4,      // Nothing names the chip, and all that is known is what the DSP says.
} hl_chip_source;

// The chip that a backend with these options would use. It starts no session and no emulator, but
// adds the cache folder to the DSP's search path in the environment, as hl_backend_create does.
HL_API hl_status hl_chip_detect(const hl_options *options, hl_chip *out_chip,
                                hl_chip_source *out_source, hl_error *err);

#endif
