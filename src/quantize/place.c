// Decides which values are coded.
//
// The operands and results of products are. So is the result of any other op that has an integer
// kernel, if its operands are. A value is skipped where a kernel does the ops on both of its sides
// as one. What is made of masks, indices and the like stays in float, until a product needs it.
#include <math.h>
#include <stdlib.h>

#include "src/quantize/job.h"
#include "src/rewrite/match.h"

#define NONE HL_NO_VALUE

// A part of a tensor that spans fewer steps than this is as good as lost.
static const double least_steps = 8, least_wide_steps = 128;

typedef struct facts {
    bool is_needed;    // By a product.
    bool leaves_chain; // A user is not a function of the same `source`.
    hl_value source;   // The one value that it is an elementwise function of, or else itself.
    double spread; // Its range, as a multiple of that of the finest part that was joined into it.
} facts;

static bool is_elementwise(const hl_node *node) {
    return qz_is_activation(node) &&
           (node->op == HL_OP_UNARY || node->op == HL_OP_BINARY || node->op == HL_OP_CLAMP);
}

static hl_value source_of(const qz_job *job, const facts *all, hl_value value) {
    const hl_node *node = qz_node(job, value);
    hl_value source = NONE;
    for (int i = 0; is_elementwise(node) && i < 2 && node->inputs[i] != NONE; i++) {
        const hl_value x = node->inputs[i];
        if (qz_node(job, x)->is_constant && qz_count(job, x) == 1)
            continue;
        if (source != NONE && source != all[x].source)
            return value;
        source = all[x].source;
    }
    return source == NONE ? value : source;
}

static void find_facts(const qz_job *job, facts *all) {
    for (hl_value i = 0; i < job->graph->nodes.count; i++) {
        const hl_node *node = qz_node(job, i);
        all[i] = (facts){.source = source_of(job, all, i), .spread = 1};
        for (int j = 0; j < HL_MAX_INPUTS; j++) {
            if (node->inputs[j] == NONE)
                continue;
            all[node->inputs[j]].leaves_chain |= all[i].source == i;
            all[job->values[node->inputs[j]].root].is_needed |= qz_is_product(node) && j < 2;
        }
    }
}

static bool is_tame_constant(const qz_job *job, hl_value value) {
    const float *numbers = qz_floats_of(job, value);
    qz_range range = {0, 0};
    if (numbers)
        qz_range_extend(&range, numbers, qz_count(job, value));
    return qz_is_tame(range, QZ_HUGE_CONSTANT);
}

// Results such as a logarithm's or a square's need more than an even grid.
static bool suits_integers(const qz_job *job, const hl_node *node) {
    switch (node->op) {
    case HL_OP_UNARY:
        return node->kind <= HL_NEG || (node->kind >= HL_SIGMOID && node->kind != HL_ATAN);
    case HL_OP_BINARY:
        if (node->kind == HL_DIV)
            return qz_node(job, node->inputs[1])->is_constant;
        return node->kind <= HL_MAX && node->inputs[0] != node->inputs[1];
    case HL_OP_REDUCE:
        return node->kind <= HL_MEAN;
    default:
        return node->op == HL_OP_CLAMP || node->op == HL_OP_CONCAT || node->op == HL_OP_POOL ||
               node->op == HL_OP_RESAMPLE || node->op == HL_OP_SOFTMAX ||
               node->op == HL_OP_LAYER_NORM || node->op == HL_OP_RMS_NORM;
    }
}

static bool is_ours(qz_role role) {
    return role != QZ_LEFT && role != QZ_GIVEN;
}

static bool is_kind(const hl_node *node, hl_binary kind) {
    return hl_match(node, HL_OP_BINARY, kind) != NULL;
}

static bool masks_scores(const qz_job *job, hl_value value) {
    return value != NONE && is_kind(qz_node(job, value), HL_ADD) &&
           hl_match(qz_node(job, job->values[value].user), HL_OP_SOFTMAX, 0);
}

// Whether the node goes on from values that this run codes. What the model's author left in float
// after a quantisation stays so.
static bool follows_codes(const qz_job *job, hl_value value) {
    const hl_node *node = qz_node(job, value);
    bool any = qz_is_product(node) && qz_floats_of(job, node->inputs[1]), all = true;
    for (int i = 0; i < HL_MAX_INPUTS; i++) {
        const hl_value x = node->inputs[i];
        if (x == NONE)
            continue;
        any |= is_ours(job->values[x].role);
        all &= qz_node(job, x)->is_constant ? is_tame_constant(job, x)
                                            : job->values[x].role != QZ_LEFT;
    }
    return any &&
           (qz_is_product(node) || masks_scores(job, value) || (all && suits_integers(job, node)));
}

// The other operand of a sum or product with `value`, if that is a constant along its last axis.
static hl_value row_beside(const qz_job *job, hl_value value, hl_binary kind) {
    const hl_node *user = qz_node(job, job->values[value].user);
    if (!is_kind(user, kind))
        return NONE;
    const hl_value other = user->inputs[user->inputs[0] == value];
    const hl_node *row = qz_node(job, other);
    const int64_t length = hl_dim(&qz_node(job, value)->shape, -1);
    return row->is_constant && hl_dim(&row->shape, -1) == length &&
                   hl_shape_elements(&row->shape) == length
               ? other
               : NONE;
}

static void find_bias(const qz_job *job, hl_value product) {
    qz_value *v = &job->values[product];
    const hl_node *node = qz_node(job, product);
    v->bias = node->op == HL_OP_CONV ? node->inputs[2] : row_beside(job, product, HL_ADD);
    if (node->op == HL_OP_MATMUL && v->bias != NONE)
        job->values[v->user].product = product;
}

