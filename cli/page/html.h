// Writing HTML.
#ifndef HL_CLI_PAGE_HTML_H
#define HL_CLI_PAGE_HTML_H

#include "cli/cli.h"

// Writes `markup`, with each @ replaced by the next argument: a string of any bytes, which stays
// text. All that comes from users' files goes through here.
void hl_html(FILE *out, const char *markup, ...);

typedef struct hl_number_text {
    char text[32];
} hl_number_text;

hl_number_text hl_grouped(double count);   // Such as "1,234,567".
hl_number_text hl_shortened(double count); // Such as "1.23 M".
hl_number_text hl_decibels(double sqnr);   // Such as "21.5 dB", or "exact".

extern const char hl_page_style[];

#endif
