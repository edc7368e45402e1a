// Checking a command list and binding it. After this, no command can leave its buffers.
#include "dsp/runtime/firmware.h"
#include "dsp/runtime/program.h"
#include "wire/tasks.h"

static const hl_dsp_op *const ops[HL_WIRE_OP_COUNT] = {
    [HL_WIRE_COPY] = &hl_dsp_copy,
    [HL_WIRE_GATHER] = &hl_dsp_gather,
    [HL_WIRE_GATHER_PACKED] = &hl_dsp_gather_packed,
    [HL_WIRE_SCATTER] = &hl_dsp_scatter,
    [HL_WIRE_UNARY] = &hl_dsp_unary,
    [HL_WIRE_BINARY] = &hl_dsp_binary,
    [HL_WIRE_RMS_NORM] = &hl_dsp_rms_norm,
    [HL_WIRE_SOFTMAX] = &hl_dsp_softmax,
    [HL_WIRE_ROPE] = &hl_dsp_rope,
    [HL_WIRE_PACK_ROWS] = &hl_dsp_pack_rows,
    [HL_WIRE_PACK_TILES] = &hl_dsp_pack_tiles,
    [HL_WIRE_MATMUL] = &hl_dsp_matmul,
    [HL_WIRE_ATTENTION] = &hl_dsp_attention,
    [HL_WIRE_CLAMP] = &hl_dsp_clamp,
    [HL_WIRE_SELECT] = &hl_dsp_select,
    [HL_WIRE_LAYER_NORM] = &hl_dsp_layer_norm,
    [HL_WIRE_REDUCE] = &hl_dsp_reduce,
    [HL_WIRE_SCAN] = &hl_dsp_scan,
    [HL_WIRE_TOP_K] = &hl_dsp_top_k,
    [HL_WIRE_GATHER_ELEMENTS] = &hl_dsp_gather_elements,
    [HL_WIRE_SCATTER_ELEMENTS] = &hl_dsp_scatter_elements,
    [HL_WIRE_TRANSPOSE] = &hl_dsp_transpose,
    [HL_WIRE_TABLE] = &hl_dsp_table,
    [HL_WIRE_QUANTIZED_BINARY] = &hl_dsp_quantized_binary,
    [HL_WIRE_QUANTIZED_SOFTMAX] = &hl_dsp_quantized_softmax,
    [HL_WIRE_POOL] = &hl_dsp_pool,
    [HL_WIRE_RESAMPLE] = &hl_dsp_resample,
    [HL_WIRE_FIND_PEAKS] = &hl_dsp_find_peaks,
    [HL_WIRE_SET_EXPONENTS] = &hl_dsp_set_exponents,
    [HL_WIRE_FIX_POINT] = &hl_dsp_fix_point,
    [HL_WIRE_PACK_FILTER] = &hl_dsp_pack_filter,
    [HL_WIRE_CONV] = &hl_dsp_conv,
    [HL_WIRE_DEPTHWISE] = &hl_dsp_depthwise,
    [HL_WIRE_SORT_CHOICES] = &hl_dsp_sort_choices,
    [HL_WIRE_MATMUL_EXPERTS] = &hl_dsp_matmul_experts,
    [HL_WIRE_DELTA_RULE] = &hl_dsp_delta_rule,
};

static bool refuse(hl_wire_reply *reply, uint32_t status, uint32_t value) {
    reply->status = status;
    reply->value = value;
    return false;
}

