// ggml's headers, with all that differs between its releases. Include them through this file only.
//
// survey.cmake writes ggml_release.h. It defines HL_LACKS_x if this file asks for it and ggml has
// no x. It also gives a number to each op and type that this ggml lacks, so other files can name
// all of the pinned release's.
#ifndef HL_GGML_VERSIONS_H
#define HL_GGML_VERSIONS_H

#include "ggml-backend-impl.h"
#include "ggml-impl.h"
#include "ggml_release.h"

// Without these, no node demands any precision of its operands.
#ifdef HL_LACKS_GGML_PREC_UNDEFINED
#define GGML_PREC_UNDEFINED 0
#endif
#ifdef HL_LACKS_GGML_PREC_BF16
#define GGML_PREC_BF16 15
#endif
#ifdef HL_LACKS_GGML_PREC_Q8
#define GGML_PREC_Q8 30
#endif

// Modes of ops, which no node of a release that lacks them has. The first was a plain 0.
#ifndef GGML_ROPE_TYPE_NORMAL
#define GGML_ROPE_TYPE_NORMAL 0
#endif
#ifndef GGML_ROPE_TYPE_IMROPE
#define GGML_ROPE_TYPE_IMROPE 40
#endif
#ifdef HL_LACKS_GGML_SCALE_MODE_BICUBIC
#define GGML_SCALE_MODE_BICUBIC 2
#endif
#ifdef HL_LACKS_GGML_SCALE_FLAG_ANTIALIAS
#define GGML_SCALE_FLAG_ANTIALIAS (1 << 9)
#endif
#ifdef HL_LACKS_GGML_TRI_TYPE_UPPER
enum {
    GGML_TRI_TYPE_UPPER_DIAG,
    GGML_TRI_TYPE_UPPER,
    GGML_TRI_TYPE_LOWER_DIAG,
    GGML_TRI_TYPE_LOWER
};
#endif

// Without this, llama.cpp maps a model's file for any device.
static inline void hl_ggml_allow_mmap(struct ggml_backend_dev_caps *caps) {
#ifndef HL_LACKS_mmap_support
    caps->mmap_support = true;
#endif
}

// Whether a node is in a branch of its graph that is to run.
static inline bool hl_ggml_is_selected(const struct ggml_tensor *node) {
#ifdef HL_LACKS_GGML_TENSOR_FLAG_COMPUTE
    return true;
#else
    return node->flags & GGML_TENSOR_FLAG_COMPUTE;
#endif
}

#ifdef HL_LACKS_ggml_op_is_empty
static inline bool ggml_op_is_empty(enum ggml_op op) {
    return op == GGML_OP_NONE || op == GGML_OP_RESHAPE || op == GGML_OP_VIEW ||
           op == GGML_OP_PERMUTE || op == GGML_OP_TRANSPOSE;
}
#endif

// No count is negative, so every result is stored.
#ifdef HL_LACKS_ggml_node_get_use_count
#define ggml_node_get_use_count(cgraph, node) (-1)
#endif

// The scheduler gives each of its splits an id, which lasts while that is unchanged. Else it is 0.
static inline uint64_t hl_ggml_graph_id(const struct ggml_cgraph *cgraph) {
#ifdef HL_LACKS_uid
    return 0;
#else
    return cgraph->uid;
#endif
}

// One node of a graph, as a graph with no id.
static inline struct ggml_cgraph hl_ggml_graph_of_node(const struct ggml_cgraph *cgraph, int node) {
    struct ggml_cgraph slice = *cgraph;
    slice.nodes += node;
    slice.n_nodes = 1;
#ifndef HL_LACKS_uid
    slice.uid = 0;
#endif
    return slice;
}

#endif
