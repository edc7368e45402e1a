// Running a case on two routes, and comparing them.
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "cli/harness/layout.h"

#define FAIL(err, status, ...) \
    (snprintf((err)->message, sizeof(err)->message, __VA_ARGS__), (hl_status)(status))

// An element may be off by own * |itself| + peak * the largest of its row + absolute. Where `rms`
// is set, that bounds the root mean square error as well, as a share of the rows' largest.
typedef struct tolerance {
    double own, peak, absolute, rms;
} tolerance;

static tolerance tolerance_of(const hl_case *c) {
    const double ulp = FLT_EPSILON, flushed = 2 * FLT_MIN; // Denormal results count as zero.
    const bool quantised = c->type == HL_Q4_0 || c->type == HL_Q8_0;
    switch (c->op) {
    case HL_CASE_SILU:
    case HL_CASE_SWIGLU: // The polynomial for 2^x, and the rounding of its argument.
        return (tolerance){2e-6, 0, flushed, 0};
    case HL_CASE_SIN:
    case HL_CASE_COS: // 1e-7 + 1e-9 * |x|. Nothing but being a sine is asked of x beyond 2^21.
        return (tolerance){0, 0, c->data == HL_DATA_EXTREME ? 2 : 2.5e-7,
                           c->data == HL_DATA_EXTREME ? 0.5 : 0};
    case HL_CASE_RMS_NORM: // The sum, the inverse root and the product each round.
        return (tolerance){4 * ulp, 0, flushed, 0};
    case HL_CASE_SOFTMAX: // x - max rounds, by up to 2^-18 where the result is still a float.
        return (tolerance){1e-5, 0, flushed, 0};
    case HL_CASE_ROPE: // Two rounded products may cancel.
        return (tolerance){0, 8 * ulp, flushed, 0};
    case HL_CASE_MATMUL: // Activations have 8 bits against quantised weights, else 15.
        return quantised ? (tolerance){0, 0.03, flushed, 0.005}
                         : (tolerance){0, 5e-4, flushed, 1e-4};
    case HL_CASE_ATTENTION: // A weight has 8 bits where 512 keys are equally likely.
        return (tolerance){0, 0.01, flushed, 0.002};
    default: // One rounding, though not always to even.
        return (tolerance){ulp, 0, flushed, 0};
    }
}

// Elementwise ops follow IEEE 754. Elsewhere, any number that is not finite stands for any other.
static bool same_class(const hl_case *c, float got, float want) {
    if (c->op >= HL_CASE_ADD && c->op <= HL_CASE_DIV)
        return isnan(got) == isnan(want) && isinf(got) == isinf(want);
    return isfinite(got) == isfinite(want);
}

// A dot product may be small by chance alone, so it is judged by the size that it might have had.
static double dot_size(const hl_case *c, int64_t row, int64_t column, float want) {
    const double usual =
        sqrt((double)c->length) / 2 * hl_row_scale(c, 0, row) * hl_row_scale(c, 1, column);
    return isfinite(want) ? fmax(usual, fabsf(want)) : usual;
}

static hl_status compare_floats(const hl_case *c, const float *got, const float *want, int64_t rows,
                                int64_t length, double *out_error, hl_error *err) {
    const tolerance t = tolerance_of(c);
    double squares = 0, worst = 0;
    int64_t worst_at = 0;
    for (int64_t first = 0; first < rows * length; first += length) {
        double row_peak = FLT_MIN;
        for (int64_t i = first; i < first + length; i++)
            row_peak = isfinite(want[i]) ? fmax(row_peak, fabsf(want[i])) : row_peak;
        for (int64_t i = first; i < first + length; i++) {
            const double peak = c->op == HL_CASE_MATMUL
                                    ? dot_size(c, first / length, i - first, want[i])
                                    : row_peak;
            const double gap = isfinite(want[i]) ? fabs((double)got[i] - want[i]) : 0;
            const double allowed = t.own * fabsf(want[i]) + t.peak * peak + t.absolute;
            const double error = !same_class(c, got[i], want[i]) ? INFINITY
                                 : gap > 0                       ? gap / allowed
                                                                 : 0;
            squares += gap * gap / (peak * peak);
            worst_at = error > worst ? i : worst_at;
            worst = fmax(worst, error);
        }
    }
    *out_error = fmax(worst, t.rms > 0 ? sqrt(squares / (double)(rows * length)) / t.rms : 0);
    if (*out_error <= 1)
        return HL_OK;
    return FAIL(
        err, HL_INVALID,
        "the error is %.3g times the tolerance; element %lld is %.9g, and the reference has %.9g",
        *out_error, (long long)worst_at, (double)got[worst_at], (double)want[worst_at]);
}

