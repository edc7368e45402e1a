// The ggml plugin: one device, Hexlift0, over one hexlift backend for the life of the process.
#ifndef HL_GGML_PLUGIN_H
#define HL_GGML_PLUGIN_H

#include <stdatomic.h>

#include "frontends/ggml/versions.h"
#include "hexlift/hexlift.h"

typedef struct hl_ggml_device {
    hl_backend *backend; // NULL if the NPU did not start and `strict` forbids going on without it.
    hl_options *options; // With the route that was chosen.
    bool strict;
    bool op_by_op; // Each of ggml's nodes is a plan of its own.
    struct ggml_backend_device device;
    struct ggml_backend_buffer_type buffer_type;
    atomic_size_t allocated_bytes;
    // ggml gives a copy no way to fail, so the next graph fails for it.
    atomic_bool copy_failed;
} hl_ggml_device;

extern const struct ggml_backend_buffer_type_i hl_ggml_buffer_type_interface;

ggml_backend_t hl_ggml_stream_create(hl_ggml_device *device);

#endif
