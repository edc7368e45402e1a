// Adding a context: the bundle is planned as it would be for a run, and what QNN makes is kept.
#include <stdio.h>
#include <stdlib.h>

#include "src/base/options.h"
#include "src/bundle/bundle.h"
#include "src/runtime/backend.h"

// A context is found by a hash of its graph, so this must be the very one that loading gives.
static hl_status copy_as_loaded(const hl_bundle *bundle, hl_bundle **out_copy, hl_error *err) {
    hl_bundle portable = *bundle;
    portable.contexts = (hl_contexts){0};
    void *data;
    size_t bytes;
    HL_TRY(hl_bundle_encode(&portable, &data, &bytes, err));
    const hl_status status = hl_bundle_decode(data, bytes, out_copy, err);
    free(data);
    return status;
}

static hl_status tag(hl_context *context, const hl_options *options, const qn_platform *platform,
                     hl_error *err) {
    const hl_chip *chip = &platform->chip, *wanted = NULL;
    if (*hl_option_text(options, HL_OPTION_SOC))
        HL_TRY(hl_chip_find(hl_option_text(options, HL_OPTION_SOC), &wanted, err));
    if (wanted && wanted->hexagon_version != chip->hexagon_version)
        return hl_fail(err, HL_UNSUPPORTED,
                       "on a device, QNN compiles only for its own chip, which is %s; compile for "
                       "%s on a PC",
                       chip->name, wanted->name);
    if (platform->no_pieces)
        return hl_fail(err, HL_INVALID, "a context cannot be made while %s; unset that",
                       platform->no_pieces);
    snprintf(context->soc, sizeof context->soc, "%s", chip->name);
    context->info.hexagon_version = chip->hexagon_version;
    context->info.vtcm_mib = chip->vtcm_mib;
    hl_parse_release(platform->qnn_version, context->release);
    return HL_OK;
}

// No other thread knows the backend, so it needs no lock.
static hl_status fill(hl_context *context, const hl_options *options, hl_backend *backend,
                      const hl_bundle *bundle, hl_error *err) {
    const qn_platform platform = qn_platform_of(backend->device);
    HL_TRY(tag(context, options, &platform, err));
    qn_keep_pieces(backend->device);
    hl_runner *runner;
    HL_TRY(hl_runner_create(backend, bundle, &runner, err));
    const hl_status status =
        qn_take_pieces(backend->device, &context->pieces, &context->info.needs_fp16, err);
    hl_runner_destroy(runner);
    hl_context_describe(context);
    if (status == HL_OK && context->pieces.count == 0)
        return hl_fail(err, HL_UNSUPPORTED,
                       "QNN takes no node of this model on %s, so it needs no context; leave that "
                       "chip out",
                       context->soc);
    return status;
}

static hl_status compile(hl_context *context, hl_options *options, const hl_bundle *bundle,
                         hl_error *err) {
    HL_TRY(hl_options_set(options, "route", "qnn", err));
    HL_TRY(hl_options_set(options, "report", "", err));
    hl_bundle *copy;
    HL_TRY(copy_as_loaded(bundle, &copy, err));
    hl_backend *backend;
    hl_status status = hl_backend_create(options, &backend, err);
    if (status == HL_OK)
        status = fill(context, options, backend, copy, err);
    hl_backend_destroy(backend);
    hl_bundle_destroy(copy);
    return status;
}

// On success it has taken the context, maybe in the place of one for the same chip.
static hl_status keep(hl_contexts *contexts, hl_context *context, hl_error *err) {
    for (size_t i = 0; i < contexts->count; i++) {
        hl_context *old = contexts->items[i];
        if (strcmp(old->soc, context->soc) == 0 && old->info.vtcm_mib == context->info.vtcm_mib) {
            hl_context_destroy(old);
            contexts->items[i] = context;
            return HL_OK;
        }
    }
    if (contexts->count == HL_MOST_CONTEXTS)
        return hl_fail(err, HL_INVALID, "a bundle may have %d contexts at most", HL_MOST_CONTEXTS);
    return HL_PUSH(*contexts, &context) ? HL_OK : hl_fail_memory(err);
}

hl_status hl_bundle_add_context(hl_bundle *bundle, const hl_options *options, hl_error *err) {
    hl_options *own;
    HL_TRY(hl_options_clone(options, &own, err));
    hl_context *context = calloc(1, sizeof *context);
    hl_status status = context ? compile(context, own, bundle, err) : hl_fail_memory(err);
    if (status == HL_OK)
        status = keep(&bundle->contexts, context, err);
    if (status != HL_OK)
        hl_context_destroy(context);
    hl_options_destroy(own);
    return status;
}

const hl_context_info *hl_bundle_find_context(const hl_bundle *bundle, const hl_options *options,
                                              hl_error *why_not) {
    qn_platform platform;
    const bool on_qnn = hl_option_is(options, HL_OPTION_ROUTE, "qnn");
    if (on_qnn && qn_platform_foresee(options, &platform, why_not) != HL_OK)
        return NULL;
    const char *route = hl_option_is(options, HL_OPTION_ROUTE, "auto")
                            ? "hvx"
                            : hl_option_text(options, HL_OPTION_ROUTE);
    const hl_context *context =
        hl_choose_context(&bundle->contexts, route, on_qnn ? &platform : NULL, why_not);
    return context ? &context->info : NULL;
}
