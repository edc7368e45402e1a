// The QNN route: Qualcomm's compiler and kernels, with our own for the nodes that they decline.
#include <stdio.h>
#include <stdlib.h>

#include "src/base/options.h"
#include "src/device/detect.h"
#include "src/routes/qnn/binding.h"
#include "src/routes/qnn/program.h"

// One graph may run on the weights of each of a model's layers in turn.
enum { MOST_VARIANTS = 256 };

typedef struct variant {
    struct variant *next;
    uint64_t identity;
    qn_program *program;
} variant;

typedef struct executable {
    qn_device *device;
    const hl_graph *graph;
    qn_weights_memo *memo;
    variant *recent; // The latest first.
} executable;

// HVX can always step in, so it sets the outer limit.
static hl_status accepts(const hl_graph *graph, const hl_node *node, hl_error *err) {
    return hl_route_hvx.accepts(graph, node, err);
}

static void close_device(void *opaque) {
    qn_device *device = opaque;
    if (device->hvx)
        hl_route_hvx.close(device->hvx);
    qn_cache_close(device->cache);
    qn_stack_close(device->stack);
    hl_options_destroy(device->options);
    free(device);
}

static hl_status start(qn_device *device, const hl_options *options, hl_error *err) {
    device->log_level = hl_option_number(options, HL_OPTION_LOG_LEVEL);
    device->is_auto = strcmp(hl_option_text(options, HL_OPTION_ROUTE), "auto") == 0;
    device->may_use_hvx = strcmp(hl_option_text(options, HL_OPTION_FALLBACK), "hvx") == 0;
    HL_TRY(hl_options_clone(options, &device->options, err));
    HL_TRY(qn_target_choose(options, &device->target, err));
    HL_TRY(qn_stack_open(options, &device->target, &device->stack, err));
    if (device->target.has_dsp)
        hl_warn_of_other_chip(options, &device->target.chip);
    return qn_cache_open(options, &device->cache, err);
}

static hl_status open_device(const hl_options *options, hl_backend_info *info, hl_counts *counts,
                             void **out_device, hl_error *err) {
    qn_device *device = calloc(1, sizeof *device);
    if (!device)
        return hl_fail_memory(err);
    const hl_status status = start(device, options, err);
    if (status != HL_OK) {
        close_device(device);
        return status;
    }
    const qn_stack_info *stack = qn_stack_describe(device->stack);
    const hl_chip *chip = &device->target.chip;
    snprintf(device->description, sizeof device->description, "%s%s (Hexagon v%u), %s",
             stack->simulated ? "emulated " : "", chip->name, chip->hexagon_version, stack->name);
    *info = (hl_backend_info){
        .soc = chip->name,
        .description = device->description,
        .emulated = stack->simulated,
        .hexagon_version = chip->hexagon_version,
        .threads = chip->hvx_contexts,
        .memory_bytes = HL_DSP_MEMORY_BYTES,
        .max_buffer_bytes = HL_DSP_MEMORY_BYTES,
    };
    counts->has_qnn = true;
    qn_stack_keep_counts(device->stack, counts);
    device->counts = counts;
    *out_device = device;
    return HL_OK;
}

static void forget_variants(variant **link) {
    while (*link) {
        variant *v = *link;
        *link = v->next;
        qn_program_destroy(v->program);
        free(v);
    }
}

static hl_status create_variant(executable *e, const hl_access *accesses, hl_kernel_names *kernels,
                                variant **out_variant, hl_error *err) {
    variant *v = calloc(1, sizeof *v);
    hl_kernel_names *unread = kernels ? NULL : hl_zeroed(e->graph->origins.count, sizeof *unread);
    const hl_status status = v && (kernels || unread)
                                 ? qn_program_create(e->device, e->graph, accesses,
                                                     kernels ? kernels : unread, &v->program, err)
                                 : hl_fail_memory(err);
    free(unread);
    if (status == HL_OK)
        *out_variant = v;
    else
        free(v);
    return status;
}

// Puts the variant for these accesses first. `kernels` may be NULL.
static hl_status choose_variant(executable *e, const hl_access *accesses, hl_kernel_names *kernels,
                                hl_error *err) {
    uint64_t identity;
    HL_TRY(qn_binding_identify(e->graph, accesses, &e->memo, &identity, err));
    variant **link = &e->recent;
    for (int count = 1; *link && (*link)->identity != identity && count < MOST_VARIANTS; count++)
        link = &(*link)->next;
    variant *v = *link;
    if (v && v->identity == identity) {
        *link = v->next;
    } else {
        forget_variants(link);
        HL_TRY(create_variant(e, accesses, kernels, &v, err));
    }
    *v = (variant){e->recent, identity, v->program};
    e->recent = v;
    return HL_OK;
}

static void discard(void *opaque) {
    executable *e = opaque;
    forget_variants(&e->recent);
    qn_weights_memo_destroy(e->memo);
    free(e);
}

static hl_status compile(void *device, const hl_graph *graph, hl_kernel_names *kernels,
                         void **out_executable, hl_error *err) {
    executable *e = malloc(sizeof *e);
    if (!e)
        return hl_fail_memory(err);
    *e = (executable){.device = device, .graph = graph};
    const hl_status status = choose_variant(e, graph->accesses.items, kernels, err);
    if (status == HL_OK)
        *out_executable = e;
    else
        discard(e);
    return status;
}

static hl_status run(void *opaque, const hl_run *request, hl_error *err) {
    executable *e = opaque;
    HL_TRY(choose_variant(e, request->accesses, NULL, err));
    return qn_program_run(e->recent->program, request, err);
}

const hl_route hl_route_qnn = {
    .name = "qnn",
    .copies_weights = true,
    .accepts = accepts,
    .open = open_device,
    .close = close_device,
    .allocate = qn_storage_allocate,
    .release = qn_storage_release,
    .write = qn_storage_write,
    .read = qn_storage_read,
    .compile = compile,
    .discard = discard,
    .run = run,
};
