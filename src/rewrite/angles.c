// RoPE's angles are positions times frequencies. FP16 holds neither a position beyond 2048 nor, to
// within a radian, an angle beyond it. So a position is taken apart into its bytes, each byte looks
// up the rotation that it stands for, and the rotations are multiplied.
#include <stdlib.h>

#include "src/rewrite/match.h"
#include "src/rewrite/rebuild.h"

// Division rounds towards zero, so the digits of a negative position are negative.
enum { DIGITS = 4, BASE = 256, DIGIT_VALUES = 2 * BASE - 1, MOST_FREQUENCIES = 1024 };

typedef struct rotation {
    hl_value cos, sin;
} rotation;

// A model's layers ask for the same tables, so the last ones are kept.
typedef struct tables {
    hl_value frequencies;
    rotation of_digits;
} tables;

// `function` of each value of each digit, times each frequency.
static hl_value make_table(hl_graph *graph, double (*function)(double), const float *frequencies,
                           int64_t count) {
    const hl_shape shape = {HL_F32, 2, {(int64_t)DIGITS * DIGIT_VALUES, count}};
    float *numbers = hl_zeroed((size_t)hl_shape_elements(&shape), sizeof *numbers), *at = numbers;
    if (!numbers)
        return hl_graph_settle(graph, hl_fail_memory(&graph->error), HL_NO_VALUE);
    for (int64_t digit = 0, unit = 1; digit < DIGITS; digit++, unit *= BASE)
        for (int value = 1 - BASE; value < BASE; value++)
            for (int64_t i = 0; i < count; i++)
                *at++ = (float)function((double)(value * unit) * frequencies[i]);
    const hl_value table = hl_graph_constant(graph, &shape, numbers);
    free(numbers);
    return table;
}

static void update_tables(hl_graph *graph, tables *t, hl_value frequencies) {
    const float *numbers = hl_graph_read(graph, frequencies);
    if (!numbers || hl_tensor_equal(hl_constant_tensor(graph, frequencies),
                                    hl_constant_tensor(graph, t->frequencies)))
        return;
    const int64_t count = hl_shape_elements(hl_graph_shape(graph, frequencies));
    t->frequencies = frequencies;
    t->of_digits.cos = make_table(graph, cos, numbers, count);
    t->of_digits.sin = make_table(graph, sin, numbers, count);
}

// The tables' rows, as [digit * position].
static hl_value rows_for(hl_graph *graph, hl_value positions, int64_t count) {
    static const hl_shape column = {HL_I32, 2, {DIGITS, 1}};
    int32_t units[DIGITS], zeros[DIGITS];
    for (int digit = 0; digit < DIGITS; digit++) {
        units[digit] = digit == 0 ? 1 : units[digit - 1] * BASE;
        zeros[digit] = digit * DIGIT_VALUES + BASE - 1;
    }
    const hl_value base = hl_graph_scalar(graph, HL_I32, 2, BASE);
    const hl_value row = HL_RESHAPE(graph, hl_graph_cast(graph, positions, HL_I32), 1, count);
    const hl_value shifted =
        hl_graph_binary(graph, HL_DIV, row, hl_graph_constant(graph, &column, units));
    const hl_value digits = hl_graph_binary(graph, HL_REMAINDER, shifted, base);
    return HL_RESHAPE(
        graph, hl_graph_binary(graph, HL_ADD, digits, hl_graph_constant(graph, &column, zeros)),
        DIGITS * count);
}

