// A dequantisation is not built until an op needs floats: moving data works on the integers, and
// so do the ops that have kernels for them. Those also quantise their result, if that is all that
// happens to it. Signed integers become unsigned ones with another zero, so kernels see only those.
#include <math.h>
#include <stdlib.h>

#include "src/rewrite/rebuild.h"
#include "wire/filters.h"

#define NONE HL_NO_VALUE

// Unsigned integers. The scale is 0 if there are none.
typedef struct coding {
    hl_type type;
    hl_quant quant;
} coding;

typedef struct facts {
    coding wanted;  // Of a float: what it ends up as, and nothing else needs it.
    coding finally; // Likewise, of a float that is only resampled first.
    coding held;    // The old value is this dequantised, or if it is an integer, this made signed.
    hl_value codes; // The new value that is so coded.
} facts;

static facts *facts_of(const hl_rebuild *r, hl_value old) {
    return (facts *)r->context + old;
}

static coding coding_of(hl_type type, hl_quant quant) {
    quant.zero -= (int32_t)hl_wire_least(type);
    return (coding){hl_is_byte(type) ? HL_U8 : HL_U16, quant};
}

static bool exists(coding c) {
    return c.quant.scale != 0;
}

static bool same_coding(coding a, coding b) {
    return a.type == b.type && hl_same_quant(a.quant, b.quant);
}

// Whether each element of the result is one of the first input, whatever its scale.
static bool only_picks(const hl_node *node) {
    return node->op == HL_OP_VIEW || node->op == HL_OP_GATHER ||
           node->op == HL_OP_GATHER_ELEMENTS ||
           (node->op == HL_OP_POOL && node->kind == HL_GREATEST) ||
           (node->op == HL_OP_REDUCE && (node->kind == HL_GREATEST || node->kind == HL_LEAST));
}

static bool only_ranks(const hl_node *node) {
    return node->op == HL_OP_TOP_K || (node->op == HL_OP_REDUCE && node->kind >= HL_ARG_GREATEST);
}

// Quantising keeps the order of numbers, so it may come before picking and clamping.
static void find_wanted(const hl_graph *graph, const uint32_t *uses, facts *all) {
    for (size_t i = graph->nodes.count; i-- > 0;) {
        const hl_node *node = &graph->nodes.items[i];
        if (node->inputs[0] == NONE || uses[node->inputs[0]] != 1)
            continue;
        if (node->op == HL_OP_CAST && node->result.scale != 0)
            all[node->inputs[0]].wanted = coding_of(node->shape.type, node->result);
        else if (only_picks(node) || node->op == HL_OP_CLAMP)
            all[node->inputs[0]].wanted = all[i].wanted;
        if (node->op == HL_OP_RESAMPLE || node->op == HL_OP_VIEW)
            all[node->inputs[0]].finally = node->op == HL_OP_VIEW ? all[i].finally : all[i].wanted;
    }
}

static hl_value recode(hl_graph *graph, hl_value x, hl_quant from, hl_type type, hl_quant to) {
    return hl_graph_add(graph, (hl_node){.op = HL_OP_CAST,
                                         .inputs = {x, NONE, NONE, NONE},
                                         .shape.type = type,
                                         .quants = {from},
                                         .result = to});
}

static hl_value as_it_was(hl_rebuild *r, hl_value old) {
    if (old == NONE || r->values[old] != NONE)
        return old == NONE ? NONE : r->values[old];
    const facts *f = facts_of(r, old);
    const hl_type type = r->old[old].shape.type;
    const uint32_t user = r->graph->origin;
    r->graph->origin = r->old[old].origin;
    r->values[old] = type == HL_F32
                         ? recode(r->graph, f->codes, f->held.quant, type, (hl_quant){0})
                         : recode(r->graph, f->codes, (hl_quant){1, (int32_t)-hl_wire_least(type)},
                                  type, (hl_quant){1, 0});
    r->graph->origin = user;
    return r->values[old];
}

// What an old float is held as. It does not exist for any other value.
static coding held(const hl_rebuild *r, hl_value old) {
    return old != NONE && r->old[old].shape.type == HL_F32 ? facts_of(r, old)->held : (coding){0};
}

