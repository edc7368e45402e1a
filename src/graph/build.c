// The public builder's ops that are one node each. They fill it in, and the op table checks it.
#include "src/graph/build.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "wire/packed.h"

#define NONE HL_NO_VALUE

hl_value hl_graph_settle(hl_graph *graph, hl_status status, hl_value value) {
    if (status == HL_OK)
        return value;
    graph->status = status;
    hl_blame(graph, graph->origin, &graph->error);
    return NONE;
}

hl_value hl_graph_refuse(hl_graph *graph, const char *format, ...) {
    if (graph->status != HL_OK)
        return NONE;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(graph->error.message, sizeof graph->error.message, format, arguments);
    va_end(arguments);
    return hl_graph_settle(graph, HL_INVALID, NONE);
}

bool hl_graph_operand(hl_graph *graph, hl_value value, hl_shape *out_shape) {
    if (value >= graph->nodes.count || hl_is_store(&graph->nodes.items[value]))
        hl_graph_refuse(graph, "an operand is not a value of this graph");
    else
        *out_shape = graph->nodes.items[value].shape;
    return graph->status == HL_OK;
}

size_t hl_kept_length(const char *text) {
    size_t length = strnlen(text, 1024);
    for (int i = 0; i < 3 && (text[length] & 0xc0) == 0x80; i++)
        length--;
    return length;
}

static bool add_text(hl_graph *graph, const char *text, uint32_t *out_offset) {
    const size_t length = hl_kept_length(text);
    if (graph->text.count > UINT32_MAX || !HL_RESERVE(graph->text, length + 1))
        return false;
    *out_offset = (uint32_t)graph->text.count;
    memcpy(graph->text.items + graph->text.count, text, length);
    graph->text.count += length;
    graph->text.items[graph->text.count++] = '\0';
    return true;
}

void hl_graph_origin(hl_graph *graph, const char *name, const char *op) {
    hl_origin origin = {.fused_into = (uint32_t)graph->origins.count};
    if (graph->status == HL_OK &&
        !(add_text(graph, name, &origin.name) && add_text(graph, op, &origin.op) &&
          HL_PUSH(graph->origins, &origin)))
        hl_graph_settle(graph, hl_fail_memory(&graph->error), NONE);
    graph->origin = origin.fused_into;
}

static hl_status append(hl_graph *graph, hl_node node, hl_error *err) {
    hl_shape shape;
    if (graph->nodes.count == HL_MAX_NODES)
        return hl_fail(err, HL_INVALID, "a graph may have %d nodes at most; split it",
                       HL_MAX_NODES);
    HL_TRY(hl_node_infer(graph, graph->nodes.count, &node, &shape, err));
    node.shape = shape;
    node.origin = graph->origin;
    node.is_constant = !hl_is_access(&node);
    for (int i = 0; i < HL_MAX_INPUTS; i++)
        node.is_constant &=
            node.inputs[i] == NONE || graph->nodes.items[node.inputs[i]].is_constant;
    for (uint32_t axis = 0; axis < HL_MAX_RANK; axis++) {
        if (axis >= shape.rank)
            node.shape.dims[axis] = 0;
        if (node.shape.dims[axis] <= 1) // Such a stride must not tell graphs apart.
            node.strides[axis] = 0;
    }
    return HL_PUSH(graph->nodes, &node) ? HL_OK : hl_fail_memory(err);
}

hl_value hl_graph_add(hl_graph *graph, hl_node node) {
    if (graph->origins.count == 0)
        hl_graph_origin(graph, "", "");
    if (graph->status != HL_OK)
        return NONE;
    const hl_value value = (hl_value)graph->nodes.count;
    return hl_graph_settle(graph, append(graph, node, &graph->error), value);
}

hl_value hl_graph_tensor(hl_graph *graph, hl_tensor *tensor) {
    const hl_value value =
        hl_graph_add(graph, (hl_node){.op = HL_OP_CONSTANT,
                                      .inputs = {NONE, NONE, NONE, NONE},
                                      .shape = tensor->shape,
                                      .offset = (int64_t)graph->constants.count});
    if (value == NONE)
        return NONE;
    if (!HL_RESERVE(graph->constants, 1))
        return hl_graph_settle(graph, hl_fail_memory(&graph->error), NONE);
    graph->constants.items[graph->constants.count++] = hl_tensor_retain(tensor);
    return value;
}

hl_value hl_graph_constant(hl_graph *graph, const hl_shape *shape, const void *data) {
    hl_tensor *tensor;
    if (graph->status != HL_OK)
        return NONE;
    const hl_status status = hl_tensor_create(shape, data, &tensor, &graph->error);
    const hl_value value = status == HL_OK ? hl_graph_tensor(graph, tensor) : NONE;
    hl_tensor_destroy(tensor);
    return hl_graph_settle(graph, status, value);
}

