// The gated delta rule. See hl_graph_delta_rule.
#include "src/graph/op.h"

enum { QK, V, GATES, STATE };

static hl_status infer(const hl_node *node, const hl_shape *const *x, hl_shape *y, hl_error *err) {
    const hl_shape *v = x[V];
    for (int i = QK; i <= STATE; i++)
        if (x[i]->rank != 4 || x[i]->dims[0] != v->dims[0])
            return hl_mismatch(x[i], v, "each must have 4 axes, and as many sequences", err);
    const int64_t tokens = v->dims[1], heads = v->dims[2], channels = v->dims[3];
    const int64_t *qk = x[QK]->dims, *gates = x[GATES]->dims, *state = x[STATE]->dims;
    if (qk[1] != tokens || heads % qk[2] != 0 || qk[3] != 2 * channels)
        return hl_mismatch(
            x[QK], v,
            "q and k together must have v's tokens, twice its channels, and a divisor of its heads",
            err);
    if (gates[1] != tokens || gates[2] != heads || (gates[3] != 2 && gates[3] != 1 + channels))
        return hl_mismatch(
            x[GATES], v, "each token and head needs a beta, and one decay or one for each channel",
            err);
    if (state[1] != heads || state[2] != channels || state[3] != channels)
        return hl_mismatch(x[STATE], v, "the state must be a square of channels for each head",
                           err);
    *y = (hl_shape){HL_F32, 2, {v->dims[0] * heads * (tokens + channels), channels}};
    return HL_OK;
}

static double dot(const float *a, const float *b, int64_t count) {
    double sum = 0;
    for (int64_t i = 0; i < count; i++)
        sum += (double)a[i] * b[i];
    return sum;
}

// One token, on one row of the state. Gives the row's output.
static double step(float *row, int64_t channels, const float *qk, float v, const float *gates,
                   bool by_channel) {
    const float *k = qk + channels;
    for (int64_t i = 0; i < channels; i++)
        row[i] *= gates[1 + (by_channel ? i : 0)];
    const double error = gates[0] * (v - dot(row, k, channels));
    for (int64_t i = 0; i < channels; i++)
        row[i] = (float)(row[i] + error * k[i]);
    return dot(row, qk, channels);
}

static hl_status evaluate(const hl_operands *o, hl_error *err) {
    const int64_t *dims = o->shapes[V]->dims, tokens = dims[1], heads = dims[2], channels = dims[3];
    const int64_t key_heads = o->shapes[QK]->dims[2], gate_count = o->shapes[GATES]->dims[3];
    float *y = o->y, *state = y + hl_shape_elements(o->shapes[V]);
    for (int64_t i = hl_shape_elements(o->shapes[STATE]); i-- > 0;)
        state[i] = ((const float *)o->x[STATE])[i];
    for (int64_t at = 0; at < dims[0] * tokens * heads; at++) {
        const int64_t token = at / heads, head = at % heads, sequence = token / tokens;
        const float *qk =
            (const float *)o->x[QK] + (token * key_heads + head % key_heads) * 2 * channels;
        const float *v = (const float *)o->x[V] + at * channels;
        const float *gates = (const float *)o->x[GATES] + at * gate_count;
        float *rows = state + (sequence * heads + head) * channels * channels;
        for (int64_t i = 0; i < channels; i++)
            y[at * channels + i] = (float)(o->node->real * step(rows + i * channels, channels, qk,
                                                                v[i], gates, gate_count > 2));
    }
    return HL_OK;
}

const hl_op_def hl_op_delta_rule = {"delta_rule", 4, HL_TAKES_FLOATS, infer, evaluate};
