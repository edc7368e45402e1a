// Bundles as files: which sections they have, and what is said of one that cannot be read.
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "src/base/files.h"
#include "src/bundle/container.h"
#include "src/bundle/portable.h"

#define TAG_POOL "POOL"
#define TAG_DECLINED "DECL"

// Each graph may work on all of the weights, but the time to load is the whole file's.
static void renew_allowance(hl_allowance *allowance, const hl_pool *pool) {
    const uint64_t indices = allowance->indices;
    *allowance = hl_allowance_for(pool->bytes);
    allowance->indices = indices;
}

// --- Writing ---

// A file is never written that would be refused, or that would compute something else.
static hl_status read_back(const hl_container *c, const hl_graph *graph, const hl_pool *pool,
                           hl_error *err) {
    if (c->file.failed)
        return hl_fail_memory(err);
    hl_reader r = {c->file.bytes.items + c->start, c->file.bytes.count - c->start, .err = err};
    hl_allowance allowance = hl_allowance_for(pool->bytes);
    hl_name name;
    hl_bundle *copy;
    hl_status status = hl_take_graph(&r, pool, &allowance, &name, &copy);
    for (size_t i = 0; status == HL_OK && i < graph->nodes.count; i++) {
        if (memcmp(&graph->nodes.items[i], &copy->graph->nodes.items[i],
                   offsetof(hl_node, alias)) != 0) {
            status = hl_fail(err, HL_INVALID, "a bundle holds only what the public builder makes");
            hl_blame(graph, graph->nodes.items[i].origin, err);
        }
    }
    hl_bundle_destroy(copy);
    return status;
}

// What goes into one file.
typedef struct batch {
    const hl_bundle *const *bundles;
    const char *const *names;
    size_t count;
    hl_bundle *tidy[HL_MOST_GRAPHS]; // Their portable copies.
    hl_pool pool;
} batch;

static hl_status check_names(const batch *b, hl_error *err) {
    if (b->count == 0 || b->count > HL_MOST_GRAPHS)
        return hl_fail(err, HL_INVALID, "a file holds 1 to %d graphs, not %zu", HL_MOST_GRAPHS,
                       b->count);
    for (size_t i = 0; i < b->count; i++) {
        if (!*b->names[i] || strlen(b->names[i]) > HL_LONGEST_NAME)
            return hl_fail(err, HL_INVALID, "graph %zu needs a name of 1 to %d bytes", i + 1,
                           HL_LONGEST_NAME);
        for (size_t j = 0; j < i; j++)
            if (strcmp(b->names[i], b->names[j]) == 0)
                return hl_fail(err, HL_INVALID, "two graphs have the name '%.200s'", b->names[i]);
    }
    return HL_OK;
}

static hl_status collect(batch *b, size_t *out_sections, hl_error *err) {
    size_t contexts = 0, lists = 0;
    for (size_t i = 0; i < b->count; i++) {
        HL_TRY(hl_bundle_copy_portable(b->bundles[i], &b->tidy[i], err));
        HL_TRY(hl_pool_collect(&b->pool, b->tidy[i]->graph, err));
        contexts += b->bundles[i]->contexts.count;
        lists += b->bundles[i]->declined.count > 0;
    }
    if (contexts > HL_MOST_CONTEXTS)
        return hl_fail(err, HL_INVALID, "a file may have %d contexts at most", HL_MOST_CONTEXTS);
    *out_sections = 1 + b->count + contexts + lists;
    hl_allowance allowance = hl_allowance_for(b->pool.bytes);
    for (size_t i = 0; i < b->count; i++) {
        renew_allowance(&allowance, &b->pool);
        HL_TRY(hl_check_portable(b->tidy[i]->graph, &allowance, err));
    }
    return HL_OK;
}

static hl_status put_sections(hl_container *c, batch *b, hl_error *err) {
    HL_TRY(collect(b, &c->section_count, err));
    hl_container_begin(c);
    hl_put_pool(&c->file, &b->pool);
    hl_container_end(c, TAG_POOL, true);
    for (size_t i = 0; i < b->count; i++) {
        const hl_contexts *contexts = &b->bundles[i]->contexts;
        hl_container_begin(c);
        hl_put_graph(&c->file, b->tidy[i], b->names[i], &b->pool);
        HL_TRY(read_back(c, b->tidy[i]->graph, &b->pool, err));
        hl_container_end(c, HL_GRAPH_TAG, true);
        for (size_t j = 0; j < contexts->count; j++) {
            hl_container_begin(c);
            hl_put_number(&c->file, i, 4); // The graph that it is for.
            hl_put_context(&c->file, contexts->items[j]);
            hl_container_end(c, HL_CONTEXT_TAG, false);
        }
        if (b->bundles[i]->declined.count > 0) {
            hl_container_begin(c);
            hl_put_number(&c->file, i, 4);
            hl_put_declined(&c->file, &b->bundles[i]->declined);
            hl_container_end(c, TAG_DECLINED, false);
        }
    }
    return hl_container_finish(c, err);
}

