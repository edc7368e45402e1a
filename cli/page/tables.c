#include "cli/page/tables.h"

#include <math.h>
#include <string.h>

enum { MOST_REMARKS_SHOWN = 12 };

double hl_sqnr_of(const json_t *layer) {
    const json_t *wrong = json_object_get(layer, "wrong");
    if (json_is_real(json_object_get(layer, "sqnr")))
        return hl_number_of(layer, "sqnr");
    if (json_is_false(wrong) || json_is_true(json_object_get(layer, "exact")))
        return INFINITY;
    return wrong ? -INFINITY : NAN;
}

static bool any_has(const json_t *items, const char *key) {
    for (size_t i = 0; i < json_array_size(items); i++) {
        const json_t *value = json_object_get(json_array_get(items, i), key);
        if (value && !json_is_null(value))
            return true;
    }
    return false;
}

void hl_write_remarks(FILE *out, const char *heading, const json_t *items, const char *key) {
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(items); i++) {
        const json_t *item = json_array_get(items, i);
        if (!*hl_text_of(item, key))
            continue;
        if (count == 0)
            hl_html(out, "<h3>@</h3><table>\n", heading);
        if (count++ == MOST_REMARKS_SHOWN)
            fputs("</table><details><summary>More</summary><table>\n", out);
        hl_html(out, "<tr><td class=\"word\">@<td>@<td>@\n", hl_text_of(item, "op"),
                hl_text_of(item, "name"), hl_text_of(item, key));
    }
    if (count > 0)
        fputs(count > MOST_REMARKS_SHOWN ? "</table></details>\n" : "</table>\n", out);
}

void hl_write_layer_remarks(FILE *out, const json_t *layers) {
    if (!any_has(layers, "remark"))
        return;
    fputs("<section id=\"remarks\"><h2>Remarks</h2>\n", out);
    hl_write_remarks(out, "What the quantiser did, and why", layers, "remark");
    fputs("</section>\n", out);
}

void hl_write_contexts(FILE *out, const json_t *contexts) {
    if (json_array_size(contexts) == 0)
        return;
    fputs("<section id=\"contexts\"><h2>QNN contexts</h2>\n"
          "<table><tr><th>Chip<th>Hexagon<th>VTCM MiB<th>FP16<th>Least QNN<th>Size\n",
          out);
    for (size_t i = 0; i < json_array_size(contexts); i++) {
        const json_t *context = json_array_get(contexts, i);
        hl_html(out, "<tr><td>@<td>v@<td>@<td>@<td>@<td>@\n", hl_text_of(context, "soc"),
                hl_grouped(hl_number_of(context, "hexagon_version")).text,
                hl_grouped(hl_number_of(context, "vtcm_mib")).text,
                json_is_true(json_object_get(context, "needs_fp16")) ? "yes" : "no",
                hl_text_of(context, "qnn_version"),
                hl_describe_bytes((uint64_t)hl_count_of(context, "bytes")).text);
    }
    fputs("</table></section>\n", out);
}

typedef enum cell_kind { TEXT, WORD, COUNT, BITS, SQNR } cell_kind;

static const struct field {
    const char *heading, *key;
    cell_kind kind;
} fields[] = {
    {"Node", "name", TEXT},
    {"Op", "op", WORD},
    {"Route", "route", WORD},
    {"Kernel", "kernel", TEXT},
    {"MACs a run", "macs", COUNT},
    {"Packets a run", "packets", COUNT},
    {"Bits", "activation_bits", BITS},
    {"SQNR", "sqnr", SQNR},
};
enum { FIELD_COUNT = sizeof fields / sizeof *fields };

// A layer joins the node of its name. One that finds none, or finds it taken, has a row of its own.
static json_t *join(const json_t *nodes, const json_t *layers) {
    json_t *rows = json_array(), *waiting = json_object();
    for (size_t i = 0; i < json_array_size(nodes); i++) {
        json_t *row = json_copy(json_array_get(nodes, i));
        json_object_set(waiting, hl_text_of(row, "name"), row);
        json_array_append_new(rows, row);
    }
    for (size_t i = 0; i < json_array_size(layers); i++) {
        json_t *layer = json_array_get(layers, i);
        json_t *row = json_object_get(waiting, hl_text_of(layer, "name"));
        if (row)
            json_object_update_missing(row, layer);
        else
            json_array_append(rows, layer);
        json_object_del(waiting, hl_text_of(layer, "name"));
    }
    json_decref(waiting);
    return rows;
}

static void write_cell(FILE *out, const json_t *row, const struct field *field, double runs) {
    const double number = hl_number_of(row, field->key);
    if (!json_object_get(row, field->key))
        fputs("<td>", out);
    else if (field->kind == TEXT || field->kind == WORD)
        hl_html(out, field->kind == TEXT ? "<td>@" : "<td class=\"word\">@",
                hl_text_of(row, field->key));
    else if (field->kind == SQNR)
        hl_html(out, "<td class=\"number @\">@",
                json_is_true(json_object_get(row, "wrong")) ? "wrong" : "",
                hl_decibels(hl_sqnr_of(row)).text);
    else if (field->kind == BITS && number == 0)
        fputs("<td class=\"number\">float", out);
    else
        hl_html(out, "<td class=\"number\">@",
                hl_grouped(field->kind == COUNT ? number / runs : number).text);
}

void hl_write_nodes(FILE *out, const json_t *report, const json_t *layers) {
    const json_t *totals = json_object_get(report, "totals");
    json_t *rows = join(json_object_get(report, "nodes"), layers);
    bool shown[FIELD_COUNT];
    // Where no chart has figures, the table is the report.
    fprintf(out, "<details id=\"nodes\"%s><summary>All nodes</summary>\n<table><tr>",
            hl_count_of(totals, "runs") == 0 && json_array_size(layers) == 0 ? " open" : "");
    for (size_t f = 0; f < FIELD_COUNT; f++) {
        shown[f] = any_has(rows, fields[f].key);
        if (shown[f])
            hl_html(out, fields[f].kind >= COUNT ? "<th class=\"number\">@" : "<th>@",
                    fields[f].heading);
    }
    for (size_t i = 0; i < json_array_size(rows); i++) {
        fputs("\n<tr>", out);
        for (size_t f = 0; f < FIELD_COUNT; f++)
            if (shown[f])
                write_cell(out, json_array_get(rows, i), &fields[f],
                           fmax(1, hl_number_of(totals, "runs")));
    }
    fputs("</table></details>\n", out);
    json_decref(rows);
}
