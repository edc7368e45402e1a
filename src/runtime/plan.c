// A plan is a compiled graph, which the backend caches, and the memory that it is to run on.
#include <fenv.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "src/base/options.h"
#include "src/rewrite/rewrite.h"
#include "src/runtime/backend.h"
#include "src/runtime/precompiled.h"

// The cache keeps at most this much beside the latest graph. A route that copies weights is slow to
// compile, and may be given a graph for each op of a model, so there their bytes set the limit.
enum { CACHED_GRAPHS = 256, CACHED_GRAPHS_WITH_WEIGHTS = 4096, CACHED_NODES = 32768 };
#define CACHED_WEIGHT_BYTES ((uint64_t)2 << 30)

struct hl_compiled {
    hl_compiled *next;
    size_t references;     // The cache's, and each plan's.
    hl_graph *key;         // As it was built, with its aliases.
    hl_graph *graph;       // As it runs.
    const hl_route *route; // That runs and discards the executable.
    void *executable;
    uint64_t weight_bytes; // That the executable has copied.
    // For each origin:
    uint32_t *entries; // In the report.
    uint64_t *macs, *packets, *cycles;
};

struct hl_plan {
    hl_backend *backend;
    hl_compiled *compiled;
    size_t access_count;
    hl_access accesses[];
};

static void release(hl_compiled *compiled) {
    if (--compiled->references > 0)
        return;
    if (compiled->executable)
        compiled->route->discard(compiled->executable);
    hl_graph_destroy(compiled->key);
    hl_graph_destroy(compiled->graph);
    free(compiled->entries);
    free(compiled->macs);
    free(compiled->packets);
    free(compiled->cycles);
    free(compiled);
}

static void evict_from(hl_compiled **link) {
    while (*link) {
        hl_compiled *compiled = *link;
        *link = compiled->next;
        release(compiled);
    }
}

void hl_forget_plans(hl_backend *backend) {
    evict_from(&backend->recent);
}

static void trim_cache(hl_backend *backend) {
    hl_compiled **link = &backend->recent->next;
    const size_t most = backend->route->copies_weights ? CACHED_GRAPHS_WITH_WEIGHTS : CACHED_GRAPHS;
    for (uint64_t graphs = 1, nodes = 0, bytes = 0; *link; link = &(*link)->next) {
        nodes += (*link)->key->nodes.count;
        bytes += (*link)->weight_bytes;
        if (++graphs > most || nodes > CACHED_NODES || bytes > CACHED_WEIGHT_BYTES)
            break;
    }
    evict_from(link);
}

// Gives an empty entry for each origin, which the caller frees, or NULL if there is no memory.
static hl_kernel_names *allocate_counts(hl_compiled *c) {
    const size_t origins = c->graph->origins.count;
    c->entries = hl_zeroed(origins, sizeof *c->entries);
    c->macs = hl_zeroed(origins, sizeof *c->macs);
    c->packets = hl_zeroed(origins, sizeof *c->packets);
    c->cycles = hl_zeroed(origins, sizeof *c->cycles);
    return c->entries && c->macs && c->packets && c->cycles
               ? hl_zeroed(origins, sizeof(hl_kernel_names))
               : NULL;
}

static hl_status compile(hl_backend *backend, hl_compiled *c, hl_error *err) {
    HL_TRY(hl_graph_clone(c->key, &c->graph, err));
    if (backend->route->runs_rewrites)
        HL_TRY(hl_rewrite(c->graph, err));
    hl_kernel_names *kernels = allocate_counts(c);
    hl_status status = kernels ? HL_OK : hl_fail_memory(err);
    if (status == HL_OK)
        status = backend->route->compile(backend->device, c->graph, kernels, &c->executable, err);
    if (status == HL_OK)
        status = hl_report_add_plan(&backend->report, c->graph, kernels, c->entries, err);
    free(kernels);
    if (backend->route->runs_rewrites)
        hl_graph_drop_constants(c->graph);
    for (size_t i = 0; backend->route->copies_weights && i < c->key->nodes.count; i++)
        if (c->key->nodes.items[i].op == HL_OP_LOAD && c->key->nodes.items[i].kind == 1)
            c->weight_bytes += hl_shape_bytes(&c->key->nodes.items[i].shape);
    // The model's own count: what a rewrite adds, to fill vectors, is not work that it asked for.
    for (size_t i = 0; status == HL_OK && i < c->key->nodes.count; i++)
        c->macs[c->key->nodes.items[i].origin] += hl_node_macs(c->key, &c->key->nodes.items[i]);
    return status;
}

