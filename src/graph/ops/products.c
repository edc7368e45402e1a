// Ops that are made of dot products: matrix multiplication and attention.
#include <math.h>
#include <stdlib.h>

#include "src/graph/op.h"

static double dot(const float *a, const float *b, int64_t count) {
    double sums[4] = {0}; // Four chains keep the host's adders busy.
    int64_t i = 0;
    for (; i + 4 <= count; i += 4)
        for (int j = 0; j < 4; j++)
            sums[j] += (double)a[i + j] * b[i + j];
    for (; i < count; i++)
        sums[0] += (double)a[i] * b[i];
    return sums[0] + sums[1] + sums[2] + sums[3];
}

static hl_status check_product(const hl_shape *x, const hl_shape *w, hl_error *err) {
    bool fits = x->rank >= 2 && x->rank == w->rank && hl_dim(x, -1) == hl_dim(w, -1);
    for (uint32_t axis = 0; fits && axis + 2 < x->rank; axis++)
        fits = x->dims[axis] % w->dims[axis] == 0;
    return fits ? HL_OK
                : hl_mismatch(x, w,
                              "they need one rank of 2 or more, equal last axes, and leading axes "
                              "that divide",
                              err);
}

static hl_status matmul_infer(const hl_node *node, const hl_shape *const *x, hl_shape *y,
                              hl_error *err) {
    HL_TRY(check_product(x[0], x[1], err));
    *y = *x[0];
    y->dims[y->rank - 1] = hl_dim(x[1], -2);
    return hl_check_broadcast(x[2], y, err);
}

static hl_status matmul_evaluate(const hl_operands *o, hl_error *err) {
    const hl_shape *y = &o->node->shape;
    const int64_t n = hl_dim(y, -1), k = hl_dim(o->shapes[0], -1);
    for (int64_t row = 0; row < hl_shape_elements(y) / n; row++) {
        const float *x = (const float *)o->x[0] + row * k;
        const float *w = (const float *)o->x[1] +
                         hl_serving_cell(o->shapes[1], y, y->rank - 2, row / hl_dim(y, -2)) * n * k;
        for (int64_t i = row * n; i < (row + 1) * n; i++, w += k)
            ((float *)o->y)[i] =
                (float)(dot(x, w, k) + (o->x[2] ? hl_broadcast_element(o, 2, y, i) : 0));
    }
    return HL_OK;
}

static hl_shape scores_shape(const hl_shape *q, const hl_shape *k) {
    return (hl_shape){HL_F32, 4, {q->dims[0], q->dims[1], q->dims[2], k->dims[2]}};
}

static hl_status attention_infer(const hl_node *node, const hl_shape *const *x, hl_shape *y,
                                 hl_error *err) {
    const hl_shape *q = x[0], *k = x[1], *v = x[2];
    HL_TRY(check_product(q, k, err));
    if (k->rank != 4 || v->rank != 4 || k->dims[0] != v->dims[0] || k->dims[1] != v->dims[1] ||
        k->dims[2] != v->dims[2])
        return hl_mismatch(
            k, v, "keys and values have rank 4, and may differ only in their channels", err);
    *y = (hl_shape){HL_F32, 4, {q->dims[0], q->dims[2], q->dims[1], v->dims[3]}};
    const hl_shape scores = scores_shape(q, k);
    return hl_check_broadcast(x[3], &scores, err);
}

// `work` has room for a number per key and per channel of the values.
static void attend(const hl_operands *o, int64_t query, double *work, float *y) {
    const hl_shape *q = o->shapes[0], scores = scores_shape(q, o->shapes[1]);
    const int64_t keys = scores.dims[3], depth = q->dims[3], channels = o->shapes[2]->dims[3];
    const int64_t first_key = hl_serving_cell(o->shapes[1], q, 2, query / q->dims[2]) * keys;
    double *sums = work + keys, top = -INFINITY, total = 0;
    for (int64_t key = 0; key < keys; key++) {
        work[key] = o->x[3] ? hl_broadcast_element(o, 3, &scores, query * keys + key) : 0;
        if (work[key] == -INFINITY)
            continue;
        const double score = dot((const float *)o->x[0] + query * depth,
                                 (const float *)o->x[1] + (first_key + key) * depth, depth);
        work[key] += isfinite(score) ? score * o->node->real : NAN;
        top = fmax(top, work[key]);
    }
    for (int64_t i = 0; i < channels; i++)
        sums[i] = 0;
    for (int64_t key = 0; key < keys; key++) {
        if (work[key] == -INFINITY)
            continue;
        const double weight = exp(work[key] - top);
        total += weight;
        for (int64_t i = 0; i < channels; i++)
            sums[i] += weight * ((const float *)o->x[2])[(first_key + key) * channels + i];
    }
    for (int64_t i = 0; i < channels; i++)
        y[i] = total == 0 ? 0 : (float)(sums[i] / total);
}

static hl_status attention_evaluate(const hl_operands *o, hl_error *err) {
    const int64_t *q = o->shapes[0]->dims, heads = q[1], tokens = q[2],
                  channels = o->shapes[2]->dims[3];
    double *work = calloc((size_t)(o->shapes[1]->dims[2] + channels), sizeof *work);
    if (!work)
        return hl_fail_memory(err);
    for (int64_t query = 0; query < q[0] * heads * tokens; query++) {
        const int64_t token = query % tokens, head = query / tokens % heads,
                      batch = query / tokens / heads;
        attend(o, query, work,
               (float *)o->y + ((batch * tokens + token) * heads + head) * channels);
    }
    free(work);
    return HL_OK;
}

const hl_op_def hl_op_matmul = {"matmul", 2, true, matmul_infer, matmul_evaluate};
const hl_op_def hl_op_attention = {"attention", 3, true, attention_infer, attention_evaluate};
