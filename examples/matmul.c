// Computes silu(x * w) on the NPU, or on its emulator.
#include <stdio.h>

#include "hexlift/hexlift.h"

static const float x[1][3] = {{1, 2, 3}};
static const float w[2][3] = {{1, 0, 1}, {0, -1, 0}};

static hl_status compute(hl_backend *backend, hl_buffer *buffer, hl_graph *graph, hl_error *err) {
    const hl_memory input = hl_dense_memory(buffer, 0, &(hl_shape){HL_F32, 2, {1, 3}});
    const hl_memory output = hl_dense_memory(buffer, 128, &(hl_shape){HL_F32, 2, {1, 2}});
    hl_graph_origin(graph, "layer", "Dense");
    const hl_value weights = hl_graph_constant(graph, &(hl_shape){HL_F32, 2, {2, 3}}, w);
    const hl_value product = hl_graph_matmul(graph, hl_graph_load(graph, &input), weights);
    hl_graph_store(graph, &output, hl_graph_unary(graph, HL_SILU, product));

    float y[2];
    hl_plan *plan;
    hl_status status = hl_plan_create(backend, graph, &plan, err);
    if (status == HL_OK)
        status = hl_buffer_write(buffer, input.offset, x, sizeof x, err);
    if (status == HL_OK)
        status = hl_plan_run(plan, err);
    if (status == HL_OK)
        status = hl_buffer_read(buffer, output.offset, y, sizeof y, err);
    if (status == HL_OK)
        printf("%.3f %.3f\n", y[0], y[1]);
    hl_plan_destroy(plan);
    return status;
}

int main(void) {
    hl_options *options = NULL;
    hl_backend *backend = NULL;
    hl_buffer *buffer = NULL;
    hl_graph *graph = NULL;
    hl_error err;
    const bool ok = hl_options_create(&options, &err) == HL_OK &&
                    hl_options_load(options, NULL, &err) == HL_OK &&
                    hl_backend_create(options, &backend, &err) == HL_OK &&
                    hl_buffer_create(backend, 256, &buffer, &err) == HL_OK &&
                    hl_graph_create(&graph, &err) == HL_OK &&
                    compute(backend, buffer, graph, &err) == HL_OK;
    if (!ok)
        fprintf(stderr, "%s\n", err.message);
    hl_graph_destroy(graph);
    hl_buffer_destroy(buffer);
    hl_backend_destroy(backend);
    hl_options_destroy(options);
    return !ok;
}
