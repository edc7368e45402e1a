// Single ops on tensors, with the forms of their results worked out.
#include "src/routes/qnn/emit/compose.h"

#include <math.h>
#include <stdlib.h>

static qn_form broadcast(const qn_emitter *e, qn_form form, qn_id other) {
    const qn_form with = qn_form_of(e, other);
    for (uint32_t axis = 0; axis < form.rank; axis++)
        if (form.dims[axis] == 1)
            form.dims[axis] = with.dims[axis];
    return form;
}

qn_id qn_map(qn_emitter *e, const char *op, qn_id x) {
    return QN_ADD(e, qn_form_of(e, x), op, {x});
}

qn_id qn_apply(qn_emitter *e, const char *op, qn_id a, qn_id b) {
    static const char *const comparisons[] = {"Equal", "Less", "LessOrEqual", "Greater"};
    qn_form result = broadcast(e, qn_form_of(e, a), b);
    for (size_t i = 0; i < HL_COUNT(comparisons); i++)
        if (strcmp(op, comparisons[i]) == 0)
            result.type = QN_BOOL;
    return QN_ADD(e, result, op, {a, b});
}

qn_id qn_where(qn_emitter *e, qn_id condition, qn_id a, qn_id b) {
    const qn_form result = broadcast(e, broadcast(e, qn_form_of(e, a), b), condition);
    return QN_ADD(e, result, "Where", {condition, a, b});
}

qn_id qn_convert(qn_emitter *e, qn_id x, qn_type type) {
    if (qn_form_of(e, x).type == type)
        return x;
    return QN_ADD(e, qn_retyped(e, x, type), "Cast", {x}, {qn_int("to", type)});
}

qn_id qn_clip(qn_emitter *e, qn_id x, double low, double high) {
    const qn_form form = qn_form_of(e, x);
    if (form.type == QN_I32)
        return qn_with(e, "Min", qn_with(e, "Max", x, low), high);
    const qn_id least = qn_scalar(e, form.type, 0, low), most = qn_scalar(e, form.type, 0, high);
    return QN_ADD(e, form, "Clip", {x, least, most});
}

qn_id qn_number(qn_emitter *e, qn_id x, double number) {
    const qn_form form = qn_form_of(e, x);
    return x ? qn_scalar(e, form.type, form.rank, number) : 0;
}

qn_id qn_keep_nan(qn_emitter *e, qn_id x, qn_id y) {
    return qn_where(e, QN_ADD(e, qn_retyped(e, x, QN_BOOL), "IsNaN", {x}), x, y);
}

qn_id qn_iota(qn_emitter *e, uint32_t rank, uint32_t axis, int64_t count, int64_t step) {
    if (count * step > INT32_MAX)
        return qn_decline(e, "it counts beyond QNN's 32 bits; split the tensor");
    int32_t *numbers = hl_zeroed((size_t)count, sizeof *numbers);
    if (!numbers)
        return qn_out_of_memory(e);
    for (int64_t i = 0; i < count; i++)
        numbers[i] = (int32_t)(i * step);
    qn_form form = {.type = QN_I32, .rank = rank};
    for (uint32_t i = 0; i < rank; i++)
        form.dims[i] = i == axis ? count : 1;
    const qn_id iota = qn_small_constant(e, form, numbers);
    free(numbers);
    return iota;
}

bool qn_is_uniform(const qn_emitter *e, hl_value value, double *out_number) {
    const hl_node node = qn_node_at(e, value);
    value = node.op == HL_OP_VIEW ? node.inputs[0] : value;
    if (!hl_constant_tensor(e->graph, value))
        return false;
    const qn_range range = qn_range_of(e, value);
    *out_number = range.low;
    return range.low == range.high;
}
