#include "cli/compare/layers.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cli/formats/ndarray.h"

typedef struct entry {
    char *name, *node, *op; // The last two are NULL until it is measured.
    float *expected;        // Between the reference's run and the model's.
    size_t count;
    hl_dims dims; // Without the axes of size 1.
    bool paired;
    double signal, noise;
} entry;

struct hl_layers {
    json_t *by_name; // Indices of `entries`.
    json_t *order;   // Indices of those that were measured.
    entry *entries;
    size_t count, capacity;
    bool rewritten;
};

hl_layers *hl_layers_create(bool rewritten) {
    hl_layers *layers = hl_allocate(1, sizeof *layers);
    *layers = (hl_layers){.by_name = json_object(), .order = json_array(), .rewritten = rewritten};
    return layers;
}

void hl_layers_destroy(hl_layers *layers) {
    if (!layers)
        return;
    for (size_t i = 0; i < layers->count; i++) {
        free(layers->entries[i].name);
        free(layers->entries[i].node);
        free(layers->entries[i].op);
        free(layers->entries[i].expected);
    }
    free(layers->entries);
    json_decref(layers->by_name);
    json_decref(layers->order);
    free(layers);
}

static entry *find_or_add(hl_layers *layers, const char *name) {
    const json_t *index = json_object_get(layers->by_name, name);
    if (index)
        return &layers->entries[json_integer_value(index)];
    if (layers->count == layers->capacity) {
        layers->capacity = 2 * layers->capacity + 64;
        layers->entries = hl_reallocate(layers->entries, layers->capacity, sizeof(entry));
    }
    json_object_set_new_nocheck(layers->by_name, name, json_integer((json_int_t)layers->count));
    layers->entries[layers->count] = (entry){.name = hl_format("%s", name)};
    return &layers->entries[layers->count++];
}

static hl_dims long_axes(const hl_onnx_layer *layer) {
    hl_dims dims = {0};
    for (uint32_t i = 0; i < layer->rank && dims.rank < HL_MAX_RANK; i++)
        if (layer->dims[i] != 1)
            dims.sizes[dims.rank++] = layer->dims[i];
    return dims;
}

void hl_layers_expect(hl_layers *layers, const hl_onnx_layer *reference) {
    entry *e = find_or_add(layers, reference->name);
    e->count = reference->count;
    e->dims = long_axes(reference);
    e->expected = hl_reallocate(e->expected, e->count, sizeof(float));
    if (e->count > 0)
        memcpy(e->expected, reference->data, e->count * sizeof(float));
}

// The quantiser makes a mask's huge negative number about -10000, which hides a score as well.
static bool is_clamped_mask(double want, double got) {
    return want < -60000 && got > -30000 && got < -5000;
}

static void accumulate(entry *e, const float *data, bool rewritten) {
    for (size_t i = 0; i < e->count; i++) {
        const double want = e->expected[i], got = data[i];
        if (rewritten && is_clamped_mask(want, got))
            continue;
        if (isfinite(want) && isfinite(got)) {
            e->signal += want * want;
            e->noise += (got - want) * (got - want);
        } else if (want != got && !(isnan(want) && isnan(got))) {
            e->noise = INFINITY;
        }
    }
    e->paired = true;
}

void hl_layers_measure(hl_layers *layers, const hl_onnx_layer *layer) {
    entry *e = find_or_add(layers, layer->name);
    if (!e->node) {
        e->node = hl_format("%s", layer->node);
        e->op = hl_format("%s", layer->op);
        json_array_append_new(layers->order, json_integer(e - layers->entries));
    }
    const hl_dims dims = long_axes(layer);
    if (e->expected && e->count == layer->count &&
        (!layers->rewritten || hl_dims_match(&e->dims, &dims)))
        accumulate(e, layer->data, layers->rewritten);
    free(e->expected);
    e->expected = NULL;
}

size_t hl_layers_count(const hl_layers *layers) {
    return json_array_size(layers->order);
}

hl_layer_result hl_layers_at(const hl_layers *layers, size_t index) {
    const entry *e = &layers->entries[json_integer_value(json_array_get(layers->order, index))];
    const double sqnr = e->noise == 0 ? INFINITY : 10 * log10(e->signal / e->noise);
    return (hl_layer_result){e->name, e->node, e->op, e->paired, sqnr};
}
