// The two passes over the samples that run the float graph: for extremes, and then for histograms
// within those, and for the moments of what weights are multiplied by.
#include <stdlib.h>

#include "src/quantize/host/kernels.h"
#include "src/quantize/host/vector.h"
#include "src/quantize/job.h"

// A covariance costs more than its layer, and one of this many vectors gains little from more.
enum { ENOUGH_VECTORS = 1 << 14, LEAST_PER_SAMPLE = 64, BATCH_VECTORS = 192 };

static hl_status extend_ranges(qz_job *job, size_t index, void *context, hl_error *err) {
    for (hl_value i = 0; i < job->graph->nodes.count; i++) {
        HL_TRY(qz_host_advance(job->host, i, err));
        if (qz_is_activation(qz_node(job, i)))
            qz_range_extend(&job->values[i].seen, qz_host_data(job->host, i), qz_count(job, i));
    }
    return HL_OK;
}

hl_status qz_find_extremes(qz_job *job, hl_error *err) {
    return qz_each_sample(job, "finding ranges", SIZE_MAX, extend_ranges, NULL, err);
}

// One vector from the ith of `taken` equal parts. The place within it is scattered, so that no
// column of an image is favoured.
static size_t chosen_vector(size_t i, size_t taken, size_t all, size_t sample) {
    const size_t first = i * all / taken, size = (i + 1) * all / taken - first;
    const uint64_t scattered = (i + 1 + (uint64_t)sample * taken) * 0x9e3779b97f4a7c15u;
    return first + (size_t)(scattered >> 33) % size;
}

static bool add_vectors(const qz_job *job, hl_value product, size_t sample, float *batch) {
    const hl_node *node = qz_node(job, product);
    const qz_weights *w = job->values[product].weights;
    const float *x = qz_host_data(job->host, node->inputs[0]);
    const size_t all = qz_count(job, product) / (w->groups * w->rows),
                 taken = qz_least(all, LEAST_PER_SAMPLE + ENOUGH_VECTORS / job->samples->count);
    bool ok = true;
    for (size_t first = 0; first < taken; first += BATCH_VECTORS) {
        const size_t count = qz_least(BATCH_VECTORS, taken - first);
        for (size_t group = 0; ok && group < w->groups; group++) {
            for (size_t i = 0; i < count; i++) {
                const size_t vector = chosen_vector(first + i, taken, all, sample);
                if (node->op == HL_OP_CONV)
                    qz_copy_window(batch + i * w->depth, x, &qz_node(job, node->inputs[0])->shape,
                                   node, vector, group);
                else
                    memcpy(batch + i * w->depth, x + vector * w->depth, w->depth * sizeof *x);
            }
            ok = qz_moments_add(&w->inputs[group], batch, count);
        }
    }
    return ok;
}

static hl_status add_moments(const qz_job *job, hl_value product, size_t sample, hl_error *err) {
    float *batch = malloc(BATCH_VECTORS * job->values[product].weights->depth * sizeof *batch);
    const bool ok = batch && add_vectors(job, product, sample, batch);
    free(batch);
    return ok ? HL_OK : hl_fail_memory(err);
}

static hl_status add_statistics(qz_job *job, size_t index, void *context, hl_error *err) {
    for (hl_value i = 0; i < job->graph->nodes.count; i++) {
        const qz_value *v = &job->values[i];
        HL_TRY(qz_host_advance(job->host, i, err));
        if (v->histogram)
            qz_histogram_add(v->histogram, qz_host_data(job->host, i), qz_count(job, i));
        if (v->weights && v->weights->inputs)
            HL_TRY(add_moments(job, i, index, err));
    }
    return HL_OK;
}

hl_status qz_gather_statistics(qz_job *job, hl_error *err) {
    bool any = false;
    for (hl_value i = 0; i < job->graph->nodes.count; i++)
        any |= job->values[i].histogram || job->weights[i].inputs;
    return any ? qz_each_sample(job, "gathering statistics", SIZE_MAX, add_statistics, NULL, err)
               : HL_OK;
}
