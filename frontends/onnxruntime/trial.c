// A node is accepted if it can be translated, alone, into a graph that the route accepts.
#include <string.h>

#include "frontends/common/reasons.h"
#include "frontends/onnxruntime/place.h"
#include "frontends/onnxruntime/translate.h"

enum { GUESSED_RANK = 4 };

static hl_status check_values(ox_value *const *values, int count, hl_error *reason) {
    for (int i = 0; i < count; i++) {
        const ox_value *value = values[i];
        if (value && value->element->instead)
            return fe_error(reason, HL_UNSUPPORTED, "'%.200s' is %s, which the NPU lacks; use %s",
                            value->name, value->element->name, value->element->instead);
        if (value && value->rank > HL_MAX_RANK)
            return fe_error(reason, HL_UNSUPPORTED,
                            "'%.200s' has %d axes, and the most is %d; merge some with Reshape",
                            value->name, value->rank, HL_MAX_RANK);
    }
    return HL_OK;
}

static const char *why_missing(const char *op) {
    static const struct {
        const char *ops, *reason;
    } known[] = {
        {" If Loop Scan ", FE_IS_CONTROL_FLOW},
        {" NonZero Unique Compress NonMaxSuppression ", FE_IS_SIZED_BY_DATA},
        {" Bernoulli Multinomial RandomNormal RandomNormalLike RandomUniform RandomUniformLike ",
         FE_IS_RANDOM},
    };
    const size_t length = strlen(op);
    for (size_t i = 0; length > 0 && i < FE_COUNT(known); i++)
        for (const char *at = known[i].ops; (at = strstr(at + 1, op));)
            if (at[-1] == ' ' && at[length] == ' ')
                return known[i].reason;
    return "the provider lacks this op; export it as simpler ops";
}

// Unknown sizes are taken as 1, which broadcasts to anything.
static fe_tensor stand_in(fe_builder *b, const ox_value *value) {
    if (value->tensor)
        return ox_initializer(b, value);
    fe_tensor shape = {.rank = value->rank == OX_UNKNOWN ? GUESSED_RANK : value->rank};
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] =
            value->rank == OX_UNKNOWN || value->dims[axis] < 0 ? 1 : value->dims[axis];
    return ox_load(b, value, shape, NULL, 0);
}

static bool is_known_exactly(const ox_node *node) {
    for (int i = 0; i < node->input_count; i++) {
        const ox_value *input = node->inputs[i];
        if (input &&
            (!ox_value_is_static(input) || (ox_in_set(node->op->arguments, i) && !input->tensor)))
            return false;
    }
    return true;
}

// A route may drop the work whose result goes nowhere.
static void store_outputs(fe_builder *b, const ox_node *node) {
    for (int i = 0; fe_ok(b) && i < node->output_count; i++) {
        if (!node->outputs[i] || !fe_needs_value(b, &b->outputs[i]))
            continue;
        const hl_shape shape = fe_graph_shape(&b->outputs[i]);
        const hl_memory memory = hl_dense_memory(NULL, 0, &shape);
        hl_graph_store(b->graph, &memory, b->outputs[i].value);
    }
}

static hl_status translate_alone(fe_builder *b, const ox_node *node, const hl_options *options,
                                 hl_error *reason) {
    FE_TRY(fe_builder_start(b, reason));
    const bool begun = ox_begin_node(b, node);
    for (int i = 0; begun && i < node->input_count; i++)
        if (node->inputs[i])
            b->inputs[i] = stand_in(b, node->inputs[i]);
    ox_translate_node(b);
    store_outputs(b, node);
    *reason = b->error;
    return fe_ok(b) ? hl_options_accept(options, b->graph, reason) : b->status;
}

hl_status ox_try_node(const ox_node *node, const hl_options *options, hl_error *reason) {
    if (!node->op)
        return fe_error(reason, HL_UNSUPPORTED, "%s", why_missing(node->op_name));
    FE_TRY(check_values(node->inputs, node->input_count, reason));
    FE_TRY(check_values(node->outputs, node->output_count, reason));
    fe_builder b = {0};
    const hl_status status = translate_alone(&b, node, options, reason);
    fe_builder_release(&b);
    // Where sizes were guessed, it means nothing that they do not fit together.
    if (status == HL_INVALID)
        return is_known_exactly(node) ? HL_UNSUPPORTED : HL_OK;
    return status;
}
