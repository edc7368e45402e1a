#include "src/device/channel.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "src/base/array.h"
#include "src/base/error.h"

enum { CLOSE_SECONDS = 2 };

typedef enum task { IDLE, OPEN, CALL, CLOSE } task;

struct hl_channel {
    hl_driver driver;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    task task;      // While it is not IDLE, the fields below `abandoned` are the thread's.
    bool abandoned; // The thread is to close the handle and free the channel.

    char *uri;
    bool is_open;
    uint64_t handle;
    uint32_t scalars;
    HL_ARRAY(uint8_t) in, out;
    int result;
};

static void release(hl_channel *channel) {
    pthread_cond_destroy(&channel->changed);
    pthread_mutex_destroy(&channel->lock);
    free(channel->uri);
    free(channel->in.items);
    free(channel->out.items);
    free(channel);
}

static void perform(hl_channel *c, task what) {
    if (what == OPEN) {
        c->result = c->driver.remote_handle64_open(c->uri, &c->handle);
        c->is_open = c->result == 0;
    } else if (what == CALL) {
        hl_rpc_buffer buffers[] = {{c->in.items, c->in.count}, {c->out.items, c->out.count}};
        c->result = c->driver.remote_handle64_invoke(c->handle, c->scalars, buffers);
    } else if (c->is_open) {
        c->driver.remote_handle64_close(c->handle);
        c->is_open = false;
    }
}

static void *serve(void *argument) {
    hl_channel *channel = argument;
    task what = IDLE;
    pthread_mutex_lock(&channel->lock);
    while (what != CLOSE && !channel->abandoned) {
        while (channel->task == IDLE)
            pthread_cond_wait(&channel->changed, &channel->lock);
        what = channel->task;
        pthread_mutex_unlock(&channel->lock);
        perform(channel, what);
        pthread_mutex_lock(&channel->lock);
        channel->task = IDLE;
        pthread_cond_broadcast(&channel->changed);
    }
    const bool abandoned = channel->abandoned;
    pthread_mutex_unlock(&channel->lock);
    if (abandoned) {
        perform(channel, CLOSE);
        release(channel);
    }
    return NULL;
}

// Needs the lock.
static bool await_idle(hl_channel *channel, double seconds) {
    struct timespec deadline;
    clock_gettime(CLOCK_MONOTONIC, &deadline);
    const int64_t nanoseconds = deadline.tv_nsec + (int64_t)(seconds * 1e9);
    deadline.tv_sec += (time_t)(nanoseconds / 1000000000);
    deadline.tv_nsec = (long)(nanoseconds % 1000000000);
    while (channel->task != IDLE &&
           pthread_cond_timedwait(&channel->changed, &channel->lock, &deadline) == 0)
        continue;
    return channel->task == IDLE;
}

// Needs the lock. Returns whether the task was done in time. If not, the DSP's session is ended, so
// that it cannot go on writing to shared memory.
static bool complete(hl_channel *channel, task what, double seconds) {
    channel->task = what;
    pthread_cond_broadcast(&channel->changed);
    if (await_idle(channel, seconds))
        return true;
    hl_driver_end_session(&channel->driver);
    await_idle(channel, CLOSE_SECONDS);
    return false;
}

static hl_status submit(hl_channel *channel, task what, double seconds, hl_error *err) {
    pthread_mutex_lock(&channel->lock);
    const bool in_time = complete(channel, what, seconds);
    pthread_mutex_unlock(&channel->lock);
    if (!in_time)
        return hl_fail(err, HL_DEVICE_FAILED,
                       "the DSP did not answer within %.0f s, so its session was ended; run again, "
                       "which starts a new one, and if the DSP is only slow, raise the option "
                       "timeout (HEXLIFT_TIMEOUT)",
                       seconds);
    if (channel->result == 0)
        return HL_OK;
    hl_error_set(err, "FastRPC error 0x%x: %s", (unsigned)channel->result,
                 hl_driver_explain(channel->result));
    return what == OPEN ? HL_UNAVAILABLE : HL_DEVICE_FAILED;
}

// The host's signals are left to its own threads.
static bool start_thread(hl_channel *channel) {
    sigset_t all, old;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &old);
    const bool started = pthread_create(&channel->thread, NULL, serve, channel) == 0;
    pthread_sigmask(SIG_SETMASK, &old, NULL);
    return started;
}

hl_status hl_channel_open(const hl_driver *driver, const char *uri, double seconds,
                          hl_channel **out_channel, int *out_error, hl_error *err) {
    *out_error = 0;
    hl_channel *channel = malloc(sizeof *channel);
    if (!channel)
        return hl_fail_memory(err);
    *channel = (hl_channel){.driver = *driver, .uri = strdup(uri)};
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&channel->changed, &monotonic);
    pthread_condattr_destroy(&monotonic);
    pthread_mutex_init(&channel->lock, NULL);
    if (!channel->uri || !start_thread(channel)) {
        release(channel);
        return hl_fail_memory(err);
    }
    const hl_status status = submit(channel, OPEN, seconds, err);
    if (status == HL_UNAVAILABLE)
        *out_error = channel->result;
    if (status == HL_OK)
        *out_channel = channel;
    else
        hl_channel_close(channel);
    return status;
}

void hl_channel_close(hl_channel *channel) {
    if (!channel)
        return;
    const pthread_t thread = channel->thread;
    pthread_mutex_lock(&channel->lock);
    if (channel->task == IDLE)
        complete(channel, CLOSE, CLOSE_SECONDS);
    const bool stuck = channel->task != IDLE;
    channel->abandoned = stuck;
    pthread_mutex_unlock(&channel->lock);
    if (stuck) {
        pthread_detach(thread);
    } else {
        pthread_join(thread, NULL);
        release(channel);
    }
}

uint64_t hl_channel_handle(const hl_channel *channel) {
    return channel->handle;
}

hl_status hl_channel_call(hl_channel *channel, uint32_t scalars, const void *in, size_t in_bytes,
                          void *out, size_t out_bytes, double seconds, hl_error *err) {
    channel->in.count = channel->out.count = 0;
    if (!HL_RESERVE(channel->in, in_bytes) || !HL_RESERVE(channel->out, out_bytes))
        return hl_fail_memory(err);
    channel->scalars = scalars;
    channel->in.count = in_bytes;
    channel->out.count = out_bytes;
    memcpy(channel->in.items, in, in_bytes);
    HL_TRY(submit(channel, CALL, seconds, err));
    memcpy(out, channel->out.items, out_bytes);
    return HL_OK;
}
