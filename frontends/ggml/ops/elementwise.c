// Ops on each element.
#include <math.h>

#include "frontends/ggml/ops/op.h"

hl_value hl_ggml_binary(hl_translation *t, hl_ggml_tensor node) {
    const hl_binary kind = node->op == GGML_OP_ADD   ? HL_ADD
                           : node->op == GGML_OP_SUB ? HL_SUB
                           : node->op == GGML_OP_MUL ? HL_MUL
                                                     : HL_DIV;
    const hl_value a = hl_ggml_value(t, node->src[0]);
    const hl_shape shape = hl_ggml_shape_of(t, a);
    return hl_graph_binary(t->graph, kind, a,
                           hl_ggml_tile_to(t, hl_ggml_value(t, node->src[1]), shape.dims));
}

// Adds each expert's bias. An id of -1 stands for no expert, and any other bad one fails the run.
hl_value hl_ggml_add_id(hl_translation *t, hl_ggml_tensor node) {
    hl_graph *g = t->graph;
    const hl_value x = hl_ggml_value(t, node->src[0]);
    const hl_value ids = hl_ggml_value(t, node->src[2]);
    const hl_value absent = hl_graph_binary(g, HL_EQUAL, ids, hl_graph_scalar(g, HL_I32, RANK, -1));
    const hl_value rows = hl_graph_select(g, absent, hl_graph_scalar(g, HL_I32, RANK, 0), ids);
    const int64_t dims[] = {1, node->ne[2], node->ne[1], 1};
    const hl_value biases = hl_graph_gather_rows(g, hl_ggml_value(t, node->src[1]),
                                                 hl_graph_reshape(g, rows, RANK - 1, dims));
    return hl_graph_select(g, hl_graph_reshape(g, absent, RANK, dims), x,
                           hl_graph_binary(g, HL_ADD, x, biases));
}

static hl_value below(hl_translation *t, hl_value x, float bound) {
    return hl_graph_clamp(t->graph, x, -INFINITY, bound);
}

static hl_value is_positive(hl_translation *t, hl_value x) {
    return hl_graph_binary(t->graph, HL_LESS, hl_ggml_scalar(t, 0), x);
}

hl_value hl_ggml_function(hl_translation *t, hl_ggml_tensor node) {
    const hl_value x = hl_ggml_value(t, node->src[0]);
    const float a = ggml_get_op_params_f32(node, 0), b = ggml_get_op_params_f32(node, 1);
    switch (node->op) {
    case GGML_OP_SQR:
        return hl_graph_binary(t->graph, HL_MUL, x, x);
    case GGML_OP_SQRT:
        return hl_graph_unary(t->graph, HL_SQRT, x);
    case GGML_OP_LOG:
        return hl_graph_unary(t->graph, HL_LOG, x);
    case GGML_OP_SIN:
        return hl_graph_unary(t->graph, HL_SIN, x);
    case GGML_OP_COS:
        return hl_graph_unary(t->graph, HL_COS, x);
    case GGML_OP_SCALE:
        return hl_ggml_plus(t, hl_graph_binary(t->graph, HL_MUL, x, hl_ggml_scalar(t, a)), b);
    case GGML_OP_CLAMP: // ggml applies the lower bound last.
        return hl_graph_clamp(t->graph, x, a, fmaxf(a, b));
    case GGML_OP_LEAKY_RELU:
        return hl_graph_leaky_relu(t->graph, x, hl_ggml_scalar(t, a));
    default:
        return hl_ggml_no_kernel(t);
    }
}

// x * sigmoid(slope * x)
static hl_value swish(hl_translation *t, hl_value x, float slope) {
    return hl_graph_binary(t->graph, HL_MUL, x,
                           hl_graph_unary(t->graph, HL_SIGMOID, hl_ggml_times(t, x, slope)));
}

// Towards zero, or to the nearest with ties away from zero.
static hl_value whole(hl_translation *t, hl_value x, bool nearest) {
    hl_graph *g = t->graph;
    const hl_value magnitude = hl_graph_unary(g, HL_ABS, x);
    hl_value y = hl_graph_unary(g, HL_FLOOR, magnitude);
    if (nearest) {
        const hl_value rest = hl_graph_binary(g, HL_SUB, magnitude, y);
        y = hl_graph_select(g, hl_graph_binary(g, HL_LESS_EQUAL, hl_ggml_scalar(t, 0.5f), rest),
                            hl_ggml_plus(t, y, 1), y);
    }
    return hl_graph_binary(g, HL_MUL, y, hl_graph_unary(g, HL_SIGN, x));
}

static hl_value xielu(hl_translation *t, hl_ggml_tensor node, hl_value x) {
    enum { ALPHA_NEGATIVE = 1, ALPHA_POSITIVE, BETA, EPSILON };
    hl_graph *g = t->graph;
    const hl_value curve =
        hl_graph_unary(g, HL_EXPM1, below(t, x, ggml_get_op_params_f32(node, EPSILON)));
    const hl_value negative = hl_ggml_times(t, hl_graph_binary(g, HL_SUB, curve, x),
                                            ggml_get_op_params_f32(node, ALPHA_NEGATIVE));
    const hl_value positive = hl_ggml_times(t, hl_graph_binary(g, HL_MUL, x, x),
                                            ggml_get_op_params_f32(node, ALPHA_POSITIVE));
    const hl_value bent = hl_graph_select(g, is_positive(t, x), positive, negative);
    return hl_graph_binary(g, HL_ADD, bent,
                           hl_ggml_times(t, x, ggml_get_op_params_f32(node, BETA)));
}

