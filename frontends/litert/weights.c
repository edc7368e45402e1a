#include "frontends/litert/weights.h"

#include <stdlib.h>
#include <string.h>

// Smaller ones, such as lists of sizes, would make one family of all partitions.
enum { LARGE_BYTES = 4096 };

// --- Weights that one partition widens and a later one uses ---

static const lr_value *latest_output(const lr_model *models, size_t count, const lr_value *input) {
    for (size_t m = count; m-- > 0;)
        for (size_t i = 0; i < models[m].output_count; i++)
            if (models[m].outputs[i]->index == input->index &&
                strcmp(models[m].outputs[i]->name, input->name) == 0)
                return models[m].outputs[i];
    return NULL;
}

// Whether it could be mistaken for a tensor of another subgraph.
static bool is_ambiguous(const lr_value *input, const lr_given *given) {
    for (; given; given = given->next)
        if (given->index == input->index && strcmp(given->name, input->name) == 0)
            return true;
    return !*input->name;
}

// Lets the later one take them as the constants that they are.
static void follow_widened(lr_model *models, size_t count, const lr_given *given) {
    for (size_t m = 1; m < count; m++) {
        for (size_t i = 0; i < models[m].input_count; i++) {
            lr_value *input = models[m].inputs[i];
            const lr_value *output = latest_output(models, m, input);
            if (output && output->widens && !is_ambiguous(input, given))
                input->widens = output->widens;
        }
    }
}

// --- Weights that lie in one buffer of the file ---

typedef struct use {
    const void *data;
    size_t model;
    lr_value *value; // The weights, or what widens them.
} use;

static int by_data(const void *a, const void *b) {
    const uintptr_t x = (uintptr_t)((const use *)a)->data, y = (uintptr_t)((const use *)b)->data;
    return (x > y) - (x < y);
}

// With no `uses`, it only counts them.
static size_t list_uses(lr_model *models, size_t count, use *uses) {
    size_t found = 0;
    for (size_t m = 0; m < count; m++) {
        for (lr_value *value = models[m].latest; value; value = value->earlier) {
            const lr_value *weights = value->widens ? value->widens : value;
            if (weights->bytes >= LARGE_BYTES && uses)
                uses[found] = (use){weights->data, m, value};
            found += weights->bytes >= LARGE_BYTES;
        }
    }
    return found;
}

static bool have_same_copies(const lr_value *a, const lr_value *b) {
    return a->data == b->data && a->element == b->element && a->rank == b->rank &&
           memcmp(a->dims, b->dims, sizeof a->dims) == 0 && a->block == b->block &&
           (a->scales ? a->scales->data : NULL) == (b->scales ? b->scales->data : NULL);
}

static void join(size_t *families, size_t count, size_t a, size_t b) {
    const size_t first = a < b ? a : b, other = a < b ? b : a;
    for (size_t m = other; first != other && m < count; m++)
        if (families[m] == other)
            families[m] = first;
}

hl_status lr_share_weights(lr_model *models, size_t count, const lr_given *given,
                           size_t *out_families, hl_error *err) {
    follow_widened(models, count, given);
    for (size_t m = 0; m < count; m++)
        out_families[m] = m;
    const size_t use_count = list_uses(models, count, NULL);
    use *uses = calloc(use_count + 1, sizeof *uses);
    if (!uses)
        return fe_no_memory(err);
    list_uses(models, count, uses);
    qsort(uses, use_count, sizeof *uses, by_data);
    for (const use *u = uses + 1; u < uses + use_count; u++) {
        const use *previous = u - 1;
        if (u->data != previous->data)
            continue;
        join(out_families, count, out_families[u->model], out_families[previous->model]);
        if (have_same_copies(u->value, previous->value))
            u->value->copies = previous->value->copies;
    }
    free(uses);
    return HL_OK;
}
