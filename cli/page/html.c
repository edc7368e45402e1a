#include "cli/page/html.h"

#include <math.h>
#include <stdarg.h>
#include <string.h>

static void escape(FILE *out, const char *text) {
    json_t *valid = hl_json_text(text);
    for (const char *c = json_string_value(valid); c && *c; c++) {
        const size_t control = hl_control_bytes(c);
        if (control > 0) {
            fputs("&#xfffd;", out);
            c += control - 1;
        } else if (strchr("<>&\"'", *c)) {
            fprintf(out, "&#%d;", *c);
        } else {
            fputc(*c, out);
        }
    }
    json_decref(valid);
}

void hl_html(FILE *out, const char *markup, ...) {
    va_list list;
    va_start(list, markup);
    for (; *markup; markup++)
        if (*markup == '@')
            escape(out, va_arg(list, const char *));
        else
            fputc(*markup, out);
    va_end(list);
}

hl_number_text hl_grouped(double count) {
    char digits[21];
    hl_number_text out = {""};
    snprintf(digits, sizeof digits, "%.0f", count);
    for (size_t i = 0, at = 0, length = strlen(digits); i < length; i++) {
        if (i > 0 && (length - i) % 3 == 0)
            out.text[at++] = ',';
        out.text[at++] = digits[i];
    }
    return out;
}

hl_number_text hl_shortened(double count) {
    static const char *const units[] = {"", " k", " M", " G", " T", " P", " E"};
    size_t unit = 0;
    for (; count >= 999.5 && unit + 1 < sizeof units / sizeof *units; unit++)
        count /= 1000;
    hl_number_text out;
    snprintf(out.text, sizeof out.text, "%.3g%s", count, units[unit]);
    return out;
}

hl_number_text hl_decibels(double sqnr) {
    hl_number_text out = {""};
    if (isinf(sqnr))
        snprintf(out.text, sizeof out.text, "%s", sqnr > 0 ? "exact" : "-inf");
    else if (!isnan(sqnr))
        snprintf(out.text, sizeof out.text, "%.1f dB", sqnr);
    return out;
}

const char hl_page_style[] =
    ":root{color-scheme:light dark;--page:#f4f5f7;--card:#fff;--ink:#1b2230;--dim:#596375;"
    "--line:#dfe3ea;--hvx:#2f6fde;--qnn:#8a4fd6;--cpu:#d9730d;--reference:#7a8496;--good:#14897a;"
    "--wrong:#d4333f}\n"
    "@media(prefers-color-scheme:dark){:root{--page:#12151b;--card:#1b2029;--ink:#e7eaf0;"
    "--dim:#9ba5b6;--line:#313947;--hvx:#6099f7;--qnn:#b287f0;--cpu:#f5a04c;--reference:#8d97a8;"
    "--good:#3cc0ad;--wrong:#f7707a}}\n"
    "*{box-sizing:border-box}\n"
    "body{margin:0 auto;padding:24px;max-width:1200px;background:var(--page);color:var(--ink);"
    "font:14px/1.45 system-ui,sans-serif;font-variant-numeric:tabular-nums;"
    "overflow-wrap:anywhere}\n"
    "h1{margin:0;font-size:22px}h1 span{color:var(--dim);font-weight:400}\n"
    "h2{margin:0;font-size:16px}h3{margin:10px 0 4px;font-size:12px;color:var(--dim)}\n"
    "p{margin:2px 0 0;color:var(--dim)}\n"
    "section,details,.figures div{background:var(--card);border:1px solid var(--line);"
    "border-radius:8px;padding:12px 16px}\n"
    "section,details{margin-top:12px}summary{cursor:pointer;font-weight:700}\n"
    ".figures{display:flex;flex-wrap:wrap;gap:12px;margin:16px 0 0}\n"
    ".figures div{flex:1 1 150px}\n"
    "dt,dd.detail{font-weight:400;color:var(--dim);font-size:12px}dd{margin:0;font-size:22px;font-"
    "weight:700}\n"
    ".chart{display:flex;flex-wrap:wrap;gap:0 24px;align-items:flex-start}\n"
    ".chart svg{flex:5 1 560px;min-width:0}.chart div{flex:2 1 240px;min-width:0}\n"
    "svg{display:block;width:100%;margin-top:8px}svg text{fill:var(--dim);font-size:11px}\n"
    "rect{fill:currentColor;shape-rendering:crispEdges}rect:hover{opacity:.6}line{stroke:var(--"
    "line)}\n"
    "line.threshold{stroke:var(--ink);stroke-dasharray:5 4}\n"
    ".hvx{color:var(--hvx)}.qnn{color:var(--qnn)}.cpu{color:var(--cpu)}"
    ".reference{color:var(--reference)}.good{color:var(--good)}.exact{color:var(--reference)}"
    ".wrong{color:var(--wrong)}\n"
    ".legend{margin-top:8px}.legend span{margin-right:16px}\n"
    "table{width:100%;border-collapse:collapse;font-size:13px}\n"
    "th{color:var(--dim);font-size:12px;text-align:left}\n"
    "th,td{padding:3px 12px 3px 0;border-top:1px solid var(--line);vertical-align:top}\n"
    "th{border:0;padding-top:10px}th:last-child,td:last-child{padding-right:0}\n"
    ".number{text-align:right;white-space:nowrap}.word{white-space:nowrap}\n"
    ".chart td:first-child{max-width:0;width:100%;overflow:hidden;text-overflow:ellipsis;"
    "white-space:nowrap}\n"
    "details{overflow-x:auto}\n";
