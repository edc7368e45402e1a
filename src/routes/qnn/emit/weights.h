// The operands of matmuls and convolutions.
#ifndef HL_QNN_EMIT_WEIGHTS_H
#define HL_QNN_EMIT_WEIGHTS_H

#include "src/routes/qnn/emit/coded.h"
#include "src/routes/qnn/emit/spread.h"

// --- factors.c ---

// A constant as (codes - zeros) * scales * factor, where the codes have 8 or 16 bits.
typedef struct qn_factors {
    qn_spread codes, zeros, scales;
    float factor;
} qn_factors;

// Gives false if the value was not made so. It reads none of the codes.
bool qn_factorize(qn_emitter *e, hl_value value, qn_factors *out);

// The HL_F32 scale of each `count` neighbours, on one axis. HL_NO_VALUE if they do not share one.
hl_value qn_shared_scales(qn_emitter *e, const qn_factors *f, int64_t count);

// Whether all of a constant's numbers are whole, and from `least` to `least` + 15.
bool qn_are_nibbles(qn_emitter *e, hl_value value, int least);

// Packs the low four bits of the source's bytes, two to a byte.
qn_fill_fn qn_fill_nibbles;

// --- nibbles.c ---

// Weights of 4 or 8 bits with a scale for each block of a row, for a matmul on floats.
typedef struct qn_blocks {
    int64_t rows, depth, block, bits;
    qn_id packed, scales, zeros; // With no zeros, each is half the range.
} qn_blocks;

// Whether the weights of a matmul are such. Without `out`, it adds no tensor.
bool qn_find_blocks(qn_emitter *e, hl_value w, qn_blocks *out);
// Gives x times the weights, as [1, rows of x, rows of the weights].
qn_id qn_add_block_matmul(qn_emitter *e, qn_id x, const qn_blocks *w);

// --- weights.c ---

#define QN_INEXACT_SUMS                                                                      \
    "QNN rounds the sums of integer products, which here must be exact; quantise the model " \
    "statically, so that a QuantizeLinear follows"

typedef struct qn_product {
    qn_id x, bias;
    qn_id w;          // [output, input, row, column] or [output, input]. 0 if it is left as it is.
    qn_coding made;   // Of the product's own result.
    qn_coding result; // Of the node's.
    hl_value addend;  // What the bias could not be.
} qn_product;

// Gives the operands of the current node, in integers if it can.
qn_product qn_prepare_product(qn_emitter *e, const hl_node *node);
// Adds the addend to the product's own result, which has the node's dims.
qn_id qn_finish_product(qn_emitter *e, const qn_product *p, qn_id y);

#endif
