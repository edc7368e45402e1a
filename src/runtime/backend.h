#ifndef HL_RUNTIME_BACKEND_H
#define HL_RUNTIME_BACKEND_H

#include <pthread.h>
#include <sys/types.h>

#include "src/routes/route.h"
#include "src/runtime/report.h"

typedef struct hl_compiled hl_compiled;

struct hl_backend {
    pthread_mutex_t lock; // Held during each public call on the backend, its buffers or its plans.
    const hl_route *route;
    void *device;
    hl_backend_info info;
    hl_error why_not_qnn;
    int log_level;
    bool is_strict;
    hl_report report;
    hl_compiled *recent; // The cache of plans, the latest first.

    pid_t process;    // That made it. A forked child leaves the report to its parent.
    hl_backend *next; // Among those whose reports are written at exit.

    hl_options *shared_by; // The options that find it, or NULL if it is not shared.
    size_t sharers;
};

// These need the lock.
void hl_buffer_release(hl_buffer *buffer);
void hl_forget_plans(hl_backend *backend);

// Sets `route`, `device` and `info`.
hl_status hl_open_route(hl_backend *backend, const hl_options *options, hl_error *err);

#endif
