// A private folder for what the plugin will only write to files. An empty path means none.
#ifndef HL_QNN_ORT_SCRATCH_H
#define HL_QNN_ORT_SCRATCH_H

#include <limits.h>

#include "src/routes/qnn/ort/stack.h"

typedef struct qn_scratch {
    char path[PATH_MAX];
} qn_scratch;

// Gives false if there is nowhere to write.
bool qn_scratch_make(qn_scratch *scratch, const hl_options *options);

// Whether writes to it fail, for a full disk or a limit.
bool qn_scratch_is_full(const qn_scratch *scratch);

// Writes a file, which need not reach the disk. Gives false if it is not whole.
bool qn_scratch_put(const qn_scratch *scratch, const char *name, const void *data, size_t bytes,
                    char out_path[PATH_MAX]);

// Reads a file, and removes it. Gives NULL if it is missing or may have been cut short.
char *qn_scratch_take(const qn_scratch *scratch, const char *name, size_t *out_bytes);

void qn_scratch_remove(const qn_scratch *scratch);

#endif
