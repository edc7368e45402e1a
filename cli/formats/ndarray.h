// Dense arrays on the host, as NumPy and ONNX Runtime have them.
#ifndef HL_CLI_FORMATS_NDARRAY_H
#define HL_CLI_FORMATS_NDARRAY_H

#include "cli/cli.h"

// A type of element, in NumPy's terms.
typedef struct hl_dtype {
    char kind; // 'f', 'i', 'u' or 'b'.
    size_t bytes;
} hl_dtype;

#define HL_DTYPE_F32 ((hl_dtype){'f', 4})
#define HL_DTYPE_U8 ((hl_dtype){'u', 1})

// Such as "float32". NULL if there is no such type.
const char *hl_dtype_name(hl_dtype type);

static inline bool hl_dtype_equal(hl_dtype a, hl_dtype b) {
    return a.kind == b.kind && a.bytes == b.bytes;
}

enum { HL_ANY_SIZE = -1 };

typedef struct hl_dims {
    size_t rank;
    int64_t sizes[HL_MAX_RANK]; // A model's inputs may have HL_ANY_SIZE.
} hl_dims;

// Such as "[?, 3, 224, 224]". Being a struct, it lasts to the end of the expression.
typedef struct hl_dims_text {
    char text[HL_MAX_RANK * 22 + 4];
} hl_dims_text;

hl_dims_text hl_describe_dims(const hl_dims *dims);
json_t *hl_dims_to_json(const hl_dims *dims);

// Whether `dims` has the pattern's rank, and every size that the pattern fixes.
bool hl_dims_match(const hl_dims *pattern, const hl_dims *dims);

typedef struct hl_ndarray {
    hl_dtype type;
    hl_dims dims;
    size_t count;
    void *data; // In row-major order. Release it with free.
} hl_ndarray;

// All zeros. The caller has checked that the sizes' product fits.
hl_ndarray hl_ndarray_create(hl_dtype type, const hl_dims *dims);
hl_ndarray hl_ndarray_copy(const hl_ndarray *array);

double hl_ndarray_at(const hl_ndarray *array, size_t index);

// Changes the type in place. Floats are rounded. If a value is outside the type's range, or would
// lose its fraction, it changes nothing, and gives false and that value.
bool hl_ndarray_convert(hl_ndarray *array, hl_dtype type, double *out_misfit);

#endif
