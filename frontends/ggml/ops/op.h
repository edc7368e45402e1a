// ggml's ops, composed from hexlift's. Every value has rank 4, so ggml's axis i is our axis 3 - i.
#ifndef HL_GGML_OP_H
#define HL_GGML_OP_H

#include "frontends/ggml/translation.h"

typedef const struct ggml_tensor *hl_ggml_tensor;

enum { RANK = GGML_MAX_DIMS };

hl_value hl_ggml_no_kernel(hl_translation *t);

// Valid even after a failure, so that a translation need not check each step.
hl_shape hl_ggml_shape_of(const hl_translation *t, hl_value value);
hl_value hl_ggml_reshape(hl_translation *t, hl_value x, int64_t d3, int64_t d2, int64_t d1,
                         int64_t d0);
hl_value hl_ggml_scalar(hl_translation *t, float value);
// A constant along one axis, whose elements `fill` computes from the node.
hl_value hl_ggml_series(hl_translation *t, hl_ggml_tensor node, int axis, int64_t count,
                        void (*fill)(hl_ggml_tensor, float *));
// `count` elements of an axis, from `first` on.
hl_value hl_ggml_slice(hl_translation *t, hl_value x, int axis, int64_t first, int64_t count);
// ggml broadcasts an axis of any size by repeating it whole; hexlift, only one of size 1.
hl_value hl_ggml_tile_to(hl_translation *t, hl_value x, const int64_t dims[RANK]);

// As hl_ggml_op, for one op. table.c says which.
typedef hl_value hl_ggml_translator(hl_translation *t, hl_ggml_tensor node);

// attention.c
hl_ggml_translator hl_ggml_softmax, hl_ggml_attention;

// products.c
hl_ggml_translator hl_ggml_matmul, hl_ggml_matmul_experts;

// elementwise.c
hl_ggml_translator hl_ggml_add, hl_ggml_sub, hl_ggml_mul, hl_ggml_div, hl_ggml_sin, hl_ggml_cos,
    hl_ggml_scale, hl_ggml_unary, hl_ggml_glu;

// lines.c
hl_ggml_translator hl_ggml_rms_norm;

// move.c
hl_ggml_translator hl_ggml_copy, hl_ggml_get_rows, hl_ggml_set_rows;

// rope.c
hl_ggml_translator hl_ggml_rope;

#endif