hl_value hl_graph_scalar(hl_graph *graph, hl_type type, uint32_t rank, double number) {
    const hl_shape shape = {type, rank, {1, 1, 1, 1, 1, 1, 1, 1}};
    int64_t element = 0;
    if (hl_is_integer(type))
        hl_convert(&element, type, &(int64_t){hl_saturate(number, type)}, HL_I64, 1);
    else if (type == HL_F32 || type == HL_F16 || type == HL_BF16)
        hl_convert(&element, type, &(float){(float)number}, HL_F32, 1);
    return hl_graph_constant(graph, &shape, &element);
}

static hl_value add_access(hl_graph *graph, hl_op op, const hl_memory *memory, hl_value x,
                           hl_value indices) {
    hl_node node = {.op = op,
                    .inputs = {x, indices, NONE, NONE},
                    .shape = memory->shape,
                    .access = (uint32_t)graph->accesses.count};
    memcpy(node.strides, memory->strides, sizeof node.strides);
    const hl_value value = hl_graph_add(graph, node);
    if (value == NONE)
        return NONE;
    const hl_type type = memory->shape.type;
    const int64_t bytes =
        hl_strided_extent(&memory->shape, memory->strides, hl_wire_unit_bytes(type));
    if (memory->offset % hl_wire_alignment(type) != 0 || memory->offset > HL_MAX_ELEMENTS)
        return hl_graph_settle(graph,
                               hl_fail(&graph->error, HL_INVALID,
                                       "the offset %" PRIu64
                                       " must be a multiple of %u, and at most 2^48",
                                       memory->offset, hl_wire_alignment(type)),
                               NONE);
    if (!HL_PUSH(graph->accesses, &(hl_access){memory->buffer, memory->offset, (uint64_t)bytes}))
        return hl_graph_settle(graph, hl_fail_memory(&graph->error), NONE);
    return value;
}

hl_value hl_graph_load(hl_graph *graph, const hl_memory *memory) {
    return add_access(graph, HL_OP_LOAD, memory, NONE, NONE);
}

// The size of weights once they are packed, or 0 if they never are.
static uint64_t packed_bytes(const hl_shape *shape) {
    const uint64_t plain = hl_shape_bytes(shape);
    const uint32_t layout = hl_weights_layout(shape->type);
    if (plain == 0 || layout == HL_LAYOUT_COUNT || hl_dim(shape, -1) > HL_MAX_DEPTH ||
        hl_dim(shape, -2) > UINT32_MAX)
        return 0;
    const uint64_t matrices =
        (uint64_t)(hl_shape_elements(shape) / hl_dim(shape, -1) / hl_dim(shape, -2));
    const uint64_t packed = matrices * hl_tiles_bytes(shape->type, (uint32_t)hl_dim(shape, -2),
                                                      (uint32_t)hl_dim(shape, -1));
    // Padding to whole tiles must not cost much. Many tiny matrices are better packed as they are
    // used. Float32 tensors are mostly not for matmul, so they never grow, nor do they shrink.
    const uint64_t most = shape->type == HL_F32 ? plain : plain + plain / 9 + (256 << 10);
    return packed > most ? 0 : packed > plain ? packed : plain;
}

uint64_t hl_weights_bytes(const hl_shape *shape) {
    const uint64_t packed = packed_bytes(shape);
    return packed > 0 ? packed : hl_shape_bytes(shape);
}

hl_value hl_graph_load_weights(hl_graph *graph, const hl_memory *memory) {
    const hl_value value = hl_graph_load(graph, memory);
    if (value == NONE)
        return NONE;
    const hl_memory dense = hl_dense_memory(NULL, 0, &memory->shape);
    bool packable = memory->offset % HL_WEIGHTS_ALIGNMENT == 0 && packed_bytes(&memory->shape) > 0;
    for (uint32_t axis = 0; axis < memory->shape.rank; axis++)
        packable &= memory->shape.dims[axis] == 1 || memory->strides[axis] == dense.strides[axis];
    if (packable) {
        graph->nodes.items[value].kind = 1;
        graph->accesses.items[graph->accesses.count - 1].bytes = hl_weights_bytes(&memory->shape);
    }
    return value;
}

void hl_graph_store(hl_graph *graph, const hl_memory *memory, hl_value x) {
    add_access(graph, HL_OP_STORE, memory, x, NONE);
}

void hl_graph_store_rows(hl_graph *graph, const hl_memory *table, hl_value x, hl_value indices) {
    add_access(graph, HL_OP_STORE_ROWS, table, x, indices);
}

hl_value hl_graph_cast(hl_graph *graph, hl_value x, hl_type type) {
    const hl_shape *source = hl_graph_shape(graph, x);
    if (graph->status == HL_OK && source && source->type == type)
        return x;
    return hl_graph_add(
        graph, (hl_node){.op = HL_OP_CAST, .inputs = {x, NONE, NONE, NONE}, .shape.type = type});
}

hl_value hl_graph_quantize(hl_graph *graph, hl_value x, hl_type type, float scale, int32_t zero) {
    if (scale == 0)
        return hl_graph_refuse(graph, "the scale 0 must be positive");
    return hl_graph_add(graph,
                        (hl_node){.op = HL_OP_CAST,
                                  .inputs = {hl_graph_cast(graph, x, HL_F32), NONE, NONE, NONE},
                                  .shape.type = type,
                                  .result = {scale, zero}});
}

