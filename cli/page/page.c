#include "cli/page/page.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cli/page/chart.h"
#include "cli/page/tables.h"
#include "src/base/files.h"

bool hl_is_page(const char *path) {
    return hl_has_suffix(path, ".html") || hl_has_suffix(path, ".htm");
}

void hl_add_figure(const hl_page *page, const char *label, const char *value, const char *detail) {
    json_array_append_new(page->figures,
                          json_pack("{so so so}", "label", hl_json_text(label), "value",
                                    hl_json_text(value), "detail", hl_json_text(detail)));
}

static void write_head(FILE *out, const hl_page *page) {
    hl_html(out,
            "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
            "<meta name=\"viewport\" content=\"width=device-width\">\n"
            "<meta http-equiv=\"Content-Security-Policy\" "
            "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
            "<title>hexlift @: @</title>\n",
            page->command, page->model);
    fprintf(out, "<style>\n%s</style>\n", hl_page_style);
    hl_html(out, "<body>\n<h1><span>hexlift @</span> @</h1>\n<p id=\"note\">", page->command,
            page->model);
    const json_t *emulated = json_object_get(page->report, "emulated");
    const char *route = hl_text_of(page->report, "route"), *soc = hl_text_of(page->report, "soc");
    if (emulated)
        hl_html(out, "Route @ on @@. @", route, json_is_true(emulated) ? "emulated " : "", soc,
                json_is_true(emulated) ? HL_EMULATION_NOTE : "");
    else
        hl_html(out, "Route @. Nothing ran on a real chip, nor on the emulator.", route);
    fputs("</p>\n", out);
}

static void write_figure(FILE *out, const char *label, const char *value, const char *detail) {
    hl_html(out, "<div><dt>@<dd>@<dd class=\"detail\">@</div>\n", label, value, detail);
}

static void write_figures(FILE *out, const hl_page *page) {
    const json_t *totals = json_object_get(page->report, "totals");
    const double runs = hl_number_of(totals, "runs");
    fputs("<dl class=\"figures\">\n", out);
    for (size_t i = 0; i < json_array_size(page->figures); i++) {
        const json_t *figure = json_array_get(page->figures, i);
        write_figure(out, hl_text_of(figure, "label"), hl_text_of(figure, "value"),
                     hl_text_of(figure, "detail"));
    }
    char detail[64];
    snprintf(detail, sizeof detail, "%lld left to the CPU", hl_count_of(totals, "declined"));
    write_figure(out, "Nodes placed", hl_grouped(hl_number_of(totals, "placed")).text, detail);
    if (runs > 0 && hl_count_of(totals, "packets") > 0)
        write_figure(out, "Packets a run",
                     hl_shortened(hl_number_of(totals, "packets") / runs).text, "not cycles");
    if (runs > 0 && hl_count_of(totals, "macs") > 0)
        write_figure(out, "MACs a run", hl_shortened(hl_number_of(totals, "macs") / runs).text, "");
    fputs("</dl>\n", out);
}

static hl_column column_of(const json_t *item, const char *style, double value) {
    return (hl_column){hl_text_of(item, "name"), hl_text_of(item, "op"), style, value,
                       strcmp(style, "wrong") == 0 || *hl_text_of(item, "reason")};
}

static void write_placement(FILE *out, const json_t *report, hl_column *columns) {
    static const char *const routes[][2] = {
        {"qnn", "QNN"}, {"hvx", "HVX"}, {"reference", "the reference route"}, {"cpu", "the CPU"}};
    const json_t *nodes = json_object_get(report, "nodes");
    const size_t count = json_array_size(nodes);
    for (size_t i = 0; i < count; i++)
        columns[i] =
            column_of(json_array_get(nodes, i), hl_text_of(json_array_get(nodes, i), "route"), 1);
    fputs("<section id=\"placement\"><h2>Placement</h2>\n", out);
    if (count > 0)
        hl_draw_strip(out, &(hl_chart){"Where each node runs", columns, count, .threshold = NAN});
    fputs("<p class=\"legend\">", out);
    for (size_t r = 0; r < sizeof routes / sizeof *routes; r++) {
        size_t here = 0;
        for (size_t i = 0; i < count; i++)
            here += strcmp(columns[i].style, routes[r][0]) == 0;
        if (here > 0)
            fprintf(out, "<span><b class=\"%s\">&#9632;</b> %zu on %s</span>", routes[r][0], here,
                    routes[r][1]);
    }
    fputs("</p>\n", out);
    if (*hl_text_of(report, "route_reason"))
        hl_html(out, "<p>QNN is not in use: @</p>\n", hl_text_of(report, "route_reason"));
    const json_t *bundles = json_object_get(report, "bundles");
    for (size_t i = 0; i < json_array_size(bundles); i++) {
        const json_t *bundle = json_array_get(bundles, i);
        if (*hl_text_of(bundle, "context"))
            hl_html(out, "<p>The bundle's context for @ is used.</p>\n",
                    hl_text_of(bundle, "context"));
        else
            hl_html(out, "<p>The bundle's portable graph is used: @</p>\n",
                    hl_text_of(bundle, "reason"));
    }
    hl_write_remarks(out, "Why nodes were left", nodes, "reason");
    hl_write_remarks(out, "Warnings", json_object_get(report, "warnings"), "warning");
    fputs("</section>\n", out);
}

