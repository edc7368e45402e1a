// Exact arithmetic on integers of any type, from the HTP's saturating Add, Sub, Mul and Div.
#include <math.h>

#include "src/routes/qnn/emit/compose.h"

qn_whole qn_whole_of(qn_emitter *e, hl_value value) {
    // A constant of one element is computed now, so that its range is exact.
    const hl_node node = qn_node_at(e, value);
    if (node.is_constant && hl_shape_elements(&node.shape) == 1) {
        value = hl_graph_cast(e->graph, value, HL_I64);
        if (!hl_graph_read(e->graph, value))
            return (qn_whole){qn_integers(e, value), .type = node.shape.type};
    }
    return (qn_whole){qn_integers(e, value), node.shape.type, qn_range_of(e, value)};
}

// It has the sign of a. QNN's own Mod goes through FP16.
static qn_id remainder_of(qn_emitter *e, qn_id a, qn_id b) {
    return qn_apply(e, "Sub", a, qn_apply(e, "Mul", qn_apply(e, "Div", a, b), b));
}

// By one constant power of two, QNN divides with a shift, which rounds down. By its negative, it
// rounds towards zero.
static qn_id modulo(qn_emitter *e, qn_id x, double divisor) {
    return remainder_of(e, x, qn_number(e, x, -divisor));
}

qn_whole qn_settle(qn_emitter *e, qn_whole x) {
    const qn_range all = qn_range_of_type(x.type);
    if (qn_is_within(x.range, all.low, all.high))
        return x;
    if (!hl_is_narrow(x.type)) {
        qn_require_below(e, x.tensor, INT32_MAX);
        return (qn_whole){x.tensor, x.type, all};
    }
    const double period = all.high - all.low + 1;
    qn_id y = modulo(e, x.tensor, period);
    if (x.range.low < 0 || all.low < 0)
        y = modulo(e, qn_with(e, "Add", y, period - all.low), period);
    return (qn_whole){all.low < 0 ? qn_with(e, "Add", y, all.low) : y, x.type, all};
}

// Congruent to a * b in 16 bits, which for two u16 would not fit in 31.
static qn_id narrow_product(qn_emitter *e, qn_id a, qn_id b) {
    const qn_id high = modulo(e, qn_apply(e, "Mul", a, qn_with(e, "Div", b, 256)), 256);
    const qn_id low = qn_apply(e, "Mul", a, modulo(e, b, 256));
    return qn_apply(e, "Add", low, qn_with(e, "Mul", high, 256));
}

static qn_id multiply(qn_emitter *e, hl_type type, qn_id a, qn_id b) {
    return type == HL_U16 ? narrow_product(e, a, b) : qn_apply(e, "Mul", a, b);
}

static int bits_of(hl_type type) {
    return hl_is_narrow(type) ? 8 * (int)hl_wire_unit_bytes(type) : 32;
}

// Powers of two from 1 on, along the last of `rank` axes.
static qn_id powers_of_two(qn_emitter *e, uint32_t rank, int count) {
    int32_t powers[31];
    for (int i = 0; i < count; i++)
        powers[i] = 1 << i;
    qn_form form = {.type = QN_I32, .rank = rank, .dims = {1, 1}};
    form.dims[rank - 1] = count;
    return qn_small_constant(e, form, powers);
}

// A row for each element of the result, with the low 31 bits of x's two's complement.
static qn_id spread_bits(qn_emitter *e, qn_whole x, const qn_form *result, qn_id powers) {
    qn_id y = x.tensor;
    if (x.range.low < 0)
        y = qn_where(e, qn_with(e, "Less", y, 0), qn_with(e, "Sub", y, INT32_MIN), y);
    y = qn_reshape(e, qn_repeat(e, y, result->dims), 2, (int64_t[]){qn_elements(result), 1});
    return modulo(e, qn_apply(e, "Div", y, powers), 2);
}

static qn_id common_bits(qn_emitter *e, qn_whole a, qn_whole b) {
    const qn_id signs = qn_with(e, "Less", qn_apply(e, "Max", a.tensor, b.tensor), 0);
    const qn_form result = qn_form_of(e, signs);
    const int count =
        hl_is_narrow(a.type) ? bits_of(a.type) - (a.type == HL_I8 || a.type == HL_I16) : 31;
    const qn_id powers = powers_of_two(e, 2, count), left = spread_bits(e, a, &result, powers);
    const qn_id both = qn_apply(e, "Min", left, spread_bits(e, b, &result, powers));
    // The terms share no bit, so their sum cannot overflow, and needs no check.
    const qn_whole terms = {qn_apply(e, "Mul", both, powers), HL_I32, {0, 0x1p25}};
    const qn_id sum =
        qn_reshape(e, qn_reduce_wholes(e, HL_ADD, terms, 1).tensor, result.rank, result.dims);
    return qn_where(e, signs, qn_with(e, "Add", sum, -exp2(count)), sum);
}

static qn_id bitwise(qn_emitter *e, hl_binary kind, qn_whole a, qn_whole b) {
    const qn_range all = qn_range_of_type(a.type);
    if (kind == HL_XOR && b.range.low == b.range.high && b.range.low == all.low + all.high)
        return qn_apply(e, "Sub", b.tensor, a.tensor); // All of b's bits are set.
    const qn_id both = common_bits(e, a, b);
    if (kind == HL_AND)
        return both;
    const qn_id only_b = qn_apply(e, "Sub", b.tensor, both);
    return qn_apply(e, "Add", kind == HL_OR ? a.tensor : qn_apply(e, "Sub", a.tensor, both),
                    only_b);
}

