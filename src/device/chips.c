#include "src/device/chips.h"

#include <stdio.h>
#include <string.h>

#include "src/base/array.h"
#include "src/base/error.h"

// Versions, VTCM sizes and QNN's ids are those in the tables of ExecuTorch, LiteRT and AI Hub
// Models, and Linux's ids are the kernel's. FP16 is whether QNN 2.51 compiles it for that id.
// HVX contexts are published only for v75, v79 and v81 phones; other rows assume 4, or 2 on a small
// part. Only the emulator reads them, as a real DSP is asked.
//
// The first row of each version, and of each id, stands for it.
static const hl_chip chips[] = {
    // Name, Hexagon, HVX contexts, VTCM, QNN's id, FP16, aliases, Linux's ids.
    {"SM8350", 68, 4, 4, 30, true, "888|888+|SM8350P", {439}},
    {"SM7325", 68, 2, 0, 35, false, "778G|SM7325P", {475, 499}},
    {"SA8295", 68, 4, 8, 39, true, "SA8295P", {460}},
    {"SA8540", 68, 4, 0, 62, true, "SA8540P", {461}},
    {"QCM6490", 68, 2, 2, 93, false, "", {497}},
    {"QCS6490", 68, 2, 2, 93, false, "", {498}},
    {"SM8450", 69, 4, 8, 36, true, "8 Gen 1", {457, 480, 482}},
    {"SM8475", 69, 4, 8, 42, true, "8+ Gen 1|SM8475P", {530, 531, 540}},
    {"SM7450", 69, 4, 0, 41, true, "7 Gen 1|SM7450P", {506, 547}},
    {"SM7475", 69, 4, 0, 54, false, "7+ Gen 2", {0}},
    {"SXR2230P", 69, 4, 8, 53, true, "XR2 Gen 2", {0}},
    {"SM8550", 73, 4, 8, 43, true, "8 Gen 2", {519}},
    {"QCM8550", 73, 4, 8, 66, true, "", {604}},
    {"QCS8550", 73, 4, 8, 43, true, "", {603}},
    {"SA8255", 73, 4, 8, 52, true, "SA8255P", {532}},
    {"SA8650", 73, 4, 0, 52, true, "SA8650P", {533}},
    {"SA8775", 73, 4, 0, 52, true, "SA8775P", {534}},
    {"QCS9100", 73, 4, 8, 77, true, "IQ-9100", {667}},
    {"QCS9075", 73, 4, 8, 77, true, "IQ-9075", {676}},
    {"SC8380XP", 73, 4, 8, 60, true, "X Elite|X1E80100", {555}},
    {"SC8340XP", 73, 4, 0, 60, true, "X Plus 8-Core", {0}},
    {"SSG2115P", 73, 2, 2, 46, false, "", {0}},
    {"SSG2125P", 73, 2, 2, 58, false, "", {0}},
    {"SXR1230P", 73, 2, 2, 45, false, "", {0}},
    {"QCM6690", 73, 2, 0, 78, false, "Q-6690|QCS6690", {657, 658}},
    {"SM6450", 73, 2, 0, 50, false, "6 Gen 1", {0}},
    {"SM7550", 73, 2, 0, 0, false, "7 Gen 3", {0}},
    {"SM7675", 73, 4, 0, 70, false, "7+ Gen 3", {0}},
    {"SM7750", 73, 4, 0, 86, false, "7 Gen 4", {659}},
    {"SM8635", 73, 4, 0, 68, false, "8s Gen 3", {614}},
    {"SM8650", 75, 4, 8, 57, true, "8 Gen 3", {557}},
    {"SA7255", 75, 4, 0, 67, true, "SA7255P", {0}},
    {"QCS8300", 75, 4, 0, 82, true, "IQ-8300", {674}},
    {"QCS8275", 75, 4, 0, 82, true, "IQ-8275", {675}},
    {"QCS8625", 75, 4, 0, 90, true, "", {0}},
    {"SM8750", 79, 6, 8, 69, true, "8 Elite", {618}},
    {"SM8750P", 79, 6, 8, 69, true, "", {639}},
    {"SXR2330P", 79, 6, 8, 75, true, "", {0}},
    {"SM8850", 81, 8, 8, 87, true, "8 Elite Gen 5", {660}},
    {"SM8845", 81, 6, 8, 97, true, "8 Gen 5|SM8845P", {0}},
    {"SAR2230P", 81, 4, 4, 95, false, "", {0}},
    {"SA8797", 81, 8, 16, 72, true, "SA8797P", {690}},
    {"SW6100", 81, 2, 4, 96, false, "", {0}},
    {"SC8480XP", 81, 8, 8, 88, true, "X2 Elite", {0}},
    {"SM8975", 85, 8, 0, 103, true, "8 Elite Extreme Gen 6", {707}},
    {"SM8950", 85, 8, 0, 113, true, "8 Elite Gen 6", {735}},
};

