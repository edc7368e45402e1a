// Ops that make tensors from shapes and positions.
#include <math.h>

#include "frontends/onnxruntime/ops/op.h"

static int64_t clamped_axis(int64_t axis, int rank) {
    return fe_limit(axis < 0 ? axis + rank : axis, 0, rank);
}

static fe_tensor shape(fe_builder *b) {
    const fe_tensor x = ox_input(b, 0);
    const int64_t first = clamped_axis(ox_int(b, "start", 0), x.rank);
    const int64_t end = clamped_axis(ox_int(b, "end", x.rank), x.rank);
    return fe_constant(b, HL_I64, FE_DIMS(fe_max(end - first, 0)), x.dims + first);
}

static fe_tensor size(fe_builder *b) {
    const fe_tensor x = ox_input(b, 0);
    return fe_scalar(b, HL_I64, (double)fe_count(&x));
}

static fe_tensor constant_of_shape(fe_builder *b) {
    const ox_attribute *value = ox_find_attribute(b, "value", ORT_OP_ATTR_TENSOR);
    const fe_ints dims = fe_read_ints(b, ox_input(b, 0));
    const fe_tensor one = value ? fe_constant(b, value->element->stored, 0, NULL, value->data)
                                : fe_scalar(b, HL_F32, 0);
    return fe_expand(b, fe_cast(b, one, ox_output_element(b, 0)->held), dims.count, dims.items);
}

static fe_tensor range(fe_builder *b) {
    double start, limit, step;
    if (!fe_is_number(b, ox_input(b, 0), &start) || !fe_is_number(b, ox_input(b, 1), &limit) ||
        !fe_is_number(b, ox_input(b, 2), &step))
        return fe_invalid(b, "its start, limit and step must be single numbers");
    const double count = ceil((limit - start) / step);
    if (step == 0 || !(count <= INT32_MAX))
        return fe_invalid(b, "steps of %g from %g to %g are too many", step, start, limit);
    const fe_tensor steps = fe_iota(b, ox_input(b, 0).type, (int64_t)fmax(count, 0), 0, 1);
    return fe_add(b, fe_mul(b, steps, ox_input(b, 2)), ox_input(b, 0));
}

// How far each element of the last two axes lies above the diagonal.
static fe_tensor diagonals(fe_builder *b, const fe_tensor *x) {
    const fe_tensor columns = fe_iota(b, HL_I64, fe_dim(x, -1), 1, 2);
    return fe_sub(b, columns, fe_iota(b, HL_I64, fe_dim(x, -2), 0, 2));
}

static fe_tensor eye_like(fe_builder *b) {
    const fe_tensor x = ox_input(b, 0);
    return fe_with(b, HL_EQUAL, diagonals(b, &x), (double)ox_int(b, "k", 0));
}

static fe_tensor trilu(fe_builder *b) {
    const fe_tensor x = ox_input(b, 0), height = diagonals(b, &x);
    const fe_tensor k =
        ox_input(b, 1).present ? fe_reshape(b, ox_input(b, 1), 0, NULL) : fe_scalar(b, HL_I64, 0);
    const fe_tensor kept = ox_int(b, "upper", 1) ? fe_binary(b, HL_LESS_EQUAL, k, height)
                                                 : fe_binary(b, HL_LESS_EQUAL, height, k);
    return fe_select(b, kept, x, fe_scalar(b, x.type, 0));
}

static fe_tensor one_hot(fe_builder *b) {
    fe_tensor indices = fe_cast(b, ox_input(b, 0), HL_I64);
    const int64_t depth = fe_at(fe_read_ints(b, ox_input(b, 1)), 0, 0);
    const int axis = ox_axis_attribute(b, -1, indices.rank + 1);
    const fe_tensor wrapped = fe_with(b, HL_ADD, indices, (double)depth);
    indices = fe_select(b, fe_with(b, HL_LESS, indices, 0), wrapped, indices);
    indices = fe_insert_axis(b, indices, axis);
    const fe_tensor hot =
        fe_binary(b, HL_EQUAL, indices, fe_iota(b, HL_I64, depth, axis, indices.rank));
    const fe_tensor off = fe_slice(b, ox_input(b, 2), 0, 0, 1);
    return fe_select(b, hot, fe_slice(b, ox_input(b, 2), 0, 1, 1), off);
}

enum { HANN, HAMMING, BLACKMAN };

static fe_tensor cosine_window(fe_builder *b) {
    static const double terms[][3] = {[HANN] = {0.5, 0.5, 0},
                                      [HAMMING] = {25. / 46, 21. / 46, 0},
                                      [BLACKMAN] = {0.42, 0.5, 0.08}};
    const double *a = terms[b->node->op->kind];
    const int64_t count = fe_at(fe_read_ints(b, ox_input(b, 0)), 0, 0);
    const double period = (double)count - !ox_int(b, "periodic", 1);
    float *window = fe_scratch(b, count, sizeof *window);
    for (int64_t i = 0; window && i < count; i++) {
        const double angle = 2 * M_PI * (double)i / period;
        window[i] = (float)(a[0] - a[1] * cos(angle) + a[2] * cos(2 * angle));
    }
    return fe_constant(b, HL_F32, FE_DIMS(count), window);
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
