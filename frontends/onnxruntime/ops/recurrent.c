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
    ox_tensor r, r_bias, peepholes;
    ox_tensor hidden, cell;
} layer;

static bool has_usual_activations(const ox_builder *b) {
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

static ox_tensor activated(ox_builder *b, hl_unary kind, ox_tensor x) {
    const float limit = ox_float(b, "clip", INFINITY);
    return ox_unary(b, kind, isinf(limit) ? x : ox_clamp(b, x, -limit, limit));
}

static ox_tensor gate(ox_builder *b, const layer *l, ox_tensor all, int index) {
    return all.present ? ox_slice(b, all, 1, index * l->size, l->size) : all;
}

// What a state adds to `count` gates from `first` on.
static ox_tensor recurrence(ox_builder *b, const layer *l, ox_tensor state, int first, int count) {
    const ox_tensor y = ox_dot(b, state, ox_slice(b, l->r, 0, first * l->size, count * l->size));
    if (!l->r_bias.present)
        return y;
    return ox_add(b, y, ox_slice(b, l->r_bias, 1, first * l->size, count * l->size));
}

static void gru_step(ox_builder *b, layer *l, ox_tensor inputs) {
    const ox_tensor fed_back = recurrence(b, l, l->hidden, 0, 2);
    const ox_tensor both =
        activated(b, HL_SIGMOID, ox_add(b, ox_slice(b, inputs, 1, 0, 2 * l->size), fed_back));
    const ox_tensor update = gate(b, l, both, 0), reset = gate(b, l, both, 1);
    const ox_tensor carried = ox_int(b, "linear_before_reset", 0)
                                  ? ox_mul(b, recurrence(b, l, l->hidden, 2, 1), reset)
                                  : recurrence(b, l, ox_mul(b, l->hidden, reset), 2, 1);
    const ox_tensor fresh = activated(b, HL_TANH, ox_add(b, gate(b, l, inputs, 2), carried));
    l->hidden = ox_add(b, fresh, ox_mul(b, update, ox_sub(b, l->hidden, fresh)));
}

static ox_tensor lstm_gate(ox_builder *b, const layer *l, ox_tensor all, int index) {
    ox_tensor x = gate(b, l, all, index);
    if (l->peepholes.present)
        x = ox_add(b, x, ox_mul(b, l->cell, gate(b, l, l->peepholes, index)));
    return activated(b, HL_SIGMOID, x);
}

static void lstm_step(ox_builder *b, layer *l, ox_tensor inputs) {
    enum { INPUT, OUTPUT, FORGET, CELL };
    const ox_tensor all = ox_add(b, inputs, recurrence(b, l, l->hidden, 0, LSTM));
    const ox_tensor input = lstm_gate(b, l, all, INPUT);
    const ox_tensor forget =
        ox_int(b, "input_forget", 0) ? ox_from(b, HL_SUB, 1, input) : lstm_gate(b, l, all, FORGET);
    const ox_tensor added = ox_mul(b, input, activated(b, HL_TANH, gate(b, l, all, CELL)));
    l->cell = ox_add(b, ox_mul(b, forget, l->cell), added);
    const ox_tensor output = lstm_gate(b, l, all, OUTPUT);
    l->hidden = ox_mul(b, output, ox_unary(b, HL_TANH, l->cell));
}

// Gives the step's output. A sequence that has ended keeps its state, and gives zeros.
static ox_tensor step(ox_builder *b, layer *l, ox_tensor inputs, int64_t time) {
    const layer before = *l;
    if (l->gates == LSTM)
        lstm_step(b, l, inputs);
    else if (l->gates == GRU)
        gru_step(b, l, inputs);
    else
        l->hidden = activated(b, HL_TANH, ox_add(b, inputs, recurrence(b, l, l->hidden, 0, RNN)));
    if (!ox_input(b, LENGTHS).present)
        return l->hidden;
    const ox_tensor live =
        ox_from(b, HL_LESS, (double)time, ox_along(b, ox_input(b, LENGTHS), 0, 2));
    l->hidden = ox_select(b, live, l->hidden, before.hidden);
    l->cell = ox_select(b, live, l->cell, before.cell);
    return ox_select(b, live, l->hidden, ox_scalar(b, HL_F32, 0));
}

static ox_tensor pick(ox_builder *b, ox_tensor x, int64_t index) {
    return x.present ? ox_remove_axes(b, ox_slice(b, x, 0, index, 1), 1) : x;
}

// With the attribute `layout`, the batch is the first axis of sequences and states.
static ox_tensor swapped_for_layout(ox_builder *b, ox_tensor x) {
    return x.present && ox_int(b, "layout", 0) ? ox_move_axis(b, x, 0, 1) : x;
}

static ox_tensor first_state(ox_builder *b, int input, int direction, int64_t batch, int64_t size) {
    const ox_tensor given = pick(b, swapped_for_layout(b, ox_input(b, input)), direction);
    return given.present ? given : ox_filled(b, ox_shaped(b, HL_F32, OX_DIMS(batch, size)), 0);
}

// Gives [time, 1, batch, hidden], and leaves the last states in `l`.
static ox_tensor run_direction(ox_builder *b, ox_tensor x, int direction, bool backward, layer *l) {
    const ox_tensor r = pick(b, ox_input(b, R), direction);
    const ox_tensor bias = ox_along(b, pick(b, ox_input(b, BIAS), direction), 1, 2);
    const int64_t steps = x.dims[0], width = r.dims[0];
    *l = (layer){.gates = b->node->op->kind, .size = r.dims[1], .r = r};
    l->peepholes = ox_along(b, pick(b, ox_input(b, PEEPHOLES), direction), 1, 2);
    l->hidden = first_state(b, FIRST_HIDDEN, direction, x.dims[1], l->size);
    l->cell = first_state(b, FIRST_CELL, direction, x.dims[1], l->size);
    ox_tensor inputs = ox_dot(b, x, pick(b, ox_input(b, W), direction));
    if (bias.present) {
        inputs = ox_add(b, inputs, ox_slice(b, bias, 1, 0, width));
        l->r_bias = ox_slice(b, bias, 1, width, width);
    }
    if (steps == 0)
        return ox_shaped(b, HL_F32, OX_DIMS(0, 1, x.dims[1], l->size));
    ox_tensor *outputs = ox_scratch(b, steps, sizeof *outputs);
    for (int64_t i = 0; outputs && i < steps && ox_ok(b); i++) {
        const int64_t time = backward ? steps - 1 - i : i;
        outputs[time] = ox_with_rank(b, step(b, l, pick(b, inputs, time), time), 4);
    }
    return ox_concat(b, outputs, (int)steps, 0);
}

static ox_tensor recurrent(ox_builder *b) {
    enum { FORWARD, REVERSE, BOTH };
    const int way = ox_choice(b, "direction", "forward|reverse|bidirectional");
    if (!has_usual_activations(b))
        return ox_decline(b, "it has activations of its own; use the default sigmoid and tanh");
    const ox_tensor x = swapped_for_layout(b, ox_input(b, X));
    ox_tensor y = OX_ABSENT, hidden = OX_ABSENT, cell = OX_ABSENT;
    for (int direction = 0; direction < (way == BOTH ? 2 : 1); direction++) {
        layer l;
        y = ox_join(b, y, run_direction(b, x, direction, way == REVERSE || direction == 1, &l), 1);
        hidden = ox_join(b, hidden, ox_with_rank(b, l.hidden, 3), 0);
        cell = ox_join(b, cell, ox_with_rank(b, l.cell, 3), 0);
    }
    ox_set_output(b, 1, swapped_for_layout(b, hidden));
    ox_set_output(b, 2, swapped_for_layout(b, cell));
    return ox_int(b, "layout", 0) ? ox_move_axis(b, y, 2, 0) : y;
}

const ox_op ox_recurrent_ops[] = {
    {"GRU", recurrent, .kind = GRU},
    {"LSTM", recurrent, .kind = LSTM},
    {"RNN", recurrent, .kind = RNN},
    {0},
};
