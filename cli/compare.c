// Measures each layer of an ONNX model against the float reference, and names the first that goes
// wrong. The reference is a second session, on the reference route.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cli/onnx/inputs.h"
#include "cli/onnx/layers.h"

// In dB. Rounding alone leaves a sound model's layers above these.
enum { QUANTISED_THRESHOLD = 10, FLOAT_THRESHOLD = 30 };
enum { OP_COLUMNS = 18 };

typedef struct job {
    const hl_arguments *arguments;
    hl_image_settings image;
    hl_shapes shapes;
    double threshold; // NaN until it is chosen.
    hl_ort ort;
    hl_model model, reference;
    hl_layers *layers;
    const hl_backend_info *backend;
    bool quantised;
    size_t declined, run_count;
} job;

static void on_started(void *context, hl_backend *backend) {
    ((job *)context)->backend = hl_backend_describe(backend);
}

static void on_placed(void *context, const char *node, const char *op, const char *reason) {
    job *j = context;
    j->quantised |= strstr(op, "uantizeLinear") || strstr(op, "QLinear") || strstr(op, "NBits");
    j->declined += reason != NULL;
}

static void on_layer(void *context, const hl_onnx_layer *layer) {
    hl_layers_measure(((job *)context)->layers, layer);
}

static void on_reference_layer(void *context, const hl_onnx_layer *layer) {
    hl_layers_expect(((job *)context)->layers, layer);
}

static int read_flags(job *j) {
    const char *text = hl_flag_value(j->arguments, "threshold");
    char *end;
    j->threshold = strtod(text, &end);
    if (!*text)
        j->threshold = NAN;
    else if (*end || !isfinite(j->threshold))
        return hl_complain(HL_EXIT_USAGE, "--threshold cannot be '%s'; give dB, such as 20", text);
    HL_CLI_TRY(hl_read_image_settings(j->arguments, &j->image));
    return hl_read_shapes(j->arguments, &j->shapes);
}

// It has options of its own, so that it writes no report and dumps nothing over the model's.
static int open_reference(job *j) {
    const char *path = hl_flag_value(j->arguments, "reference");
    const hl_onnx_observer observer = {
        .context = j, .unquantized = !*path, .layer = on_reference_layer};
    hl_options *options;
    hl_error err;
    if (hl_options_create(&options, &err) != HL_OK)
        return hl_complain(HL_EXIT_FAILED, "%s", err.message);
    hl_options_set(options, "route", "reference", NULL);
    hl_options_set(options, "log_level", "error", NULL);
    const int status =
        hl_model_open(&j->ort, *path ? path : j->model.path, options, &observer, &j->reference);
    hl_options_destroy(options);
    return status;
}

// The reference is given the model's own arrays, so that the two cannot see different pixels.
static int run_reference(const job *j, const hl_inputs *inputs) {
    const hl_model *reference = &j->reference;
    hl_ndarray *arrays = hl_allocate(reference->input_count, sizeof *arrays);
    int status = HL_EXIT_OK;
    for (size_t i = 0; status == HL_EXIT_OK && i < reference->input_count; i++) {
        const char *name = reference->input_names[i];
        const size_t at = hl_model_find_input(&j->model, name, strlen(name));
        double misfit;
        if (at < inputs->count)
            arrays[i] = hl_ndarray_copy(&inputs->arrays[at]);
        if (at == inputs->count || !reference->inputs[i].type.kind ||
            !hl_ndarray_convert(&arrays[i], reference->inputs[i].type, &misfit))
            status = hl_complain(HL_EXIT_FAILED,
                                 "%s has no input like '%s' of %s; give --reference the float "
                                 "model that it was made from",
                                 j->model.path, name, reference->path);
    }
    if (status == HL_EXIT_OK)
        status = hl_model_run(reference, arrays, NULL);
    for (size_t i = 0; i < reference->input_count; i++)
        free(arrays[i].data);
    free(arrays);
    return status;
}

static int run_both(job *j, size_t run) {
    hl_inputs inputs;
    int status = hl_read_inputs(&j->model, &j->image, j->arguments->operands + 1, run, &inputs);
    if (status == HL_EXIT_OK)
        status = run_reference(j, &inputs);
    if (status == HL_EXIT_OK)
        status = hl_model_run(&j->model, inputs.arrays, NULL);
    hl_free_inputs(&inputs);
    return status;
}

static int measure(job *j) {
    const hl_arguments *arguments = j->arguments;
    const hl_onnx_observer observer = {
        .context = j, .started = on_started, .placed = on_placed, .layer = on_layer};
    HL_CLI_TRY(hl_ort_open(arguments->options, &j->ort));
    HL_CLI_TRY(
        hl_model_open(&j->ort, *arguments->operands, arguments->options, &observer, &j->model));
    HL_CLI_TRY(hl_apply_shapes(&j->shapes, &j->model));
    HL_CLI_TRY(hl_count_runs(&j->model, arguments->operands + 1, &j->run_count));
    HL_CLI_TRY(open_reference(j));
    for (size_t run = 0; run < j->run_count; run++)
        HL_CLI_TRY(run_both(j, run));
    if (isnan(j->threshold))
        j->threshold = j->quantised ? QUANTISED_THRESHOLD : FLOAT_THRESHOLD;
    return HL_EXIT_OK;
}

