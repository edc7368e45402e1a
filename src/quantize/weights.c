// Makes bytes of the constant weights of products, with a scale for each output channel.
#include <math.h>
#include <stdlib.h>

#include "src/quantize/job.h"
#include "src/quantize/rounding.h"

#define NONE HL_NO_VALUE

// A bias is added to the sums as an int32. It may take half of that range.
static const double most_bias_steps = 0x1p30;

static void release_inputs(qz_weights *w) {
    for (size_t i = 0; w->inputs && i < w->groups; i++)
        qz_moments_release(&w->inputs[i]);
    free(w->inputs);
    w->inputs = NULL;
}

void qz_weights_release(qz_weights *weights) {
    release_inputs(weights);
    hl_tensor_destroy(weights->codes);
    hl_tensor_destroy(weights->scales);
    free(weights->corrections);
}

static bool start_inputs(qz_weights *w, size_t channels, bool with_covariance) {
    w->inputs = hl_zeroed(w->groups, sizeof *w->inputs);
    bool ok = w->inputs != NULL;
    for (size_t i = 0; ok && i < w->groups; i++)
        ok = qz_moments_start(&w->inputs[i], w->depth / channels, channels, with_covariance);
    return ok;
}

// Products that use one constant in the same way share its bytes. Any other keeps the floats.
static hl_status find_weights(qz_job *job, hl_value product, hl_error *err) {
    const hl_node *node = qz_node(job, product);
    const hl_value value = node->inputs[1];
    const hl_shape *shape = &qz_node(job, value)->shape;
    const bool is_conv = node->op == HL_OP_CONV;
    const size_t depth = (size_t)hl_axes_size(shape, is_conv ? 1 : shape->rank - 1, shape->rank),
                 groups =
                     (size_t)(is_conv ? node->offset : hl_axes_size(shape, 0, shape->rank - 2));
    qz_weights *w = &job->weights[value];
    if (w->groups != 0) {
        job->values[product].weights = w->op == node->op && w->groups == groups ? w : NULL;
        return HL_OK;
    }
    qz_range range = {0, 0};
    qz_range_extend(&range, qz_floats_of(job, value), qz_count(job, value));
    if (!isfinite(qz_width(range))) {
        job->values[product].remark = "its weights stay floats, as some are not finite";
        return HL_OK;
    }
    *w = (qz_weights){value, node->op, groups, qz_count(job, value) / groups / depth,
                      .depth = depth};
    job->values[product].weights = w;
    const qz_settings *s = &job->settings;
    const bool observed = (s->bias_correction || s->error_feedback) && (is_conv || groups == 1);
    return !observed || start_inputs(w, (size_t)hl_dim(shape, -1), s->error_feedback)
               ? HL_OK
               : hl_fail_memory(err);
}

hl_status qz_find_weights(qz_job *job, hl_error *err) {
    for (hl_value i = 0; i < job->graph->nodes.count; i++) {
        const hl_node *node = qz_node(job, i);
        if (qz_is_product(node) && qz_floats_of(job, node->inputs[1]) &&
            qz_is_activation(qz_node(job, node->inputs[0])))
            HL_TRY(find_weights(job, i, err));
    }
    return HL_OK;
}

// A row of zeros could have any scale, and takes the largest of the others.
static hl_status choose_scales(const qz_job *job, qz_weights *w, hl_error *err) {
    hl_shape shape = qz_node(job, w->value)->shape;
    shape.type = HL_I8;
    w->codes = hl_tensor_allocate(&shape);
    shape.type = HL_F32;
    for (size_t axis = shape.rank, depth = 1; depth < w->depth; shape.dims[axis] = 1)
        depth *= (size_t)shape.dims[--axis];
    w->scales = hl_tensor_allocate(&shape);
    if (!w->codes || !w->scales)
        return hl_fail_memory(err);
    float *scales = (float *)w->scales->data, largest = 0;
    for (size_t row = 0; row < w->groups * w->rows; row++) {
        qz_range range = {0, 0};
        qz_range_extend(&range, qz_floats_of(job, w->value) + row * w->depth, w->depth);
        scales[row] = fmaxf(-range.low, range.high) / (float)QZ_MOST_CODE;
        largest = fmaxf(largest, scales[row]);
    }
    for (size_t row = 0; row < w->groups * w->rows; row++)
        scales[row] = fmaxf(scales[row] > 0 ? scales[row] : largest, job->settings.min_scale);
    return HL_OK;
}

