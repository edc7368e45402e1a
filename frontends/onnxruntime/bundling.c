#include "frontends/onnxruntime/bundling.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "frontends/onnxruntime/bundle_node.h"

hl_status ox_foresee_shape(const hl_onnx_observer *observer, const ox_value *input,
                           fe_tensor *out_shape, hl_error *err) {
    for (size_t i = 0; i < observer->shape_count; i++)
        if (strcmp(observer->shapes[i].name, input->name) == 0)
            return ox_input_shape(input, observer->shapes[i].rank, observer->shapes[i].dims,
                                  out_shape, err);
    return ox_value_is_static(input)
               ? ox_input_shape(input, (size_t)input->rank, input->dims, out_shape, err)
               : HL_OK;
}

static hl_status refuse_open_sizes(const hl_onnx_observer *observer, const ox_value *input,
                                   hl_error *err) {
    if (!observer->place_only)
        return fe_error(err, HL_UNSUPPORTED,
                        "'%.200s' has open sizes, and those of an EPContext node are fixed; give "
                        "them with ONNX Runtime's free dimension overrides, or unset "
                        "ep.context_enable",
                        input->name);
    fe_text example = {"1,3,224,224"};
    size_t length = 0;
    for (int axis = 0; axis < input->rank && axis < HL_MAX_RANK; axis++)
        length += (size_t)snprintf(example.text + length, sizeof example.text - length,
                                   "%s%" PRId64, axis ? "," : "", fe_max(input->dims[axis], 1));
    return fe_error(err, HL_UNSUPPORTED,
                    "the input '%.200s' has open sizes, and those of a bundle are fixed; give "
                    "them, as in --shape %.200s=%s",
                    input->name, input->name, example.text);
}

static hl_status check_element(const ox_value *value, hl_error *err) {
    if (value->element->instead || value->element->bits == 4)
        return fe_error(err, HL_UNSUPPORTED,
                        "'%.200s' is %s, which a bundle cannot take or give; use %s", value->name,
                        value->element->name,
                        value->element->instead ? value->element->instead : "8 bits");
    return HL_OK;
}

static hl_status foresee_feed(const ox_script *script, const hl_onnx_observer *observer,
                              const ox_value *input, ox_feed *feed, hl_error *err) {
    FE_TRY(check_element(input, err));
    if (script->is_argument[ox_value_index(script->model, input)])
        return fe_error(err, HL_UNSUPPORTED,
                        "a shape depends on the values of the input '%.200s', and those of a "
                        "bundle are fixed; make that input a constant",
                        input->name);
    FE_TRY(ox_foresee_shape(observer, input, &feed->shape, err));
    return feed->shape.present ? HL_OK : refuse_open_sizes(observer, input, err);
}

static hl_status make_port(const ox_value *value, const ox_slot *slot, hl_port *out_port,
                           hl_error *err) {
    if (fe_count(&slot->shape) == 0)
        return fe_error(err, HL_UNSUPPORTED,
                        "'%.200s' is %s, and a bundle has no empty input or output; remove it, or "
                        "use other sizes",
                        value->name, fe_describe(&slot->shape).text);
    *out_port = (hl_port){value->name, fe_graph_shape(&slot->shape), slot->shape.rank == 0,
                          value->element->is_bool, slot->offset};
    return HL_OK;
}

// An input that nothing reads has no slot, and goes after the `bytes` of those that have.
static hl_status make_ports(const ox_model *model, const ox_feed *feeds, const ox_slot *slots,
                            uint64_t bytes, hl_port *ports, hl_error *err) {
    for (size_t i = 0; i < model->input_count; i++) {
        ox_slot slot = slots[ox_value_index(model, model->inputs[i])];
        if (!slot.shape.present) {
            slot = (ox_slot){feeds[i].shape, bytes};
            bytes += ox_slot_bytes(&slot);
        }
        FE_TRY(make_port(model->inputs[i], &slot, ports++, err));
    }
    for (size_t i = 0; i < model->output_count; i++)
        FE_TRY(make_port(model->outputs[i], &slots[ox_output_slot(model, model->outputs[i])],
                         ports++, err));
    return HL_OK;
}

