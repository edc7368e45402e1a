// The block formats and BF16: what the self-test and the comparison with ggml do not reach.
#include <math.h>
#include <string.h>

#include "src/graph/numbers.h"
#include "tests/c/fixture.h"
#include "wire/blocks.h"
#include "wire/packed.h"

static fixture f, reference;

static int set_up(void **state) {
    f = open_fixture("threads", "3", NULL);
    reference = open_fixture("route", "reference", NULL);
    return 0;
}

static int tear_down(void **state) {
    close_fixture(&f);
    close_fixture(&reference);
    return 0;
}

static void any_bytes_are_split_and_joined_with_no_loss(void **state) {
    uint64_t random = 1;
    for (hl_type type = 0; hl_type_name(type); type++) {
        for (int i = 0; hl_is_blocked(type) && i < 200; i++) {
            uint8_t block[UINT8_MAX], joined[UINT8_MAX];
            hl_block_parts parts;
            for (size_t j = 0; j < sizeof block; j++)
                block[j] = (uint8_t)(int)(uniform(&random) * 1024);
            hl_block_split(type, block, &parts);
            hl_block_join(type, &parts, joined);
            assert_memory_equal(joined, block, hl_wire_unit_bytes(type));
        }
    }
}

static void shapes_must_be_whole_blocks_and_conversions_need_an_encoder(void **state) {
    assert_int_equal(hl_shape_bytes(&SHAPE(HL_Q4_K, 3, 512)), 3 * 2 * 144);
    assert_int_equal(hl_shape_bytes(&SHAPE(HL_MXFP4, 96)), 3 * 17);
    check_fails(hl_shape_check(&SHAPE(HL_Q6_K, 2, 576), &err), HL_INVALID, "multiple of 256");
    for (int way = 0; way < 3; way++) {
        hl_graph *graph;
        OK(hl_graph_create(&graph, &err));
        const hl_memory blocks = hl_dense_memory(NULL, 0, &SHAPE(HL_Q5_K, 1, 256));
        const hl_memory floats = hl_dense_memory(NULL, 0, &SHAPE(HL_F32, 1, 256));
        const hl_value x = hl_graph_load(graph, &floats);
        if (way == 0)
            hl_graph_cast(graph, x, HL_Q5_K);
        else if (way == 1)
            hl_graph_store(graph, &blocks, x);
        else
            hl_graph_store_rows(graph, &blocks, x, hl_graph_scalar(graph, HL_I32, 1, 0));
        check_fails(hl_graph_status(graph, &err), HL_UNSUPPORTED, "no encoder for q5_k");
        hl_graph_destroy(graph);
    }
}

enum { ROWS = 5, LENGTH = 256, OPS = 8 };

static hl_value apply(fixture *on, int op, hl_type type) {
    static float data[ROWS * LENGTH];
    const hl_shape shape = SHAPE(type, ROWS, LENGTH);
    uint64_t random = type;
    random_numbers(&shape, &random, data);
    hl_graph *g = on->graph;
    const hl_value x = op == 0 ? hl_graph_constant(g, &shape, data) : input(on, shape, data);
    const hl_value places = input(on, SHAPE(HL_I32, ROWS, 1), (int32_t[]){9, 255, 0, 31, 128});
    switch (op) {
    case 0:
    case 1:
        return hl_graph_matmul(g, input(on, shape, data), x);
    case 2:
        return hl_graph_binary(g, HL_MUL, x, hl_graph_scalar(g, HL_BF16, 2, 3));
    case 3:
        return hl_graph_reduce(g, HL_SUM, x, 2);
    case 4:
        return hl_graph_unary(g, HL_NEG, x);
    case 5:
        return hl_graph_cast(g, x, HL_F16);
    case 6:
        return hl_graph_cast(g, x, HL_Q8_0);
    default:
        return hl_graph_gather_elements(g, hl_graph_cast(g, x, HL_BF16), places, 1);
    }
}

