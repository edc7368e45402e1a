// Charts with a column for each node, in inline SVG.
#ifndef HL_CLI_PAGE_CHART_H
#define HL_CLI_PAGE_CHART_H

#include "cli/page/html.h"

typedef struct hl_column {
    const char *name, *op;
    const char *style; // A class of the style sheet, for its colour.
    double value;      // An infinite one reaches the edge of the chart.
    bool stands_out;   // It is drawn over its neighbours, if they crowd it.
} hl_column;

typedef struct hl_chart {
    const char *label;
    const hl_column *columns; // At least one, in the order in which they run.
    size_t count;
    hl_number_text (*describe)(double value);
    double threshold; // Drawn as a line, unless it is NaN.
    bool lowest_first;
    const char *ranking; // The heading of the list of extreme columns, which is beside the chart.
} hl_chart;

void hl_draw_chart(FILE *out, const hl_chart *chart);

// One band of colours, with no values.
void hl_draw_strip(FILE *out, const hl_chart *chart);

#endif
