// An app on ggml that loads the plugin by its path, and so needs no environment variable.
// An app on llama.cpp or whisper.cpp makes the same one call, before it loads a model.
// Usage: ggml_app PATH/libggml-hexlift.so
#include <stdio.h>

#include "ggml-alloc.h"
#include "ggml-backend.h"

static const float x[3] = {1, 2, 3};
static const float w[2][3] = {{1, 0, 1}, {0, -1, 0}};

// Prints silu(x * w).
static bool compute(ggml_backend_t backend, struct ggml_context *context) {
    struct ggml_tensor *input = ggml_new_tensor_1d(context, GGML_TYPE_F32, 3);
    struct ggml_tensor *weights = ggml_new_tensor_2d(context, GGML_TYPE_F32, 3, 2);
    struct ggml_tensor *output = ggml_silu(context, ggml_mul_mat(context, weights, input));
    struct ggml_cgraph *graph = ggml_new_graph(context);
    ggml_build_forward_expand(graph, output);

    ggml_backend_buffer_t buffer = ggml_backend_alloc_ctx_tensors(context, backend);
    if (!buffer)
        return false;
    ggml_backend_tensor_set(input, x, 0, sizeof x);
    ggml_backend_tensor_set(weights, w, 0, sizeof w);
    const bool ok = ggml_backend_graph_compute(backend, graph) == GGML_STATUS_SUCCESS;
    if (ok) {
        float y[2];
        ggml_backend_tensor_get(output, y, 0, sizeof y);
        printf("%.3f %.3f\n", y[0], y[1]);
    }
    ggml_backend_buffer_free(buffer);
    return ok;
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fprintf(stderr, "usage: %s PATH/libggml-hexlift.so\n", argv[0]);
        return 2;
    }
    // If this fails, ggml or the plugin has printed why. A real app would go on with the CPU.
    ggml_backend_reg_t plugin = ggml_backend_load(argv[1]);
    ggml_backend_t backend = plugin ? ggml_backend_init_by_name("Hexlift0", NULL) : NULL;
    if (!backend)
        return 1;
    struct ggml_context *context = ggml_init((struct ggml_init_params){
        .mem_size = 4 * ggml_tensor_overhead() + ggml_graph_overhead(), .no_alloc = true});
    const bool ok = compute(backend, context);
    ggml_free(context);
    ggml_backend_free(backend);
    return ok ? 0 : 1;
}
