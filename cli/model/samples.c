#include "cli/model/samples.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "src/base/files.h"

enum { MAX_CACHE_BYTES = 1 << 30 };

static bool read_cached(const hl_sample_source *source, size_t index, void *const *inputs) {
    if (index >= source->cached_count)
        return false;
    size_t offset = index * source->sample_bytes;
    for (size_t i = 0; i < source->model->input_count; offset += source->input_bytes[i++])
        if (pread(source->cache, inputs[i], source->input_bytes[i], (off_t)offset) !=
            (ssize_t)source->input_bytes[i])
            return false;
    return true;
}

static hl_status read_sample(void *context, size_t index, void *const *inputs, hl_error *err) {
    hl_sample_source *source = context;
    if (read_cached(source, index, inputs))
        return HL_OK;
    hl_inputs decoded;
    source->has_failed = hl_read_inputs(source->model, source->settings, &source->runs, index,
                                        &decoded) != HL_EXIT_OK;
    for (size_t i = 0; !source->has_failed && i < decoded.count; i++)
        memcpy(inputs[i], decoded.arrays[i].data, source->input_bytes[i]);
    hl_free_inputs(&decoded);
    if (source->has_failed && err)
        snprintf(err->message, sizeof err->message, "a sample cannot be read");
    return source->has_failed ? HL_INVALID : HL_OK;
}

static const char *name_sample(void *context, size_t index) {
    const hl_sample_source *source = context;
    return source->runs.paths.items[index * source->model->input_count];
}

static void show_progress(void *context, const char *stage, size_t done, size_t total) {
    hl_progress(stage, done, total);
}

// The cache only saves time, so a disk that is full or missing is no fault.
static void keep(hl_sample_source *source, size_t index, const hl_inputs *inputs) {
    bool kept = source->cache >= 0 && index == source->cached_count &&
                index < MAX_CACHE_BYTES / source->sample_bytes;
    for (size_t i = 0; kept && i < inputs->count; i++)
        kept = hl_write_all(source->cache, inputs->arrays[i].data, source->input_bytes[i]) == 0;
    source->cached_count += kept;
}

int hl_sample_source_open(const hl_model *model, const hl_image_settings *settings,
                          const hl_paths *files, hl_sample_source *out_source) {
    hl_sample_source *source = out_source;
    *source = (hl_sample_source){
        .samples = {source, files->count, read_sample, name_sample, show_progress},
        .model = model,
        .settings = settings,
        .input_bytes = hl_allocate(model->input_count, sizeof(size_t)),
        .cache = open(hl_temporary_folder(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600)};
    for (size_t i = 0; i < model->input_count; i++) {
        source->input_bytes[i] = hl_shape_bytes(&hl_bundle_input(model->bundle, i)->shape);
        source->sample_bytes += source->input_bytes[i];
    }
    int status = hl_add_whole_runs(model, files, &source->runs);
    for (size_t i = 0; status == HL_EXIT_OK && i < files->count; i++) {
        hl_progress("reading the samples", i, files->count);
        hl_inputs inputs;
        status = hl_read_inputs(model, settings, &source->runs, i, &inputs);
        if (status == HL_EXIT_OK)
            keep(source, i, &inputs);
        hl_free_inputs(&inputs);
    }
    return status;
}

void hl_sample_source_close(hl_sample_source *source) {
    if (source->cache >= 0)
        close(source->cache);
    free(source->input_bytes);
    hl_paths_free(&source->runs.paths);
}
