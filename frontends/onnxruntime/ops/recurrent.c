// RNN, GRU and LSTM, unrolled over the sequence.
#include <math.h>
#include <string.h>
#include <strings.h>

#include "frontends/onnxruntime/ops/op.h"

enum { RNN = 1, GRU = 3, LSTM = 4 }; // Each is its number of gates.
enum { X, W, R, BIAS, LENGTHS, FIRST_HIDDEN, FIRST_CELL, PEEPHOLES };

// One direction. States are [batch, hidden].
typedef struct layer {
    int gates;
    int64_t size;
    fe_tensor r, r_bias, peepholes;
    fe_tensor hidden, cell;
} layer;

static bool has_usual_activations(const fe_builder *b) {
    const ox_attribute *listed = ox_find_attribute(b, "activations", ORT_OP_ATTR_STRINGS);
    const int gates = b->node->op->kind, each = gates == RNN ? 1 : gates - 1;
    size_t at = 0;
    for (int i = 0; listed && at < listed->bytes; i++) {
        const char *name = (const char *)listed->data + at;
        if (strcasecmp(name, gates != RNN && i % each == 0 ? "Sigmoid" : "Tanh") != 0)
            return false;
        at += strlen(name) + 1;
    }
    return true;
}

static fe_tensor activated(fe_builder *b, hl_unary kind, fe_tensor x) {
    const float limit = ox_float(b, "clip", INFINITY);
    return fe_unary(b, kind, isinf(limit) ? x : fe_clamp(b, x, -limit, limit));
}

static fe_tensor gate(fe_builder *b, const layer *l, fe_tensor all, int index) {
    return all.present ? fe_slice(b, all, 1, index * l->size, l->size) : all;
}

// What a state adds to `count` gates from `first` on.
static fe_tensor recurrence(fe_builder *b, const layer *l, fe_tensor state, int first, int count) {
    const fe_tensor y = fe_dot(b, state, fe_slice(b, l->r, 0, first * l->size, count * l->size));
    if (!l->r_bias.present)
        return y;
    return fe_add(b, y, fe_slice(b, l->r_bias, 1, first * l->size, count * l->size));
}

static void gru_step(fe_builder *b, layer *l, fe_tensor inputs) {
    const fe_tensor fed_back = recurrence(b, l, l->hidden, 0, 2);
    const fe_tensor both =
        activated(b, HL_SIGMOID, fe_add(b, fe_slice(b, inputs, 1, 0, 2 * l->size), fed_back));
    const fe_tensor update = gate(b, l, both, 0), reset = gate(b, l, both, 1);
    const fe_tensor carried = ox_int(b, "linear_before_reset", 0)
                                  ? fe_mul(b, recurrence(b, l, l->hidden, 2, 1), reset)
                                  : recurrence(b, l, fe_mul(b, l->hidden, reset), 2, 1);
    const fe_tensor fresh = activated(b, HL_TANH, fe_add(b, gate(b, l, inputs, 2), carried));
    l->hidden = fe_add(b, fresh, fe_mul(b, update, fe_sub(b, l->hidden, fresh)));
}

static fe_tensor lstm_gate(fe_builder *b, const layer *l, fe_tensor all, int index) {
    fe_tensor x = gate(b, l, all, index);
    if (l->peepholes.present)
        x = fe_add(b, x, fe_mul(b, l->cell, gate(b, l, l->peepholes, index)));
    return activated(b, HL_SIGMOID, x);
}

static void lstm_step(fe_builder *b, layer *l, fe_tensor inputs) {
    enum { INPUT, OUTPUT, FORGET, CELL };
    const fe_tensor all = fe_add(b, inputs, recurrence(b, l, l->hidden, 0, LSTM));
    const fe_tensor input = lstm_gate(b, l, all, INPUT);
    const fe_tensor forget =
        ox_int(b, "input_forget", 0) ? fe_from(b, HL_SUB, 1, input) : lstm_gate(b, l, all, FORGET);
    const fe_tensor added = fe_mul(b, input, activated(b, HL_TANH, gate(b, l, all, CELL)));
    l->cell = fe_add(b, fe_mul(b, forget, l->cell), added);
    const fe_tensor output = lstm_gate(b, l, all, OUTPUT);
    l->hidden = fe_mul(b, output, fe_unary(b, HL_TANH, l->cell));
}