#define DEFAULT_CHIP "SM8750"

// A name without what people vary: case, spaces, punctuation, trademark signs and brand words.
typedef struct spelling {
    char text[96];
} spelling;

static spelling spell(const char *name, size_t length) {
    static const char *const brands[] = {"qualcomm",  "snapdragon", "dragonwing", "hexagon",
                                         "forgalaxy", "mobile",     "platform"};
    spelling s = {""};
    for (size_t i = 0, at = 0; i < length && at + sizeof "plus" < sizeof s.text; i++) {
        const int c = name[i] >= 'A' && name[i] <= 'Z' ? name[i] - 'A' + 'a' : name[i];
        if (c == '+')
            at += (size_t)snprintf(s.text + at, sizeof s.text - at, "plus");
        else if ((c >= 'a' && c <= 'z') || (c >= '0' && c <= '9'))
            s.text[at++] = (char)c;
    }
    for (size_t i = 0; i < HL_COUNT(brands); i++) {
        char *word = strstr(s.text, brands[i]);
        if (word) {
            const char *rest = word + strlen(brands[i]);
            memmove(word, rest, strlen(rest) + 1);
        }
    }
    return s;
}

// Whether one of `names`, which have "|" between them, is spelt so.
static bool is_among(const spelling *typed, const char *names) {
    while (*names) {
        const size_t length = strcspn(names, "|");
        if (strcmp(typed->text, spell(names, length).text) == 0)
            return true;
        names += length + (names[length] == '|');
    }
    return false;
}

static const hl_chip *chip_spelt(spelling typed) {
    for (size_t i = 0; i < HL_COUNT(chips); i++) {
        char version[8];
        snprintf(version, sizeof version, "v%u", chips[i].hexagon_version);
        if (is_among(&typed, chips[i].name) || is_among(&typed, version) ||
            is_among(&typed, chips[i].aliases))
            return &chips[i];
    }
    return NULL;
}

static const hl_chip *chip_named(const char *name) {
    const hl_chip *chip = chip_spelt(spell(name, strlen(name)));
    if (chip)
        return chip;
    // A suffix such as -AB is a speed grade, but only after a part's number: "8 Elite-Gen 9" is
    // not an 8 Elite.
    const spelling part = spell(name, strcspn(name, "-"));
    return *part.text && strchr("sqv", *part.text) ? chip_spelt(part) : NULL;
}

hl_status hl_chip_find(const char *name, const hl_chip **out_chip, hl_error *err) {
    *out_chip = chip_named(*name ? name : DEFAULT_CHIP);
    if (*out_chip)
        return HL_OK;
    char known[HL_COUNT(chips) * (sizeof chips->name + 2)];
    for (size_t i = 0, at = 0; i < HL_COUNT(chips); i++)
        at += (size_t)snprintf(known + at, sizeof known - at, "%s, ", chips[i].name);
    return hl_fail(err, HL_INVALID,
                   "'%.64s' is not a value of soc; use one of %sa product name such as 8 Gen 3, or "
                   "a Hexagon version such as v73",
                   name, known);
}

const hl_chip *hl_chip_at(size_t index) {
    return index < HL_COUNT(chips) ? &chips[index] : NULL;
}

const hl_chip *hl_chip_with_qnn_id(unsigned long id) {
    for (size_t i = 0; id != 0 && i < HL_COUNT(chips); i++)
        if (chips[i].qnn_id == id)
            return &chips[i];
    return NULL;
}

const hl_chip *hl_chip_with_linux_id(unsigned long id) {
    for (size_t i = 0; i < HL_COUNT(chips); i++)
        for (const uint16_t *known = chips[i].linux_ids; *known; known++)
            if (*known == id)
                return &chips[i];
    return NULL;
}