hl_status hl_bundle_encode_many(const hl_bundle *const *bundles, const char *const *names,
                                size_t count, void **out_data, size_t *out_bytes, hl_error *err) {
    *out_data = NULL;
    *out_bytes = 0;
    batch b = {.bundles = bundles, .names = names, .count = count};
    HL_TRY(check_names(&b, err));
    hl_container c = {0};
    const hl_status status = put_sections(&c, &b, err);
    hl_pool_release(&b.pool);
    for (size_t i = 0; i < count; i++)
        hl_bundle_destroy(b.tidy[i]);
    if (status != HL_OK) {
        free(c.file.bytes.items);
        return status;
    }
    *out_data = c.file.bytes.items;
    *out_bytes = c.file.bytes.count;
    return HL_OK;
}

hl_status hl_bundle_encode(const hl_bundle *bundle, void **out_data, size_t *out_bytes,
                           hl_error *err) {
    return hl_bundle_encode_many(&bundle, (const char *[]){"main"}, 1, out_data, out_bytes, err);
}

hl_status hl_bundle_save(const hl_bundle *bundle, const char *path, hl_error *err) {
    void *data;
    size_t bytes;
    HL_TRY(hl_bundle_encode(bundle, &data, &bytes, err));
    char target[PATH_MAX];
    const int error = hl_write_file(hl_follow_links(path, target), data, bytes);
    free(data);
    return error == 0 ? HL_OK
                      : hl_fail(err, HL_UNAVAILABLE, "cannot write the bundle %.500s: %s", path,
                                strerror(error));
}

// --- Reading ---

typedef struct contents {
    hl_pool pool;
    hl_allowance allowance;
    bool has_pool;
    HL_ARRAY(hl_name) graph_names;
    size_t context_count;
    const char *wanted; // The name of the graph to keep, or NULL for the first.
    hl_bundle *kept;    // Other graphs are checked, and then dropped.
    size_t kept_index;
} contents;

static hl_status take_pool(hl_reader *r, contents *c) {
    if (c->has_pool)
        return hl_fail(r->err, HL_INVALID, "it is a second pool of tensors");
    c->has_pool = true;
    HL_TRY(hl_take_pool(r, &c->pool));
    c->allowance = hl_allowance_for(c->pool.bytes);
    return HL_OK;
}

static hl_status take_graph(hl_reader *r, contents *c) {
    if (!c->has_pool)
        return hl_fail(r->err, HL_INVALID, "it is a graph that comes before the tensors");
    if (c->graph_names.count == HL_MOST_GRAPHS)
        return hl_fail(r->err, HL_INVALID, "it is past the limit of %d graphs", HL_MOST_GRAPHS);
    renew_allowance(&c->allowance, &c->pool);
    hl_name name;
    hl_bundle *bundle;
    const hl_status status = hl_take_graph(r, &c->pool, &c->allowance, &name, &bundle);
    if (status == HL_OK && !c->kept && (!c->wanted || strcmp(c->wanted, name.text) == 0)) {
        c->kept = bundle;
        c->kept_index = c->graph_names.count;
    } else {
        hl_bundle_destroy(bundle);
    }
    HL_TRY(status);
    for (size_t i = 0; i < c->graph_names.count; i++)
        if (strcmp(c->graph_names.items[i].text, name.text) == 0)
            return hl_fail(r->err, HL_INVALID, "two graphs have the name '%.200s'", name.text);
    return HL_PUSH(c->graph_names, &name) ? HL_OK : hl_fail_memory(r->err);
}

static hl_status take_context(hl_reader *r, contents *c) {
    const uint32_t graph = hl_take_u32(r);
    if (graph >= c->graph_names.count)
        return hl_fail(r->err, HL_INVALID, "it is a context for no graph that comes before it");
    if (c->context_count++ == HL_MOST_CONTEXTS)
        return hl_fail(r->err, HL_INVALID, "it is past the limit of %d contexts", HL_MOST_CONTEXTS);
    hl_context *context;
    hl_status status = hl_take_context(r, &context);
    if (status == HL_OK && c->kept && graph == c->kept_index) {
        if (HL_PUSH(c->kept->contexts, &context))
            return HL_OK;
        status = hl_fail_memory(r->err);
    }
    hl_context_destroy(context);
    // One that needs what this release does not know of is only one that does not fit.
    return status == HL_UNSUPPORTED ? HL_OK : status;
}

static hl_status take_declined(hl_reader *r, contents *c) {
    const uint32_t graph = hl_take_u32(r);
    if (graph >= c->graph_names.count)
        return hl_fail(r->err, HL_INVALID, "it lists nodes for no graph that comes before it");
    hl_declined_nodes others = {0};
    const hl_status status =
        hl_take_declined(r, c->kept && graph == c->kept_index ? &c->kept->declined : &others);
    hl_declined_release(&others);
    return status;
}

