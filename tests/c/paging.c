// Buffers that the DSP cannot map all at once, or whole.
#include "tests/c/emulator.h"
#include "tests/c/fixture.h"

enum { LAYERS = 32, SIDE = 256, MATRIX_BYTES = SIDE * SIDE * 2, RUNS = 6 };
enum { MODEL_BYTES = LAYERS * MATRIX_BYTES };
#define MIB ((uint64_t)1 << 20)

static int forget_limits(void **state) {
    unsetenv("HEXEMU_ADDRESS_SPACE");
    unsetenv("HEXEMU_DRIVER_SPACE");
    unsetenv("HEXEMU_LARGEST_MAPPING");
    return 0;
}

// What a model gave in some runs, and what the last of them cost.
typedef struct outcome {
    float y[RUNS][SIDE];
    uint16_t weights[LAYERS][SIDE * SIDE];
    uint64_t calls, traffic, mapped;
} outcome;

static void write_layer(const hl_memory *w, uint64_t seed) {
    static uint16_t halves[SIDE * SIDE];
    for (int i = 0; i < SIDE * SIDE; i++) // From 1/32 to 1/8, of either sign.
        halves[i] = (uint16_t)((int)(uniform(&seed) * 0x8000) & 0x87ff) | 0x2800;
    OK(hl_buffer_write(w->buffer, w->offset, halves, sizeof halves, &err));
}

// Layers with a residual, so that temporaries live across segments. The first layer comes again at
// the end, as tied weights do, and between runs the host changes one.
static void run_model(outcome *out) {
    fixture f = open_fixture("threads", "2", NULL);
    hl_buffer *weights;
    hl_memory w[LAYERS];
    const hl_shape matrix = SHAPE(HL_F16, SIDE, SIDE);
    const uint64_t stride = hl_weights_bytes(&matrix);
    OK(hl_buffer_create(f.backend, LAYERS * stride, &weights, &err));
    const hl_memory x = place(&f, SHAPE(HL_F32, 1, SIDE), (float[SIDE]){1, 2, 3});
    hl_value h = hl_graph_load(f.graph, &x);
    for (uint64_t i = 0; i < LAYERS; i++) {
        w[i] = hl_dense_memory(weights, i * stride, &matrix);
        write_layer(&w[i], i);
    }
    for (int i = 0; i <= LAYERS; i++) {
        const hl_value product = hl_graph_matmul(f.graph, hl_graph_rms_norm(f.graph, h, 1e-5f),
                                                 hl_graph_load_weights(f.graph, &w[i % LAYERS]));
        h = hl_graph_binary(f.graph, HL_SUB, h, product);
    }
    hl_graph_store(f.graph, &x, h);
    hl_plan *token = plan(&f);
    for (uint64_t run = 0; run < RUNS; run++) {
        write_layer(&w[run * 5], 100 + run);
        out->calls = hl_report_total(f.backend, HL_TOTAL_RPC_CALLS);
        out->traffic = emulator_usage().mapping_traffic;
        OK(hl_plan_run(token, &err));
        read_back(&x, out->y[run]);
    }
    out->calls = hl_report_total(f.backend, HL_TOTAL_RPC_CALLS) - out->calls;
    out->traffic = emulator_usage().mapping_traffic - out->traffic;
    out->mapped = emulator_usage().mapped_bytes;
    for (int i = 0; i < LAYERS; i++)
        read_back(&w[i], out->weights[i]);
    hl_plan_destroy(token);
    hl_buffer_destroy(weights);
    close_fixture(&f);
}

static outcome whole, cut;

static int run_without_limits(void **state) {
    run_model(&whole);
    return 0;
}

static void a_model_that_fits_is_one_call_and_maps_nothing_again(void **state) {
    assert_true(whole.y[0][9] != 0 && whole.y[0][9] != whole.y[1][9]);
    assert_int_equal(whole.calls, 1);
    assert_int_equal(whole.traffic, 0);
    assert_true(whole.mapped > MODEL_BYTES);
}

