// Failures, shapes and constants.
#include "frontends/common/tensor.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static const fe_tensor harmless = {.present = true, .value = HL_NO_VALUE};

hl_status fe_builder_start(fe_builder *b, hl_error *err) {
    return hl_graph_create(&b->graph, err);
}

void fe_builder_release(fe_builder *b) {
    hl_graph_destroy(b->graph);
    fe_arena_release(&b->scratch);
}

fe_tensor fe_fail(fe_builder *b, hl_status status, const char *format, ...) {
    if (!fe_ok(b))
        return harmless;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(b->error.message, sizeof b->error.message, format, arguments);
    va_end(arguments);
    b->status = status;
    return harmless;
}

void *fe_scratch(fe_builder *b, int64_t count, size_t item_bytes) {
    if (!fe_require(b, count >= 0 && count <= INT32_MAX,
                    "it needs a table of %" PRId64 " entries; use smaller tensors", count))
        return NULL;
    void *memory = fe_arena_take(&b->scratch, (size_t)count, item_bytes);
    if (!memory)
        b->status = fe_no_memory(&b->error);
    return memory;
}

int64_t fe_product(const fe_tensor *x, int first_axis, int end_axis) {
    int64_t product = 1;
    for (int axis = first_axis < 0 ? 0 : first_axis; axis < end_axis && axis < x->rank; axis++)
        product *= x->dims[axis];
    return product;
}

int64_t fe_count(const fe_tensor *x) {
    return fe_product(x, 0, x->rank);
}

bool fe_same_dims(const fe_tensor *x, const fe_tensor *y) {
    return x->rank == y->rank && memcmp(x->dims, y->dims, (size_t)x->rank * sizeof *x->dims) == 0;
}

hl_shape fe_graph_shape(const fe_tensor *x) {
    hl_shape shape = {x->type, (uint32_t)fe_max(x->rank, 1), {1}};
    memcpy(shape.dims, x->dims, (size_t)x->rank * sizeof *x->dims);
    return shape;
}

int64_t fe_dim(const fe_tensor *x, int axis) {
    if (axis < 0)
        axis += x->rank;
    return axis >= 0 && axis < x->rank ? x->dims[axis] : 1;
}

int fe_axis(fe_builder *b, int64_t axis, int rank) {
    if (!fe_require(b, axis >= -rank && axis < rank, "there is no axis %" PRId64 " at rank %d",
                    axis, rank))
        return 0;
    return (int)(axis < 0 ? axis + rank : axis);
}

uint32_t fe_axis_set(fe_builder *b, fe_ints axes, int rank) {
    uint32_t set = 0;
    for (int i = 0; i < axes.count; i++)
        set |= 1U << fe_axis(b, axes.items[i], rank);
    return set;
}

fe_text fe_describe(const fe_tensor *x) {
    fe_text out = {"["};
    size_t length = 1;
    for (int axis = 0; axis < x->rank; axis++)
        length += (size_t)snprintf(out.text + length, sizeof out.text - length, "%s%" PRId64,
                                   axis ? ", " : "", x->dims[axis]);
    out.text[length] = ']';
    return out;
}

// The limit on elements leaves empty axes out, so that no product of sizes can overflow.
fe_tensor fe_shaped(fe_builder *b, hl_type type, int rank, const int64_t *dims) {
    if (rank > HL_MAX_RANK)
        return fe_decline(b, "it needs %d axes, and the most is %d; merge some with Reshape", rank,
                          HL_MAX_RANK);
    if (!fe_require(b, rank >= 0, "an operand has too few axes"))
        return harmless;
    fe_tensor y = {.present = true, .type = type, .rank = rank, .value = HL_NO_VALUE};
    double count = 1;
    bool negative = false;
    for (int axis = 0; axis < rank; axis++) {
        y.dims[axis] = dims[axis];
        negative |= dims[axis] < 0;
        count *= (double)fe_max(dims[axis], 1);
    }
    if (negative)
        return fe_invalid(b, "a tensor would have the sizes %s", fe_describe(&y).text);
    if (count > INT32_MAX)
        return fe_invalid(b, "a tensor of %s has more than 2^31 - 1 elements; use smaller ones",
                          fe_describe(&y).text);
    return y;
}

