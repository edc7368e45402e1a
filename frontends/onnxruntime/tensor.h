// Tensors as ONNX has them, over the values of a graph. They may be scalars or empty, and they
// broadcast between ranks.
//
// Errors are sticky. After one, every call gives a harmless tensor and every axis is 0, so a
// translation checks `ox_ok` only before it loops over, divides by or points into what it was
// given.
#ifndef HL_ONNXRUNTIME_TENSOR_H
#define HL_ONNXRUNTIME_TENSOR_H

#include "frontends/onnxruntime/model.h"

typedef struct ox_tensor {
    bool present; // All zeros is an optional operand that is left out.
    hl_type type;
    int rank;
    int64_t dims[HL_MAX_RANK];
    hl_value value; // With one axis if it is a scalar, and HL_NO_VALUE if it is empty.
    // Only on the result of quantising with one constant scale, so that it can be shown as floats.
    float scale;
    int32_t zero;
    hl_value unrounded; // With a scale: the floats that stand in for it if quantising is left out.
} ox_tensor;

#define OX_ABSENT ((ox_tensor){.value = HL_NO_VALUE})

typedef struct ox_builder {
    hl_graph *graph;
    hl_status status;
    hl_error error;
    bool unquantized; // As in hl_onnx_observer.
    // For the node that is being translated:
    const ox_node *node;
    ox_tensor *inputs, *outputs;
    ox_arena scratch;
} ox_builder;

typedef struct ox_ints {
    int count;
    const int64_t *items;
} ox_ints;

typedef struct ox_floats {
    int count;
    const float *items;
} ox_floats;

#define OX_LENGTH(...) ((int)OX_COUNT(((const int64_t[]){__VA_ARGS__})))
// Stands for two arguments: a rank and its sizes.
#define OX_DIMS(...) OX_LENGTH(__VA_ARGS__), ((const int64_t[]){__VA_ARGS__})
#define OX_ORDER(...) OX_LENGTH(__VA_ARGS__), ((const int[]){__VA_ARGS__})

// --- Failing ---

static inline bool ox_ok(const ox_builder *b) {
    return b->status == HL_OK;
}

// Keeps the first failure. HL_UNSUPPORTED is a reason to decline the node, and must follow from its
// attributes, types and ranks, before any size or value has been looked at.
__attribute__((format(printf, 3, 4))) ox_tensor ox_fail(ox_builder *b, hl_status status,
                                                        const char *format, ...);
#define ox_decline(b, ...) ox_fail(b, HL_UNSUPPORTED, __VA_ARGS__)
#define ox_invalid(b, ...) ox_fail(b, HL_INVALID, __VA_ARGS__)
// Fails unless the condition holds, and gives whether all is well.
#define ox_require(b, condition, ...) ((condition) ? ox_ok(b) : (ox_invalid(b, __VA_ARGS__), false))

// Zeros, until the next node. NULL once anything has failed.
void *ox_scratch(ox_builder *b, int64_t count, size_t item_bytes);

// --- Shapes ---

int64_t ox_product(const ox_tensor *x, int first_axis, int end_axis);
int64_t ox_count(const ox_tensor *x);
bool ox_same_dims(const ox_tensor *x, const ox_tensor *y);
hl_shape ox_graph_shape(const ox_tensor *x);

// The size of an axis, which counts from the end if it is negative, or 1 if there is no such axis.
int64_t ox_dim(const ox_tensor *x, int axis);
// Checks an axis, and counts it from the start.
int ox_axis(ox_builder *b, int64_t axis, int rank);

typedef struct ox_text {
    char text[24 * HL_MAX_RANK];
} ox_text;
ox_text ox_describe(const ox_tensor *x); // Such as "[1, 3, 224, 224]".

// To make a tensor from a call of the graph: start one with ox_shaped, and if ox_needs_value, which
// it does not if it is empty or anything has failed, give the call's result to ox_finish.
ox_tensor ox_shaped(ox_builder *b, hl_type type, int rank, const int64_t *dims);
ox_tensor ox_resized(ox_builder *b, ox_tensor x, int axis, int64_t size);
bool ox_needs_value(const ox_builder *b, const ox_tensor *y);
ox_tensor ox_finish(ox_builder *b, ox_tensor y, hl_value value);

// --- Constants ---

ox_tensor ox_constant(ox_builder *b, hl_type type, int rank, const int64_t *dims, const void *data);
ox_tensor ox_scalar(ox_builder *b, hl_type type, double number);
ox_tensor ox_filled(ox_builder *b, ox_tensor like, double number);
// 0, 1, 2... along one axis of a tensor whose other axes have size 1.
ox_tensor ox_iota(ox_builder *b, hl_type type, int64_t count, int axis, int rank);

