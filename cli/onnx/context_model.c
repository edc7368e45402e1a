// ONNX Runtime saves a model that was built in memory only as the result of compiling it. So the
// node is built here, and a session of our provider, which hands it back, writes a draft.
#include "cli/onnx/context_model.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "src/base/files.h"

#define MICROSOFT "com.microsoft"

// Protocol buffers end at 2 GiB, and the rest of the model needs room too.
enum { LARGEST_EMBEDDED = INT32_MAX - (1 << 20), OPSET = 17, IR_VERSION = 8 };

typedef struct builder {
    const hl_ort *ort;
    const OrtModelEditorApi *editor;
    const hl_bundle *bundle;
    size_t input_count, output_count;
    const char **names;    // Of the node's inputs, and then of its outputs.
    OrtValueInfo **values; // Of the graph's, until it has taken them.
    OrtGraph *graph;       // Until the model has taken it.
    OrtModel *model;
    OrtSessionOptions *settings;
} builder;

static ONNXTensorElementDataType element_type(const hl_port *port) {
    static const ONNXTensorElementDataType types[] = {
        [HL_F32] = ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT,
        [HL_F16] = ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT16,
        [HL_I32] = ONNX_TENSOR_ELEMENT_DATA_TYPE_INT32,
        [HL_I64] = ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64,
        [HL_U8] = ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT8,
        [HL_I8] = ONNX_TENSOR_ELEMENT_DATA_TYPE_INT8,
        [HL_U16] = ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT16,
        [HL_I16] = ONNX_TENSOR_ELEMENT_DATA_TYPE_INT16,
    };
    return port->is_truth ? ONNX_TENSOR_ELEMENT_DATA_TYPE_BOOL : types[port->shape.type];
}

static OrtStatus *describe(const builder *b, const hl_port *port, OrtValueInfo **out_value) {
    const OrtApi *api = b->ort->api;
    OrtTensorTypeAndShapeInfo *shape;
    OrtTypeInfo *type = NULL;
    HL_ORT_TRY(api->CreateTensorTypeAndShapeInfo(&shape));
    OrtStatus *status = api->SetTensorElementType(shape, element_type(port));
    if (!status)
        status =
            api->SetDimensions(shape, port->shape.dims, port->is_scalar ? 0 : port->shape.rank);
    if (!status)
        status = b->editor->CreateTensorTypeInfo(shape, &type);
    if (!status)
        status = b->editor->CreateValueInfo(port->name, type, out_value);
    api->ReleaseTypeInfo(type);
    api->ReleaseTensorTypeAndShapeInfo(shape);
    return status;
}

static OrtStatus *add_ports(builder *b) {
    for (size_t i = 0; i < b->input_count + b->output_count; i++) {
        const bool is_input = i < b->input_count;
        const hl_port *port = is_input ? hl_bundle_input(b->bundle, i)
                                       : hl_bundle_output(b->bundle, i - b->input_count);
        b->names[i] = port->name;
        HL_ORT_TRY(describe(b, port, &b->values[i]));
    }
    HL_ORT_TRY(b->editor->SetGraphInputs(b->graph, b->values, b->input_count));
    return b->editor->SetGraphOutputs(b->graph, b->values + b->input_count, b->output_count);
}

static OrtStatus *add_node(const builder *b, const void *payload, size_t bytes) {
    const OrtApi *api = b->ort->api;
    OrtOpAttr *attributes[2] = {0};
    OrtNode *node = NULL;
    OrtStatus *status = api->CreateOpAttr("source", HL_ONNX_PROVIDER, (int)strlen(HL_ONNX_PROVIDER),
                                          ORT_OP_ATTR_STRING, &attributes[0]);
    if (!status)
        status = api->CreateOpAttr("ep_cache_context", payload, (int)bytes, ORT_OP_ATTR_STRING,
                                   &attributes[1]);
    if (!status)
        status =
            b->editor->CreateNode("EPContext", MICROSOFT, "bundle", b->names, b->input_count,
                                  b->names + b->input_count, b->output_count, attributes, 2, &node);
    for (int i = 0; status && i < 2; i++)
        api->ReleaseOpAttr(attributes[i]);
    if (!status)
        status = b->editor->AddNodeToGraph(b->graph, node);
    if (status)
        api->ReleaseNode(node);
    return status;
}

static OrtStatus *build(builder *b, const void *payload, size_t bytes) {
    HL_ORT_TRY(b->editor->CreateGraph(&b->graph));
    HL_ORT_TRY(add_ports(b));
    HL_ORT_TRY(add_node(b, payload, bytes));
    HL_ORT_TRY(b->editor->CreateModel((const char *[]){"", MICROSOFT}, (const int[]){OPSET, 1}, 2,
                                      &b->model));
    HL_ORT_TRY(b->editor->AddGraphToModel(b->model, b->graph));
    b->graph = NULL;
    return NULL;
}

