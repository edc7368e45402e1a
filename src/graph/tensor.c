#include "src/graph/tensor.h"

#include <stdlib.h>
#include <string.h>

#include "src/base/array.h"
#include "src/base/error.h"
#include "src/base/hash.h"
#include "src/graph/shape.h"

hl_tensor *hl_tensor_allocate(const hl_shape *shape) {
    const uint64_t bytes = hl_shape_bytes(shape);
    hl_tensor *tensor = bytes < SIZE_MAX / 2 ? calloc(1, sizeof *tensor + bytes) : NULL;
    if (tensor) {
        atomic_init(&tensor->references, 1);
        tensor->shape = *shape;
        tensor->bytes = bytes;
    }
    return tensor;
}

void hl_tensor_seal(hl_tensor *tensor) {
    tensor->hash = hl_hash(0, tensor->data, tensor->bytes);
}

hl_status hl_tensor_create(const hl_shape *shape, const void *data, hl_tensor **out_tensor,
                           hl_error *err) {
    *out_tensor = NULL;
    HL_TRY(hl_shape_check(shape, err));
    hl_tensor *tensor = hl_tensor_allocate(shape);
    if (!tensor)
        return hl_fail_memory(err);
    hl_prepare_pages(tensor->data, tensor->bytes);
    memcpy(tensor->data, data, tensor->bytes);
    hl_tensor_seal(tensor);
    *out_tensor = tensor;
    return HL_OK;
}

hl_tensor *hl_tensor_retain(hl_tensor *tensor) {
    if (tensor)
        atomic_fetch_add(&tensor->references, 1);
    return tensor;
}

void hl_tensor_destroy(hl_tensor *tensor) {
    if (tensor && atomic_fetch_sub(&tensor->references, 1) == 1)
        free(tensor);
}

bool hl_tensor_equal(const hl_tensor *a, const hl_tensor *b) {
    return a == b ||
           (a && b && a->hash == b->hash && a->shape.type == b->shape.type &&
            hl_same_dims(&a->shape, &b->shape) && memcmp(a->data, b->data, a->bytes) == 0);
}
