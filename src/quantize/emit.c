// Writes the quantised graph, in the forms that front ends build for models that came quantised.
#include "src/quantize/host/kernels.h"
#include "src/quantize/job.h"
#include "src/rewrite/rebuild.h"

#define NONE HL_NO_VALUE

// Takes a tensor that has been filled, or NULL for want of memory.
static hl_value add_tensor(hl_graph *graph, hl_tensor *tensor) {
    if (!tensor)
        return hl_graph_settle(graph, hl_fail_memory(&graph->error), NONE);
    hl_tensor_seal(tensor);
    const hl_value value = hl_graph_tensor(graph, tensor);
    hl_tensor_destroy(tensor);
    return value;
}

static hl_value coded(hl_graph *graph, hl_value x, qz_coding c) {
    return hl_graph_dequantize(graph,
                               hl_graph_quantize(graph, x, c.type, c.quant.scale, c.quant.zero),
                               c.quant.scale, c.quant.zero);
}

static hl_value coded_constant(const hl_rebuild *r, hl_value old, qz_coding c) {
    const qz_job *job = r->context;
    hl_shape shape = r->old[old].shape;
    shape.type = c.type;
    hl_tensor *codes = hl_tensor_allocate(&shape);
    if (codes)
        qz_encode(codes->data, c.type, c.quant, qz_floats_of(job, old), qz_count(job, old));
    return hl_graph_dequantize(r->graph, add_tensor(r->graph, codes), c.quant.scale, c.quant.zero);
}

// `bias` is an old value of `shape`, or HL_NO_VALUE for zeros.
static hl_value corrected_bias(const hl_rebuild *r, const qz_weights *w, hl_value bias,
                               const hl_shape *shape) {
    const float *old = qz_floats_of(r->context, bias);
    hl_tensor *sums = hl_tensor_allocate(shape);
    for (size_t i = 0; sums && i < w->groups * w->rows; i++)
        ((float *)sums->data)[i] = w->corrections[i] + (old ? old[i] : 0);
    const hl_value value = add_tensor(r->graph, sums);
    return old || bias == NONE ? value : hl_graph_binary(r->graph, HL_ADD, r->values[bias], value);
}

static hl_value emit_product(const hl_rebuild *r, hl_value old) {
    const qz_value *v = &((const qz_job *)r->context)->values[old];
    const qz_weights *w = v->weights;
    hl_graph *graph = r->graph;
    hl_node node = hl_renewed(r, old);
    const hl_value codes = hl_graph_cast(graph, hl_graph_tensor(graph, w->codes), HL_F32);
    node.inputs[1] = hl_graph_binary(graph, HL_MUL, codes, hl_graph_tensor(graph, w->scales));
    hl_shape row = {HL_F32, node.op == HL_OP_CONV ? 1 : node.shape.rank, {1, 1, 1, 1, 1, 1, 1, 1}};
    row.dims[row.rank - 1] = hl_dim(&node.shape, -1);
    if (w->corrections && node.op == HL_OP_CONV)
        node.inputs[2] = corrected_bias(r, w, v->bias, &row);
    const hl_value y = hl_graph_add(graph, node);
    return w->corrections && node.op == HL_OP_MATMUL && v->bias == NONE
               ? hl_graph_binary(graph, HL_ADD, y, corrected_bias(r, w, NONE, &row))
               : y;
}

static hl_value emit_bias(const hl_rebuild *r, hl_value old) {
    const qz_job *job = r->context;
    const hl_value at = job->values[old].product;
    const qz_value *product = &job->values[at];
    if (!product->weights || !product->weights->corrections)
        return hl_graph_add(r->graph, hl_renewed(r, old));
    hl_shape row = r->old[product->bias].shape;
    row.type = HL_F32;
    return hl_graph_binary(r->graph, HL_ADD, r->values[at],
                           corrected_bias(r, product->weights, product->bias, &row));
}

// The bits of the coding that a value ends up in, at once or after a clamp. Else 0.
static uint32_t result_bits(const qz_job *job, hl_value value) {
    const qz_value *v = &job->values[value];
    if (v->role == QZ_INSIDE && v->user != NONE && qz_node(job, v->user)->op == HL_OP_CLAMP)
        v = &job->values[v->user];
    return v->role == QZ_CODED ? v->bits : 0;
}