// Gives the step's output. A sequence that has ended keeps its state, and gives zeros.
static fe_tensor step(fe_builder *b, layer *l, fe_tensor inputs, int64_t time) {
    const layer before = *l;
    if (l->gates == LSTM)
        lstm_step(b, l, inputs);
    else if (l->gates == GRU)
        gru_step(b, l, inputs);
    else
        l->hidden = activated(b, HL_TANH, fe_add(b, inputs, recurrence(b, l, l->hidden, 0, RNN)));
    if (!ox_input(b, LENGTHS).present)
        return l->hidden;
    const fe_tensor live =
        fe_from(b, HL_LESS, (double)time, fe_along(b, ox_input(b, LENGTHS), 0, 2));
    l->hidden = fe_select(b, live, l->hidden, before.hidden);
    l->cell = fe_select(b, live, l->cell, before.cell);
    return fe_select(b, live, l->hidden, fe_scalar(b, HL_F32, 0));
}

static fe_tensor pick(fe_builder *b, fe_tensor x, int64_t index) {
    return x.present ? fe_remove_axes(b, fe_slice(b, x, 0, index, 1), 1) : x;
}

// With the attribute `layout`, the batch is the first axis of sequences and states.
static fe_tensor swapped_for_layout(fe_builder *b, fe_tensor x) {
    return x.present && ox_int(b, "layout", 0) ? fe_move_axis(b, x, 0, 1) : x;
}

static fe_tensor first_state(fe_builder *b, int input, int direction, int64_t batch, int64_t size) {
    const fe_tensor given = pick(b, swapped_for_layout(b, ox_input(b, input)), direction);
    return given.present ? given : fe_filled(b, fe_shaped(b, HL_F32, FE_DIMS(batch, size)), 0);
}

// Gives [time, 1, batch, hidden], and leaves the last states in `l`.
static fe_tensor run_direction(fe_builder *b, fe_tensor x, int direction, bool backward, layer *l) {
    const fe_tensor r = pick(b, ox_input(b, R), direction);
    const fe_tensor bias = fe_along(b, pick(b, ox_input(b, BIAS), direction), 1, 2);
    const int64_t steps = x.dims[0], width = r.dims[0];
    *l = (layer){.gates = b->node->op->kind, .size = r.dims[1], .r = r};
    l->peepholes = fe_along(b, pick(b, ox_input(b, PEEPHOLES), direction), 1, 2);
    l->hidden = first_state(b, FIRST_HIDDEN, direction, x.dims[1], l->size);
    l->cell = first_state(b, FIRST_CELL, direction, x.dims[1], l->size);
    fe_tensor inputs = fe_dot(b, x, pick(b, ox_input(b, W), direction));
    if (bias.present) {
        inputs = fe_add(b, inputs, fe_slice(b, bias, 1, 0, width));
        l->r_bias = fe_slice(b, bias, 1, width, width);
    }
    if (steps == 0)
        return fe_shaped(b, HL_F32, FE_DIMS(0, 1, x.dims[1], l->size));
    fe_tensor *outputs = fe_scratch(b, steps, sizeof *outputs);
    for (int64_t i = 0; outputs && i < steps && fe_ok(b); i++) {
        const int64_t time = backward ? steps - 1 - i : i;
        outputs[time] = fe_with_rank(b, step(b, l, pick(b, inputs, time), time), 4);
    }
    return fe_concat(b, outputs, (int)steps, 0);
}

static fe_tensor recurrent(fe_builder *b) {
    enum { FORWARD, REVERSE, BOTH };
    const int way = ox_choice(b, "direction", "forward|reverse|bidirectional");
    if (!has_usual_activations(b))
        return fe_decline(b, "it has activations of its own; use the default sigmoid and tanh");
    const fe_tensor x = swapped_for_layout(b, ox_input(b, X));
    fe_tensor y = FE_ABSENT, hidden = FE_ABSENT, cell = FE_ABSENT;
    for (int direction = 0; direction < (way == BOTH ? 2 : 1); direction++) {
        layer l;
        y = fe_join(b, y, run_direction(b, x, direction, way == REVERSE || direction == 1, &l), 1);
        hidden = fe_join(b, hidden, fe_with_rank(b, l.hidden, 3), 0);
        cell = fe_join(b, cell, fe_with_rank(b, l.cell, 3), 0);
    }
    ox_set_output(b, 1, swapped_for_layout(b, hidden));
    ox_set_output(b, 2, swapped_for_layout(b, cell));
    return ox_int(b, "layout", 0) ? fe_move_axis(b, y, 2, 0) : y;
}

const ox_op ox_recurrent_ops[] = {
    {"GRU", recurrent, .kind = GRU},
    {"LSTM", recurrent, .kind = LSTM},
    {"RNN", recurrent, .kind = RNN},
    {0},
};
