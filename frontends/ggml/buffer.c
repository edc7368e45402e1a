#include "frontends/ggml/buffer.h"

#include <pthread.h>
#include <stdlib.h>

#include "frontends/ggml/plugin.h"
#include "frontends/ggml/translate.h"

// ggml splits a model into buffers of this size. Smaller ones fit a crowded address space better.
#define PREFERRED_BUFFER_BYTES ((size_t)512 << 20)

typedef struct twin {
    struct twin *next;
    hl_buffer *memory;
    uint64_t offset, bytes; // Of the original.
} twin;

typedef struct contents {
    hl_buffer *memory;
    pthread_mutex_t lock; // Contexts on several threads share a model's weights.
    twin *twins;
    bool makes_no_twins;
} contents;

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
    contents *c = buffer->context;
    for (twin *t; (t = c->twins); free(t)) {
        c->twins = t->next;
        device_of(buffer)->allocated_bytes -= t->bytes;
        hl_buffer_destroy(t->memory);
    }
    device_of(buffer)->allocated_bytes -= buffer->size;
    hl_buffer_destroy(c->memory);
    pthread_mutex_destroy(&c->lock);
    free(c);
}

static void *buffer_base(ggml_backend_buffer_t buffer) {
    return (void *)HL_GGML_BASE; // NOLINT(performance-no-int-to-ptr)
}

hl_buffer *hl_ggml_buffer(ggml_backend_buffer_t buffer) {
    return buffer && buffer->iface.get_base == buffer_base ? ((contents *)buffer->context)->memory
                                                           : NULL;
}

// Brings a twin up to date with the original's bytes from `begin` to `end`.
static hl_status refresh(const contents *c, const twin *t, uint64_t begin, uint64_t end,
                         hl_error *err) {
    enum { PIECE_BYTES = 1 << 20 };
    begin = begin > t->offset ? begin : t->offset;
    end = end < t->offset + t->bytes ? end : t->offset + t->bytes;
    void *piece = begin < end ? malloc(PIECE_BYTES) : NULL;
    hl_status status = piece || begin >= end ? HL_OK : hl_ggml_out_of_memory(err);
    for (uint64_t at = begin; status == HL_OK && at < end; at += PIECE_BYTES) {
        const size_t bytes = end - at < PIECE_BYTES ? (size_t)(end - at) : PIECE_BYTES;
        status = hl_buffer_read(c->memory, at, piece, bytes, err);
        if (status == HL_OK)
            status = hl_buffer_write(t->memory, at - t->offset, piece, bytes, err);
    }
    free(piece);
    return status;
}

static twin *add_twin(ggml_backend_buffer_t buffer, uint64_t offset, uint64_t bytes) {
    hl_ggml_device *device = device_of(buffer);
    contents *c = buffer->context;
    hl_error err;
    twin *t = malloc(sizeof *t);
    if (!t)
        return NULL;
    *t = (twin){.next = c->twins, .offset = offset, .bytes = bytes};
    if (hl_buffer_create(device->backend, bytes, &t->memory, &err) == HL_OK &&
        refresh(c, t, offset, offset + bytes, &err) == HL_OK) {
        device->allocated_bytes += bytes;
        return c->twins = t;
    }
    hl_backend_log(device->backend, HL_LOG_WARNING,
                   "a table of embeddings will be repacked at each run, which is slow: %s",
                   err.message);
    c->makes_no_twins = true;
    hl_buffer_destroy(t->memory);
    free(t);
    return NULL;
}

static const twin *twin_of(const struct ggml_tensor *tensor) {
    const twin *t = ((const contents *)tensor->buffer->context)->twins;
    while (t && (t->offset != hl_ggml_offset(tensor) || t->bytes != ggml_nbytes(tensor)))
        t = t->next;
    return t;
}

hl_buffer *hl_ggml_twin(const struct ggml_tensor *tensor) {
    contents *c = tensor->buffer->context;
    pthread_mutex_lock(&c->lock);
    const twin *t = twin_of(tensor);
    if (!t && !c->makes_no_twins)
        t = add_twin(tensor->buffer, hl_ggml_offset(tensor), ggml_nbytes(tensor));
    pthread_mutex_unlock(&c->lock);
    return t ? t->memory : NULL;
}

bool hl_ggml_forgo_twins(const struct ggml_tensor *tensor) {
    contents *c = tensor->buffer->context;
    pthread_mutex_lock(&c->lock);
    c->makes_no_twins = true;
    const bool had_none = !twin_of(tensor);
    pthread_mutex_unlock(&c->lock);
    return had_none;
}

// Writes `data`, or if that is NULL, `value` over and over.
static void overwrite(ggml_backend_buffer_t buffer, uint64_t offset, const void *data,
                      uint8_t value, size_t bytes) {
    contents *c = buffer->context;
    hl_error err;
    pthread_mutex_lock(&c->lock);
    hl_status status = data ? hl_buffer_write(c->memory, offset, data, bytes, &err)
                            : hl_buffer_fill(c->memory, offset, value, bytes, &err);
    for (const twin *t = c->twins; status == HL_OK && t; t = t->next)
        status = refresh(c, t, offset, offset + bytes, &err);
    pthread_mutex_unlock(&c->lock);
    note(buffer, status, &err);
}

static void buffer_fill_tensor(ggml_backend_buffer_t buffer, struct ggml_tensor *tensor,
                               uint8_t value, size_t offset, size_t size) {
    overwrite(buffer, hl_ggml_offset(tensor) + offset, NULL, value, size);
}

static void buffer_set_tensor(ggml_backend_buffer_t buffer, struct ggml_tensor *tensor,
                              const void *data, size_t offset, size_t size) {
    overwrite(buffer, hl_ggml_offset(tensor) + offset, data, 0, size);
}

static void buffer_get_tensor(ggml_backend_buffer_t buffer, const struct ggml_tensor *tensor,
                              void *data, size_t offset, size_t size) {
    hl_error err;
    note(buffer,
         hl_buffer_read(hl_ggml_buffer(buffer), hl_ggml_offset(tensor) + offset, data, size, &err),
         &err);
}

static void buffer_clear(ggml_backend_buffer_t buffer, uint8_t value) {
    overwrite(buffer, 0, NULL, value, buffer->size);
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
    hl_error err;
    contents *c = device->backend ? malloc(sizeof *c) : NULL;
    if (!c)
        return NULL;
    *c = (contents){.lock = PTHREAD_MUTEX_INITIALIZER};
    if (hl_buffer_create(device->backend, size, &c->memory, &err) != HL_OK) {
        hl_backend_log(device->backend, HL_LOG_ERROR, "%s", err.message);
        free(c);
        return NULL;
    }
    device->allocated_bytes += size;
    return ggml_backend_buffer_init(type, interface, c, size);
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