static void ops_on_floats_take_every_type(void **state) {
    static float got[ROWS * LENGTH], want[ROWS * LENGTH];
    for (hl_type type = HL_Q4_1; hl_type_name(type); type++) {
        for (int op = 0; op < OPS; op++) {
            const hl_value y = hl_graph_cast(f.graph, apply(&f, op, type), HL_F32);
            OK(hl_graph_status(f.graph, &err));
            const int64_t count = hl_shape_elements(hl_graph_shape(f.graph, y));
            evaluate(&f, y, got);
            evaluate(&reference,
                     hl_graph_cast(reference.graph, apply(&reference, op, type), HL_F32), want);
            float peak = 0;
            for (int64_t i = 0; i < count; i++)
                peak = fmaxf(peak, fabsf(want[i]));
            assert_true(peak > 0);
            // A matmul may round its activations to 8 bits, and a sum may go in any order.
            const float tolerance = peak * (op <= 1 ? 0.01f : op == 3 ? 1e-5f : 0);
            for (int64_t i = 0; i < count; i++)
                if (!(fabsf(got[i] - want[i]) <= tolerance))
                    fail_msg("%s, op %d: %g, not %g", hl_type_name(type), op, got[i], want[i]);
        }
    }
}

static bool is_weights_type(hl_type type) {
    return hl_is_blocked(type) || type == HL_F16 || type == HL_BF16;
}

// On a phone, the bytes that are read set the pace of decoding.
static void packed_weights_are_hardly_larger_than_plain_ones(void **state) {
    for (hl_type type = 0; hl_type_name(type); type++) {
        if (!is_weights_type(type))
            continue;
        for (uint32_t k = 256; k <= 16384; k += 256) {
            const hl_shape shape = SHAPE(type, 2048, k);
            assert_true(hl_has_tiles(type, k));
            assert_true(hl_weights_bytes(&shape) >= hl_tiles_bytes(type, 2048, k));
            assert_true(hl_weights_bytes(&shape) * 100 <= hl_shape_bytes(&shape) * 112);
        }
    }
}

// Two matrices, whose last tiles are not full.
static void check_tied_weights(hl_type type) {
    enum { N = 130, K = 512, PICKS = 5, COUNT = 2 * N * K };
    static uint8_t plain[COUNT * 2], rows[2 * PICKS * K * 2];
    static float before[COUNT], after[COUNT];
    int32_t picks[2][PICKS] = {{0, 129, 63, 64, 31}, {32, 1, 128, 129, 129}};
    const hl_shape shape = SHAPE(type, 2, N, K);
    uint64_t random = type;
    random_numbers(&shape, &random, plain);
    hl_convert(before, HL_F32, plain, type, COUNT);
    f.used = 0;
    const hl_memory w = place(&f, shape, plain),
                    indices = place(&f, SHAPE(HL_I32, 2, PICKS), picks);
    const hl_value gathered = hl_graph_gather_rows(f.graph, hl_graph_load_weights(f.graph, &w),
                                                   hl_graph_load(f.graph, &indices));
    const hl_memory result = output(&f, gathered);
    output(&f, hl_graph_matmul(f.graph, gathered, hl_graph_load_weights(f.graph, &w)));
    hl_plan *p = plan(&f);
    OK(hl_plan_run(p, &err));
    read_back(&result, rows);
    read_back(&w, plain);
    hl_convert(after, HL_F32, plain, type, COUNT);
    float peak = 0;
    for (size_t i = 0; i < COUNT; i++)
        peak = fmaxf(peak, fabsf(before[i]));
    for (size_t i = 0; i < COUNT; i++) // Scales keep about as many bits as float16.
        if (!(fabsf(after[i] - before[i]) <= peak / 1024))
            fail_msg("%s: %g reads back as %g", hl_type_name(type), before[i], after[i]);
    const size_t bytes = hl_row_bytes(&shape);
    for (size_t i = 0; i < 2 * PICKS; i++)
        assert_memory_equal(rows + i * bytes,
                            plain + (i / PICKS * N + (size_t)picks[i / PICKS][i % PICKS]) * bytes,
                            bytes);

    picks[1][2] = N; // Within the last tile, but not a row.
    OK(hl_buffer_write(indices.buffer, indices.offset, picks, sizeof picks, &err));
    check_fails(hl_plan_run(p, &err), HL_INVALID, "out of range");
    hl_plan_destroy(p);
}

static void rows_are_gathered_from_packed_weights_as_they_read_back(void **state) {
    for (hl_type type = 0; hl_type_name(type); type++)
        if (is_weights_type(type))
            check_tied_weights(type);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_bytes_are_split_and_joined_with_no_loss),
        cmocka_unit_test(shapes_must_be_whole_blocks_and_conversions_need_an_encoder),
        cmocka_unit_test(packed_weights_are_hardly_larger_than_plain_ones),
        cmocka_unit_test(rows_are_gathered_from_packed_weights_as_they_read_back),
        cmocka_unit_test(ops_on_floats_take_every_type),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
