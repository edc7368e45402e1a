#include "frontends/onnxruntime/dump.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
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

// The builder folds a cast of a constant, and so converts any type.
static hl_status to_floats(const fe_tensor *x, const void *data, float *floats, hl_error *err) {
    const hl_shape flat = {x->type, 1, {fe_count(x)}};
    hl_graph *graph;
    hl_status status = hl_graph_create(&graph, err);
    if (status != HL_OK)
        return status;
    const hl_value all = hl_graph_cast(graph, hl_graph_constant(graph, &flat, data), HL_F32);
    const float *numbers = hl_graph_read(graph, all);
    for (int64_t i = 0; numbers && i < flat.dims[0]; i++)
        floats[i] = (numbers[i] - (float)x->zero) * (x->scale != 0 ? x->scale : 1);
    status = hl_graph_status(graph, err);
    hl_graph_destroy(graph);
    return status;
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
    hl_status status = layer.count > 0 ? to_floats(shape, data, floats, err) : HL_OK;
    layer.data = floats;
    if (status == HL_OK && session->observer.layer)
        session->observer.layer(session->observer.context, &layer);
    const char *folder = hl_options_get(session->options, "dump_dir");
    if (status == HL_OK && *folder)
        status = dump(folder, number, layer.name, shape, quantized ? HL_F32 : shape->type,
                      quantized ? floats : data, err);
    free(floats);
    return status;
}
