#include "cli/formats/answers.h"

#include <stdlib.h>
#include <string.h>

#include "cli/formats/labels.h"

#define BLANKS " \t"
#define SEPARATORS BLANKS ",;"

enum { MOST_DIGITS = 9 };

static void cut_end(char *text, const char *characters) {
    for (size_t length = strlen(text); length > 0 && strchr(characters, text[length - 1]);)
        text[--length] = '\0';
}

// As a spreadsheet or Windows writes a name: in quotes, in which "" is one, or with backslashes.
static char *plain_name(char *name) {
    const size_t length = strlen(name);
    const bool quoted = length >= 2 && *name == '"' && name[length - 1] == '"';
    char *to = name;
    for (size_t i = quoted; i < length - quoted; i++) {
        i += quoted && name[i] == '"' && name[i + 1] == '"';
        *to++ = (char)(name[i] == '\\' ? '/' : name[i]);
    }
    *to = '\0';
    return strncmp(name, "./", 2) == 0 ? name + 2 : name;
}

// The class is the last word, so a name may have spaces and commas. Gives the name, or NULL.
static char *split(char *line, json_int_t *out_class) {
    cut_end(line, SEPARATORS "\"");
    char *digits = line + strlen(line);
    while (digits > line && !strchr(SEPARATORS, digits[-1]))
        digits--;
    const char *number = digits + (*digits == '"');
    const size_t length = strspn(number, "0123456789");
    if (digits == line || length == 0 || length > MOST_DIGITS || number[length])
        return NULL;
    *out_class = strtoll(number, NULL, 10);
    *digits = '\0';
    cut_end(line, SEPARATORS);
    return *line ? plain_name(line) : NULL;
}

static int add_line(const char *path, size_t number, char *line, json_t *answers) {
    json_int_t class = 0;
    const char *name = split(line, &class);
    if (!name && number == 1) // A heading.
        return HL_EXIT_OK;
    if (!name)
        return hl_complain(HL_EXIT_FAILED,
                           "line %zu of %s is not a file's name and its class's number, such as "
                           "'cat.jpg 281'",
                           number, path);
    const json_t *earlier = json_object_get(answers, name);
    if (earlier && hl_count_of(earlier, "class") != class)
        return hl_complain(HL_EXIT_FAILED, "line %zu of %s gives %s a second class", number, path,
                           name);
    json_object_set_new(answers, name, json_pack("{sI}", "class", class));
    return HL_EXIT_OK;
}

static int parse(const char *path, json_t *answers) {
    json_t *lines;
    HL_CLI_TRY(hl_labels_read(path, &lines));
    int status = HL_EXIT_OK;
    for (size_t i = 0; status == HL_EXIT_OK && i < json_array_size(lines); i++) {
        const char *text = json_string_value(json_array_get(lines, i));
        char *line = hl_format("%s", text + strspn(text, BLANKS));
        if (*line && *line != '#')
            status = add_line(path, i + 1, line, answers);
        free(line);
    }
    json_decref(lines);
    return status;
}

// The line that has the most of the sample's path, or NULL.
static json_t *find(const json_t *answers, const char *sample) {
    json_t *answer = json_object_get(answers, sample);
    for (const char *slash = sample; !answer && (slash = strchr(slash, '/'));)
        answer = json_object_get(answers, ++slash);
    return answer;
}

static int match(const char *path, json_t *answers, const char *sample, int64_t *out_label) {
    json_t *answer = find(answers, sample);
    const char *other = json_string_value(json_object_get(answer, "sample"));
    if (other && strcmp(other, sample) != 0)
        return hl_complain(HL_EXIT_FAILED,
                           "one line of %s fits both %s and %s; give each a line, with its folder",
                           path, other, sample);
    *out_label = answer ? hl_count_of(answer, "class") : HL_NO_LABEL;
    if (answer)
        json_object_set_new(answer, "sample", json_string_nocheck(sample));
    return HL_EXIT_OK;
}

int hl_answers_read(const char *path, char *const *paths, size_t stride, size_t count,
                    int64_t *labels) {
    json_t *answers = json_object();
    int status = parse(path, answers);
    size_t labelled = 0;
    for (size_t i = 0; status == HL_EXIT_OK && stride > 0 && i < count; i++) {
        status = match(path, answers, paths[i * stride], &labels[i]);
        labelled += labels[i] != HL_NO_LABEL;
    }
    json_decref(answers);
    if (status == HL_EXIT_OK && labelled == 0)
        return hl_complain(
            HL_EXIT_FAILED,
            "%s names none of the samples; give each a line with its file's name and "
            "its class's number, such as 'cat.jpg 281'",
            path);
    return status;
}
