// Registration, and the device.
#include "frontends/ggml/plugin.h"

#include <stdio.h>
#include <string.h>

#include "frontends/ggml/build.h"
#include "frontends/ggml/translate.h"

static hl_ggml_device the_device;
static struct ggml_backend_reg registry;

static const char *device_name(ggml_backend_dev_t dev) {
    return "Hexlift0";
}

static const char *device_description(ggml_backend_dev_t dev) {
    return the_device.backend ? hl_backend_describe(the_device.backend)->description
                              : "an NPU that did not start";
}

static void device_memory(ggml_backend_dev_t dev, size_t *out_free, size_t *out_total) {
    const size_t allocated = the_device.allocated_bytes;
    *out_total = the_device.backend ? hl_backend_describe(the_device.backend)->memory_bytes : 0;
    *out_free = *out_total > allocated ? *out_total - allocated : 0;
}

// To a GPU, llama.cpp gives all layers and the KV cache without being asked.
static enum ggml_backend_dev_type device_type(ggml_backend_dev_t dev) {
    return GGML_BACKEND_DEVICE_TYPE_GPU;
}

static void device_properties(ggml_backend_dev_t dev, struct ggml_backend_dev_props *props) {
    *props = (struct ggml_backend_dev_props){
        .name = device_name(dev),
        .description = device_description(dev),
        .type = device_type(dev),
    };
    hl_ggml_allow_mmap(&props->caps);
    device_memory(dev, &props->memory_free, &props->memory_total);
}

static ggml_backend_t device_start(ggml_backend_dev_t dev, const char *params) {
    return the_device.backend ? hl_ggml_stream_create(&the_device) : NULL;
}

static ggml_backend_buffer_type_t device_buffer_type(ggml_backend_dev_t dev) {
    return &the_device.buffer_type;
}

// While it loads a model, llama.cpp asks about each weight with an op that has no name.
static const char *name_for_report(const struct ggml_tensor *op) {
    for (int i = 0; i < GGML_MAX_SRC; i++)
        if (op->src[i] &&
            (!*op->name || op->op == GGML_OP_MUL_MAT || op->op == GGML_OP_MUL_MAT_ID) &&
            strstr(op->src[i]->name, ".weight"))
            return op->src[i]->name;
    return op->name;
}

// ggml aborts if a device declines to write to a tensor that it holds, such as a KV cache.
static bool writes_to_ours(const struct ggml_tensor *op) {
    ggml_backend_buffer_t buffer = op->view_src ? op->view_src->buffer : NULL;
    return buffer && buffer->buft == &the_device.buffer_type &&
           buffer->usage != GGML_BACKEND_BUFFER_USAGE_COMPUTE;
}

// For sequences that share a cache, llama.cpp offers attention over a list of its rows. If that is
// refused it masks the whole cache, which costs no more here, and nothing goes to the CPU.
static bool is_an_offer(const struct ggml_tensor *op) {
    return op->op == GGML_OP_FLASH_ATTN_EXT && op->src[5];
}

// An op that must not go to the CPU is claimed, so that the graph which holds it fails and names
// it.
static bool device_supports_op(ggml_backend_dev_t dev, const struct ggml_tensor *op) {
    hl_error reason;
    if (is_an_offer(op))
        return false;
    if (the_device.strict || writes_to_ours(op) ||
        hl_ggml_check(the_device.options, op, &reason) == HL_OK)
        return true;
    hl_report_declined(the_device.backend, name_for_report(op), ggml_op_desc(op), reason.message);
    return false;
}

static bool device_supports_buffer_type(ggml_backend_dev_t dev, ggml_backend_buffer_type_t type) {
    return type == &the_device.buffer_type;
}

static const char *registry_name(ggml_backend_reg_t reg) {
    return "Hexlift";
}

static size_t registry_device_count(ggml_backend_reg_t reg) {
    return 1;
}

static ggml_backend_dev_t registry_device(ggml_backend_reg_t reg, size_t index) {
    return &the_device.device;
}

static bool is_set_to(const char *option, const char *value) {
    return strcmp(hl_options_get(the_device.options, option), value) == 0;
}

// QNN compiles the model for each size of batch and of context, and holds the weights once for
// each. So it runs only where it is asked for.
static hl_status load_options(hl_error *err) {
    const hl_status status = hl_options_load(the_device.options, NULL, err);
    the_device.strict = is_set_to("strict", "true");
    the_device.op_by_op = is_set_to("route", "qnn") && is_set_to("qnn_graph", "op");
    return status == HL_OK && is_set_to("route", "auto")
               ? hl_options_set(the_device.options, "route", "hvx", err)
               : status;
}

static void open_backend(void) {
    hl_error err;
    hl_status status = hl_options_create(&the_device.options, &err);
    if (status == HL_OK)
        status = load_options(&err);
    if (status == HL_OK)
        status = hl_backend_create(the_device.options, &the_device.backend, &err);
    if (status != HL_OK)
        hl_ggml_complain("%s\nhexlift: %s", err.message,
                         the_device.strict ? "strict is set, so nothing will run"
                                           : "the NPU is not in use");
}

// ggml keeps its version between releases, while ops come and go. A shift shows in all later ones,
// and these are in ascending order so as not to read past the end of the host's names.
static bool has_same_ops(void) {
    return strcmp(ggml_op_name(GGML_OP_MUL_MAT), "MUL_MAT") == 0 &&
           strcmp(ggml_op_name(GGML_OP_ROPE), "ROPE") == 0 &&
           strcmp(ggml_op_name(GGML_OP_FLASH_ATTN_EXT), "FLASH_ATTN_EXT") == 0 &&
           strcmp(ggml_op_name(GGML_OP_UNARY), "UNARY") == 0 &&
           strcmp(ggml_op_name(GGML_OP_GLU), "GLU") == 0;
}

static ggml_backend_reg_t start(void) {
    open_backend();
    registry = (struct ggml_backend_reg){
        .api_version = GGML_BACKEND_API_VERSION,
        .iface = {.get_name = registry_name,
                  .get_device_count = registry_device_count,
                  .get_device = registry_device},
    };
    the_device.device = (struct ggml_backend_device){
        .iface =
            {
                .get_name = device_name,
                .get_description = device_description,
                .get_memory = device_memory,
                .get_type = device_type,
                .get_props = device_properties,
                .init_backend = device_start,
                .get_buffer_type = device_buffer_type,
                .supports_op = device_supports_op,
                .supports_buft = device_supports_buffer_type,
            },
        .reg = &registry,
    };
    the_device.buffer_type = (struct ggml_backend_buffer_type){hl_ggml_buffer_type_interface,
                                                               &the_device.device, &the_device};
    return the_device.backend || the_device.strict ? &registry : NULL;
}

const hl_ggml_build HL_GGML_BUILD = {HL_GGML_VERSION, has_same_ops, start};
