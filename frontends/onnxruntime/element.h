// ONNX's element types, and how a graph holds each.
#ifndef HL_ONNXRUNTIME_ELEMENT_H
#define HL_ONNXRUNTIME_ELEMENT_H

#include "frontends/onnxruntime/support.h"
#include "hexlift/graph.h"

typedef struct ox_element {
    const char *name;
    const char *instead; // What to use in its place, or NULL if the provider has the type.
    hl_type stored;      // In buffers and constants, where 4 bits take a byte.
    hl_type held;        // Between nodes.
    int bits;
    bool is_bool;
    int32_t low, high; // Of integers of up to 16 bits.
} ox_element;

// Takes a number of TensorProto.DataType, and never gives NULL.
const ox_element *ox_element_of(int64_t onnx_type);

size_t ox_type_bytes(hl_type type);

// Between ONNX's two 4-bit numbers to a byte, and one to a byte.
void ox_unpack_nibbles(const ox_element *element, size_t count, const uint8_t *packed,
                       uint8_t *out_bytes);
void ox_pack_nibbles(size_t count, const uint8_t *bytes, uint8_t *out_packed);

#endif
