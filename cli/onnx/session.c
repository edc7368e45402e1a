#include "cli/onnx/session.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct engine {
    hl_ort ort;
    OrtSession *session;
    OrtAllocator *allocator;
} engine;

static const hl_dtype dtypes[] = {
    [ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT16] = {'f', 2},
    [ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT] = {'f', 4},
    [ONNX_TENSOR_ELEMENT_DATA_TYPE_DOUBLE] = {'f', 8},
    [ONNX_TENSOR_ELEMENT_DATA_TYPE_INT8] = {'i', 1},
    [ONNX_TENSOR_ELEMENT_DATA_TYPE_INT16] = {'i', 2},
    [ONNX_TENSOR_ELEMENT_DATA_TYPE_INT32] = {'i', 4},
    [ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64] = {'i', 8},
    [ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT8] = {'u', 1},
    [ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT16] = {'u', 2},
    [ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT32] = {'u', 4},
    [ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT64] = {'u', 8},
    [ONNX_TENSOR_ELEMENT_DATA_TYPE_BOOL] = {'b', 1},
};
enum { DTYPE_COUNT = sizeof dtypes / sizeof *dtypes };

static ONNXTensorElementDataType element_type(hl_dtype type) {
    for (int i = 0; i < DTYPE_COUNT; i++)
        if (hl_dtype_equal(dtypes[i], type))
            return (ONNXTensorElementDataType)i;
    return ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED;
}

// Leaves `out` alone unless the type is a tensor that an hl_ndarray can hold.
static OrtStatus *describe_tensor(const OrtApi *api, const OrtTypeInfo *type, hl_model_input *out) {
    const OrtTensorTypeAndShapeInfo *tensor;
    HL_ORT_TRY(api->CastTypeInfoToTensorInfo(type, &tensor));
    if (!tensor)
        return NULL;
    ONNXTensorElementDataType element;
    size_t rank;
    HL_ORT_TRY(api->GetTensorElementType(tensor, &element));
    HL_ORT_TRY(api->GetDimensionsCount(tensor, &rank));
    if ((size_t)element >= DTYPE_COUNT || rank > HL_MAX_RANK)
        return NULL;
    *out = (hl_model_input){dtypes[element], api->TensorTypeAndShape_HasShape(tensor), {rank, {0}}};
    return api->GetDimensions(tensor, out->dims.sizes, rank);
}

typedef OrtStatus *name_getter(const OrtSession *, size_t, OrtAllocator *, char **);

static OrtStatus *copy_name(const engine *e, name_getter *get, size_t index, char **out_name) {
    char *name;
    HL_ORT_TRY(get(e->session, index, e->allocator, &name));
    *out_name = hl_format("%s", name);
    e->allocator->Free(e->allocator, name);
    return NULL;
}

static OrtStatus *list_inputs_and_outputs(engine *e, hl_model *model) {
    const OrtApi *api = e->ort.api;
    HL_ORT_TRY(api->GetAllocatorWithDefaultOptions(&e->allocator));
    HL_ORT_TRY(api->SessionGetInputCount(e->session, &model->input_count));
    model->input_names = (char **)hl_allocate(model->input_count, sizeof(char *));
    model->inputs = hl_allocate(model->input_count, sizeof *model->inputs);
    for (size_t i = 0; i < model->input_count; i++) {
        OrtTypeInfo *type;
        HL_ORT_TRY(copy_name(e, api->SessionGetInputName, i, &model->input_names[i]));
        HL_ORT_TRY(api->SessionGetInputTypeInfo(e->session, i, &type));
        OrtStatus *status = describe_tensor(api, type, &model->inputs[i]);
        api->ReleaseTypeInfo(type);
        HL_ORT_TRY(status);
    }
    HL_ORT_TRY(api->SessionGetOutputCount(e->session, &model->output_count));
    model->output_names = (char **)hl_allocate(model->output_count, sizeof(char *));
    for (size_t i = 0; i < model->output_count; i++)
        HL_ORT_TRY(copy_name(e, api->SessionGetOutputName, i, &model->output_names[i]));
    return NULL;
}

static OrtStatus *add_provider(const hl_ort *ort, const hl_options *options,
                               OrtSessionOptions *settings) {
    size_t count = 0;
    while (hl_option_at(count))
        count++;
    const char **names = (const char **)hl_allocate(2 * count, sizeof *names);
    const char **values = names + count;
    for (size_t i = 0; i < count; i++) {
        names[i] = hl_option_at(i)->name;
        values[i] = hl_options_get(options, names[i]);
    }
    OrtStatus *status = ort->api->SessionOptionsAppendExecutionProvider_V2(
        settings, ort->env, &ort->device, 1, names, values, count);
    free((void *)names);
    return status;
}

