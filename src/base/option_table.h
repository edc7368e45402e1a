#ifndef HL_BASE_OPTION_TABLE_H
#define HL_BASE_OPTION_TABLE_H

#include "src/base/options.h"

typedef struct hl_option_row {
    hl_option_info info;
    enum { HL_TEXT, HL_PATH, HL_CHOICE, HL_SWITCH, HL_NUMBER } kind;
    int most; // Of a number.
    enum { HL_FOR_ALL, HL_FOR_QNN, HL_FOR_HTP } user;
} hl_option_row;

extern const hl_option_row hl_option_table[HL_OPTION_COUNT];

// The position of `typed` among choices that have "|" between them, or -1.
int hl_choice_position(const char *choices, const char *typed);

#endif
