// Tensors as NumPy has them, over the values of a graph. They may be scalars or empty, and they
// broadcast between ranks.
//
// Errors are sticky. After one, every call gives a harmless tensor and every axis is 0, so a
// translation checks `fe_ok` only before it loops over, divides by or points into what it was
// given.
#ifndef HL_COMMON_TENSOR_H
#define HL_COMMON_TENSOR_H

#include "frontends/common/support.h"
#include "hexlift/graph.h"

typedef struct fe_tensor {
    bool present; // All zeros is an optional operand that is left out.
    hl_type type;
    int rank;
    int64_t dims[HL_MAX_RANK];
    hl_value value; // With one axis if it is a scalar, and HL_NO_VALUE if it is empty.
    // Only on the result of quantising with one constant scale, so that it can be shown as floats.
    float scale;
    int32_t zero;
    hl_value unrounded; // With a scale: the floats that stand in for it if quantising is left out.
} fe_tensor;

#define FE_ABSENT ((fe_tensor){.value = HL_NO_VALUE})

typedef struct fe_builder {
    hl_graph *graph;
    hl_status status;
    hl_error error;
    bool unquantized; // Activations are to be left unrounded.
    // For the node that is being translated:
    const struct fe_node *node; // Each front end defines this type.
    fe_tensor *inputs, *outputs;
    fe_arena scratch;
} fe_builder;

// `b` starts as zeros, and is to be released even on failure.
hl_status fe_builder_start(fe_builder *b, hl_error *err);
void fe_builder_release(fe_builder *b);

typedef struct fe_ints {
    int count;
    const int64_t *items;
} fe_ints;

typedef struct fe_floats {
    int count;
    const float *items;
} fe_floats;

#define FE_LENGTH(...) ((int)FE_COUNT(((const int64_t[]){__VA_ARGS__})))
// Stands for two arguments: a rank and its sizes.
#define FE_DIMS(...) FE_LENGTH(__VA_ARGS__), ((const int64_t[]){__VA_ARGS__})
#define FE_ORDER(...) FE_LENGTH(__VA_ARGS__), ((const int[]){__VA_ARGS__})

// --- Failing ---

static inline bool fe_ok(const fe_builder *b) {
    return b->status == HL_OK;
}

// Keeps the first failure. HL_UNSUPPORTED is a reason to decline the node, and must follow from its
// attributes, types and ranks, before any size or value has been looked at.
__attribute__((format(printf, 3, 4))) fe_tensor fe_fail(fe_builder *b, hl_status status,
                                                        const char *format, ...);
#define fe_decline(b, ...) fe_fail(b, HL_UNSUPPORTED, __VA_ARGS__)
#define fe_invalid(b, ...) fe_fail(b, HL_INVALID, __VA_ARGS__)
// Fails unless the condition holds, and gives whether all is well.
#define fe_require(b, condition, ...) ((condition) ? fe_ok(b) : (fe_invalid(b, __VA_ARGS__), false))

// Zeros, until the next node. NULL once anything has failed.
void *fe_scratch(fe_builder *b, int64_t count, size_t item_bytes);

// --- Shapes ---

int64_t fe_product(const fe_tensor *x, int first_axis, int end_axis);
int64_t fe_count(const fe_tensor *x);
bool fe_same_dims(const fe_tensor *x, const fe_tensor *y);
hl_shape fe_graph_shape(const fe_tensor *x);

// The size of an axis, which counts from the end if it is negative, or 1 if there is no such axis.
int64_t fe_dim(const fe_tensor *x, int axis);
// Checks an axis, and counts it from the start.
int fe_axis(fe_builder *b, int64_t axis, int rank);
// One bit for each axis of the list.
uint32_t fe_axis_set(fe_builder *b, fe_ints axes, int rank);

typedef struct fe_text {
    char text[24 * HL_MAX_RANK];
} fe_text;
fe_text fe_describe(const fe_tensor *x); // Such as "[1, 3, 224, 224]".

// To make a tensor from a call of the graph: start one with fe_shaped, and if fe_needs_value, which
// it does not if it is empty or anything has failed, give the call's result to fe_finish.
fe_tensor fe_shaped(fe_builder *b, hl_type type, int rank, const int64_t *dims);
fe_tensor fe_resized(fe_builder *b, fe_tensor x, int axis, int64_t size);
bool fe_needs_value(const fe_builder *b, const fe_tensor *y);
fe_tensor fe_finish(fe_builder *b, fe_tensor y, hl_value value);

// --- Constants ---

fe_tensor fe_constant(fe_builder *b, hl_type type, int rank, const int64_t *dims, const void *data);
fe_tensor fe_scalar(fe_builder *b, hl_type type, double number);
fe_tensor fe_filled(fe_builder *b, fe_tensor like, double number);
// 0, 1, 2... along one axis of a tensor whose other axes have size 1.
fe_tensor fe_iota(fe_builder *b, hl_type type, int64_t count, int axis, int rank);

// Whether x is one constant number.
bool fe_is_number(fe_builder *b, fe_tensor x, double *out_number);
// These fail unless x is constant. An absent tensor gives no items.
fe_ints fe_read_ints(fe_builder *b, fe_tensor x);
fe_floats fe_read_floats(fe_builder *b, fe_tensor x);

static inline int64_t fe_at(fe_ints list, int index, int64_t otherwise) {
    return index >= 0 && index < list.count ? list.items[index] : otherwise;
}

// --- Moving data. Axes count from the start. ---

