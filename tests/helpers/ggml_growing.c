// Usage: ggml_growing DEVICE TOKENS KEYS...
// Attends to the first keys of a cache, as whisper.cpp's decoder does, and prints a line of results
// for each count, in rising order. The rest of the cache is NaN.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "ggml-alloc.h"
#include "ggml-backend.h"

enum { CHANNELS = 64, HEADS = 2, WIDTH = CHANNELS * HEADS, CELLS = 700, MOST_TOKENS = 8 };

typedef struct decoder {
    ggml_backend_sched_t scheduler;
    struct ggml_tensor *keys, *values;
    int64_t tokens, filled;
} decoder;

typedef struct step {
    struct ggml_context *context;
    struct ggml_cgraph *graph;
    struct ggml_tensor *queries, *mask, *result;
} step;

static struct ggml_context *new_context(void) {
    return ggml_init((struct ggml_init_params){.mem_size = 1 << 20, .no_alloc = true});
}

static float noise(void) {
    static uint32_t state;
    state = state * 1664525 + 1013904223;
    return (float)(state >> 8) * 0x1p-23f - 1;
}

static void fill_row(struct ggml_tensor *cache, int64_t row) {
    ggml_fp16_t numbers[WIDTH];
    for (size_t i = 0; i < WIDTH; i++)
        numbers[i] = ggml_fp32_to_fp16(noise());
    ggml_backend_tensor_set(cache, numbers, (size_t)row * sizeof numbers, sizeof numbers);
}

static struct ggml_tensor *first_rows(const step *s, struct ggml_tensor *cache, int64_t used) {
    return ggml_view_3d(s->context, cache, CHANNELS, used, HEADS, cache->nb[1],
                        CHANNELS * sizeof(ggml_fp16_t), 0);
}

static step build(const decoder *d, int64_t used) {
    step s = {.context = new_context()};
    s.queries = ggml_new_tensor_3d(s.context, GGML_TYPE_F32, CHANNELS, d->tokens, HEADS);
    s.mask = ggml_new_tensor_2d(s.context, GGML_TYPE_F32, used, d->tokens);
    ggml_set_input(s.queries);
    ggml_set_input(s.mask);
    struct ggml_tensor *halves = ggml_cast(s.context, s.mask, GGML_TYPE_F16);
    s.result = ggml_flash_attn_ext(s.context, s.queries, first_rows(&s, d->keys, used),
                                   first_rows(&s, d->values, used), halves, 1, 0, 0);
    s.graph = ggml_new_graph(s.context);
    ggml_build_forward_expand(s.graph, s.result);
    // In a whole decoder, the cast follows its neighbours there.
    ggml_backend_t device = ggml_backend_sched_get_backend(d->scheduler, 0);
    ggml_backend_sched_reset(d->scheduler);
    ggml_backend_sched_set_tensor_backend(d->scheduler, halves, device);
    return s;
}

// Each token sees the first key and two in three of the others, each with a bias.
static void set_inputs(const step *s, int64_t used) {
    static float numbers[MOST_TOKENS * CELLS];
    for (int64_t i = 0; i < ggml_nelements(s->queries); i++)
        numbers[i] = noise();
    ggml_backend_tensor_set(s->queries, numbers, 0, ggml_nbytes(s->queries));
    for (int64_t i = 0; i < ggml_nelements(s->mask); i++)
        numbers[i] = i % used > 0 && (i % used + i / used) % 3 == 0 ? -INFINITY : noise();
    ggml_backend_tensor_set(s->mask, numbers, 0, ggml_nbytes(s->mask));
}

static bool attend(decoder *d, int64_t used) {
    for (; d->filled < used; d->filled++) {
        fill_row(d->keys, d->filled);
        fill_row(d->values, d->filled);
    }
    const step s = build(d, used);
    bool ok = ggml_backend_sched_alloc_graph(d->scheduler, s.graph);
    if (ok) {
        set_inputs(&s, used);
        ok = ggml_backend_sched_graph_compute(d->scheduler, s.graph) == GGML_STATUS_SUCCESS;
    }
    if (ok) {
        float numbers[MOST_TOKENS * WIDTH];
        ggml_backend_tensor_get(s.result, numbers, 0, ggml_nbytes(s.result));
        for (int64_t i = 0; i < ggml_nelements(s.result); i++)
            printf("%g ", (double)numbers[i]);
        puts("");
    }
    ggml_free(s.context);
    return ok;
}

int main(int argc, char **argv) {
    ggml_backend_load_all_from_path(HOSTS);
    ggml_backend_t backends[] = {argc > 3 ? ggml_backend_init_by_name(argv[1], NULL) : NULL,
                                 ggml_backend_init_by_name("CPU", NULL)};
    if (!backends[0] || !backends[1])
        return 2;
    struct ggml_context *state = new_context();
    decoder d = {ggml_backend_sched_new(backends, NULL, 2, GGML_DEFAULT_GRAPH_SIZE, false, true),
                 ggml_new_tensor_2d(state, GGML_TYPE_F16, WIDTH, CELLS),
                 ggml_new_tensor_2d(state, GGML_TYPE_F16, WIDTH, CELLS),
                 .tokens = strtol(argv[2], NULL, 10)};
    ggml_backend_buffer_t cache = ggml_backend_alloc_ctx_tensors(state, backends[0]);
    ggml_backend_buffer_clear(cache, 0xff);

    const step largest = build(&d, CELLS);
    bool ok = ggml_backend_sched_reserve(d.scheduler, largest.graph);
    ggml_free(largest.context);
    for (int i = 3; ok && i < argc; i++)
        ok = attend(&d, strtol(argv[i], NULL, 10));
    ggml_backend_sched_free(d.scheduler);
    ggml_backend_buffer_free(cache);
    ggml_free(state);
    ggml_backend_free(backends[0]);
    ggml_backend_free(backends[1]);
    return ok ? 0 : 1;
}
