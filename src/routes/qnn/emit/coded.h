// Tensors whose integers stand for floats, and the ops that can work on them or on floats alike.
//
// A coded tensor is always unsigned. Where it holds a value of a signed type, each number has been
// moved up by 128 or 32768, and the zero with it.
#ifndef HL_QNN_EMIT_CODED_H
#define HL_QNN_EMIT_CODED_H

#include <math.h>

#include "src/routes/qnn/emit/compose.h"

// QN_U8 or QN_U16. With a scale of 0, it means the target's floats.
typedef struct qn_coding {
    qn_type type;
    hl_quant quant;
} qn_coding;

#define QN_FLOATS ((qn_coding){0})
// At 16 bits the plugin gives a sigmoid this coding, whatever the model says.
#define QN_OF_SIGMOID ((qn_coding){QN_U16, {0x1p-16f, 0}})

// What is known of one value. The emitter has an array of these.
typedef struct qn_codings {
    qn_range range;   // It lies within this.
    qn_range matters; // To saturate it at these bounds changes no result.
    enum { QN_UNUSED, QN_WANTS_ONE, QN_WANTS_ANY, QN_WANTS_FLOATS } demand;
    qn_coding wanted;  // By all of its users, if they want one.
    qn_coding exact;   // If it is a dequantisation, or a view of one.
    qn_coding planned; // Of its result, if its operands turn out to be coded.
    bool from_codes;   // Its op has an integer form, and its operands may be coded.
    qn_id weights;     // Its integers as the weights of a product, once they have been asked for.
} qn_codings;

static inline bool qn_has_codes(qn_coding c) {
    return c.quant.scale != 0;
}

static inline bool qn_same_coding(qn_coding a, qn_coding b) {
    return a.type == b.type && hl_same_quant(a.quant, b.quant);
}

static inline qn_coding qn_coding_of(hl_type type, hl_quant quant) {
    quant.zero -= (int32_t)hl_wire_least(type);
    return (qn_coding){hl_is_byte(type) ? QN_U8 : QN_U16, quant};
}

static inline qn_coding qn_tensor_coding(const qn_emitter *e, qn_id x) {
    const qn_form form = qn_form_of(e, x);
    return qn_is_coded(&form) ? (qn_coding){form.type, form.quant} : QN_FLOATS;
}

// The same numbers in `type`, if that is wider.
static inline qn_coding qn_widened(qn_coding c, qn_type type) {
    return c.type == QN_U8 && type == QN_U16
               ? (qn_coding){type, {c.quant.scale / 256, c.quant.zero * 256}}
               : c;
}

static inline qn_type qn_wider(qn_type a, qn_type b) {
    return a == QN_U16 || b == QN_U16 ? QN_U16 : QN_U8;
}

// --- bounds.c ---

qn_range qn_coding_range(qn_coding c);
// 16 bits that span a range, or QN_FLOATS if it has no bounds.
qn_coding qn_fitting(qn_range range);
// Reads a constant, unless it is a dequantisation.
qn_range qn_constant_range(const qn_emitter *e, hl_value constant);
// The coding of a constant that is a dequantisation, else one that suits its numbers.
qn_coding qn_constant_coding(const qn_emitter *e, hl_value constant);
// 16 bits for any product of the two, or QN_FLOATS if they are floats.
qn_coding qn_product_coding(const qn_emitter *e, qn_id a, qn_id b);
// Of the result of an op on floats, from those of its operands.
qn_range qn_result_range(const qn_emitter *e, const hl_node *node, const qn_range *operands);
// What matters of operand `input`, given what matters of the result.
qn_range qn_operand_range(const hl_node *node, int input, qn_range result,
                          const qn_range *operands);

// --- codings.c ---

// Whether each element of the result is one of the first operand.
bool qn_only_picks(const hl_node *node);

// --- coded.c ---

qn_form qn_coded_form(const qn_emitter *e, qn_coding c, uint32_t rank, const int64_t *dims);
// How a float value is held, or if it is a constant, would best be.
qn_coding qn_value_coding(qn_emitter *e, hl_value value);
// The coding of the current node's result, or QN_FLOATS if it has to work on floats.
qn_coding qn_planned(qn_emitter *e, const hl_node *node);

// Floats in the given coding.
qn_id qn_recoded(qn_emitter *e, qn_id x, qn_coding c);
qn_id qn_value_as(qn_emitter *e, hl_value value, qn_coding c);
// In its own coding, widened to `type`.
qn_id qn_value_in(qn_emitter *e, hl_value value, qn_type type);
// The integers of 8 or 16 bits themselves, which from now on have this coding.
qn_id qn_codes_as(qn_emitter *e, hl_value value, qn_coding c);

// For a value that becomes `result` by an addend, which may be absent: all that the addend could
// bring into range.
qn_coding qn_coding_before(qn_emitter *e, hl_value addend, qn_coding result);

// Adds an op whose operands and result QNN wants of one type. It widens those that are narrower.
qn_id qn_add_uniform(qn_emitter *e, qn_form result, qn_node node);
// A binary op of x and a value that broadcasts to it, on floats unless `result` is coded.
qn_id qn_combine(qn_emitter *e, const char *op, qn_id x, hl_value other, qn_coding result);
qn_id qn_clipped(qn_emitter *e, qn_id x, float low, float high, qn_coding result);

// --- activations.c ---

// A function that the front ends spell out, and that QNN has as one integer op.
typedef struct qn_activation {
    const char *op; // NULL if there is none.
    hl_value x, slope;
    float alpha, beta;
} qn_activation;

qn_activation qn_match_activation(const qn_emitter *e, const hl_node *node);
qn_id qn_add_activation(qn_emitter *e, const qn_activation *activation, qn_coding result);
bool qn_has_coded_unary(hl_unary kind);
qn_id qn_add_coded_unary(qn_emitter *e, hl_unary kind, qn_id x, qn_coding result);

// --- resample.c ---

// A gather as a nearest Resize, which is cheaper. Gives 0, having done nothing, if it is not one.
qn_id qn_emit_enlargement(qn_emitter *e, const hl_node *node);

// --- conv.c and pool.c ---

qn_attribute qn_pair(const char *name, const int32_t *numbers);
qn_attribute qn_pads(const hl_wire_window *window);

// The mean of each window of a pool, its padding included, times `factor`.
qn_id qn_add_mean_pool(qn_emitter *e, const hl_node *pool, double factor, qn_coding result);

#endif