static hl_value coded_as(hl_rebuild *r, hl_value old, coding c) {
    const coding has = held(r, old);
    if (same_coding(has, c))
        return facts_of(r, old)->codes;
    return recode(r->graph, exists(has) ? facts_of(r, old)->codes : as_it_was(r, old), has.quant,
                  c.type, c.quant);
}

static hl_value hold(hl_rebuild *r, hl_value old, hl_value codes, coding c) {
    facts_of(r, old)->codes = codes;
    facts_of(r, old)->held = c;
    return NONE;
}

static hl_value visit_cast(hl_rebuild *r, hl_value old) {
    const hl_node *node = &r->old[old];
    const hl_value x = node->inputs[0];
    if (node->result.scale != 0) {
        const coding c = coding_of(node->shape.type, node->result);
        const hl_value codes = coded_as(r, x, c);
        return c.type == node->shape.type ? codes : hold(r, old, codes, c);
    }
    const hl_type type = r->old[x].shape.type;
    const coding c = coding_of(type, node->quants[0]);
    if (c.type == type)
        return hold(r, old, as_it_was(r, x), c);
    if (exists(facts_of(r, x)->held))
        return hold(r, old, facts_of(r, x)->codes, c);
    return hold(r, old,
                recode(r->graph, as_it_was(r, x), (hl_quant){1, 0}, c.type,
                       (hl_quant){1, (int32_t)-hl_wire_least(type)}),
                c);
}

// Builds the node with its first `coded` inputs as they are held, and its result as `result`.
static hl_value build(hl_rebuild *r, hl_value old, hl_node node, int coded, coding result) {
    for (int i = 0; i < HL_MAX_INPUTS; i++) {
        const coding c = i < coded ? held(r, node.inputs[i]) : (coding){0};
        node.quants[i] = c.quant;
        node.inputs[i] =
            exists(c) ? facts_of(r, node.inputs[i])->codes : as_it_was(r, node.inputs[i]);
    }
    if (!exists(result))
        return hl_graph_add(r->graph, node);
    node.shape.type = result.type;
    node.result = result.quant;
    return hold(r, old, hl_graph_add(r->graph, node), result);
}

static hl_value visit_picking(hl_rebuild *r, hl_value old) {
    hl_node node = r->old[old];
    const facts x = *facts_of(r, node.inputs[0]);
    node.inputs[0] = x.codes;
    node.inputs[1] = as_it_was(r, node.inputs[1]);
    const hl_value y = hl_graph_add(r->graph, node);
    return only_ranks(&node) ? y : hold(r, old, y, x.held);
}

static hl_value visit_concat(hl_rebuild *r, hl_value old) {
    hl_node node = r->old[old];
    const coding first = held(r, node.inputs[0]), wanted = facts_of(r, old)->wanted;
    const coding result = exists(wanted) ? wanted : first;
    bool alike = true, any = false;
    for (int i = 0; i < HL_MAX_INPUTS && node.inputs[i] != NONE; i++) {
        alike &= same_coding(held(r, node.inputs[i]), result);
        any |= exists(held(r, node.inputs[i]));
    }
    if (!any || !(alike || exists(wanted)))
        return build(r, old, node, 0, (coding){0});
    for (int i = 0; i < HL_MAX_INPUTS && node.inputs[i] != NONE; i++) {
        const coding has = held(r, node.inputs[i]), c = has.type == result.type ? has : result;
        node.inputs[i] = coded_as(r, node.inputs[i], c);
        node.quants[i] = alike ? (hl_quant){0} : c.quant;
    }
    node.shape.type = result.type;
    node.result = alike ? (hl_quant){0} : result.quant;
    return hold(r, old, hl_graph_add(r->graph, node), result);
}

// A matmul's kernel adds only a constant row, so any other addend is added to floats afterwards.
static hl_value visit_product(hl_rebuild *r, hl_value old) {
    hl_node node = r->old[old];
    const hl_node *w = &r->old[node.inputs[1]],
                  *bias = node.inputs[2] != NONE ? &r->old[node.inputs[2]] : NULL;
    const coding x = held(r, node.inputs[0]);
    const int64_t depth =
        hl_axes_size(&w->shape, node.op == HL_OP_CONV ? 1 : w->shape.rank - 1, w->shape.rank);
    const bool plain_bias =
        !bias || (bias->is_constant && hl_shape_elements(&bias->shape) == hl_dim(&bias->shape, -1));
    if (depth > hl_filter_most_depth(x.type) || (!plain_bias && node.op == HL_OP_CONV) ||
        (w->op != HL_OP_CONSTANT && !exists(held(r, node.inputs[1]))))
        return build(r, old, node, 0, (coding){0});
    if (plain_bias)
        return build(r, old, node, 2, facts_of(r, old)->wanted);
    node.inputs[2] = NONE;
    const hl_value product = build(r, old, node, 2, (coding){0});
    return hl_graph_binary(r->graph, HL_ADD, product, as_it_was(r, r->old[old].inputs[2]));
}

