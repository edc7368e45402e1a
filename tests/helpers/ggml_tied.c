// Usage: ggml_tied DEVICE f16|q8_0 tied|table
// Gathers rows of a table of weights, and prints them. If `tied`, the table is also multiplied.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ggml-alloc.h"
#include "ggml-backend.h"

enum { WIDTH = 96, WORDS = 200, TOKENS = 3 };

static float table[WORDS * WIDTH], rows[TOKENS * WIDTH];
static char encoded[sizeof table];

int main(int argc, char **argv) {
    ggml_backend_load_all_from_path(HOSTS);
    ggml_backend_t backend = argc == 4 ? ggml_backend_init_by_name(argv[1], NULL) : NULL;
    if (!backend)
        return 2;
    const enum ggml_type type = strcmp(argv[2], "f16") == 0 ? GGML_TYPE_F16 : GGML_TYPE_Q8_0;
    srand48(1);
    for (int i = 0; i < WORDS * WIDTH; i++)
        table[i] = (float)(2 * drand48() - 1);
    ggml_quantize_chunk(type, table, encoded, 0, WORDS, WIDTH, NULL);

    struct ggml_context *context =
        ggml_init((struct ggml_init_params){.mem_size = 1 << 20, .no_alloc = true});
    struct ggml_tensor *weights = ggml_new_tensor_2d(context, type, WIDTH, WORDS);
    struct ggml_tensor *tokens = ggml_new_tensor_1d(context, GGML_TYPE_I32, TOKENS);
    struct ggml_tensor *gathered = ggml_get_rows(context, weights, tokens);
    struct ggml_cgraph *graph = ggml_new_graph(context);
    ggml_build_forward_expand(
        graph, strcmp(argv[3], "tied") == 0 ? ggml_mul_mat(context, weights, gathered) : gathered);
    ggml_backend_buffer_t buffer = ggml_backend_alloc_ctx_tensors(context, backend);
    ggml_backend_buffer_set_usage(buffer, GGML_BACKEND_BUFFER_USAGE_WEIGHTS);
    ggml_backend_tensor_set(weights, encoded, 0, ggml_nbytes(weights));
    ggml_backend_tensor_set(tokens, (int32_t[]){WORDS - 1, 0, 77}, 0, ggml_nbytes(tokens));
    const bool ok = ggml_backend_graph_compute(backend, graph) == GGML_STATUS_SUCCESS;
    ggml_backend_tensor_get(gathered, rows, 0, sizeof rows);
    for (int i = 0; i < TOKENS * WIDTH; i++)
        printf("%.9g\n", (double)rows[i]);
    ggml_backend_buffer_free(buffer);
    ggml_free(context);
    ggml_backend_free(backend);
    return ok ? 0 : 1;
}
