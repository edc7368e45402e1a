// Surprises that can be seen in the file: mostly, faults of quantisation.
#include <math.h>
#include <string.h>

#include "frontends/onnxruntime/place.h"
#include "frontends/onnxruntime/translate.h"

// At this ratio, all 256 values of the finer input fall on 8 of the result.
enum { CLASHING_RATIO = 32 };

static const ox_value *input_of(const ox_node *node, int index) {
    return node && index < node->input_count ? node->inputs[index] : NULL;
}

static const ox_node *dequantizer_of(const ox_value *value) {
    return value && ox_is_dequantize(value->producer) ? value->producer : NULL;
}

static bool is_op(const ox_node *node, const char *name) {
    return strcmp(node->op_name, name) == 0;
}

static const ox_value *integer_bias(const ox_node *node) {
    if (is_op(node, "Conv") || is_op(node, "ConvTranspose") || is_op(node, "Gemm"))
        return input_of(dequantizer_of(input_of(node, 2)), 0);
    if (is_op(node, "QLinearConv"))
        return input_of(node, 8);
    return is_op(node, OX_MICROSOFT "QGemm") ? input_of(node, 6) : NULL;
}

static bool find_clipped_bias(fe_builder *b, const ox_value *bias, hl_error *warning) {
    const fe_ints steps = fe_read_ints(b, ox_initializer(b, bias));
    int clipped = 0;
    for (int i = 0; i < steps.count; i++) // A quantiser that works in floats stops 127 short.
        clipped += steps.items[i] >= INT32_MAX - 127 || steps.items[i] <= INT32_MIN + 127;
    if (clipped > 0)
        fe_error_set(warning,
                     "%d of the %d numbers of its bias '%.200s' were clipped to int32 by the "
                     "quantiser; quantise again with a wider scale for its weights",
                     clipped, steps.count, bias->name);
    return clipped > 0;
}

typedef struct part {
    const char *name;
    double scale;
} part;

// A part of a Concat, with a scale of 0 unless it has 8 bits and one constant scale.
static part read_part(fe_builder *b, const ox_node *node, int first_input) {
    const ox_value *integers = input_of(node, first_input),
                   *scale = input_of(node, first_input + 1);
    part p = {integers ? integers->name : "", 0};
    if (integers && integers->element->bits == 8 && scale && scale->tensor)
        fe_is_number(b, ox_initializer(b, scale), &p.scale);
    const ox_value *floats =
        integers && ox_is_quantize(integers->producer) ? input_of(integers->producer, 0) : NULL;
    if (floats)
        p.name = floats->name;
    return p;
}

static bool find_clash(fe_builder *b, const ox_node *node, hl_error *warning) {
    const bool plain = is_op(node, "Concat");
    part finest = {"", INFINITY}, coarsest = {"", 0};
    for (int i = plain ? 0 : 2; i < node->input_count; i += plain ? 1 : 3) {
        const part p =
            plain ? read_part(b, dequantizer_of(node->inputs[i]), 0) : read_part(b, node, i);
        if (p.scale > 0 && p.scale < finest.scale)
            finest = p;
        if (p.scale > coarsest.scale)
            coarsest = p;
    }
    if (coarsest.scale < (double)CLASHING_RATIO * finest.scale)
        return false;
    fe_error_set(warning,
                 "the scales of its 8-bit inputs clash: '%.200s' has %g and '%.200s' has %g, so a "
                 "scale for both leaves the second about %.2g steps; quantise the result to 16 "
                 "bits, or keep the two apart",
                 coarsest.name, coarsest.scale, finest.name, finest.scale,
                 UINT8_MAX * finest.scale / coarsest.scale);
    return true;
}

// A Concat whose result stays floats, or has 16 bits, loses nothing.
static bool joins_into_bytes(const ox_node *node) {
    if (is_op(node, OX_MICROSOFT "QLinearConcat"))
        return true;
    return is_op(node, "Concat") && node->outputs[0] && node->outputs[0]->quantized_to_bytes;
}

static bool find_fractional_length(fe_builder *b, const ox_node *node, hl_error *warning) {
    const ox_attribute *mapping =
        ox_find_attribute(b, "coordinate_transformation_mode", ORT_OP_ATTR_STRING);
    const ox_value *x = input_of(node, 0), *given = input_of(node, 2);
    if (!mapping || strcmp(mapping->data, "align_corners") != 0 || !given || !given->tensor)
        return false;
    const fe_floats scales = fe_read_floats(b, ox_initializer(b, given));
    for (int i = 0; i < scales.count && x->rank > 0 && x->rank <= HL_MAX_RANK; i++) {
        const int64_t size = x->dims[fe_axis(b, fe_at(ox_int_list(b, "axes"), i, i), x->rank)];
        const float length = scales.items[i] * (float)fe_max(size, 1);
        if (length == floorf(length))
            continue;
        fe_error_set(
            warning,
            "a scale of %g may give a length that is not whole. With align_corners, hexlift then "
            "follows ONNX's reference, and the CPU does not; give sizes instead",
            scales.items[i]);
        return true;
    }
    return false;
}

static bool inspect(fe_builder *b, const ox_node *node, hl_error *warning) {
    const ox_value *bias = integer_bias(node);
    if (bias && bias->tensor && bias->element->held == HL_I32)
        return find_clipped_bias(b, bias, warning);
    if (joins_into_bytes(node))
        return find_clash(b, node, warning);
    return is_op(node, "Resize") && find_fractional_length(b, node, warning);
}

bool ox_find_warning(const ox_node *node, hl_error *warning) {
    fe_builder b = {.node = node};
    const bool found = fe_builder_start(&b, warning) == HL_OK && inspect(&b, node, warning);
    fe_builder_release(&b);
    return found;
}
