// Runs a model beside its reference. Showing layers changes how a model runs, and is slow, so the
// layers and the outputs are measured apart.
#include <stdlib.h>
#include <string.h>

#include "cli/compare/job.h"
#include "cli/model/bundle.h"
#include "cli/onnx/import.h"
#include "cli/onnx/session.h"

typedef struct pair pair;
struct pair {
    hl_comparison *job;
    hl_model model, reference;
    // The reference's own, so that it writes no report and dumps nothing over the model's.
    hl_options *reference_options;
    json_t *model_ops, *reference_ops; // Of bundles, by the names of the nodes.
    // Is given each run's outputs. May be NULL.
    int (*record)(const pair *p, size_t run, const hl_inputs *inputs, const hl_ndarray *got,
                  const hl_ndarray *wanted);
};

static void note_backend(hl_comparison *job, const hl_backend_info *backend) {
    snprintf(job->route, sizeof job->route, "%s", backend->route);
    job->emulated = backend->emulated;
}

static void on_started(void *context, hl_backend *backend) {
    note_backend(context, hl_backend_describe(backend));
}

static void on_placed(void *context, const char *node, const char *op, const char *reason) {
    ((hl_comparison *)context)->declined += reason != NULL;
}

static void on_layer(void *context, const hl_onnx_layer *layer) {
    hl_layers_measure(((hl_comparison *)context)->layers, layer);
}

static void on_reference_layer(void *context, const hl_onnx_layer *layer) {
    hl_layers_expect(((hl_comparison *)context)->layers, layer);
}

// Gives false if the array cannot be this input.
static bool adapt(const hl_model *reference, size_t index, hl_ndarray *array) {
    const hl_model_input *input = &reference->inputs[index];
    double misfit;
    return input->type.kind && (!reference->bundle || hl_dims_match(&input->dims, &array->dims)) &&
           hl_ndarray_convert(array, input->type, &misfit);
}

// The reference is given the model's own arrays, so that the two cannot see different pixels.
static int run_reference(const pair *p, const hl_inputs *inputs, hl_ndarray **out_outputs) {
    const hl_model *reference = &p->reference;
    hl_inputs own = {reference->input_count, NULL,
                     hl_allocate(reference->input_count, sizeof(hl_ndarray))};
    int status = HL_EXIT_OK;
    for (size_t i = 0; status == HL_EXIT_OK && i < own.count; i++) {
        const char *name = reference->input_names[i];
        const size_t at = hl_model_find_input(&p->model, name, strlen(name));
        if (at < inputs->count)
            own.arrays[i] = hl_ndarray_copy(&inputs->arrays[at]);
        if (at == inputs->count || !adapt(reference, i, &own.arrays[i]))
            status = hl_complain(HL_EXIT_FAILED,
                                 "%s has no input like '%s' of %s; give --reference the float "
                                 "model that it was made from",
                                 p->model.path, name, reference->path);
    }
    if (status == HL_EXIT_OK)
        status = hl_model_run(reference, own.arrays, out_outputs);
    hl_free_inputs(&own);
    return status;
}

static int run_both(const pair *p, size_t run) {
    const hl_comparison *job = p->job;
    hl_inputs inputs;
    hl_ndarray *got = NULL, *wanted = NULL;
    int status = hl_read_inputs(&job->model, &job->image, &job->runs, run, &inputs);
    if (status == HL_EXIT_OK)
        status = run_reference(p, &inputs, &wanted);
    if (status == HL_EXIT_OK)
        status = hl_model_run(&p->model, inputs.arrays, &got);
    if (status == HL_EXIT_OK && p->record)
        status = p->record(p, run, &inputs, got, wanted);
    hl_free_outputs(&p->model, got);
    hl_free_outputs(&p->reference, wanted);
    hl_free_inputs(&inputs);
    return status;
}

