// Building a graph: an ordered list of nodes over values with static shapes.
//
// Errors are sticky. After a call has failed, it and all later calls return HL_NO_VALUE, so a
// caller may build a whole graph and then ask hl_graph_status once.
//
// Axes are listed outermost first. Where operands "broadcast", they have the same rank, and an axis
// of size 1 is repeated. Arithmetic takes any type but the integers, and gives HL_F32.
#ifndef HEXLIFT_GRAPH_H
#define HEXLIFT_GRAPH_H

#include <stdbool.h>
#include <stdint.h>

#include "hexlift/error.h"

enum { HL_MAX_RANK = 8 };

typedef enum hl_type {
    HL_F32 = 0,
    HL_F16 = 1,
    HL_I32 = 2,
    HL_I64 = 3,
    // Blocks of 32 elements along the last axis, each with a float16 scale, laid out as in GGUF.
    HL_Q4_0 = 4,
    HL_Q8_0 = 5,
} hl_type;

typedef struct hl_shape {
    hl_type type;
    uint32_t rank;             // 1 or more.
    int64_t dims[HL_MAX_RANK]; // Each 1 or more.
} hl_shape;

// Such as "q4_0". Returns NULL past the last type.
HL_API const char *hl_type_name(hl_type type);
// The size of a dense tensor, or 0 if the shape is not valid.
HL_API uint64_t hl_shape_bytes(const hl_shape *shape);

typedef struct hl_buffer hl_buffer;

// A tensor in a buffer. Its offset and strides are multiples of an element's size, or of 2 for
// blocks.
typedef struct hl_memory {
    hl_buffer *buffer; // May be NULL in a graph that is only checked, and never planned.
    uint64_t offset;
    hl_shape shape;
    int64_t
        strides[HL_MAX_RANK]; // In bytes, 0 or more. The last steps over a block, if there are any.
} hl_memory;

HL_API hl_memory hl_dense_memory(hl_buffer *buffer, uint64_t offset, const hl_shape *shape);

typedef struct hl_graph hl_graph;
typedef uint32_t hl_value;
#define HL_NO_VALUE UINT32_MAX // Also stands for an optional operand that is left out.

HL_API hl_status hl_graph_create(hl_graph **out_graph, hl_error *err);
HL_API void hl_graph_destroy(hl_graph *graph); // Accepts NULL.
HL_API hl_status hl_graph_status(const hl_graph *graph, hl_error *err);

// The nodes from here on stand for this node of the caller's model, in reports and errors.
HL_API void hl_graph_origin(hl_graph *graph, const char *name, const char *op);

// Valid until the graph next changes. NULL for HL_NO_VALUE.
HL_API const hl_shape *hl_graph_shape(const hl_graph *graph, hl_value value);

// --- Memory. Loads and stores take effect in the order in which they were added. ---

// Copies dense `data` into the graph. Weights belong in a buffer, where plans share them.
HL_API hl_value hl_graph_constant(hl_graph *graph, const hl_shape *shape, const void *data);

HL_API hl_value hl_graph_load(hl_graph *graph, const hl_memory *memory);

// The same, for dense weights of matrix multiplications that seldom change. The caller has kept
// hl_weights_bytes free for them, at a multiple of HL_WEIGHTS_ALIGNMENT, and the route may repack
// them in place. They then read back as the values that the route uses: float16 weights, and the
// scales of blocks, are rounded to 14 and 15 bits below the largest of their row.
HL_API hl_value hl_graph_load_weights(hl_graph *graph, const hl_memory *memory);

enum { HL_WEIGHTS_ALIGNMENT = 128 };
HL_API uint64_t hl_weights_bytes(const hl_shape *shape);

// Converts x as hl_graph_cast would, and stores it. The dims are equal.
HL_API void hl_graph_store(hl_graph *graph, const hl_memory *memory, hl_value x);