static void run_with_limit(const char *variable, uint64_t bytes) {
    set_number(variable, bytes);
    run_model(&cut);
    unsetenv(variable);
    assert_memory_equal(cut.y, whole.y, sizeof cut.y);
    assert_memory_equal(cut.weights, whole.weights, sizeof cut.weights);
}

static void a_smaller_address_space_gives_the_same_bits(void **state) {
    for (uint64_t eighths = 1; eighths <= 7; eighths += 3) {
        const uint64_t space = MODEL_BYTES / 8 * eighths;
        run_with_limit("HEXEMU_ADDRESS_SPACE", space);
        assert_true(cut.mapped <= space && cut.calls > 1);
        // Giving up the piece that was used longest ago would map all of them again in each run.
        assert_true(eighths < 4 || cut.traffic < MODEL_BYTES - space / 4);
    }
}

static void so_does_a_driver_that_runs_out_of_room_itself(void **state) {
    run_with_limit("HEXEMU_DRIVER_SPACE", MODEL_BYTES / 2);
    assert_true(cut.mapped <= MODEL_BYTES / 2 && cut.calls > 1);
}

static void a_driver_that_takes_only_small_mappings_still_needs_one_call(void **state) {
    run_with_limit("HEXEMU_LARGEST_MAPPING", MODEL_BYTES / 10);
    assert_int_equal(cut.calls, 1);
}

// A strict cache would copy these large buffers, under QEMU.
static fixture open_with_plain_cache(void) {
    setenv("HEXEMU_STRICT_CACHE", "0", 1);
    fixture f = open_fixture("threads", "1", NULL);
    unsetenv("HEXEMU_STRICT_CACHE");
    return f;
}

// Doubles a short tensor at each of these offsets, in two runs. Gives the calls of the second.
static uint64_t double_at(fixture *f, hl_buffer *buffer, const uint64_t *offsets, size_t count) {
    for (size_t i = 0; i < count; i++) {
        const hl_memory x = hl_dense_memory(buffer, offsets[i], &SHAPE(HL_F32, 2));
        OK(hl_buffer_write(buffer, x.offset, (float[]){1, (float)i}, 2 * sizeof(float), &err));
        const hl_value value = hl_graph_load(f->graph, &x);
        hl_graph_store(f->graph, &x, hl_graph_binary(f->graph, HL_ADD, value, value));
    }
    hl_plan *twice = plan(f);
    OK(hl_plan_run(twice, &err));
    const uint64_t calls = hl_report_total(f->backend, HL_TOTAL_RPC_CALLS);
    OK(hl_plan_run(twice, &err));
    for (size_t i = 0; i < count; i++) {
        float y[2];
        OK(hl_buffer_read(buffer, offsets[i], y, sizeof y, &err));
        assert_true(y[0] == 4 && y[1] == 4 * (float)i);
    }
    hl_plan_destroy(twice);
    return hl_report_total(f->backend, HL_TOTAL_RPC_CALLS) - calls;
}

static void a_refused_mapping_of_915429376_bytes_becomes_smaller_ones(void **state) {
    const uint64_t bytes = 915429376;
    set_number("HEXEMU_LARGEST_MAPPING", bytes - 1);
    fixture f = open_with_plain_cache();
    hl_buffer *buffer;
    OK(hl_buffer_create(f.backend, bytes, &buffer, &err));
    assert_int_equal(double_at(&f, buffer, (uint64_t[]){0, bytes / 2 - 4, bytes - 8}, 3), 1);
    assert_true(emulator_usage().mapped_bytes >= bytes);
    hl_buffer_destroy(buffer);
    close_fixture(&f);
}

