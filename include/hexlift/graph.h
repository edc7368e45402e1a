// Building a graph: an ordered list of nodes over values with static shapes.
//
// Errors are sticky. After a call has failed, it and all later calls return HL_NO_VALUE, so a
// caller may build a whole graph and then ask hl_graph_status once.
//
// Axes are listed outermost first. Where operands "broadcast", they have the same rank, and an axis
// of size 1 is repeated. Arithmetic takes floats and blocks, in any mix, and gives HL_F32. Where it
// also takes integers, they all have one type, which the result keeps, wrapping around.
#ifndef HEXLIFT_GRAPH_H
#define HEXLIFT_GRAPH_H

#include <stdbool.h>
#include <stdint.h>

#include "hexlift/error.h"
#include "hexlift/kinds.h"

enum { HL_MAX_RANK = 8 };

typedef enum hl_type {
    HL_F32 = 0,
    HL_F16 = 1,
    HL_I32 = 2,
    HL_I64 = 3,
    // Blocks of 32 elements along the last axis, each with a float16 scale, laid out as in GGUF.
    HL_Q4_0 = 4,
    HL_Q8_0 = 5,
    HL_U8 = 6, // Also truth values: 0 or 1.
    HL_I8 = 7,
    HL_U16 = 8,
    HL_I16 = 9,
    // More of GGUF's block formats. Those that end in _K, and IQ4_XS, have blocks of 256. They and
    // MXFP4 can be read and copied, but no other type can be converted to them.
    HL_Q4_1 = 10,
    HL_Q5_0 = 11,
    HL_Q5_1 = 12,
    HL_Q2_K = 13,
    HL_Q3_K = 14,
    HL_Q4_K = 15,
    HL_Q5_K = 16,
    HL_Q6_K = 17,
    HL_IQ4_NL = 18,
    HL_IQ4_XS = 19,
    HL_MXFP4 = 20,
    HL_BF16 = 21, // The upper half of a float32.
} hl_type;

typedef struct hl_shape {
    hl_type type;
    uint32_t rank;             // 1 or more.
    int64_t dims[HL_MAX_RANK]; // Each 1 or more.
} hl_shape;

// Such as "q4_0". Returns NULL past the last type.
HL_API const char *hl_type_name(hl_type type);
// The elements in a block: 32 or 256, or 1 for a type that has none. Returns 0 past the last type.
HL_API uint32_t hl_type_block_elements(hl_type type);
// The size of a dense tensor, or 0 if the shape is not valid.
HL_API uint64_t hl_shape_bytes(const hl_shape *shape);

typedef struct hl_buffer hl_buffer;

// A tensor in a buffer. Its offset and strides are multiples of an element's size, or of 2 for
// blocks other than MXFP4's.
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

// --- Constants. What depends on constants alone is computed once, when the graph is planned. ---

// Copies dense `data` into the graph.
HL_API hl_value hl_graph_constant(hl_graph *graph, const hl_shape *shape, const void *data);
// One number, converted as hl_graph_cast would, with `rank` axes of size 1.
HL_API hl_value hl_graph_scalar(hl_graph *graph, hl_type type, uint32_t rank, double number);

// A copy of dense data that never changes, which any number of graphs hold without copying it.
typedef struct hl_tensor hl_tensor;
HL_API hl_status hl_tensor_create(const hl_shape *shape, const void *data, hl_tensor **out_tensor,
                                  hl_error *err);
HL_API void hl_tensor_destroy(hl_tensor *tensor); // Graphs that use it stay valid. Accepts NULL.
HL_API hl_value hl_graph_tensor(hl_graph *graph, hl_tensor *tensor);

// Computes a value that depends on constants alone, and gives its dense data, which lasts as long
// as the graph. NULL if it depends on a load, or if the graph has failed or fails now.
HL_API const void *hl_graph_read(hl_graph *graph, hl_value value);

// --- Memory. Loads and stores take effect in the order in which they were added. ---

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

// Axis i of y is axis order[i] of x.
HL_API hl_value hl_graph_transpose(hl_graph *graph, hl_value x, const uint32_t *order);
// `count` elements along an axis, from `first` on, `step` apart. The step is 1 or more.
HL_API hl_value hl_graph_slice(hl_graph *graph, hl_value x, uint32_t axis, int64_t first,
                               int64_t count, int64_t step);
// Repeats the axes of size 1 to match `dims`.
HL_API hl_value hl_graph_expand(hl_graph *graph, hl_value x, const int64_t *dims);

// Joins 1 or more values of one type, whose other axes are equal.
HL_API hl_value hl_graph_concat(hl_graph *graph, const hl_value *values, uint32_t count,
                                uint32_t axis);
