// Failures, shapes and constants.
#include "frontends/onnxruntime/tensor.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static const ox_tensor harmless = {.present = true, .value = HL_NO_VALUE};

ox_tensor ox_fail(ox_builder *b, hl_status status, const char *format, ...) {
    if (!ox_ok(b))
        return harmless;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(b->error.message, sizeof b->error.message, format, arguments);
    va_end(arguments);
    b->status = status;
    return harmless;
}

void *ox_scratch(ox_builder *b, int64_t count, size_t item_bytes) {
    if (!ox_require(b, count >= 0 && count <= INT32_MAX,
                    "it needs a table of %" PRId64 " entries; use smaller tensors", count))
        return NULL;
    void *memory = ox_arena_take(&b->scratch, (size_t)count, item_bytes);
    if (!memory)
        b->status = ox_no_memory(&b->error);
    return memory;
}

int64_t ox_product(const ox_tensor *x, int first_axis, int end_axis) {
    int64_t product = 1;
    for (int axis = first_axis < 0 ? 0 : first_axis; axis < end_axis && axis < x->rank; axis++)
        product *= x->dims[axis];
    return product;
}

int64_t ox_count(const ox_tensor *x) {
    return ox_product(x, 0, x->rank);
}

bool ox_same_dims(const ox_tensor *x, const ox_tensor *y) {
    return x->rank == y->rank && memcmp(x->dims, y->dims, (size_t)x->rank * sizeof *x->dims) == 0;
}

hl_shape ox_graph_shape(const ox_tensor *x) {
    hl_shape shape = {x->type, (uint32_t)ox_max(x->rank, 1), {1}};
    memcpy(shape.dims, x->dims, (size_t)x->rank * sizeof *x->dims);
    return shape;
}

int64_t ox_dim(const ox_tensor *x, int axis) {
    if (axis < 0)
        axis += x->rank;
    return axis >= 0 && axis < x->rank ? x->dims[axis] : 1;
}

int ox_axis(ox_builder *b, int64_t axis, int rank) {
    if (!ox_require(b, axis >= -rank && axis < rank, "there is no axis %" PRId64 " at rank %d",
                    axis, rank))
        return 0;
    return (int)(axis < 0 ? axis + rank : axis);
}

ox_text ox_describe(const ox_tensor *x) {
    ox_text out = {"["};
    size_t length = 1;
    for (int axis = 0; axis < x->rank; axis++)
        length += (size_t)snprintf(out.text + length, sizeof out.text - length, "%s%" PRId64,
                                   axis ? ", " : "", x->dims[axis]);
    out.text[length] = ']';
    return out;
}

// The limit on elements leaves empty axes out, so that no product of sizes can overflow.
ox_tensor ox_shaped(ox_builder *b, hl_type type, int rank, const int64_t *dims) {
    if (rank > HL_MAX_RANK)
        return ox_decline(b, "it needs %d axes, and the most is %d; merge some with Reshape", rank,
                          HL_MAX_RANK);
    if (!ox_require(b, rank >= 0, "an operand has too few axes"))
        return harmless;
    ox_tensor y = {.present = true, .type = type, .rank = rank, .value = HL_NO_VALUE};
    double count = 1;
    bool negative = false;
    for (int axis = 0; axis < rank; axis++) {
        y.dims[axis] = dims[axis];
        negative |= dims[axis] < 0;
        count *= (double)ox_max(dims[axis], 1);
    }
    if (negative)
        return ox_invalid(b, "a tensor would have the sizes %s", ox_describe(&y).text);
    if (count > INT32_MAX)
        return ox_invalid(b, "a tensor of %s has more than 2^31 - 1 elements; use smaller ones",
                          ox_describe(&y).text);
    return y;
}

ox_tensor ox_resized(ox_builder *b, ox_tensor x, int axis, int64_t size) {
    x.dims[ox_axis(b, axis, x.rank)] = size;
    return ox_shaped(b, x.type, x.rank, x.dims);
}

bool ox_needs_value(const ox_builder *b, const ox_tensor *y) {
    return ox_ok(b) && ox_count(y) > 0;
}

ox_tensor ox_finish(ox_builder *b, ox_tensor y, hl_value value) {
    if (ox_ok(b))
        b->status = hl_graph_status(b->graph, &b->error);
    const hl_shape *made = ox_ok(b) ? hl_graph_shape(b->graph, value) : NULL;
    const hl_shape wanted = ox_graph_shape(&y);
    if (!made || made->rank != wanted.rank ||
        memcmp(made->dims, wanted.dims, wanted.rank * sizeof *wanted.dims) != 0)
        return ox_invalid(b, "its operands do not give a result of %s", ox_describe(&y).text);
    y.type = made->type;
    y.value = value;
    y.scale = 0;
    y.zero = 0;
    return y;
}

ox_tensor ox_constant(ox_builder *b, hl_type type, int rank, const int64_t *dims,
                      const void *data) {
    const ox_tensor y = ox_shaped(b, type, rank, dims);
    const hl_shape shape = ox_graph_shape(&y);
    return ox_needs_value(b, &y) ? ox_finish(b, y, hl_graph_constant(b->graph, &shape, data)) : y;
}

ox_tensor ox_scalar(ox_builder *b, hl_type type, double number) {
    const ox_tensor y = ox_shaped(b, type, 0, NULL);
    return ox_ok(b) ? ox_finish(b, y, hl_graph_scalar(b->graph, type, 1, number)) : y;
}

ox_tensor ox_filled(ox_builder *b, ox_tensor like, double number) {
    return ox_expand(b, ox_scalar(b, like.type, number), like.rank, like.dims);
}

ox_tensor ox_iota(ox_builder *b, hl_type type, int64_t count, int axis, int rank) {
    int32_t *numbers = ox_scratch(b, count, sizeof *numbers);
    for (int32_t i = 0; numbers && i < count; i++)
        numbers[i] = i;
    const ox_tensor line = ox_constant(b, HL_I32, OX_DIMS(count), numbers);
    return ox_along(b, ox_cast(b, line, type), axis, rank);
}

// NULL if x is not constant.
static const void *read_as(ox_builder *b, ox_tensor x, hl_type type) {
    if (!ox_ok(b) || !hl_graph_read(b->graph, x.value)) {
        if (ox_ok(b))
            b->status = hl_graph_status(b->graph, &b->error);
        return NULL;
    }
    x = ox_cast(b, x, type);
    return ox_ok(b) ? hl_graph_read(b->graph, x.value) : NULL;
}

bool ox_is_number(ox_builder *b, ox_tensor x, double *out_number) {
    if (!x.present || ox_count(&x) != 1)
        return false;
    const void *data = read_as(b, x, x.type == HL_F32 ? HL_F32 : HL_I64);
    if (data)
        *out_number = x.type == HL_F32 ? *(const float *)data : (double)*(const int64_t *)data;
    return data != NULL;
}

static const void *read_argument(ox_builder *b, ox_tensor x, hl_type type, int *out_count) {
    *out_count = 0;
    if (!x.present || ox_count(&x) == 0)
        return NULL;
    const void *data = read_as(b, x, type);
    if (ox_require(b, data, "an argument that decides its shape is not known before the run"))
        *out_count = (int)ox_count(&x);
    return data;
}

ox_ints ox_read_ints(ox_builder *b, ox_tensor x) {
    ox_ints list;
    list.items = read_argument(b, x, HL_I64, &list.count);
    return list;
}

ox_floats ox_read_floats(ox_builder *b, ox_tensor x) {
    ox_floats list;
    list.items = read_argument(b, x, HL_F32, &list.count);
    return list;
}
