// The page's tables.
#ifndef HL_CLI_PAGE_TABLES_H
#define HL_CLI_PAGE_TABLES_H

#include "cli/page/html.h"

// The items that have text under `key`.
void hl_write_remarks(FILE *out, const char *heading, const json_t *items, const char *key);
void hl_write_layer_remarks(FILE *out, const json_t *layers);
void hl_write_contexts(FILE *out, const json_t *contexts);

// Every node and layer, with all that is known of it.
void hl_write_nodes(FILE *out, const json_t *report, const json_t *layers);

// A layer's SQNR, which JSON cannot hold if it is infinite. NaN if it was not measured.
double hl_sqnr_of(const json_t *layer);

#endif
