#include "frontends/onnxruntime/element.h"

#define TYPE(name) [ONNX_TENSOR_ELEMENT_DATA_TYPE_##name]

static const ox_element elements[] = {
    TYPE(UNDEFINED) = {"a sequence, a map or an optional", .instead = "plain tensors"},
    TYPE(FLOAT) = {"float32", .stored = HL_F32, HL_F32, 32},
    TYPE(FLOAT16) = {"float16", .stored = HL_F16, HL_F32, 16},
    TYPE(BOOL) = {"bool", .stored = HL_U8, HL_U8, 8, true, 0, 1},
    TYPE(UINT4) = {"uint4", .stored = HL_U8, HL_U8, 4, false, 0, 15},
    TYPE(INT4) = {"int4", .stored = HL_I8, HL_I8, 4, false, -8, 7},
    TYPE(UINT8) = {"uint8", .stored = HL_U8, HL_U8, 8, false, 0, UINT8_MAX},
    TYPE(INT8) = {"int8", .stored = HL_I8, HL_I8, 8, false, INT8_MIN, INT8_MAX},
    TYPE(UINT16) = {"uint16", .stored = HL_U16, HL_U16, 16, false, 0, UINT16_MAX},
    TYPE(INT16) = {"int16", .stored = HL_I16, HL_I16, 16, false, INT16_MIN, INT16_MAX},
    TYPE(INT32) = {"int32", .stored = HL_I32, HL_I32, 32},
    TYPE(INT64) = {"int64", .stored = HL_I64, HL_I64, 64},
    TYPE(UINT32) = {"uint32", .instead = "int32 or int64"},
    TYPE(UINT64) = {"uint64", .instead = "int64"},
    TYPE(DOUBLE) = {"float64", .instead = "float32"},
    TYPE(BFLOAT16) = {"bfloat16", .instead = "float16 or float32"},
    TYPE(STRING) = {"text", .instead = "token numbers"},
    TYPE(COMPLEX64) = {"complex64", .instead = "pairs of float32"},
    TYPE(COMPLEX128) = {"complex128", .instead = "pairs of float32"},
};

const ox_element *ox_element_of(int64_t onnx_type) {
    static const ox_element narrow = {.name = "float8, float4 or a 2-bit type",
                                      .instead = "integers of 4 or 8 bits"};
    const bool listed =
        onnx_type >= 0 && onnx_type < (int64_t)FE_COUNT(elements) && elements[onnx_type].name;
    return listed ? &elements[onnx_type] : &narrow;
}

size_t ox_type_bytes(hl_type type) {
    return (size_t)hl_shape_bytes(&(hl_shape){type, 1, {1}});
}

void ox_unpack_nibbles(const ox_element *element, size_t count, const uint8_t *packed,
                       uint8_t *out_bytes) {
    for (size_t i = 0; i < count; i++) {
        const int nibble = packed[i / 2] >> (i % 2 * 4) & 15;
        out_bytes[i] = (uint8_t)(nibble > element->high ? nibble - 16 : nibble);
    }
}

void ox_pack_nibbles(size_t count, const uint8_t *bytes, uint8_t *out_packed) {
    for (size_t i = 0; i < count; i += 2)
        out_packed[i / 2] = (uint8_t)((bytes[i] & 15) | (i + 1 < count ? bytes[i + 1] << 4 : 0));
}