// Whether x is one constant number.
bool ox_is_number(ox_builder *b, ox_tensor x, double *out_number);
// These fail unless x is constant. An absent tensor gives no items.
ox_ints ox_read_ints(ox_builder *b, ox_tensor x);
ox_floats ox_read_floats(ox_builder *b, ox_tensor x);

static inline int64_t ox_at(ox_ints list, int index, int64_t otherwise) {
    return index >= 0 && index < list.count ? list.items[index] : otherwise;
}

// --- Moving data. Axes count from the start. ---

ox_tensor ox_reshape(ox_builder *b, ox_tensor x, int rank, const int64_t *dims);
ox_tensor ox_reshape_like(ox_builder *b, ox_tensor x, ox_tensor like);
ox_tensor ox_with_rank(ox_builder *b, ox_tensor x, int rank); // Adds leading axes.
ox_tensor ox_insert_axis(ox_builder *b, ox_tensor x, int axis);
ox_tensor ox_remove_axes(ox_builder *b, ox_tensor x, uint32_t axes);
// Merges the axes from `first` to before `end` into one.
ox_tensor ox_merge_axes(ox_builder *b, ox_tensor x, int first, int end);
// Lays all of x along one axis of a tensor of the given rank.
ox_tensor ox_along(ox_builder *b, ox_tensor x, int axis, int rank);

ox_tensor ox_transpose(ox_builder *b, ox_tensor x, int rank, const int *order);
ox_tensor ox_move_axis(ox_builder *b, ox_tensor x, int from, int to);
ox_tensor ox_swap_last(ox_builder *b, ox_tensor x);
ox_tensor ox_expand(ox_builder *b, ox_tensor x, int rank, const int64_t *dims);

// The step may be negative.
ox_tensor ox_stride(ox_builder *b, ox_tensor x, int axis, int64_t first, int64_t count,
                    int64_t step);
ox_tensor ox_slice(ox_builder *b, ox_tensor x, int axis, int64_t first, int64_t count);
ox_tensor ox_reverse(ox_builder *b, ox_tensor x, int axis);
ox_tensor ox_concat(ox_builder *b, const ox_tensor *parts, int count, int axis);
// The first may be absent.
ox_tensor ox_join(ox_builder *b, ox_tensor first, ox_tensor second, int axis);
// Negative amounts crop.
ox_tensor ox_pad(ox_builder *b, ox_tensor x, int axis, int64_t before, int64_t after,
                 ox_tensor fill);

// The indices of these three are not negative. Those of ox_gather may have any rank.
ox_tensor ox_gather(ox_builder *b, ox_tensor x, ox_tensor indices, int axis);
ox_tensor ox_gather_elements(ox_builder *b, ox_tensor x, ox_tensor indices, int axis);
ox_tensor ox_scatter(ox_builder *b, hl_scatter kind, ox_tensor x, ox_tensor indices,
                     ox_tensor updates, int axis);

// --- Arithmetic ---

ox_tensor ox_cast(ox_builder *b, ox_tensor x, hl_type type);
ox_tensor ox_unary(ox_builder *b, hl_unary kind, ox_tensor x);
ox_tensor ox_clamp(ox_builder *b, ox_tensor x, float low, float high);
ox_tensor ox_binary(ox_builder *b, hl_binary kind, ox_tensor x, ox_tensor y);
ox_tensor ox_select(ox_builder *b, ox_tensor condition, ox_tensor x, ox_tensor y);
// x op number, and number op x.
ox_tensor ox_with(ox_builder *b, hl_binary kind, ox_tensor x, double number);
ox_tensor ox_from(ox_builder *b, hl_binary kind, double number, ox_tensor x);
// These give x itself if y is absent, or the factor is 1.
ox_tensor ox_add(ox_builder *b, ox_tensor x, ox_tensor y);
ox_tensor ox_sub(ox_builder *b, ox_tensor x, ox_tensor y);
ox_tensor ox_mul(ox_builder *b, ox_tensor x, ox_tensor y);
ox_tensor ox_scale(ox_builder *b, ox_tensor x, double factor);
ox_tensor ox_not(ox_builder *b, ox_tensor x);

// The reduced axes stay, with size 1.
ox_tensor ox_reduce(ox_builder *b, hl_reduction kind, ox_tensor x, uint32_t axes);
static inline uint32_t ox_axes_from(int first, int rank) {
    return first < rank ? (1U << rank) - (1U << first) : 0;
}

ox_tensor ox_softmax(ox_builder *b, ox_tensor x, int axis);
ox_tensor ox_log_softmax(ox_builder *b, ox_tensor x, int axis);

// x[..., m, k] times w[..., n, k], whose leading axes broadcast. 8-bit integers give HL_I32.
ox_tensor ox_dot(ox_builder *b, ox_tensor x, ox_tensor w);
// As numpy.matmul.
ox_tensor ox_matmul(ox_builder *b, ox_tensor x, ox_tensor y);

#endif