// The kernels of these take and give one type, unless they are a step of an elementwise function.
static bool is_uniform(const qz_job *job, const hl_node *node) {
    if (node->op != HL_OP_BINARY)
        return node->op == HL_OP_POOL || node->op == HL_OP_REDUCE || node->op == HL_OP_SOFTMAX;
    for (int i = 0; i < 2; i++)
        if (job->values[node->inputs[i]].role == QZ_INSIDE ||
            (qz_node(job, node->inputs[i])->is_constant && qz_count(job, node->inputs[i]) == 1))
            return false;
    return true;
}

// An operand of an op that works on `bits`.
static hl_value operand_at(const hl_rebuild *r, hl_value old, uint32_t bits) {
    const qz_job *job = r->context;
    const hl_value root = job->values[old].root;
    const float *numbers = qz_floats_of(job, old);
    qz_range range = {0, 0};
    if (numbers)
        qz_range_extend(&range, numbers, qz_count(job, old));
    if (numbers && qz_is_tame(range, QZ_HUGE_CONSTANT))
        return coded_constant(
            r, old,
            qz_coding_of_numbers(numbers, qz_count(job, old), bits, job->settings.min_scale));
    return job->values[root].role == QZ_CODED && job->values[root].bits != bits
               ? coded(r->graph, r->values[old], qz_coding_at(job, root, bits))
               : r->values[old];
}

// The bits that a uniform op works on: the most that its operands or its result have. It is 0 for
// any other op, and for one that works on floats.
static uint32_t working_bits(const qz_job *job, hl_value value) {
    const hl_node *node = qz_node(job, value);
    uint32_t bits = result_bits(job, value);
    if (bits == 0 || !is_uniform(job, node))
        return 0;
    for (int i = 0; i < 2 && node->inputs[i] != NONE; i++) {
        const qz_value *x = &job->values[job->values[node->inputs[i]].root];
        if (x->role == QZ_LEFT && !qz_node(job, node->inputs[i])->is_constant)
            return 0;
        bits = x->role == QZ_CODED ? hl_max_u32(bits, x->bits) : bits;
    }
    return bits;
}

static hl_value emit_node(const hl_rebuild *r, hl_value old) {
    const qz_job *job = r->context;
    const qz_value *v = &job->values[old];
    const hl_node *was = &r->old[old];
    if (v->weights)
        return emit_product(r, old);
    if (v->product != NONE)
        return emit_bias(r, old);
    hl_node node = hl_renewed(r, old);
    const uint32_t bits = working_bits(job, old);
    if (v->role == QZ_CODED && qz_table_of(job, was))
        node.inputs[0] = coded_constant(r, was->inputs[0], qz_coding_at(job, old, v->bits));
    else if (bits != 0)
        for (int i = 0; i < (was->op == HL_OP_BINARY ? 2 : 1); i++)
            node.inputs[i] = operand_at(r, was->inputs[i], bits);
    return hl_graph_add(r->graph, node);
}

static hl_value visit(hl_rebuild *r, hl_value old) {
    const qz_job *job = r->context;
    const qz_value *v = &job->values[old];
    hl_value y = emit_node(r, old);
    if (v->role == QZ_CODED) {
        const hl_node *node = &r->old[old];
        const bool after_op =
            node->op == HL_OP_CLAMP && job->values[node->inputs[0]].role == QZ_INSIDE;
        if (working_bits(job, after_op ? node->inputs[0] : old) > v->bits)
            y = coded(r->graph, y, qz_coding_at(job, old, 16));
        y = coded(r->graph, y, qz_coding_at(job, old, v->bits));
    }
    return job->results[old] = y;
}

hl_status qz_emit(qz_job *job, hl_error *err) {
    hl_graph_destroy(job->result);
    job->result = NULL;
    HL_TRY(hl_graph_clone(job->graph, &job->result, err));
    return hl_graph_rebuild(job->result, visit, job, err);
}