// ggml's CPU looks GELU up in a table of float16. Ours is the function itself, as on ggml's GPUs.
static hl_value activation(hl_translation *t, enum ggml_unary_op op, hl_value x) {
    static const struct {
        enum ggml_unary_op op;
        hl_unary kind;
    } direct[] = {
        {GGML_UNARY_OP_ABS, HL_ABS},
        {GGML_UNARY_OP_SGN, HL_SIGN},
        {GGML_UNARY_OP_NEG, HL_NEG},
        {GGML_UNARY_OP_TANH, HL_TANH},
        {GGML_UNARY_OP_SIGMOID, HL_SIGMOID},
        {GGML_UNARY_OP_GELU, HL_GELU_TANH},
        {GGML_UNARY_OP_GELU_ERF, HL_GELU},
        {GGML_UNARY_OP_SILU, HL_SILU},
        {GGML_UNARY_OP_HARDSWISH, HL_HARD_SWISH},
        {GGML_UNARY_OP_EXP, HL_EXP},
        {GGML_UNARY_OP_EXPM1, HL_EXPM1},
        {GGML_UNARY_OP_FLOOR, HL_FLOOR},
        {GGML_UNARY_OP_CEIL, HL_CEIL},
    };
    for (size_t i = 0; i < sizeof direct / sizeof *direct; i++)
        if (direct[i].op == op)
            return hl_graph_unary(t->graph, direct[i].kind, x);
    switch (op) {
    case GGML_UNARY_OP_STEP:
        return hl_graph_cast(t->graph, is_positive(t, x), HL_F32);
    case GGML_UNARY_OP_RELU:
        return hl_graph_clamp(t->graph, x, 0, INFINITY);
    case GGML_UNARY_OP_ELU:
        return hl_graph_elu(t->graph, x, 1, 1);
    case GGML_UNARY_OP_GELU_QUICK:
        return swish(t, x, 1.702f);
    case GGML_UNARY_OP_HARDSIGMOID:
        return hl_graph_hard_sigmoid(t->graph, x, 1.0f / 6, 0.5f);
    case GGML_UNARY_OP_SOFTPLUS:
        return hl_graph_softplus(t->graph, x);
    case GGML_UNARY_OP_ROUND:
    case GGML_UNARY_OP_TRUNC:
        return whole(t, x, op == GGML_UNARY_OP_ROUND);
    default:
        return hl_ggml_no_kernel(t);
    }
}

hl_value hl_ggml_unary(hl_translation *t, hl_ggml_tensor node) {
    const enum ggml_unary_op op = ggml_get_unary_op(node);
    const hl_value x = hl_ggml_value(t, node->src[0]);
    return op == GGML_UNARY_OP_XIELU ? xielu(t, node, x) : activation(t, op, x);
}

static hl_value gated(hl_translation *t, enum ggml_unary_op op, hl_value gate, hl_value up) {
    return hl_graph_binary(t->graph, HL_MUL, activation(t, op, gate), up);
}

hl_value hl_ggml_glu(hl_translation *t, hl_ggml_tensor node) {
    enum { SWAPPED = 1, ALPHA, LIMIT };
    hl_graph *g = t->graph;
    hl_value gate = hl_ggml_value(t, node->src[0]), up = hl_ggml_value(t, node->src[1]);
    if (!node->src[1]) {
        const int64_t half = node->ne[0],
                      gate_first = ggml_get_op_params_i32(node, SWAPPED) ? half : 0;
        up = hl_ggml_slice(t, gate, 3, half - gate_first, half);
        gate = hl_ggml_slice(t, gate, 3, gate_first, half);
    }
    const float limit = ggml_get_op_params_f32(node, LIMIT);
    switch (ggml_get_glu_op(node)) {
    case GGML_GLU_OP_SWIGLU:
        return hl_graph_binary(g, HL_SWIGLU, gate, up);
    case GGML_GLU_OP_REGLU:
        return gated(t, GGML_UNARY_OP_RELU, gate, up);
    case GGML_GLU_OP_GEGLU:
        return gated(t, GGML_UNARY_OP_GELU, gate, up);
    case GGML_GLU_OP_GEGLU_ERF:
        return gated(t, GGML_UNARY_OP_GELU_ERF, gate, up);
    case GGML_GLU_OP_GEGLU_QUICK:
        return gated(t, GGML_UNARY_OP_GELU_QUICK, gate, up);
    case GGML_GLU_OP_SWIGLU_OAI:
        gate = swish(t, below(t, gate, limit), ggml_get_op_params_f32(node, ALPHA));
        return hl_graph_binary(g, HL_MUL, gate,
                               hl_ggml_plus(t, hl_graph_clamp(g, up, -limit, limit), 1));
    case GGML_GLU_OP_SWIGLU_CLAMP:
        gate = below(t, gate, limit);
        return hl_graph_binary(g, HL_SWIGLU, gate, hl_graph_clamp(g, up, -limit, limit));
    default:
        return hl_ggml_no_kernel(t);
    }
}
