// Ops that are made of dot products: matrix multiplication, convolution and attention.
#include <math.h>
#include <stdlib.h>

#include "src/graph/op.h"

double hl_dot(const float *a, const float *b, int64_t count) {
    double sums[4] = {0}; // Four chains keep the host's adders busy.
    int64_t i = 0;
    for (; i + 4 <= count; i += 4)
        for (int j = 0; j < 4; j++)
            sums[j] += (double)a[i + j] * b[i + j];
    for (; i < count; i++)
        sums[0] += (double)a[i] * b[i];
    return sums[0] + sums[1] + sums[2] + sums[3];
}

// The dot product of `count` elements of the first two inputs. Those of bytes are exact.
static double dot_at(const hl_operands *o, int64_t x_at, int64_t w_at, int64_t count) {
    if (o->shapes[0]->type == HL_F32)
        return hl_dot((const float *)o->x[0] + x_at, (const float *)o->x[1] + w_at, count);
    int64_t sum = 0;
    for (int64_t i = 0; i < count; i++)
        sum += ((const int64_t *)o->x[0])[x_at + i] * ((const int64_t *)o->x[1])[w_at + i];
    return (double)sum;
}

static void put_sum(const hl_operands *o, int64_t at, double sum) {
    if (o->node->shape.type == HL_F32)
        ((float *)o->y)[at] = (float)sum;
    else
        ((int64_t *)o->y)[at] = (int64_t)sum;
}

static hl_status check_factors(const hl_shape *const *x, hl_shape *y, hl_error *err) {
    *y = *x[0];
    if (hl_is_byte(x[0]->type) && hl_is_byte(x[1]->type) && !x[2])
        y->type = HL_I32;
    else if (hl_is_integer(x[0]->type) || hl_is_integer(x[1]->type))
        return hl_mismatch(x[0], x[1],
                           "it takes no integers but two of 8 bits, with no bias; cast them first",
                           err);
    return hl_check_floats(x[2], err);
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
    HL_TRY(check_factors(x, y, err));
    y->dims[y->rank - 1] = hl_dim(x[1], -2);
    return hl_check_broadcast(x[2], y, err);
}

static hl_status matmul_evaluate(const hl_operands *o, hl_error *err) {
    const hl_shape *y = &o->node->shape;
    const int64_t n = hl_dim(y, -1), k = hl_dim(o->shapes[0], -1);
    for (int64_t row = 0; row < hl_shape_elements(y) / n; row++) {
        int64_t w = hl_serving_cell(o->shapes[1], y, y->rank - 2, row / hl_dim(y, -2)) * n * k;
        for (int64_t i = row * n; i < (row + 1) * n; i++, w += k)
            put_sum(o, i,
                    dot_at(o, row * k, w, k) + (o->x[2] ? hl_broadcast_element(o, 2, y, i) : 0));
    }
    return HL_OK;
}

static hl_status conv_infer(const hl_node *node, const hl_shape *const *x, hl_shape *y,
                            hl_error *err) {
    const hl_shape *w = x[1];
    const int64_t groups = node->offset;
    HL_TRY(check_factors(x, y, err));
    if (y->rank != 4 || w->rank != 4 || groups < 1 || w->dims[0] % groups != 0 ||
        y->dims[3] % groups != 0 || y->dims[3] / groups != w->dims[3] ||
        w->dims[1] != node->window.sizes[0] || w->dims[2] != node->window.sizes[1])
        return hl_mismatch(x[0], w, "the weights need the input's channels, divided by the groups",
                           err);
    if (x[2] && (x[2]->rank != 1 || x[2]->dims[0] != w->dims[0]))
        return hl_mismatch(x[2], w, "the bias needs a number for each output channel", err);
    y->dims[3] = w->dims[0];
    return hl_slide_window(&node->window, y, err);
}

