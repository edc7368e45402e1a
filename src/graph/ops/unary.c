// Ops that map each element on its own.
#include <math.h>

#include "src/graph/op.h"

static double silu(double x) {
    return x / (1 + exp(-x));
}

static double negate(double x) {
    return -x;
}

static double sign(double x) {
    return x > 0 ? 1 : x < 0 ? -1 : x;
}

static double sigmoid(double x) {
    return 1 / (1 + exp(-x));
}

static double gelu(double x) {
    return x / 2 * erfc(-x * M_SQRT1_2);
}

// (1 + tanh(u)) / 2 is sigmoid(2 * u), which does not cancel.
static double gelu_tanh(double x) {
    return x * sigmoid(2 * sqrt(M_2_PI) * (x + 0.044715 * x * x * x));
}

static double hard_swish(double x) {
    return x * fmin(fmax(x / 6 + 0.5, 0), 1);
}

static const struct {
    const char *name;
    double (*function)(double);
} kinds[] = {
    [HL_SILU] = {"silu", silu},
    [HL_SIN] = {"sin", sin},
    [HL_COS] = {"cos", cos},
    [HL_ABS] = {"abs", fabs},
    [HL_NEG] = {"neg", negate},
    [HL_SIGN] = {"sign", sign},
    [HL_FLOOR] = {"floor", floor},
    [HL_CEIL] = {"ceil", ceil},
    [HL_ROUND] = {"round", rint},
    [HL_SQRT] = {"sqrt", sqrt},
    [HL_EXP] = {"exp", exp},
    [HL_EXPM1] = {"expm1", expm1},
    [HL_LOG] = {"log", log},
    [HL_LOG1P] = {"log1p", log1p},
    [HL_SIGMOID] = {"sigmoid", sigmoid},
    [HL_TANH] = {"tanh", tanh},
    [HL_ERF] = {"erf", erf},
    [HL_ATAN] = {"atan", atan},
    [HL_GELU] = {"gelu", gelu},
    [HL_GELU_TANH] = {"gelu_tanh", gelu_tanh},
    [HL_HARD_SWISH] = {"hard_swish", hard_swish},
};

const char *hl_unary_name(uint32_t kind) {
    return kind < HL_COUNT(kinds) ? kinds[kind].name : NULL;
}

static hl_status unary_infer(const hl_node *node, const hl_shape *const *x, hl_shape *y,
                             hl_error *err) {
    *y = *x[0];
    if (!hl_unary_name(node->kind))
        return hl_fail(err, HL_INVALID, "%u is not an hl_unary", node->kind);
    return node->kind >= HL_ABS && node->kind <= HL_SIGN ? HL_OK : hl_check_floats(y, err);
}

static int64_t map_integer(hl_unary kind, int64_t x) {
    return kind == HL_SIGN           ? (x > 0) - (x < 0)
           : kind == HL_ABS && x > 0 ? x
                                     : (int64_t)(0 - (uint64_t)x);
}

static hl_status unary_evaluate(const hl_operands *o, hl_error *err) {
    const int64_t count = hl_shape_elements(&o->node->shape);
    for (int64_t i = 0; i < count; i++) {
        if (o->node->shape.type == HL_F32)
            ((float *)o->y)[i] = (float)kinds[o->node->kind].function(((const float *)o->x[0])[i]);
        else
            ((int64_t *)o->y)[i] =
                map_integer((hl_unary)o->node->kind, ((const int64_t *)o->x[0])[i]);
    }
    return HL_OK;
}

static hl_status clamp_infer(const hl_node *node, const hl_shape *const *x, hl_shape *y,
                             hl_error *err) {
    *y = *x[0];
    return isnan(node->low) || isnan(node->high)
               ? hl_fail(err, HL_INVALID, "a bound is NaN; use an infinity for none")
               : HL_OK;
}

static hl_status clamp_evaluate(const hl_operands *o, hl_error *err) {
    const int64_t count = hl_shape_elements(&o->node->shape);
    for (int64_t i = 0; i < count; i++) {
        const float x = ((const float *)o->x[0])[i], raised = x < o->node->low ? o->node->low : x;
        ((float *)o->y)[i] = raised > o->node->high ? o->node->high : raised;
    }
    return HL_OK;
}

static hl_status table_infer(const hl_node *node, const hl_shape *const *x, hl_shape *y,
                             hl_error *err) {
    *y = *x[0];
    y->type = x[1]->type;
    if (!hl_is_byte(x[0]->type) || !hl_is_byte(y->type) || hl_shape_elements(x[1]) != 256)
        return hl_mismatch(x[0], x[1], "a table has a byte for each byte", err);
    return HL_OK;
}

static hl_status table_evaluate(const hl_operands *o, hl_error *err) {
    const int64_t count = hl_shape_elements(&o->node->shape);
    for (int64_t i = 0; i < count; i++)
        ((uint8_t *)o->y)[i] = ((const uint8_t *)o->x[1])[((const uint8_t *)o->x[0])[i]];
    return HL_OK;
}

const hl_op_def hl_op_unary = {"unary", 1, HL_TAKES_NUMBERS, unary_infer, unary_evaluate};
const hl_op_def hl_op_clamp = {"clamp", 1, HL_TAKES_FLOATS, clamp_infer, clamp_evaluate};
const hl_op_def hl_op_table = {"table", 2, HL_TAKES_ANYTHING, table_infer, table_evaluate};
