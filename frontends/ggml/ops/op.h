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

// x along `axis` at `count` places, which `source` computes from the node.
hl_value hl_ggml_pick(hl_translation *t, hl_ggml_tensor node, hl_value x, int axis, int64_t count,
                      int64_t (*source)(hl_ggml_tensor node, int axis, int64_t place));
// Gives a value the dims of a node.
hl_value hl_ggml_shaped_as(hl_translation *t, hl_value x, hl_ggml_tensor node);
// Declines an op that no language model needs, if composing it takes a temporary of this many
// floats.
bool hl_ggml_affords(hl_translation *t, int64_t elements);

static inline hl_value hl_ggml_times(hl_translation *t, hl_value x, float factor) {
    return factor == 1 ? x : hl_graph_binary(t->graph, HL_MUL, x, hl_ggml_scalar(t, factor));
}

static inline hl_value hl_ggml_plus(hl_translation *t, hl_value x, float term) {
    return term == 0 ? x : hl_graph_binary(t->graph, HL_ADD, x, hl_ggml_scalar(t, term));
}

// As hl_ggml_op, for one op. table.c says which.
typedef hl_value hl_ggml_translator(hl_translation *t, hl_ggml_tensor node);

// attention.c
hl_ggml_translator hl_ggml_softmax, hl_ggml_attention;

// products.c
hl_ggml_translator hl_ggml_matmul, hl_ggml_matmul_experts;

// elementwise.c
hl_ggml_translator hl_ggml_binary, hl_ggml_function, hl_ggml_unary, hl_ggml_glu, hl_ggml_add_id;

// lines.c
hl_ggml_translator hl_ggml_rms_norm, hl_ggml_norm, hl_ggml_l2_norm, hl_ggml_group_norm, hl_ggml_sum,
    hl_ggml_reduce_rows, hl_ggml_cumsum, hl_ggml_argmax, hl_ggml_argsort, hl_ggml_top_k;

// move.c
hl_ggml_translator hl_ggml_copy, hl_ggml_get_rows, hl_ggml_set_rows, hl_ggml_set, hl_ggml_concat,
    hl_ggml_repeat, hl_ggml_pad, hl_ggml_pad_reflect, hl_ggml_roll;

// generate.c
hl_ggml_translator hl_ggml_fill, hl_ggml_arange, hl_ggml_tri, hl_ggml_diag,
    hl_ggml_timestep_embedding;

// windows.c
hl_ggml_translator hl_ggml_im2col, hl_ggml_im2col_3d, hl_ggml_pool_1d, hl_ggml_pool_2d,
    hl_ggml_conv_2d, hl_ggml_conv_3d, hl_ggml_conv_depthwise;

// upscale.c
hl_ggml_translator hl_ggml_upscale;

// recurrent.c
hl_ggml_translator hl_ggml_ssm_conv, hl_ggml_gated_delta_net;

// rope.c
hl_ggml_translator hl_ggml_rope;

#endif
