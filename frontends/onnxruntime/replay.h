// Building a partition's graph for one set of input shapes.
#ifndef HL_ONNXRUNTIME_REPLAY_H
#define HL_ONNXRUNTIME_REPLAY_H

#include "frontends/common/tensor.h"
#include "frontends/onnxruntime/model.h"

// A tensor's place in the buffer through which a run's inputs and results pass.
typedef struct ox_slot {
    fe_tensor shape; // In the type that it is stored in.
    uint64_t offset;
} ox_slot;

// A slot for each value as an input or output, and then one for each as a layer that is shown.
static inline size_t ox_slot_count(const ox_model *model) {
    return 2 * model->value_count;
}

// An input that is also an output needs two slots. It is no layer, so it takes that one.
static inline size_t ox_output_slot(const ox_model *model, const ox_value *output) {
    return ox_value_index(model, output) + (output->producer ? 0 : model->value_count);
}

hl_status ox_input_shape(const ox_value *value, size_t rank, const int64_t *dims,
                         fe_tensor *out_shape, hl_error *err);

typedef struct ox_feed {
    fe_tensor shape;
    const void *data; // Dense, with a byte for 4 bits.
} ox_feed;

typedef struct ox_script {
    const ox_model *model;
    bool *is_argument; // For each value: whether a shape depends on its numbers.
    bool shows_layers, is_quantized, unquantized;
} ox_script;

// Fills in the rest, in the model's arena.
hl_status ox_script_prepare(ox_script *script, ox_model *model, hl_error *err);

// Takes a feed for each input, whose data matter only if it is an argument. Sets a slot for each
// value, of which only those that are loaded or stored are present. With no buffer, the graph can
// be checked and measured, but not planned.
hl_status ox_replay(const ox_script *script, const ox_feed *feeds, hl_buffer *buffer,
                    ox_slot *slots, uint64_t *out_bytes, hl_graph **out_graph, hl_error *err);

static inline size_t ox_slot_bytes(const ox_slot *slot) {
    return (size_t)fe_count(&slot->shape) * ox_type_bytes(slot->shape.type);
}

#endif