static bool check_tensor(hl_program *program, const hl_wire_tensor *t, bool written) {
    if (t->binding >= program->binding_count || t->type >= HL_WIRE_TYPE_COUNT)
        return false;
    if (t->dims[0] % hl_wire_unit_elements(t->type) != 0)
        return false;
    uint64_t elements = 1;
    uint32_t address_bits = t->offset;
    for (int axis = 0; axis < HL_WIRE_RANK; axis++) {
        elements *= t->dims[axis];
        if (elements == 0 || elements > UINT32_MAX)
            return false;
        if (axis > 0 || t->type != HL_WIRE_BYTES)
            address_bits |= t->strides[axis];
    }
    hl_binding *binding = &program->bindings[t->binding];
    const uint32_t alignment = hl_wire_alignment(t->type);
    binding->alignment = hl_max_u32(binding->alignment, alignment);
    if ((address_bits & (alignment - 1)) != 0 ||
        t->offset + hl_wire_extent(t) > binding->wire.bytes)
        return false;
    // An output that fits only by overlapping itself could keep the DSP busy for hours.
    const uint64_t units = hl_wire_units(t->type, (uint32_t)elements);
    return !written || (binding->wire.role != HL_WIRE_READ_ONLY &&
                        units * hl_wire_unit_bytes(t->type) <= binding->wire.bytes);
}

static bool check_command(hl_program *program, const hl_wire_command *command) {
    if (command->op >= HL_WIRE_OP_COUNT || command->barrier > 1 ||
        command->first_worker >= program->workers)
        return false;
    const hl_dsp_op *op = ops[command->op];
    if ((command->tasks != 0 && !op->checks_tasks) || command->operand_count < op->least_operands ||
        command->operand_count > op->most_operands)
        return false;
    for (uint32_t i = 0; i < command->operand_count; i++)
        if (!check_tensor(program, &command->operands[i], i == 0 || i == op->scratch_operand))
            return false;
    return op->check(command, program->workers);
}

// The command's own task that a place in the row of tasks stands for, or the nearest end.
static uint32_t own_task(const hl_wire_command *command, uint32_t tasks, uint32_t place) {
    return hl_min_u32(hl_max_u32(place, command->tasks_before) - command->tasks_before, tasks);
}

static void deal_tasks(hl_step *step, uint32_t workers) {
    const hl_wire_command *command = &step->command;
    const uint32_t tasks = hl_wire_task_count(command);
    const uint32_t all = command->tasks_before + tasks + command->tasks_after;
    const uint32_t each = all / workers, spare = all - each * workers;
    uint32_t worker = command->first_worker, next = 0;
    for (uint32_t i = 0; i < workers; i++) {
        const uint32_t begin = own_task(command, tasks, next);
        next += each + (i < spare);
        step->shares[worker] = (hl_share){.begin = begin, .end = own_task(command, tasks, next)};
        worker = worker + 1 == workers ? 0 : worker + 1;
    }
}

static void link_steps(hl_program *program, uint32_t begin, uint32_t end) {
    program->begin = begin;
    program->end = end;
    program->first_stage = begin < end ? program->steps[begin].stage : 0;
    program->last_stage = begin < end ? program->steps[end - 1].stage : 0;
    program->first_output = NULL;
    for (uint32_t worker = 0; worker < program->workers; worker++)
        program->first_steps[worker] = NULL;
    for (hl_step *step = program->steps + end; step-- != program->steps + begin;) {
        for (uint32_t worker = 0; worker < program->workers; worker++) {
            step->shares[worker].next = program->first_steps[worker];
            if (step->shares[worker].begin != step->shares[worker].end)
                program->first_steps[worker] = step;
        }
        step->next_output = program->first_output;
        if (program->bindings[step->command.operands[0].binding].wire.role == HL_WIRE_OUTPUT)
            program->first_output = step;
    }
}

static bool read_list(hl_program *program, const uint8_t *at, hl_wire_reply *reply) {
    for (uint32_t i = 0; i < program->binding_count; i++, at += sizeof(hl_wire_binding)) {
        hl_binding *binding = &program->bindings[i];
        *binding = (hl_binding){.alignment = 1};
        memcpy(&binding->wire, at, sizeof binding->wire);
        if (binding->wire.role >= HL_WIRE_ROLE_COUNT)
            return refuse(reply, HL_WIRE_BAD_BINDING, i);
    }
    for (uint32_t i = 0; i < program->step_count; i++, at += sizeof(hl_wire_command)) {
        hl_step *step = &program->steps[i];
        memcpy(&step->command, at, sizeof step->command);
        if (!check_command(program, &step->command))
            return refuse(reply, HL_WIRE_BAD_COMMAND, i);
        step->run = ops[step->command.op]->run;
        for (uint32_t operand = 0; operand < HL_WIRE_OPERANDS; operand++)
            step->data[operand] = NULL;
        deal_tasks(step, program->workers);
        program->last_stage += step->command.barrier;
        step->stage = program->last_stage;
    }
    link_steps(program, 0, program->step_count);
    return true;
}

