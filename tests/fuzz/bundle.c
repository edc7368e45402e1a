// A libFuzzer target for the reader of bundles. A file that loads must also be written again, to
// the same bytes each time, and if it is small, be computed and rewritten with no fault.
#include <stdio.h>
#include <stdlib.h>

#include "src/bundle/bundle.h"
#include "src/bundle/checksum.h"
#include "src/bundle/container.h"
#include "src/rewrite/rewrite.h"

enum { MOST_STEPS = 1 << 16, MOST_PORT_BYTES = 1 << 16 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes);

static hl_error err;

static void require(bool condition, const char *what) {
    if (condition)
        return;
    fprintf(stderr, "%s: %s\n", what, err.message);
    abort();
}

static void *allocate(size_t count, size_t item_bytes) {
    void *memory = hl_zeroed(count, item_bytes);
    require(memory, "no memory");
    return memory;
}

static void put_checksum(uint8_t *field, const uint8_t *data, size_t bytes) {
    memcpy(field, &(uint32_t){hl_crc32(data, bytes)}, sizeof(uint32_t));
}

// Repairs the file's size and checksums, and gives its last section whatever is left, so that a
// mutation reaches what it changed.
static void seal(uint8_t *file, uint64_t bytes) {
    uint32_t count;
    memcpy(&count, file + 12, sizeof count);
    const uint64_t directory_bytes = (uint64_t)count * HL_ENTRY_BYTES;
    if (directory_bytes > bytes - HL_HEADER_BYTES)
        return;
    uint64_t at = HL_HEADER_BYTES + directory_bytes, size;
    for (uint8_t *entry = file + HL_HEADER_BYTES; count-- > 0; entry += HL_ENTRY_BYTES) {
        at = hl_round_up(at, HL_FILE_ALIGNMENT);
        memcpy(&size, entry + 8, sizeof size);
        size = count > 0 ? size : bytes - at;
        if (!hl_range_fits(at, size, bytes))
            break;
        memcpy(entry + 8, &size, sizeof size);
        put_checksum(entry + 16, file + at, size);
        at += size;
    }
    memcpy(file + 16, &bytes, sizeof bytes);
    put_checksum(file + 24, file + HL_HEADER_BYTES, directory_bytes);
    put_checksum(file + 28, file, 28);
}

static void write_twice(const hl_bundle *bundle) {
    void *first, *second;
    size_t first_bytes, second_bytes;
    hl_bundle *again;
    // Dropping unused weights also lowers what a file may compute from them.
    if (hl_bundle_encode(bundle, &first, &first_bytes, &err) != HL_OK) {
        require(strstr(err.message, "past a bundle's limit"), "it cannot be written");
        return;
    }
    require(hl_bundle_decode(first, first_bytes, &again, &err) == HL_OK, "it cannot be read again");
    require(hl_bundle_encode(again, &second, &second_bytes, &err) == HL_OK &&
                first_bytes == second_bytes && memcmp(first, second, first_bytes) == 0,
            "it changes when it is written again");
    hl_bundle_destroy(again);
    free(first);
    free(second);
}

static bool is_small(const hl_bundle *bundle) {
    uint64_t left = MOST_STEPS;
    for (size_t i = 0; i < bundle->graph->nodes.count; i++) {
        const uint64_t steps = hl_node_steps(bundle->graph, &bundle->graph->nodes.items[i]);
        if (steps > left)
            return false;
        left -= steps;
    }
    return bundle->memory_bytes <= MOST_PORT_BYTES;
}

// An index that is out of range ends it, which is no fault.
static void evaluate(const hl_bundle *bundle) {
    const hl_graph *graph = bundle->graph;
    uint8_t *memory = allocate(bundle->memory_bytes, 1);
    void **values = (void **)allocate(graph->nodes.count, sizeof *values);
    hl_status status = HL_OK;
    for (size_t i = 0; status == HL_OK && i < graph->nodes.count; i++) {
        const hl_node *node = &graph->nodes.items[i];
        const void *x[HL_MAX_INPUTS] = {NULL};
        for (int j = 0; j < HL_MAX_INPUTS && node->inputs[j] != HL_NO_VALUE; j++)
            x[j] = values[node->inputs[j]];
        values[i] = allocate(hl_shape_bytes(&node->shape), 1);
        const uint64_t offset = hl_is_access(node) ? graph->accesses.items[node->access].offset : 0;
        status = hl_node_evaluate(graph, node, x, values[i], memory + offset, NULL);
    }
    for (size_t i = 0; i < graph->nodes.count; i++)
        free(values[i]);
    free((void *)values);
    free(memory);
}

static void rewrite(hl_graph *graph) {
    if (hl_graph_find_aliases(graph, &err) == HL_OK && hl_rewrite(graph, &err) != HL_OK)
        require(!strstr(err.message, "a fault in hexlift"), "a rewrite fails");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes) {
    hl_bundle *bundle;
    hl_bundle_decode(data, bytes, &bundle, NULL);
    hl_bundle_destroy(bundle);
    if (bytes < HL_HEADER_BYTES)
        return 0;
    uint8_t *file = memcpy(allocate(bytes, 1), data, bytes);
    seal(file, bytes);
    *err.message = '\0';
    const hl_status status = hl_bundle_decode(file, bytes, &bundle, &err);
    free(file);
    require((status == HL_OK) == (bundle != NULL) && (bundle || *err.message), "no cause is given");
    if (bundle)
        write_twice(bundle);
    if (bundle && is_small(bundle)) {
        evaluate(bundle);
        rewrite(bundle->graph);
    }
    hl_bundle_destroy(bundle);
    return 0;
}