// Takes `key`. On success its compiled form is first in the cache.
static hl_status find_or_compile(hl_backend *backend, hl_graph *key, hl_error *err) {
    hl_compiled **link = &backend->recent;
    while (*link && !hl_graph_same_work((*link)->key, key))
        link = &(*link)->next;
    hl_compiled *compiled = *link;
    if (compiled) {
        hl_graph_destroy(key);
        *link = compiled->next;
    } else {
        compiled = malloc(sizeof *compiled);
        if (!compiled) {
            hl_graph_destroy(key);
            return hl_fail_memory(err);
        }
        *compiled = (hl_compiled){.references = 1, .key = key, .route = backend->route};
        const hl_status status = compile(backend, compiled, err);
        if (status != HL_OK) {
            release(compiled);
            return status;
        }
        hl_backend_log(backend, HL_LOG_DEBUG, "planned a graph of %zu nodes",
                       compiled->graph->origins.count);
    }
    compiled->next = backend->recent;
    backend->recent = compiled;
    trim_cache(backend);
    return HL_OK;
}

static hl_status check_accesses(const hl_backend *backend, const hl_graph *graph, hl_error *err) {
    for (size_t i = 0; i < graph->nodes.count; i++) {
        const hl_node *node = &graph->nodes.items[i];
        const hl_access *access = hl_is_access(node) ? &graph->accesses.items[node->access] : NULL;
        if (access && (!access->buffer || access->buffer->backend != backend))
            hl_error_set(
                err, "a tensor is not in a buffer of this backend; make one with hl_buffer_create");
        else if (access && !hl_range_fits(access->offset, access->bytes, access->buffer->bytes))
            hl_error_set(err,
                         "%s needs %" PRIu64 " bytes at offset %" PRIu64
                         ", but its buffer has %" PRIu64,
                         hl_shape_describe(&node->shape).text, access->bytes, access->offset,
                         access->buffer->bytes);
        else
            continue;
        hl_blame(graph, node->origin, err);
        return HL_INVALID;
    }
    return HL_OK;
}

static hl_status obtain(hl_backend *backend, const hl_graph *graph, hl_compiled **out_compiled,
                        hl_error *err) {
    hl_graph *key;
    HL_TRY(hl_graph_clone(graph, &key, err));
    const hl_status status = hl_graph_find_aliases(key, err);
    if (status != HL_OK) {
        hl_graph_destroy(key);
        return status;
    }
    HL_TRY(find_or_compile(backend, key, err));
    *out_compiled = backend->recent;
    backend->recent->references++;
    return HL_OK;
}

static hl_status load(hl_backend *backend, const hl_graph *stand_in,
                      const hl_precompiled *precompiled, hl_compiled *c, hl_error *err) {
    HL_TRY(hl_graph_clone(stand_in, &c->graph, err));
    hl_kernel_names *kernels = allocate_counts(c);
    if (!kernels)
        return hl_fail_memory(err);
    hl_kernel_names_add(kernels, "precompiled");
    hl_status status = hl_precompiled_load(backend->device, precompiled, &c->executable, err);
    if (status == HL_OK)
        status = hl_report_add_plan(&backend->report, c->graph, kernels, c->entries, err);
    else
        hl_precompiled_blame(precompiled, err);
    free(kernels);
    return status;
}

// It stays out of the cache, as the graph that stands in for it does not tell it from another.
static hl_status obtain_precompiled(hl_backend *backend, const hl_graph *stand_in,
                                    const hl_precompiled *precompiled, hl_compiled **out_compiled,
                                    hl_error *err) {
    hl_compiled *compiled = malloc(sizeof *compiled);
    if (!compiled)
        return hl_fail_memory(err);
    *compiled = (hl_compiled){.references = 1, .route = &hl_route_precompiled};
    const hl_status status = load(backend, stand_in, precompiled, compiled, err);
    if (status == HL_OK)
        *out_compiled = compiled;
    else
        release(compiled);
    return status;
}