hl_program *hl_program_load(const uint8_t *bytes, uint32_t size, uint32_t workers,
                            hl_wire_reply *reply) {
    hl_wire_program header = {0};
    if (size >= sizeof header)
        memcpy(&header, bytes, sizeof header);
    if (header.binding_count > HL_WIRE_MAX_BINDINGS ||
        header.command_count > HL_WIRE_MAX_COMMANDS ||
        size != sizeof header + header.binding_count * sizeof(hl_wire_binding) +
                    header.command_count * sizeof(hl_wire_command)) {
        refuse(reply, HL_WIRE_BAD_REQUEST, 0);
        return NULL;
    }
    const size_t steps_bytes = header.command_count * sizeof(hl_step);
    const size_t bindings_bytes = header.binding_count * sizeof(hl_binding);
    uint8_t *memory =
        memalign(_Alignof(hl_step), steps_bytes + bindings_bytes + sizeof(hl_program));
    if (!memory) {
        refuse(reply, HL_WIRE_NO_MEMORY, 0);
        return NULL;
    }
    hl_program *program = (hl_program *)(memory + steps_bytes + bindings_bytes);
    *program = (hl_program){
        .binding_count = header.binding_count,
        .step_count = header.command_count,
        .workers = workers,
        .bindings = (hl_binding *)(memory + steps_bytes),
        .steps = (hl_step *)memory,
    };
    if (read_list(program, bytes + sizeof header, reply))
        return program;
    hl_program_destroy(program);
    return NULL;
}

void hl_program_destroy(hl_program *program) {
    if (program)
        free(program->steps); // The start of the one allocation.
}

static void place_binding(hl_binding *binding, hl_mappings *mappings, hl_wire_place place) {
    const uint64_t bytes = (uint64_t)binding->wire.bytes + HL_WIRE_OVERREAD_BYTES;
    uint8_t *base = hl_mappings_find(mappings, place, bytes);
    binding->base = ((uintptr_t)base & (binding->alignment - 1)) == 0 ? base : NULL;
    if (binding->base && binding->wire.role != HL_WIRE_READ_ONLY)
        hl_mappings_note_writer(mappings, place.mapping);
}

bool hl_program_bind(hl_program *program, hl_mappings *mappings, const hl_wire_run *run,
                     const uint8_t *places, hl_wire_reply *reply) {
    program->bound = false;
    if ((uint64_t)run->skip_first + run->skip_last > program->step_count)
        return refuse(reply, HL_WIRE_BAD_REQUEST, 0);
    const uint32_t begin = run->skip_first, end = program->step_count - run->skip_last;
    if (begin != program->begin || end != program->end)
        link_steps(program, begin, end);
    for (uint32_t i = 0; i < program->binding_count; i++) {
        hl_wire_place place;
        memcpy(&place, places + i * sizeof place, sizeof place);
        place_binding(&program->bindings[i], mappings, place);
    }
    for (hl_step *step = program->steps + begin; step < program->steps + end; step++) {
        for (uint32_t j = 0; j < step->command.operand_count; j++) {
            const hl_wire_tensor *t = &step->command.operands[j];
            if (!program->bindings[t->binding].base)
                return refuse(reply, HL_WIRE_BAD_BINDING, t->binding);
            step->data[j] = program->bindings[t->binding].base + t->offset;
        }
    }
    program->bound = true;
    program->bound_at = mappings->removals;
    return true;
}
