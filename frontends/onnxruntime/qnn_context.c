#include "frontends/onnxruntime/qnn_context.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "hexlift/onnx.h"
#include "src/formats/qnn_targets.h"

// Gives the attribute's size, or 0 if there is none. `out` is written only if it has room.
static size_t read_attribute(const OrtNode *node, const char *name, OrtOpAttrType type, void *out,
                             size_t room) {
    const OrtOpAttr *attribute = NULL;
    size_t bytes = 0;
    ort->ReleaseStatus(ort->Node_GetAttributeByName(node, name, &attribute));
    if (attribute)
        ort->ReleaseStatus(ort->ReadOpAttr(attribute, type, out, room, &bytes));
    return bytes;
}

static int64_t read_number(const OrtNode *node, const char *name, int64_t otherwise) {
    read_attribute(node, name, ORT_OP_ATTR_INT, &otherwise, sizeof otherwise);
    return otherwise;
}

// Ends it with a NUL, and gives NULL if there is no memory.
static char *read_text(fe_arena *arena, const OrtNode *node, const char *name, size_t *out_bytes) {
    *out_bytes = read_attribute(node, name, ORT_OP_ATTR_STRING, NULL, 0);
    char *text = fe_arena_take(arena, *out_bytes + 1, 1);
    if (text && *out_bytes > 0)
        read_attribute(node, name, ORT_OP_ATTR_STRING, text, *out_bytes);
    return text;
}

const OrtNode *ox_only_node(const OrtGraph *graph) {
    size_t count = 0;
    const OrtNode *node = NULL;
    ort->ReleaseStatus(ort->Graph_GetNumNodes(graph, &count));
    if (count == 1)
        ort->ReleaseStatus(ort->Graph_GetNodes(graph, &node, 1));
    return node;
}

bool ox_is_context_of(const OrtNode *node, const char *provider) {
    const char *op = "", *domain = "";
    ort->ReleaseStatus(ort->Node_GetOperatorType(node, &op));
    ort->ReleaseStatus(ort->Node_GetDomain(node, &domain));
    if (strcmp(op, "EPContext") != 0 || strcmp(domain, "com.microsoft") != 0)
        return false;
    char source[32] = "";
    read_attribute(node, "source", ORT_OP_ATTR_STRING, source, sizeof source - 1);
    return strcasecmp(source, provider) == 0;
}

bool ox_is_qnn_context(const OrtNode *node) {
    return ox_is_context_of(node, "QNN") || ox_is_context_of(node, "QNNExecutionProvider");
}

bool ox_is_precompiled(const OrtNode *node) {
    return ox_is_qnn_context(node) || ox_is_context_of(node, HL_ONNX_PROVIDER);
}

bool ox_is_main_context(const OrtNode *node) {
    return read_number(node, "main_context", 1) == 1;
}

// --- What the context needs ---

static hl_status read_targets(fe_arena *arena, const OrtGraph *graph, const char *source,
                              hl_precompiled *out, hl_error *err) {
    hl_precompiled_target *targets = fe_arena_take(arena, HL_MOST_QNN_TARGETS, sizeof *targets);
    if (!targets)
        return fe_no_memory(err);
    OrtAllocator *allocator;
    OrtModelMetadata *metadata;
    OX_TRY_ORT(ort->GetAllocatorWithDefaultOptions(&allocator), err);
    OX_TRY_ORT(ort->Graph_GetModelMetadata(graph, &metadata), err);
    const char *const providers[] = {source, "QNNExecutionProvider"};
    OrtStatus *status = NULL;
    char key[64], *text = NULL;
    for (size_t i = 0; !status && !text && i < FE_COUNT(providers); i++) {
        snprintf(key, sizeof key, HL_COMPATIBILITY_KEY "%s", providers[i]);
        status = ort->ModelMetadataLookupCustomMetadataMap(metadata, allocator, key, &text);
    }
    ort->ReleaseModelMetadata(metadata);
    out->targets = targets;
    if (text) {
        out->target_count = hl_parse_qnn_targets(text, targets);
        allocator->Free(allocator, text);
    }
    return ox_from_ort(status, err);
}

