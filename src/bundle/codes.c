#include "src/bundle/codes.h"

#include "src/graph/op.h"

#define LIST(...)                                                                        \
    .count = HL_COUNT(((const uint32_t[]){__VA_ARGS__})), .values = (const uint32_t[]) { \
        __VA_ARGS__                                                                      \
    }
#define CODES(what, ...) {what, LIST(__VA_ARGS__)}

const hl_codes hl_type_codes =
    CODES("type", HL_F32, HL_F16, HL_U8, HL_I8, HL_U16, HL_I16, HL_I32, HL_I64, HL_Q4_0, HL_Q8_0,
          HL_Q4_1, HL_Q5_0, HL_Q5_1, HL_Q2_K, HL_Q3_K, HL_Q4_K, HL_Q5_K, HL_Q6_K, HL_IQ4_NL,
          HL_IQ4_XS, HL_MXFP4, HL_BF16);

static const hl_codes unary = {"unary kind",
                               LIST(HL_ABS, HL_NEG, HL_SIGN, HL_FLOOR, HL_CEIL, HL_ROUND, HL_SQRT,
                                    HL_EXP, HL_EXPM1, HL_LOG, HL_LOG1P, HL_SIN, HL_COS, HL_ATAN,
                                    HL_TANH, HL_ERF, HL_SIGMOID, HL_SILU, HL_GELU, HL_GELU_TANH,
                                    HL_HARD_SWISH),
                               .name_of = hl_unary_name};
static const hl_codes binary = {"binary kind",
                                LIST(HL_ADD, HL_SUB, HL_MUL, HL_DIV, HL_REMAINDER, HL_POW, HL_MIN,
                                     HL_MAX, HL_SWIGLU, HL_EQUAL, HL_LESS, HL_LESS_EQUAL, HL_AND,
                                     HL_OR, HL_XOR, HL_SHIFT_LEFT, HL_SHIFT_RIGHT),
                                .name_of = hl_binary_name};
static const hl_codes reduction = CODES("reduction", HL_SUM, HL_MEAN, HL_PRODUCT, HL_GREATEST,
                                        HL_LEAST, HL_ARG_GREATEST, HL_ARG_LEAST);
static const hl_codes scatter = CODES("scatter kind", HL_SCATTER_REPLACE, HL_SCATTER_ADD,
                                      HL_SCATTER_MUL, HL_SCATTER_MIN, HL_SCATTER_MAX);
static const hl_codes pairs = CODES("rope pairing", HL_ROPE_ADJACENT, HL_ROPE_HALVES);
static const hl_codes queries = CODES("query kind", HL_QUERY_PLAIN, HL_QUERY_WITH_TERMS);

enum { CODE_QUANTIZE = 5, CODE_DEQUANTIZE = 6, CODE_EXTENDED_ATTENTION = 30 };