// Puts 0 or more copies of `fill`, one element of x's type and rank, around an axis.
HL_API hl_value hl_graph_pad(hl_graph *graph, hl_value x, uint32_t axis, int64_t before,
                             int64_t after, hl_value fill);

// Pads an axis with elements of its own. The examples put two before and after 1 2 3.
typedef enum hl_edge {
    HL_EDGE_REPEAT = 0,    // 1 1 1 2 3 3 3
    HL_EDGE_REFLECT = 1,   // 3 2 1 2 3 2 1
    HL_EDGE_SYMMETRIC = 2, // 2 1 1 2 3 3 2
    HL_EDGE_WRAP = 3,      // 2 3 1 2 3 1 2
} hl_edge;
HL_API hl_value hl_graph_pad_edges(hl_graph *graph, hl_value x, uint32_t axis, int64_t before,
                                   int64_t after, hl_edge kind);

// To a float or to blocks, it rounds to nearest. A float becomes an integer by rounding towards
// zero and saturating, and a NaN becomes 0. Between integers it wraps around.
HL_API hl_value hl_graph_cast(hl_graph *graph, hl_value x, hl_type type);

// x / scale, rounded to nearest with ties to even, plus `zero`, saturated to a type of 8 or 16
// bits. A NaN gives `zero`. An op between hl_graph_dequantize and this runs on integers, and may be
// one step off (two at 16 bits). The scale is a positive, normal number.
HL_API hl_value hl_graph_quantize(hl_graph *graph, hl_value x, hl_type type, float scale,
                                  int32_t zero);
// (x - zero) * scale, from 8 or 16 bits. For weights with many scales, cast, subtract and multiply:
// constant weights that are small integers times a factor per output are kept as those integers.
HL_API hl_value hl_graph_dequantize(hl_graph *graph, hl_value x, float scale, int32_t zero);

// y[..., i, :] = table[..., indices[..., i], :], in the table's type. The table's leading axes
// broadcast to those of `indices`. An index out of range fails the run.
HL_API hl_value hl_graph_gather_rows(hl_graph *graph, hl_value table, hl_value indices);

// In the next three, indices are HL_I32 or HL_I64, and one that is negative or too large fails the
// run. x has no blocks.

// y[..., i, ...] = x[..., indices[i], ...] along `axis`, where `indices` has one axis.
HL_API hl_value hl_graph_gather(hl_graph *graph, hl_value x, hl_value indices, uint32_t axis);

// y[..., i, ...] = x[..., indices[..., i, ...], ...]. The other axes of x and `indices` are equal.
HL_API hl_value hl_graph_gather_elements(hl_graph *graph, hl_value x, hl_value indices,
                                         uint32_t axis);

// A copy of x in which, in order, y[..., indices[..., i, ...], ...] is combined with
// updates[..., i, ...]. `updates` has the dims of `indices` and the type of x: HL_F32 or an
// integer.
typedef enum hl_scatter {
    HL_SCATTER_REPLACE = 0,
    HL_SCATTER_ADD = 1,
    HL_SCATTER_MUL = 2,
    HL_SCATTER_MIN = 3,
    HL_SCATTER_MAX = 4,
} hl_scatter;
HL_API hl_value hl_graph_scatter_elements(hl_graph *graph, hl_scatter kind, hl_value x,
                                          hl_value indices, hl_value updates, uint32_t axis);

// --- Arithmetic ---

HL_API hl_value hl_graph_unary(hl_graph *graph, hl_unary kind, hl_value x);

// min(max(x, low), high), which keeps a NaN. The bounds may be infinite.
HL_API hl_value hl_graph_clamp(hl_graph *graph, hl_value x, float low, float high);

// x * slope where x is negative, else x. They broadcast, and may be integers.
HL_API hl_value hl_graph_leaky_relu(hl_graph *graph, hl_value x, hl_value slope);
// alpha * (exp(x * rate) - 1) where x is negative, else x.
HL_API hl_value hl_graph_elu(hl_graph *graph, hl_value x, float alpha, float rate);
// x * slope + offset, clamped to the range from 0 to 1.
HL_API hl_value hl_graph_hard_sigmoid(hl_graph *graph, hl_value x, float slope, float offset);
// log(1 + exp(x))
HL_API hl_value hl_graph_softplus(hl_graph *graph, hl_value x);

// The operands broadcast to each other.
HL_API hl_value hl_graph_binary(hl_graph *graph, hl_binary kind, hl_value a, hl_value b);

// a where `condition`, an HL_U8, is not 0, else b. All three broadcast. It takes integers.
HL_API hl_value hl_graph_select(hl_graph *graph, hl_value condition, hl_value a, hl_value b);

// Reduces each axis i for which bit i of `axes` is set to a size of 1. All kinds take integers, but
// for HL_MEAN. A NaN counts as both the greatest and the least.
HL_API hl_value hl_graph_reduce(hl_graph *graph, hl_reduction kind, hl_value x, uint32_t axes);

