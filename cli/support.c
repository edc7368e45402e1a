// Memory, text and paths, for all commands.
#include <errno.h>
#include <libgen.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "cli/cli.h"

static void *need(void *memory) {
    if (!memory) {
        fputs("hexlift: error: out of memory\n", stderr);
        exit(HL_EXIT_FAILED);
    }
    return memory;
}

void *hl_allocate(size_t count, size_t item_bytes) {
    return need(calloc(count ? count : 1, item_bytes));
}

void *hl_reallocate(void *items, size_t count, size_t item_bytes) {
    return need(reallocarray(items, count ? count : 1, item_bytes));
}

__attribute__((format(printf, 1, 0))) static char *format_list(const char *format, va_list list) {
    char *text;
    return need(vasprintf(&text, format, list) < 0 ? NULL : text);
}

char *hl_format(const char *format, ...) {
    va_list list;
    va_start(list, format);
    char *text = format_list(format, list);
    va_end(list);
    return text;
}

// The controls are ASCII's, and the 32 that UTF-8 writes as C2 80 to C2 9F.
static void print_and_free(FILE *out, char *text) {
    for (const unsigned char *c = (unsigned char *)text; *c; c++) {
        const bool wide_control = *c == 0xc2 && c[1] >= 0x80 && c[1] < 0xa0;
        fputc(*c == '\n' ? ' ' : *c < ' ' || *c == 0x7f || wide_control ? '?' : *c, out);
        c += wide_control;
    }
    free(text);
}

void hl_print_text(FILE *out, const char *format, ...) {
    va_list list;
    va_start(list, format);
    print_and_free(out, format_list(format, list));
    va_end(list);
}

void hl_print_error(const char *format, ...) {
    va_list list;
    va_start(list, format);
    fputs("hexlift: error: ", stderr);
    print_and_free(stderr, format_list(format, list));
    fputc('\n', stderr);
    va_end(list);
}

json_t *hl_json_text(const char *text) {
    json_t *string = json_string(text);
    if (string)
        return string;
    char *ascii = hl_format("%s", text);
    for (char *c = ascii; *c; c++)
        if ((unsigned char)*c > 0x7f)
            *c = '?';
    string = json_string(ascii);
    free(ascii);
    return string;
}

const char *hl_text_of(const json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

json_int_t hl_count_of(const json_t *object, const char *key) {
    return json_integer_value(json_object_get(object, key));
}

void hl_print_json(json_t *value) {
    json_dumpf(value, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(6));
    putchar('\n');
    json_decref(value);
}

int hl_library_path(const char *name, char out[PATH_MAX]) {
    char self[PATH_MAX] = "";
    if (!realpath("/proc/self/exe", self))
        return hl_complain(HL_EXIT_FAILED,
                           "cannot find where hexlift is installed: %s; mount /proc",
                           strerror(errno));
    snprintf(out, PATH_MAX, "%s/lib/%s", dirname(dirname(self)), name);
    return HL_EXIT_OK;
}
