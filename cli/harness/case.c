// The list of ops, and what their builders share.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "cli/harness/family.h"

static const hl_case_op *const families[] = {
    hl_move_family,    hl_copy_family,  hl_quantized_family, hl_elementwise_family,
    hl_rows_family,    hl_lines_family, hl_products_family,  hl_attention_family,
    hl_experts_family, hl_conv_family,  hl_image_family,     hl_recurrent_family,
};

const hl_case_op *hl_case_op_at(size_t index) {
    for (size_t i = 0; i < HL_COUNT_OF(families); i++)
        for (const hl_case_op *op = families[i]; op->name; op++)
            if (index-- == 0)
                return op;
    return NULL;
}

const hl_case_op *hl_case_op_named(const char *name) {
    size_t i = 0;
    while (hl_case_op_at(i) && strcasecmp(hl_case_op_at(i)->name, name) != 0)
        i++;
    return hl_case_op_at(i);
}

bool hl_case_sample(const hl_case_op *op, size_t index, hl_case *out_case) {
    for (const hl_case *sample = op->samples; sample && sample->rows > 0; sample++) {
        if (index-- == 0) {
            *out_case = *sample;
            out_case->op = op;
            return true;
        }
    }
    return false;
}

hl_case_name hl_case_describe(const hl_case *c) {
    static const char *const data[HL_DATA_COUNT] = {"", " full-scale", " extreme", " poisoned"};
    char sizes[256] = "";
    if (c->columns > 0)
        snprintf(sizes, sizeof sizes, "x%lld, %lld heads", (long long)c->columns,
                 (long long)c->heads);
    for (size_t i = 0; i < HL_CASE_PARAMS && c->op->params[i]; i++) {
        const size_t used = strlen(sizes);
        snprintf(sizes + used, sizeof sizes - used, ", %s %d", c->op->params[i], c->params[i]);
    }
    hl_case_name name;
    snprintf(name.text, sizeof name.text, "%s %s %lldx%lld%s%s%s%s%s", c->op->name,
             hl_type_name(c->type), (long long)c->rows, (long long)c->length, sizes,
             c->flags & HL_CASE_EXTRA ? " extra" : "", c->flags & HL_CASE_OTHER ? " other" : "",
             c->flags & HL_CASE_UNALIGNED ? " unaligned" : "", data[c->data]);
    return name;
}

hl_value hl_case_numbers(hl_layout *l, hl_shape shape, float range) {
    const hl_memory memory = hl_layout_numbers(l, &shape, false, range);
    return hl_graph_load(l->graph, &memory);
}

hl_value hl_case_integers(hl_layout *l, hl_shape shape, int64_t least, int64_t most) {
    const hl_memory memory = hl_layout_integers(l, &shape, least, most);
    return hl_graph_load(l->graph, &memory);
}

hl_value hl_case_operand(hl_layout *l, float range) {
    return hl_case_numbers(l, hl_matrices(l->c->type, 1, l->c->rows, l->c->length), range);
}

// The numbers are laid out in a buffer of their own: once to learn its size, and once to fill it.
hl_value hl_case_constant(hl_layout *l, hl_shape shape, float range) {
    hl_layout own = {.c = l->c,
                     .random = l->random,
                     .operands = l->operands++,
                     .poisoned_operand = l->poisoned_operand};
    hl_layout sized = own;
    hl_layout_reserve(&sized, &shape, false);
    own.image = malloc(sized.bytes);
    if (!own.image)
        return HL_NO_VALUE;
    const hl_memory memory = hl_layout_numbers(&own, &shape, false, range);
    const hl_value constant = hl_graph_constant(l->graph, &shape, own.image + memory.offset);
    free(own.image);
    l->random = own.random;
    return constant;
}

hl_value hl_case_mask(hl_layout *l, hl_type type, int64_t keys) {
    if (!(l->c->flags & HL_CASE_EXTRA))
        return HL_NO_VALUE;
    const hl_shape s = hl_matrices(type, 1, l->c->rows, keys);
    const hl_memory memory = hl_layout_reserve(l, &s, false);
    for (int64_t i = 0; i < l->c->rows * keys; i++) {
        const uint32_t pick =
            l->c->flags & HL_CASE_OTHER && i % keys > 0 ? hl_random(&l->random) % 8 : 0;
        const bool hidden = pick == 7 || (i % keys > 0 && keys - i % keys < l->c->rows - i / keys);
        hl_layout_put(l, &memory, i, hidden ? -INFINITY : -0.5f * (float)pick);
    }
    return hl_graph_load(l->graph, &memory);
}

void hl_case_build(hl_layout *l) {
    const hl_case_op *op = l->c->op;
    l->poisoned_operand =
        (int)(hl_random(&l->random) % (uint32_t)(op->poisonable > 0 ? op->poisonable : 1));
    const hl_value y = op->build(l);
    if (y == HL_NO_VALUE)
        return;
    l->output = hl_layout_reserve(l, hl_graph_shape(l->graph, y), false);
    hl_graph_store(l->graph, &l->output, y);
}

bool hl_case_accepted(const hl_case *c, const char *route) {
    hl_layout layout = {.c = c};
    if (hl_graph_create(&layout.graph, NULL) != HL_OK)
        return false;
    hl_case_build(&layout);
    // With no fallback to HVX, QNN answers for itself.
    hl_options *options = NULL;
    const bool accepted = layout.output.shape.rank > 0 &&
                          hl_options_create(&options, NULL) == HL_OK &&
                          hl_options_set(options, "route", route, NULL) == HL_OK &&
                          hl_options_set(options, "fallback", "cpu", NULL) == HL_OK &&
                          hl_options_accept(options, layout.graph, NULL) == HL_OK;
    hl_options_destroy(options);
    hl_graph_destroy(layout.graph);
    return accepted;
}