// The running HL_SUM or HL_PRODUCT along an axis, each element's own included. It takes integers.
HL_API hl_value hl_graph_scan(hl_graph *graph, hl_reduction kind, hl_value x, uint32_t axis);

// The HL_I32 indices of the k HL_GREATEST or HL_LEAST along the last axis, in that order. Of
// equals, the first comes first. It takes integers.
HL_API hl_value hl_graph_top_k(hl_graph *graph, hl_reduction kind, hl_value x, int64_t k);

// (x - mean(x)) / sqrt(variance(x) + epsilon), over the last axis.
HL_API hl_value hl_graph_layer_norm(hl_graph *graph, hl_value x, float epsilon);

// x / sqrt(mean(x^2) + epsilon), over the last axis.
HL_API hl_value hl_graph_rms_norm(hl_graph *graph, hl_value x, float epsilon);

// (x - mean) / sqrt(variance + epsilon) * weight + bias. All broadcast, and the last two are
// optional. After a convolution it costs nothing, if they are constants for each channel.
HL_API hl_value hl_graph_batch_norm(hl_graph *graph, hl_value x, hl_value mean, hl_value variance,
                                    hl_value weight, hl_value bias, float epsilon);

// The logarithm of the softmax along an axis.
HL_API hl_value hl_graph_log_softmax(hl_graph *graph, hl_value x, uint32_t axis);

// softmax(x * scale + mask), over the last axis. The optional mask broadcasts to x, and where it is
// minus infinity, x is ignored.
HL_API hl_value hl_graph_softmax(hl_graph *graph, hl_value x, hl_value mask, float scale);

// Rotates `width` elements of the last axis from `first` on, where `width` is the even last axis of
// `cos` and `sin`: y[first + i] = x[first + i] * cos[i] + x[first + partner(i)] * sin[i].
// The tables have one shape, whose other axes broadcast to x.
HL_API hl_value hl_graph_rope(hl_graph *graph, hl_rope_pairs pairs, hl_value x, hl_value cos,
                              hl_value sin, int64_t first);

// y[..., m, n] = the sum over k of x[..., m, k] * w[..., n, k]. Each leading axis of w divides that
// of x, and neighbouring matrices of x share one of w. If each is HL_U8 or HL_I8, the result is an
// exact HL_I32.
HL_API hl_value hl_graph_matmul(hl_graph *graph, hl_value x, hl_value w);

// A mixture of experts: y[token, slot, n] = the sum over k of x[token, slot, k] * w[e, n, k], where
// e is the HL_I32 choices[token, slot]. x may have one slot for all. A choice of -1 gives zeros,
// and any other that is out of range fails the run. Each operand may have rank 4, with leading 1s.
HL_API hl_value hl_graph_matmul_experts(hl_graph *graph, hl_value x, hl_value w, hl_value choices);

// softmax(q * k * scale + mask) * v, where q is [batch, head, token, channel], k and v are
// [batch, head, key, channel], shared as in hl_graph_matmul, and the optional mask broadcasts to
// [batch, head, token, key]. The result is [batch, token, head, channel]. A key whose mask is minus
// infinity is ignored, and a token with no other key gives zeros.
HL_API hl_value hl_graph_attention(hl_graph *graph, hl_value q, hl_value k, hl_value v,
                                   hl_value mask, float scale);

// The same, where a score s = q * k * scale becomes cap * tanh(s / cap) + slope * mask. A cap of 0
// is none. A sink is the score of one more key, whose value is zero. Slopes and sinks are optional
// and broadcast to [batch, head, token, 1]. A slope is from 0 to 1, and never uncovers a key.
HL_API hl_value hl_graph_attention_extended(hl_graph *graph, hl_value q, hl_value k, hl_value v,
                                            hl_value mask, hl_value slopes, hl_value sinks,
                                            float scale, float cap);

// The gated delta rule, the recurrence of Qwen 3.5's linear attention. For each token in turn, with
// S as one head's state:
//     S[j][i] *= decay[i];  S[j][i] += beta * (v[j] - S[j] . k) * k[i];  y[j] = scale * S[j] . q
// The state is [sequence, head, channel, channel], and the rest are [sequence, token, head,
// channel]. beta has one channel, and the decay one or all. Head h uses head h % their heads of q
// and k. The result is rows of `channel` elements: first all of y, in the order of v, then the new
// state.
HL_API hl_value hl_graph_delta_rule(hl_graph *graph, hl_value q, hl_value k, hl_value v,
                                    hl_value decay, hl_value beta, hl_value state, float scale);

// --- Images: [batch, 1 to 3 spatial axes, channel]. Transposes around these ops cancel out. ---

