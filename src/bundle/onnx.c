// Writing a bundle as ordinary ONNX, for apps that keep Qualcomm's provider.
#include <stdlib.h>

#include "src/base/files.h"
#include "src/bundle/bundle.h"
#include "src/routes/qnn/ort/stack.h"
#include "src/routes/qnn/placement.h"
#include "src/routes/qnn/plain.h"

typedef struct job {
    const hl_bundle *bundle;
    const hl_options *options;
    hl_graph *graph;
    qn_placement placement;
    qn_plain_port *ports; // The inputs, then the outputs.
    const char **names;
    char *data;
    size_t bytes;
} job;

static hl_status place(job *j, hl_error *err) {
    qn_target target;
    HL_TRY(qn_target_choose(j->options, &target, err));
    HL_TRY(hl_graph_clone(j->bundle->graph, &j->graph, err));
    HL_TRY(hl_graph_find_aliases(j->graph, err));
    HL_TRY(qn_placement_start(&j->placement, j->graph, NULL, err));
    HL_TRY(qn_placement_settle(&j->placement, &target, err));
    return qn_placement_check_whole(&j->placement, err);
}

// The access through which the part loads or stores a value of the whole graph.
static uint32_t access_of(const qn_part *part, hl_value value) {
    for (uint32_t i = 0; part && i < part->values.count; i++)
        if (part->values.items[i] == value)
            return i;
    return UINT32_MAX;
}

static hl_status find_ports(job *j, const qn_part *part, hl_error *err) {
    const hl_ports *inputs = &j->bundle->inputs, *outputs = &j->bundle->outputs;
    const hl_graph *graph = j->placement.graph;
    for (size_t i = 0; i < inputs->count + outputs->count; i++) {
        const hl_port *port =
            i < inputs->count ? &inputs->items[i] : &outputs->items[i - inputs->count];
        j->ports[i] = (qn_plain_port){port, UINT32_MAX};
        j->names[i] = port->name;
    }
    for (hl_value i = 0; i < graph->nodes.count; i++) {
        const hl_node *node = &graph->nodes.items[i];
        if (!hl_is_access(node))
            continue;
        const bool is_load = node->op == HL_OP_LOAD;
        qn_plain_port *own =
            &j->ports[hl_bundle_port_of(j->bundle, node) + (is_load ? 0 : inputs->count)];
        if (own->access != UINT32_MAX)
            return hl_fail(err, HL_UNSUPPORTED, "'%.200s' is loaded or stored twice; do so once",
                           own->port->name);
        own->access = access_of(part, is_load ? i : node->inputs[0]);
        if (!is_load &&
            (own->access == UINT32_MAX || graph->nodes.items[node->inputs[0]].op == HL_OP_LOAD))
            return hl_fail(err, HL_UNSUPPORTED,
                           "the output '%.200s' is only a constant or a copy of an input; remove "
                           "it from the model",
                           own->port->name);
    }
    return HL_OK;
}

static hl_status encode(job *j, hl_error *err) {
    const size_t inputs = j->bundle->inputs.count, outputs = j->bundle->outputs.count;
    j->ports = hl_zeroed(inputs + outputs, sizeof *j->ports);
    j->names = (const char **)hl_zeroed(inputs + outputs, sizeof *j->names);
    if (!j->ports || !j->names)
        return hl_fail_memory(err);
    HL_TRY(place(j, err));
    // Ports do not overlap, so nothing cuts a graph that QNN takes whole.
    qn_part *part = j->placement.split.parts.items;
    HL_TRY(find_ports(j, part, err));
    if (!part)
        return hl_fail(err, HL_UNSUPPORTED, "it has no output; give it one");
    HL_TRY(qn_model_make_plain(&part->model, part->graph, j->ports, inputs, outputs, err));
    return qn_model_encode(j->options, &part->model, j->names, &j->data, &j->bytes, err);
}

hl_status hl_bundle_save_onnx(const hl_bundle *bundle, const hl_options *options, const char *path,
                              hl_error *err) {
    job j = {.bundle = bundle, .options = options};
    hl_status status = encode(&j, err);
    char target[PATH_MAX];
    const int error =
        status == HL_OK ? hl_write_file(hl_follow_links(path, target), j.data, j.bytes) : 0;
    if (status != HL_OK)
        hl_error_prefix(err, "the model cannot be plain ONNX for Qualcomm's provider");
    else if (error != 0)
        status = hl_fail(
            err, HL_UNAVAILABLE,
            "cannot write %.500s: %s; choose a folder that has room, and that this user can write",
            path, strerror(error));
    qn_placement_release(&j.placement);
    hl_graph_destroy(j.graph);
    free(j.ports);
    free((void *)j.names);
    free(j.data);
    return status;
}
