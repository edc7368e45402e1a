// Usage: ggml_tied_table DEVICE
// Looks a row up in a table of weights and multiplies it by that table, as whisper.cpp does. Prints
// the products at first, after the host has changed the row, and after a graph has changed the
// table.
#include <math.h>
#include <stdio.h>

#include "ggml-alloc.h"
#include "ggml-backend.h"

enum { ROWS = 40, WIDTH = 64, ROW = 33 };

static struct ggml_context *new_context(void) {
    return ggml_init((struct ggml_init_params){.mem_size = 1 << 20, .no_alloc = true});
}

static bool compute(ggml_backend_t backend, struct ggml_context *context,
                    struct ggml_tensor *result) {
    struct ggml_cgraph *graph = ggml_new_graph(context);
    ggml_build_forward_expand(graph, result);
    return ggml_backend_graph_compute(backend, graph) == GGML_STATUS_SUCCESS;
}

static bool print(const struct ggml_tensor *products) {
    float numbers[ROWS];
    ggml_backend_tensor_get(products, numbers, 0, sizeof numbers);
    for (size_t row = 0; row < ROWS; row++)
        printf("%ld ", lroundf(numbers[row]));
    return puts("") >= 0;
}

// Its numbers are small integers, so their products round to the same on every backend.
static void set_row(struct ggml_tensor *table, size_t row, size_t seed) {
    ggml_fp16_t numbers[WIDTH];
    for (size_t i = 0; i < WIDTH; i++)
        numbers[i] = ggml_fp32_to_fp16((float)((seed + i * (seed + 3)) % 7) - 3);
    ggml_backend_tensor_set(table, numbers, row * sizeof numbers, sizeof numbers);
}

int main(int argc, char **argv) {
    ggml_backend_load_all_from_path(HOSTS);
    ggml_backend_t backend = argc == 2 ? ggml_backend_init_by_name(argv[1], NULL) : NULL;
    if (!backend)
        return 2;
    struct ggml_context *model = new_context(), *work = new_context();
    struct ggml_tensor *table = ggml_new_tensor_2d(model, GGML_TYPE_F16, WIDTH, ROWS);
    ggml_backend_buffer_t weights = ggml_backend_alloc_ctx_tensors(model, backend);
    ggml_backend_buffer_set_usage(weights, GGML_BACKEND_BUFFER_USAGE_WEIGHTS);
    struct ggml_tensor *index = ggml_new_tensor_1d(work, GGML_TYPE_I32, 1),
                       *products = ggml_mul_mat(work, table, ggml_get_rows(work, table, index)),
                       *doubled = ggml_add_inplace(work, table, table);
    ggml_backend_buffer_t values = ggml_backend_alloc_ctx_tensors(work, backend);
    ggml_backend_tensor_set(index, &(int32_t){ROW}, 0, sizeof(int32_t));
    for (size_t row = 0; row < ROWS; row++)
        set_row(table, row, row);

    bool ok = compute(backend, work, products) && print(products);
    set_row(table, ROW, 1);
    ok = ok && compute(backend, work, products) && print(products) &&
         compute(backend, work, doubled) && compute(backend, work, products) && print(products);
    ggml_backend_buffer_free(values);
    ggml_backend_buffer_free(weights);
    ggml_free(work);
    ggml_free(model);
    ggml_backend_free(backend);
    return ok ? 0 : 1;
}
