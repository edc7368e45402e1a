// The arena's layout, and the constants that plans share.
#include <math.h>

#include "cli/harness/layout.h"
#include "src/routes/hvx/arena.h"
#include "tests/c/fixture.h"

enum { BLOCKS = 1500, SIDE = 128 };

static void blocks_that_live_together_never_overlap(void **state) {
    static hl_block blocks[BLOCKS];
    static uint64_t offsets[BLOCKS];
    for (uint64_t seed = 0; seed < 20; seed++) {
        uint64_t random = seed, bytes;
        for (size_t i = 0; i < BLOCKS; i++) {
            const uint32_t first = 1 + hl_random(&random) % 300,
                           life = hl_random(&random) % (i % (1 + seed) ? 4 : 900);
            blocks[i] = (hl_block){(uint64_t)128 << hl_random(&random) % 9, first, first + life,
                                   &offsets[i]};
        }
        assert_true(hl_lay_out(blocks, BLOCKS, &bytes));
        for (const hl_block *a = blocks; a < blocks + BLOCKS; a++) {
            assert_true(*a->offset + a->bytes <= bytes);
            for (const hl_block *b = blocks; b < a; b++)
                assert_true(a->last_stage < b->first_stage || b->last_stage < a->first_stage ||
                            *a->offset + a->bytes <= *b->offset ||
                            *b->offset + b->bytes <= *a->offset);
        }
    }
}

// Multiplies rows of ones by a matrix of `weight`, and gives the FastRPC calls that it took.
static uint64_t calls_to_multiply(fixture *f, int64_t rows, float weight) {
    static float ones[2 * SIDE], weights[SIDE * SIDE], got[2 * SIDE];
    for (int i = 0; i < SIDE * SIDE; i++) {
        ones[i % (2 * SIDE)] = 1;
        weights[i] = weight;
    }
    const uint64_t before = hl_report_total(f->backend, HL_TOTAL_RPC_CALLS);
    const hl_value x = input(f, SHAPE(HL_F32, rows, SIDE), ones);
    evaluate(f,
             hl_graph_matmul(f->graph, x,
                             hl_graph_constant(f->graph, &SHAPE(HL_F32, SIDE, SIDE), weights)),
             got);
    assert_true(fabsf(got[rows * SIDE - 1] - (float)SIDE * weight) < 0.01f);
    return hl_report_total(f->backend, HL_TOTAL_RPC_CALLS) - before;
}

static void plans_for_other_shapes_map_no_weights_again(void **state) {
    fixture f = open_fixture("threads", "1", NULL);
    calls_to_multiply(&f, 2, 3);
    assert_int_equal(calls_to_multiply(&f, 1, 3), 2); // Loading its list, and running it.
    assert_int_equal(calls_to_multiply(&f, 1, 5), 3);
    close_fixture(&f);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(blocks_that_live_together_never_overlap),
        cmocka_unit_test(plans_for_other_shapes_map_no_weights_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
