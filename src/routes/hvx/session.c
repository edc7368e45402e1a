#include "src/routes/hvx/session.h"

#include <pthread.h>
#include <stdio.h>

#include "src/base/log.h"
#include "src/base/options.h"
#include "src/device/chips.h"
#include "src/device/nodes.h"

enum { BASE_TIMEOUT_SECONDS = 10 };

// The firmware's voltage corners.
enum { SVS2 = 1, SVS = 2, SVS_PLUS = 3, NOMINAL = 4, NOMINAL_PLUS = 5, TURBO = 6, MAXIMUM = 255 };

// In the order of performance_mode's choices, with the figures of Qualcomm's own backends.
static const hl_wire_vote votes[] = {
    {0, 0},          {MAXIMUM, 40},    {TURBO, 100}, {TURBO, 100}, {NOMINAL_PLUS, 1000},
    {NOMINAL, 1000}, {SVS_PLUS, 1000}, {SVS, 1000},  {SVS2, 1000},
};

// The search path and the emulator's chip belong to the process, so one session starts at a time.
static pthread_mutex_t starting = PTHREAD_MUTEX_INITIALIZER;

static double deadline_seconds(const hl_session *session, uint64_t work) {
    // Far below what either does, so that a busy machine is not mistaken for a dead one.
    const double least_rate = hl_session_is_emulated(session) ? 4e6 : 1e9;
    return session->timeout_seconds > 0 ? session->timeout_seconds
                                        : (double)BASE_TIMEOUT_SECONDS + (double)work / least_rate;
}

static hl_status explain_refusal(const hl_wire_reply *reply, hl_error *err) {
    switch (reply->status) {
    case HL_WIRE_OK:
        return HL_OK;
    case HL_WIRE_BAD_INDEX:
        return hl_fail(
            err, HL_INVALID,
            "an index is out of range; check the row numbers or token ids that it is given");
    case HL_WIRE_NO_MEMORY:
        return hl_fail(
            err, HL_NO_MEMORY,
            "the DSP's heap is full; use a smaller graph, or close other users of the NPU");
    case HL_WIRE_NO_MAPPING:
        return hl_fail(err, HL_NO_MEMORY,
                       "the DSP's 32-bit address space is full; use a smaller model or context, or "
                       "leave some layers to the CPU");
    case HL_WIRE_NO_THREADS:
        return hl_fail(err, HL_UNAVAILABLE,
                       "the DSP gave no HVX threads; lower the option threads, or close other "
                       "users of the NPU");
    default:
        return hl_fail(err, HL_INVALID,
                       "the DSP refused a request (status %u, item %u), which is a fault in "
                       "hexlift; please report it",
                       reply->status, reply->value);
    }
}

hl_status hl_session_check(const hl_session *session, hl_error *err) {
    if (!session->channel)
        return hl_fail(err, HL_DEVICE_FAILED,
                       "the DSP has stopped; run again, which starts a new session");
    return HL_OK;
}

hl_status hl_session_call(hl_session *session, uint32_t method, const void *request,
                          size_t request_bytes, hl_wire_reply *reply, size_t reply_bytes,
                          uint64_t work, hl_error *err) {
    *reply = (hl_wire_reply){0};
    HL_TRY(hl_session_check(session, err));
    session->counts->rpc_calls++;
    const hl_status status =
        hl_channel_call(session->channel, hl_wire_scalars(method), request, request_bytes, reply,
                        reply_bytes, deadline_seconds(session, work), err);
    if (status == HL_DEVICE_FAILED)
        hl_session_close(session);
    return status == HL_OK ? explain_refusal(reply, err) : status;
}

