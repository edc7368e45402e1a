// The dispatch library: each DISPATCH_OP of a model runs one graph of a bundle.
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "frontends/litert/support.h"
#include "hexlift/bundle.h"

// It holds nothing: if a model fails to load, LiteRT destroys its device before its calls.
struct lr_device {
    char unused;
};

typedef struct port {
    hl_shape shape;
    LiteRtBuffer *buffer; // NULL until one is attached.
} port;

struct lr_call {
    const lr_runtime_services *services;
    hl_backend *backend; // Shared with all calls that have the same options.
    hl_runner *runner;
    size_t input_count, count;
    void **data;
    port ports[]; // The inputs, and then the outputs.
};

// --- The library and its devices ---

static lr_status initialize(const lr_runtime_services *services, void *environment, void *options) {
    return lr_check_table(&services->header, sizeof *services);
}

static lr_status maker(const char **out_name) {
    *out_name = LR_MAKER;
    return LR_OK;
}

static lr_status release(const char **out_release) {
    *out_release = hl_version();
    return LR_OK;
}

static lr_status capabilities(int *out_capabilities) {
    *out_capabilities = LR_CAN_RUN;
    return LR_OK;
}

// The tables have versions of their own, which have been checked.
static lr_status check(lr_version version, void *environment, void *options) {
    return LR_OK;
}

static lr_status create_device(const lr_runtime_services *services, void *options,
                               lr_device **out_device) {
    static lr_device device;
    *out_device = &device;
    return LR_OK;
}

static lr_status destroy_device(lr_device *device) {
    return LR_OK;
}

// --- Calls ---

static lr_status destroy_call(lr_call *call) {
    if (call) {
        hl_runner_destroy(call->runner);
        hl_backend_destroy(call->backend);
        free((void *)call->data);
    }
    free(call);
    return LR_OK;
}

// LiteRT checks that the code lies within a file, but not that it does within a model in memory.
// A write from an address that is not mapped fails, where a read would end the app.
static bool is_readable(const lr_code *code) {
    enum { PAGE_BYTES = 4096 };
    int ends[2];
    if (code->fd >= 0 || pipe2(ends, O_CLOEXEC) != 0)
        return true;
    const uint8_t *start = code->base + code->offset;
    uint8_t byte;
    bool readable = code->bytes == 0 || write(ends[1], start + code->bytes - 1, 1) == 1;
    for (size_t at = 0; readable && at < code->bytes; at += PAGE_BYTES)
        readable = write(ends[1], start + at, 1) == 1 && read(ends[0], &byte, 1) == 1;
    close(ends[0]);
    close(ends[1]);
    return readable;
}

static hl_status read_bundle(int kind, const lr_code *code, const char *name,
                             hl_bundle **out_bundle, hl_error *err) {
    static const char signature[] = HL_BUNDLE_SIGNATURE;
    if (!is_readable(code))
        return fe_error(err, HL_INVALID, "the model is cut short; copy or compile it again");
    if (kind != LR_CODE_IS_MODEL || code->bytes < sizeof signature ||
        memcmp(code->base + code->offset, signature, sizeof signature - 1) != 0)
        return fe_error(err, HL_INVALID,
                        "'%.200s' is not in a bundle, so the model is damaged, or was compiled for "
                        "another vendor's library; give hexlift the model that it was made from",
                        name);
    return hl_bundle_decode_named(code->base + code->offset, code->bytes, name, out_bundle, err);
}

static hl_status take_ports(lr_call *call, const hl_bundle *bundle, hl_error *err) {
    const size_t inputs = call->input_count, outputs = call->count - inputs;
    bool fits = !hl_bundle_input(bundle, inputs) && !hl_bundle_output(bundle, outputs);
    for (size_t i = 0; fits && i < call->count; i++) {
        const hl_port *p =
            i < inputs ? hl_bundle_input(bundle, i) : hl_bundle_output(bundle, i - inputs);
        fits = p != NULL;
        if (fits)
            call->ports[i].shape = p->shape;
    }
    return fits ? HL_OK
                : fe_error(err, HL_INVALID,
                           "a DISPATCH_OP has %zu inputs and %zu outputs, and its bundle does not; "
                           "compile the model again",
                           inputs, outputs);
}

static hl_status start(lr_call *call, hl_error *err) {
    hl_options *options;
    hl_status status = lr_load_options(&options, err);
    if (status == HL_OK)
        status = hl_backend_share(options, &call->backend, err);
    hl_options_destroy(options);
    return status;
}

static hl_status prepare(lr_call *call, const hl_bundle *bundle, hl_error *err) {
    call->data = (void **)calloc(call->count, sizeof *call->data);
    if (!call->data)
        return fe_no_memory(err);
    FE_TRY(take_ports(call, bundle, err));
    FE_TRY(start(call, err));
    return hl_runner_create(call->backend, bundle, &call->runner, err);
}

static lr_status create_call(const lr_runtime_services *services, lr_device *device, int kind,
                             const lr_code *code, const char *name, int inputs, int outputs,
                             lr_call **out_call) {
    const size_t count = (size_t)inputs + (size_t)outputs;
    lr_call *call = calloc(1, sizeof *call + count * sizeof *call->ports);
    if (!call)
        return LR_NO_MEMORY;
    *call = (lr_call){.services = services, .input_count = (size_t)inputs, .count = count};
    hl_error err;
    hl_bundle *bundle = NULL;
    hl_status status = read_bundle(kind, code, name, &bundle, &err);
    if (status == HL_OK)
        status = prepare(call, bundle, &err);
    hl_bundle_destroy(bundle);
    *out_call = status == HL_OK ? call : NULL;
    if (status != HL_OK)
        destroy_call(call);
    return lr_tell(status, &err);
}