static int measure(hl_comparison *job, const hl_options *options,
                   int (*open)(pair *p, const hl_options *options), const char *stage,
                   size_t runs) {
    pair p = {.job = job, .reference_options = hl_quiet_options("reference")};
    int status = open(&p, options);
    for (size_t run = 0; status == HL_EXIT_OK && run < runs; run++) {
        hl_progress(stage, run, runs);
        status = run_both(&p, run);
    }
    hl_progress_clear();
    hl_model_close(&p.reference);
    hl_model_close(&p.model);
    hl_options_destroy(p.reference_options);
    json_decref(p.model_ops);
    json_decref(p.reference_ops);
    return status;
}

static int open_session(pair *p, const hl_options *options, bool shows_layers) {
    hl_comparison *job = p->job;
    const hl_onnx_observer observer = {.context = job,
                                       .started = on_started,
                                       .placed = on_placed,
                                       .layer = shows_layers ? on_layer : NULL};
    job->declined = 0;
    return hl_session_open(&job->ort, job->model.path, options, &observer, &p->model);
}

static int start_bundle(pair *p, const hl_options *options) {
    const hl_backend_info *backend;
    HL_CLI_TRY(hl_model_start_bundle(&p->model, options, &backend));
    note_backend(p->job, backend);
    return HL_EXIT_OK;
}

// --- Layers ---

static int open_watched_sessions(pair *p, const hl_options *options) {
    hl_comparison *job = p->job;
    const hl_onnx_observer observer = {
        .context = job, .unquantized = !*job->reference, .layer = on_reference_layer};
    HL_CLI_TRY(open_session(p, options, true));
    return hl_session_open(&job->ort, *job->reference ? job->reference : job->model.path,
                           p->reference_options, &observer, &p->reference);
}

static hl_onnx_layer layer_of(const hl_model *model, const json_t *ops, const hl_ndarray *outputs,
                              size_t index) {
    const char *name = model->output_names[index];
    return (hl_onnx_layer){.name = name,
                           .node = name,
                           .op = hl_text_of(ops, name),
                           .rank = (uint32_t)outputs[index].dims.rank,
                           .dims = outputs[index].dims.sizes,
                           .count = outputs[index].count,
                           .data = outputs[index].data};
}

static int record_layers(const pair *p, size_t run, const hl_inputs *inputs, const hl_ndarray *got,
                         const hl_ndarray *wanted) {
    for (size_t i = 0; i < p->reference.output_count; i++) {
        hl_onnx_layer layer = layer_of(&p->reference, p->reference_ops, wanted, i);
        // Quantisers fold these into the range of the node before, which then has their result.
        const bool is_clamp = strcmp(layer.op, "Relu") == 0 || strcmp(layer.op, "Clip") == 0;
        if (i > 0 && is_clamp && !json_object_get(p->model_ops, layer.name))
            layer.name = p->reference.output_names[i - 1];
        hl_layers_expect(p->job->layers, &layer);
    }
    for (size_t i = 0; i < p->model.output_count; i++) {
        const hl_onnx_layer layer = layer_of(&p->model, p->model_ops, got, i);
        hl_layers_measure(p->job->layers, &layer);
    }
    return HL_EXIT_OK;
}

static int expose(const hl_model *model, hl_model *out_model, json_t **out_ops) {
    hl_bundle *exposed;
    hl_error err;
    if (hl_bundle_expose_layers(model->bundle, &exposed, &err) != HL_OK)
        return hl_complain(HL_EXIT_FAILED, "cannot show the layers of %s: %s; give --layers 0",
                           model->path, err.message);
    hl_model_of_bundle(model->path, exposed, out_model);
    *out_ops = json_object();
    const char *name, *op;
    for (size_t i = 0; hl_bundle_node(exposed, i, &name, &op); i++)
        if (!json_object_get(*out_ops, name))
            json_object_set_new_nocheck(*out_ops, name, hl_json_text(op));
    return HL_EXIT_OK;
}

