#include "cli/page/chart.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

// In the SVG's own units, which are about pixels.
static const int WIDTH = 800, LEFT = 56, TOP = 8, PLOT_HEIGHT = 124, NAMES_HEIGHT = 90,
                 NUMBERS_HEIGHT = 22;
static const int STRIP_HEIGHT = 22, WIDEST_SLOT = 48;
// Up to this many columns have their names under them, and more have their positions.
static const size_t MOST_NAMED = 50, RANKED = 7;
static const int NAME_CHARACTERS = 16, CHARACTER_WIDTH = 6;

typedef struct axis {
    double least, most, step;
} axis;

// 1, 2 or 5 times a power of ten, which divides the span into at most `parts`.
static double round_step(double span, double parts) {
    const double wanted = fmax(span / parts, 1), power = pow(10, floor(log10(wanted)));
    const double ratio = wanted / power;
    return power * (ratio <= 1 ? 1 : ratio <= 2 ? 2 : ratio <= 5 ? 5 : 10);
}

static axis choose_axis(const hl_chart *chart) {
    double least = fmin(0, chart->threshold), most = fmax(1, chart->threshold);
    for (size_t i = 0; i < chart->count; i++) {
        const double value = chart->columns[i].value;
        least = fmin(least, isfinite(value) ? value : value < 0 ? -1 : 0);
        most = fmax(most, isfinite(value) ? value : 0);
    }
    const double step = round_step(most - least, 5);
    return (axis){floor(least / step) * step, ceil(most / step) * step, step};
}

static double y_of(const axis *a, double value) {
    return TOP +
           PLOT_HEIGHT * (a->most - fmin(a->most, fmax(a->least, value))) / (a->most - a->least);
}

static void draw_line(FILE *out, const char *style, double y) {
    fprintf(out, "<line class=\"%s\" x1=\"%d\" x2=\"%d\" y1=\"%.1f\" y2=\"%.1f\"/>\n", style, LEFT,
            WIDTH, y, y);
}

static void draw_grid(FILE *out, const axis *a) {
    for (long i = 0; i <= lround((a->most - a->least) / a->step); i++) {
        const double value = a->least + (double)i * a->step;
        draw_line(out, "grid", y_of(a, value));
        fprintf(out, "<text x=\"%d\" y=\"%.1f\" text-anchor=\"end\">%s%s</text>\n", LEFT - 8,
                y_of(a, value) + 4, value < 0 ? "-" : "", hl_shortened(fabs(value)).text);
    }
}

typedef struct box {
    double x, y, width, height;
} box;

// However many there are, each is wide enough to be seen.
static void draw_column(FILE *out, const hl_column *column, box b, const char *value) {
    b.width = fmax(b.width, column->stands_out ? 3 : 1.25);
    b.x = fmin(b.x, WIDTH - b.width);
    hl_html(out, "<rect class=\"@\"", column->style);
    fprintf(out, " x=\"%.2f\" y=\"%.1f\" width=\"%.2f\" height=\"%.1f\">", b.x, b.y, b.width,
            b.height);
    hl_html(out, "<title>@ @: @</title></rect>\n", column->op, column->name, value);
}

// Exporters begin names alike, so a long one keeps its end.
static void draw_name(FILE *out, const char *name, double x) {
    const char *start = name + strlen(name);
    const double room = fmin(NAME_CHARACTERS, x / CHARACTER_WIDTH - 2);
    for (int used = 0; start > name && used < room;) {
        const unsigned char c = (unsigned char)*--start;
        if ((c & 0xc0) != 0x80) // What is not plain ASCII may be twice as wide.
            used += c < ' ' || c > '~' ? 2 : 1;
    }
    fprintf(out, "<text transform=\"translate(%.1f %d)rotate(-40)\" text-anchor=\"end\">%s", x + 3,
            TOP + PLOT_HEIGHT + 11, start > name ? "&hellip;" : "");
    hl_html(out, "@</text>\n", start);
}