static const hl_file_op ops[] = {
    [1] = {HL_OP_CONSTANT, 0, 0, {HL_FIELD_TENSOR}, NULL},
    [2] = {HL_OP_LOAD, 0, 0, {HL_FIELD_PORT}, NULL},
    [3] = {HL_OP_STORE, 1, 1, {HL_FIELD_PORT}, NULL},
    [4] = {HL_OP_CAST, 1, 1, {HL_FIELD_TYPE}, NULL},
    [CODE_QUANTIZE] = {HL_OP_CAST, 1, 1, {HL_FIELD_TYPE, HL_FIELD_RESULT_QUANT}, NULL},
    [CODE_DEQUANTIZE] = {HL_OP_CAST, 1, 1, {HL_FIELD_INPUT_QUANT}, NULL},
    [7] = {HL_OP_VIEW, 1, 1, {HL_FIELD_LAYOUT, HL_FIELD_NUMBER}, NULL},
    [8] = {HL_OP_CONCAT, 2, 4, {HL_FIELD_AXIS}, NULL},
    [9] = {HL_OP_GATHER, 2, 2, {HL_FIELD_AXIS}, NULL},
    [10] = {HL_OP_GATHER_ROWS, 2, 2, {HL_FIELD_END}, NULL},
    [11] = {HL_OP_GATHER_ELEMENTS, 2, 2, {HL_FIELD_AXIS}, NULL},
    [12] = {HL_OP_SCATTER_ELEMENTS, 3, 3, {HL_FIELD_KIND, HL_FIELD_AXIS}, &scatter},
    [13] = {HL_OP_UNARY, 1, 1, {HL_FIELD_KIND}, &unary},
    [14] = {HL_OP_CLAMP, 1, 1, {HL_FIELD_BOUNDS}, NULL},
    [15] = {HL_OP_BINARY, 2, 2, {HL_FIELD_KIND}, &binary},
    [16] = {HL_OP_SELECT, 3, 3, {HL_FIELD_END}, NULL},
    [17] = {HL_OP_REDUCE, 1, 1, {HL_FIELD_KIND, HL_FIELD_AXIS}, &reduction},
    [18] = {HL_OP_SCAN, 1, 1, {HL_FIELD_KIND, HL_FIELD_AXIS}, &reduction},
    [19] = {HL_OP_TOP_K, 1, 1, {HL_FIELD_KIND, HL_FIELD_NUMBER}, &reduction},
    [20] = {HL_OP_LAYER_NORM, 1, 1, {HL_FIELD_REAL}, NULL},
    [21] = {HL_OP_RMS_NORM, 1, 1, {HL_FIELD_REAL}, NULL},
    [22] = {HL_OP_SOFTMAX, 1, 2, {HL_FIELD_REAL}, NULL},
    [23] = {HL_OP_ROPE, 3, 3, {HL_FIELD_KIND, HL_FIELD_NUMBER}, &pairs},
    [24] = {HL_OP_MATMUL, 2, 2, {HL_FIELD_END}, NULL},
    [25] = {HL_OP_ATTENTION, 3, 4, {HL_FIELD_REAL}, NULL},
    [26] = {HL_OP_CONV, 2, 3, {HL_FIELD_WINDOW, HL_FIELD_NUMBER}, NULL},
    [27] = {HL_OP_POOL, 1, 1, {HL_FIELD_KIND, HL_FIELD_WINDOW}, &reduction},
    [28] = {HL_OP_RESAMPLE, 3, 3, {HL_FIELD_AXIS}, NULL},
    [29] = {HL_OP_MATMUL_EXPERTS, 3, 3, {HL_FIELD_END}, NULL},
    [CODE_EXTENDED_ATTENTION] =
        {HL_OP_ATTENTION, 3, 4, {HL_FIELD_KIND, HL_FIELD_REAL, HL_FIELD_CAP}, &queries},
    [31] = {HL_OP_DELTA_RULE, 4, 4, {HL_FIELD_REAL}, NULL},
};

const hl_file_op *hl_file_op_at(uint32_t code) {
    return code > 0 && code < HL_COUNT(ops) ? &ops[code] : NULL;
}

uint32_t hl_file_op_code(const hl_node *node) {
    if (node->op == HL_OP_CAST && hl_is_quantized(node))
        return node->result.scale != 0 ? CODE_QUANTIZE : CODE_DEQUANTIZE;
    if (node->op == HL_OP_ATTENTION && (node->kind != HL_QUERY_PLAIN || node->high != 0))
        return CODE_EXTENDED_ATTENTION;
    for (uint32_t code = 1; code < HL_COUNT(ops); code++)
        if (ops[code].op == node->op)
            return code;
    return 0;
}

static bool is_later(const hl_codes *codes, uint32_t value) {
    return value >= codes->count && codes->name_of && codes->name_of(value);
}

void hl_put_code(hl_writer *w, const hl_codes *codes, uint32_t value) {
    size_t code = codes->count;
    while (code > 0 && codes->values[code - 1] != value)
        code--;
    hl_put_number(w, is_later(codes, value) ? value + 1 : code, 1);
}

uint32_t hl_take_code(hl_reader *r, const hl_codes *codes) {
    const uint8_t code = hl_take_u8(r);
    if (code > 0 && is_later(codes, code - 1u))
        return code - 1u;
    if (code == 0 || code > codes->count)
        hl_reader_fail(r, code == 0 ? HL_INVALID : HL_UNSUPPORTED, "it uses the unknown %s %u",
                       codes->what, code);
    return codes->values[hl_reader_ok(r) ? code - 1 : 0];
}
