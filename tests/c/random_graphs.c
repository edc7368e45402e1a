// Seeded graphs of loads, stores and ops on a little memory, so that they overlap in every way.
// They test what lies between the kernels: rewrites, the order of commands, the arena and the
// caches.
#include <math.h>
#include <stdlib.h>

#include "cli/harness/layout.h"
#include "src/rewrite/rewrite.h"
#include "src/routes/qnn/split.h"
#include "tests/c/fixture.h"

enum { GRAPHS = 300, STEPS = 24, SIDE = 12, FLOATS = 5 * SIDE * SIDE, MOST_NODES = 8 * STEPS };

typedef struct builder {
    fixture *f;
    uint64_t random;
    hl_value values[STEPS + 1];
    uint32_t count;
} builder;

static uint32_t below(builder *b, uint32_t limit) {
    return hl_random(&b->random) % limit;
}

// A square: dense, transposed, or with gaps between its rows.
static hl_memory any_memory(builder *b) {
    hl_memory memory =
        hl_dense_memory(b->f->buffer, below(b, 7) * (uint64_t)(SIDE * SIDE / 2) * sizeof(float),
                        &SHAPE(HL_F32, SIDE, SIDE));
    const uint32_t form = below(b, 4);
    memory.strides[0] *= form == 0 ? 2 : 1;
    if (form == 1) {
        memory.strides[1] = memory.strides[0];
        memory.strides[0] = sizeof(float);
    }
    return memory;
}

// Mostly the latest, so that there are chains to fuse.
static hl_value any_value(builder *b) {
    return b->values[below(b, 2) ? b->count - 1 : below(b, b->count)];
}

static hl_value any_indices(builder *b) {
    int32_t indices[SIDE];
    const uint32_t turn = below(b, SIDE);
    for (uint32_t i = 0; i < SIDE; i++)
        indices[i] = (int32_t)((5 * i + turn) % SIDE);
    return hl_graph_constant(b->f->graph, &SHAPE(HL_I32, SIDE), indices);
}

// None of these makes numbers or their errors much larger.
static hl_value any_op(builder *b) {
    hl_graph *g = b->f->graph;
    const hl_value x = any_value(b), y = any_value(b);
    const hl_memory memory = any_memory(b);
    const int64_t dims[] = {SIDE, SIDE};
    switch (below(b, 14)) {
    case 0:
        return hl_graph_view(g, x, 2, dims, (int64_t[]){1, SIDE}, 0);
    case 1:
        return hl_graph_view(g, x, 2, dims, (int64_t[]){0, 1}, below(b, SIDE));
    case 2:
        return hl_graph_binary(g, HL_MUL, hl_graph_unary(g, HL_SILU, x),
                               hl_graph_unary(g, HL_COS, y));
    case 3:
        return hl_graph_binary(g, HL_MUL, hl_graph_rms_norm(g, x, 1), hl_graph_unary(g, HL_SIN, y));
    case 4:
        return hl_graph_binary(g, HL_ADD, hl_graph_matmul(g, hl_graph_softmax(g, x, y, 0.1f), y),
                               x);
    case 5:
        return hl_graph_binary(
            g, HL_SUB, x, hl_graph_view(g, y, 2, (int64_t[]){SIDE, 1}, (int64_t[]){SIDE, 1}, 3));
    case 6:
        return hl_graph_gather_rows(g, x, any_indices(b));
    case 7:
        return hl_graph_cast(g, x, HL_F16);
    case 8:
        hl_graph_store_rows(g, &memory, x, any_indices(b));
        return x;
    case 9:
    case 10:
    case 11:
        hl_graph_store(g, &memory, b->values[b->count - 1]);
        return y;
    default:
        return hl_graph_load(g, &memory);
    }
}

static void build_graph(fixture *f, uint64_t seed, float out[FLOATS]) {
    builder b = {.f = f, .random = seed};
    for (int i = 0; i < FLOATS; i++)
        out[i] = uniform(&b.random);
    OK(hl_buffer_write(f->buffer, 0, out, FLOATS * sizeof *out, &err));
    const hl_memory first = any_memory(&b);
    b.values[b.count++] = hl_graph_load(f->graph, &first);
    while (b.count <= STEPS) {
        hl_graph_origin(f->graph, "step", "any");
        const hl_value value = any_op(&b);
        b.values[b.count++] = value;
    }
}

static void run_graph(fixture *f, uint64_t seed, float out[FLOATS]) {
    build_graph(f, seed, out);
    hl_plan *made = plan(f);
    OK(hl_plan_run(made, &err));
    hl_plan_destroy(made);
    OK(hl_buffer_read(f->buffer, 0, out, FLOATS * sizeof *out, &err));
}

