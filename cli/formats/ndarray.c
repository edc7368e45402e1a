#include "cli/formats/ndarray.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "wire/scalars.h"

const char *hl_dtype_name(hl_dtype type) {
    static const struct {
        hl_dtype type;
        const char *name;
    } names[] = {
        {{'f', 2}, "float16"}, {{'f', 4}, "float32"}, {{'f', 8}, "float64"}, {{'b', 1}, "bool"},
        {{'i', 1}, "int8"},    {{'i', 2}, "int16"},   {{'i', 4}, "int32"},   {{'i', 8}, "int64"},
        {{'u', 1}, "uint8"},   {{'u', 2}, "uint16"},  {{'u', 4}, "uint32"},  {{'u', 8}, "uint64"},
    };
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (hl_dtype_equal(names[i].type, type))
            return names[i].name;
    return NULL;
}

hl_dims_text hl_describe_dims(const hl_dims *dims) {
    hl_dims_text out = {"["};
    size_t at = 1;
    for (size_t i = 0; i < dims->rank; i++) {
        char size[21] = "?";
        if (dims->sizes[i] != HL_ANY_SIZE)
            snprintf(size, sizeof size, "%" PRId64, dims->sizes[i]);
        at += (size_t)snprintf(out.text + at, sizeof out.text - at, "%s%s", i ? ", " : "", size);
    }
    out.text[at] = ']';
    return out;
}

json_t *hl_dims_to_json(const hl_dims *dims) {
    json_t *sizes = json_array();
    for (size_t i = 0; i < dims->rank; i++)
        json_array_append_new(sizes, json_integer(dims->sizes[i]));
    return sizes;
}

bool hl_dims_match(const hl_dims *pattern, const hl_dims *dims) {
    bool match = pattern->rank == dims->rank;
    for (size_t i = 0; match && i < dims->rank; i++)
        match = pattern->sizes[i] == HL_ANY_SIZE || pattern->sizes[i] == dims->sizes[i];
    return match;
}

hl_ndarray hl_ndarray_create(hl_dtype type, const hl_dims *dims) {
    size_t count = 1;
    for (size_t i = 0; i < dims->rank; i++)
        count *= (size_t)dims->sizes[i];
    return (hl_ndarray){type, *dims, count, hl_allocate(count, type.bytes)};
}

hl_ndarray hl_ndarray_copy(const hl_ndarray *array) {
    const hl_ndarray copy = hl_ndarray_create(array->type, &array->dims);
    memcpy(copy.data, array->data, array->count * array->type.bytes);
    return copy;
}

// Every host that we build for is little-endian, so a narrow integer is the start of a wide one.
static uint64_t integer_at(const hl_ndarray *array, size_t index) {
    const size_t bytes = array->type.bytes;
    uint64_t bits = 0;
    memcpy(&bits, (const char *)array->data + index * bytes, bytes);
    const uint64_t sign = array->type.kind == 'i' ? (uint64_t)1 << (8 * bytes - 1) : 0;
    return (bits ^ sign) - sign;
}

double hl_ndarray_at(const hl_ndarray *array, size_t index) {
    if (array->type.kind == 'i')
        return (double)(int64_t)integer_at(array, index);
    if (array->type.kind != 'f')
        return (double)integer_at(array, index);
    if (array->type.bytes == 2)
        return hl_f16_to_f32(((const uint16_t *)array->data)[index]);
    return array->type.bytes == 4 ? ((const float *)array->data)[index]
                                  : ((const double *)array->data)[index];
}

// Gives false if the type cannot hold the value.
static bool put(hl_ndarray *array, size_t index, double value) {
    const size_t bytes = array->type.bytes;
    if (array->type.kind == 'f') {
        if (bytes == 2)
            ((uint16_t *)array->data)[index] = hl_f32_to_f16((float)value);
        else if (bytes == 4)
            ((float *)array->data)[index] = (float)value;
        else
            ((double *)array->data)[index] = value;
        return !isfinite(value) || isfinite(hl_ndarray_at(array, index));
    }
    // From 2^53 up, the double may already have been rounded.
    if (value != trunc(value) || fabs(value) >= 0x1p53)
        return false;
    const int64_t whole = array->type.kind == 'b' ? value != 0 : (int64_t)value;
    memcpy((char *)array->data + index * bytes, &whole, bytes);
    return hl_ndarray_at(array, index) == value;
}

bool hl_ndarray_convert(hl_ndarray *array, hl_dtype type, double *out_misfit) {
    if (hl_dtype_equal(array->type, type))
        return true;
    hl_ndarray converted = hl_ndarray_create(type, &array->dims);
    for (size_t i = 0; i < array->count; i++) {
        *out_misfit = hl_ndarray_at(array, i);
        if (!put(&converted, i, *out_misfit)) {
            free(converted.data);
            return false;
        }
    }
    free(array->data);
    *array = converted;
    return true;
}