static hl_status open_channel(hl_session *session, hl_error *err) {
    const hl_driver *driver = &session->driver;
    HL_TRY(hl_skel_install(&session->skel, err));
    HL_TRY(hl_driver_load(&session->driver, err));
    char text[512];
    if (hl_session_is_emulated(session) &&
        driver->hexlift_emulator_play(session->chip->hexagon_version, session->chip->hvx_contexts,
                                      (uint32_t)session->chip->vtcm_mib << 20, text,
                                      sizeof text) != 0)
        return hl_fail(err, HL_UNAVAILABLE,
                       "this machine has no Hexagon DSP, and the emulator cannot start: %s", text);

    session->hexagon_version = hl_driver_hexagon_version(driver);
    if (session->hexagon_version != 0 && session->hexagon_version < HL_OLDEST_HEXAGON)
        return hl_fail(
            err, HL_UNAVAILABLE,
            "this DSP is Hexagon v%u, and hexlift needs v%d or later; use the CPU on this device",
            session->hexagon_version, HL_OLDEST_HEXAGON);
    // This fails if the process has a session already. That one may well be unsigned, so go on.
    const int refusal = hl_driver_request_unsigned(driver);
    snprintf(text, sizeof text, "file:///%s?" HL_WIRE_ENTRY "&_modver=1.0&_dom=cdsp",
             session->skel.name);
    const hl_status status = hl_channel_open(driver, text, deadline_seconds(session, 0),
                                             &session->channel, &session->open_error, err);
    // A closed node says more than the driver's number.
    const char *node;
    if (status != HL_OK && !hl_session_is_emulated(session))
        HL_TRY(hl_nodes_check(&node, err));
    if (status != HL_OK)
        hl_error_prefix(
            err,
            refusal ? "the DSP will not take unsigned code, or has a signed session in this process"
                    : "cannot open a session on the DSP");
    return status;
}

static void warn_if_refused(const hl_session *session, const hl_wire_reply *reply) {
    if (reply->flags & HL_WIRE_VOTE_REFUSED)
        hl_log(session->log_level, HL_LOG_WARNING,
               "the DSP refused the vote for performance_mode, and chooses its own clock");
}

hl_status hl_session_start(hl_session *session, hl_error *err) {
    if (session->channel)
        return HL_OK;
    pthread_mutex_lock(&starting);
    hl_status status = open_channel(session, err);
    pthread_mutex_unlock(&starting);
    HL_TRY(status);
    session->generation++;
    session->request.hexagon_version = session->hexagon_version;
    if (session->request.corner != 0)
        hl_driver_request_low_latency(&session->driver, hl_channel_handle(session->channel));

    hl_wire_reply reply;
    status = hl_session_call(session, HL_WIRE_START, &session->request, sizeof session->request,
                             &reply, sizeof reply, 0, err);
    if (status == HL_OK && (reply.value == 0 || reply.value > HL_WIRE_MAX_WORKERS))
        status =
            hl_fail(err, HL_DEVICE_FAILED,
                    "the DSP claims %u threads, so its answers are damaged; restart the device",
                    reply.value);
    if (status != HL_OK) {
        hl_session_close(session);
        return status;
    }
    session->workers = session->request.workers = reply.value; // Plans count on it after a restart.
    session->counts->has_packets = reply.flags & HL_WIRE_COUNTS_PACKETS;
    warn_if_refused(session, &reply);
    return HL_OK;
}

hl_status hl_session_vote(hl_session *session, const char *mode, hl_error *err) {
    const hl_wire_vote vote =
        mode ? votes[hl_option_position(HL_OPTION_PERFORMANCE_MODE, mode)]
             : (hl_wire_vote){session->request.corner, session->request.sleep_latency_us};
    hl_wire_reply reply;
    HL_TRY(
        hl_session_call(session, HL_WIRE_VOTE, &vote, sizeof vote, &reply, sizeof reply, 0, err));
    warn_if_refused(session, &reply);
    return HL_OK;
}

hl_status hl_session_open(hl_session *session, const hl_options *options, hl_counts *counts,
                          hl_error *err) {
    const int mode = hl_option_number(options, HL_OPTION_PERFORMANCE_MODE);
    session->request = (hl_wire_start){
        .version = HL_WIRE_VERSION,
        .workers = (uint32_t)hl_option_number(options, HL_OPTION_THREADS),
        .corner = votes[mode].corner,
        .sleep_latency_us = votes[mode].sleep_latency_us,
    };
    session->log_level = hl_option_number(options, HL_OPTION_LOG_LEVEL);
    session->timeout_seconds = hl_option_number(options, HL_OPTION_TIMEOUT);
    session->counts = counts;
    counts->has_rpc_calls = true;
    HL_TRY(hl_chip_find(hl_option_text(options, HL_OPTION_SOC), &session->chip, err));
    HL_TRY(hl_skel_locate(&session->skel, hl_option_text(options, HL_OPTION_CACHE_DIR), err));
    return hl_session_start(session, err);
}

void hl_session_close(hl_session *session) {
    hl_channel_close(session->channel);
    session->channel = NULL;
}
