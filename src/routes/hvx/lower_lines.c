// Chooses the kernels for ops that work along one axis. See wire/lines.h.
#include "src/routes/hvx/lowering.h"
#include "wire/lines.h"

// An input as integers or as float32, with any strides.
static hl_wire_tensor numbers(hl_emitter *e, hl_placed *values, const hl_node *node, int input) {
    const hl_wire_tensor x = hl_operand(values, node, input);
    return hl_wire_is_number(x.type) && x.scale == 0 ? x : hl_f32_rows(e, values, node, input);
}

// The DSP refuses to read through a tensor that has more elements than memory.
static hl_wire_tensor without_repeats(hl_emitter *e, hl_wire_tensor x) {
    return (uint64_t)x.dims[0] * hl_wire_rows(&x) > hl_wire_extent(&x) ? hl_as_dense(e, x) : x;
}

// Whether axis `outer` of every operand goes on where axis `inner` ends.
static bool continues(const hl_wire_command *command, int inner, int outer) {
    for (const hl_wire_tensor *t = command->operands;
         t < command->operands + command->operand_count; t++)
        if (t->strides[outer] != (uint64_t)t->strides[inner] * t->dims[inner])
            return false;
    return true;
}

// Makes the node's axis axis 0 of every operand. The others keep their order, but are merged where
// they can be, and those of size 1 go last.
static hl_wire_command along_axis(hl_wire_command given, const hl_node *node) {
    const int axis = (int)(node->shape.rank - 1 - node->axis);
    hl_wire_command command = given;
    for (uint32_t i = 0; i < given.operand_count; i++) {
        hl_wire_tensor *t = &command.operands[i];
        for (int to = 0; to < HL_WIRE_RANK; to++) {
            t->dims[to] = to == 0 ? given.operands[i].dims[axis] : 1;
            t->strides[to] =
                to == 0 ? given.operands[i].strides[axis] : hl_wire_unit_bytes(t->type);
        }
    }
    for (int from = 0, previous = -1, to = 0; from < HL_WIRE_RANK; from++) {
        if (from == axis || given.operands[0].dims[from] == 1)
            continue;
        const bool merges = previous >= 0 && continues(&given, previous, from);
        to += !merges;
        for (uint32_t i = 0; i < given.operand_count; i++) {
            command.operands[i].dims[to] *= given.operands[i].dims[from];
            if (!merges)
                command.operands[i].strides[to] = given.operands[i].strides[from];
        }
        previous = from;
    }
    return command;
}

static void add(hl_wire_command *command, hl_wire_tensor x) {
    command->operands[command->operand_count++] = x;
}

// Vectors go along the lines, or else across neighbouring ones, of which there must be several.
static bool suits_vectors(const hl_wire_tensor *x) {
    const uint32_t bytes = hl_wire_unit_bytes(x->type);
    return x->strides[0] == bytes ||
           (x->strides[1] == bytes && (x->dims[1] > 1 || x->dims[0] == 1));
}

hl_wire_tensor hl_lower_reduce(hl_emitter *e, hl_placed *values, const hl_node *node) {
#define NAMES(name) {#name "_scalar", #name "_hvx"}
    static const char *const kernels[HL_WIRE_REDUCTION_COUNT][2] = {
        NAMES(sum),   NAMES(mean),         NAMES(product),   NAMES(greatest),
        NAMES(least), NAMES(arg_greatest), NAMES(arg_least),
    };
    hl_wire_command plain = hl_start_command(e, node, HL_WIRE_REDUCE);
    add(&plain, without_repeats(e, numbers(e, values, node, 0)));
    hl_wire_command command = along_axis(plain, node);
    if (!suits_vectors(&command.operands[1])) {
        plain.operands[1] = hl_as_dense(e, plain.operands[1]);
        command = along_axis(plain, node);
    }
    command.tasks = hl_reduce_tasks(&command.operands[0]);
    hl_emit(e, kernels[node->kind][hl_wire_reduction_is_hvx(node->kind, command.operands[1].type)],
            command);
    return plain.operands[0];
}

hl_wire_tensor hl_lower_scan(hl_emitter *e, hl_placed *values, const hl_node *node) {
    hl_wire_command command = hl_start_command(e, node, HL_WIRE_SCAN);
    add(&command, numbers(e, values, node, 0));
    hl_emit(e, "scan_scalar", along_axis(command, node));
    return command.operands[0];
}

hl_wire_tensor hl_lower_top_k(hl_emitter *e, hl_placed *values, const hl_node *node) {
    hl_wire_command command = hl_start_command(e, node, HL_WIRE_TOP_K);
    const hl_wire_tensor y = command.operands[0];
    const uint64_t heap_bytes =
        hl_round_up((uint64_t)y.dims[0] * HL_TOP_K_ENTRY_BYTES, HL_VECTOR_BYTES);
    add(&command, without_repeats(e, numbers(e, values, node, 0)));
    add(&command, hl_emit_bytes(e, heap_bytes, hl_top_k_heaps(&y, e->draft->workers), 1, 1));
    hl_emit(e, "top_k_scalar", command);
    return y;
}

hl_wire_tensor hl_lower_gather_elements(hl_emitter *e, hl_placed *values, const hl_node *node) {
    hl_wire_command command = hl_start_command(e, node, HL_WIRE_GATHER_ELEMENTS);
    add(&command, hl_operand(values, node, 0));
    add(&command, hl_operand(values, node, 1));
    hl_emit(e, "gather_elements_scalar", along_axis(command, node));
    return command.operands[0];
}

hl_wire_tensor hl_lower_scatter_elements(hl_emitter *e, hl_placed *values, const hl_node *node) {
    static const uint32_t kinds[] = {
        [HL_SCATTER_REPLACE] = HL_WIRE_REPLACE,
        [HL_SCATTER_ADD] = HL_ADD,
        [HL_SCATTER_MUL] = HL_MUL,
        [HL_SCATTER_MIN] = HL_MIN,
        [HL_SCATTER_MAX] = HL_MAX,
    };
    hl_wire_command command = hl_start_command(e, node, HL_WIRE_SCATTER_ELEMENTS);
    command.kind = kinds[node->kind];
    hl_emit_copy(e, command.operands[0], hl_operand(values, node, 0));
    add(&command, without_repeats(e, hl_operand(values, node, 1)));
    add(&command, numbers(e, values, node, 2));
    hl_emit(e, "scatter_elements_scalar", along_axis(command, node));
    return command.operands[0];
}