// Adds the angles of the first `count` rows to those of the others.
static rotation fold_in_half(hl_graph *graph, rotation r, int64_t count) {
    const rotation a = {hl_graph_slice(graph, r.cos, 0, 0, count, 1),
                        hl_graph_slice(graph, r.sin, 0, 0, count, 1)};
    const rotation b = {hl_graph_slice(graph, r.cos, 0, count, count, 1),
                        hl_graph_slice(graph, r.sin, 0, count, count, 1)};
    const hl_value cos_cos = hl_graph_binary(graph, HL_MUL, a.cos, b.cos),
                   sin_sin = hl_graph_binary(graph, HL_MUL, a.sin, b.sin),
                   sin_cos = hl_graph_binary(graph, HL_MUL, a.sin, b.cos),
                   cos_sin = hl_graph_binary(graph, HL_MUL, a.cos, b.sin);
    r.cos = hl_graph_binary(graph, HL_SUB, cos_cos, sin_sin);
    r.sin = hl_graph_binary(graph, HL_ADD, sin_cos, cos_sin);
    return r;
}

static hl_value tabulate(hl_rebuild *r, const hl_node *node, hl_value positions,
                         hl_value frequencies) {
    hl_graph *graph = r->graph;
    tables *t = r->context;
    const hl_shape p = hl_shape_of(graph, positions), f = hl_shape_of(graph, frequencies);
    const int64_t count = hl_shape_elements(&p), width = hl_shape_elements(&f);
    update_tables(graph, t, frequencies);
    const hl_value rows = rows_for(graph, positions, count);
    rotation turn;
    turn.cos = hl_graph_gather(graph, t->of_digits.cos, rows, 0);
    turn.sin = hl_graph_gather(graph, t->of_digits.sin, rows, 0);
    for (int64_t digits = DIGITS / 2; digits > 0; digits /= 2)
        turn = fold_in_half(graph, turn, digits * count);
    int64_t p_strides[HL_MAX_RANK], strides[HL_MAX_RANK];
    hl_dense_strides(&p, p_strides);
    hl_dense_strides(&f, strides);
    for (uint32_t axis = 0; axis < p.rank; axis++)
        strides[axis] = (f.dims[axis] > 1 ? strides[axis] : 0) +
                        (p.dims[axis] > 1 ? p_strides[axis] * width : 0);
    return hl_graph_view(graph, node->kind == HL_COS ? turn.cos : turn.sin, p.rank,
                         node->shape.dims, strides, 0);
}

// The integers that an old value was cast from, in its shape, or HL_NO_VALUE.
static hl_value integers_of(hl_rebuild *r, const hl_node *node) {
    const hl_node *cast = node->op == HL_OP_VIEW ? &r->old[node->inputs[0]] : node;
    if (cast->op != HL_OP_CAST || hl_is_quantized(cast) ||
        !hl_is_integer(r->old[cast->inputs[0]].shape.type))
        return HL_NO_VALUE;
    const hl_value x = r->values[cast->inputs[0]];
    return node == cast ? x
                        : hl_graph_view(r->graph, x, node->shape.rank, node->shape.dims,
                                        node->strides, node->offset);
}

static hl_value visit(hl_rebuild *r, hl_value old) {
    const hl_node *node = &r->old[old];
    const bool is_wave = hl_match(node, HL_OP_UNARY, HL_SIN) || hl_match(node, HL_OP_UNARY, HL_COS);
    const hl_node *angles = is_wave && !node->is_constant
                                ? hl_match(&r->old[node->inputs[0]], HL_OP_BINARY, HL_MUL)
                                : NULL;
    for (int side = 0; angles && side < 2; side++) {
        const hl_node *p = &r->old[angles->inputs[side]], *f = &r->old[angles->inputs[1 - side]];
        const int64_t width = hl_shape_elements(&f->shape);
        if (!f->is_constant || f->shape.type != HL_F32 || width > MOST_FREQUENCIES ||
            hl_shape_elements(&p->shape) * width != hl_shape_elements(&angles->shape))
            continue;
        const hl_value positions = integers_of(r, p);
        if (positions != HL_NO_VALUE)
            return tabulate(r, node, positions, r->values[angles->inputs[1 - side]]);
    }
    return hl_graph_add(r->graph, hl_renewed(r, old));
}

hl_status hl_tabulate_angles(hl_graph *graph, hl_error *err) {
    return hl_graph_rebuild(graph, visit, &(tables){.frequencies = HL_NO_VALUE}, err);
}
