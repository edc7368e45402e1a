// Every op that takes indices from tensor data, with each way in which one can be out of range.
#include <stdlib.h>

#include "tests/c/fixture.h"

// Enough indices for kernels to take some a vector at a time, and some one by one.
enum { ROWS = 8, WIDTH = 32, COUNT = 70 };

typedef struct operands {
    hl_memory table;  // [ROWS, WIDTH]
    hl_value indices; // [COUNT]
} operands;

static fixture f;

static hl_value table_of(const operands *o) {
    return hl_graph_load(f.graph, &o->table);
}

static hl_value ones(int64_t rows, int64_t columns) {
    return hl_graph_expand(f.graph, hl_graph_scalar(f.graph, HL_F32, 2, 1),
                           (int64_t[]){rows, columns});
}

static hl_value reshaped(hl_value x, int64_t rows, int64_t columns) {
    return hl_graph_reshape(f.graph, x, 2, (int64_t[]){rows, columns});
}

static hl_value first_column(const operands *o) {
    return hl_graph_slice(f.graph, table_of(o), 1, 0, 1, 1);
}

static hl_value gather_rows(const operands *o) {
    return hl_graph_gather_rows(f.graph, table_of(o), o->indices);
}

static hl_value gather_short_rows(const operands *o) {
    return hl_graph_gather_rows(f.graph, first_column(o), o->indices);
}

static hl_value gather_blocks(const operands *o) {
    const hl_value blocks = hl_graph_cast(f.graph, table_of(o), HL_Q8_0);
    return hl_graph_cast(f.graph, hl_graph_gather_rows(f.graph, blocks, o->indices), HL_F32);
}

static hl_value gather_outer(const operands *o) {
    return hl_graph_gather(f.graph, table_of(o), o->indices, 0);
}

static hl_value gather_inner(const operands *o) {
    return hl_graph_gather(f.graph, reshaped(table_of(o), WIDTH, ROWS), o->indices, 1);
}

static hl_value gather_elements(const operands *o) {
    return hl_graph_gather_elements(f.graph, reshaped(first_column(o), 1, ROWS),
                                    reshaped(o->indices, 1, COUNT), 1);
}

static hl_value scatter_elements(const operands *o) {
    return hl_graph_scatter_elements(f.graph, HL_SCATTER_ADD, first_column(o),
                                     reshaped(o->indices, COUNT, 1), ones(COUNT, 1), 0);
}

static hl_value store_rows_as(const operands *o, hl_type type, int64_t width) {
    const hl_memory cache = place(&f, SHAPE(type, ROWS, width), NULL);
    hl_graph_store_rows(f.graph, &cache, ones(COUNT, width), o->indices);
    return hl_graph_cast(f.graph, hl_graph_load(f.graph, &cache), HL_F32);
}

static hl_value store_rows(const operands *o) {
    return store_rows_as(o, HL_F32, WIDTH);
}

static hl_value store_single_halves(const operands *o) { // As llama.cpp's transposed values.
    return store_rows_as(o, HL_F16, 1);
}

static hl_value store_blocks(const operands *o) {
    return store_rows_as(o, HL_Q8_0, WIDTH);
}

static hl_value choose_experts(const operands *o) {
    const hl_value x =
        hl_graph_reshape(f.graph, ones(COUNT, WIDTH), 3, (int64_t[]){COUNT, 1, WIDTH});
    const hl_value w = hl_graph_reshape(f.graph, table_of(o), 3, (int64_t[]){ROWS, 1, WIDTH});
    return hl_graph_matmul_experts(f.graph, x, w, reshaped(o->indices, COUNT, 1));
}

static void set_index(const hl_memory *indices, uint64_t position, int64_t index) {
    const size_t bytes = indices->shape.type == HL_I64 ? sizeof(int64_t) : sizeof(int32_t);
    OK(hl_buffer_write(f.buffer, indices->offset + position * bytes, &index, bytes, &err));
}

static void check_op(hl_value (*build)(const operands *), hl_type type) {
    // Those from 2^32 on are valid in their lower half, and 2^27 rows of the table wrap around.
    static const int64_t bad[] = {ROWS,      -2,       1 << 27,          INT32_MAX,
                                  INT32_MIN, -1,       (int64_t)1 << 32, -((int64_t)1 << 32) + 1,
                                  INT64_MIN, INT64_MAX};
    static uint8_t before[1 << 16], after[sizeof before];
    const size_t tried = build == choose_experts ? 5 : type == HL_I32 ? 6 : 10;
    f.used = 0;
    OK(hl_buffer_fill(f.buffer, 0, 0, sizeof before, &err));
    const hl_memory indices = place(&f, SHAPE(type, COUNT), NULL);
    for (uint64_t i = 0; i < COUNT; i++)
        set_index(&indices, i, (int64_t)(i % ROWS));
    const operands o = {place(&f, SHAPE(HL_F32, ROWS, WIDTH), NULL),
                        hl_graph_load(f.graph, &indices)};
    OK(hl_buffer_fill(f.buffer, o.table.offset, 0x3f, hl_shape_bytes(&o.table.shape), &err));
    hl_graph_origin(f.graph, "picks", "Index");
    const hl_memory y = output(&f, build(&o));
    hl_plan *p = plan(&f);
    OK(hl_plan_run(p, &err));
    OK(hl_buffer_read(f.buffer, 0, before, sizeof before, &err));
    assert_true(before[y.offset + 3] != 0);
    for (size_t i = 0; i < 3 * tried; i++) {
        const uint64_t position = i / tried * (COUNT - 1) / 2;
        set_index(&indices, position, bad[i % tried]);
        check_fails(hl_plan_run(p, &err), HL_INVALID, "Index 'picks': an index is out of range");
        set_index(&indices, position, (int64_t)(position % ROWS));
    }
    OK(hl_plan_run(p, &err));
    OK(hl_buffer_read(f.buffer, 0, after, sizeof after, &err));
    assert_memory_equal(after, before, sizeof before);
    hl_plan_destroy(p);
}

static void an_index_out_of_range_fails_the_run_and_harms_nothing(void **state) {
    static hl_value (*const ops[])(const operands *) = {
        gather_rows,     gather_short_rows, gather_blocks, gather_outer,        gather_inner,
        gather_elements, scatter_elements,  store_rows,    store_single_halves, store_blocks,
    };
    setenv("HEXEMU_STRICT_CACHE", "0", 1); // Which would keep a stray write from the host.
    f = open_fixture("threads", "2", NULL);
    for (size_t i = 0; i < sizeof ops / sizeof *ops; i++) {
        check_op(ops[i], HL_I32);
        check_op(ops[i], HL_I64);
    }
    check_op(choose_experts, HL_I32);
    close_fixture(&f);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_index_out_of_range_fails_the_run_and_harms_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