static OrtStatus *create_session(engine *e, const char *path, const hl_options *options,
                                 const hl_onnx_observer *observer, OrtSessionOptions *settings) {
    const hl_ort *ort = &e->ort;
    if (observer && (observer->layer || observer->unquantized))
        HL_ORT_TRY(ort->api->SetSessionGraphOptimizationLevel(settings, ORT_DISABLE_ALL));
    // Without this, 8-bit nodes that are left to a CPU with no VNNI saturate.
    HL_ORT_TRY(ort->api->AddSessionConfigEntry(settings, "session.x64quantprecision", "1"));
    if (options)
        HL_ORT_TRY(add_provider(ort, options, settings));
    ort->observe(observer);
    ort->observe_fallback(ort->falls_back);
    if (ort->out_bundle)
        ort->observe_bundle(ort->out_bundle, ort->why_no_bundle);
    OrtStatus *status = ort->api->CreateSession(ort->env, path, settings, &e->session);
    ort->observe(NULL);
    return status;
}

static OrtStatus *copy_output(const OrtApi *api, OrtValue *value, hl_ndarray *out_array) {
    OrtTypeInfo *type;
    hl_model_input tensor = {0};
    HL_ORT_TRY(api->GetTypeInfo(value, &type));
    OrtStatus *status = type ? describe_tensor(api, type, &tensor) : NULL;
    api->ReleaseTypeInfo(type);
    HL_ORT_TRY(status);
    if (!tensor.type.kind)
        return api->CreateStatus(ORT_NOT_IMPLEMENTED,
                                 "it is not a tensor of floats, integers or bools with at most 8 "
                                 "axes; use the provider from a program of your own");
    void *data;
    HL_ORT_TRY(api->GetTensorMutableData(value, &data));
    *out_array = hl_ndarray_create(tensor.type, &tensor.dims);
    if (out_array->count > 0)
        memcpy(out_array->data, data, out_array->count * tensor.type.bytes);
    return NULL;
}

// `values` has room for the inputs, and then for the outputs.
static OrtStatus *run_session(const hl_model *model, const hl_ndarray *inputs, OrtValue **values) {
    const engine *e = model->engine;
    const OrtApi *api = e->ort.api;
    const OrtMemoryInfo *memory = e->allocator->Info(e->allocator);
    for (size_t i = 0; i < model->input_count; i++) {
        const hl_ndarray *input = &inputs[i];
        HL_ORT_TRY(api->CreateTensorWithDataAsOrtValue(
            memory, input->data, input->count * input->type.bytes, input->dims.sizes,
            input->dims.rank, element_type(input->type), &values[i]));
    }
    return api->Run(e->session, NULL, (const char *const *)model->input_names,
                    (const OrtValue *const *)values, model->input_count,
                    (const char *const *)model->output_names, model->output_count,
                    values + model->input_count);
}

static int run(const hl_model *model, const hl_ndarray *inputs, hl_ndarray *outputs) {
    const hl_ort *ort = &((const engine *)model->engine)->ort;
    const size_t count = model->input_count + model->output_count;
    OrtValue **values = (OrtValue **)hl_allocate(count, sizeof(OrtValue *));
    int status = hl_ort_check(ort, run_session(model, inputs, values), "run", model->path);
    for (size_t i = 0; status == HL_EXIT_OK && i < model->output_count; i++)
        status =
            hl_ort_check(ort, copy_output(ort->api, values[model->input_count + i], &outputs[i]),
                         "read the output", model->output_names[i]);
    for (size_t i = 0; i < count; i++)
        ort->api->ReleaseValue(values[i]);
    free((void *)values);
    return status;
}

static void stop(void *context) {
    engine *e = context;
    e->ort.api->ReleaseSession(e->session);
    free(e);
}

int hl_session_open(const hl_ort *ort, const char *path, const hl_options *options,
                    const hl_onnx_observer *observer, hl_model *out_model) {
    engine *e = hl_allocate(1, sizeof *e);
    e->ort = *ort;
    *out_model = (hl_model){.path = path, .engine = e, .run = run, .stop = stop};
    struct stat info;
    if (stat(path, &info) != 0 || access(path, R_OK) != 0)
        return hl_complain(HL_EXIT_FAILED, "cannot read the model %s: %s", path, strerror(errno));
    if (S_ISDIR(info.st_mode))
        return hl_complain(HL_EXIT_FAILED, "%s is a folder; name the .onnx or .hxl file in it",
                           path);
    OrtSessionOptions *settings = NULL;
    OrtStatus *status = ort->api->CreateSessionOptions(&settings);
    if (!status)
        status = create_session(e, path, options, observer, settings);
    ort->api->ReleaseSessionOptions(settings);
    if (status && ort->api->GetErrorCode(status) == ORT_INVALID_PROTOBUF) {
        ort->api->ReleaseStatus(status);
        return hl_complain(
            HL_EXIT_FAILED,
            "cannot load %s: it is cut short, damaged or not an ONNX model or a bundle; "
            "download or export it again",
            path);
    }
    return hl_ort_check(ort, status ? status : list_inputs_and_outputs(e, out_model), "load", path);
}
