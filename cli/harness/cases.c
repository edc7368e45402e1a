// The graph of each case.
#include <math.h>
#include <stdio.h>

#include "cli/harness/layout.h"

const char *hl_case_op_name(hl_case_op op) {
    static const char *const names[HL_CASE_OP_COUNT] = {
        "load",   "store",    "view",    "gather_rows", "store_rows", "silu",
        "sin",    "cos",      "add",     "sub",         "mul",        "div",
        "swiglu", "rms_norm", "softmax", "rope",        "matmul",     "attention",
    };
    return names[op];
}

hl_case_name hl_case_describe(const hl_case *c) {
    static const char *const data[HL_DATA_COUNT] = {"", " full-scale", " extreme", " poisoned"};
    char product[64] = "";
    if (c->columns > 0)
        snprintf(product, sizeof product, "x%lld, %lld heads", (long long)c->columns,
                 (long long)c->heads);
    hl_case_name name;
    snprintf(name.text, sizeof name.text, "%s %s %lldx%lld%s%s%s%s%s", hl_case_op_name(c->op),
             hl_type_name(c->type), (long long)c->rows, (long long)c->length, product,
             c->flags & HL_CASE_EXTRA ? " extra" : "", c->flags & HL_CASE_OTHER ? " other" : "",
             c->flags & HL_CASE_UNALIGNED ? " unaligned" : "", data[c->data]);
    return name;
}

static hl_shape shape(hl_type type, int64_t heads, int64_t rows, int64_t length) {
    return (hl_shape){type, 4, {1, heads, rows, length}};
}

static hl_value numbers(hl_layout *l, hl_shape s, float range) {
    const hl_memory memory = hl_layout_numbers(l, &s, false, range);
    return hl_graph_load(l->graph, &memory);
}

static hl_value first_operand(hl_layout *l, float range) {
    return numbers(l, shape(l->c->type, 1, l->c->rows, l->c->length), range);
}

// Every second row of a table, backwards.
static hl_value indices(hl_layout *l) {
    const hl_shape s = {l->c->flags & HL_CASE_OTHER ? HL_I64 : HL_I32, 3, {1, 1, l->c->rows}};
    const hl_memory memory = hl_layout_reserve(l, &s, false);
    for (int64_t i = 0; i < l->c->rows; i++)
        hl_layout_put(l, &memory, i, (float)(2 * (l->c->rows - 1 - i)));
    return hl_graph_load(l->graph, &memory);
}

// Causal, so that the last row sees every key. The other form also has holes and biases.
static hl_value mask(hl_layout *l, hl_type type, int64_t keys) {
    if (!(l->c->flags & HL_CASE_EXTRA))
        return HL_NO_VALUE;
    const hl_shape s = shape(type, 1, l->c->rows, keys);
    const hl_memory memory = hl_layout_reserve(l, &s, false);
    for (int64_t i = 0; i < l->c->rows * keys; i++) {
        const uint32_t pick =
            l->c->flags & HL_CASE_OTHER && i % keys > 0 ? hl_random(&l->random) % 8 : 0;
        const bool hidden = pick == 7 || (i % keys > 0 && keys - i % keys < l->c->rows - i / keys);
        hl_layout_put(l, &memory, i, hidden ? -INFINITY : -0.5f * (float)pick);
    }
    return hl_graph_load(l->graph, &memory);
}

// Blocks cannot be transposed, so there every second one is taken.
static hl_value transpose(hl_layout *l) {
    const hl_case *c = l->c;
    const hl_shape s = shape(c->type, 1, c->rows, 2 * c->length);
    if (c->type == HL_Q4_0 || c->type == HL_Q8_0) {
        hl_memory memory = hl_layout_numbers(l, &s, false, 1);
        memory.shape.dims[3] /= 2;
        memory.strides[3] *= 2;
        return hl_graph_load(l->graph, &memory);
    }
    return hl_graph_view(l->graph, numbers(l, s, 1), 2, (int64_t[]){c->length, c->rows},
                         (int64_t[]){1, 2 * c->length}, 1);
}

// The other form repeats one number along each row.
static hl_value binary(hl_layout *l) {
    const hl_case *c = l->c;
    const hl_value a = first_operand(l, c->op == HL_CASE_SWIGLU ? 150 : 1);
    const hl_value b =
        numbers(l, shape(HL_F32, 1, c->rows, c->flags & HL_CASE_OTHER ? 1 : c->length), 1);
    return hl_graph_binary(l->graph, (hl_binary)(HL_ADD + (c->op - HL_CASE_ADD)), a, b);
}

static hl_value rms_norm(hl_layout *l) {
    const hl_value y =
        hl_graph_rms_norm(l->graph, first_operand(l, 1), l->c->flags & HL_CASE_OTHER ? 0 : 1e-5f);
    return l->c->flags & HL_CASE_EXTRA
               ? hl_graph_binary(l->graph, HL_MUL, y,
                                 numbers(l, shape(HL_F32, 1, 1, l->c->length), 1))
               : y;
}

