// Chooses the range that each coded value covers.
#include <math.h>
#include <stdlib.h>

#include "src/quantize/job.h"

#define NONE HL_NO_VALUE

static const qz_range unbounded = {-INFINITY, INFINITY};

// If only some of a value's elements are used, as by a max pool, it is those that must fit.
static hl_value last_picked(const qz_job *job, hl_value value) {
    while (job->values[value].user != NONE && qz_only_picks(qz_node(job, job->values[value].user)))
        value = job->values[value].user;
    return value;
}

// What the op can give.
static qz_range bounds_of(const hl_node *node) {
    if (node->op == HL_OP_CLAMP)
        return (qz_range){fminf(node->low, 0), fmaxf(node->high, 0)};
    if (node->op == HL_OP_SOFTMAX || (node->op == HL_OP_UNARY && node->kind == HL_SIGMOID))
        return (qz_range){0, 1};
    return node->op == HL_OP_UNARY && node->kind == HL_TANH ? (qz_range){-1, 1} : unbounded;
}

// Beyond this, the only user gives all but the same result: the change is far below a step of 8
// bits, if there are results above 1.
static qz_range range_that_matters(const qz_job *job, hl_value value) {
    const hl_value at = job->values[value].user;
    const hl_node *user = qz_node(job, at);
    if (!user || user->op != HL_OP_UNARY || job->values[at].seen.high < 1)
        return unbounded;
    switch (user->kind) {
    case HL_HARD_SWISH:
        return (qz_range){-3, INFINITY};
    case HL_GELU:
    case HL_GELU_TANH:
        return (qz_range){-4, INFINITY};
    default:
        return user->kind == HL_SILU ? (qz_range){-9, INFINITY} : unbounded;
    }
}

static qz_range extremes_of(const qz_job *job, hl_value value) {
    if (qz_table_of(job, qz_node(job, value)))
        return job->values[value].seen;
    const hl_value used = last_picked(job, value);
    return qz_range_within(job->values[used].seen, range_that_matters(job, used));
}

// An output's extremes, such as the best class's score, are what it is read for.
static bool may_be_clipped(const qz_job *job, hl_value value) {
    const qz_settings *s = &job->settings;
    return job->values[value].role == QZ_CODED && s->observer != QZ_MIN_MAX &&
           (s->observer == QZ_PERCENTILE || s->precision != QZ_A16W8) &&
           !job->values[last_picked(job, value)].is_output &&
           !qz_table_of(job, qz_node(job, value)) && qz_width(extremes_of(job, value)) > 0;
}

hl_status qz_start_histograms(qz_job *job, hl_error *err) {
    for (hl_value i = 0; i < job->graph->nodes.count; i++) {
        if (!may_be_clipped(job, i))
            continue;
        qz_histogram *h = job->values[last_picked(job, i)].histogram = calloc(1, sizeof *h);
        if (!h)
            return hl_fail_memory(err);
        h->range = extremes_of(job, i);
    }
    return HL_OK;
}

static void choose_range(qz_job *job, hl_value value) {
    qz_value *v = &job->values[value];
    const hl_node *node = qz_node(job, value);
    const qz_value *used = &job->values[last_picked(job, value)];
    qz_range all = used->seen;
    if (!used->histogram)
        v->narrow = extremes_of(job, value);
    else if (job->settings.observer == QZ_PERCENTILE)
        v->narrow = all = qz_percentile_range(used->histogram, job->settings.percentile);
    else
        v->narrow = qz_least_error_range(used->histogram, 8);
    const qz_range roomy = {(float)QZ_HEADROOM * all.low, (float)QZ_HEADROOM * all.high};
    v->wide = qz_table_of(job, node) ? v->seen : qz_range_within(roomy, bounds_of(node));
    if (qz_width(v->seen) == 0)
        v->remark = "0 in every sample, so its range is taken to be 0 to 1";
}

static bool covers(qz_range outer, qz_range inner) {
    return outer.low <= inner.low && outer.high >= inner.high;
}

static void copy_ranges(qz_value *to, const qz_value *from) {
    to->narrow = from->narrow;
    to->wide = from->wide;
}

// Padding that adds nothing to a value's range keeps its coding, so it is a plain copy.
static void inherit_ranges(const qz_job *job, hl_value concat) {
    const hl_node *node = qz_node(job, concat);
    const qz_value *only = NULL;
    int parts = 0;
    for (int i = 0; i < HL_MAX_INPUTS && node->inputs[i] != NONE; i++) {
        if (!qz_node(job, node->inputs[i])->is_constant) {
            only = &job->values[node->inputs[i]];
            parts++;
        }
    }
    if (parts == 1 && job->values[only->root].role == QZ_CODED &&
        covers(only->seen, job->values[concat].seen))
        copy_ranges(&job->values[concat], &job->values[only->root]);
}

// A part that is only joined is made in the coding of the whole, and so is rounded once.
static void share_ranges(const qz_job *job, hl_value part) {
    qz_value *v = &job->values[part];
    const hl_node *node = qz_node(job, part), *user = qz_node(job, v->user);
    if (!user || user->op != HL_OP_CONCAT || qz_table_of(job, node))
        return;
    const qz_value *whole = &job->values[v->user];
    if (whole->role == QZ_CODED && whole->bits == v->bits && covers(bounds_of(node), whole->wide))
        copy_ranges(v, whole);
}

// QNN loses precision in a product's second operand, so that has no bit to spare.
static void drop_headroom(const qz_job *job, hl_value operand) {
    qz_value *v = &job->values[job->values[operand].root];
    v->wide = qz_range_within(v->wide, v->seen);
}

void qz_choose_ranges(qz_job *job) {
    for (hl_value i = 0; i < job->graph->nodes.count; i++) {
        if (qz_is_product(qz_node(job, i)))
            drop_headroom(job, qz_node(job, i)->inputs[1]);
        if (job->values[i].role != QZ_CODED)
            continue;
        choose_range(job, i);
        if (qz_node(job, i)->op == HL_OP_CONCAT)
            inherit_ranges(job, i);
    }
    for (hl_value i = (hl_value)job->graph->nodes.count; i-- > 0;)
        if (job->values[i].role == QZ_CODED)
            share_ranges(job, i);
}

hl_value qz_judged_by(const qz_job *job, hl_value coded) {
    const hl_value used = last_picked(job, coded);
    return covers(range_that_matters(job, used), job->values[used].seen) ? used
                                                                         : job->values[used].user;
}

qz_coding qz_coding_at(const qz_job *job, hl_value coded, uint32_t bits) {
    const qz_value *v = &job->values[coded];
    return qz_coding_over(bits == 8 ? v->narrow : v->wide, bits, job->settings.min_scale);
}