// How a filter slides. Each array has an entry for each spatial axis, outermost first.
enum { HL_MAX_SPATIAL = 3 };
typedef struct hl_window {
    int32_t sizes[HL_MAX_SPATIAL]; // Only for pooling. A convolution has those of its weights.
    int32_t strides[HL_MAX_SPATIAL];
    int32_t dilations[HL_MAX_SPATIAL];
    int32_t before[HL_MAX_SPATIAL], after[HL_MAX_SPATIAL]; // Padding, 0 or more.
} hl_window;

// w is [output channel, spatial axes, input channel / groups], and the optional bias has one axis.
// Padding is zeros. If each of x and w is HL_U8 or HL_I8, there is no bias, and the result is an
// exact HL_I32.
HL_API hl_value hl_graph_conv(hl_graph *graph, hl_value x, hl_value w, hl_value bias,
                              const hl_window *window, int64_t groups);

// The same weights, but tap t of input i adds to output i * stride + t * dilation - before.
// `before` and `after` crop the full result, or where they are negative, extend it with the bias.
HL_API hl_value hl_graph_conv_transposed(hl_graph *graph, hl_value x, hl_value w, hl_value bias,
                                         const hl_window *window, int64_t groups);

// HL_GREATEST, which also takes integers of 8 and 16 bits, HL_MEAN or HL_SUM. Padding is left out.
// A window that holds only padding gives 0, or for HL_GREATEST, the least number of the type.
HL_API hl_value hl_graph_pool(hl_graph *graph, hl_reduction kind, hl_value x,
                              const hl_window *window);

// A mean in which padding counts as zeros, but for the last overhang[i] of window->after[i], which
// is left out. That serves frameworks that round the number of windows up.
HL_API hl_value hl_graph_pool_padded_mean(hl_graph *graph, hl_value x, const hl_window *window,
                                          const int32_t *overhang);

// Any interpolation along one axis of any tensor: y[..., i, ...] is the sum over t of
// weights[i][t] * x[..., indices[i][t], ...]. Both arrays are [count][taps], and are copied.
HL_API hl_value hl_graph_resample(hl_graph *graph, hl_value x, uint32_t axis, int64_t count,
                                  int64_t taps, const int32_t *indices, const float *weights);

typedef enum hl_resize_filter {
    HL_RESIZE_NEAREST = 0, // Keeps the type of x. The others take floats.
    HL_RESIZE_LINEAR = 1,
    HL_RESIZE_CUBIC = 2,
} hl_resize_filter;

// Where on an axis of n pixels the output i of m comes from. The length is n * scale.
typedef enum hl_resize_mapping {
    HL_MAP_HALF_PIXEL = 0,           // (i + 0.5) / scale - 0.5
    HL_MAP_HALF_PIXEL_SYMMETRIC = 1, // The same, plus n / 2 * (1 - m / length).
    HL_MAP_HALF_PIXEL_OR_FIRST = 2,  // The same as the first, but 0 if m is 1.
    HL_MAP_ALIGN_CORNERS = 3,        // i * (n - 1) / (length - 1), or 0 if m is 1.
    HL_MAP_ASYMMETRIC = 4,           // i / scale
    HL_MAP_PIXEL_CENTER = 5,         // (i + 0.5) / scale
    HL_MAP_CROP = 6, // Aligns the corners with `start` and `end`, or if m is 1, is between them.
} hl_resize_mapping;

typedef enum hl_resize_rounding {
    HL_HALF_DOWN = 0,
    HL_HALF_UP = 1,
    HL_DOWN = 2,
    HL_UP = 3,
} hl_resize_rounding;

typedef struct hl_stretch {
    // The scale, as a fraction so that whole positions come out whole. 0 / 0 stands for m / n.
    double numerator, denominator;
    double start, end; // For HL_MAP_CROP, where 0 is the first pixel and 1 the last.
} hl_stretch;

typedef struct hl_resize {
    hl_resize_filter filter;
    hl_resize_mapping mapping;
    hl_resize_rounding rounding; // For HL_RESIZE_NEAREST.
    bool antialias;              // Widens the filter by as much as an axis shrinks.
    bool exclude_outside;        // Drops the taps beyond an edge, which else repeat it.
    float cubic_a;               // For HL_RESIZE_CUBIC, such as -0.75.
    float outside;               // For HL_MAP_CROP: the result where the source is beyond an edge.
    hl_stretch axes[HL_MAX_RANK];
} hl_resize;

// Resizes any axes of any tensor, so that it has `dims`.
HL_API hl_value hl_graph_resize(hl_graph *graph, hl_value x, const int64_t *dims,
                                const hl_resize *how);

// Whether the route of this name takes every node. If not, HL_UNSUPPORTED, and `err` says what
// would help. It needs no device.
HL_API hl_status hl_route_accepts(const char *route, const hl_graph *graph, hl_error *err);

#endif
