// What the emitters compose ops from where QNN has none, or none that is right.
//
// The HTP moves, compares and selects all FP16 values as IEEE 754 says. Its arithmetic knows no
// infinity and no NaN: it reads their bits as the numbers from 65536 to 131008. Its integers have
// 32 bits, and saturate.
#ifndef HL_QNN_EMIT_COMPOSE_H
#define HL_QNN_EMIT_COMPOSE_H

#include "src/routes/qnn/emit/emitter.h"

// --- compose.c: operands have one rank, broadcast to each other, and are not coded ---

qn_id qn_map(qn_emitter *e, const char *op, qn_id x);
qn_id qn_apply(qn_emitter *e, const char *op, qn_id a, qn_id b); // Comparisons give truths.
qn_id qn_where(qn_emitter *e, qn_id condition, qn_id a, qn_id b);
qn_id qn_convert(qn_emitter *e, qn_id x, qn_type type); // QNN's own cast.
qn_id qn_clip(qn_emitter *e, qn_id x, double low, double high);

// A number of x's type and rank.
qn_id qn_number(qn_emitter *e, qn_id x, double number);

static inline qn_id qn_with(qn_emitter *e, const char *op, qn_id x, double number) {
    return qn_apply(e, op, x, qn_number(e, x, number));
}

// y, but x where that is a NaN.
qn_id qn_keep_nan(qn_emitter *e, qn_id x, qn_id y);

// The QN_I32 numbers 0, step, 2 * step and so on, along one of `rank` axes.
qn_id qn_iota(qn_emitter *e, uint32_t rank, uint32_t axis, int64_t count, int64_t step);

// Whether a value is a constant node, or a view of one, whose elements are all one number.
bool qn_is_uniform(const qn_emitter *e, hl_value value, double *out_number);

// --- moves.c: these keep a tensor's type and coding ---

qn_id qn_slice(qn_emitter *e, qn_id x, uint32_t axis, int64_t first, int64_t count, int64_t step);
qn_id qn_concat(qn_emitter *e, qn_id a, qn_id b, uint32_t axis);
qn_id qn_take(qn_emitter *e, qn_id x, qn_id indices, uint32_t axis); // `indices` has one axis.
qn_id qn_repeat(qn_emitter *e, qn_id x, const int64_t *dims);        // Its axes of size 1.

// --- functions.c: on floats ---

qn_id qn_function(qn_emitter *e, hl_unary kind, qn_id x);
qn_id qn_divide(qn_emitter *e, qn_id a, qn_id b);
qn_id qn_remainder(qn_emitter *e, qn_id a, qn_id b, double least_divisor); // 0 if not known.
qn_id qn_power(qn_emitter *e, qn_id a, qn_id b);
qn_id qn_fixed_power(qn_emitter *e, qn_id a, double exponent); // Finite, and not 0.
// Add and Mul that also take infinities and NaNs, at the cost of ten more ops.
qn_id qn_add_unbounded(qn_emitter *e, qn_id a, qn_id b);
qn_id qn_multiply_unbounded(qn_emitter *e, qn_id a, qn_id b);
// y, but x where that is an infinity or a NaN.
qn_id qn_unless_unbounded(qn_emitter *e, qn_id x, qn_id y);

// --- rows.c ---

qn_id qn_softmax(qn_emitter *e, qn_id x, uint32_t last_axis);

// --- ranges.c ---

typedef struct qn_range {
    double low, high;
} qn_range;

qn_range qn_range_of_type(hl_type type);
// Bounds on the elements of a value. For floats they are known only if it is a constant node.
qn_range qn_range_of(const qn_emitter *e, hl_value value);
// Bounds on what integers give, before they wrap around.
qn_range qn_combine_ranges(hl_binary kind, qn_range a, qn_range b);
// The least magnitude among the elements of a constant node. 0 for any other value.
double qn_least_magnitude(const qn_emitter *e, hl_value value);

static inline bool qn_is_within(qn_range range, double low, double high) {
    return range.low >= low && range.high <= high;
}

// --- integers.c ---

// QN_I32 elements that stand for those of `type`.
typedef struct qn_whole {
    qn_id tensor;
    hl_type type;
    qn_range range;
} qn_whole;

qn_whole qn_whole_of(qn_emitter *e, hl_value value);
// Brings a result into its type. A narrow one wraps around. A wide one that saturated fails the
// run.
qn_whole qn_settle(qn_emitter *e, qn_whole x);
qn_whole qn_combine_wholes(qn_emitter *e, hl_binary kind, qn_whole a, qn_whole b);

// --- lines.c ---

// HL_ADD, HL_MUL, HL_MIN or HL_MAX over an axis of floats, or of integers. The axis stays.
qn_id qn_reduce_floats(qn_emitter *e, hl_binary kind, qn_id x, uint32_t axis);
qn_whole qn_reduce_wholes(qn_emitter *e, hl_binary kind, qn_whole x, uint32_t axis);

#endif
