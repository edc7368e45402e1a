// The command list: what the host has planned, and the DSP checks, keeps and runs.
//
// A list is an hl_wire_program, its bindings, then its commands. It holds no address: a tensor is
// an offset into a binding, and each run may point the bindings at other memory.
#ifndef HL_WIRE_COMMANDS_H
#define HL_WIRE_COMMANDS_H

#include "wire/kinds.h"
#include "wire/packed.h"
#include "wire/scalars.h"

enum {
    HL_WIRE_RANK = 4,
    HL_WIRE_OPERANDS = 6,
    HL_WIRE_PARAMS = 16,
    HL_WIRE_MAX_WORKERS = 8,
    HL_WIRE_MAX_COMMANDS = 1 << 18,
    HL_WIRE_MAX_BINDINGS = 1 << 18,
    // Kernels load whole groups of vectors, so this much must be mapped after every binding.
    HL_WIRE_OVERREAD_BYTES = 2048,
    // The longest row whose sum a norm or softmax can hold.
    HL_WIRE_MAX_REDUCED = 1 << 21,
};

// Operands are listed in order, the output first; [x] is optional. Axis 0 is the innermost.
// "Rows" are dense along axis 0. Operands broadcast by a stride of 0, never by their shape.
enum {
    HL_WIRE_COPY,       // y, x: converts between rows, or moves elements between any strides.
    HL_WIRE_GATHER,     // y, table, indices: y[:, i] = table[:, indices[0, i]]
    HL_WIRE_SCATTER,    // table, x, indices: table[:, indices[0, i]] = x[:, i], converting.
    HL_WIRE_UNARY,      // y, x
    HL_WIRE_BINARY,     // y, a, b: either input may have a stride of 0 along axis 0.
    HL_WIRE_RMS_NORM,   // y, x, [weight]; `real` is epsilon.
    HL_WIRE_SOFTMAX,    // y, x, [mask]; `real` scales x.
    HL_WIRE_ROPE,       // y, x, cos, sin; `size` is the first rotated element.
    HL_WIRE_PACK_ROWS,  // packed, x; `kind` is the layout.
    HL_WIRE_PACK_TILES, // packed, w: to the W16 layout.
    HL_WIRE_MATMUL, // y, packed rows, packed tiles, [addend]; `kind` their type, `size` the depth.
    HL_WIRE_ATTENTION, // y, q, k, v, scratch, [mask]; `real` scales q, `size` heads make a task.
    // The files in dsp/ops/ give the operands of the rest.
    HL_WIRE_CLAMP,
    HL_WIRE_SELECT,
    HL_WIRE_LAYER_NORM,
    HL_WIRE_REDUCE,
    HL_WIRE_SCAN,
    HL_WIRE_TOP_K,
    HL_WIRE_GATHER_ELEMENTS,
    HL_WIRE_SCATTER_ELEMENTS,
    HL_WIRE_TRANSPOSE,
    HL_WIRE_TABLE,
    HL_WIRE_QUANTIZED_BINARY,
    HL_WIRE_QUANTIZED_SOFTMAX,
    HL_WIRE_POOL,
    HL_WIRE_RESAMPLE,
    HL_WIRE_FIND_PEAKS,
    HL_WIRE_SET_EXPONENTS,
    HL_WIRE_FIX_POINT,
    HL_WIRE_PACK_FILTER,
    HL_WIRE_CONV,
    HL_WIRE_DEPTHWISE,
    HL_WIRE_SORT_CHOICES,
    HL_WIRE_MATMUL_EXPERTS,
    HL_WIRE_GATHER_PACKED,
    HL_WIRE_DELTA_RULE,
    HL_WIRE_OP_COUNT,
};

typedef struct hl_wire_tensor {
    uint32_t binding;
    uint32_t offset;
    uint32_t type;
    uint32_t dims[HL_WIRE_RANK];    // In elements.
    uint32_t strides[HL_WIRE_RANK]; // In bytes.
    float scale;                    // Unless it is 0, an element q stands for (q - zero) * scale.
    int32_t zero;
} hl_wire_tensor;

typedef struct hl_wire_command {
    uint8_t op;
    uint8_t operand_count;
    uint8_t barrier;      // 1: every worker finishes the earlier commands first.
    uint8_t first_worker; // Tasks are dealt out evenly, and the spare ones from this worker on.
    uint16_t tasks_before,
        tasks_after; // Of other commands, which are dealt out in a row with these.
    uint32_t kind;
    uint32_t size;
    float real;
    uint32_t tasks; // 0 for the rule in tasks.h. Else the op's check decides whether it is right.
    uint32_t params[HL_WIRE_PARAMS]; // A struct of the op's own, made of 32-bit fields.
    hl_wire_tensor operands[HL_WIRE_OPERANDS];
} hl_wire_command;

enum {
    HL_WIRE_READ_ONLY,
    HL_WIRE_OUTPUT,    // Written, and flushed for the host after each run.
    HL_WIRE_TEMPORARY, // Written, and never seen by the host.
    HL_WIRE_ROLE_COUNT,
};

typedef struct hl_wire_binding {
    uint32_t bytes;
    uint32_t role;
} hl_wire_binding;

typedef struct hl_wire_program {
    uint32_t binding_count;
    uint32_t command_count;
} hl_wire_program;

// The bytes from a tensor's first element to the end of its last. Its dims must be positive, and
// their product below 2^32.
static inline uint64_t hl_wire_extent(const hl_wire_tensor *t) {
    uint64_t bytes = (uint64_t)(hl_wire_units(t->type, t->dims[0]) - 1) * t->strides[0];
    for (int axis = 1; axis < HL_WIRE_RANK; axis++)
        bytes += (uint64_t)(t->dims[axis] - 1) * t->strides[axis];
    return bytes + hl_wire_unit_bytes(t->type);
}

static inline uint32_t hl_wire_rows(const hl_wire_tensor *t) {
    return t->dims[1] * t->dims[2] * t->dims[3];
}

#endif