// Between two resamplings, 16 bits stand in for floats. Those hold bytes with 7 bits to spare, and
// twice their range, which is enough for the overshoot of a cubic.
static coding finer(coding c) {
    return (coding){HL_U16, {c.quant.scale / 128, (c.quant.zero + 128) * 128}};
}

static bool stays_near(const hl_rebuild *r, const hl_node *resample) {
    const hl_tensor *weights = r->graph->constants.items[r->old[resample->inputs[2]].offset];
    const int64_t taps = weights->shape.dims[1];
    double size = 0;
    for (int64_t i = 0; i < hl_shape_elements(&weights->shape); i++) {
        size = (i % taps == 0 ? 0 : size) + fabsf(((const float *)weights->data)[i]);
        if (size > 1.5)
            return false;
    }
    return true;
}

static hl_value visit_resample(hl_rebuild *r, hl_value old) {
    const hl_node *node = &r->old[old];
    const facts *f = facts_of(r, old);
    const coding x = held(r, node->inputs[0]);
    // The rounding in between must be small beside a step of the final result.
    const bool refines = x.type == HL_U8 && f->finally.type == HL_U8 &&
                         isnormal(finer(x).quant.scale) &&
                         x.quant.scale < 16 * f->finally.quant.scale && stays_near(r, node);
    return build(r, old, *node, 1, refines ? finer(x) : f->wanted);
}

static bool clamps_nothing(const hl_node *clamp, coding c) {
    return hl_quantize_number(clamp->low, c.type, c.quant) == 0 &&
           hl_quantize_number(clamp->high, c.type, c.quant) == hl_wire_greatest(c.type);
}

// Whether the op has a kernel whose inputs and result are all of one unsigned type.
static bool has_uniform_kernel(const hl_rebuild *r, const hl_node *node, hl_type type) {
    switch (node->op) {
    case HL_OP_BINARY:
        return node->kind <= HL_MUL && held(r, node->inputs[1]).type == type;
    case HL_OP_SOFTMAX:
        return node->inputs[1] == NONE;
    case HL_OP_REDUCE:
        return node->kind == HL_MEAN;
    default:
        return node->op == HL_OP_POOL;
    }
}

static hl_value visit(hl_rebuild *r, hl_value old) {
    const hl_node *node = &r->old[old];
    const coding x = held(r, node->inputs[0]), wanted = facts_of(r, old)->wanted;
    if (node->op == HL_OP_CAST && hl_is_quantized(node))
        return visit_cast(r, old);
    if (node->op == HL_OP_CONCAT)
        return visit_concat(r, old);
    if (node->op == HL_OP_RESAMPLE)
        return visit_resample(r, old);
    if (!exists(x))
        return build(r, old, *node, 0, (coding){0});
    if (only_picks(node) || only_ranks(node))
        return visit_picking(r, old);
    if (node->op == HL_OP_CONV || node->op == HL_OP_MATMUL)
        return visit_product(r, old);
    if (node->op == HL_OP_CLAMP && same_coding(x, wanted) && clamps_nothing(node, x))
        return hold(r, old, facts_of(r, node->inputs[0])->codes, x);
    const bool fused = wanted.type == x.type && has_uniform_kernel(r, node, x.type);
    return build(r, old, *node, fused ? 2 : 0, fused ? wanted : (coding){0});
}

hl_status hl_fuse_quantized(hl_graph *graph, hl_error *err) {
    uint32_t *uses = hl_graph_count_uses(graph);
    facts *all = hl_zeroed(graph->nodes.count, sizeof *all);
    if (uses && all)
        find_wanted(graph, uses, all);
    const hl_status status =
        uses && all ? hl_graph_rebuild(graph, visit, all, err) : hl_fail_memory(err);
    free(uses);
    free(all);
    return status;
}