static hl_value softmax(hl_layout *l) {
    const hl_value x = first_operand(l, 16);
    const hl_value m = mask(l, l->c->flags & HL_CASE_OTHER ? HL_F32 : HL_F16, l->c->length);
    return hl_graph_softmax(l->graph, x, m, m == HL_NO_VALUE ? 1 : 0.25f);
}

// The other form pairs the halves of a row, and the extra one leaves its ends as they are.
static hl_value rope(hl_layout *l) {
    const int64_t first = l->c->flags & HL_CASE_EXTRA && l->c->length > 4 ? 1 : 0;
    const hl_shape table = shape(HL_F32, 1, l->c->rows, (l->c->length - 2 * first) / 2 * 2);
    const hl_value x = first_operand(l, 1), cos = numbers(l, table, 1), sin = numbers(l, table, 1);
    return hl_graph_rope(l->graph, l->c->flags & HL_CASE_OTHER ? HL_ROPE_HALVES : HL_ROPE_ADJACENT,
                         x, cos, sin, first);
}

// In the other form the weights are not marked as such, so the DSP packs them at every run.
static hl_value matmul(hl_layout *l) {
    const hl_case *c = l->c;
    const hl_value x = numbers(l, shape(HL_F32, c->heads, c->rows, c->length), 1);
    const hl_shape s = shape(c->type, 1, c->columns, c->length);
    const hl_memory memory = hl_layout_numbers(l, &s, !(c->flags & HL_CASE_OTHER), 1);
    const hl_value w =
        (c->flags & HL_CASE_OTHER ? hl_graph_load : hl_graph_load_weights)(l->graph, &memory);
    const hl_value y = hl_graph_matmul(l->graph, x, w);
    return c->flags & HL_CASE_EXTRA
               ? hl_graph_binary(l->graph, HL_ADD, y,
                                 numbers(l, shape(HL_F32, 1, 1, c->columns), 1))
               : y;
}

static hl_value attention(hl_layout *l) {
    const hl_case *c = l->c;
    const hl_value q = numbers(l, shape(HL_F32, c->heads, c->rows, c->length), 4);
    const hl_value k = numbers(l, shape(c->type, 1, c->columns, c->length), 2);
    const hl_value v = numbers(l, shape(c->type, 1, c->columns, c->length), 1);
    return hl_graph_attention(l->graph, q, k, v, mask(l, HL_F16, c->columns),
                              1 / sqrtf((float)c->length));
}

static hl_value result(hl_layout *l) {
    const hl_case *c = l->c;
    switch (c->op) {
    case HL_CASE_LOAD_AS_F32:
        return hl_graph_cast(l->graph, first_operand(l, 1), HL_F32);
    case HL_CASE_STORE_FROM_F32:
        return hl_graph_cast(l->graph, numbers(l, shape(HL_F32, 1, c->rows, c->length), 1),
                             c->type);
    case HL_CASE_TRANSPOSE:
        return transpose(l);
    case HL_CASE_GATHER_ROWS: {
        const hl_value table = numbers(l, shape(c->type, 1, 2 * c->rows, c->length), 1);
        return hl_graph_gather_rows(l->graph, table, indices(l));
    }
    case HL_CASE_STORE_ROWS:
        return numbers(
            l,
            shape(c->type == HL_I32 || c->type == HL_I64 ? c->type : HL_F32, 1, c->rows, c->length),
            1);
    case HL_CASE_SILU:
    case HL_CASE_SIN:
    case HL_CASE_COS:
        return hl_graph_unary(l->graph, (hl_unary)(HL_SILU + (c->op - HL_CASE_SILU)),
                              first_operand(l, 150));
    case HL_CASE_RMS_NORM:
        return rms_norm(l);
    case HL_CASE_SOFTMAX:
        return softmax(l);
    case HL_CASE_ROPE:
        return rope(l);
    case HL_CASE_MATMUL:
        return matmul(l);
    case HL_CASE_ATTENTION:
        return attention(l);
    default:
        return binary(l);
    }
}

void hl_case_build(hl_layout *l) {
    const hl_case *c = l->c;
    l->poisoned_operand = (int)(hl_random(&l->random) % (c->op == HL_CASE_ATTENTION ? 3
                                                         : c->op == HL_CASE_MATMUL  ? 2
                                                                                    : 1));
    const hl_value y = result(l);
    if (y == HL_NO_VALUE)
        return;
    if (c->op == HL_CASE_STORE_ROWS) {
        const hl_value where = indices(l);
        const hl_shape table = shape(c->type, 1, 2 * c->rows, c->length);
        l->output = hl_layout_reserve(l, &table, false);
        hl_graph_store_rows(l->graph, &l->output, y, where);
    } else {
        l->output = hl_layout_reserve(l, hl_graph_shape(l->graph, y), false);
        hl_graph_store(l->graph, &l->output, y);
    }
}

bool hl_case_accepted(const hl_case *c, const char *route) {
    hl_layout layout = {.c = c};
    if (hl_graph_create(&layout.graph, NULL) != HL_OK)
        return false;
    hl_case_build(&layout);
    const bool accepted = hl_route_accepts(route, layout.graph, NULL) == HL_OK;
    hl_graph_destroy(layout.graph);
    return accepted;
}
