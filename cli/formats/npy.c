// A file is a signature, a version, the header's length, the header, and the elements. The header
// is a Python dictionary: {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }
#include "cli/formats/npy.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "src/base/files.h"

#define SIGNATURE "\x93NUMPY"
enum { VERSION_AT = 6, LENGTH_AT = 8, WRITTEN_HEADER_AT = 10, WRITTEN_DATA_AT = 256 };

typedef struct header {
    hl_dtype type;
    hl_dims dims;
    bool big_endian, fortran_order;
} header;

bool hl_is_npy(const hl_file *file) {
    return hl_file_starts_with(file, SIGNATURE);
}

// Where a key's value starts, or "".
static const char *value_of(const char *text, const char *key) {
    const char *at = strstr(text, key);
    return at ? at + strlen(key) + strspn(at + strlen(key), "'\": ") : "";
}

// These give what is wrong, or NULL.
static const char *parse_shape(const char *at, hl_dims *dims) {
    if (*at++ != '(')
        return "its header has no shape";
    for (at += strspn(at, " "); isdigit((unsigned char)*at); at += strspn(at, ", ")) {
        if (dims->rank == HL_MAX_RANK)
            return "it has more than 8 axes";
        char *end;
        dims->sizes[dims->rank++] = strtoll(at, &end, 10);
        at = end;
    }
    return *at == ')' ? NULL : "its shape is damaged";
}

static const char *parse_header(const char *text, header *h) {
    const char *type = value_of(text, "descr"), *order = value_of(text, "fortran_order");
    if (strlen(type) < 4 || (*order != 'T' && *order != 'F'))
        return "its header is damaged";
    h->type = (hl_dtype){type[1], (size_t)(type[2] - '0')};
    h->big_endian = *type == '>';
    h->fortran_order = *order == 'T';
    if (!strchr("<>|=", *type) || !hl_dtype_name(h->type) || !strchr("'\"", type[3]))
        return "its elements are not floats, integers or bools";
    return parse_shape(value_of(text, "shape"), &h->dims);
}

static const char *read_header(const hl_file *file, header *h, size_t *out_data_at) {
    if (file->bytes < LENGTH_AT + sizeof(uint32_t))
        return "it is cut short";
    const char version = file->data[VERSION_AT];
    if (version < 1 || version > 3)
        return "its format is not version 1, 2 or 3";
    const size_t length_bytes = version == 1 ? 2 : 4, header_at = LENGTH_AT + length_bytes;
    uint32_t length = 0;
    memcpy(&length, file->data + LENGTH_AT, length_bytes);
    if (length > file->bytes - header_at)
        return "it is cut short";
    char *text = hl_allocate((size_t)length + 1, 1);
    memcpy(text, file->data + header_at, length);
    const char *fault = parse_header(text, h);
    free(text);
    *out_data_at = header_at + length;
    return fault;
}

static const char *check_size(const header *h, size_t data_bytes) {
    size_t bytes = h->type.bytes;
    for (size_t i = 0; i < h->dims.rank; i++)
        if (__builtin_mul_overflow(bytes, h->dims.sizes[i], &bytes))
            return "its shape is damaged";
    return bytes > data_bytes   ? "it is cut short"
           : bytes < data_bytes ? "it has more data than its shape holds"
                                : NULL;
}

// Where the element with this row-major index is, in column-major order.
static size_t fortran_index(const hl_dims *dims, size_t index) {
    size_t at = 0;
    for (size_t i = dims->rank; i-- > 0; index /= (size_t)dims->sizes[i])
        at = at * (size_t)dims->sizes[i] + index % (size_t)dims->sizes[i];
    return at;
}

int hl_npy_decode(const hl_file *file, hl_ndarray *out_array) {
    header h = {0};
    size_t data_at = 0;
    const char *fault = read_header(file, &h, &data_at);
    if (!fault)
        fault = check_size(&h, file->bytes - data_at);
    if (fault)
        return hl_complain(HL_EXIT_FAILED, "cannot read %s: %s; write it with numpy.save",
                           file->path, fault);
    *out_array = hl_ndarray_create(h.type, &h.dims);
    const size_t bytes = h.type.bytes;
    char *to = out_array->data;
    for (size_t i = 0; i < out_array->count; i++) {
        const char *from =
            file->data + data_at + bytes * (h.fortran_order ? fortran_index(&h.dims, i) : i);
        for (size_t j = 0; j < bytes; j++)
            *to++ = from[h.big_endian ? bytes - 1 - j : j];
    }
    return HL_EXIT_OK;
}

int hl_npy_write(const char *path, const hl_ndarray *array) {
    const size_t data_bytes = array->count * array->type.bytes;
    char *file = hl_allocate(WRITTEN_DATA_AT + data_bytes, 1);
    char *at =
        file + sprintf(file, SIGNATURE "%c%c%c%c", 1, 0, WRITTEN_DATA_AT - WRITTEN_HEADER_AT, 0);
    at += sprintf(at, "{'descr': '<%c%zu', 'fortran_order': False, 'shape': (", array->type.kind,
                  array->type.bytes);
    for (size_t i = 0; i < array->dims.rank; i++)
        at += sprintf(at, "%" PRId64 ", ", array->dims.sizes[i]);
    at += sprintf(at, ")}");
    memset(at, ' ', (size_t)(file + WRITTEN_DATA_AT - at));
    file[WRITTEN_DATA_AT - 1] = '\n';
    memcpy(file + WRITTEN_DATA_AT, array->data, data_bytes);
    const int error = hl_write_file(path, file, WRITTEN_DATA_AT + data_bytes);
    free(file);
    return error == 0 ? HL_EXIT_OK
                      : hl_complain(HL_EXIT_FAILED, "cannot write %s: %s", path, strerror(error));
}
