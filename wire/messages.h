// The FastRPC interface of the skel. Every method takes one input buffer and one output buffer,
// which starts with an hl_wire_reply.
#ifndef HL_WIRE_MESSAGES_H
#define HL_WIRE_MESSAGES_H

#include "wire/commands.h"

#define HL_WIRE_ENTRY "hexlift_skel_handle_invoke"

enum {
    HL_WIRE_VERSION = 1,
    HL_WIRE_MAX_MAPPINGS = 1024,
    HL_WIRE_MAX_PROGRAMS = 256,
};

// FastRPC keeps methods 0 and 1 for opening and closing.
enum {
    HL_WIRE_START = 2, // hl_wire_start. Replies with the number of workers.
    HL_WIRE_MAP,       // hl_wire_map. Replies with a handle.
    HL_WIRE_UNMAP,     // A uint32_t handle.
    HL_WIRE_LOAD,      // A command list. Replies with a handle.
    HL_WIRE_UNLOAD,    // A uint32_t handle.
    HL_WIRE_RUN,  // hl_wire_run. If counting, the reply has a uint64_t of packets per command run.
    HL_WIRE_VOTE, // hl_wire_vote.
    HL_WIRE_METHOD_END,
};

// FastRPC's description of a call: its method, one buffer in and one out.
static inline uint32_t hl_wire_scalars(uint32_t method) {
    return method << 24 | 1u << 16 | 1u << 8;
}

enum {
    HL_WIRE_OK,
    HL_WIRE_BAD_REQUEST,
    HL_WIRE_BAD_VERSION,
    HL_WIRE_BAD_HANDLE,
    HL_WIRE_BAD_BINDING, // `value` is the binding.
    HL_WIRE_BAD_COMMAND, // `value` is the command.
    HL_WIRE_BAD_INDEX,   // An index in tensor data is out of range. `value` is the command.
    HL_WIRE_NO_MEMORY,
    HL_WIRE_NO_MAPPING,
    HL_WIRE_NO_THREADS,
};

enum {
    HL_WIRE_COUNTS_PACKETS = 1, // Only an emulator can.
    HL_WIRE_VOTE_REFUSED = 2,
};

typedef struct hl_wire_reply {
    uint32_t status;
    uint32_t value;
    uint32_t flags;
    uint32_t reserved;
    uint64_t packets;          // Of all workers, waiting left out.
    uint64_t critical_packets; // Of the slowest worker between barriers, summed over them.
} hl_wire_reply;

typedef struct hl_wire_start {
    uint32_t version;
    uint32_t workers; // At most this many; 0 for one per HVX context.
    uint32_t corner;  // The voltage corner to vote for; 0 for no vote.
    uint32_t sleep_latency_us;
    uint32_t hexagon_version; // As the driver gives it, such as 73; 0 if it does not.
} hl_wire_start;

// Replaces the vote that the session started with.
typedef struct hl_wire_vote {
    uint32_t corner, sleep_latency_us; // As in hl_wire_start.
} hl_wire_vote;

typedef struct hl_wire_map {
    int32_t fd;
    uint32_t bytes;
} hl_wire_map;

typedef struct hl_wire_place {
    uint32_t mapping;
    uint32_t offset;
} hl_wire_place;

typedef struct hl_wire_range {
    hl_wire_place place;
    uint32_t bytes;
} hl_wire_range;

// Followed by the places, then the ranges.
typedef struct hl_wire_run {
    uint32_t program;
    uint32_t place_count; // One per binding, or 0 to keep those of the last run.
    uint32_t stale_count; // The ranges that the host has written since the DSP last ran.
    // Commands to leave out at either end, whose bindings then need not be mapped. With no places,
    // those of the last run hold.
    uint32_t skip_first, skip_last;
} hl_wire_run;

#endif
