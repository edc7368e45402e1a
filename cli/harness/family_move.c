// The cases of ops that move and convert data. Their results are exact.
#include "cli/harness/family.h"

static hl_value load(hl_layout *l) {
    return hl_graph_cast(l->graph, hl_case_operand(l, 1), HL_F32);
}

static hl_value store(hl_layout *l) {
    const hl_value x = hl_case_numbers(l, hl_matrices(HL_F32, 1, l->c->rows, l->c->length), 1);
    return hl_graph_cast(l->graph, x, l->c->type);
}

// Blocks cannot be transposed, so there every second one is taken.
static hl_value transpose(hl_layout *l) {
    const hl_case *c = l->c;
    const hl_shape s = hl_matrices(c->type, 1, c->rows, 2 * c->length);
    if (hl_has_blocks(c->type)) {
        hl_memory memory = hl_layout_numbers(l, &s, false, 1);
        memory.shape.dims[3] /= 2;
        memory.strides[3] *= 2;
        return hl_graph_load(l->graph, &memory);
    }
    return hl_graph_view(l->graph, hl_case_numbers(l, s, 1), 2, (int64_t[]){c->length, c->rows},
                         (int64_t[]){1, 2 * c->length}, 1);
}

// Every second row of a table, backwards.
static hl_value indices(hl_layout *l) {
    const hl_shape s = {l->c->flags & HL_CASE_OTHER ? HL_I64 : HL_I32, 3, {1, 1, l->c->rows}};
    const hl_memory memory = hl_layout_reserve(l, &s, false);
    for (int64_t i = 0; i < l->c->rows; i++)
        hl_layout_put(l, &memory, i, (float)(2 * (l->c->rows - 1 - i)));
    return hl_graph_load(l->graph, &memory);
}

static hl_value gather_rows(hl_layout *l) {
    const hl_case *c = l->c;
    const hl_value table = hl_case_numbers(l, hl_matrices(c->type, 1, 2 * c->rows, c->length), 1);
    return hl_graph_gather_rows(l->graph, table, indices(l));
}

static hl_value store_rows(hl_layout *l) {
    const hl_case *c = l->c;
    const bool has_no_encoder = hl_type_block_elements(c->type) > 32 || c->type == HL_MXFP4;
    const hl_type from = hl_holds_integers(c->type) || has_no_encoder ? c->type : HL_F32;
    const hl_value x = hl_case_numbers(l, hl_matrices(from, 1, c->rows, c->length), 1);
    const hl_value where = indices(l);
    const hl_shape table = hl_matrices(c->type, 1, 2 * c->rows, c->length);
    l->output = hl_layout_reserve(l, &table, false);
    hl_graph_store_rows(l->graph, &l->output, x, where);
    return HL_NO_VALUE;
}

#define MOVE(op, builder) \
    .name = (op), .build = (builder), .sweep = hl_sweep_types, .element_exponents = 125
#define ROWS(title, element) {(title), {.type = (element), .rows = 8, .length = 2048}, .limit = 32}

const hl_case_op hl_move_family[] = {
    {MOVE("load", load), .samples = HL_SAMPLES({HL_Q4_0, .rows = 3, .length = 64}),
     .benchmarks =
         HL_BENCHMARKS(ROWS("convert F16 to F32", HL_F16), ROWS("convert Q8_0 to F32", HL_Q8_0),
                       ROWS("convert Q4_K to F32", HL_Q4_K), ROWS("convert Q6_K to F32", HL_Q6_K),
                       ROWS("copy", HL_F32))},
    {MOVE("store", store), .samples = HL_SAMPLES({HL_Q8_0, .rows = 3, .length = 64}),
     .benchmarks = HL_BENCHMARKS(ROWS("convert F32 to F16", HL_F16))},
    {MOVE("view", transpose), .samples = HL_SAMPLES({HL_F16, .rows = 5, .length = 32})},
    {MOVE("gather_rows", gather_rows), .samples = HL_SAMPLES({HL_F16, .rows = 3, .length = 96}),
     .benchmarks = HL_BENCHMARKS(ROWS("gather_rows", HL_F32))},
    {MOVE("store_rows", store_rows),
     .samples = HL_SAMPLES({HL_F16, .rows = 3, .length = 96, .flags = HL_CASE_OTHER}),
     .benchmarks =
         HL_BENCHMARKS(ROWS("store_rows to F16", HL_F16), ROWS("store_rows to Q8_0", HL_Q8_0),
                       ROWS("store_rows to Q4_0", HL_Q4_0))},
    {.name = NULL},
};