static hl_status bundle_in(fe_arena *arena, const ox_script *script,
                           const hl_onnx_observer *observer, hl_bundle **out_bundle,
                           hl_error *err) {
    const ox_model *model = script->model;
    ox_feed *feeds = fe_arena_take(arena, model->input_count, sizeof *feeds);
    ox_slot *slots = fe_arena_take(arena, ox_slot_count(model), sizeof *slots);
    hl_port *ports = fe_arena_take(arena, model->input_count + model->output_count, sizeof *ports);
    if (!feeds || !slots || !ports)
        return fe_no_memory(err);
    for (size_t i = 0; i < model->input_count; i++)
        FE_TRY(foresee_feed(script, observer, model->inputs[i], &feeds[i], err));
    for (size_t i = 0; i < model->output_count; i++)
        FE_TRY(check_element(model->outputs[i], err));
    ox_script plain = *script;
    plain.shows_layers = false;
    uint64_t bytes;
    hl_graph *graph;
    FE_TRY(ox_replay(&plain, feeds, NULL, slots, &bytes, &graph, err));
    hl_status status = make_ports(model, feeds, slots, bytes, ports, err);
    if (status == HL_OK)
        status = hl_bundle_create(graph, ports, model->input_count, ports + model->input_count,
                                  model->output_count, out_bundle, err);
    hl_graph_destroy(graph);
    return status;
}

hl_status ox_bundle_script(const ox_script *script, const hl_onnx_observer *observer,
                           hl_bundle **out_bundle, hl_error *err) {
    fe_arena arena = {0};
    *out_bundle = NULL;
    const hl_status status = bundle_in(&arena, script, observer, out_bundle, err);
    fe_arena_release(&arena);
    return status;
}

static hl_status check_whole(const ox_offer *offer, hl_error *err) {
    for (size_t i = 0; i < offer->model.node_count; i++) {
        const ox_node *node = &offer->model.nodes[i];
        const ox_placement *placement = &offer->placements[i];
        if (node->is_precompiled)
            return fe_error(err, HL_UNSUPPORTED,
                            "'%.200s' has been compiled by QNN already; give hexlift the model "
                            "that it was compiled from",
                            node->name);
        if (node->taken || (placement->reason && !placement->follows))
            return fe_error(err, HL_UNSUPPORTED,
                            "a bundle runs wholly on the NPU, and %s '%.200s' cannot: %s",
                            node->op_name, node->name,
                            node->taken ? "another provider has taken it" : placement->reason);
    }
    return HL_OK;
}

static hl_status bundle_model(const ox_session *session, const OrtGraph *graph, ox_model *model,
                              hl_error *err) {
    ox_script script = {.unquantized = session->observer.unquantized};
    if (ox_bundle_node_of(graph))
        return ox_bundle_node_read(session, graph, session->request.bundle, err);
    FE_TRY(check_whole(&session->offer, err));
    FE_TRY(ox_model_read_whole(model, graph, err));
    FE_TRY(ox_script_prepare(&script, model, err));
    return ox_bundle_script(&script, &session->observer, session->request.bundle, err);
}

void ox_hand_over(const ox_session *session, const OrtGraph *graph) {
    // After a part has been compiled, the graph is no longer the model's, and the cause is known.
    for (size_t i = 0; session->has_compiled && i < session->offer.model.node_count; i++)
        if (session->offer.model.nodes[i].taken)
            return;
    // An offer that was made before the model's functions were inlined is replaced.
    hl_bundle_destroy(*session->request.bundle);
    *session->request.bundle = NULL;
    ox_model model = {0};
    hl_error err = {""};
    bundle_model(session, graph, &model, &err);
    fe_error_set(session->request.why_not, "%s", err.message);
    ox_model_release(&model);
}
