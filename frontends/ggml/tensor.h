// ggml's tensors in hexlift's terms. Each has rank 4 there, with its axes in the opposite order.
#ifndef HL_GGML_TENSOR_H
#define HL_GGML_TENSOR_H

#include "frontends/ggml/versions.h"
#include "hexlift/hexlift.h"

// Buffers are not host memory, so ggml's addresses are this plus an offset, and never followed.
#define HL_GGML_BASE ((uintptr_t)4096)

// Returns false for a type that hexlift does not have.
static inline bool hl_ggml_shape(const struct ggml_tensor *t, hl_shape *out_shape) {
    static const enum ggml_type types[] = {
        [HL_F32] = GGML_TYPE_F32, [HL_F16] = GGML_TYPE_F16,   [HL_I32] = GGML_TYPE_I32,
        [HL_I64] = GGML_TYPE_I64, [HL_Q4_0] = GGML_TYPE_Q4_0, [HL_Q8_0] = GGML_TYPE_Q8_0,
    };
    for (size_t i = 0; i < sizeof types / sizeof *types; i++) {
        *out_shape = (hl_shape){(hl_type)i, 4, {t->ne[3], t->ne[2], t->ne[1], t->ne[0]}};
        if (types[i] == t->type)
            return true;
    }
    return false;
}

// The tensor that owns the memory.
static inline const struct ggml_tensor *hl_ggml_root(const struct ggml_tensor *t) {
    return t->view_src ? t->view_src : t;
}

static inline uint64_t hl_ggml_offset(const struct ggml_tensor *t) {
    return (uintptr_t)t->data - HL_GGML_BASE;
}

// Whether a tensor is given the room to be repacked as weights.
static inline bool hl_ggml_may_be_weights(const struct ggml_tensor *t) {
    return t->op == GGML_OP_NONE && !t->view_src && t->ne[1] > 1 && ggml_is_contiguous(t);
}

#endif