// 2 to the power of each element, which is from 0 to 30.
static qn_id two_to_the(qn_emitter *e, qn_id x) {
    const qn_form form = qn_form_of(e, x);
    const qn_id flat = qn_reshape(e, x, 1, (int64_t[]){qn_elements(&form)});
    return qn_reshape(e, qn_take(e, powers_of_two(e, 1, 31), flat, 0), form.rank, form.dims);
}

static qn_id shift(qn_emitter *e, hl_binary kind, qn_whole a, qn_id count) {
    const int bits = 8 * (int)hl_wire_unit_bytes(a.type);
    const qn_id kept = qn_apply(e, "Equal", count, qn_clip(e, count, 0, bits - 1));
    const qn_id first = qn_clip(e, count, 0, bits_of(a.type) > 30 ? 30 : bits - 1);
    // Two factors reach 2^32, beyond which nothing changes in 32 bits.
    const qn_id factor = two_to_the(e, first);
    const qn_id rest = two_to_the(e, qn_clip(e, qn_apply(e, "Sub", count, first), 0, 2));
    const qn_id zero = qn_number(e, count, 0);
    if (kind == HL_SHIFT_LEFT)
        return qn_where(e, kept, qn_apply(e, "Mul", qn_apply(e, "Mul", a.tensor, factor), rest),
                        zero);
    // Division rounds towards zero, so a negative number is shifted as its complement.
    const qn_id negative = qn_with(e, "Less", a.tensor, 0), ones = qn_number(e, count, -1);
    qn_id y = qn_where(e, negative, qn_apply(e, "Sub", ones, a.tensor), a.tensor);
    y = qn_where(e, kept, qn_apply(e, "Div", qn_apply(e, "Div", y, factor), rest), zero);
    return qn_where(e, negative, qn_apply(e, "Sub", ones, y), y);
}

// By squaring. From the power of 32 on, all but 0, 1 and -1 saturate, so only its parity counts.
static qn_id power(qn_emitter *e, qn_whole a, qn_id exponent) {
    if (hl_is_narrow(a.type))
        return qn_decline(e, "QNN has no power of %s that wraps around; cast to int32 first",
                          hl_type_name(a.type));
    const qn_id one = qn_number(e, exponent, 1), odd = qn_map(e, "Abs", modulo(e, exponent, 2));
    const qn_id negative = qn_with(e, "Less", exponent, 0);
    qn_id bits = qn_apply(e, "Min", exponent, qn_with(e, "Add", odd, 32)), y = one;
    bits = qn_where(e, negative, odd, bits);
    qn_id square = a.tensor;
    for (int i = 0; i < 6; i++) {
        const qn_id set = qn_with(e, "Equal", modulo(e, bits, 2), 1);
        y = qn_apply(e, "Mul", y, qn_where(e, set, square, one));
        square = qn_apply(e, "Mul", square, square);
        bits = qn_with(e, "Div", bits, 2);
    }
    const qn_id unit = qn_with(e, "Equal", qn_map(e, "Abs", a.tensor), 1);
    return qn_where(e, qn_apply(e, "And", negative, qn_map(e, "Not", unit)), qn_number(e, y, 0), y);
}

static qn_id divide(qn_emitter *e, hl_binary kind, qn_whole a, qn_whole b) {
    const qn_form divisor = qn_form_of(e, b.tensor);
    if (qn_elements(&divisor) == 1 && b.range.low == b.range.high && b.range.low > 1)
        return kind == HL_REMAINDER ? modulo(e, a.tensor, b.range.low)
                                    : qn_apply(e, "Sub", qn_number(e, a.tensor, 0),
                                               qn_with(e, "Div", a.tensor, -b.range.low));
    if (kind == HL_DIV)
        return qn_apply(e, "Div", a.tensor, b.tensor);
    // Both of these divisors leave no remainder, as 1 does.
    const qn_id odd_one = qn_apply(e, "Equal", b.tensor, qn_clip(e, b.tensor, -1, 0));
    const qn_id safe = qn_where(e, odd_one, qn_number(e, b.tensor, 1), b.tensor);
    return remainder_of(e, a.tensor, b.range.low > 0 ? b.tensor : safe);
}

qn_whole qn_combine_wholes(qn_emitter *e, hl_binary kind, qn_whole a, qn_whole b) {
    qn_whole y = {.type = a.type, .range = qn_combine_ranges(kind, a.range, b.range)};
    if (kind == HL_MIN || kind == HL_MAX) {
        y.tensor = qn_apply(e, kind == HL_MIN ? "Min" : "Max", a.tensor, b.tensor);
        return qn_settle(e, y);
    }
    if (!qn_is_within(a.range, INT32_MIN, INT32_MAX) ||
        !qn_is_within(b.range, INT32_MIN, INT32_MAX))
        qn_decline(e, "a constant needs more than QNN's 32 bits; use fallback=hvx");
    if (kind == HL_ADD || kind == HL_SUB)
        y.tensor = qn_apply(e, kind == HL_ADD ? "Add" : "Sub", a.tensor, b.tensor);
    else if (kind == HL_MUL)
        y.tensor = multiply(e, a.type, a.tensor, b.tensor);
    else if (kind == HL_DIV || kind == HL_REMAINDER)
        y.tensor = divide(e, kind, a, b);
    else if (kind == HL_POW)
        y.tensor = power(e, a, b.tensor);
    else if (kind >= HL_SHIFT_LEFT)
        y.tensor = shift(e, kind, a, b.tensor);
    else
        y.tensor = bitwise(e, kind, a, b);
    if (kind == HL_SHIFT_RIGHT || (kind >= HL_AND && kind <= HL_XOR))
        y.range = qn_range_of_type(a.type);
    return qn_settle(e, y);
}