// --- Buffers. A handle is the buffer's address. ---

static hl_status check_type(const port *p, const lr_tensor_type *type, hl_error *err) {
    hl_type held;
    bool fits = lr_held_type(type->element, &held) && held == p->shape.type &&
                fe_max(type->rank, 1) == p->shape.rank;
    for (unsigned axis = 0; fits && axis < type->rank; axis++)
        fits = (type->dims[axis] < 0 ? 1 : type->dims[axis]) == p->shape.dims[axis];
    return fits ? HL_OK
                : fe_error(
                      err, HL_INVALID,
                      "a tensor does not have the type and sizes that the model was compiled "
                      "for, in which open sizes are 1; export it with the sizes that it runs at");
}

static lr_status requirements(const lr_call *call, const port *p, const lr_tensor_type *type,
                              LiteRtRequirements **out_requirements) {
    hl_error err;
    const hl_status status = check_type(p, type, &err);
    if (status != HL_OK)
        return lr_tell(status, &err);
    return call->services->create_requirements(1, &(int){LR_HOST_MEMORY}, hl_shape_bytes(&p->shape),
                                               0, NULL, out_requirements);
}

static lr_status input_requirements(lr_call *call, int index, const lr_tensor_type *type,
                                    LiteRtRequirements **out_requirements) {
    return requirements(call, &call->ports[index], type, out_requirements);
}

static lr_status output_requirements(lr_call *call, int index, const lr_tensor_type *type,
                                     LiteRtRequirements **out_requirements) {
    return requirements(call, &call->ports[call->input_count + (size_t)index], type,
                        out_requirements);
}

static lr_status register_buffer(lr_device *device, LiteRtBuffer *buffer, uint64_t *out_handle) {
    *out_handle = (uintptr_t)buffer;
    return LR_OK;
}

static lr_status unregister_buffer(lr_device *device, uint64_t handle) {
    return LR_OK;
}

static lr_status attach_input(lr_call *call, int index, uint64_t handle) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    call->ports[index].buffer = (LiteRtBuffer *)(uintptr_t)handle;
    return LR_OK;
}

static lr_status attach_output(lr_call *call, int index, uint64_t handle) {
    return attach_input(call, (int)call->input_count + index, handle);
}

// LiteRT may detach a buffer after it has attached the next.
static lr_status detach_input(lr_call *call, int index, uint64_t handle) {
    if ((uintptr_t)call->ports[index].buffer == handle)
        call->ports[index].buffer = NULL;
    return LR_OK;
}

static lr_status detach_output(lr_call *call, int index, uint64_t handle) {
    return detach_input(call, (int)call->input_count + index, handle);
}

// --- Running ---

// The buffer is not locked. Host memory needs no lock, and a second one fails: LiteRT holds the
// first for the whole run if a CPU op uses the tensor too.
static hl_status find_data(const lr_runtime_services *services, const port *p, void **out_data,
                           hl_error *err) {
    lr_tensor_type type;
    size_t bytes, offset;
    if (!p->buffer || services->host_memory(p->buffer, out_data) != LR_OK)
        return fe_error(
            err, HL_INVALID,
            "a tensor is not in host memory; let the compiled model create its buffers");
    LR_ASK(services->buffer_type(p->buffer, &type), err);
    LR_ASK(services->buffer_bytes(p->buffer, &bytes), err);
    LR_ASK(services->buffer_offset(p->buffer, &offset), err);
    FE_TRY(check_type(p, &type, err));
    if (offset > bytes || bytes - offset < hl_shape_bytes(&p->shape))
        return fe_error(err, HL_INVALID,
                        "a buffer is too small for its tensor; let the compiled model create it");
    *out_data = (uint8_t *)*out_data + offset;
    return HL_OK;
}

static hl_status run(lr_call *call, hl_error *err) {
    for (size_t i = 0; i < call->count; i++)
        FE_TRY(find_data(call->services, &call->ports[i], &call->data[i], err));
    return hl_runner_run(call->runner, (const void *const *)call->data,
                         call->data + call->input_count, err);
}

static lr_status invoke(lr_call *call) {
    hl_error err;
    return lr_tell(run(call, &err), &err);
}

lr_status LiteRtDispatchQueryInterface(int id, lr_version runtime,
                                       const lr_dispatch_interface **out_table) {
    static const lr_dispatch_interface table = {
        .header = {.bytes = sizeof table, .major = LR_ABI_MAJOR},
        .initialize = initialize,
        .maker = maker,
        .release = release,
        .capabilities = capabilities,
        .create_device = create_device,
        .destroy_device = destroy_device,
        .input_requirements = input_requirements,
        .output_requirements = output_requirements,
        .register_buffer = register_buffer,
        .unregister_buffer = unregister_buffer,
        .create_call = create_call,
        .destroy_call = destroy_call,
        .attach_input = attach_input,
        .attach_output = attach_output,
        .detach_input = detach_input,
        .detach_output = detach_output,
        .invoke = invoke,
        .check = check,
    };
    const lr_status status = lr_check_query(id, runtime);
    *out_table = status == LR_OK ? &table : NULL;
    return status;
}