// A caller may have denormals flushed to zero, as LiteRT has. That would reach our conversions to
// FP16, and QNN's simulator. Gives the settings to restore.
static fenv_t use_default_floats(void) {
    fenv_t callers;
    fegetenv(&callers);
    fesetenv(FE_DFL_ENV);
    return callers;
}

// With `precompiled`, `graph` only stands in for it.
static hl_status create(hl_backend *backend, const hl_graph *graph,
                        const hl_precompiled *precompiled, hl_plan **out_plan, hl_error *err) {
    HL_TRY(check_accesses(backend, graph, err));
    hl_plan *plan = malloc(sizeof *plan + graph->accesses.count * sizeof *plan->accesses);
    if (!plan)
        return hl_fail_memory(err);
    *plan = (hl_plan){.backend = backend, .access_count = graph->accesses.count};
    pthread_mutex_lock(&backend->lock);
    const fenv_t callers = use_default_floats();
    const hl_status status =
        precompiled ? obtain_precompiled(backend, graph, precompiled, &plan->compiled, err)
                    : obtain(backend, graph, &plan->compiled, err);
    fesetenv(&callers);
    for (size_t i = 0; status == HL_OK && i < plan->access_count; i++) {
        plan->accesses[i] = graph->accesses.items[i];
        plan->accesses[i].buffer->references++;
    }
    pthread_mutex_unlock(&backend->lock);
    if (status == HL_OK)
        *out_plan = plan;
    else
        free(plan);
    return status;
}

hl_status hl_plan_create(hl_backend *backend, const hl_graph *graph, hl_plan **out_plan,
                         hl_error *err) {
    *out_plan = NULL;
    HL_TRY(hl_check_accepted(backend->route, graph, err));
    return create(backend, graph, NULL, out_plan, err);
}

hl_status hl_plan_create_precompiled(hl_backend *backend, const hl_precompiled *graph,
                                     hl_plan **out_plan, hl_error *err) {
    *out_plan = NULL;
    hl_graph *stand_in;
    hl_status status = hl_precompiled_stand_in(&backend->info, graph, &stand_in, err);
    if (status == HL_OK)
        status = create(backend, stand_in, graph, out_plan, err);
    hl_graph_destroy(stand_in);
    return status;
}

void hl_plan_destroy(hl_plan *plan) {
    if (!plan)
        return;
    pthread_mutex_lock(&plan->backend->lock);
    for (size_t i = 0; i < plan->access_count; i++)
        hl_buffer_release(plan->accesses[i].buffer);
    release(plan->compiled);
    pthread_mutex_unlock(&plan->backend->lock);
    free(plan);
}

// Needs the lock.
static hl_status run(const hl_plan *plan, const char *performance_mode, hl_error *err) {
    const hl_compiled *c = plan->compiled;
    for (size_t i = 0; i < plan->access_count; i++)
        if (!plan->accesses[i].buffer->storage)
            return hl_fail(err, HL_INVALID,
                           "a buffer of this plan has been destroyed; make the plan again");
    memset(c->packets, 0, c->graph->origins.count * sizeof *c->packets);
    memset(c->cycles, 0, c->graph->origins.count * sizeof *c->cycles);
    const hl_run request = {plan->accesses, performance_mode, c->packets, c->cycles};
    HL_TRY(c->route->run(c->executable, &request, err));
    hl_report_add_run(&plan->backend->report, c->graph->origins.count, c->entries, c->macs,
                      &request);
    return HL_OK;
}

hl_status hl_plan_run_in_mode(hl_plan *plan, const char *performance_mode, hl_error *err) {
    char *mode = NULL;
    if (performance_mode && *performance_mode)
        HL_TRY(hl_option_check(HL_OPTION_PERFORMANCE_MODE, performance_mode, &mode, err));
    pthread_mutex_lock(&plan->backend->lock);
    const fenv_t callers = use_default_floats();
    const hl_status status = run(plan, mode, err);
    fesetenv(&callers);
    pthread_mutex_unlock(&plan->backend->lock);
    free(mode);
    return status;
}

hl_status hl_plan_run(hl_plan *plan, hl_error *err) {
    return hl_plan_run_in_mode(plan, NULL, err);
}
