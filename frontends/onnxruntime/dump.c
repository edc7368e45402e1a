#include "frontends/onnxruntime/dump.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LONGEST_NAME = 120, NPY_HEADER_BYTES = 256 };

static hl_status cannot_write(const char *path, int error, hl_error *err) {
    return fe_error(err, HL_UNAVAILABLE,
                    "cannot write tensors to %.500s: %s; set the option dump_dir to a folder that "
                    "this user can write",
                    path, strerror(error));
}

hl_status ox_dump_prepare(const char *folder, hl_error *err) {
    char path[PATH_MAX];
    if (!*folder)
        return HL_OK;
    if (snprintf(path, sizeof path, "%s/", folder) >= (int)sizeof path)
        return cannot_write(folder, ENAMETOOLONG, err);
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        if (mkdir(path, 0777) != 0 && errno != EEXIST)
            return cannot_write(folder, errno, err);
        *slash = '/';
    }
    return access(path, W_OK | X_OK) == 0 ? HL_OK : cannot_write(folder, errno, err);
}

bool ox_shows_layers(const ox_session *session) {
    return session->observer.layer || *hl_options_get(session->options, "dump_dir");
}

static float from_half(uint16_t bits) {
    const int exponent = bits >> 10 & 31, fraction = bits & 1023;
    const float size = exponent == 31  ? (fraction ? NAN : INFINITY)
                       : exponent == 0 ? ldexpf((float)fraction, -24)
                                       : ldexpf((float)(fraction + 1024), exponent - 25);
    return bits >> 15 ? -size : size;
}

static float element_at(hl_type type, const void *data, size_t i) {
    switch (type) {
    case HL_F16:
        return from_half(((const uint16_t *)data)[i]);
    case HL_U8:
        return ((const uint8_t *)data)[i];
    case HL_I8:
        return ((const int8_t *)data)[i];
    case HL_U16:
        return ((const uint16_t *)data)[i];
    case HL_I16:
        return ((const int16_t *)data)[i];
    case HL_I32:
        return (float)((const int32_t *)data)[i];
    case HL_I64:
        return (float)((const int64_t *)data)[i];
    default:
        return ((const float *)data)[i];
    }
}

static bool write_npy(FILE *file, const fe_tensor *shape, hl_type type, const void *data) {
    static const char *const codes[] = {[HL_F32] = "<f4", [HL_F16] = "<f2", [HL_I32] = "<i4",
                                        [HL_I64] = "<i8", [HL_U8] = "|u1",  [HL_I8] = "|i1",
                                        [HL_U16] = "<u2", [HL_I16] = "<i2"};
    static const uint8_t magic[] = {0x93, 'N', 'U', 'M', 'P', 'Y', 1, 0, NPY_HEADER_BYTES - 10, 0};
    fwrite(magic, 1, sizeof magic, file);
    int length = fprintf(file, "{'descr': '%s', 'fortran_order': False, 'shape': (", codes[type]);
    for (int axis = 0; axis < shape->rank; axis++)
        length += fprintf(file, "%" PRId64 ",", shape->dims[axis]);
    fprintf(file, "%-*s\n", NPY_HEADER_BYTES - (int)sizeof magic - length - 1, ")}");
    fwrite(data, ox_type_bytes(type), (size_t)fe_count(shape), file);
    return !ferror(file);
}

// The file appears whole or not at all.
static hl_status dump(const char *folder, size_t number, const char *name, const fe_tensor *shape,
                      hl_type type, const void *data, hl_error *err) {
    static const char safe[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-";
    char stem[LONGEST_NAME + 1] = {0}, path[PATH_MAX], temporary[PATH_MAX];
    for (size_t i = 0; i < LONGEST_NAME && name[i]; i++)
        stem[i] = (char)(strchr(safe, name[i]) ? name[i] : '_');
    if (snprintf(path, sizeof path, "%s/%05zu_%s.npy", folder, number, stem) >= (int)sizeof path ||
        snprintf(temporary, sizeof temporary, "%s.%d", path, gettid()) >= (int)sizeof temporary)
        return cannot_write(folder, ENAMETOOLONG, err);
    FILE *file = fopen(temporary, "wbe");
    if (!file)
        return cannot_write(path, errno, err);
    const bool written = write_npy(file, shape, type, data);
    if (fclose(file) == 0 && written && rename(temporary, path) == 0)
        return HL_OK;
    const int error = errno;
    unlink(temporary);
    return cannot_write(path, error, err);
}

hl_status ox_show_layer(const ox_session *session, size_t number, hl_onnx_layer layer,
                        const fe_tensor *shape, const void *data, hl_error *err) {
    const bool quantized = shape->scale != 0;
    layer.rank = (uint32_t)shape->rank;
    layer.dims = shape->dims;
    layer.count = (size_t)fe_count(shape);
    float *floats = calloc(layer.count + 1, sizeof *floats);
    if (!floats)
        return fe_no_memory(err);
    for (size_t i = 0; i < layer.count; i++)
        floats[i] = (element_at(shape->type, data, i) - (float)shape->zero) *
                    (quantized ? shape->scale : 1);
    layer.data = floats;
    if (session->observer.layer)
        session->observer.layer(session->observer.context, &layer);
    const char *folder = hl_options_get(session->options, "dump_dir");
    const hl_status status =
        !*folder ? HL_OK
                 : dump(folder, number, layer.name, shape, quantized ? HL_F32 : shape->type,
                        quantized ? floats : data, err);
    free(floats);
    return status;
}
