// The report as one HTML page, with no script and nothing to fetch.
#ifndef HL_CLI_PAGE_PAGE_H
#define HL_CLI_PAGE_PAGE_H

#include "cli/cli.h"

typedef struct hl_page {
    const char *command, *model;
    json_t *figures;      // The headline figures: an array, or NULL.
    const json_t *report; // The backend's, or what `explain` gives.
    const json_t *layers; // As `compare` or `compile` gives them. May be NULL.
    double threshold;     // Of their SQNR, or NaN.
} hl_page;

// Whether a report of this name is a page.
bool hl_is_page(const char *path);

void hl_add_figure(const hl_page *page, const char *label, const char *value, const char *detail);

// The file is replaced whole or not at all. Gives the exit status.
int hl_write_page(const char *path, const hl_page *page);

#endif
