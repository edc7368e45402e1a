// Runs the result beside the float graph, and adds up the errors of each value.
#include <math.h>

#include "src/quantize/host/vector.h"
#include "src/quantize/job.h"

// Sums in float32 run over this many elements, and then go into doubles.
enum { RUN = 256 };
// More would hardly change the figures.
enum { MOST_SAMPLES = 64 };

typedef struct sums {
    double plain, squares;
} sums;

static void add_lanes(sums *s, qz_floats plain, qz_floats squares) {
    for (int i = 0; i < QZ_LANES; i++) {
        s->plain += plain[i];
        s->squares += squares[i];
    }
}

static double about_mean(sums s, size_t count) {
    return s.squares - s.plain * s.plain / (double)count;
}

// Both are taken about their means, unless that leaves no signal. Elements that are not finite in
// floats count for nothing.
void qz_noise_add(qz_noise *total, const float *want, const float *got, size_t count) {
    const float pivot = isfinite(want[0]) ? want[0] : 0;
    sums signal = {0, 0}, noise = {0, 0};
    for (size_t first = 0; first < count; first += RUN) {
        qz_floats x = {0}, xx = {0}, e = {0}, ee = {0};
        for (size_t i = first; i < qz_least(first + RUN, count); i += QZ_LANES) {
            const qz_floats w = qz_load(want + i, count - i), g = qz_load(got + i, count - i);
            const qz_ints counts = ~qz_is_nan(w * 0) &
                                   ((qz_ints){0, 1, 2, 3} < (int32_t)qz_least(count - i, QZ_LANES));
            const qz_floats value = qz_select(counts, w - pivot, qz_splat(0)),
                            error = qz_select(counts, g - w, qz_splat(0));
            x += value;
            xx += value * value;
            e += error;
            ee += error * error;
        }
        add_lanes(&signal, x, xx);
        add_lanes(&noise, e, ee);
    }
    const bool is_flat = signal.squares == 0;
    const double errors = is_flat ? noise.squares : about_mean(noise, count);
    total->signal += is_flat ? (double)pivot * pivot * (double)count : about_mean(signal, count);
    total->noise += isnan(errors) ? INFINITY : fmax(errors, 0);
    total->runs++;
}

double qz_decibels(qz_noise total) {
    if (total.runs == 0)
        return NAN;
    return total.noise == 0 ? INFINITY : 10 * log10(total.signal / total.noise);
}

static hl_status compare(qz_job *job, size_t index, void *context, hl_error *err) {
    qz_host *other = context;
    qz_host_start(other, job->memory);
    for (hl_value i = 0; i < job->graph->nodes.count; i++) {
        if (!qz_is_activation(qz_node(job, i)))
            continue;
        HL_TRY(qz_host_advance(job->host, i, err));
        HL_TRY(qz_host_advance(other, job->results[i], err));
        qz_noise_add(&job->values[i].noise, qz_host_data(job->host, i),
                     qz_host_data(other, job->results[i]), qz_count(job, i));
    }
    return HL_OK;
}

hl_status qz_measure(qz_job *job, hl_error *err) {
    qz_host *other;
    for (hl_value i = 0; i < job->graph->nodes.count; i++)
        job->values[i].noise = (qz_noise){0};
    HL_TRY(qz_host_create(job->result, &other, err));
    const hl_status status = qz_each_sample(job, "measuring", MOST_SAMPLES, compare, other, err);
    qz_host_destroy(other);
    job->sqnr = INFINITY;
    for (hl_value i = 0; i < job->graph->nodes.count; i++)
        if (job->values[i].is_output)
            job->sqnr = fmin(job->sqnr, qz_decibels(job->values[i].noise));
    return status;
}
