// What the emulated driver and the loader under QEMU say to each other, over a Unix socket.
//
// The driver sends an emu_boot, and then calls: an emu_call followed by its input buffers. The
// loader answers each with emu_answers, of which the last is EMU_DONE, followed by the outputs.
#ifndef EMU_PROTOCOL_H
#define EMU_PROTOCOL_H

#include <stdint.h>

enum {
    EMU_SOCKET_FD = 3,
    EMU_LIFELINE_FD = 4, // A pipe that nobody writes. When it closes, the host is gone.
    EMU_MAX_BUFFERS = 8,
};

// FastRPC's error numbers.
enum {
    EMU_OK = 0,
    EMU_FAILED = 0x01,
    EMU_NO_MEMORY = 0x02,
    EMU_BAD_PARAMETER = 0x0e,
    EMU_UNSUPPORTED = 0x14,
    EMU_NO_DEVICE = 0x43,
    EMU_CONNECTION_RESET = 0x68,
};
#define EMU_SKEL_NOT_LOADED ((int32_t)0x80000406)

enum { EMU_SCALARS_OPEN = 0x00020001, EMU_SCALARS_CLOSE = 0x01000010 };

typedef struct emu_boot {
    uint32_t hexagon_version;
    uint32_t hvx_contexts;
    uint32_t strict_cache;
    uint32_t trace;
    uint32_t address_space; // For shared buffers, in bytes.
    uint32_t fault;         // Of the call that opens the skel.
    char skel_path[4096];
    char entry[128];
    char uri[512];
} emu_boot;

enum {
    EMU_NO_FAULT,
    EMU_FAULT_HANG,
    EMU_FAULT_DIE,
    EMU_FAULT_FULL, // The skel gets no heap, mapping or thread during the call.
};

typedef struct emu_call {
    uint32_t scalars;
    uint32_t fault;
    uint32_t sizes[EMU_MAX_BUFFERS]; // Inputs, then outputs.
} emu_call;

enum {
    EMU_DONE,    // `value` is the result.
    EMU_NEED_FD, // `value` is a descriptor of the host. The reply is a uint32_t: the buffer's size,
                 // with the descriptor attached, or 0.
};

// What the skel has, in bytes.
typedef struct emu_holdings {
    uint32_t heap, mapped;
    uint64_t ever_mapped;
} emu_holdings;

typedef struct emu_answer {
    uint32_t kind;
    int32_t value;
    emu_holdings holdings; // With EMU_DONE.
} emu_answer;

static inline uint32_t emu_inputs(uint32_t scalars) {
    return scalars >> 16 & 0xff;
}

static inline uint32_t emu_outputs(uint32_t scalars) {
    return scalars >> 8 & 0xff;
}

#endif
