// Precision auto: finds what 8 bits in each value cost the outputs, and then the fewest of the
// dearest values that must have 16.
//
// A trial for each value would take time in proportion to the square of the graph. So neighbours
// are tried together, and share the cost by the error that each has itself.
#include <math.h>
#include <stdlib.h>

#include "src/quantize/host/kernels.h"
#include "src/quantize/job.h"

enum { MOST_TRIALS = 32, TRIAL_SAMPLES = 6 };

typedef struct candidate {
    hl_value value;
    size_t trial;
    qz_noise own;
    double cost;
} candidate;

typedef struct search {
    candidate *candidates; // In the graph's order, and then by falling cost.
    size_t count, trials;
    float **outputs; // Those of floats for the current sample, by value.
    double costs[MOST_TRIALS];
} search;

static hl_status keep_outputs(qz_job *job, search *s, hl_error *err) {
    for (hl_value i = 0; i < job->graph->nodes.count; i++) {
        if (!job->values[i].is_output)
            continue;
        HL_TRY(qz_host_advance(job->host, i, err));
        if (!s->outputs[i])
            s->outputs[i] = hl_zeroed(qz_count(job, i), sizeof(float));
        if (!s->outputs[i])
            return hl_fail_memory(err);
        memcpy(s->outputs[i], qz_host_data(job->host, i), qz_count(job, i) * sizeof(float));
    }
    return HL_OK;
}

static hl_status round_in_place(const qz_job *job, candidate *c, hl_error *err) {
    const size_t count = qz_count(job, c->value);
    const qz_coding coding = qz_coding_at(job, c->value, 8);
    float *x = qz_host_data(job->host, c->value), *exact = malloc(count * (sizeof *x + 1));
    if (!exact)
        return hl_fail_memory(err);
    memcpy(exact, x, count * sizeof *x);
    qz_encode(exact + count, coding.type, coding.quant, x, count);
    qz_decode(x, exact + count, coding.type, coding.quant, count);
    qz_noise_add(&c->own, exact, x, count);
    free(exact);
    return HL_OK;
}

static double noise_ratio(qz_noise n) {
    return n.signal > 0 ? fmin(n.noise / n.signal, 1) : 0;
}

// Runs floats, but for the candidates of one trial.
static hl_status run_trial(qz_job *job, search *s, size_t trial, hl_error *err) {
    candidate *c = s->candidates, *end = c + s->count;
    while (c < end && c->trial != trial)
        c++;
    qz_host_start(job->host, job->memory);
    for (hl_value i = 0; i < job->graph->nodes.count; i++) {
        HL_TRY(qz_host_advance(job->host, i, err));
        if (c < end && c->trial == trial && c->value == i)
            HL_TRY(round_in_place(job, c++, err));
        if (job->values[i].is_output) {
            qz_noise n = {0};
            qz_noise_add(&n, s->outputs[i], qz_host_data(job->host, i), qz_count(job, i));
            s->costs[trial] += noise_ratio(n);
        }
    }
    return HL_OK;
}

static hl_status run_trials(qz_job *job, size_t index, void *context, hl_error *err) {
    search *s = context;
    HL_TRY(keep_outputs(job, s, err));
    for (size_t trial = 0; trial < s->trials; trial++)
        HL_TRY(run_trial(job, s, trial, err));
    return HL_OK;
}

static int by_falling_cost(const void *left, const void *right) {
    const candidate *a = left, *b = right;
    return a->cost != b->cost ? (a->cost < b->cost ? 1 : -1)
                              : (a->value > b->value) - (a->value < b->value);
}

static hl_status rank_candidates(qz_job *job, search *s, hl_error *err) {
    double shares[MOST_TRIALS] = {0};
    s->trials = s->count < MOST_TRIALS ? s->count : MOST_TRIALS;
    for (size_t i = 0; i < s->count; i++)
        s->candidates[i].trial = i * s->trials / s->count;
    HL_TRY(qz_each_sample(job, "finding sensitive layers", TRIAL_SAMPLES, run_trials, s, err));
    for (const candidate *c = s->candidates; c < s->candidates + s->count; c++)
        shares[c->trial] += noise_ratio(c->own);
    for (candidate *c = s->candidates; c < s->candidates + s->count; c++)
        if (shares[c->trial] > 0)
            c->cost = s->costs[c->trial] * noise_ratio(c->own) / shares[c->trial];
    qsort(s->candidates, s->count, sizeof *s->candidates, by_falling_cost);
    return HL_OK;
}

static hl_status try_widening(qz_job *job, const search *s, size_t count, hl_error *err) {
    for (size_t i = 0; i < s->count; i++)
        job->values[s->candidates[i].value].bits = i < count ? 16 : 8;
    HL_TRY(qz_emit(job, err));
    return qz_measure(job, err);
}

static bool is_enough(const qz_job *job) {
    return job->sqnr >= job->settings.min_sqnr;
}

static hl_status widen(qz_job *job, search *s, hl_error *err) {
    HL_TRY(try_widening(job, s, 0, err));
    if (is_enough(job) || s->count == 0)
        return HL_OK;
    HL_TRY(try_widening(job, s, s->count, err));
    if (!is_enough(job))
        return HL_OK;
    HL_TRY(rank_candidates(job, s, err));
    size_t too_few = 0, enough = s->count;
    while (enough - too_few > 1) {
        const size_t count = too_few + (enough - too_few) / 2;
        HL_TRY(try_widening(job, s, count, err));
        *(is_enough(job) ? &enough : &too_few) = count;
    }
    for (size_t i = 0; i < enough; i++)
        job->values[s->candidates[i].value].remark = "at 16 bits, to reach min_sqnr";
    return is_enough(job) ? HL_OK : try_widening(job, s, enough, err);
}

hl_status qz_widen(qz_job *job, hl_error *err) {
    const size_t nodes = job->graph->nodes.count;
    search s = {.candidates = hl_zeroed(nodes, sizeof *s.candidates),
                .outputs = (float **)hl_zeroed(nodes, sizeof *s.outputs)};
    for (hl_value i = 0; s.candidates && i < nodes; i++)
        if (job->values[i].role == QZ_CODED && !job->values[i].must_be_wide)
            s.candidates[s.count++].value = i;
    const hl_status status = s.candidates && s.outputs ? widen(job, &s, err) : hl_fail_memory(err);
    for (size_t i = 0; s.outputs && i < nodes; i++)
        free(s.outputs[i]);
    free((void *)s.outputs);
    free(s.candidates);
    return status;
}