fe_tensor fe_resized(fe_builder *b, fe_tensor x, int axis, int64_t size) {
    x.dims[fe_axis(b, axis, x.rank)] = size;
    return fe_shaped(b, x.type, x.rank, x.dims);
}

bool fe_needs_value(const fe_builder *b, const fe_tensor *y) {
    return fe_ok(b) && fe_count(y) > 0;
}

fe_tensor fe_finish(fe_builder *b, fe_tensor y, hl_value value) {
    if (fe_ok(b))
        b->status = hl_graph_status(b->graph, &b->error);
    const hl_shape *made = fe_ok(b) ? hl_graph_shape(b->graph, value) : NULL;
    const hl_shape wanted = fe_graph_shape(&y);
    if (!made || made->rank != wanted.rank ||
        memcmp(made->dims, wanted.dims, wanted.rank * sizeof *wanted.dims) != 0)
        return fe_invalid(b, "its operands do not give a result of %s", fe_describe(&y).text);
    y.type = made->type;
    y.value = value;
    y.scale = 0;
    y.zero = 0;
    return y;
}

fe_tensor fe_constant(fe_builder *b, hl_type type, int rank, const int64_t *dims,
                      const void *data) {
    const fe_tensor y = fe_shaped(b, type, rank, dims);
    const hl_shape shape = fe_graph_shape(&y);
    return fe_needs_value(b, &y) ? fe_finish(b, y, hl_graph_constant(b->graph, &shape, data)) : y;
}

fe_tensor fe_scalar(fe_builder *b, hl_type type, double number) {
    const fe_tensor y = fe_shaped(b, type, 0, NULL);
    return fe_ok(b) ? fe_finish(b, y, hl_graph_scalar(b->graph, type, 1, number)) : y;
}

fe_tensor fe_filled(fe_builder *b, fe_tensor like, double number) {
    return fe_expand(b, fe_scalar(b, like.type, number), like.rank, like.dims);
}

fe_tensor fe_iota(fe_builder *b, hl_type type, int64_t count, int axis, int rank) {
    int32_t *numbers = fe_scratch(b, count, sizeof *numbers);
    for (int32_t i = 0; numbers && i < count; i++)
        numbers[i] = i;
    const fe_tensor line = fe_constant(b, HL_I32, FE_DIMS(count), numbers);
    return fe_along(b, fe_cast(b, line, type), axis, rank);
}

// NULL if x is not constant.
static const void *read_as(fe_builder *b, fe_tensor x, hl_type type) {
    if (!fe_ok(b) || !hl_graph_read(b->graph, x.value)) {
        if (fe_ok(b))
            b->status = hl_graph_status(b->graph, &b->error);
        return NULL;
    }
    x = fe_cast(b, x, type);
    return fe_ok(b) ? hl_graph_read(b->graph, x.value) : NULL;
}

bool fe_is_number(fe_builder *b, fe_tensor x, double *out_number) {
    if (!x.present || fe_count(&x) != 1)
        return false;
    const void *data = read_as(b, x, x.type == HL_F32 ? HL_F32 : HL_I64);
    if (data)
        *out_number = x.type == HL_F32 ? *(const float *)data : (double)*(const int64_t *)data;
    return data != NULL;
}

static const void *read_argument(fe_builder *b, fe_tensor x, hl_type type, int *out_count) {
    *out_count = 0;
    if (!x.present || fe_count(&x) == 0)
        return NULL;
    const void *data = read_as(b, x, type);
    if (fe_require(b, data, "an argument that decides its shape is not known before the run"))
        *out_count = (int)fe_count(&x);
    return data;
}

fe_ints fe_read_ints(fe_builder *b, fe_tensor x) {
    fe_ints list;
    list.items = read_argument(b, x, HL_I64, &list.count);
    return list;
}

fe_floats fe_read_floats(fe_builder *b, fe_tensor x) {
    fe_floats list;
    list.items = read_argument(b, x, HL_F32, &list.count);
    return list;
}