static double convolve(const hl_operands *o, int64_t pixel, int64_t channel) {
    const int64_t *x = o->shapes[0]->dims, *w = o->shapes[1]->dims, *y = o->node->shape.dims;
    const int64_t image = pixel / y[2] / y[1], group = channel / (w[0] / o->node->offset);
    double sum = o->x[2] ? ((const float *)o->x[2])[channel] : 0;
    for (int64_t i = 0; i < w[1]; i++) {
        const int64_t row = hl_window_source(&o->node->window, 0, pixel / y[2] % y[1], i);
        for (int64_t j = 0; row >= 0 && row < x[1] && j < w[2]; j++) {
            const int64_t column = hl_window_source(&o->node->window, 1, pixel % y[2], j);
            if (column >= 0 && column < x[2])
                sum += dot_at(o, ((image * x[1] + row) * x[2] + column) * x[3] + group * w[3],
                              ((channel * w[1] + i) * w[2] + j) * w[3], w[3]);
        }
    }
    return sum < o->node->low ? o->node->low : sum > o->node->high ? o->node->high : sum;
}

static hl_status conv_evaluate(const hl_operands *o, hl_error *err) {
    const int64_t pixels = hl_axes_size(&o->node->shape, 0, 3), channels = o->node->shape.dims[3];
    for (int64_t pixel = 0; pixel < pixels; pixel++)
        for (int64_t channel = 0; channel < channels; channel++)
            put_sum(o, pixel * channels + channel, convolve(o, pixel, channel));
    return HL_OK;
}

static hl_shape scores_shape(const hl_shape *q, const hl_shape *k) {
    return (hl_shape){HL_F32, 4, {q->dims[0], q->dims[1], q->dims[2], k->dims[2]}};
}

static hl_status attention_infer(const hl_node *node, const hl_shape *const *x, hl_shape *y,
                                 hl_error *err) {
    const hl_shape *q = x[0], *k = x[1], *v = x[2];
    if (!isfinite(node->high) || signbit(node->high))
        return hl_fail(err, HL_INVALID, "the cap is %g, but must be finite and not negative",
                       (double)node->high);
    hl_shape channels = *q;
    if (q->rank == 4)
        channels.dims[3] -= hl_query_terms(node->kind);
    HL_TRY(check_product(&channels, k, err));
    if (k->rank != 4 || v->rank != 4 || k->dims[0] != v->dims[0] || k->dims[1] != v->dims[1] ||
        k->dims[2] != v->dims[2])
        return hl_mismatch(
            k, v, "keys and values have rank 4, and may differ only in their channels", err);
    *y = (hl_shape){HL_F32, 4, {q->dims[0], q->dims[2], q->dims[1], v->dims[3]}};
    const hl_shape scores = scores_shape(q, k);
    return hl_check_broadcast(x[3], &scores, err);
}

static double capped(double score, double cap) {
    return cap == 0 ? score : cap * tanh(score / cap);
}

// `work` has room for a number per key and per channel of the values.
static void attend(const hl_operands *o, int64_t query, double *work, float *y) {
    const hl_shape *q = o->shapes[0], scores = scores_shape(q, o->shapes[1]);
    const int64_t keys = scores.dims[3], depth = o->shapes[1]->dims[3],
                  channels = o->shapes[2]->dims[3];
    const int64_t first_key = hl_serving_cell(o->shapes[1], q, 2, query / q->dims[2]) * keys;
    const float *row = (const float *)o->x[0] + query * q->dims[3];
    const bool has_terms = o->node->kind == HL_QUERY_WITH_TERMS;
    const double slope = has_terms ? row[depth + HL_TERM_SLOPE] : 1,
                 sink = has_terms ? row[depth + HL_TERM_SINK] : -INFINITY;
    double *sums = work + keys, top = -INFINITY, total = 0;
    for (int64_t key = 0; key < keys; key++) {
        work[key] = o->x[3] ? hl_broadcast_element(o, 3, &scores, query * keys + key) : 0;
        if (work[key] == -INFINITY)
            continue;
        const double score = hl_dot(row, (const float *)o->x[1] + (first_key + key) * depth, depth);
        work[key] = isfinite(score)
                        ? capped(score * o->node->real, o->node->high) + slope * work[key]
                        : NAN;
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
        y[i] = total == 0 ? 0 : (float)(sums[i] / (total + exp(sink - top)));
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

const hl_op_def hl_op_matmul = {"matmul", 2, HL_TAKES_NUMBERS, matmul_infer, matmul_evaluate};
const hl_op_def hl_op_attention = {"attention", 3, HL_TAKES_FLOATS, attention_infer,
                                   attention_evaluate};
const hl_op_def hl_op_conv = {"conv", 2, HL_TAKES_NUMBERS, conv_infer, conv_evaluate};