static hl_status compare(const hl_layout *l, const uint8_t *got, const uint8_t *want,
                         hl_case_result *result, hl_error *err) {
    const hl_shape *shape = &l->output.shape;
    const uint64_t begin = l->output.offset, end = begin + hl_shape_bytes(shape);
    const bool exact = l->c->op < HL_CASE_SILU;
    result->digest = 0xcbf29ce484222325u; // FNV-1a
    for (uint64_t i = 0; i < l->bytes; i++) {
        const bool is_output = i >= begin && i < end,
                   is_weights = i >= l->weights_begin && i < l->weights_end;
        if (got[i] != want[i] && (is_output ? exact : !is_weights))
            return FAIL(err, HL_INVALID,
                        "byte %lld of the output%s is 0x%02x, and the reference has 0x%02x",
                        (long long)(i - begin), is_output ? "" : ", which lies outside it,", got[i],
                        want[i]);
        if (is_output)
            result->digest = (result->digest ^ got[i]) * 0x100000001b3u;
    }
    const int64_t length = shape->dims[shape->rank - 1];
    return exact ? HL_OK
                 : compare_floats(l->c, (const float *)(got + begin), (const float *)(want + begin),
                                  (int64_t)((end - begin) / sizeof(float)) / length, length,
                                  &result->error, err);
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static hl_status measure(hl_backend *backend, hl_plan *plan, hl_case_result *result,
                         hl_error *err) {
    const uint64_t macs = hl_report_total(backend, HL_TOTAL_MACS),
                   packets = hl_report_total(backend, HL_TOTAL_PACKETS);
    const double start = now();
    const hl_status status = hl_plan_run(plan, err);
    result->seconds = now() - start;
    result->macs = hl_report_total(backend, HL_TOTAL_MACS) - macs;
    result->packets = hl_report_total(backend, HL_TOTAL_PACKETS) - packets;
    return status;
}

// Leaves the whole buffer, as it is after the runs, in `image`.
static hl_status run(const hl_layout *sized, uint64_t seed, int runs, hl_backend *backend,
                     uint8_t *image, hl_case_result *result, hl_error *err) {
    hl_layout l = {
        .c = sized->c, .image = memset(image, HL_GUARD_BYTE, sized->bytes), .random = seed};
    hl_plan *plan = NULL;
    hl_status status = hl_buffer_create(backend, sized->bytes, &l.buffer, err);
    if (status == HL_OK)
        status = hl_graph_create(&l.graph, err);
    if (status == HL_OK) {
        hl_graph_origin(l.graph, hl_case_op_name(l.c->op), hl_type_name(l.c->type));
        hl_case_build(&l);
        status = hl_buffer_write(l.buffer, 0, image, sized->bytes, err);
    }
    if (status == HL_OK)
        status = hl_plan_create(backend, l.graph, &plan, err);
    for (int i = 0; i < runs && status == HL_OK; i++)
        status = measure(backend, plan, result, err);
    if (status == HL_OK)
        status = hl_buffer_read(l.buffer, 0, image, sized->bytes, err);
    hl_plan_destroy(plan);
    hl_graph_destroy(l.graph);
    hl_buffer_destroy(l.buffer);
    return status;
}

hl_status hl_case_check(const hl_case *c, uint64_t seed, bool timed, hl_backend *subject,
                        hl_backend *reference, hl_case_result *out_result, hl_error *err) {
    *out_result = (hl_case_result){0};
    hl_layout sized = {.c = c};
    hl_status status = hl_graph_create(&sized.graph, err);
    if (status != HL_OK)
        return status;
    hl_case_build(&sized);
    hl_graph_destroy(sized.graph);

    uint8_t *got = malloc(sized.bytes), *want = malloc(sized.bytes);
    status = got && want ? run(&sized, seed, 1, reference, want, &(hl_case_result){0}, err)
                         : FAIL(err, HL_NO_MEMORY, "the host is out of memory");
    if (status == HL_OK)
        status = run(&sized, seed, timed ? 2 : 1, subject, got, out_result, err);
    if (status == HL_OK)
        status = compare(&sized, got, want, out_result, err);
    free(got);
    free(want);
    return status;
}

hl_status hl_open_reference(hl_backend **out_backend, hl_error *err) {
    hl_options *options;
    hl_status status = hl_options_create(&options, err);
    if (status == HL_OK)
        status = hl_options_set(options, "route", "reference", err);
    if (status == HL_OK)
        status = hl_options_set(options, "log_level", "error", err);
    if (status == HL_OK)
        status = hl_backend_create(options, out_backend, err);
    hl_options_destroy(options);
    return status;
}
