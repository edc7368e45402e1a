// Fails each allocation, mapping and call of a small model's life in turn. Each public call must
// succeed, or give a clean error and succeed when it is made again. ASan looks for leaks at the
// end.
#include "tests/c/faults.h"

enum { LAYERS = 3, SIDE = 256, ROWS = 4, ADDRESS_SPACE = 400 << 10 };

typedef struct model {
    hl_backend *backend;
    hl_buffer *buffer;
    hl_memory weights[LAYERS], x, row, cache, y;
    hl_plan *plan;
} model;

typedef struct answer {
    float y[SIDE];
    uint16_t weights[SIDE * SIDE];
} answer;

static uint16_t weights[SIDE * SIDE];
static float x[SIDE];
static answer expected, got;
static hl_backend *shared_backend;

static bool must_retry(hl_status status, const char *step) {
    if (status != HL_OK &&
        (status == HL_INVALID || status == HL_UNSUPPORTED || !strchr(err.message, ';')))
        fail_msg("after %s, %s gives status %d: %s", fault, step, status, err.message);
    const bool failed = failed_for_the_fault(status != HL_OK, step);
    *err.message = 0;
    return failed;
}

#define STEP(call)                  \
    while (must_retry(call, #call)) \
    continue

static hl_backend *start(void) {
    hl_options *options;
    hl_backend *backend;
    STEP(hl_options_create(&options, &err));
    STEP(hl_options_set(options, "route", "hvx", &err));
    STEP(hl_options_set(options, "threads", "2", &err));
    STEP(hl_options_set(options, "log_level", "warning", &err));
    STEP(hl_backend_create(options, &backend, &err));
    hl_options_destroy(options);
    return backend;
}

static void load(model *m) {
    const hl_shape matrix = SHAPE(HL_F16, SIDE, SIDE);
    const uint64_t stride = hl_weights_bytes(&matrix), rest = LAYERS * stride;
    STEP(hl_buffer_create(m->backend, rest + 8192, &m->buffer, &err));
    for (uint64_t i = 0; i < LAYERS; i++) {
        m->weights[i] = hl_dense_memory(m->buffer, i * stride, &matrix);
        STEP(hl_buffer_write(m->buffer, i * stride, weights, sizeof weights, &err));
    }
    m->x = hl_dense_memory(m->buffer, rest, &SHAPE(HL_F32, 1, SIDE));
    m->y = hl_dense_memory(m->buffer, rest + 1024, &m->x.shape);
    m->row = hl_dense_memory(m->buffer, rest + 2048, &SHAPE(HL_I32, 1));
    m->cache = hl_dense_memory(m->buffer, rest + 4096, &SHAPE(HL_F16, ROWS, SIDE));
    STEP(hl_buffer_write(m->buffer, m->x.offset, x, sizeof x, &err));
}

// Each graph has an origin of its own, so that none is found in the cache of plans.
static hl_status make_plan(model *m) {
    hl_graph *g;
    const hl_status created = hl_graph_create(&g, &err);
    if (created != HL_OK)
        return created;
    hl_graph_origin(g, fault, "Layers");
    hl_value h = hl_graph_load(g, &m->x);
    for (int i = 0; i < LAYERS; i++)
        h = hl_graph_matmul(g, hl_graph_rms_norm(g, h, 1e-5f),
                            hl_graph_load_weights(g, &m->weights[i]));
    const hl_value half = hl_graph_unary(g, HL_SQRT, hl_graph_scalar(g, HL_F32, 2, 0.25));
    hl_graph_store_rows(g, &m->cache, hl_graph_binary(g, HL_MUL, h, half),
                        hl_graph_load(g, &m->row));
    hl_graph_store(g, &m->y, hl_graph_reduce(g, HL_SUM, hl_graph_load(g, &m->cache), 1));
    const hl_status status = hl_plan_create(m->backend, g, &m->plan, &err);
    hl_graph_destroy(g);
    return status;
}

static void use(hl_backend *backend, answer *out) {
    model m = {.backend = backend};
    load(&m);
    STEP(make_plan(&m));
    STEP(hl_plan_run(m.plan, &err));
    // Writing a part of packed weights unpacks them.
    STEP(hl_buffer_fill(m.buffer, m.weights[1].offset, 0x2c, 64, &err));
    STEP(hl_plan_run(m.plan, &err));
    STEP(hl_buffer_read(m.buffer, m.y.offset, out->y, sizeof out->y, &err));
    STEP(hl_buffer_read(m.buffer, m.weights[1].offset, out->weights, sizeof out->weights, &err));
    assert_true(hl_report_total(backend, HL_TOTAL_PACKETS) > 0);
    hl_plan_destroy(m.plan);
    hl_buffer_destroy(m.buffer);
}

static void use_shared_backend(void) {
    got = (answer){0};
    use(shared_backend, &got);
    if (memcmp((const char *)&got, (const char *)&expected, sizeof got) != 0)
        fail_msg("after %s, the answer is wrong", fault);
}

static void stop(hl_backend *backend, int descriptors) {
    hl_backend_destroy(backend);
    const emu_usage left = emulator_usage();
    if (left.shared_bytes > 0 || left.handles > 0 || count_entries("/proc/self/fd") != descriptors)
        fail_msg("after %s, shared memory, a session or a descriptor is left", fault);
}

static void start_and_stop(void) {
    const int descriptors = count_entries("/proc/self/fd");
    stop(start(), descriptors);
}

static void whole_life(void) {
    const int descriptors = count_entries("/proc/self/fd");
    shared_backend = start();
    use_shared_backend();
    stop(shared_backend, descriptors);
}

// The answer comes from a whole address space. The faults meet one in which pieces take turns.
static int set_up(void **state) {
    uint64_t seed = 1;
    for (int i = 0; i < SIDE * SIDE; i++) {
        weights[i] = (uint16_t)((int)(uniform(&seed) * 0x8000) & 0x87ff) | 0x2800;
        x[i % SIDE] = uniform(&seed);
    }
    setenv("HEXEMU_STRICT_CACHE", "1", 1);
    hl_backend *backend = start();
    use(backend, &expected);
    hl_backend_destroy(backend);
    set_number("HEXEMU_ADDRESS_SPACE", ADDRESS_SPACE);
    return expected.y[0] == 0;
}

static void the_hosts_memory_runs_out(void **state) {
    for (int lasting = 0; lasting < 2; lasting++) {
        assert_true(fail_each("malloc", lasting, start_and_stop) >= 10 && errors > 0);
        const int descriptors = count_entries("/proc/self/fd");
        shared_backend = start();
        use_shared_backend();
        assert_true(fail_each("malloc", lasting, use_shared_backend) >= 50 && errors > 0);
        stop(shared_backend, descriptors);
    }
}

static void shared_memory_runs_out(void **state) {
    assert_true(fail_each("alloc", false, whole_life) >= 5 && errors > 0);
}

static void the_driver_refuses_a_mapping(void **state) {
    assert_true(fail_each("map", false, whole_life) >= 5);
    assert_true(fail_each("map", true, whole_life) >= 5 && errors > 0);
}

static void the_dsp_runs_out_of_heap_addresses_or_threads(void **state) {
    assert_true(fail_each("full", false, whole_life) >= 20);
    assert_true(fail_each("full", true, whole_life) >= 20 && errors > 0);
}

static void a_call_fails(void **state) {
    assert_true(fail_each("error", false, whole_life) >= 20 && errors > 0);
}

static void the_dsp_dies(void **state) {
    assert_true(fail_each("die", false, whole_life) >= 20 && errors > 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_hosts_memory_runs_out),
        cmocka_unit_test(shared_memory_runs_out),
        cmocka_unit_test(the_driver_refuses_a_mapping),
        cmocka_unit_test(the_dsp_runs_out_of_heap_addresses_or_threads),
        cmocka_unit_test(a_call_fails),
        cmocka_unit_test(the_dsp_dies),
    };
    return cmocka_run_group_tests(tests, set_up, NULL);
}