// The least scale that a product's input may end up with, or 0 if it stays in float.
static float input_scale(const qz_job *job, hl_value product) {
    const hl_value x = job->values[qz_node(job, product)->inputs[0]].root;
    if (job->values[x].role != QZ_CODED)
        return qz_node(job, x)->quants[0].scale;
    const float scale = qz_coding_at(job, x, job->values[x].bits).quant.scale;
    return job->settings.precision == QZ_AUTO ? fminf(scale, qz_coding_at(job, x, 16).quant.scale)
                                              : scale;
}

static void make_room_for_bias(const qz_job *job, hl_value product) {
    qz_value *v = &job->values[product];
    const qz_weights *w = v->weights;
    const double x_scale = input_scale(job, product);
    const float *bias = qz_floats_of(job, v->bias);
    float *scales = (float *)w->scales->data;
    for (size_t row = 0; bias && x_scale > 0 && row < w->groups * w->rows; row++) {
        const float least =
            (float)(fabsf(bias[row % qz_count(job, v->bias)]) / (x_scale * most_bias_steps));
        if (scales[row] < least && isfinite(least)) {
            scales[row] = least;
            v->remark = "a weight scale is widened, so that the bias fits in 32 bits";
        }
    }
}

static bool round_group(const qz_job *job, qz_weights *w, size_t group) {
    const size_t first = group * w->rows;
    const qz_matrix matrix = {w->rows, w->depth, qz_floats_of(job, w->value) + first * w->depth,
                              (const float *)w->scales->data + first,
                              (int8_t *)w->codes->data + first * w->depth};
    if (!w->inputs || !job->settings.error_feedback)
        qz_round_to_nearest(&matrix);
    else if (!qz_round_with_feedback(&matrix, &w->inputs[group], w->corrections != NULL))
        return false;
    for (size_t row = 0; w->inputs && w->corrections && row < w->rows; row++) {
        const float loss = (float)qz_mean_loss(&matrix, row, &w->inputs[group]);
        w->corrections[first + row] = isfinite(loss) ? loss : 0;
    }
    return true;
}

static hl_status round_weights(const qz_job *job, qz_weights *w, hl_error *err) {
    if (w->inputs && job->settings.bias_correction) {
        w->corrections = hl_zeroed(w->groups * w->rows, sizeof *w->corrections);
        if (!w->corrections)
            return hl_fail_memory(err);
    }
    for (size_t group = 0; group < w->groups; group++)
        if (!round_group(job, w, group))
            return hl_fail_memory(err);
    release_inputs(w);
    hl_tensor_seal(w->codes);
    hl_tensor_seal(w->scales);
    return HL_OK;
}

hl_status qz_round_weights(qz_job *job, hl_error *err) {
    size_t total = 0, done = 0;
    for (hl_value i = 0; i < job->graph->nodes.count; i++) {
        if (job->weights[i].groups != 0) {
            HL_TRY(choose_scales(job, &job->weights[i], err));
            total++;
        }
        if (job->values[i].weights)
            make_room_for_bias(job, i);
    }
    for (hl_value i = 0; i < job->graph->nodes.count; i++) {
        if (job->weights[i].groups != 0) {
            HL_TRY(round_weights(job, &job->weights[i], err));
            qz_progress(job, "rounding weights", ++done, total);
        }
    }
    return HL_OK;
}