fe_tensor fe_reshape(fe_builder *b, fe_tensor x, int rank, const int64_t *dims);
fe_tensor fe_reshape_like(fe_builder *b, fe_tensor x, fe_tensor like);
fe_tensor fe_with_rank(fe_builder *b, fe_tensor x, int rank); // Adds leading axes.
fe_tensor fe_insert_axis(fe_builder *b, fe_tensor x, int axis);
fe_tensor fe_remove_axes(fe_builder *b, fe_tensor x, uint32_t axes);
// Merges the axes from `first` to before `end` into one.
fe_tensor fe_merge_axes(fe_builder *b, fe_tensor x, int first, int end);
// Lays all of x along one axis of a tensor of the given rank.
fe_tensor fe_along(fe_builder *b, fe_tensor x, int axis, int rank);

fe_tensor fe_transpose(fe_builder *b, fe_tensor x, int rank, const int *order);
fe_tensor fe_move_axis(fe_builder *b, fe_tensor x, int from, int to);
fe_tensor fe_swap_last(fe_builder *b, fe_tensor x);
fe_tensor fe_expand(fe_builder *b, fe_tensor x, int rank, const int64_t *dims);

// The step may be negative.
fe_tensor fe_stride(fe_builder *b, fe_tensor x, int axis, int64_t first, int64_t count,
                    int64_t step);
fe_tensor fe_slice(fe_builder *b, fe_tensor x, int axis, int64_t first, int64_t count);
// As Python's first:end:step, whose bounds count from the end if negative, and may lie outside.
fe_tensor fe_slice_range(fe_builder *b, fe_tensor x, int axis, int64_t first, int64_t end,
                         int64_t step);
fe_tensor fe_reverse(fe_builder *b, fe_tensor x, int axis);
fe_tensor fe_tile(fe_builder *b, fe_tensor x, fe_ints repeats); // One for each axis.
fe_tensor fe_concat(fe_builder *b, const fe_tensor *parts, int count, int axis);
// The first may be absent.
fe_tensor fe_join(fe_builder *b, fe_tensor first, fe_tensor second, int axis);
// Negative amounts crop.
fe_tensor fe_pad(fe_builder *b, fe_tensor x, int axis, int64_t before, int64_t after,
                 fe_tensor fill);
// The amounts are 0 or more.
fe_tensor fe_pad_edges(fe_builder *b, fe_tensor x, int axis, int64_t before, int64_t after,
                       hl_edge kind);

// The indices of these three are not negative. Those of fe_gather may have any rank.
fe_tensor fe_gather(fe_builder *b, fe_tensor x, fe_tensor indices, int axis);
fe_tensor fe_gather_elements(fe_builder *b, fe_tensor x, fe_tensor indices, int axis);
fe_tensor fe_scatter(fe_builder *b, hl_scatter kind, fe_tensor x, fe_tensor indices,
                     fe_tensor updates, int axis);

// --- Arithmetic ---

fe_tensor fe_cast(fe_builder *b, fe_tensor x, hl_type type);
fe_tensor fe_unary(fe_builder *b, hl_unary kind, fe_tensor x);
fe_tensor fe_clamp(fe_builder *b, fe_tensor x, float low, float high);
fe_tensor fe_binary(fe_builder *b, hl_binary kind, fe_tensor x, fe_tensor y);
fe_tensor fe_select(fe_builder *b, fe_tensor condition, fe_tensor x, fe_tensor y);
// x op number, and number op x.
fe_tensor fe_with(fe_builder *b, hl_binary kind, fe_tensor x, double number);
fe_tensor fe_from(fe_builder *b, hl_binary kind, double number, fe_tensor x);
// These give x itself if y is absent, or the factor is 1.
fe_tensor fe_add(fe_builder *b, fe_tensor x, fe_tensor y);
fe_tensor fe_sub(fe_builder *b, fe_tensor x, fe_tensor y);
fe_tensor fe_mul(fe_builder *b, fe_tensor x, fe_tensor y);
fe_tensor fe_scale(fe_builder *b, fe_tensor x, double factor);
fe_tensor fe_not(fe_builder *b, fe_tensor x);
fe_tensor fe_leaky_relu(fe_builder *b, fe_tensor x, fe_tensor slope);
fe_tensor fe_elu(fe_builder *b, fe_tensor x, float alpha, float rate);
fe_tensor fe_floor_remainder(fe_builder *b, fe_tensor x,
                             fe_tensor divisor); // With the divisor's sign.

// The reduced axes stay, with size 1.
fe_tensor fe_reduce(fe_builder *b, hl_reduction kind, fe_tensor x, uint32_t axes);
static inline uint32_t fe_axes_from(int first, int rank) {
    return first < rank ? (1U << rank) - (1U << first) : 0;
}
// An exclusive one leaves each element out of its own result.
fe_tensor fe_scan(fe_builder *b, hl_reduction kind, fe_tensor x, int axis, bool exclusive,
                  bool reverse);

fe_tensor fe_softmax(fe_builder *b, fe_tensor x, int axis);
fe_tensor fe_log_softmax(fe_builder *b, fe_tensor x, int axis);

// x[..., m, k] times w[..., n, k], whose leading axes broadcast. 8-bit integers give HL_I32.
fe_tensor fe_dot(fe_builder *b, fe_tensor x, fe_tensor w);
// As numpy.matmul.
fe_tensor fe_matmul(fe_builder *b, fe_tensor x, fe_tensor y);

#endif
