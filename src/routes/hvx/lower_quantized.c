// Chooses the kernels for arithmetic on quantised integers. Where the scales are so far apart that
// an integer kernel could be more than a step off, the op runs on floats.
#include <math.h>
#include <string.h>

#include "src/routes/hvx/fixed_point.h"
#include "src/routes/hvx/lower_image.h"
#include "wire/moves.h"

// A power is rounded down to 30 bits, and the losses of a row must stay within a step.
enum { MOST_SOFTMAX_U8 = 1 << 16, MOST_SOFTMAX_U16 = 1 << 13, MOST_SOFTMAX_STEPS = 1 << 24 };

// Dequantises the inputs, lowers the plain node, and quantises its result.
static hl_wire_tensor on_floats(hl_emitter *e, hl_placed *values, const hl_node *node) {
    hl_placed floats[HL_MAX_INPUTS] = {0};
    hl_node plain = *node;
    plain.shape.type = HL_F32;
    plain.result = (hl_quant){0};
    for (int i = 0; i < HL_MAX_INPUTS && node->inputs[i] != HL_NO_VALUE; i++) {
        floats[i].tensor = hl_f32_rows(e, values, node, i);
        plain.inputs[i] = (hl_value)i;
        plain.quants[i] = (hl_quant){0};
    }
    const hl_wire_tensor result = hl_lowering_of(&plain)(e, floats, &plain);
    const hl_wire_tensor y = hl_emit_result(e, node);
    hl_emit_copy(e, y, result);
    return y;
}

// Inputs have rows, or one element for each row.
static hl_wire_command elementwise(hl_emitter *e, const hl_placed *values, const hl_node *node,
                                   uint8_t op, int inputs) {
    hl_wire_command command = {.op = op, .operand_count = 1, .operands = {hl_emit_result(e, node)}};
    const uint32_t *dims = command.operands[0].dims;
    int inner = 0; // The axis that will be that of the rows.
    while (inner < HL_WIRE_RANK - 1 && dims[inner] == 1)
        inner++;
    for (int i = 0; i < inputs; i++) {
        hl_wire_tensor x = hl_operand(values, node, i);
        if (x.dims[inner] > 1 && x.strides[inner] > hl_wire_unit_bytes(x.type))
            x = hl_as_dense(e, x);
        command.operands[command.operand_count++] = hl_broadcast(x, dims, 0);
    }
    hl_sort_axes(&command);
    command.tasks = hl_piece_tasks(command.operands);
    return command;
}

// The result, with the node's own dims again.
static hl_wire_tensor unsorted(const hl_wire_command *command, const hl_node *node) {
    hl_wire_tensor y = command->operands[0];
    uint32_t stride = hl_wire_unit_bytes(y.type);
    for (int axis = 0; axis < HL_WIRE_RANK; stride *= y.dims[axis++]) {
        y.dims[axis] = hl_dims_of(&node->shape).at[axis];
        y.strides[axis] = stride;
    }
    return y;
}

hl_wire_tensor hl_lower_table(hl_emitter *e, hl_placed *values, const hl_node *node) {
    const uint8_t *entries = hl_constant_data(e, node->inputs[1]);
    uint8_t placed[HL_TABLE_ENTRIES];
    for (uint32_t i = 0; i < HL_TABLE_ENTRIES; i++)
        placed[hl_table_position(i)] = entries[i];
    hl_wire_command command = elementwise(e, values, node, HL_WIRE_TABLE, 1);
    command.operands[command.operand_count++] =
        hl_emit_constant(e, placed, HL_WIRE_BYTES, (uint32_t[]){HL_TABLE_ENTRIES, 1, 1, 1});
    hl_emit(e, "table_hvx", command);
    return unsorted(&command, node);
}

static hl_wire_tensor result_numbers(const hl_node *node) {
    return (hl_wire_tensor){
        .type = node->shape.type, .scale = node->result.scale, .zero = node->result.zero};
}

