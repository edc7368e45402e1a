// Ops that combine or rank the elements along an axis.
#include <math.h>
#include <stdlib.h>

#include "src/graph/op.h"

// Whether element a of x strictly outranks element b.
static bool outranks(const hl_operands *o, bool least, int64_t a, int64_t b) {
    if (o->shapes[0]->type == HL_I64) {
        const int64_t *x = o->x[0];
        return least ? x[a] < x[b] : x[a] > x[b];
    }
    const float *x = o->x[0];
    return isnan(x[a]) ? !isnan(x[b]) : least ? x[a] < x[b] : x[a] > x[b];
}

// Combines the line of x from `first` on. A scan stores each step, and a reduction only at `to`.
static void accumulate(const hl_operands *o, hl_split x, int64_t first, int64_t to) {
    static const hl_binary kinds[] = {[HL_SUM] = HL_ADD,
                                      [HL_MEAN] = HL_ADD,
                                      [HL_PRODUCT] = HL_MUL,
                                      [HL_GREATEST] = HL_MAX,
                                      [HL_LEAST] = HL_MIN};
    const hl_binary kind = kinds[o->node->kind];
    const double divisor = o->node->kind == HL_MEAN ? (double)x.length : 1;
    double real = 0;
    int64_t whole = 0;
    for (int64_t i = 0, at = first; i < x.length; i++, at += x.inner) {
        to = o->node->op == HL_OP_SCAN ? at : to;
        if (o->shapes[0]->type == HL_F32) {
            const float next = ((const float *)o->x[0])[at];
            real = i == 0 ? next : hl_combine_floats(kind, real, next);
            ((float *)o->y)[to] = (float)(real / divisor);
        } else {
            const int64_t next = ((const int64_t *)o->x[0])[at];
            whole = i == 0 ? next : hl_combine_integers(kind, o->type, whole, next);
            ((int64_t *)o->y)[to] = whole;
        }
    }
}

static hl_status reduce_infer(const hl_node *node, const hl_shape *const *x, hl_shape *y,
                              hl_error *err) {
    if (node->kind > HL_ARG_LEAST)
        return hl_fail(err, HL_INVALID, "%u is not an hl_reduction", node->kind);
    HL_TRY(hl_check_axis(x[0], node->axis, err));
    *y = *x[0];
    y->dims[node->axis] = 1;
    if (node->kind >= HL_ARG_GREATEST)
        y->type = HL_I32;
    return node->kind == HL_MEAN ? hl_check_floats(x[0], err) : HL_OK;
}

static hl_status lines_evaluate(const hl_operands *o, hl_error *err) {
    const hl_split x = hl_split_at(o->shapes[0], o->node->axis);
    for (int64_t line = 0; line < x.outer * x.inner; line++) {
        const int64_t first = line / x.inner * x.length * x.inner + line % x.inner;
        if (o->node->kind < HL_ARG_GREATEST) {
            accumulate(o, x, first, line);
            continue;
        }
        int64_t best = 0;
        for (int64_t i = 1; i < x.length; i++)
            if (outranks(o, o->node->kind == HL_ARG_LEAST, first + i * x.inner,
                         first + best * x.inner))
                best = i;
        ((int64_t *)o->y)[line] = best;
    }
    return HL_OK;
}

static hl_status scan_infer(const hl_node *node, const hl_shape *const *x, hl_shape *y,
                            hl_error *err) {
    *y = *x[0];
    if (node->kind != HL_SUM && node->kind != HL_PRODUCT)
        return hl_fail(err, HL_INVALID, "the kind must be HL_SUM or HL_PRODUCT");
    return hl_check_axis(y, node->axis, err);
}

static hl_status top_k_infer(const hl_node *node, const hl_shape *const *x, hl_shape *y,
                             hl_error *err) {
    *y = *x[0];
    y->type = HL_I32;
    y->dims[y->rank - 1] = node->offset;
    if ((node->kind != HL_GREATEST && node->kind != HL_LEAST) || node->offset < 1 ||
        node->offset > hl_dim(x[0], -1))
        return hl_mismatch(
            y, x[0], "it takes HL_GREATEST or HL_LEAST, and from 1 element to a whole row", err);
    return HL_OK;
}

typedef struct ranked {
    const hl_operands *operands;
    int64_t element;
} ranked;

static int by_rank(const void *left, const void *right) {
    const ranked *a = left, *b = right;
    const bool least = a->operands->node->kind == HL_LEAST;
    const int order = outranks(a->operands, least, b->element, a->element) -
                      outranks(a->operands, least, a->element, b->element);
    return order != 0 ? order : (a->element > b->element) - (a->element < b->element);
}

static hl_status top_k_evaluate(const hl_operands *o, hl_error *err) {
    const int64_t length = hl_dim(o->shapes[0], -1), k = o->node->offset;
    ranked *row = hl_zeroed((size_t)length, sizeof *row);
    if (!row)
        return hl_fail_memory(err);
    for (int64_t first = 0; first < hl_shape_elements(o->shapes[0]); first += length) {
        for (int64_t i = 0; i < length; i++)
            row[i] = (ranked){o, first + i};
        qsort(row, (size_t)length, sizeof *row, by_rank);
        for (int64_t i = 0; i < k; i++)
            ((int64_t *)o->y)[first / length * k + i] = row[i].element - first;
    }
    free(row);
    return HL_OK;
}

const hl_op_def hl_op_reduce = {"reduce", 1, HL_TAKES_NUMBERS, reduce_infer, lines_evaluate};
const hl_op_def hl_op_scan = {"scan", 1, HL_TAKES_NUMBERS, scan_infer, lines_evaluate};
const hl_op_def hl_op_top_k = {"top_k", 1, HL_TAKES_NUMBERS, top_k_infer, top_k_evaluate};
