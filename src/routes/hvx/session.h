// The conversation with the skel. It outlives the DSP: after a failure, hl_session_start begins a
// new generation, in which buffers and programs must be handed over again.
#ifndef HL_HVX_SESSION_H
#define HL_HVX_SESSION_H

#include "src/device/channel.h"
#include "src/device/chips.h"
#include "src/device/skel.h"
#include "src/routes/route.h"
#include "wire/messages.h"

typedef struct hl_session {
    hl_driver driver;
    hl_skel skel;
    const hl_chip *chip; // What the emulator plays.
    hl_wire_start request;
    int log_level;
    int timeout_seconds; // 0 to let the work decide.
    hl_counts *counts;

    hl_channel *channel; // NULL while the DSP is not running.
    int open_error;      // FastRPC's number, if it would not open the last channel.
    uint32_t generation; // From 1.
    uint32_t hexagon_version;
    uint32_t workers;
    uint64_t unmappings;
} hl_session;

// Sets a zeroed session up and starts it. It needs hl_session_close even if this fails.
hl_status hl_session_open(hl_session *session, const hl_options *options, hl_counts *counts,
                          hl_error *err);
void hl_session_close(hl_session *session);

// Does nothing if the DSP is running.
hl_status hl_session_start(hl_session *session, hl_error *err);

// Votes for a value of performance_mode on a running DSP, or with NULL, for the session's own.
hl_status hl_session_vote(hl_session *session, const char *mode, hl_error *err);

static inline bool hl_session_is_emulated(const hl_session *session) {
    return session->driver.hexlift_emulator_play != NULL;
}

// Whether something that was handed over in `generation` is still on the DSP.
static inline bool hl_session_holds(const hl_session *session, uint32_t generation) {
    return session->channel && session->generation == generation;
}

// Fails unless the DSP is running.
hl_status hl_session_check(const hl_session *session, hl_error *err);

// Makes a call on a running DSP. `reply` is `reply_bytes` long, and is set even if the skel
// refuses. `work`, roughly in multiplications, lengthens the deadline.
hl_status hl_session_call(hl_session *session, uint32_t method, const void *request,
                          size_t request_bytes, hl_wire_reply *reply, size_t reply_bytes,
                          uint64_t work, hl_error *err);

#endif