static hl_status take_section(const hl_section *section, contents *c, hl_error *err) {
    hl_reader r = {section->data, section->bytes, .err = err};
    if (memcmp(section->tag, TAG_POOL, HL_TAG_BYTES) == 0)
        return take_pool(&r, c);
    if (memcmp(section->tag, HL_GRAPH_TAG, HL_TAG_BYTES) == 0)
        return take_graph(&r, c);
    if (memcmp(section->tag, HL_CONTEXT_TAG, HL_TAG_BYTES) == 0)
        return take_context(&r, c);
    if (memcmp(section->tag, TAG_DECLINED, HL_TAG_BYTES) == 0)
        return take_declined(&r, c);
    return section->is_required ? hl_fail(err, HL_UNSUPPORTED, "it is required, and is unknown")
                                : HL_OK;
}

static hl_status take_sections(const hl_sections *sections, contents *c, hl_error *err) {
    for (size_t i = 0; i < sections->count; i++) {
        hl_error cause;
        const hl_status status = take_section(&sections->items[i], c, &cause);
        if (status == HL_UNSUPPORTED)
            return hl_fail(err, status,
                           "the bundle is newer than hexlift " HL_VERSION ": section %zu: %.800s; "
                           "upgrade hexlift, or compile the model with this release",
                           i + 1, cause.message);
        if (status == HL_INVALID)
            return hl_fail(err, status, "the bundle is not valid: section %zu: %.800s; " HL_REMAKE,
                           i + 1, cause.message);
        if (status != HL_OK)
            return hl_fail(err, status, "%s", cause.message);
    }
    if (c->graph_names.count == 0)
        return hl_fail(err, HL_INVALID, "the bundle is not valid: it has no graph; " HL_REMAKE);
    return c->kept
               ? HL_OK
               : hl_fail(err, HL_INVALID,
                         "the bundle has no graph named '%.200s'; check the name, or " HL_REMAKE,
                         c->wanted);
}

hl_status hl_bundle_decode_named(const void *data, size_t bytes, const char *name,
                                 hl_bundle **out_bundle, hl_error *err) {
    hl_sections sections = {0};
    contents c = {.wanted = name};
    hl_status status = hl_container_open(data, bytes, &sections, err);
    if (status == HL_OK)
        status = take_sections(&sections, &c, err);
    *out_bundle = status == HL_OK ? c.kept : NULL;
    if (status != HL_OK)
        hl_bundle_destroy(c.kept);
    hl_pool_release(&c.pool);
    free(c.graph_names.items);
    free(sections.items);
    return status;
}

hl_status hl_bundle_decode(const void *data, size_t bytes, hl_bundle **out_bundle, hl_error *err) {
    return hl_bundle_decode_named(data, bytes, NULL, out_bundle, err);
}

// The header comes first, so that a large file of another kind is not read.
static hl_status load_from(int fd, hl_bundle **out_bundle, hl_error *err) {
    struct stat info;
    uint8_t header[HL_HEADER_BYTES] = {0};
    if (fstat(fd, &info) == 0 && !S_ISREG(info.st_mode))
        return hl_fail(err, HL_INVALID, "this is a %s; name a bundle's file",
                       S_ISDIR(info.st_mode) ? "folder" : "pipe or a device");
    const off_t bytes = lseek(fd, 0, SEEK_END);
    if (bytes < 0 || pread(fd, header, sizeof header, 0) < 0)
        return hl_fail(err, HL_UNAVAILABLE, "cannot read the bundle: %s", strerror(errno));
    HL_TRY(hl_container_check_header(header, (uint64_t)bytes, err));
    uint8_t *data = (uint64_t)bytes < SIZE_MAX ? hl_zeroed((size_t)bytes, 1) : NULL;
    if (!data)
        return hl_fail_memory(err);
    size_t at = 0;
    ssize_t done = 1;
    while (at < (size_t)bytes && (done > 0 || (done < 0 && errno == EINTR))) {
        done = pread(fd, data + at, (size_t)bytes - at, (off_t)at);
        at += done > 0 ? (size_t)done : 0;
    }
    const hl_status status =
        done < 0 ? hl_fail(err, HL_UNAVAILABLE, "cannot read the bundle: %s", strerror(errno))
                 : hl_bundle_decode(data, at, out_bundle, err);
    free(data);
    return status;
}

hl_status hl_bundle_load(const char *path, hl_bundle **out_bundle, hl_error *err) {
    *out_bundle = NULL;
    const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); // A pipe would wait for a writer.
    const hl_status status =
        fd < 0 ? hl_fail(err, HL_UNAVAILABLE, "cannot read the bundle: %s", strerror(errno))
               : load_from(fd, out_bundle, err);
    if (fd >= 0)
        close(fd);
    if (status != HL_OK)
        hl_error_prefix(err, "%.200s", path);
    return status;
}