static void a_tensor_that_cannot_be_mapped_is_named_with_what_fits(void **state) {
    set_number("HEXEMU_LARGEST_MAPPING", 10 * MIB);
    fixture f = open_with_plain_cache();
    hl_buffer *buffer;
    OK(hl_buffer_create(f.backend, 32 * MIB, &buffer, &err));
    const hl_memory table = hl_dense_memory(buffer, MIB, &SHAPE(HL_F32, 4096, 1024));
    hl_graph_origin(f.graph, "words", "Gather");
    output(&f, hl_graph_gather_rows(f.graph, hl_graph_load(f.graph, &table),
                                    input(&f, SHAPE(HL_I32, 1), NULL)));
    hl_plan *lookup = plan(&f);
    for (int i = 0; i < 2; i++) {
        check_fails(hl_plan_run(lookup, &err), HL_NO_MEMORY, "Gather 'words': it needs ");
        check_fails(HL_NO_MEMORY, HL_NO_MEMORY, "piece having 16.0, but only about 9.");
    }
    assert_int_equal(double_at(&f, buffer, (uint64_t[]){0, 20 * MIB}, 2), 1);
    hl_plan_destroy(lookup);
    hl_buffer_destroy(buffer);
    close_fixture(&f);
}

// The emulator's shared memory takes pages only once they are touched.
static void a_buffer_may_be_larger_than_the_address_space(void **state) {
    enum { TENSORS = 19 };
    uint64_t offsets[TENSORS] = {4096 * MIB - 4}; // Across the line that 32 bits cannot pass.
    for (uint64_t i = 1; i < TENSORS; i++)
        offsets[i] = i * 256 * MIB - MIB;
    fixture f = open_with_plain_cache();
    hl_buffer *buffer;
    OK(hl_buffer_create(f.backend, (TENSORS - 1) * 256 * MIB, &buffer, &err));
    assert_true(double_at(&f, buffer, offsets, TENSORS) > 1);
    assert_true(emulator_usage().mapping_traffic > 4096 * MIB);
    hl_buffer_destroy(buffer);
    close_fixture(&f);
}

// Neither the lists that a long session leaves on the heap, nor a small buffer that was mapped in
// between, may keep them out.
static void large_buffers_fit_after_many_calls(void **state) {
    fixture f = open_with_plain_cache();
    hl_buffer *buffers[2];
    for (uint64_t i = 0; i < 8; i++) {
        OK(hl_buffer_create(f.backend, 400 * MIB, &buffers[0], &err));
        double_at(&f, buffers[0], (uint64_t[]){0, 8, 16, 24, 32, 40, 48, 56}, i + 1);
        hl_buffer_destroy(buffers[0]);
    }
    for (int i = 0; i < 2; i++) {
        OK(hl_buffer_create(f.backend, (i == 0 ? 1024 : 1900) * MIB, &buffers[i], &err));
        double_at(&f, buffers[i], (uint64_t[]){0}, 1);
    }
    double_at(&f, buffers[0], (uint64_t[]){8}, 1);
    assert_true(emulator_usage().mapped_bytes > 2924 * MIB);
    hl_buffer_destroy(buffers[0]);
    hl_buffer_destroy(buffers[1]);
    close_fixture(&f);
}

// With an argument, it runs the slow test alone.
int main(int argc, char **argv) {
#define TEST(name) cmocka_unit_test_teardown(name, forget_limits)
    const struct CMUnitTest slow[] = {TEST(a_buffer_may_be_larger_than_the_address_space)};
    const struct CMUnitTest tests[] = {
        TEST(a_model_that_fits_is_one_call_and_maps_nothing_again),
        TEST(a_smaller_address_space_gives_the_same_bits),
        TEST(so_does_a_driver_that_runs_out_of_room_itself),
        TEST(a_driver_that_takes_only_small_mappings_still_needs_one_call),
        TEST(a_refused_mapping_of_915429376_bytes_becomes_smaller_ones),
        TEST(a_tensor_that_cannot_be_mapped_is_named_with_what_fits),
        TEST(large_buffers_fit_after_many_calls),
    };
    return argc > 1 ? cmocka_run_group_tests(slow, NULL, NULL)
                    : cmocka_run_group_tests(tests, run_without_limits, NULL);
}
