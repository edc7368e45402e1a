// The op table. Each op has a shape rule, and a plain C evaluation that defines its result.
#ifndef HL_GRAPH_OP_H
#define HL_GRAPH_OP_H

#include "src/graph/graph.h"

// What an evaluation works on. Tensors are dense. Those of arithmetic, its result too, have been
// widened to HL_F32 or HL_I64, and `node` and `shapes` say so.
typedef struct hl_operands {
    const hl_node *node;
    void *y;
    const void *x[HL_MAX_INPUTS]; // NULL for an absent input.
    const hl_shape *shapes[HL_MAX_INPUTS];
    hl_type type;    // Of the first input, before it was widened.
    uint8_t *memory; // Of a load, a store or a constant: its first element.
} hl_operands;

typedef struct hl_op_def {
    const char *name;
    uint32_t required_inputs;
    // The last two are arithmetic, whose result is HL_F32 unless `infer` makes it an integer.
    enum { HL_TAKES_ANYTHING, HL_TAKES_FLOATS, HL_TAKES_NUMBERS } takes;
    // Completes `y`, which starts as the node's own shape. An absent input is NULL.
    hl_status (*infer)(const hl_node *node, const hl_shape *const *x, hl_shape *y, hl_error *err);
    hl_status (*evaluate)(const hl_operands *operands, hl_error *err);
} hl_op_def;

extern const hl_op_def *const hl_ops[HL_OP_COUNT];

extern const hl_op_def hl_op_constant, hl_op_load, hl_op_store, hl_op_store_rows, hl_op_view,
    hl_op_cast, hl_op_gather_rows, hl_op_unary, hl_op_binary, hl_op_rms_norm, hl_op_softmax,
    hl_op_rope, hl_op_matmul, hl_op_matmul_experts, hl_op_attention, hl_op_concat, hl_op_gather,
    hl_op_gather_elements, hl_op_scatter_elements, hl_op_table, hl_op_clamp, hl_op_select,
    hl_op_reduce, hl_op_scan, hl_op_top_k, hl_op_layer_norm, hl_op_conv, hl_op_pool, hl_op_resample,
    hl_op_delta_rule;

// Fails with a message that shows two shapes and the rule that they break.
static inline hl_status hl_mismatch(const hl_shape *a, const hl_shape *b, const char *rule,
                                    hl_error *err) {
    return hl_fail(err, HL_INVALID, "%s and %s do not fit: %s", hl_shape_describe(a).text,
                   hl_shape_describe(b).text, rule);
}

// Checks that an optional operand broadcasts to `to`.
static inline hl_status hl_check_broadcast(const hl_shape *from, const hl_shape *to,
                                           hl_error *err) {
    if (from && (from->rank != to->rank || !hl_broadcasts(from, to, to->rank)))
        return hl_mismatch(from, to, "the first must broadcast to the second", err);
    return HL_OK;
}

static inline hl_status hl_check_axis(const hl_shape *x, uint32_t axis, hl_error *err) {
    return axis < x->rank
               ? HL_OK
               : hl_fail(err, HL_INVALID, "%s has no axis %u", hl_shape_describe(x).text, axis);
}

static inline hl_status hl_check_floats(const hl_shape *x, hl_error *err) {
    return x && hl_is_integer(x->type)
               ? hl_fail(err, HL_INVALID, "this kind takes no integers; cast %s first",
                         hl_shape_describe(x).text)
               : HL_OK;
}

// Integers only meet their own type.
static inline hl_status hl_check_mix(const hl_shape *a, const hl_shape *b, hl_error *err) {
    if (a->type != b->type && (hl_is_integer(a->type) || hl_is_integer(b->type)))
        return hl_mismatch(a, b, "cast one to the other's type", err);
    return HL_OK;
}

// Changes the height and width of an image to those of the result.
hl_status hl_slide_window(const hl_wire_window *window, hl_shape *image, hl_error *err);

// The row (axis 0) or column (axis 1) that a tap of an output reads. It may lie in the padding.
static inline int64_t hl_window_source(const hl_wire_window *window, int axis, int64_t output,
                                       int64_t tap) {
    return output * window->strides[axis] + tap * window->dilations[axis] - window->before[axis];
}

// Reads the nth of the indices, input 1, which must be below `size`.
hl_status hl_read_index(const hl_operands *o, int64_t n, int64_t size, int64_t *out_index,
                        hl_error *err);

// A tensor seen as [outer, length, inner], around one axis.
typedef struct hl_split {
    int64_t outer, length, inner;
} hl_split;

static inline hl_split hl_split_at(const hl_shape *shape, uint32_t axis) {
    return (hl_split){hl_axes_size(shape, 0, axis), shape->dims[axis],
                      hl_axes_size(shape, axis + 1, shape->rank)};
}

double hl_dot(const float *a, const float *b, int64_t count);

// Such as "gelu". NULL for a number that is no kind.
const char *hl_unary_name(uint32_t kind);
const char *hl_binary_name(uint32_t kind);

// One step of a binary op, on widened numbers. `type` is the integers' own.
double hl_combine_floats(hl_binary kind, double a, double b);
int64_t hl_combine_integers(hl_binary kind, hl_type type, int64_t a, int64_t b);

// The element of input `input` that is broadcast to element n of a tensor of shape `to`.
static inline float hl_broadcast_element(const hl_operands *o, int input, const hl_shape *to,
                                         int64_t n) {
    return ((const float *)o->x[input])[hl_serving_cell(o->shapes[input], to, to->rank, n)];
}

#endif
