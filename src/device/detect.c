#include "src/device/detect.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include "src/base/array.h"
#include "src/base/error.h"
#include "src/base/files.h"
#include "src/base/log.h"
#include "src/base/options.h"
#include "src/device/skel.h"

enum { MAX_VALUE_BYTES = 92 }; // Android's PROP_VALUE_MAX.

hl_machine hl_machine_here(const hl_driver *driver) {
    hl_machine machine = {.root = "", .driver = driver};
    void *address = dlsym(RTLD_DEFAULT, "__system_property_get");
    memcpy((void *)&machine.get_property, (const void *)&address, sizeof address);
    return machine;
}

static const hl_chip *chip_named(const char *name) {
    const hl_chip *chip = NULL;
    return *name && hl_chip_find(name, &chip, NULL) == HL_OK ? chip : NULL;
}

static const hl_chip *ask_android(const hl_machine *machine) {
    char model[MAX_VALUE_BYTES] = "";
    if (machine->get_property)
        machine->get_property("ro.soc.model", model);
    return chip_named(model);
}

// A file that cannot be read is empty.
static void read_soc0(const hl_machine *machine, const char *name, char out[MAX_VALUE_BYTES]) {
    char path[PATH_MAX], *text = NULL;
    size_t bytes;
    snprintf(path, sizeof path, "%s/sys/devices/soc0/%s", machine->root, name);
    const bool is_read = hl_read_file(path, MAX_VALUE_BYTES - 1, &text, &bytes) == 0;
    snprintf(out, MAX_VALUE_BYTES, "%s", is_read ? hl_trim(text) : "");
    free(text);
}

// The id comes first, as vendors' kernels put a code name in `machine`.
static const hl_chip *ask_linux(const hl_machine *machine) {
    char text[MAX_VALUE_BYTES], *end;
    read_soc0(machine, "soc_id", text);
    const unsigned long id = strtoul(text, &end, 10);
    const hl_chip *chip = *end ? NULL : hl_chip_with_linux_id(id);
    if (chip)
        return chip;
    read_soc0(machine, "machine", text);
    return chip_named(text);
}

static uint8_t figure_or(uint64_t figure, uint8_t otherwise) {
    return figure > 0 && figure <= UINT8_MAX ? (uint8_t)figure : otherwise;
}

hl_chip_source hl_machine_chip(const hl_machine *machine, const hl_chip *named, hl_chip *out_chip) {
    const uint32_t version = hl_driver_hexagon_version(machine->driver);
    const hl_chip *const claims[] = {[HL_CHIP_ANDROID] = ask_android(machine),
                                     [HL_CHIP_LINUX] = ask_linux(machine),
                                     [HL_CHIP_OPTION] = named};
    size_t source = HL_CHIP_ANDROID;
    while (source < HL_COUNT(claims) &&
           !(claims[source] && (version == 0 || version == claims[source]->hexagon_version)))
        source++;
    if (source < HL_COUNT(claims)) {
        *out_chip = *claims[source];
    } else {
        // FP16 is worth trying: where there is none, QNN refuses each node, which moves to HVX.
        *out_chip = (hl_chip){"unknown", (uint8_t)version, .has_fp16 = true, .aliases = ""};
        if (version != 0)
            snprintf(out_chip->name, sizeof out_chip->name, "v%u", version);
    }
    out_chip->hvx_contexts =
        figure_or(hl_driver_hvx_contexts(machine->driver), out_chip->hvx_contexts);
    out_chip->vtcm_mib = figure_or(hl_driver_vtcm_bytes(machine->driver) >> 20, out_chip->vtcm_mib);
    return (hl_chip_source)source;
}

void hl_warn_of_other_chip(const hl_options *options, const hl_chip *found) {
    const hl_chip *named = chip_named(hl_option_text(options, HL_OPTION_SOC));
    if (named &&
        (named->hexagon_version != found->hexagon_version || named->qnn_id != found->qnn_id))
        hl_log(hl_option_number(options, HL_OPTION_LOG_LEVEL), HL_LOG_WARNING,
               "soc is %s, but the device says that it is %s, which counts", named->name,
               found->name);
}

hl_status hl_chip_detect(const hl_options *options, hl_chip *out_chip, hl_chip_source *out_source,
                         hl_error *err) {
    const char *name = hl_option_text(options, HL_OPTION_SOC);
    const hl_chip *named;
    HL_TRY(hl_chip_find(name, &named, err));

    // The driver may read its search path only once, and the HVX route may yet be needed. If there
    // is no cache folder, that route says so when it starts.
    hl_skel skel;
    if (hl_skel_locate(&skel, hl_option_text(options, HL_OPTION_CACHE_DIR), NULL) == HL_OK)
        HL_TRY(hl_dsp_path_add(skel.folder, err));

    hl_driver driver;
    bool has_dsp;
    HL_TRY(hl_driver_load_real(&driver, &has_dsp, err));
    *out_chip = *named;
    *out_source = HL_CHIP_EMULATED;
    if (has_dsp) {
        const hl_machine machine = hl_machine_here(&driver);
        *out_source = hl_machine_chip(&machine, *name ? named : NULL, out_chip);
    }
    return HL_OK;
}
