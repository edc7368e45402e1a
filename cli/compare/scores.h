// Measures a model's outputs against those of a reference, pooled over runs.
#ifndef HL_CLI_COMPARE_SCORES_H
#define HL_CLI_COMPARE_SCORES_H

#include "cli/formats/answers.h"
#include "cli/model/classes.h"

typedef struct hl_scores hl_scores;

hl_scores *hl_scores_create(const hl_model *model); // Borrows the model.
void hl_scores_destroy(hl_scores *scores);          // Accepts NULL.

typedef struct hl_sample {
    const char *path;
    hl_frame frame;
    int64_t label; // Its right class, or HL_NO_LABEL.
} hl_sample;

// Gives false if the two have nothing that can be compared.
bool hl_scores_add(hl_scores *scores, size_t output, const hl_sample *sample, const hl_ndarray *got,
                   const hl_ndarray *wanted);

// After a sample's outputs: checks that one of them could have given its label. Gives the exit
// status.
int hl_scores_check_label(hl_scores *scores, const hl_sample *sample);

// An object for each output that was measured.
json_t *hl_scores_to_json(const hl_scores *scores);

#endif
