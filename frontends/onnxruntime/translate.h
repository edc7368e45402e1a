// One node's passage into a graph, which trying a node and replaying a partition share.
#ifndef HL_ONNXRUNTIME_TRANSLATE_H
#define HL_ONNXRUNTIME_TRANSLATE_H

#include "frontends/onnxruntime/ops/op.h"

// Makes room for the node's operands, all absent. The caller then sets `b->inputs`.
bool ox_begin_node(fe_builder *b, const ox_node *node);
// Sets `b->outputs`, which last until the next node begins.
void ox_translate_node(fe_builder *b);

// These give a value of the model in the type that nodes hold it in.
fe_tensor ox_initializer(fe_builder *b, const ox_value *value);
fe_tensor ox_load(fe_builder *b, const ox_value *value, fe_tensor shape, hl_buffer *buffer,
                  uint64_t offset);

#endif
