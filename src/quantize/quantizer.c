// The public interface, and the order of the stages.
#include <math.h>
#include <stdlib.h>

#include "src/quantize/layers.h"

struct hl_quantizer {
    qz_settings settings;
    qz_layers layers;
    double sqnr;
};

hl_status hl_quantizer_create(hl_quantizer **out_quantizer, hl_error *err) {
    hl_quantizer made = {.sqnr = NAN};
    *out_quantizer = NULL;
    HL_TRY(qz_settings_reset(&made.settings, err));
    *out_quantizer = malloc(sizeof made);
    if (!*out_quantizer)
        return hl_fail_memory(err);
    **out_quantizer = made;
    return HL_OK;
}

void hl_quantizer_destroy(hl_quantizer *quantizer) {
    if (quantizer)
        qz_layers_release(&quantizer->layers);
    free(quantizer);
}

hl_status hl_quantizer_set(hl_quantizer *quantizer, const char *name, const char *value,
                           hl_error *err) {
    return qz_settings_set(&quantizer->settings, name, value, err);
}

const hl_layer_info *hl_quantizer_layer(const hl_quantizer *quantizer, size_t index) {
    return index < quantizer->layers.count ? &quantizer->layers.items[index] : NULL;
}

double hl_quantizer_sqnr(const hl_quantizer *quantizer) {
    return quantizer->sqnr;
}

static hl_status to_halves(qz_job *job, hl_error *err) {
    if (!job->samples)
        return qz_emit_halves(job, err);
    HL_TRY(qz_find_extremes(job, err));
    HL_TRY(qz_emit_halves(job, err));
    return qz_measure(job, err);
}

static hl_status to_integers(qz_job *job, hl_error *err) {
    HL_TRY(qz_find_extremes(job, err));
    HL_TRY(qz_place(job, err));
    HL_TRY(qz_find_weights(job, err));
    HL_TRY(qz_start_histograms(job, err));
    HL_TRY(qz_gather_statistics(job, err));
    qz_choose_ranges(job);
    HL_TRY(qz_round_weights(job, err));
    if (job->settings.precision == QZ_AUTO)
        return qz_widen(job, err);
    HL_TRY(qz_emit(job, err));
    return qz_measure(job, err);
}

static hl_status check_accuracy(const qz_job *job, hl_error *err) {
    static const char *const remedies[] = {[QZ_A8W8] = "use precision auto",
                                           [QZ_A16W8] = "use precision fp16",
                                           [QZ_FP16] = "keep the model in float32",
                                           [QZ_AUTO] = "use precision fp16"};
    const qz_settings *s = &job->settings;
    if ((!s->has_min_sqnr && s->precision != QZ_AUTO) || job->sqnr >= s->min_sqnr)
        return HL_OK;
    return hl_fail(
        err, HL_UNSUPPORTED,
        "the model reaches %.1f dB on the samples%s, and min_sqnr is %g; lower that, or %s",
        job->sqnr, s->precision == QZ_AUTO ? " with all activations at 16 bits" : "", s->min_sqnr,
        remedies[s->precision]);
}

static hl_status run(hl_quantizer *quantizer, qz_job *job, hl_error *err) {
    const bool halves = job->settings.precision == QZ_FP16;
    if (!job->samples && (!halves || job->settings.has_min_sqnr))
        return hl_fail(err, HL_INVALID,
                       "there are no samples to %s; give some typical inputs (30 are enough)%s",
                       halves ? "measure min_sqnr on" : "calibrate with",
                       halves ? "" : ", or use precision fp16");
    HL_TRY(qz_prepare(job, err));
    HL_TRY(halves ? to_halves(job, err) : to_integers(job, err));
    HL_TRY(qz_describe_layers(job, &quantizer->layers, err));
    quantizer->sqnr = job->sqnr;
    HL_TRY(check_accuracy(job, err));
    return qz_tidy(job->result, err);
}

hl_status hl_quantizer_run(hl_quantizer *quantizer, hl_bundle *bundle, const hl_samples *samples,
                           hl_error *err) {
    qz_job job = {.settings = quantizer->settings,
                  .bundle = bundle,
                  .samples = samples && samples->count > 0 ? samples : NULL,
                  .sqnr = NAN};
    qz_layers_release(&quantizer->layers);
    quantizer->sqnr = NAN;
    const hl_status status = run(quantizer, &job, err);
    if (status == HL_OK) {
        hl_bundle_replace_graph(bundle, job.result);
        job.result = NULL;
    }
    qz_job_release(&job);
    return status;
}