hl_status ox_read_context_needs(fe_arena *arena, const OrtGraph *graph, const OrtNode *node,
                                hl_precompiled *out, hl_error *err) {
    size_t bytes;
    const char *source = read_text(arena, node, "source", &bytes);
    out->qnn_version = read_text(arena, node, "ep_sdk_version", &bytes);
    out->is_multi_soc = read_number(node, "is_multi_soc_ep_context", 0) != 0;
    return source && out->qnn_version ? read_targets(arena, graph, source, out, err)
                                      : fe_no_memory(err);
}

// --- Where it is ---

// The length of a path's folder, with its last slash.
static int folder_length(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? (int)(slash + 1 - path) : 0;
}

static bool climbs(const char *name) {
    for (const char *part = name; *part; part += strcspn(part, "/"), part += strspn(part, "/"))
        if (strncmp(part, "..", 2) == 0 && strchr("/", part[2]))
            return true;
    return *name == '/';
}

// Links may lead only into the model's folder, or into the one that the model itself is a link to,
// as in Hugging Face's cache.
static bool is_beside(const char *real, const char *model) {
    char folder[PATH_MAX], allowed[PATH_MAX];
    snprintf(folder, sizeof folder, "%.*s.", folder_length(model), model);
    if (realpath(folder, allowed)) {
        const size_t length = strcmp(allowed, "/") == 0 ? 0 : strlen(allowed);
        if (strncmp(real, allowed, length) == 0 && real[length] == '/')
            return true;
    }
    return realpath(model, allowed) && strncmp(real, allowed, (size_t)folder_length(allowed)) == 0;
}

static hl_status find_file(const char *model, const char *name, char out_real[PATH_MAX],
                           hl_error *err) {
    if (!*model)
        return fe_error(err, HL_INVALID,
                        "its context is the file '%.200s', but a model that is loaded from bytes "
                        "has no folder; set the session option ep.context_file_path to the "
                        "model's path, or load it from there",
                        name);
    char path[PATH_MAX + 1]; // So that a path that is cut short is still too long.
    snprintf(path, sizeof path, "%.*s%s", folder_length(model), model, name);
    if (!climbs(name) && !realpath(path, out_real))
        return fe_error(err, HL_INVALID,
                        "cannot read its context %.500s: %s; keep that file beside the model", path,
                        strerror(errno));
    if (climbs(name) || !is_beside(out_real, model))
        return fe_error(err, HL_INVALID,
                        "its context '%.200s' is outside the model's folder; put the file itself "
                        "in that folder, and name it by a relative path",
                        name);
    return HL_OK;
}

hl_status ox_read_context(fe_arena *arena, const OrtGraph *graph, const OrtNode *node,
                          const char *other_path, hl_precompiled *out, hl_error *err) {
    size_t bytes;
    const char *text = read_text(arena, node, "ep_cache_context", &bytes), *model;
    char *real = fe_arena_take(arena, PATH_MAX, 1);
    if (!text || !real)
        return fe_no_memory(err);
    out->spill_fill_bytes = (uint64_t)fe_max(read_number(node, "max_size", 0), 0);
    if (bytes == 0 || read_number(node, "embed_mode", 1) != 0) {
        out->context = text;
        out->context_bytes = bytes;
        return HL_OK;
    }
    if (strlen(text) != bytes)
        return fe_error(err, HL_INVALID,
                        "embed_mode is 0, but ep_cache_context is not a file's name; compile the "
                        "model again");
    OX_TRY_ORT(ort->Graph_GetModelPath(graph, &model), err);
    out->context_path = real;
    return find_file(*model ? model : other_path, text, real, err);
}

bool ox_context_mentions_graph(const hl_precompiled *graph) {
    const size_t length = strlen(graph->name) + 1;
    if (!graph->context_path)
        return memmem(graph->context, graph->context_bytes, graph->name, length) != NULL;
    const int fd = open(graph->context_path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return false;
    struct stat info;
    const size_t bytes = fstat(fd, &info) == 0 ? (size_t)info.st_size : 0;
    void *data = bytes > 0 ? mmap(NULL, bytes, PROT_READ, MAP_PRIVATE, fd, 0) : MAP_FAILED;
    close(fd);
    if (data == MAP_FAILED)
        return false;
    const bool found = memmem(data, bytes, graph->name, length) != NULL;
    munmap(data, bytes);
    return found;
}
