// Reading options from hexlift.cfg and from the environment.
#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "src/base/error.h"
#include "src/base/files.h"
#include "src/base/options.h"

#define PREFIX "HEXLIFT_"
#define CONFIG_VARIABLE PREFIX "CONFIG"

enum { MAX_CONFIG_BYTES = 65536 };

// Takes the quotes off a value, or else a comment that follows white space. NULL if it is
// malformed.
static char *bare_value(char *value) {
    value = hl_trim(value);
    if (*value == '"' || *value == '\'') {
        char *end = strchr(value + 1, *value);
        if (!end || !strchr("#;", *hl_trim(end + 1)))
            return NULL;
        *end = '\0';
        return value + 1;
    }
    for (char *c = value; *c; c++) {
        const size_t space = hl_space_bytes(c);
        if ((space > 0 || c == value) && (c[space] == '#' || c[space] == ';')) {
            *c = '\0';
            break;
        }
    }
    return value;
}

static hl_status read_line(hl_options *options, char *line, int number,
                           int first_seen[HL_OPTION_COUNT], hl_error *err) {
    line = hl_trim(line);
    if (strchr("#;", *line)) // Also finds the NUL of an empty line.
        return HL_OK;
    char *equals = strchr(line, '=');
    if (!equals)
        return hl_fail(err, HL_INVALID, "'%.64s' is not a setting; write it as name = value", line);
    *equals = '\0';
    const char *name = hl_trim(line), *value = bare_value(equals + 1);
    if (!value)
        return hl_fail(
            err, HL_INVALID,
            "the quotes around the value of %.64s do not close it; end the line with one", name);
    HL_TRY(hl_options_set(options, name, value, err));
    const hl_option option = hl_option_named(name);
    if (option == HL_OPTION_COUNT)
        return HL_OK;
    if (first_seen[option] != 0)
        return hl_fail(err, HL_INVALID, "%s was already set on line %d; remove one of them", name,
                       first_seen[option]);
    first_seen[option] = number;
    return HL_OK;
}

static hl_status read_text(hl_options *options, const char *path, char *text, size_t bytes,
                           hl_error *err) {
    if (strlen(text) != bytes)
        return hl_fail(err, HL_INVALID, "%s is UTF-16, or not text; save it as UTF-8", path);
    if (strncmp(text, "\xef\xbb\xbf", 3) == 0)
        text += 3;
    int first_seen[HL_OPTION_COUNT] = {0};
    hl_status first = HL_OK;
    for (int number = 1; *text; number++) {
        char *line = text, *end = text + strcspn(text, "\r\n");
        text = end + (end[0] == '\r' && end[1] == '\n') + (end[0] != '\0');
        *end = '\0';
        const hl_status status =
            read_line(options, line, number, first_seen, first == HL_OK ? err : NULL);
        if (first == HL_OK && status != HL_OK) {
            first = status;
            hl_error_prefix(err, "%s, line %d", path, number);
        }
    }
    return first;
}

static hl_status read_config(hl_options *options, const char *path, bool required, hl_error *err) {
    char *text = NULL;
    size_t bytes = 0;
    const int error = hl_read_file(path, MAX_CONFIG_BYTES, &text, &bytes);
    if (!required && error != 0 && access(path, F_OK) != 0)
        return HL_OK;
    if (error == EFBIG)
        return hl_fail(err, HL_INVALID,
                       "%s is over %d bytes, so it is not a file of options; name the right one",
                       path, MAX_CONFIG_BYTES);
    if (!text)
        return hl_fail(err, HL_INVALID,
                       "cannot read the options in %s: %s; correct --config or " CONFIG_VARIABLE,
                       path, strerror(error));
    const hl_status status = read_text(options, path, text, bytes, err);
    free(text);
    return status;
}

static hl_status read_variable(hl_options *options, const char *entry, hl_error *err) {
    const char *equals = strchr(entry, '=');
    if (!equals || strncmp(entry, PREFIX, strlen(PREFIX)) != 0)
        return HL_OK;
    char variable[80];
    snprintf(variable, sizeof variable, "%.*s", (int)(equals - entry), entry);
    if (strcmp(variable, CONFIG_VARIABLE) == 0)
        return HL_OK;
    const hl_status status = hl_options_set(options, variable + strlen(PREFIX), equals + 1, err);
    if (status != HL_OK)
        hl_error_prefix(err, "%s", variable);
    return status;
}

hl_status hl_options_load(hl_options *options, const char *path, hl_error *err) {
    if (!path)
        path = getenv(CONFIG_VARIABLE);
    const bool named = path && *path;
    hl_status first = read_config(options, named ? path : "hexlift.cfg", named, err);
    for (char **entry = environ; entry && *entry; entry++) {
        const hl_status status = read_variable(options, *entry, first == HL_OK ? err : NULL);
        first = first == HL_OK ? status : first;
    }
    return first;
}
