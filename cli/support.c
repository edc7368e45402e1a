// Memory, text and paths, for all commands.
#include <errno.h>
#include <libgen.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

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

size_t hl_control_bytes(const char *text) {
    const unsigned char *c = (const unsigned char *)text;
    if (*c < ' ' || *c == 0x7f)
        return 1;
    if (*c == 0xc2 && c[1] >= 0x80 && c[1] < 0xa0) // U+0080 to U+009F.
        return 2;
    // U+202A to U+202E and U+2066 to U+2069, which can show the text after them backwards.
    const bool turns = *c == 0xe2 && ((c[1] == 0x80 && c[2] >= 0xaa && c[2] <= 0xae) ||
                                      (c[1] == 0x81 && c[2] >= 0xa6 && c[2] <= 0xa9));
    return turns ? 3 : 0;
}

static void print_and_free(FILE *out, char *text) {
    for (const char *c = text; *c;) {
        const size_t control = hl_control_bytes(c);
        fputc(*c == '\n' ? ' ' : control ? '?' : *c, out);
        c += control ? control : 1;
    }
    free(text);
}

void hl_print_text(FILE *out, const char *format, ...) {
    va_list list;
    va_start(list, format);
    print_and_free(out, format_list(format, list));
    va_end(list);
}

static void print_message(const char *level, char *text) {
    hl_progress_clear();
    fprintf(stderr, "hexlift: %s: ", level);
    print_and_free(stderr, text);
    fputc('\n', stderr);
}

void hl_print_error(const char *format, ...) {
    va_list list;
    va_start(list, format);
    print_message("error", format_list(format, list));
    va_end(list);
}

void hl_print_warning(const char *format, ...) {
    va_list list;
    va_start(list, format);
    print_message("warning", format_list(format, list));
    va_end(list);
}

bool hl_has_suffix(const char *path, const char *suffix) {
    const size_t length = strlen(path), wanted = strlen(suffix);
    return length >= wanted && strcasecmp(path + length - wanted, suffix) == 0;
}

const char *hl_temporary_folder(void) {
    const char *folder = getenv("TMPDIR");
    return folder && *folder ? folder : "/tmp";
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

double hl_number_of(const json_t *object, const char *key) {
    return json_number_value(json_object_get(object, key));
}

hl_bytes_text hl_describe_bytes(uint64_t bytes) {
    hl_bytes_text out;
    if (bytes < 1000)
        snprintf(out.text, sizeof out.text, "%u bytes", (unsigned)bytes);
    else if (bytes < 1000000)
        snprintf(out.text, sizeof out.text, "%.1f kB", (double)bytes / 1e3);
    else
        snprintf(out.text, sizeof out.text, "%.1f MB", (double)bytes / 1e6);
    return out;
}

hl_options *hl_copy_options(const hl_options *options) {
    hl_options *copy = NULL;
    hl_options_create(&copy, NULL);
    need(copy);
    for (size_t i = 0; options && hl_option_at(i); i++) {
        const char *name = hl_option_at(i)->name;
        if (hl_options_set(copy, name, hl_options_get(options, name), NULL) != HL_OK)
            need(NULL);
    }
    return copy;
}

hl_options *hl_quiet_options(const char *route) {
    hl_options *options = hl_copy_options(NULL);
    hl_options_set(options, "route", route, NULL);
    hl_options_set(options, "log_level", "error", NULL);
    return options;
}

void hl_print_json(json_t *value) {
    json_dumpf(value, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(6));
    putchar('\n');
    json_decref(value);
}

void hl_print_value(const json_t *value) {
    char *text = json_is_string(value) ? NULL : json_dumps(value, JSON_ENCODE_ANY);
    const char *shown = text ? text : json_string_value(value);
    hl_print_text(stdout, "%s", shown && *shown ? shown : "\"\"");
    free(text);
}

void hl_print_list(const char *label, const char *prefix, const json_t *list) {
    if (json_array_size(list) == 0)
        return;
    printf("%-9s", label);
    for (size_t i = 0; i < json_array_size(list); i++) {
        printf("%s%s", i ? ", " : "", prefix);
        hl_print_value(json_array_get(list, i));
    }
    putchar('\n');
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