// table[..., indices[..., i], :] = x[..., i, :], converting. `indices` broadcasts to x less its
// last axis. An index out of range fails the run. If two are equal, either row may win.
HL_API void hl_graph_store_rows(hl_graph *graph, const hl_memory *table, hl_value x,
                                hl_value indices);

// --- Moving data ---

// y[i, j, ...] is element offset + i * strides[0] + j * strides[1] + ... of x, counted as if x were
// dense: any slice, transposition or repetition. x has no blocks.
HL_API hl_value hl_graph_view(hl_graph *graph, hl_value x, uint32_t rank, const int64_t *dims,
                              const int64_t *strides, int64_t offset);
HL_API hl_value hl_graph_reshape(hl_graph *graph, hl_value x, uint32_t rank, const int64_t *dims);

// Rounds to nearest. Nothing is converted to an integer type.
HL_API hl_value hl_graph_cast(hl_graph *graph, hl_value x, hl_type type);

// y[..., i, :] = table[..., indices[..., i], :], in the table's type. The table's leading axes
// broadcast to those of `indices`. An index out of range fails the run.
HL_API hl_value hl_graph_gather_rows(hl_graph *graph, hl_value table, hl_value indices);

// --- Arithmetic ---

typedef enum hl_unary { HL_SILU = 0, HL_SIN = 1, HL_COS = 2 } hl_unary;
HL_API hl_value hl_graph_unary(hl_graph *graph, hl_unary kind, hl_value x);

// HL_SWIGLU is silu(a) * b. The operands broadcast to each other.
typedef enum hl_binary { HL_ADD = 0, HL_SUB = 1, HL_MUL = 2, HL_DIV = 3, HL_SWIGLU = 4 } hl_binary;
HL_API hl_value hl_graph_binary(hl_graph *graph, hl_binary kind, hl_value a, hl_value b);

// x / sqrt(mean(x^2) + epsilon), over the last axis.
HL_API hl_value hl_graph_rms_norm(hl_graph *graph, hl_value x, float epsilon);

// softmax(x * scale + mask), over the last axis. The optional mask broadcasts to x, and where it is
// minus infinity, x is ignored.
HL_API hl_value hl_graph_softmax(hl_graph *graph, hl_value x, hl_value mask, float scale);

// Rotates `width` elements of the last axis from `first` on, where `width` is the even last axis of
// `cos` and `sin`: y[first + i] = x[first + i] * cos[i] + x[first + partner(i)] * sin[i].
// The tables have one shape, whose other axes broadcast to x.
typedef enum hl_rope_pairs {
    HL_ROPE_ADJACENT = 0, // partner(i) = i ^ 1
    HL_ROPE_HALVES = 1,   // partner(i) = (i + width / 2) % width
} hl_rope_pairs;
HL_API hl_value hl_graph_rope(hl_graph *graph, hl_rope_pairs pairs, hl_value x, hl_value cos,
                              hl_value sin, int64_t first);

// y[..., m, n] = the sum over k of x[..., m, k] * w[..., n, k]. Each leading axis of w divides that
// of x, and neighbouring matrices of x share one of w.
HL_API hl_value hl_graph_matmul(hl_graph *graph, hl_value x, hl_value w);

// softmax(q * k * scale + mask) * v, where q is [batch, head, token, channel], k and v are
// [batch, head, key, channel], shared as in hl_graph_matmul, and the optional mask broadcasts to
// [batch, head, token, key]. The result is [batch, token, head, channel]. A key whose mask is minus
// infinity is ignored, and a token with no other key gives zeros.
HL_API hl_value hl_graph_attention(hl_graph *graph, hl_value q, hl_value k, hl_value v,
                                   hl_value mask, float scale);

// Whether the route of this name takes every node. If not, HL_UNSUPPORTED, and `err` says what
// would help. It needs no device.
HL_API hl_status hl_route_accepts(const char *route, const hl_graph *graph, hl_error *err);

#endif
