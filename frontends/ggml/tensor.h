// ggml's tensors in hexlift's terms. Each has rank 4 there, with its axes in the opposite order.
#ifndef HL_GGML_TENSOR_H
#define HL_GGML_TENSOR_H

#include "frontends/ggml/versions.h"
#include "hexlift/hexlift.h"

// Buffers are not host memory, so ggml's addresses are this plus an offset, and never followed.
#define HL_GGML_BASE ((uintptr_t)4096)

// Returns false for a type that hexlift does not have.
static inline bool hl_ggml_shape(const struct ggml_tensor *t, hl_shape *out_shape) {
#define HL_SAME_TYPE(name)          \
    {                               \
        HL_##name, GGML_TYPE_##name \
    }
    static const struct {
        hl_type ours;
        enum ggml_type theirs;
    } types[] = {
        HL_SAME_TYPE(F32),    HL_SAME_TYPE(F16),    HL_SAME_TYPE(I32),   HL_SAME_TYPE(I64),
        HL_SAME_TYPE(I16),    HL_SAME_TYPE(BF16),   HL_SAME_TYPE(Q4_0),  HL_SAME_TYPE(Q4_1),
        HL_SAME_TYPE(Q5_0),   HL_SAME_TYPE(Q5_1),   HL_SAME_TYPE(Q8_0),  HL_SAME_TYPE(Q2_K),
        HL_SAME_TYPE(Q3_K),   HL_SAME_TYPE(Q4_K),   HL_SAME_TYPE(Q5_K),  HL_SAME_TYPE(Q6_K),
        HL_SAME_TYPE(IQ4_NL), HL_SAME_TYPE(IQ4_XS), HL_SAME_TYPE(MXFP4),
    };
#undef HL_SAME_TYPE
    *out_shape = (hl_shape){HL_F32, 4, {t->ne[3], t->ne[2], t->ne[1], t->ne[0]}};
    for (size_t i = 0; i < sizeof types / sizeof *types; i++) {
        if (types[i].theirs == t->type) {
            out_shape->type = types[i].ours;
            return true;
        }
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