// It is imported as `compile` imports, so that its nodes are the same.
static int open_float_bundle(hl_comparison *job, hl_model *out_model) {
    if (hl_is_bundle_file(job->reference))
        return hl_model_load_bundle(job->reference, out_model);
    hl_shapes shapes = hl_shapes_of(&job->model);
    const int status = hl_import(&job->ort, job->reference, &shapes, out_model);
    hl_free_shapes(&shapes);
    return status;
}

static int open_exposed_bundles(pair *p, const hl_options *options) {
    hl_model floats = {0};
    int status = open_float_bundle(p->job, &floats);
    if (status == HL_EXIT_OK)
        status = expose(&floats, &p->reference, &p->reference_ops);
    hl_model_close(&floats);
    HL_CLI_TRY(status);
    HL_CLI_TRY(expose(&p->job->model, &p->model, &p->model_ops));
    p->record = record_layers;
    HL_CLI_TRY(hl_model_start_bundle(&p->reference, p->reference_options, NULL));
    return start_bundle(p, options);
}

int hl_compare_layers(hl_comparison *job, const hl_options *options) {
    return measure(job, options, job->model.bundle ? open_exposed_bundles : open_watched_sessions,
                   "comparing the layers", job->layer_runs);
}

// --- Outputs ---

static size_t find_output(const hl_model *model, const char *name) {
    size_t i = 0;
    while (i < model->output_count && strcmp(model->output_names[i], name) != 0)
        i++;
    return i;
}

static int record_outputs(const pair *p, size_t run, const hl_inputs *inputs, const hl_ndarray *got,
                          const hl_ndarray *wanted) {
    const hl_comparison *job = p->job;
    const hl_sample sample = {.path = inputs->count ? *inputs->paths : "",
                              .frame = inputs->count
                                           ? hl_frame_of(&inputs->arrays->dims, job->image.layout)
                                           : (hl_frame){0},
                              .label = job->labels ? job->labels[run] : HL_NO_LABEL};
    const bool lone = p->model.output_count == 1 && p->reference.output_count == 1;
    size_t measured = 0;
    for (size_t i = 0; i < p->model.output_count; i++) {
        const size_t at = lone ? 0 : find_output(&p->reference, p->model.output_names[i]);
        if (at < p->reference.output_count)
            measured += hl_scores_add(job->scores, i, &sample, &got[i], &wanted[at]);
    }
    if (measured == 0)
        return hl_complain(HL_EXIT_FAILED,
                           "%s has no output like those of %s; give --reference the float model "
                           "that it was made from",
                           p->reference.path, p->model.path);
    return hl_scores_check_label(job->scores, &sample);
}

// ONNX Runtime's CPU provider is far quicker than the reference route, but cannot undo
// quantisation.
static int open_fast_reference(pair *p) {
    hl_comparison *job = p->job;
    const char *path = *job->reference ? job->reference : job->model.path;
    if (hl_is_bundle_file(path)) {
        HL_CLI_TRY(hl_model_load_bundle(path, &p->reference));
        return hl_model_start_bundle(&p->reference, p->reference_options, NULL);
    }
    if (*job->reference || !job->quantised)
        return hl_session_open(&job->ort, path, NULL, NULL, &p->reference);
    return hl_session_open(&job->ort, path, p->reference_options,
                           &(hl_onnx_observer){.unquantized = true}, &p->reference);
}

static int open_plain_models(pair *p, const hl_options *options) {
    const char *path = p->job->model.path;
    p->record = record_outputs;
    HL_CLI_TRY(open_fast_reference(p));
    if (!hl_is_bundle_file(path))
        return open_session(p, options, false);
    HL_CLI_TRY(hl_model_load_bundle(path, &p->model));
    return start_bundle(p, options);
}

int hl_compare_outputs(hl_comparison *job, const hl_options *options) {
    job->scores = hl_scores_create(&job->model);
    return measure(job, options, open_plain_models, "comparing the outputs", job->runs.count);
}
