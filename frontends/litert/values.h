// Between a tensor as the model stores it and the numbers that it stands for. Ops are translated on
// the latter, and the routes find the ones that can work on integers.
#ifndef HL_LITERT_VALUES_H
#define HL_LITERT_VALUES_H

#include "frontends/litert/model.h"

// Its type and sizes, with no value. It declines a tensor that the graph cannot hold.
fe_tensor lr_shape(fe_builder *b, const lr_value *value);

static inline bool lr_is_constant(const lr_value *value) {
    return value->data || value->widens;
}

// Whether it is weights with fewer elements than its sizes say, as sparse ones are.
bool lr_is_cut_short(const lr_value *value);

// Whether all its zero points are 0.
bool lr_is_symmetric(const lr_value *value);

// Its elements as they are: weights, or what has been loaded or computed.
fe_tensor lr_stored(fe_builder *b, const lr_value *value);
// HL_F32 if it is quantised or a float. Else its own integers.
fe_tensor lr_decode(fe_builder *b, const lr_value *value);
// Integers that are added to the sums of x times w have the scale of those, whatever they declare.
fe_tensor lr_decode_bias(fe_builder *b, const lr_value *bias, const lr_value *x, const lr_value *w);
// Rounds y to the value's type, and makes it the value's `stored`.
void lr_encode(fe_builder *b, lr_value *value, fe_tensor y);

// A quantised matrix in the graph's own block types, which the routes keep as small as they are.
typedef struct lr_blocks {
    fe_tensor blocks;  // Absent if the weights do not fit such a type.
    fe_tensor factors; // One for each row. Absent if the blocks' own scales are all.
} lr_blocks;
lr_blocks lr_as_blocks(fe_builder *b, const lr_value *weights);

#endif
