// The cases of matrix multiplication.
#include <math.h>

#include "cli/harness/family.h"

// In the other form the weights are not marked as such, so the DSP packs them at every run.
static hl_value matmul(hl_layout *l) {
    const hl_case *c = l->c;
    const hl_value x = hl_case_numbers(l, hl_matrices(HL_F32, c->heads, c->rows, c->length), 1);
    const hl_shape s = hl_matrices(c->type, 1, c->columns, c->length);
    const hl_memory memory = hl_layout_numbers(l, &s, !(c->flags & HL_CASE_OTHER), 1);
    const hl_value w =
        (c->flags & HL_CASE_OTHER ? hl_graph_load : hl_graph_load_weights)(l->graph, &memory);
    const hl_value y = hl_graph_matmul(l->graph, x, w);
    return c->flags & HL_CASE_EXTRA
               ? hl_graph_binary(l->graph, HL_ADD, y,
                                 hl_case_numbers(l, hl_matrices(HL_F32, 1, 1, c->columns), 1))
               : y;
}

// Activations have 8 bits against quantised weights, else 15.
static hl_tolerance matmul_tolerance(const hl_case *c) {
    return hl_has_blocks(c->type)
               ? (hl_tolerance){.peak = 0.03, .absolute = HL_FLUSHED, .rms = 0.005}
               : (hl_tolerance){.peak = 5e-4, .absolute = HL_FLUSHED, .rms = 1e-4};
}

static double dot_size(const hl_case *c, int64_t row, int64_t column) {
    return sqrt((double)c->length) / 2 * hl_row_scale(c, 0, row) * hl_row_scale(c, 1, column);
}

static int matmul_exponent(const hl_case *c, int operand, int64_t row) {
    return hl_row_exponent(c, operand, row,
                           c->type == HL_F32 || c->type == HL_BF16 || operand != 1);
}

// Each type meets each of its loops, in one stretch of weights and in several.
static void sweep_matmul_types(hl_sweep *s) {
    static const hl_type types[] = {HL_Q4_0,   HL_Q4_1,   HL_Q5_0,  HL_Q5_1, HL_Q8_0,
                                    HL_Q2_K,   HL_Q3_K,   HL_Q4_K,  HL_Q5_K, HL_Q6_K,
                                    HL_IQ4_NL, HL_IQ4_XS, HL_MXFP4, HL_BF16};
    static const struct {
        int64_t rows, depth, columns;
    } sizes[] = {{5, 32, 70},    {1, 96, 330},   {41, 512, 33}, {1, 2304, 256},
                 {1, 1024, 256}, {1, 1536, 256}, {4, 8192, 3},  {1, 32, 2400}};
    for (size_t type = 0; type < HL_COUNT_OF(types); type++) {
        const int64_t block = hl_type_block_elements(types[type]);
        for (size_t i = 0; i < HL_COUNT_OF(sizes); i++) {
            const hl_case c = {
                types[type],      sizes[i].rows, (sizes[i].depth + block - 1) / block * block,
                sizes[i].columns, .heads = 1,    .flags = (type + i) % 2 ? HL_CASE_EXTRA : 0};
            hl_sweep_one(s, c); // Other flags can leave the weights unpacked.
            if (i < 3)
                hl_sweep_data(s, c);
        }
    }
}

static void sweep_matmul(hl_sweep *s) {
    static const hl_type types[] = {HL_F32, HL_F16, HL_Q4_0, HL_Q8_0};
    static const int64_t rows[] = {1, 3, 4, 5, 8, 63, 64, 65, 2};
    static const int64_t columns[] = {1, 31, 32, 33, 63, 64, 65, 129};
    static const int64_t depths[] = {1,   31,  32,  33,  64,  65,  96,   128,  160,  224,  256,
                                     288, 480, 512, 576, 896, 960, 1023, 1024, 1056, 2080, 17440};
    for (size_t type = 0; type < HL_COUNT_OF(types); type++) {
        for (size_t i = 0; i < 2 * HL_COUNT_OF(depths); i++) {
            const int64_t depth = HL_CYCLE(depths, i);
            if (!hl_has_blocks(types[type]) || depth % 32 == 0)
                hl_sweep_data(s, (hl_case){types[type], depth > 2048 ? 5 : HL_CYCLE(rows, i), depth,
                                           HL_CYCLE(columns, i), .heads = 1 + (int64_t)i % 2});
        }
    }
    sweep_matmul_types(s);
}

