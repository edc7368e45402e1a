#include <string.h>

#include "frontends/onnxruntime/model.h"

static hl_status copy_first_element(fe_arena *arena, const OrtValue *tensor,
                                    ox_attribute *attribute, hl_error *err) {
    OrtTensorTypeAndShapeInfo *info;
    ONNXTensorElementDataType type = ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED;
    size_t count = 0;
    OX_TRY_ORT(ort->GetTensorTypeAndShape(tensor, &info), err);
    OrtStatus *status = ort->GetTensorElementType(info, &type);
    if (!status)
        status = ort->GetTensorShapeElementCount(info, &count);
    ort->ReleaseTensorTypeAndShapeInfo(info);
    OX_TRY_ORT(status, err);
    attribute->element = ox_element_of(type);
    if (count == 0 || attribute->element->instead)
        return HL_OK;

    const void *data;
    OX_TRY_ORT(ort->GetTensorData(tensor, &data), err);
    attribute->bytes = ox_type_bytes(attribute->element->stored);
    uint8_t *copy = fe_arena_take(arena, attribute->bytes, 1);
    if (!copy)
        return fe_no_memory(err);
    if (attribute->element->bits == 4)
        ox_unpack_nibbles(attribute->element, 1, data, copy);
    else
        memcpy(copy, data, attribute->bytes);
    attribute->data = copy;
    return HL_OK;
}

static hl_status read_attribute(fe_arena *arena, const OrtOpAttr *source, ox_attribute *attribute,
                                hl_error *err) {
    const char *name;
    OX_TRY_ORT(ort->OpAttr_GetName(source, &name), err);
    OX_TRY_ORT(ort->OpAttr_GetType(source, &attribute->type), err);
    attribute->name = fe_arena_text(arena, name);
    if (!attribute->name)
        return fe_no_memory(err);
    if (attribute->type == ORT_OP_ATTR_TENSOR) {
        OrtValue *tensor;
        OX_TRY_ORT(ort->OpAttr_GetTensorAttributeAsOrtValue(source, &tensor), err);
        const hl_status status = copy_first_element(arena, tensor, attribute, err);
        ort->ReleaseValue(tensor);
        return status;
    }
    // Given no room, the call fails, and tells how much it needs.
    ort->ReleaseStatus(ort->ReadOpAttr(source, attribute->type, NULL, 0, &attribute->bytes));
    void *data = fe_arena_take(arena, attribute->bytes + 1, 1);
    if (!data)
        return fe_no_memory(err);
    attribute->data = data;
    if (attribute->bytes == 0)
        return HL_OK;
    return ox_from_ort(
        ort->ReadOpAttr(source, attribute->type, data, attribute->bytes, &attribute->bytes), err);
}

hl_status ox_attributes_read(fe_arena *arena, const OrtNode *source, ox_node *node, hl_error *err) {
    OX_TRY_ORT(ort->Node_GetNumAttributes(source, &node->attribute_count), err);
    const size_t count = node->attribute_count;
    const OrtOpAttr **sources = fe_arena_take(arena, count, sizeof(const OrtOpAttr *));
    node->attributes = fe_arena_take(arena, count, sizeof *node->attributes);
    if (!sources || !node->attributes)
        return fe_no_memory(err);
    OX_TRY_ORT(ort->Node_GetAttributes(source, sources, count), err);
    for (size_t i = 0; i < count; i++)
        FE_TRY(read_attribute(arena, sources[i], &node->attributes[i], err));
    return HL_OK;
}
