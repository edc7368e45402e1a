#include "frontends/ggml/growing.h"

#include <math.h>

#include "frontends/ggml/translate.h"

enum {
    KEY_STEP = 512, // A new plan is made each time that the cache has grown by this much.
    MOST_KEYS = 8192,
    MOST_TOKENS = 8, // One for each of whisper.cpp's decoders. Longer batches rarely repeat.
    MASK = 3,        // Among attention's operands.
};

static int64_t least(int64_t a, int64_t b) {
    return a < b ? a : b;
}

// How many rows a view may have before it leaves the tensor that holds the cache.
static int64_t rows_in_reach(const struct ggml_tensor *view) {
    const struct ggml_tensor *root = hl_ggml_root(view);
    if (root->op != GGML_OP_NONE || view->nb[1] == 0)
        return 0;
    const size_t spare = ggml_nbytes(root) - view->view_offs - ggml_nbytes(view);
    return view->ne[1] + (int64_t)(spare / view->nb[1]);
}

// The same for one operand of `user`, or 0 if that is not the mask of plain attention.
static int64_t keys_in_reach(const struct ggml_tensor *user, int operand) {
    if (user->op != GGML_OP_FLASH_ATTN_EXT || operand != MASK ||
        user->src[1]->ne[1] != user->src[MASK]->ne[0] || user->src[MASK + 2])
        return 0;
    return least(rows_in_reach(user->src[1]), rows_in_reach(user->src[2]));
}

int64_t hl_ggml_planned_keys(const struct ggml_cgraph *cgraph, const struct ggml_tensor *node) {
    const struct ggml_tensor *mask = node->src[0];
    if (node->op != GGML_OP_CPY || node->type != GGML_TYPE_F16 || mask->type != GGML_TYPE_F32 ||
        mask->op != GGML_OP_NONE || mask->view_src || !ggml_is_contiguous(mask) ||
        !ggml_are_same_shape(node, mask) || !ggml_is_matrix(mask) || mask->ne[1] > MOST_TOKENS ||
        !mask->buffer || mask->buffer->usage != GGML_BACKEND_BUFFER_USAGE_COMPUTE)
        return 0;
    const int64_t used = mask->ne[0];
    int64_t keys = least((used + KEY_STEP - 1) / KEY_STEP * KEY_STEP, MOST_KEYS);
    bool is_read = false;
    for (int i = 0; i < cgraph->n_nodes; i++) {
        for (int j = 0; cgraph->nodes[i] != node && j < GGML_MAX_SRC; j++) {
            if (cgraph->nodes[i]->src[j] == node) {
                keys = least(keys, keys_in_reach(cgraph->nodes[i], j));
                is_read = true;
            }
        }
    }
    const uint64_t end = hl_ggml_offset(mask) + ggml_nbytes(mask) +
                         (uint64_t)(keys > used ? keys - used : 0) * sizeof(float);
    return is_read && keys >= used && end <= mask->buffer->size ? keys : 0;
}

// A byte for each of `keys`, which is 1 for the first `used`.
static hl_value keys_in_use(hl_translation *t, int64_t keys, int64_t used) {
    hl_ggml_ramp *ramp = t->ramp;
    if (!ramp->buffer && t->status == HL_OK) {
        t->status = hl_buffer_create(ramp->backend, (uint64_t)2 * MOST_KEYS, &ramp->buffer, t->err);
        if (t->status != HL_OK)
            return HL_NO_VALUE;
        t->status = hl_buffer_fill(ramp->buffer, 0, 1, MOST_KEYS, t->err);
        if (t->status != HL_OK) {
            hl_buffer_destroy(ramp->buffer);
            ramp->buffer = NULL;
        }
    }
    const hl_memory memory = hl_dense_memory(ramp->buffer, (uint64_t)(MOST_KEYS - used),
                                             &(hl_shape){HL_U8, 4, {1, 1, 1, keys}});
    return hl_graph_load(t->graph, &memory);
}

// The rows' stride changes too, so each is a load of its own, which runs on into what follows it.
hl_value hl_ggml_padded_mask(hl_translation *t, const struct ggml_tensor *node, int64_t keys) {
    const struct ggml_tensor *mask = node->src[0];
    const hl_memory whole = hl_ggml_memory(t, mask);
    hl_value rows[MOST_TOKENS];
    for (int64_t token = 0; token < mask->ne[1]; token++) {
        const hl_memory row =
            hl_dense_memory(whole.buffer, whole.offset + (uint64_t)token * mask->nb[1],
                            &(hl_shape){HL_F32, 4, {1, 1, 1, keys}});
        rows[token] = hl_graph_load(t->graph, &row);
    }
    const hl_value all = hl_graph_concat(t->graph, rows, (uint32_t)mask->ne[1], 2);
    const hl_value in_use = keys_in_use(t, keys, mask->ne[0]);
    return hl_graph_select(t->graph, in_use, all, hl_graph_scalar(t->graph, HL_F32, 4, -INFINITY));
}

hl_value hl_ggml_padded_cache(hl_translation *t, const struct ggml_tensor *cache, int64_t keys) {
    hl_memory memory = hl_ggml_memory(t, cache);
    memory.shape.dims[2] = keys;
    return hl_graph_load(t->graph, &memory);
}
