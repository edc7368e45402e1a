// Usage: ggml_ops DEVICE GRAPH INDEX...
// Runs a small graph once for each index, which becomes the last of those that the graph reads.
// Prints a line for each run: its results, or "failed".
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ggml-alloc.h"
#include "ggml-backend.h"

enum { WIDTH = 32, HEADS = 2, TOKENS = 3, ROWS = 8, INDICES = 4 * TOKENS, MOST_ELEMENTS = 1 << 14 };

typedef struct ggml_tensor *tensor;

static struct ggml_context *context;
static tensor indices;
static float numbers[MOST_ELEMENTS];

static tensor floats(int64_t width, int64_t rows, int64_t planes) {
    return ggml_new_tensor_3d(context, GGML_TYPE_F32, width, rows, planes);
}

static tensor get_rows(void) {
    return ggml_get_rows(context, floats(WIDTH, ROWS, 1), indices);
}

static tensor set_rows(void) {
    tensor last = ggml_view_1d(context, indices, 1, (INDICES - 1) * sizeof(int32_t));
    return ggml_set_rows(context, floats(WIDTH, ROWS, 1), floats(WIDTH, 1, 1), last);
}

static tensor add_id(void) {
    return ggml_add_id(context, floats(WIDTH, INDICES / TOKENS, TOKENS), floats(WIDTH, ROWS, 1),
                       ggml_reshape_2d(context, indices, INDICES / TOKENS, TOKENS));
}

// gpt-oss's choice of experts, their biases and their gate.
static tensor experts(void) {
    tensor chosen = ggml_argsort_top_k(context, floats(ROWS, TOKENS, 1), 2);
    tensor gate = ggml_add_id(context, floats(WIDTH, 2, TOKENS), floats(WIDTH, ROWS, 1), chosen);
    return ggml_swiglu_oai(context, gate, floats(WIDTH, 2, TOKENS), 1.702f, 0.7f);
}

static tensor rope(void) {
    return ggml_rope_multi(context, floats(WIDTH, HEADS, TOKENS), indices, NULL, WIDTH,
                           (int[]){6, 5, 4, 1}, GGML_ROPE_TYPE_IMROPE, 0, 100, 1, 0, 1, 0, 0);
}

// Qwen 3.5's linear attention. It has room for more states than there are tokens.
static tensor recurrent(void) {
    tensor mixed =
        ggml_ssm_conv(context, floats(TOKENS + 3, HEADS * WIDTH, 1), floats(4, HEADS * WIDTH, 1));
    tensor v = ggml_reshape_3d(context, ggml_silu(context, mixed), WIDTH, HEADS, TOKENS);
    tensor k = ggml_l2_norm(context, v, 1e-6f);
    tensor decay = ggml_neg(context, ggml_softplus(context, floats(1, HEADS, TOKENS)));
    tensor beta = ggml_sigmoid(context, floats(1, HEADS, TOKENS));
    return ggml_gated_delta_net(context, floats(WIDTH, HEADS, TOKENS), k, v, decay, beta,
                                floats(WIDTH, WIDTH, HEADS), TOKENS + 1);
}

static tensor build(const char *name) {
    static const struct {
        const char *name;
        tensor (*build)(void);
    } graphs[] = {{"get_rows", get_rows}, {"set_rows", set_rows}, {"add_id", add_id},
                  {"experts", experts},   {"rope", rope},         {"recurrent", recurrent}};
    indices = ggml_new_tensor_1d(context, GGML_TYPE_I32, INDICES);
    for (size_t i = 0; i < sizeof graphs / sizeof *graphs; i++)
        if (strcmp(graphs[i].name, name) == 0)
            return graphs[i].build();
    exit(2);
}

// Results get numbers too, so that what an op leaves alone can be compared.
static void fill(int32_t last_index) {
    int32_t places[INDICES] = {[INDICES - 1] = last_index};
    for (int i = 0; i < INDICES - 1; i++)
        places[i] = 3 * i % ROWS;
    ggml_backend_tensor_set(indices, places, 0, sizeof places);
    srand48(1);
    for (tensor t = ggml_get_first_tensor(context); t; t = ggml_get_next_tensor(context, t)) {
        if (t->type != GGML_TYPE_F32 || t->view_src)
            continue;
        for (int64_t i = 0; i < ggml_nelements(t); i++)
            numbers[i] = (float)(2 * drand48() - 1);
        ggml_backend_tensor_set(t, numbers, 0, ggml_nbytes(t));
    }
}

static void print(tensor result) {
    ggml_backend_tensor_get(result, numbers, 0, ggml_nbytes(result));
    for (int64_t i = 0; i < ggml_nelements(result); i++)
        printf("%.9g ", (double)numbers[i]);
    putchar('\n');
}

int main(int argc, char **argv) {
    ggml_backend_load_all_from_path(HOSTS);
    ggml_backend_t backend = argc > 3 ? ggml_backend_init_by_name(argv[1], NULL) : NULL;
    if (!backend)
        return 2;
    context = ggml_init((struct ggml_init_params){.mem_size = 1 << 20, .no_alloc = true});
    tensor result = build(argv[2]);
    struct ggml_cgraph *graph = ggml_new_graph(context);
    ggml_build_forward_expand(graph, result);
    ggml_backend_buffer_t buffer = ggml_backend_alloc_ctx_tensors(context, backend);
    for (int i = 3; i < argc; i++) {
        fill((int32_t)strtol(argv[i], NULL, 10));
        if (ggml_backend_graph_compute(backend, graph) == GGML_STATUS_SUCCESS)
            print(result);
        else
            puts("failed");
    }
    ggml_backend_buffer_free(buffer);
    ggml_free(context);
    ggml_backend_free(backend);
    return 0;
}
