// What the stages of one run of the quantiser share. They are declared in the order of their work.
#ifndef HL_QUANTIZE_JOB_H
#define HL_QUANTIZE_JOB_H

#include "src/bundle/bundle.h"
#include "src/quantize/histogram.h"
#include "src/quantize/host/host.h"
#include "src/quantize/moments.h"
#include "src/quantize/settings.h"

// At 16 bits a range is this many times what was observed: a bit that costs little, for inputs
// that go further than the samples did.
enum { QZ_HEADROOM = 2 };

typedef enum qz_role {
    QZ_LEFT,   // It stays as it is.
    QZ_INSIDE, // It is a step on the way from coded values to another, and a kernel may skip it.
    QZ_CODED,  // It is quantised, and at once dequantised.
    QZ_PICKED, // Its elements are some of a coded value's.
    QZ_GIVEN,  // The model has quantised it, or what it is picked from.
} qz_role;

// The constant weights of one or more products, as `groups` matrices of `rows` x `depth`.
typedef struct qz_weights {
    hl_value value;
    hl_op op;
    size_t groups, rows, depth;
    qz_moments *inputs;        // For each group, during calibration. May be NULL.
    hl_tensor *codes, *scales; // With a scale for each row.
    float *corrections;        // To add to each row's bias. May be NULL.
} qz_weights;

// The squares of a value about its mean, and of its errors, over the samples so far.
typedef struct qz_noise {
    double signal, noise;
    size_t runs;
} qz_noise;

typedef struct qz_value {
    hl_value user; // If it has just one.
    hl_value root; // What it is picked from, or else itself.
    qz_range seen; // Over all samples.
    qz_role role;
    uint32_t bits;           // Of a coded value.
    qz_range narrow, wide;   // Of a coded value: what it covers at 8 bits, and at 16.
    bool must_be_wide;       // Of a coded value.
    bool is_output;          // Accuracy is judged by it.
    bool is_read_exactly;    // Some of its elements are made integers, or tested for equality.
    qz_histogram *histogram; // During calibration.
    qz_weights *weights;     // Of a product whose weights are to be rounded. The job owns them.
    hl_value product;        // Of a sum that adds a bias to a matmul.
    hl_value bias;           // Of a product: the constant that it or that sum adds.
    hl_value halves;         // Of a constant: what it is in the result, as FP16.
    bool has_halves;         // Of a product or a gather: it reads such a constant.
    qz_noise noise;          // As last measured.
    const char *remark;      // Static text.
} qz_value;

typedef struct qz_job {
    qz_settings settings;
    const hl_bundle *bundle;
    const hl_samples *samples; // May be NULL.
    hl_graph *graph;           // With floats still. The values are its.
    qz_value *values;
    qz_weights *weights; // Listed by their value, where `groups` is not 0.
    qz_host *host;       // Runs `graph`.
    uint8_t *memory;     // Holds the current sample.
    void **inputs;       // Within it.
    hl_graph *result;
    hl_value *results; // What each value is in `result`.
    double sqnr;       // As last measured.
} qz_job;

static inline const hl_node *qz_node(const qz_job *job, hl_value value) {
    return value == HL_NO_VALUE ? NULL : &job->graph->nodes.items[value];
}

static inline size_t qz_count(const qz_job *job, hl_value value) {
    return (size_t)hl_shape_elements(&qz_node(job, value)->shape);
}

static inline bool qz_is_activation(const hl_node *node) {
    return node->shape.type == HL_F32 && !node->is_constant && !hl_is_store(node);
}

static inline bool qz_is_product(const hl_node *node) {
    return (node->op == HL_OP_CONV || node->op == HL_OP_MATMUL) && qz_is_activation(node);
}

static inline bool qz_is_gather(const hl_node *node) {
    return node->op == HL_OP_GATHER || node->op == HL_OP_GATHER_ROWS ||
           node->op == HL_OP_GATHER_ELEMENTS;
}

// Whether each element of the result is one of the first input.
static inline bool qz_only_picks(const hl_node *node) {
    return node->op == HL_OP_VIEW || qz_is_gather(node) ||
           ((node->op == HL_OP_POOL || node->op == HL_OP_REDUCE) &&
            (node->kind == HL_GREATEST || node->kind == HL_LEAST));
}

// The data of a constant node of HL_F32, else NULL.
static inline const float *qz_floats_of(const qz_job *job, hl_value value) {
    const hl_tensor *tensor = hl_constant_tensor(job->graph, value);
    return tensor && tensor->shape.type == HL_F32 ? (const float *)tensor->data : NULL;
}

// The table that a node gathers from, if that is large enough to be worth shrinking. Else NULL.
static inline const float *qz_table_of(const qz_job *job, const hl_node *node) {
    return qz_is_gather(node) && qz_count(job, node->inputs[0]) >= 4096
               ? qz_floats_of(job, node->inputs[0])
               : NULL;
}

// --- prepare.c and masks.c ---

// Gives the job its graph, simplified, and all that depends on that alone.
hl_status qz_prepare(qz_job *job, hl_error *err);
void qz_job_release(qz_job *job);
// Merges equal values, and drops the nodes and constants that nothing needs.
hl_status qz_tidy(hl_graph *graph, hl_error *err);
// Raises the huge negative constants that go nowhere but into softmaxes.
hl_status qz_clamp_masks(hl_graph *graph, hl_error *err);

// --- samples.c ---

typedef hl_status qz_sample_fn(qz_job *job, size_t index, void *context, hl_error *err);
// Reads and checks up to `most` samples, evenly spread. It starts the host on each, and visits it.
hl_status qz_each_sample(qz_job *job, const char *stage, size_t most, qz_sample_fn *visit,
                         void *context, hl_error *err);
void qz_progress(const qz_job *job, const char *stage, size_t done, size_t total);

// --- calibrate.c, place.c, codings.c and weights.c ---

hl_status qz_find_extremes(qz_job *job, hl_error *err);
hl_status qz_place(qz_job *job, hl_error *err); // Gives values their roles.
hl_status qz_find_weights(qz_job *job, hl_error *err);
hl_status qz_start_histograms(qz_job *job, hl_error *err);
hl_status qz_gather_statistics(qz_job *job, hl_error *err); // Histograms and moments.
void qz_choose_ranges(qz_job *job);
hl_status qz_round_weights(qz_job *job, hl_error *err);
void qz_weights_release(qz_weights *weights);

// The value that shows a coded one's accuracy: a later one, if the coding leaves out numbers that
// make no difference to that.
hl_value qz_judged_by(const qz_job *job, hl_value coded);
qz_coding qz_coding_at(const qz_job *job, hl_value coded, uint32_t bits);

// --- emit.c and halves.c, which give the job a new result ---

hl_status qz_emit(qz_job *job, hl_error *err);
hl_status qz_emit_halves(qz_job *job, hl_error *err);

// --- measure.c and widen.c ---

// Compares the result with floats, value by value.
hl_status qz_measure(qz_job *job, hl_error *err);
void qz_noise_add(qz_noise *total, const float *want, const float *got, size_t count);
double qz_decibels(qz_noise total); // NaN if nothing was added.

// Emits and measures a result that has just enough values at 16 bits, or else all of them.
hl_status qz_widen(qz_job *job, hl_error *err);

#endif
