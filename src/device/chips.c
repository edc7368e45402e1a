#include "src/device/chips.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "src/base/array.h"
#include "src/base/error.h"

// Versions and VTCM sizes are those in ExecuTorch's and LiteRT's tables. HVX contexts are published
// only for v75, v79 and v81 phones; other rows assume 4, or 2 on a small part. Only the emulator
// reads them, as a real DSP is asked. The first row of each version stands for that version.
static const hl_chip chips[] = {
    {"SM8350", 68, 4, 4},   {"SA8295", 68, 4, 8},   {"SA8540", 68, 4, 0},   {"QCM6490", 68, 2, 2},
    {"QCS6490", 68, 2, 2},  {"SM8450", 69, 4, 8},   {"SM8475", 69, 4, 8},   {"SXR2230P", 69, 4, 8},
    {"SM8550", 73, 4, 8},   {"QCM8550", 73, 4, 8},  {"SA8255", 73, 4, 8},   {"QCS9100", 73, 4, 8},
    {"QCS9075", 73, 4, 8},  {"SC8380XP", 73, 4, 8}, {"SSG2115P", 73, 2, 2}, {"SSG2125P", 73, 2, 2},
    {"SXR1230P", 73, 2, 2}, {"SM7675", 73, 4, 0},   {"SM8635", 73, 4, 0},   {"SM8650", 75, 4, 8},
    {"QCS8300", 75, 4, 0},  {"QCS8275", 75, 4, 0},  {"QCS8625", 75, 4, 0},  {"SM8750", 79, 6, 8},
    {"SM8750P", 79, 6, 8},  {"SXR2330P", 79, 6, 8}, {"SM8850", 81, 8, 8},   {"SM8845", 81, 6, 8},
    {"SAR2230P", 81, 4, 4}, {"SA8797", 81, 8, 16},  {"SW6100", 81, 2, 4},   {"SC8480XP", 81, 8, 8},
    {"SM8975", 85, 8, 0},
};

hl_status hl_chip_find(const char *name, const hl_chip **out_chip, hl_error *err) {
    char wanted[32], known[512] = "";
    snprintf(wanted, sizeof wanted, "%.*s", (int)strcspn(name, "-"), name);
    for (size_t i = 0, at = 0; i < HL_COUNT(chips); i++) {
        char version[8];
        snprintf(version, sizeof version, "v%u", chips[i].hexagon_version);
        if (strcasecmp(*name ? wanted : "SM8750", chips[i].name) == 0 ||
            strcasecmp(wanted, version) == 0) {
            *out_chip = &chips[i];
            return HL_OK;
        }
        at += (size_t)snprintf(known + at, sizeof known - at, "%s, ", chips[i].name);
    }
    return hl_fail(err, HL_INVALID,
                   "'%.64s' is not a value of soc; use one of %sor a Hexagon version such as v73",
                   name, known);
}
