#include "frontends/onnxruntime/run_options.h"

#include <stdio.h>

#include "frontends/onnxruntime/session.h"

static _Thread_local const ox_session *running;
static _Thread_local ox_mode running_mode;

// Those of Qualcomm's provider that cannot be honoured.
static hl_status check_refused(const OrtRunOptions *options, hl_error *err) {
    static const struct {
        const char *key, *reason;
    } refused[] = {
        {"qnn.htp_perf_mode_post_run", "after a run, the session's performance_mode holds again"},
        {"qnn.rpc_control_latency", "it is set for a session, as rpc_control_latency"},
        {"qnn.lora_config", "its adapters patch a graph that Qualcomm's tools compiled for them"},
        {"kvcache_rewind", "hexlift does not use Genie"},
    };
    for (size_t i = 0; i < FE_COUNT(refused); i++)
        if (ort->GetRunConfigEntry(options, refused[i].key))
            return fe_error(err, HL_INVALID, "the run option %s is refused: %s; remove it",
                            refused[i].key, refused[i].reason);
    return HL_OK;
}

hl_status ox_read_run_options(ox_session *session, const OrtRunOptions *options, hl_error *err) {
    static const char *const keys[] = {"hexlift.performance_mode", "qnn.perf_mode",
                                       "qnn.htp_perf_mode"};
    FE_TRY(check_refused(options, err));
    const char *mode = NULL;
    for (size_t i = 0; i < FE_COUNT(keys) && !mode; i++)
        mode = ort->GetRunConfigEntry(options, keys[i]);
    running = session;
    snprintf(running_mode.text, sizeof running_mode.text, "%s", mode ? mode : "");
    pthread_mutex_lock(&session->lock);
    session->latest_mode = running_mode;
    pthread_mutex_unlock(&session->lock);
    return HL_OK;
}

ox_mode ox_mode_of_run(ox_session *session) {
    if (running == session)
        return running_mode;
    pthread_mutex_lock(&session->lock);
    const ox_mode mode = session->latest_mode;
    pthread_mutex_unlock(&session->lock);
    return mode;
}
