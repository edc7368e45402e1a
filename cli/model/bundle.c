#include "cli/model/bundle.h"

#include <stdlib.h>
#include <string.h>

#include "cli/formats/file.h"

typedef struct engine {
    hl_backend *backend;
    hl_runner *runner;
} engine;

bool hl_is_bundle_file(const char *path) {
    hl_file_start start;
    const size_t bytes = hl_file_peek(path, &start).bytes, whole = sizeof HL_BUNDLE_SIGNATURE - 1;
    // A bundle that ends within its signature is still better reported as one.
    return bytes > 0 &&
           memcmp(start.bytes, HL_BUNDLE_SIGNATURE, bytes < whole ? bytes : whole) == 0;
}

hl_model_input hl_describe_port(const hl_port *port) {
    static const hl_dtype types[] = {
        [HL_F32] = {'f', 4}, [HL_F16] = {'f', 2}, [HL_I32] = {'i', 4}, [HL_I64] = {'i', 8},
        [HL_U8] = {'u', 1},  [HL_I8] = {'i', 1},  [HL_U16] = {'u', 2}, [HL_I16] = {'i', 2},
    };
    hl_model_input tensor = {.has_dims = true, .dims.rank = port->is_scalar ? 0 : port->shape.rank};
    if ((size_t)port->shape.type < sizeof types / sizeof *types)
        tensor.type = port->is_truth ? (hl_dtype){'b', 1} : types[port->shape.type];
    memcpy(tensor.dims.sizes, port->shape.dims, tensor.dims.rank * sizeof *tensor.dims.sizes);
    return tensor;
}

void hl_model_of_bundle(const char *path, hl_bundle *bundle, hl_model *out_model) {
    hl_model model = {.path = path, .bundle = bundle};
    while (hl_bundle_input(bundle, model.input_count))
        model.input_count++;
    while (hl_bundle_output(bundle, model.output_count))
        model.output_count++;
    model.inputs = hl_allocate(model.input_count, sizeof *model.inputs);
    model.input_names = (char **)hl_allocate(model.input_count, sizeof(char *));
    model.output_names = (char **)hl_allocate(model.output_count, sizeof(char *));
    for (size_t i = 0; i < model.input_count; i++) {
        model.inputs[i] = hl_describe_port(hl_bundle_input(bundle, i));
        model.input_names[i] = hl_format("%s", hl_bundle_input(bundle, i)->name);
    }
    for (size_t i = 0; i < model.output_count; i++)
        model.output_names[i] = hl_format("%s", hl_bundle_output(bundle, i)->name);
    *out_model = model;
}

int hl_model_load_bundle(const char *path, hl_model *out_model) {
    *out_model = (hl_model){.path = path};
    hl_bundle *bundle;
    hl_error err;
    if (hl_bundle_load(path, &bundle, &err) != HL_OK)
        return hl_complain(HL_EXIT_FAILED, "%s", err.message);
    hl_model_of_bundle(path, bundle, out_model);
    return HL_EXIT_OK;
}

static int run(const hl_model *model, const hl_ndarray *inputs, hl_ndarray *outputs) {
    for (size_t i = 0; i < model->output_count; i++) {
        const hl_model_input tensor = hl_describe_port(hl_bundle_output(model->bundle, i));
        if (!tensor.type.kind)
            return hl_complain(HL_EXIT_FAILED,
                               "the output '%s' of %s is not a tensor of floats, integers or "
                               "bools; run it from a program of your own",
                               model->output_names[i], model->path);
        outputs[i] = hl_ndarray_create(tensor.type, &tensor.dims);
    }
    void **data = (void **)hl_allocate(model->input_count + model->output_count, sizeof *data);
    for (size_t i = 0; i < model->input_count; i++)
        data[i] = inputs[i].data;
    for (size_t i = 0; i < model->output_count; i++)
        data[model->input_count + i] = outputs[i].data;
    hl_error err;
    const hl_status status =
        hl_runner_run(((engine *)model->engine)->runner, (const void *const *)data,
                      data + model->input_count, &err);
    free((void *)data);
    return status == HL_OK
               ? HL_EXIT_OK
               : hl_complain(HL_EXIT_FAILED, "cannot run %s: %s", model->path, err.message);
}

static void stop(void *context) {
    engine *e = context;
    hl_runner_destroy(e->runner);
    hl_backend_destroy(e->backend);
    free(e);
}

int hl_model_start_bundle(hl_model *model, const hl_options *options,
                          const hl_backend_info **out_backend) {
    engine *e = model->engine = hl_allocate(1, sizeof *e);
    model->run = run;
    model->stop = stop;
    hl_error err;
    if (hl_backend_create(options, &e->backend, &err) != HL_OK ||
        hl_runner_create(e->backend, model->bundle, &e->runner, &err) != HL_OK)
        return hl_complain(HL_EXIT_FAILED, "cannot load %s: %s", model->path, err.message);
    if (out_backend)
        *out_backend = hl_backend_describe(e->backend);
    return HL_EXIT_OK;
}