static const hl_benchmark matmul_benchmarks[] = {
    {"matmul Q4_0, 1 row", {HL_Q4_0, 1, 2048, 2048, .heads = 1}, 67, 185, 215, .macs = true},
    {"matmul Q4_0, 32 rows", {HL_Q4_0, 32, 2048, 2048, .heads = 1}, 77, 190, 215, .macs = true},
    {"matmul Q8_0, 1 row", {HL_Q8_0, 1, 2048, 2048, .heads = 1}, 54, 110, 120, .macs = true},
    {"matmul Q8_0, 32 rows", {HL_Q8_0, 32, 2048, 2048, .heads = 1}, 72, 190, 215, .macs = true},
    {"matmul Q4_K, 1 row", {HL_Q4_K, 1, 2048, 2048, .heads = 1}, 56, 115, .macs = true},
    {"matmul Q4_K, 32 rows", {HL_Q4_K, 32, 2048, 2048, .heads = 1}, 65, 140, .macs = true},
    {"matmul Q5_0, 1 row", {HL_Q5_0, 1, 2048, 2048, .heads = 1}, 0, 85, .macs = true},
    {"matmul Q5_0, 32 rows", {HL_Q5_0, 32, 2048, 2048, .heads = 1}, 0, 135, .macs = true},
    {"matmul Q5_K, 1 row", {HL_Q5_K, 1, 2048, 2048, .heads = 1}, 51, 85, .macs = true},
    {"matmul Q5_K, 32 rows", {HL_Q5_K, 32, 2048, 2048, .heads = 1}, 65, 135, .macs = true},
    {"matmul Q6_K, 1 row", {HL_Q6_K, 1, 2048, 2048, .heads = 1}, 37, 75, .macs = true},
    {"matmul Q6_K, 32 rows", {HL_Q6_K, 32, 2048, 2048, .heads = 1}, 56, 115, .macs = true},
    {"matmul Q2_K, 1 row", {HL_Q2_K, 1, 2048, 2048, .heads = 1}, 0, 0, .macs = true},
    {"matmul Q3_K, 1 row", {HL_Q3_K, 1, 2048, 2048, .heads = 1}, 0, 0, .macs = true},
    {"matmul Q4_1, 1 row", {HL_Q4_1, 1, 2048, 2048, .heads = 1}, 0, 0, .macs = true},
    {"matmul Q5_1, 1 row", {HL_Q5_1, 1, 2048, 2048, .heads = 1}, 0, 0, .macs = true},
    {"matmul IQ4_NL, 1 row", {HL_IQ4_NL, 1, 2048, 2048, .heads = 1}, 0, 0, .macs = true},
    {"matmul IQ4_XS, 1 row", {HL_IQ4_XS, 1, 2048, 2048, .heads = 1}, 0, 0, .macs = true},
    {"matmul MXFP4, 1 row", {HL_MXFP4, 1, 2048, 2048, .heads = 1}, 0, 0, .macs = true},
    {"matmul F16, 1 row", {HL_F16, 1, 2048, 2048, .heads = 1}, 32, 50, 64, .macs = true},
    {"matmul F16, 32 rows", {HL_F16, 32, 2048, 2048, .heads = 1}, 44, 88, 128, .macs = true},
    {"matmul F16 cache, 1 row",
     {HL_F16, 1, 64, 1024, 1, .flags = HL_CASE_OTHER},
     .limit = 64,
     .macs = true},
    {.name = NULL},
};

const hl_case_op hl_products_family[] = {
    {"matmul", matmul, sweep_matmul, .tolerance_of = matmul_tolerance, .usual_size = dot_size,
     .row_exponent = matmul_exponent, .poisonable = 2, .benchmarks = matmul_benchmarks,
     .samples = HL_SAMPLES({HL_Q4_0, 1, 96, 130, 1, .flags = HL_CASE_EXTRA},
                           {HL_Q8_0, 5, 64, 70, .heads = 2},
                           {HL_F16, 2, 50, 40, 2, .flags = HL_CASE_OTHER})},
    {.name = NULL},
};
