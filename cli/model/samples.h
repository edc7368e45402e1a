// Serves calibration samples to the quantiser, which reads each several times. So each is decoded
// once, and kept in a temporary file with no name. Memory does not grow with their count.
#ifndef HL_CLI_MODEL_SAMPLES_H
#define HL_CLI_MODEL_SAMPLES_H

#include "cli/model/inputs.h"
#include "hexlift/quantize.h"

typedef struct hl_sample_source {
    hl_samples samples;
    bool has_failed; // A file could not be read, and the reason has been printed.

    const hl_model *model;
    const hl_image_settings *settings;
    hl_runs runs;
    size_t *input_bytes, sample_bytes;
    int cache;           // A file descriptor, or -1.
    size_t cached_count; // The first samples. The others are decoded each time.
} hl_sample_source;

// Reads all the files, so that a bad one is found before the long work. The model is a bundle. The
// source borrows it and the settings, must not move, and is closed whether or not this succeeds.
int hl_sample_source_open(const hl_model *model, const hl_image_settings *settings,
                          const hl_paths *files, hl_sample_source *out_source);
void hl_sample_source_close(hl_sample_source *source);

#endif
