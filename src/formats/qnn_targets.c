#include "src/formats/qnn_targets.h"

#include <stdlib.h>
#include <string.h>

// The number at a place in a text such as "a:b:1,2:c", where ":" parts fields and "," their items.
// Gives false if there is no such number.
static bool number_at(const char *text, int field, size_t item, uint32_t *out_number) {
    for (; field > 0 || item > 0; text++) {
        if (!*text || (field == 0 && *text == ':'))
            return false;
        item -= field == 0 && *text == ',';
        field -= *text == ':';
    }
    char *end;
    const unsigned long number = strtoul(text, &end, 10);
    if (end == text || !strchr(":,", *end) || number > UINT32_MAX)
        return false;
    *out_number = (uint32_t)number;
    return true;
}

// The provider has written two forms. In the second, each target is an item of the lists.
//     backend:QNN:API:format:Hexagon:driver
//     v2:backend:QNN:API:Hexagons:ids:VTCMs:driver
size_t hl_parse_qnn_targets(const char *text, hl_precompiled_target targets[HL_MOST_QNN_TARGETS]) {
    const bool has_lists = strncmp(text, "v2:", 3) == 0;
    if (!has_lists && *text == 'v')
        return 0;
    size_t count = 0;
    for (; count < HL_MOST_QNN_TARGETS; count++) {
        hl_precompiled_target *t = &targets[count];
        const bool has_version = number_at(text, 4, count, &t->hexagon_version),
                   has_id = has_lists && number_at(text, 5, count, &t->qnn_id);
        if (!has_version && !has_id)
            break;
        if (has_lists)
            number_at(text, 6, count, &t->vtcm_mib);
    }
    return count;
}
