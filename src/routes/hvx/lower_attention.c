// Brings attention's operands into the kernel's form, and sizes its tasks.
#include <string.h>

#include "src/routes/hvx/lowering.h"
#include "wire/tasks.h"

// Converting a cache costs about as much as this many queries do.
enum { CONVERSION_COST = 6 };

// The kernel converts these two types itself, and only the rows in use.
static hl_wire_tensor cache_rows(hl_emitter *e, const hl_placed *value) {
    const uint32_t type = value->tensor.type == HL_WIRE_Q8_0 ? HL_WIRE_Q8_0 : HL_WIRE_F16;
    const hl_wire_tensor t = hl_as_rows(e, value->tensor, type);
    return t.strides[1] == 0 && t.dims[1] > 1 ? hl_as_dense(e, t) : t;
}

// Heads in one task share the conversion of their cache. Fewer to a task keep more workers busy.
static uint32_t heads_per_task(hl_wire_command command, uint32_t sharing, uint32_t workers) {
    const uint32_t tokens = hl_min_u32(command.operands[0].dims[1], HL_ATTENTION_TOKENS);
    uint32_t best = 1;
    uint64_t least_cost = UINT64_MAX;
    for (command.size = 1; command.size * tokens <= HL_ATTENTION_MAX_QUERIES; command.size++) {
        if (sharing % command.size != 0)
            continue;
        const uint64_t cost = (uint64_t)hl_ceil_div(hl_wire_task_count(&command), workers) *
                              (CONVERSION_COST + command.size * tokens);
        if (cost <= least_cost) {
            best = command.size;
            least_cost = cost;
        }
    }
    return best;
}

hl_wire_tensor hl_lower_attention(hl_emitter *e, hl_placed *values, const hl_node *node) {
    enum { Y, Q, K, V, SCRATCH, MASK };
    hl_wire_command command = hl_start_command(e, node, HL_WIRE_ATTENTION);
    hl_wire_tensor *t = command.operands;
    const hl_wire_tensor y = t[Y];
    for (int axis = 1; axis <= 2; axis++) { // The kernel's y has the axes of q.
        t[Y].dims[axis] = y.dims[3 - axis];
        t[Y].strides[axis] = y.strides[3 - axis];
    }
    t[Q] = hl_f32_rows(e, values, node, 0);
    t[K] = cache_rows(e, values + node->inputs[1]);
    t[V] = cache_rows(e, values + node->inputs[2]);
    command.operand_count = MASK;
    if (node->inputs[3] != HL_NO_VALUE)
        hl_add_rows(e, &command, values[node->inputs[3]].tensor,
                    (uint32_t[]){t[K].dims[1], t[Q].dims[1], t[Q].dims[2], t[Q].dims[3]});
    if (e->status != HL_OK)
        return y;
    const uint32_t sharing = t[MASK].strides[2] != 0 ? 1 : t[Q].dims[2] / t[K].dims[2];
    command.size = heads_per_task(command, sharing, e->draft->workers);
    memcpy(command.params, &node->high, sizeof node->high);
    t[SCRATCH] = hl_emit_bytes(e, hl_attention_scratch_bytes(&command), e->draft->workers, 1, 1);
    hl_emit(e, "attention_hvx", command);
    return y;
}
