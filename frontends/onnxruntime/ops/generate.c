// Ops that make tensors from shapes and positions.
#include <math.h>

#include "frontends/onnxruntime/ops/op.h"

static int64_t clamped_axis(int64_t axis, int rank) {
    return ox_limit(axis < 0 ? axis + rank : axis, 0, rank);
}

static ox_tensor shape(ox_builder *b) {
    const ox_tensor x = ox_input(b, 0);
    const int64_t first = clamped_axis(ox_int(b, "start", 0), x.rank);
    const int64_t end = clamped_axis(ox_int(b, "end", x.rank), x.rank);
    return ox_constant(b, HL_I64, OX_DIMS(ox_max(end - first, 0)), x.dims + first);
}

static ox_tensor size(ox_builder *b) {
    const ox_tensor x = ox_input(b, 0);
    return ox_scalar(b, HL_I64, (double)ox_count(&x));
}

static ox_tensor constant_of_shape(ox_builder *b) {
    const ox_attribute *value = ox_find_attribute(b, "value", ORT_OP_ATTR_TENSOR);
    const ox_ints dims = ox_read_ints(b, ox_input(b, 0));
    const ox_tensor one = value ? ox_constant(b, value->element->stored, 0, NULL, value->data)
                                : ox_scalar(b, HL_F32, 0);
    return ox_expand(b, ox_cast(b, one, ox_output_element(b, 0)->held), dims.count, dims.items);
}

static ox_tensor range(ox_builder *b) {
    double start, limit, step;
    if (!ox_is_number(b, ox_input(b, 0), &start) || !ox_is_number(b, ox_input(b, 1), &limit) ||
        !ox_is_number(b, ox_input(b, 2), &step))
        return ox_invalid(b, "its start, limit and step must be single numbers");
    const double count = ceil((limit - start) / step);
    if (step == 0 || !(count <= INT32_MAX))
        return ox_invalid(b, "steps of %g from %g to %g are too many", step, start, limit);
    const ox_tensor steps = ox_iota(b, ox_input(b, 0).type, (int64_t)fmax(count, 0), 0, 1);
    return ox_add(b, ox_mul(b, steps, ox_input(b, 2)), ox_input(b, 0));
}

// How far each element of the last two axes lies above the diagonal.
static ox_tensor diagonals(ox_builder *b, const ox_tensor *x) {
    const ox_tensor columns = ox_iota(b, HL_I64, ox_dim(x, -1), 1, 2);
    return ox_sub(b, columns, ox_iota(b, HL_I64, ox_dim(x, -2), 0, 2));
}

static ox_tensor eye_like(ox_builder *b) {
    const ox_tensor x = ox_input(b, 0);
    return ox_with(b, HL_EQUAL, diagonals(b, &x), (double)ox_int(b, "k", 0));
}

static ox_tensor trilu(ox_builder *b) {
    const ox_tensor x = ox_input(b, 0), height = diagonals(b, &x);
    const ox_tensor k =
        ox_input(b, 1).present ? ox_reshape(b, ox_input(b, 1), 0, NULL) : ox_scalar(b, HL_I64, 0);
    const ox_tensor kept = ox_int(b, "upper", 1) ? ox_binary(b, HL_LESS_EQUAL, k, height)
                                                 : ox_binary(b, HL_LESS_EQUAL, height, k);
    return ox_select(b, kept, x, ox_scalar(b, x.type, 0));
}

static ox_tensor one_hot(ox_builder *b) {
    ox_tensor indices = ox_cast(b, ox_input(b, 0), HL_I64);
    const int64_t depth = ox_at(ox_read_ints(b, ox_input(b, 1)), 0, 0);
    const int axis = ox_axis_attribute(b, -1, indices.rank + 1);
    const ox_tensor wrapped = ox_with(b, HL_ADD, indices, (double)depth);
    indices = ox_select(b, ox_with(b, HL_LESS, indices, 0), wrapped, indices);
    indices = ox_insert_axis(b, indices, axis);
    const ox_tensor hot =
        ox_binary(b, HL_EQUAL, indices, ox_iota(b, HL_I64, depth, axis, indices.rank));
    const ox_tensor off = ox_slice(b, ox_input(b, 2), 0, 0, 1);
    return ox_select(b, hot, ox_slice(b, ox_input(b, 2), 0, 1, 1), off);
}

enum { HANN, HAMMING, BLACKMAN };

static ox_tensor cosine_window(ox_builder *b) {
    static const double terms[][3] = {[HANN] = {0.5, 0.5, 0},
                                      [HAMMING] = {25. / 46, 21. / 46, 0},
                                      [BLACKMAN] = {0.42, 0.5, 0.08}};
    const double *a = terms[b->node->op->kind];
    const int64_t count = ox_at(ox_read_ints(b, ox_input(b, 0)), 0, 0);
    const double period = (double)count - !ox_int(b, "periodic", 1);
    float *window = ox_scratch(b, count, sizeof *window);
    for (int64_t i = 0; window && i < count; i++) {
        const double angle = 2 * M_PI * (double)i / period;
        window[i] = (float)(a[0] - a[1] * cos(angle) + a[2] * cos(2 * angle));
    }
    return ox_constant(b, HL_F32, OX_DIMS(count), window);
}

const ox_op ox_generate_ops[] = {
    {"BlackmanWindow", cosine_window, BLACKMAN, .arguments = OX_INPUT(0)},
    {"ConstantOfShape", constant_of_shape, .arguments = OX_INPUT(0)},
    {"EyeLike", eye_like, .unread = OX_INPUT(0)},
    {"HammingWindow", cosine_window, HAMMING, .arguments = OX_INPUT(0)},
    {"HannWindow", cosine_window, HANN, .arguments = OX_INPUT(0)},
    {"OneHot", one_hot, .arguments = OX_INPUT(1)},
    {"Range", range, .arguments = OX_INPUT(0) | OX_INPUT(1) | OX_INPUT(2)},
    {"Shape", shape, .unread = OX_INPUT(0)},
    {"Size", size, .unread = OX_INPUT(0)},
    {"Trilu", .translate = trilu},
    {0},
};
