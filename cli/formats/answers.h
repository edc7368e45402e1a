// The right class of each sample: a UTF-8 text file with a line "FILE CLASS" for each.
#ifndef HL_CLI_FORMATS_ANSWERS_H
#define HL_CLI_FORMATS_ANSWERS_H

#include "cli/cli.h"

enum { HL_NO_LABEL = -1 };

// Sample i is the file paths[i * stride]. FILE is the end of its path, such as its bare name. Gives
// the exit status, and in `labels` each one's class, or HL_NO_LABEL.
int hl_answers_read(const char *path, char *const *paths, size_t stride, size_t count,
                    int64_t *labels);

#endif