static void random_graphs_agree_with_the_reference(void **state) {
    fixture reference = open_fixture("route", "reference", NULL);
    fixture one = open_fixture("threads", "1", "soc", "v68", NULL),
            many = open_fixture("threads", "5", "soc", "v81", NULL);
    for (uint64_t seed = 0; seed < GRAPHS; seed++) {
        float want[FLOATS], got[FLOATS], again[FLOATS];
        run_graph(&reference, seed, want);
        run_graph(&one, seed, got);
        run_graph(&many, seed, again);
        for (int i = 0; i < FLOATS; i++) // A cast to float16 may round the other way.
            if (!(fabsf(got[i] - want[i]) < 0.01f * (1 + fabsf(want[i]))) || got[i] != again[i])
                fail_msg("seed %d, element %d: %g and %g, not %g", (int)seed, i, got[i], again[i],
                         want[i]);
    }
    close_fixture(&reference);
    close_fixture(&one);
    close_fixture(&many);
}

// Evaluates a node on `values`, which has room for any result.
static void evaluate_on(const hl_graph *graph, hl_value value, void **values, uint8_t *memory) {
    const hl_node *node = &graph->nodes.items[value];
    const void *x[HL_MAX_INPUTS] = {NULL};
    for (int i = 0; i < HL_MAX_INPUTS; i++)
        x[i] = node->inputs[i] != HL_NO_VALUE ? values[node->inputs[i]] : NULL;
    OK(hl_node_evaluate(graph, node, x, values[value], memory, &err));
}

typedef struct table {
    void *values[MOST_NODES];
    float room[MOST_NODES][SIDE * SIDE];
} table;

static table *new_table(void) {
    table *t = calloc(1, sizeof *t);
    if (!t)
        abort();
    for (int i = 0; i < MOST_NODES; i++)
        t->values[i] = t->room[i];
    return t;
}

// The steps, as the QNN route takes them, but with plain C in the place of both QNN and HVX.
static void run_split(const hl_graph *graph, const qn_split *split, uint8_t *buffer) {
    table *whole = new_table(), *inner = new_table();
    for (hl_value i = 0; i < graph->nodes.count; i++)
        if (graph->nodes.items[i].is_constant)
            evaluate_on(graph, i, whole->values, NULL);
    for (const qn_step *s = split->steps.items; s < split->steps.items + split->steps.count; s++) {
        const qn_part *part = s->action == QN_RUN_PART ? &split->parts.items[s->index] : NULL;
        for (hl_value i = 0; part && i < part->graph->nodes.count; i++)
            evaluate_on(part->graph, i, inner->values,
                        whole->values[part->values.items[part->graph->nodes.items[i].access]]);
        if (part)
            continue;
        uint8_t *memory =
            buffer + graph->accesses.items[graph->nodes.items[s->index].access].offset;
        if (s->action == QN_BORROW)
            whole->values[s->index] = memory;
        else
            evaluate_on(graph, s->index, whole->values, memory);
    }
    free(whole);
    free(inner);
}

static void any_split_between_qnn_and_hvx_gives_the_same_bits(void **state) {
    fixture f = open_fixture("route", "reference", NULL);
    size_t parts = 0;
    for (uint64_t seed = 0; seed < GRAPHS; seed++) {
        float want[FLOATS], got[FLOATS];
        char *reasons[STEPS + 1], refused[] = "refused";
        uint64_t random = seed;
        for (int i = 0; i <= STEPS; i++)
            reasons[i] = hl_random(&random) % 4 < seed % 4 ? refused : NULL;
        hl_graph *graph;
        qn_split split;
        build_graph(&f, seed, got);
        OK(hl_graph_clone(f.graph, &graph, &err));
        hl_plan_destroy(plan(&f));
        run_graph(&f, seed, want);
        OK(hl_graph_find_aliases(graph, &err));
        OK(hl_prune(graph, &err));
        OK(qn_split_graph(graph, reasons, &split, &err));
        run_split(graph, &split, (uint8_t *)got);
        assert_memory_equal(got, want, sizeof want);
        parts += split.parts.count;
        qn_split_release(&split);
        hl_graph_destroy(graph);
    }
    assert_true(parts > (size_t)2 * GRAPHS);
    close_fixture(&f);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_graphs_agree_with_the_reference),
        cmocka_unit_test(any_split_between_qnn_and_hvx_gives_the_same_bits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
