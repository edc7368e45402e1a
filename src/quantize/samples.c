// Samples pass through one buffer, so memory does not grow with their number.
#include <math.h>

#include "src/quantize/job.h"

void qz_progress(const qz_job *job, const char *stage, size_t done, size_t total) {
    if (job->samples && job->samples->progress)
        job->samples->progress(job->samples->context, stage, done, total);
}

static hl_status check_input(const hl_port *port, const void *data, hl_error *err) {
    const hl_type type = port->shape.type;
    const int64_t count = type == HL_F32 || type == HL_F16 ? hl_shape_elements(&port->shape) : 0;
    for (int64_t i = 0; i < count; i++) {
        const float x =
            type == HL_F32 ? ((const float *)data)[i] : hl_f16_to_f32(((const uint16_t *)data)[i]);
        if (!isfinite(x))
            return hl_fail(err, HL_INVALID,
                           "element %lld of the input '%s' is %s; repair the sample, or leave it "
                           "out",
                           (long long)i, port->name, isnan(x) ? "NaN" : "infinite");
    }
    return HL_OK;
}

static hl_status run_sample(qz_job *job, size_t index, qz_sample_fn *visit, void *context,
                            hl_error *err) {
    for (size_t i = 0; i < job->bundle->inputs.count; i++)
        HL_TRY(check_input(&job->bundle->inputs.items[i], job->inputs[i], err));
    qz_host_start(job->host, job->memory);
    return visit(job, index, context, err);
}

static void blame_sample(const hl_samples *samples, size_t index, hl_error *err) {
    const char *name = samples->name ? samples->name(samples->context, index) : NULL;
    if (name)
        hl_error_prefix(err, "the sample '%s'", name);
    else
        hl_error_prefix(err, "sample %zu of %zu", index + 1, samples->count);
}

hl_status qz_each_sample(qz_job *job, const char *stage, size_t most, qz_sample_fn *visit,
                         void *context, hl_error *err) {
    const hl_samples *samples = job->samples;
    const size_t total = most < samples->count ? most : samples->count;
    qz_progress(job, stage, 0, total);
    for (size_t done = 0; done < total; done++) {
        const size_t index = total == samples->count ? done : done * samples->count / total;
        HL_TRY(samples->read(samples->context, index, job->inputs, err));
        const hl_status status = run_sample(job, index, visit, context, err);
        if (status != HL_OK) {
            blame_sample(samples, index, err);
            return status;
        }
        qz_progress(job, stage, done + 1, total);
    }
    return HL_OK;
}
