// The cases of the self-test: each size below, at and above a vector, a tile or a task.
#include "cli/harness/family.h"

enum { FLAG_SETS = 8 };

struct hl_sweep {
    const hl_case_op *op;
    void (*visit)(const hl_case *c, void *context);
    void *context;
    unsigned serial;
};

void hl_sweep_one(hl_sweep *s, hl_case c) {
    c.op = s->op;
    s->visit(&c, s->context);
}

// The flags go round at another pace than the data, so that all pairs of them come up.
void hl_sweep_next(hl_sweep *s, hl_case c) {
    c.data = (hl_case_data)(s->serial % HL_DATA_COUNT);
    c.flags = (s->serial + s->serial / FLAG_SETS) % FLAG_SETS;
    s->serial++;
    hl_sweep_one(s, c);
}

void hl_sweep_data(hl_sweep *s, hl_case c) {
    for (int data = 0; data < HL_DATA_COUNT; data++)
        hl_sweep_next(s, c);
}

static void sweep_rows(hl_sweep *s, hl_type type) {
    static const int64_t lengths[] = {1,  2,   31,  32,  33,  63,  64,   65,
                                      96, 127, 128, 129, 255, 256, 1000, 4128};
    static const int64_t block_counts[] = {1, 3, 8, 17};
    const bool has_blocks = hl_has_blocks(type);
    for (size_t i = 0; i < (has_blocks ? HL_COUNT_OF(block_counts) : HL_COUNT_OF(lengths)); i++)
        hl_sweep_data(s, (hl_case){.type = type,
                                   .rows = 1 + (int64_t)i % 5,
                                   .length = has_blocks
                                                 ? block_counts[i] * hl_type_block_elements(type)
                                                 : lengths[i]});
}

void hl_sweep_f32(hl_sweep *s) {
    sweep_rows(s, HL_F32);
}

void hl_sweep_types(hl_sweep *s) {
    for (hl_case c = {.op = s->op, .rows = 2, .length = 256}; hl_type_name(c.type); c.type++)
        if (hl_case_accepted(&c, "hvx"))
            sweep_rows(s, c.type);
}

void hl_sweep_op(const hl_case_op *op, void (*visit)(const hl_case *c, void *context),
                 void *context) {
    op->sweep(&(hl_sweep){op, visit, context, 0});
}
