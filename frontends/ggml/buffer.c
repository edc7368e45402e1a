// ggml's buffers, each of which is one hl_buffer.
#include "frontends/ggml/plugin.h"
#include "frontends/ggml/tensor.h"

// ggml splits a model into buffers of this size. Where they take turns in the DSP's address space,
// larger ones would first be copied into pieces.
#define PREFERRED_BUFFER_BYTES ((size_t)256 << 20)

static hl_ggml_device *device_of(ggml_backend_buffer_t buffer) {
    return buffer->buft->context;
}

static void note(ggml_backend_buffer_t buffer, hl_status status, const hl_error *err) {
    if (status == HL_OK)
        return;
    hl_backend_log(device_of(buffer)->backend, HL_LOG_ERROR, "%s", err->message);
    device_of(buffer)->copy_failed = true;
}

static void buffer_free(ggml_backend_buffer_t buffer) {
    device_of(buffer)->allocated_bytes -= buffer->size;
    hl_buffer_destroy(buffer->context);
}

static void *buffer_base(ggml_backend_buffer_t buffer) {
    return (void *)HL_GGML_BASE; // NOLINT(performance-no-int-to-ptr)
}

static void buffer_fill_tensor(ggml_backend_buffer_t buffer, struct ggml_tensor *tensor,
                               uint8_t value, size_t offset, size_t size) {
    hl_error err;
    note(buffer,
         hl_buffer_fill(buffer->context, hl_ggml_offset(tensor) + offset, value, size, &err), &err);
}

static void buffer_set_tensor(ggml_backend_buffer_t buffer, struct ggml_tensor *tensor,
                              const void *data, size_t offset, size_t size) {
    hl_error err;
    note(buffer,
         hl_buffer_write(buffer->context, hl_ggml_offset(tensor) + offset, data, size, &err), &err);
}

static void buffer_get_tensor(ggml_backend_buffer_t buffer, const struct ggml_tensor *tensor,
                              void *data, size_t offset, size_t size) {
    hl_error err;
    note(buffer, hl_buffer_read(buffer->context, hl_ggml_offset(tensor) + offset, data, size, &err),
         &err);
}

static void buffer_clear(ggml_backend_buffer_t buffer, uint8_t value) {
    hl_error err;
    note(buffer, hl_buffer_fill(buffer->context, 0, value, buffer->size, &err), &err);
}

static const char *type_name(ggml_backend_buffer_type_t type) {
    return "Hexlift0";
}

static ggml_backend_buffer_t type_allocate(ggml_backend_buffer_type_t type, size_t size) {
    static const struct ggml_backend_buffer_i interface = {
        .free_buffer = buffer_free,
        .get_base = buffer_base,
        .memset_tensor = buffer_fill_tensor,
        .set_tensor = buffer_set_tensor,
        .get_tensor = buffer_get_tensor,
        .clear = buffer_clear,
    };
    hl_ggml_device *device = type->context;
    hl_buffer *buffer;
    hl_error err;
    if (!device->backend)
        return NULL;
    if (hl_buffer_create(device->backend, size, &buffer, &err) != HL_OK) {
        hl_backend_log(device->backend, HL_LOG_ERROR, "%s", err.message);
        return NULL;
    }
    device->allocated_bytes += size;
    return ggml_backend_buffer_init(type, interface, buffer, size);
}

static size_t type_alignment(ggml_backend_buffer_type_t type) {
    return HL_WEIGHTS_ALIGNMENT;
}

static size_t type_max_size(ggml_backend_buffer_type_t type) {
    return PREFERRED_BUFFER_BYTES;
}

static size_t type_tensor_size(ggml_backend_buffer_type_t type, const struct ggml_tensor *tensor) {
    hl_shape shape;
    const size_t packed = hl_ggml_may_be_weights(tensor) && hl_ggml_shape(tensor, &shape)
                              ? hl_weights_bytes(&shape)
                              : 0;
    return packed > 0 ? packed : ggml_nbytes(tensor);
}

const struct ggml_backend_buffer_type_i hl_ggml_buffer_type_interface = {
    .get_name = type_name,
    .alloc_buffer = type_allocate,
    .get_alignment = type_alignment,
    .get_max_size = type_max_size,
    .get_alloc_size = type_tensor_size,
};
