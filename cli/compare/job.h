// What the parts of `compare` share. A function that gives an int says why it failed, and gives the
// exit status.
#ifndef HL_CLI_COMPARE_JOB_H
#define HL_CLI_COMPARE_JOB_H

#include "cli/compare/layers.h"
#include "cli/compare/scores.h"
#include "cli/model/inputs.h"
#include "cli/onnx/runtime.h"

typedef struct hl_comparison {
    const hl_arguments *arguments;
    const char *reference; // Its path, or "" if the model is its own.
    hl_image_settings image;
    hl_shapes shapes;
    double threshold; // NaN until it is chosen.
    hl_ort ort;

    hl_model model; // It is never run. Each measurement opens a copy of its own.
    bool quantised;
    bool is_compiled; // A bundle or an EPContext model, which has no floats of its own.
    size_t declined;
    hl_runs runs;
    size_t layer_runs; // The first ones, on which the layers are measured.
    int64_t *labels;   // For each run, or NULL.

    char route[16];
    bool emulated;
    hl_layers *layers;
    hl_scores *scores; // NULL if the outputs are not measured.
} hl_comparison;

// Each of these runs the model and the reference on the same inputs. The model has `options`.
int hl_compare_layers(hl_comparison *job, const hl_options *options);
int hl_compare_outputs(hl_comparison *job, const hl_options *options);

// Prints the results, writes the page if `file` has one, and gives the verdict.
int hl_compare_judge(const hl_comparison *job, const hl_report_file *file, const json_t *report);

#endif
