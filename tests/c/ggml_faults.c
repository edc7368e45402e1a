// As faults.c, but through ggml's interface to the plugin, whose objects are linked in.
#include "frontends/ggml/build.h"
#include "ggml-alloc.h"
#include "ggml-backend.h"
#include "tests/c/faults.h"

enum { SIDE = 64 };

typedef struct layer {
    struct ggml_tensor *w, *x, *y;
    struct ggml_cgraph *graph;
} layer;

static ggml_backend_dev_t device;
static float x[SIDE], expected[SIDE], got[SIDE];
static char weights[SIDE * SIDE];

#define STEP(works)                                \
    while (failed_for_the_fault(!(works), #works)) \
    continue

// Each has a name of its own, so that none is found in the cache of plans.
static layer build(struct ggml_context *context) {
    layer l = {.w = ggml_new_tensor_2d(context, GGML_TYPE_Q4_0, SIDE, SIDE),
               .x = ggml_new_tensor_1d(context, GGML_TYPE_F32, SIDE),
               .graph = ggml_new_graph_custom(context, 16, false)};
    struct ggml_tensor *product = ggml_mul_mat(context, l.w, ggml_rms_norm(context, l.x, 1e-5f));
    l.y = ggml_set_name(ggml_scale(context, product, 0.5f), fault);
    ggml_build_forward_expand(l.graph, l.y);
    return l;
}

static void run_layer(float *out_y) {
    struct ggml_context *context =
        ggml_init((struct ggml_init_params){.mem_size = 1 << 16, .no_alloc = true});
    const layer l = build(context);
    ggml_backend_t backend;
    ggml_backend_buffer_t buffer;
    STEP(backend = ggml_backend_dev_init(device, NULL));
    STEP(ggml_backend_supports_op(backend, l.y->src[0]));
    STEP(buffer = ggml_backend_alloc_ctx_tensors(context, backend));
    ggml_backend_tensor_set(l.w, weights, 0, ggml_nbytes(l.w));
    ggml_backend_tensor_set(l.x, x, 0, sizeof x);
    STEP(ggml_backend_graph_compute(backend, l.graph) == GGML_STATUS_SUCCESS);
    ggml_backend_tensor_get(l.y, out_y, 0, sizeof x);
    ggml_backend_buffer_free(buffer);
    ggml_backend_free(backend);
    ggml_free(context);
}

static void check_layer(void) {
    memset(got, 0, sizeof got);
    run_layer(got);
    if (memcmp((const char *)got, (const char *)expected, sizeof got) != 0)
        fail_msg("after %s, the answer is wrong", fault);
    size_t free_bytes, total_bytes;
    ggml_backend_dev_memory(device, &free_bytes, &total_bytes);
    assert_int_equal(free_bytes, total_bytes);
}

static int set_up(void **state) {
    static float numbers[SIDE * SIDE];
    uint64_t seed = 1;
    for (int i = 0; i < SIDE * SIDE; i++)
        x[i % SIDE] = numbers[i] = uniform(&seed);
    ggml_quantize_chunk(GGML_TYPE_Q4_0, numbers, weights, 0, SIDE, SIDE, NULL);
    setenv("HEXLIFT_THREADS", "1", 1);
    device = ggml_backend_reg_dev_get(hl_ggml_first.start(), 0);
    run_layer(expected);
    return expected[0] == 0 || emulator_usage().heap_bytes == 0;
}

static void each_failure_is_reported_and_a_retry_works(void **state) {
    assert_true(fail_each("malloc", false, check_layer) >= 50 && errors > 0);
    static const char *const kinds[] = {"malloc", "alloc", "map", "full", "error", "die"};
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
        assert_true(fail_each(kinds[i], true, check_layer) > 0 && errors > 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_failure_is_reported_and_a_retry_works)};
    return cmocka_run_group_tests(tests, set_up, NULL);
}