static json_t *summarise(const job *j) {
    json_t *layers = json_array(), *first_wrong = NULL;
    json_int_t unpaired = 0;
    for (size_t i = 0; i < hl_layers_count(j->layers); i++) {
        const hl_layer_result result = hl_layers_at(j->layers, i);
        if (!result.paired) {
            unpaired++;
            continue;
        }
        const bool wrong = result.sqnr < j->threshold;
        json_t *layer = json_pack("{so so so so? sb}", "name", hl_json_text(result.node), "op",
                                  hl_json_text(result.op), "tensor", hl_json_text(result.name),
                                  "sqnr", json_real(result.sqnr), "wrong", wrong);
        json_array_append_new(layers, layer);
        first_wrong = wrong && !first_wrong ? layer : first_wrong;
    }
    return json_pack("{ss? sb sI sf so sO? sI sI}", "route", j->backend ? j->backend->route : NULL,
                     "emulated", j->backend && j->backend->emulated, "runs",
                     (json_int_t)j->run_count, "threshold", j->threshold, "layers", layers,
                     "first_wrong", first_wrong, "unpaired", unpaired, "declined",
                     (json_int_t)j->declined);
}

static void print_layers(const json_t *layers) {
    printf("%8s  %-*s %s\n", "SQNR, dB", OP_COLUMNS, "Op", "Node");
    for (size_t i = 0; i < json_array_size(layers); i++) {
        const json_t *layer = json_array_get(layers, i), *sqnr = json_object_get(layer, "sqnr");
        const bool wrong = json_is_true(json_object_get(layer, "wrong"));
        if (json_is_real(sqnr))
            printf("%8.1f", json_real_value(sqnr));
        else
            printf("%8s", wrong ? "-inf" : "exact");
        hl_print_text(stdout, "%s %-*s %s", wrong ? "!" : " ", OP_COLUMNS, hl_text_of(layer, "op"),
                      hl_text_of(layer, "name"));
        putchar('\n');
    }
}

static void print_summary(const job *j, const json_t *summary) {
    const json_t *first = json_object_get(summary, "first_wrong");
    print_layers(json_object_get(summary, "layers"));
    printf("\nRoute: %s. Runs: %zu.\n", hl_text_of(summary, "route"), j->run_count);
    if (hl_count_of(summary, "unpaired") > 0)
        printf("Not compared: %lld layers, which the reference lacks or has in another size.\n",
               hl_count_of(summary, "unpaired"));
    if (j->declined > 0)
        printf("Not compared: %zu nodes that are left to the CPU; see `hexlift explain`.\n",
               j->declined);
    if (json_is_true(json_object_get(summary, "emulated")))
        puts("Emulated: nothing ran on a real chip.");
    if (json_is_null(first))
        printf("No layer is below %g dB.", j->threshold);
    else
        hl_print_text(stdout, "The first layer below %g dB is %s '%s', which makes '%s'.",
                      j->threshold, hl_text_of(first, "op"), hl_text_of(first, "name"),
                      hl_text_of(first, "tensor"));
    putchar('\n');
}

static int judge(const job *j) {
    json_t *summary = summarise(j);
    int status =
        json_is_null(json_object_get(summary, "first_wrong")) ? HL_EXIT_OK : HL_EXIT_FAILED;
    if (json_array_size(json_object_get(summary, "layers")) == 0)
        status = hl_complain(HL_EXIT_FAILED, "no layer of %s could be compared: %s", j->model.path,
                             hl_layers_count(j->layers) > 0
                                 ? "the reference has none of its tensors; give --reference the "
                                   "float model that it was made from"
                                 : "hexlift runs none of them; see `hexlift explain`");
    else if (j->arguments->json)
        hl_print_json(json_incref(summary));
    else
        print_summary(j, summary);
    json_decref(summary);
    return status;
}

static int run(const hl_arguments *arguments) {
    job j = {.arguments = arguments, .layers = hl_layers_create()};
    int status = read_flags(&j);
    if (status == HL_EXIT_OK)
        status = measure(&j);
    if (status == HL_EXIT_OK)
        status = judge(&j);
    hl_model_close(&j.reference);
    hl_model_close(&j.model);
    hl_ort_close(&j.ort);
    hl_layers_destroy(j.layers);
    hl_free_shapes(&j.shapes);
    return status;
}

static const hl_option_info flags[] = {
    {"reference", "FILE", "",
     "The float model to compare with. Unset, it is the model itself, less its activations' "
     "QuantizeLinear and DequantizeLinear pairs."},
    {"threshold", "DB", "",
     "A layer below this SQNR is wrong. Unset, it is 10 for a quantised model, else 30."},
    HL_SHAPE_FLAG,
    HL_IMAGE_FLAGS,
    {0},
};

const hl_command hl_compare_command = {
    .name = "compare",
    .operands = "MODEL [NAME=]INPUT...",
    .summary = "Measure each layer of an ONNX model, and name the first that goes wrong.",
    .flags = flags,
    .takes_options = true,
    .takes_json = true,
    .run = run,
};
