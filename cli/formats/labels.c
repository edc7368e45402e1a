#include "cli/formats/labels.h"

#include <stdlib.h>
#include <string.h>

#include "cli/formats/file.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

// Gives false for text that is not UTF-8. Blank lines keep their class, except those at the end.
static bool split_lines(const char *text, json_t *lines) {
    const char *end = text + strlen(text);
    while (end > text && strchr(" \t\r\n", end[-1]))
        end--;
    while (text < end) {
        const size_t length = strcspn(text, "\r\n");
        if (json_array_append_new(lines, json_stringn(text, length)) != 0)
            return false;
        text += length;
        text += strncmp(text, "\r\n", 2) == 0 ? 2 : 1;
    }
    return true;
}

int hl_labels_read(const char *path, json_t **out_labels) {
    hl_file file;
    const int status = hl_file_read(path, &file);
    if (status != HL_EXIT_OK)
        return status;
    const size_t start = hl_file_starts_with(&file, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
    json_t *labels = json_array();
    const bool is_text = strlen(file.data) == file.bytes && split_lines(file.data + start, labels);
    free(file.data);
    if (!is_text) {
        json_decref(labels);
        return hl_complain(HL_EXIT_FAILED, "cannot read the labels in %s; save it as UTF-8 text",
                           path);
    }
    *out_labels = labels;
    return HL_EXIT_OK;
}