static OrtStatus *save(builder *b, const char *draft) {
    const hl_ort *ort = b->ort;
    const OrtApi *api = ort->api;
    HL_ORT_TRY(api->CreateSessionOptions(&b->settings));
    HL_ORT_TRY(api->AddSessionConfigEntry(b->settings, "ep.context_enable", "1"));
    HL_ORT_TRY(api->AddSessionConfigEntry(b->settings, "ep.context_embed_mode", "1"));
    HL_ORT_TRY(api->AddSessionConfigEntry(b->settings, "ep.context_file_path", draft));
    HL_ORT_TRY(api->SessionOptionsAppendExecutionProvider_V2(b->settings, ort->env, &ort->device, 1,
                                                             (const char *[]){"route"},
                                                             (const char *[]){"hvx"}, 1));
    OrtSession *session = NULL;
    ort->observe(&(hl_onnx_observer){.place_only = true});
    OrtStatus *status =
        b->editor->CreateSessionFromModel(ort->env, b->model, b->settings, &session);
    ort->observe(NULL);
    api->ReleaseSession(session);
    return status;
}

static int write_draft(const hl_ort *ort, const hl_bundle *bundle, const char *draft,
                       const char *path) {
    void *payload;
    size_t bytes;
    hl_error err;
    if (hl_bundle_encode(bundle, &payload, &bytes, &err) != HL_OK)
        return hl_complain(HL_EXIT_FAILED, "cannot write %s: %s", path, err.message);
    builder b = {ort, ort->api->GetModelEditorApi(), .bundle = bundle};
    while (hl_bundle_input(bundle, b.input_count))
        b.input_count++;
    while (hl_bundle_output(bundle, b.output_count))
        b.output_count++;
    const size_t count = b.input_count + b.output_count;
    b.names = hl_allocate(count, sizeof *b.names);
    b.values = hl_allocate(count, sizeof(OrtValueInfo *));
    OrtStatus *status = bytes <= LARGEST_EMBEDDED
                            ? build(&b, payload, bytes)
                            : ort->api->CreateStatus(ORT_FAIL, "an ONNX model holds 2 GiB at most; "
                                                               "write a .hxl file");
    free(payload);
    if (!status)
        status = save(&b, draft);
    for (size_t i = 0; i < count; i++)
        ort->api->ReleaseValueInfo(b.values[i]);
    ort->api->ReleaseSessionOptions(b.settings);
    ort->api->ReleaseGraph(b.graph);
    ort->api->ReleaseModel(b.model);
    free(b.names);
    free(b.values);
    return hl_ort_check(ort, status, "write", path);
}

// ONNX Runtime marks a model with the latest version of ONNX's format, which its earlier releases
// refuse, and has no setting for that. It is the first field: a byte for its key, then the number.
static void lower_version(char *model, size_t bytes) {
    enum { IR_VERSION_KEY = 1 << 3 };
    if (bytes > 1 && model[0] == IR_VERSION_KEY && (signed char)model[1] > IR_VERSION)
        model[1] = IR_VERSION;
}

static int publish(const char *from, const char *to) {
    struct stat info;
    char *data = NULL;
    size_t bytes = 0;
    int error =
        stat(from, &info) == 0 ? hl_read_file(from, (size_t)info.st_size, &data, &bytes) : errno;
    lower_version(data, bytes);
    if (error == 0)
        error = hl_write_file(to, data, bytes);
    free(data);
    return error == 0 ? HL_EXIT_OK
                      : hl_complain(HL_EXIT_FAILED, "cannot write %s: %s", to, strerror(error));
}

static int check_names(const hl_bundle *bundle, const char *path) {
    const hl_port *input, *output;
    for (size_t i = 0; (input = hl_bundle_input(bundle, i)); i++)
        for (size_t j = 0; (output = hl_bundle_output(bundle, j)); j++)
            if (strcmp(input->name, output->name) == 0)
                return hl_complain(HL_EXIT_FAILED,
                                   "cannot write %s: '%s' is both an input and an output, which "
                                   "one ONNX node cannot have; rename one, or write a .hxl file",
                                   path, input->name);
    return HL_EXIT_OK;
}

int hl_write_context_model(const hl_ort *ort, const hl_bundle *bundle, const char *path) {
    HL_CLI_TRY(check_names(bundle, path));
    const char *temporary = getenv("TMPDIR");
    char *folder = hl_format("%s/hexlift-XXXXXX", temporary && *temporary ? temporary : "/tmp");
    int status = HL_EXIT_FAILED;
    if (mkdtemp(folder)) {
        char *draft = hl_format("%s/model.onnx", folder);
        status = write_draft(ort, bundle, draft, path);
        if (status == HL_EXIT_OK)
            status = publish(draft, path);
        unlink(draft);
        rmdir(folder);
        free(draft);
    } else {
        hl_print_error("cannot make %s: %s; set TMPDIR", folder, strerror(errno));
    }
    free(folder);
    return status;
}