static void draw_captions(FILE *out, const hl_chart *chart, double slot) {
    const size_t step = (size_t)round_step((double)chart->count, 12);
    for (size_t i = 0; i < chart->count; i++) {
        const double x = LEFT + ((double)i + 0.5) * slot;
        if (chart->count <= MOST_NAMED)
            draw_name(out, chart->columns[i].name, x);
        else if (i == 0 || (i + 1) % step == 0)
            fprintf(out, "<text x=\"%.1f\" y=\"%d\" text-anchor=\"%s\">%zu</text>\n", x,
                    TOP + PLOT_HEIGHT + 16, x > WIDTH - 20 ? "end" : "middle", i + 1);
    }
}

static int by_value(const void *left, const void *right) {
    const hl_column *a = *(const hl_column *const *)left, *b = *(const hl_column *const *)right;
    return a->value < b->value ? -1 : a->value > b->value ? 1 : a < b ? -1 : 1;
}

static void list_extremes(FILE *out, const hl_chart *chart) {
    const hl_column **order = (const hl_column **)hl_allocate(chart->count, sizeof(hl_column *));
    for (size_t i = 0; i < chart->count; i++)
        order[i] = &chart->columns[i];
    qsort((void *)order, chart->count, sizeof(hl_column *), by_value);
    hl_html(out, "<div><h3>@</h3><table>\n", chart->ranking);
    for (size_t i = 0; i < chart->count && i < RANKED; i++) {
        const hl_column *column = order[chart->lowest_first ? i : chart->count - 1 - i];
        hl_html(out, "<tr><td title=\"@\">@<td class=\"number @\">@\n", column->name, column->name,
                column->style, chart->describe(column->value).text);
    }
    fputs("</table></div>", out);
    free((void *)order);
}

void hl_draw_chart(FILE *out, const hl_chart *chart) {
    const axis a = choose_axis(chart);
    const double slot = fmin(WIDEST_SLOT, (double)(WIDTH - LEFT) / (double)chart->count);
    const double gap = slot >= 4 ? slot / 5 : 0;
    hl_html(out, "<div class=\"chart\"><svg role=\"img\" aria-label=\"@\"", chart->label);
    fprintf(out, " viewBox=\"0 0 %d %d\">\n", WIDTH,
            TOP + PLOT_HEIGHT + (chart->count <= MOST_NAMED ? NAMES_HEIGHT : NUMBERS_HEIGHT));
    draw_grid(out, &a);
    for (int on_top = 0; on_top < 2; on_top++)
        for (size_t i = 0; i < chart->count; i++) {
            const hl_column *column = &chart->columns[i];
            const double end = y_of(&a, column->value), zero = y_of(&a, 0);
            const double height = fmax(fabs(end - zero), 1);
            if (column->stands_out == on_top)
                draw_column(out, column,
                            (box){LEFT + (double)i * slot + gap / 2,
                                  end > zero ? zero : zero - height, slot - gap, height},
                            chart->describe(column->value).text);
        }
    if (!isnan(chart->threshold))
        draw_line(out, "threshold", y_of(&a, chart->threshold));
    draw_captions(out, chart, slot);
    fputs("</svg>", out);
    list_extremes(out, chart);
    fputs("</div>\n", out);
}

void hl_draw_strip(FILE *out, const hl_chart *chart) {
    const double slot = (double)WIDTH / (double)chart->count, gap = slot >= 4 ? 1 : 0;
    hl_html(out, "<svg role=\"img\" aria-label=\"@\" preserveAspectRatio=\"none\"", chart->label);
    fprintf(out, " height=\"%d\" viewBox=\"0 0 %d 1\">\n", STRIP_HEIGHT, WIDTH);
    for (int on_top = 0; on_top < 2; on_top++)
        for (size_t i = 0; i < chart->count; i++)
            if (chart->columns[i].stands_out == on_top)
                draw_column(out, &chart->columns[i], (box){(double)i * slot, 0, slot - gap, 1},
                            chart->columns[i].style);
    fputs("</svg>\n", out);
}
