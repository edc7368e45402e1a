// Slicing, joining and repeating, of tensors of any type.
#include <math.h>

#include "src/routes/qnn/emit/compose.h"

static qn_form resized(const qn_emitter *e, qn_id x, uint32_t axis, int64_t size) {
    qn_form form = qn_form_of(e, x);
    form.dims[axis] = size;
    return form;
}

qn_id qn_slice(qn_emitter *e, qn_id x, uint32_t axis, int64_t first, int64_t count, int64_t step) {
    const int64_t size = qn_form_of(e, x).dims[axis], last = first + (count - 1) * step;
    if (count == size && step > 0)
        return x;
    // A negative end counts from the back.
    const int64_t end = step > 0 ? last + 1 : last - 1 - size;
    const qn_id starts = qn_list(e, 1, &first), ends = qn_list(e, 1, &end);
    const qn_id axes = qn_list(e, 1, (int64_t[]){axis}), steps = qn_list(e, 1, &step);
    return QN_ADD(e, resized(e, x, axis, count), "Slice", {x, starts, ends, axes, steps});
}

qn_id qn_concat(qn_emitter *e, qn_id a, qn_id b, uint32_t axis) {
    const int64_t size = qn_form_of(e, a).dims[axis] + qn_form_of(e, b).dims[axis];
    return QN_ADD(e, resized(e, a, axis, size), "Concat", {a, b}, {qn_int("axis", axis)});
}

qn_id qn_take(qn_emitter *e, qn_id x, qn_id indices, uint32_t axis) {
    return QN_ADD(e, resized(e, x, axis, qn_form_of(e, indices).dims[0]), "Gather", {x, indices},
                  {qn_int("axis", axis)});
}

// The plugin's Expand would multiply by a constant of the result's size.
qn_id qn_repeat(qn_emitter *e, qn_id x, const int64_t *dims) {
    const qn_form form = qn_form_of(e, x), result = qn_like(e, x, form.rank, dims);
    if (!x || qn_elements(&result) == qn_elements(&form))
        return x;
    int64_t counts[HL_MAX_RANK];
    for (uint32_t axis = 0; axis < form.rank; axis++)
        counts[axis] = dims[axis] / form.dims[axis];
    return QN_ADD(e, result, "Tile", {x, qn_list(e, form.rank, counts)});
}

static uint32_t count_inputs(const hl_node *node) {
    uint32_t count = 0;
    while (count < HL_MAX_INPUTS && node->inputs[count] != HL_NO_VALUE)
        count++;
    return count;
}

// Writes one part with a number around it as a Pad, which holds no constant of that size. If only
// the end of the channels is padded, QNN may leave rubbish there, and any axis may become those.
static bool emit_as_pad(qn_emitter *e, const hl_node *node, qn_id *out_result) {
    int64_t pads[2 * HL_MAX_RANK] = {0};
    const uint32_t rank = node->shape.rank;
    hl_value middle = HL_NO_VALUE;
    double fill = NAN, number;
    for (uint32_t i = 0; i < count_inputs(node); i++) {
        const hl_value part = node->inputs[i];
        if (qn_is_uniform(e, part, &number) && (isnan(fill) || fill == number)) {
            fill = number;
            pads[node->axis + (middle == HL_NO_VALUE ? 0 : rank)] +=
                qn_node_at(e, part).shape.dims[node->axis];
        } else if (middle == HL_NO_VALUE) {
            middle = part;
        } else {
            return false;
        }
    }
    if (middle == HL_NO_VALUE || pads[node->axis] == 0)
        return false;
    const qn_id x = qn_floats(e, middle), counts = qn_list(e, 2 * rank, pads);
    const qn_id value = qn_scalar(e, e->target->floats, 0, fill);
    *out_result = QN_ADD(e, qn_shaped(e->target->floats, &node->shape), "Pad", {x, counts, value});
    return true;
}

qn_id qn_emit_concat(qn_emitter *e, const hl_node *node) {
    const bool whole = hl_is_integer(node->shape.type);
    qn_node concat = {"Concat", .attributes = {qn_int("axis", node->axis)}};
    bool alike = true;
    for (uint32_t i = 0; i < count_inputs(node); i++) {
        concat.inputs[i] = qn_held(e, node->inputs[i]);
        const qn_form first = qn_form_of(e, concat.inputs[0]),
                      form = qn_form_of(e, concat.inputs[i]);
        alike &= form.type == first.type && hl_same_quant(form.quant, first.quant);
    }
    const qn_form first = qn_form_of(e, concat.inputs[0]);
    qn_id padded;
    if (!whole && !(alike && qn_is_coded(&first)) && emit_as_pad(e, node, &padded))
        return padded;
    for (uint32_t i = 0; !alike && i < count_inputs(node); i++)
        concat.inputs[i] = (whole ? qn_integers : qn_floats)(e, node->inputs[i]);
    return qn_add(e, qn_like(e, concat.inputs[0], node->shape.rank, node->shape.dims), concat);
}
