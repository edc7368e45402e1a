// Attention. The axes of y and q are channel, token, head and batch; those of k and v are
// channel, key, head and batch; those of the mask are key, token, head and batch.
// `kind` is an hl_query_kind, and the first parameter is the cap.
#include "dsp/kernels/attention.h"
#include "dsp/ops/op.h"
#include "wire/attention.h"
#include "wire/tasks.h"

enum { Y, Q, K, V, SCRATCH, MASK };

static bool is_cache(const hl_wire_tensor *t) {
    return (hl_is_rows_of(t, HL_WIRE_F16) || hl_is_rows_of(t, HL_WIRE_Q8_0)) &&
           t->dims[0] <= HL_ATTENTION_MAX_CHANNELS &&
           (t->dims[1] == 1 || t->strides[1] != 0); // So the buffer's size bounds the work.
}

static bool attention_check(const hl_wire_command *command, uint32_t workers) {
    const hl_wire_tensor *y = &command->operands[Y], *q = &command->operands[Q];
    const hl_wire_tensor *k = &command->operands[K], *v = &command->operands[V];
    const hl_wire_tensor *scratch = &command->operands[SCRATCH], *mask = &command->operands[MASK];
    const uint32_t heads = command->size;
    if (!hl_is_f32_like(y, y) || !hl_is_f32_like(q, q) || !hl_same_from_axis(q, y, 1) ||
        !is_cache(k) || !is_cache(v) || !hl_same_from_axis(k, v, 1) || !hl_is_shared_by(k, y) ||
        command->kind >= HL_QUERY_KIND_COUNT ||
        k->dims[0] + hl_query_terms(command->kind) != q->dims[0] || v->dims[0] != y->dims[0])
        return false;
    if (heads == 0 || hl_attention_queries(command) > HL_ATTENTION_MAX_QUERIES ||
        y->dims[2] / k->dims[2] % heads != 0)
        return false;
    if (!hl_is_rows_of(scratch, HL_WIRE_BYTES) || scratch->dims[1] != workers ||
        scratch->strides[1] != scratch->dims[0] ||
        scratch->dims[0] != hl_attention_scratch_bytes(command))
        return false;
    return command->operand_count == MASK ||
           (hl_is_rows_of(mask, HL_WIRE_F16) && mask->dims[0] == k->dims[1] &&
            hl_same_from_axis(mask, y, 1) && (heads == 1 || mask->strides[2] == 0));
}

static bool attention_run(const hl_step *step, hl_share *share, const hl_worker *worker) {
    const hl_wire_tensor *t = step->command.operands;
    const uint32_t *dims = t[Y].dims, heads = step->command.size;
    // Tokens run fastest, so that under a causal mask each worker has early and late ones.
    const uint32_t token_blocks = hl_ceil_div(dims[1], HL_ATTENTION_TOKENS);
    const uint32_t grid[] = {token_blocks, dims[2] / heads, dims[3], 1};
    for (uint32_t task = share->begin; task < share->end; task++) {
        const hl_index cell = hl_index_of(task, grid);
        const hl_index index = {
            {0, cell.at[0] * HL_ATTENTION_TOKENS, cell.at[1] * heads, cell.at[2]}};
        const hl_index cache = hl_shared_index(step, K, index);
        hl_attention_hvx(&(hl_attention_args){
            .y = {hl_row(step, Y, index), t[Y].strides[1], t[Y].strides[2]},
            .q = {hl_row(step, Q, index), t[Q].strides[1], t[Q].strides[2]},
            .k = {hl_row(step, K, cache), t[K].strides[1], t[K].dims[0], t[K].type},
            .v = {hl_row(step, V, cache), t[V].strides[1], t[V].dims[0], t[V].type},
            .mask = hl_row(step, MASK, index),
            .mask_stride = t[MASK].strides[1],
            .keys = t[K].dims[1],
            .tokens = hl_min_u32(dims[1] - index.at[1], HL_ATTENTION_TOKENS),
            .heads = heads,
            .scale = step->command.real,
            .cap = hl_f32_from_bits(step->command.params[0]),
            .has_terms = step->command.kind == HL_QUERY_WITH_TERMS,
            .core = worker->core,
            .scratch = hl_row(step, SCRATCH, (hl_index){{0, worker->index}}),
        });
    }
    return true;
}

const hl_dsp_op hl_dsp_attention = {5, 6, attention_check, attention_run, SCRATCH, false};