static bool is_norm(const hl_node *node) {
    return node->op == HL_OP_LAYER_NORM || node->op == HL_OP_RMS_NORM;
}

static bool ends_in(const qz_job *job, hl_value value, bool (*passes)(const hl_node *),
                    bool (*ends)(const hl_node *)) {
    hl_value at = job->values[value].user;
    while (at != NONE && passes(qz_node(job, at)))
        at = job->values[at].user;
    return at != NONE && ends(qz_node(job, at));
}

static bool is_view(const hl_node *node) {
    return node->op == HL_OP_VIEW;
}

static bool is_clamp(const hl_node *node) {
    return node->op == HL_OP_CLAMP;
}

static bool is_resampling(const hl_node *node) {
    return node->op == HL_OP_RESAMPLE;
}

static bool is_quantization(const hl_node *node) {
    return node->result.scale != 0;
}

// Whether a kernel does the value's op and its users' as one.
static bool is_fused(const qz_job *job, const facts *all, hl_value value) {
    const qz_value *v = &job->values[value];
    const hl_node *node = qz_node(job, value), *user = qz_node(job, v->user);
    const bool on_product = is_kind(node, HL_MUL) && (is_norm(qz_node(job, node->inputs[0])) ||
                                                      is_norm(qz_node(job, node->inputs[1])));
    float scale;
    if (ends_in(job, value, is_view, is_clamp) || masks_scores(job, value) ||
        (node->op == HL_OP_MATMUL && v->bias != NONE) ||
        (is_norm(node) && row_beside(job, value, HL_MUL) != NONE) ||
        (on_product && row_beside(job, value, HL_ADD) != NONE))
        return true;
    if (hl_match_number(job->graph, node, HL_MUL, &scale) &&
        (hl_match(user, HL_OP_SOFTMAX, 0) || masks_scores(job, v->user)))
        return true;
    if (is_resampling(node))
        return ends_in(job, value, is_view, is_resampling);
    // A chain must start at a coded value to become a table, so it ends at a fused clamp.
    const bool is_fused_clamp = node->op == HL_OP_CLAMP && node->inputs[0] == all[value].source &&
                                job->values[node->inputs[0]].role == QZ_INSIDE;
    return all[value].source != value && !all[value].leaves_chain && !is_fused_clamp;
}

static double spread_of(const qz_job *job, const facts *all, hl_value value) {
    const hl_node *node = qz_node(job, value);
    const double width = qz_width(job->values[value].seen);
    double spread = 1;
    for (int i = 0; !qz_is_product(node) && i < HL_MAX_INPUTS && node->inputs[i] != NONE; i++) {
        const double part = qz_width(job->values[node->inputs[i]].seen);
        spread = fmax(spread, all[node->inputs[i]].spread *
                                  (node->op == HL_OP_CONCAT && part > 0 ? width / part : 1));
    }
    return spread;
}

// Where parts of very different sizes are joined, as boxes and scores are, one scale erases the
// finer ones.
static qz_role settle_clash(qz_value *v, const facts *f) {
    const bool wide_will_do = f->spread * least_wide_steps * (double)QZ_HEADROOM <= UINT16_MAX;
    if (!wide_will_do && !f->is_needed) {
        v->remark = "left in float, as it joins parts whose ranges are too far apart for one scale";
        return QZ_LEFT;
    }
    v->must_be_wide = true;
    v->remark = wide_will_do ? "at 16 bits, as it joins parts whose ranges are far apart"
                             : "at 16 bits, which is too few for the finest part that it joins; "
                               "rescale that part in the model";
    return QZ_CODED;
}

static qz_role role_of(const qz_job *job, const facts *all, hl_value value) {
    const hl_node *node = qz_node(job, value);
    qz_value *v = &job->values[value];
    if (node->quants[0].scale != 0)
        return QZ_GIVEN;
    if (v->root != value) {
        const qz_role role = job->values[v->root].role;
        return role == QZ_CODED ? QZ_PICKED : role;
    }
    const float *table = qz_table_of(job, node);
    if (table) // Other rows will be asked for than the samples'.
        qz_range_extend(&v->seen, table, qz_count(job, node->inputs[0]));
    if (!all[value].is_needed) {
        if (!table && !follows_codes(job, value))
            return QZ_LEFT;
        if (ends_in(job, value, qz_only_picks, is_quantization) ||
            (!table && is_fused(job, all, value)))
            return QZ_INSIDE;
    }
    if (!qz_is_tame(v->seen, QZ_HUGE_ACTIVATION)) {
        v->remark = "left in float, as it has huge or non-finite numbers";
        return QZ_LEFT;
    }
    return all[value].spread * least_steps > UINT8_MAX ? settle_clash(v, &all[value]) : QZ_CODED;
}

hl_status qz_place(qz_job *job, hl_error *err) {
    facts *all = hl_zeroed(job->graph->nodes.count, sizeof *all);
    if (!all)
        return hl_fail_memory(err);
    find_facts(job, all);
    for (hl_value i = 0; i < job->graph->nodes.count; i++) {
        qz_value *v = &job->values[i];
        if (!qz_is_activation(qz_node(job, i)))
            continue;
        if (qz_is_product(qz_node(job, i)))
            find_bias(job, i);
        all[i].spread = spread_of(job, all, i);
        v->role = role_of(job, all, i);
        v->bits = v->must_be_wide || job->settings.precision == QZ_A16W8 ? 16 : 8;
    }
    free(all);
    return HL_OK;
}
