// Usage: ggml_outliers DEVICE TYPE felt|hidden
// Multiplies activations that have a few channels 1000 times the rest, and prints the normalised
// mean squared error against exact arithmetic. With `hidden`, those channels meet zero weights, so
// that only their neighbours count.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ggml-alloc.h"
#include "ggml-backend.h"

enum { K = 2048, N = 256, M = 33, OUTLIER_SPACING = 509 };

static float x[M][K], w[N][K], y[M][N];
static char encoded[sizeof w];

static float bell(void) {
    return (float)(drand48() + drand48() + drand48() + drand48() - 2);
}

static void make_data(enum ggml_type type, bool hidden) {
    srand48(1);
    for (int k = 0; k < K; k++) {
        const bool outlier = k % OUTLIER_SPACING == 7;
        for (int m = 0; m < M; m++)
            x[m][k] = bell() * (outlier ? 1000.0f : 1.0f);
        for (int n = 0; n < N; n++)
            w[n][k] = outlier && hidden ? 0 : bell() * 0.05f;
    }
    ggml_quantize_chunk(type, w[0], encoded, 0, N, K, NULL);
    ggml_get_type_traits(type)->to_float(encoded, w[0], (int64_t)N * K);
}

static double error(void) {
    double noise = 0, signal = 0;
    for (int i = 0; i < M * N; i++) {
        double exact = 0;
        for (int k = 0; k < K; k++)
            exact += (double)x[i / N][k] * w[i % N][k];
        noise += pow(y[i / N][i % N] - exact, 2);
        signal += exact * exact;
    }
    return noise / signal;
}

int main(int argc, char **argv) {
    ggml_backend_load_all_from_path(HOSTS);
    ggml_backend_t backend = argc == 4 ? ggml_backend_init_by_name(argv[1], NULL) : NULL;
    if (!backend)
        return 2;
    enum ggml_type type = 0;
    while (type < GGML_TYPE_COUNT && strcmp(ggml_type_name(type), argv[2]) != 0)
        type++;
    if (type == GGML_TYPE_COUNT)
        return 2;
    make_data(type, strcmp(argv[3], "hidden") == 0);

    struct ggml_context *context =
        ggml_init((struct ggml_init_params){.mem_size = 1 << 20, .no_alloc = true});
    struct ggml_tensor *weights = ggml_new_tensor_2d(context, type, K, N),
                       *input = ggml_new_tensor_2d(context, GGML_TYPE_F32, K, M);
    struct ggml_tensor *output = ggml_mul_mat(context, weights, input);
    struct ggml_cgraph *graph = ggml_new_graph(context);
    ggml_build_forward_expand(graph, output);
    ggml_backend_buffer_t buffer = ggml_backend_alloc_ctx_tensors(context, backend);
    ggml_backend_buffer_set_usage(buffer, GGML_BACKEND_BUFFER_USAGE_WEIGHTS);
    ggml_backend_tensor_set(weights, encoded, 0, ggml_nbytes(weights));
    ggml_backend_tensor_set(input, x, 0, sizeof x);
    const bool ok = ggml_backend_graph_compute(backend, graph) == GGML_STATUS_SUCCESS;
    ggml_backend_tensor_get(output, y, 0, sizeof y);
    printf("%g\n", error());
    ggml_backend_buffer_free(buffer);
    ggml_free(context);
    ggml_backend_free(backend);
    return ok ? 0 : 1;
}