hl_value hl_graph_dequantize(hl_graph *graph, hl_value x, float scale, int32_t zero) {
    if (scale == 0)
        return hl_graph_refuse(graph, "the scale 0 must be positive");
    return hl_graph_add(graph, (hl_node){.op = HL_OP_CAST,
                                         .inputs = {x, NONE, NONE, NONE},
                                         .shape.type = HL_F32,
                                         .quants = {{scale, zero}}});
}

hl_value hl_graph_gather(hl_graph *graph, hl_value x, hl_value indices, uint32_t axis) {
    return hl_graph_add(
        graph, (hl_node){.op = HL_OP_GATHER, .inputs = {x, indices, NONE, NONE}, .axis = axis});
}

hl_value hl_graph_gather_elements(hl_graph *graph, hl_value x, hl_value indices, uint32_t axis) {
    return hl_graph_add(
        graph,
        (hl_node){.op = HL_OP_GATHER_ELEMENTS, .inputs = {x, indices, NONE, NONE}, .axis = axis});
}

hl_value hl_graph_scatter_elements(hl_graph *graph, hl_scatter kind, hl_value x, hl_value indices,
                                   hl_value updates, uint32_t axis) {
    return hl_graph_add(graph, (hl_node){.op = HL_OP_SCATTER_ELEMENTS,
                                         .kind = kind,
                                         .inputs = {x, indices, updates, NONE},
                                         .axis = axis});
}

hl_value hl_graph_gather_rows(hl_graph *graph, hl_value table, hl_value indices) {
    return hl_graph_add(graph,
                        (hl_node){.op = HL_OP_GATHER_ROWS, .inputs = {table, indices, NONE, NONE}});
}

hl_value hl_graph_unary(hl_graph *graph, hl_unary kind, hl_value x) {
    return hl_graph_add(
        graph, (hl_node){.op = HL_OP_UNARY, .kind = kind, .inputs = {x, NONE, NONE, NONE}});
}

hl_value hl_graph_binary(hl_graph *graph, hl_binary kind, hl_value a, hl_value b) {
    return hl_graph_add(graph,
                        (hl_node){.op = HL_OP_BINARY, .kind = kind, .inputs = {a, b, NONE, NONE}});
}

hl_value hl_graph_clamp(hl_graph *graph, hl_value x, float low, float high) {
    return hl_graph_add(
        graph,
        (hl_node){.op = HL_OP_CLAMP, .inputs = {x, NONE, NONE, NONE}, .low = low, .high = high});
}

hl_value hl_graph_select(hl_graph *graph, hl_value condition, hl_value a, hl_value b) {
    return hl_graph_add(graph, (hl_node){.op = HL_OP_SELECT, .inputs = {condition, a, b, NONE}});
}

hl_value hl_graph_scan(hl_graph *graph, hl_reduction kind, hl_value x, uint32_t axis) {
    return hl_graph_add(
        graph,
        (hl_node){.op = HL_OP_SCAN, .kind = kind, .inputs = {x, NONE, NONE, NONE}, .axis = axis});
}

hl_value hl_graph_top_k(hl_graph *graph, hl_reduction kind, hl_value x, int64_t k) {
    return hl_graph_add(
        graph,
        (hl_node){.op = HL_OP_TOP_K, .kind = kind, .inputs = {x, NONE, NONE, NONE}, .offset = k});
}

hl_value hl_graph_layer_norm(hl_graph *graph, hl_value x, float epsilon) {
    return hl_graph_add(
        graph, (hl_node){.op = HL_OP_LAYER_NORM, .inputs = {x, NONE, NONE, NONE}, .real = epsilon});
}

hl_value hl_graph_rms_norm(hl_graph *graph, hl_value x, float epsilon) {
    return hl_graph_add(
        graph, (hl_node){.op = HL_OP_RMS_NORM, .inputs = {x, NONE, NONE, NONE}, .real = epsilon});
}

hl_value hl_graph_softmax(hl_graph *graph, hl_value x, hl_value mask, float scale) {
    return hl_graph_add(
        graph, (hl_node){.op = HL_OP_SOFTMAX, .inputs = {x, mask, NONE, NONE}, .real = scale});
}

hl_value hl_graph_rope(hl_graph *graph, hl_rope_pairs pairs, hl_value x, hl_value cos, hl_value sin,
                       int64_t first) {
    return hl_graph_add(
        graph,
        (hl_node){.op = HL_OP_ROPE, .kind = pairs, .inputs = {x, cos, sin, NONE}, .offset = first});
}

hl_value hl_graph_matmul(hl_graph *graph, hl_value x, hl_value w) {
    return hl_graph_add(graph, (hl_node){.op = HL_OP_MATMUL, .inputs = {x, w, NONE, NONE}});
}

hl_value hl_graph_matmul_experts(hl_graph *graph, hl_value x, hl_value w, hl_value choices) {
    return hl_graph_add(graph,
                        (hl_node){.op = HL_OP_MATMUL_EXPERTS, .inputs = {x, w, choices, NONE}});
}
