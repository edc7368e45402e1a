#include "src/base/options.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "src/base/array.h"
#include "src/base/error.h"
#include "src/base/option_table.h"

struct hl_options {
    char *texts[HL_OPTION_COUNT]; // NULL for the default.
};

const hl_option_info *hl_option_at(size_t index) {
    return index < HL_OPTION_COUNT ? &hl_option_table[index].info : NULL;
}

char *hl_trim(char *text) {
    while (isspace((unsigned char)*text))
        text++;
    char *end = text + strlen(text);
    while (end > text && isspace((unsigned char)end[-1]))
        end--;
    *end = '\0';
    return text;
}

// Whether `typed` is the first `length` bytes of `word`, in any case, with - or a space for _.
static bool spells(const char *typed, const char *word, size_t length) {
    typed += strspn(typed, " \t");
    for (size_t i = 0; i < length; i++) {
        const char c = typed[i];
        if ((c == '-' || c == ' ' ? '_' : c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c) != word[i])
            return false;
    }
    return typed[length + strspn(typed + length, " \t")] == '\0';
}

// The position of `typed` among the choices, or -1. Sets *out_word to where it stands.
static int find_choice(const char *choices, const char *typed, const char **out_word) {
    for (int position = 0; *choices; position++) {
        const size_t length = strcspn(choices, "|");
        *out_word = choices;
        if (spells(typed, choices, length))
            return position;
        choices += length + (choices[length] == '|');
    }
    return -1;
}

hl_option hl_option_named(const char *name) {
    size_t i = 0;
    while (i < HL_OPTION_COUNT &&
           !spells(name, hl_option_table[i].info.name, strlen(hl_option_table[i].info.name)))
        i++;
    return (hl_option)i;
}

static hl_status unknown_name(const char *name, hl_error *err) {
    char names[sizeof(hl_error)] = "";
    for (size_t i = 0, at = 0; i < HL_OPTION_COUNT && at < sizeof names; i++)
        at += (size_t)snprintf(names + at, sizeof names - at, "%s%s", i ? ", " : "",
                               hl_option_table[i].info.name);
    return hl_fail(err, HL_INVALID, "there is no option '%.64s'; the options are %s", name, names);
}

// Checks a value, and makes a copy of it in its usual spelling.
static hl_status canonical(const hl_option_row *row, const char *typed, char **out_text,
                           hl_error *err) {
    const char *name = row->info.name, *word = typed, *home = getenv("HOME");
    char *end;
    int made;
    if (row->kind == HL_SWITCH) {
        const int position = find_choice("false|true|0|1|no|yes|off|on", typed, &word);
        if (position < 0)
            return hl_fail(err, HL_INVALID, "'%.64s' is not a value of %s; use true or false",
                           typed, name);
        made = asprintf(out_text, "%s", position % 2 ? "true" : "false");
    } else if (row->kind == HL_CHOICE) {
        if (find_choice(row->info.values, typed, &word) < 0)
            return hl_fail(err, HL_INVALID, "'%.64s' is not a value of %s; use one of %s", typed,
                           name, row->info.values);
        made = asprintf(out_text, "%.*s", (int)strcspn(word, "|"), word);
    } else if (row->kind == HL_NUMBER) {
        const long number = strtol(typed, &end, 10);
        if (*end != '\0' || number < 0 || number > row->most)
            return hl_fail(err, HL_INVALID,
                           "'%.64s' is not a value of %s; use a whole number from 0 to %d", typed,
                           name, row->most);
        made = asprintf(out_text, "%ld", number);
    } else if (row->kind == HL_PATH && home && strncmp(typed, "~/", 2) == 0) {
        made = asprintf(out_text, "%s%s", home, typed + 1);
    } else {
        made = asprintf(out_text, "%s", typed);
    }
    return made < 0 ? hl_fail_memory(err) : HL_OK;
}

hl_status hl_options_set(hl_options *options, const char *name, const char *value, hl_error *err) {
    const hl_option option = hl_option_named(name);
    if (option == HL_OPTION_COUNT)
        return unknown_name(name, err);
    char *copy = strdup(value), *text = NULL;
    if (!copy)
        return hl_fail_memory(err);
    const char *typed = hl_trim(copy);
    const hl_status status =
        *typed ? canonical(&hl_option_table[option], typed, &text, err) : HL_OK;
    free(copy);
    if (status == HL_OK) {
        free(options->texts[option]);
        options->texts[option] = text;
    }
    return status;
}

const char *hl_option_text(const hl_options *options, hl_option option) {
    return options->texts[option] ? options->texts[option]
                                  : hl_option_table[option].info.default_value;
}

int hl_option_number(const hl_options *options, hl_option option) {
    const char *text = hl_option_text(options, option), *word;
    return hl_option_table[option].kind == HL_NUMBER
               ? (int)strtol(text, NULL, 10)
               : find_choice(hl_option_table[option].info.values, text, &word);
}

const char *hl_options_get(const hl_options *options, const char *name) {
    const hl_option option = hl_option_named(name);
    return option < HL_OPTION_COUNT ? hl_option_text(options, option) : NULL;
}

hl_status hl_options_create(hl_options **out_options, hl_error *err) {
    *out_options = calloc(1, sizeof **out_options);
    return *out_options ? HL_OK : hl_fail_memory(err);
}

hl_status hl_options_clone(const hl_options *options, hl_options **out_options, hl_error *err) {
    HL_TRY(hl_options_create(out_options, err));
    for (size_t i = 0; i < HL_OPTION_COUNT; i++) {
        if (options->texts[i] && !((*out_options)->texts[i] = strdup(options->texts[i]))) {
            hl_options_destroy(*out_options);
            *out_options = NULL;
            return hl_fail_memory(err);
        }
    }
    return HL_OK;
}

void hl_options_destroy(hl_options *options) {
    for (size_t i = 0; options && i < HL_OPTION_COUNT; i++)
        free(options->texts[i]);
    free(options);
}
