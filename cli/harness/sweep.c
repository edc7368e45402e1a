// The cases of the self-test: each size below, at and above a vector, a tile or a task.
#include "cli/harness/harness.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))

enum { FLAG_SETS = 8 };

typedef struct sweep {
    void (*visit)(const hl_case *c, void *context);
    void *context;
    unsigned serial;
} sweep;

static bool has_blocks(hl_type type) {
    return type == HL_Q4_0 || type == HL_Q8_0;
}

// Every kind of data, while the flags go round at another pace, so that all pairs of them come up.
static void visit_all_data(sweep *s, hl_case c) {
    for (int data = 0; data < HL_DATA_COUNT; data++) {
        c.data = (hl_case_data)data;
        c.flags = (s->serial + s->serial / FLAG_SETS) % FLAG_SETS;
        s->serial++;
        if (hl_case_accepted(&c, "hvx"))
            s->visit(&c, s->context);
    }
}

static void sweep_rows(sweep *s, hl_case_op op, hl_type type) {
    static const int64_t lengths[] = {1,  2,   31,  32,  33,  63,  64,   65,
                                      96, 127, 128, 129, 255, 256, 1000, 4128};
    for (size_t i = 0; i < COUNT(lengths); i++)
        if (has_blocks(type) ? lengths[i] % 32 == 0 : op != HL_CASE_ROPE || lengths[i] > 1)
            visit_all_data(
                s, (hl_case){
                       .op = op, .type = type, .rows = 1 + (int64_t)i % 5, .length = lengths[i]});
}

static void sweep_matmul(sweep *s, hl_type type) {
    static const int64_t rows[] = {1, 3, 4, 5, 8, 63, 64, 65, 2};
    static const int64_t columns[] = {1, 31, 32, 33, 63, 64, 65, 129};
    static const int64_t depths[] = {1,   31,  32,  33,  64,  65,  96,   128,  160,  224,  256,
                                     288, 480, 512, 576, 896, 960, 1023, 1024, 1056, 2080, 17440};
    for (size_t i = 0; i < 2 * COUNT(depths); i++) {
        const int64_t depth = depths[i % COUNT(depths)];
        if (!has_blocks(type) || depth % 32 == 0)
            visit_all_data(s,
                           (hl_case){HL_CASE_MATMUL, type, depth > 2048 ? 5 : rows[i % COUNT(rows)],
                                     depth, columns[i % COUNT(columns)], 1 + (int64_t)i % 2, 0, 0});
    }
}

static void sweep_attention(sweep *s) {
    static const int64_t tokens[] = {1, 2, 15, 1, 16, 17, 1, 33};
    static const int64_t keys[] = {1, 31, 32, 33, 64, 256, 257, 511, 512, 513, 1100};
    static const int64_t channels[] = {64, 128, 40, 64, 63, 65, 256};
    static const int64_t heads[] = {1, 3, 2, 8, 9};
    for (size_t i = 0; i < 3 * COUNT(keys); i++)
        visit_all_data(s, (hl_case){HL_CASE_ATTENTION, HL_F16, tokens[i % COUNT(tokens)],
                                    channels[i % COUNT(channels)], keys[i % COUNT(keys)],
                                    heads[i % COUNT(heads)], 0, 0});
}

void hl_sweep(void (*visit)(const hl_case *c, void *context), void *context) {
    sweep s = {visit, context, 0};
    for (int op = 0; op < HL_CASE_MATMUL; op++)
        for (int type = 0; type == HL_F32 || (op < HL_CASE_SILU && hl_type_name((hl_type)type));
             type++)
            sweep_rows(&s, (hl_case_op)op, (hl_type)type);
    for (int type = 0; hl_type_name((hl_type)type); type++)
        sweep_matmul(&s, (hl_type)type);
    sweep_attention(&s);
}
