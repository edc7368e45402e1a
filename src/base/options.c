#include "src/base/options.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "src/base/aliases.h"
#include "src/base/error.h"
#include "src/base/log.h"
#include "src/base/option_table.h"

struct hl_options {
    char *texts[HL_OPTION_COUNT]; // NULL for the default.
};

const hl_option_info *hl_option_at(size_t index) {
    return index < HL_OPTION_COUNT ? &hl_option_table[index].info : NULL;
}

// Besides ASCII's, those that come with text copied from a page, or typed with a CJK keyboard: the
// no-break spaces, the ideographic one, and two that have no width.
size_t hl_space_bytes(const char *text) {
    static const char *const spaces[] = {"\xc2\xa0", "\xe2\x80\xaf", "\xe3\x80\x80", "\xe2\x80\x8b",
                                         "\xef\xbb\xbf"};
    for (size_t i = 0; i < sizeof spaces / sizeof *spaces; i++)
        if (strncmp(text, spaces[i], strlen(spaces[i])) == 0)
            return strlen(spaces[i]);
    return *text && strchr(" \t\n\v\f\r", *text);
}

char *hl_trim(char *text) {
    while (hl_space_bytes(text) > 0)
        text += hl_space_bytes(text);
    char *end = text;
    for (char *c = text; *c;) {
        const size_t space = hl_space_bytes(c);
        c += space ? space : 1;
        end = space ? end : c;
    }
    *end = '\0';
    return text;
}

static int fold(char c) {
    return c == '-' || c == ' ' ? '_' : c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

// Whether `typed` is the first `length` bytes of `word`, in any case, with - or a space for _.
static bool spells(const char *typed, const char *word, size_t length) {
    typed += strspn(typed, " \t");
    for (size_t i = 0; i < length; i++)
        if (fold(typed[i]) != fold(word[i]))
            return false;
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

int hl_choice_position(const char *choices, const char *typed) {
    const char *word;
    return find_choice(choices, typed, &word);
}

int hl_find_choice(const char *choices, const char *typed) {
    const char *word;
    return find_choice(choices, typed, &word);
}

hl_option hl_option_named(const char *name) {
    size_t i = 0;
    while (i < HL_OPTION_COUNT &&
           !spells(name, hl_option_table[i].info.name, strlen(hl_option_table[i].info.name)))
        i++;
    return i < HL_OPTION_COUNT ? (hl_option)i : hl_alias_option(name);
}

static hl_status unknown_name(const char *name, hl_error *err) {
    char names[sizeof(hl_error)] = "";
    for (size_t i = 0, at = 0; i < HL_OPTION_COUNT && at < sizeof names; i++)
        at += (size_t)snprintf(names + at, sizeof names - at, "%s%s", i ? ", " : "",
                               hl_option_table[i].info.name);
    return hl_fail(err, HL_INVALID, "there is no option '%.64s'; the options are %s", name, names);
}

hl_status hl_option_check(hl_option option, const char *typed, char **out_text, hl_error *err) {
    HL_TRY(hl_check_honoured(option, typed, err));
    const hl_option_row *row = &hl_option_table[option];
    const char *name = row->info.name, *word = typed, *home = getenv("HOME");
    char *end;
    int made;
    if (row->kind == HL_SWITCH) {
        const int position = find_choice(HL_SWITCH_WORDS, typed, &word);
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

static hl_status set(hl_options *options, hl_option option, const char *typed, hl_error *err) {
    char *text = NULL;
    if (*typed)
        HL_TRY(hl_option_check(option, typed, &text, err));
    free(options->texts[option]);
    options->texts[option] = text;
    return HL_OK;
}

hl_status hl_options_set(hl_options *options, const char *name, const char *value, hl_error *err) {
    const hl_option option = hl_option_named(name);
    if (option == HL_OPTION_COUNT && !hl_is_alias(name))
        return unknown_name(name, err);
    char *copy = strdup(value);
    if (!copy)
        return hl_fail_memory(err);
    const hl_status status = option < HL_OPTION_COUNT
                                 ? set(options, option, hl_trim(copy), err)
                                 : hl_alias_set(options, name, hl_trim(copy), err);
    free(copy);
    return status;
}

const char *hl_option_text(const hl_options *options, hl_option option) {
    return options->texts[option] ? options->texts[option]
                                  : hl_option_table[option].info.default_value;
}

int hl_option_position(hl_option option, const char *choice) {
    return hl_choice_position(hl_option_table[option].info.values, choice);
}

int hl_option_number(const hl_options *options, hl_option option) {
    const char *text = hl_option_text(options, option);
    return hl_option_table[option].kind == HL_NUMBER ? (int)strtol(text, NULL, 10)
                                                     : hl_option_position(option, text);
}

bool hl_option_is(const hl_options *options, hl_option option, const char *value) {
    return strcmp(hl_option_text(options, option), value) == 0;
}

// NULL if the option has an effect, else what it needs.
static const char *lacks(const hl_options *options, hl_option option, const char *route) {
    const hl_option_row *row = &hl_option_table[option];
    // It has served route=auto, whatever came of that.
    if (option == HL_OPTION_QNN_DIR && hl_option_is(options, HL_OPTION_ROUTE, "auto"))
        return NULL;
    if (strcmp(route, "qnn") != 0)
        return row->user == HL_FOR_ALL ? NULL : "route=qnn";
    const bool for_dsp = row->user == HL_FOR_HTP || option == HL_OPTION_PERFORMANCE_MODE;
    if (for_dsp && hl_option_is(options, HL_OPTION_BACKEND, "gpu"))
        return "backend=htp";
    if (option == HL_OPTION_PROFILING_FILE && hl_option_is(options, HL_OPTION_PROFILING, "off"))
        return "a level of profiling";
    return NULL;
}

void hl_options_warn_unused(const hl_options *options, const char *route) {
    const int log_level = hl_option_number(options, HL_OPTION_LOG_LEVEL);
    for (hl_option option = 0; option < HL_OPTION_COUNT; option++) {
        const hl_option_info *info = &hl_option_table[option].info;
        if (hl_option_is(options, option, info->default_value))
            continue;
        const char *needed = lacks(options, option, route);
        if (needed)
            hl_log(log_level, HL_LOG_WARNING, "%s has no effect in this run, as it needs %s",
                   info->name, needed);
        else if (strcmp(route, "qnn") == 0 &&
                 (option == HL_OPTION_THREADS || option == HL_OPTION_TIMEOUT))
            hl_log(log_level, HL_LOG_WARNING,
                   "%s holds only for nodes on HVX, as QNN has no such setting; unset it, or set "
                   "route to hvx",
                   info->name);
    }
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
        (*out_options)->texts[i] = options->texts[i] ? strdup(options->texts[i]) : NULL;
        if (options->texts[i] && !(*out_options)->texts[i]) {
            hl_options_destroy(*out_options);
            *out_options = NULL;
            return hl_fail_memory(err);
        }
    }
    return HL_OK;
}

bool hl_options_equal(const hl_options *a, const hl_options *b) {
    for (hl_option option = 0; option < HL_OPTION_COUNT; option++)
        if (!hl_option_is(a, option, hl_option_text(b, option)))
            return false;
    return true;
}

void hl_options_destroy(hl_options *options) {
    for (size_t i = 0; options && i < HL_OPTION_COUNT; i++)
        free(options->texts[i]);
    free(options);
}