hl_wire_tensor hl_lower_quantized_binary(hl_emitter *e, hl_placed *values, const hl_node *node) {
    static const char *const names[][2] = {[HL_ADD] = {"add_u8_hvx", "add_u16_hvx"},
                                           [HL_SUB] = {"sub_u8_hvx", "sub_u16_hvx"},
                                           [HL_MUL] = {"mul_u8_hvx", "mul_u16_hvx"}};
    const hl_wire_tensor y = result_numbers(node);
    const hl_wire_tensor a = hl_operand(values, node, 0), b = hl_operand(values, node, 1);
    const hl_fixed_kernel kernel = node->kind == HL_MUL
                                       ? hl_fixed_product(&y, &a, &b)
                                       : hl_fixed_sum(&y, &a, &b, node->kind == HL_SUB ? -1 : 1);
    if (kernel.kind == HL_STREAM_NONE)
        return on_floats(e, values, node);
    hl_wire_command command = elementwise(e, values, node, HL_WIRE_QUANTIZED_BINARY, 2);
    command.kind = kernel.kind;
    memcpy(command.params, &kernel.parameters, sizeof kernel.parameters);
    hl_emit(e, names[node->kind][y.type == HL_WIRE_U16], command);
    return unsorted(&command, node);
}

// A mean is the pooling of one window that is as long as the axis.
hl_wire_tensor hl_lower_quantized_reduce(hl_emitter *e, hl_placed *values, const hl_node *node) {
    const int axis = (int)(node->shape.rank - 1 - node->axis);
    const hl_wire_tensor numbers = result_numbers(node);
    hl_wire_tensor x = hl_operand(values, node, 0);
    const hl_wire_window window = {{1, (int32_t)x.dims[axis]}, {1, 1}, {1, 1}, {0}, {0}};
    if (!hl_pools_integers(&numbers, &x, HL_MEAN, x.dims[axis]))
        return on_floats(e, values, node);

    const hl_wire_tensor result = hl_emit_result(e, node);
    hl_wire_tensor y = hl_around_axis(result, axis);
    x = hl_around_axis(hl_as_dense(e, x), axis);
    if (hl_gains_by_turning(&x)) {
        const hl_wire_tensor turned = hl_emit_turned(e, x);
        hl_emit_copy(e, turned, x);
        x = hl_long_rows(turned);
        y = hl_long_rows(y);
    }
    if (x.dims[2] == 1 && x.dims[0] % HL_PIECE_ELEMENTS == 0) { // Slices of channels become tasks.
        x.dims[2] = y.dims[2] = x.dims[0] / HL_PIECE_ELEMENTS;
        x.dims[0] = y.dims[0] = HL_PIECE_ELEMENTS;
        x.strides[2] = y.strides[2] = HL_PIECE_ELEMENTS * x.strides[0];
    }
    y.strides[1] = y.dims[0] * y.strides[0];
    hl_emit_pool(e, y, x, HL_MEAN, &window);
    return result;
}

// `rate` is the halvings of e^x for each step of x.
static hl_wire_softmax softmax_parameters(const hl_wire_tensor *y, double rate) {
    const double vanishing = 31; // After as many halvings, a power rounds to 0.
    rate = fmin(rate, vanishing);
    const double most_gap = fmin(ceil(vanishing / rate), (double)hl_wire_greatest(y->type));
    const int gap_shift = 15 - ilogb(most_gap);
    return (hl_wire_softmax){
        .most_gap = (uint32_t)most_gap,
        .gap_shift = (uint32_t)gap_shift,
        .factor = (int32_t)rint(ldexp(rate, 16 + HL_SOFTMAX_POWER_BITS - gap_shift)),
        .y_zero = y->zero,
        .y_steps = 1 / y->scale,
    };
}

hl_wire_tensor hl_lower_quantized_softmax(hl_emitter *e, hl_placed *values, const hl_node *node) {
    const hl_wire_tensor x = hl_operand(values, node, 0);
    const bool bytes = x.type == HL_WIRE_U8;
    const double rate = (double)node->real * x.scale * M_LOG2E;
    if (!(rate > 0) || x.dims[0] > (bytes ? MOST_SOFTMAX_U8 : MOST_SOFTMAX_U16) ||
        (double)node->result.scale * (double)MOST_SOFTMAX_STEPS < 1)
        return on_floats(e, values, node);
    hl_wire_command command = hl_start_command(e, node, HL_WIRE_QUANTIZED_SOFTMAX);
    const hl_wire_softmax parameters = softmax_parameters(command.operands, rate);
    memcpy(command.params, &parameters, sizeof parameters);
    command.operands[command.operand_count++] = hl_as_rows(e, x, x.type);
    command.tasks = hl_wire_rows(&x);
    hl_emit(e, bytes ? "softmax_u8_hvx" : "softmax_u16_hvx", command);
    return command.operands[0];
}