// Gives false if no node has such a count.
static bool write_work(FILE *out, const json_t *report, const char *key, hl_chart chart,
                       const char *explanation) {
    const json_t *nodes = json_object_get(report, "nodes");
    const double runs = fmax(1, hl_number_of(json_object_get(report, "totals"), "runs"));
    hl_column *columns = hl_allocate(json_array_size(nodes), sizeof *columns);
    for (size_t i = 0; i < json_array_size(nodes); i++) {
        const json_t *node = json_array_get(nodes, i);
        if (hl_count_of(node, key) > 0)
            columns[chart.count++] =
                column_of(node, hl_text_of(node, "route"), hl_number_of(node, key) / runs);
    }
    if (chart.count > 0) {
        chart.columns = columns;
        chart.describe = hl_shortened;
        chart.threshold = NAN;
        hl_html(out, "<section id=\"@\"><h2>@</h2>\n<p>@</p>\n", key, chart.label, explanation);
        hl_draw_chart(out, &chart);
        fputs("</section>\n", out);
    }
    free(columns);
    return chart.count > 0;
}

static void write_errors(FILE *out, const hl_page *page, hl_column *columns) {
    size_t count = 0;
    bool any_exact = false;
    for (size_t i = 0; i < json_array_size(page->layers); i++) {
        const json_t *layer = json_array_get(page->layers, i);
        const double sqnr = hl_sqnr_of(layer);
        const char *style = sqnr < page->threshold ? "wrong" : sqnr == INFINITY ? "exact" : "good";
        any_exact |= sqnr == INFINITY;
        if (!isnan(sqnr))
            columns[count++] = column_of(layer, style, sqnr);
    }
    if (count == 0)
        return;
    fputs("<section id=\"errors\"><h2>Error per layer</h2>\n<p>SQNR against float, in dB, with the "
          "error that a layer inherits. Higher is better.",
          out);
    if (!isnan(page->threshold))
        fprintf(out, " A layer below the dashed line, at %g dB, is wrong.", page->threshold);
    fputs(any_exact ? " A grey one is exact.</p>\n" : "</p>\n", out);
    hl_draw_chart(out, &(hl_chart){"SQNR per layer", columns, count, hl_decibels, page->threshold,
                                   true, "Lowest SQNR"});
    fputs("</section>\n", out);
}

static void write_body(FILE *out, const hl_page *page) {
    const json_t *report = page->report, *nodes = json_object_get(report, "nodes");
    hl_column *columns =
        hl_allocate(json_array_size(nodes) + json_array_size(page->layers), sizeof *columns);
    write_figures(out, page);
    write_placement(out, report, columns);
    const bool has_packets = write_work(
        out, report, "packets", (hl_chart){.label = "Packets per layer", .ranking = "Most packets"},
        "Instruction packets of all threads in one run. They are not cycles. Fused work counts for "
        "one node only.");
    if (!has_packets || strcmp(hl_text_of(report, "route"), "qnn") == 0)
        write_work(
            out, report, "macs", (hl_chart){.label = "MACs per layer", .ranking = "Most MACs"},
            "Multiplications in one run. Only the emulator counts packets, and only on HVX.");
    write_errors(out, page, columns);
    hl_write_layer_remarks(out, page->layers);
    hl_write_contexts(out, json_object_get(report, "contexts"));
    hl_write_nodes(out, report, page->layers);
    free(columns);
}

int hl_write_page(const char *path, const hl_page *page) {
    char *text = NULL, target[PATH_MAX];
    size_t bytes = 0;
    FILE *out = open_memstream(&text, &bytes);
    if (!out)
        return hl_complain(HL_EXIT_FAILED, "cannot make the report: %s", strerror(errno));
    write_head(out, page);
    write_body(out, page);
    fputs("</html>\n", out);
    const bool failed = ferror(out);
    const int status = fclose(out) != 0 || failed
                           ? hl_complain(HL_EXIT_FAILED, "there is no memory for the report")
                           : hl_write_report(hl_follow_links(path, target), text, bytes);
    free(text);
    return status;
}
