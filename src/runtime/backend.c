#include "src/runtime/backend.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "src/base/log.h"
#include "src/base/options.h"

static pthread_mutex_t living_lock = PTHREAD_MUTEX_INITIALIZER;
static hl_backend *living;
// Held while a shared backend starts, which is too long to hold the other lock.
static pthread_mutex_t sharing_lock = PTHREAD_MUTEX_INITIALIZER;

const char *hl_version(void) {
    return HL_VERSION;
}

hl_status hl_backend_create(const hl_options *options, hl_backend **out_backend, hl_error *err) {
    *out_backend = NULL;
    hl_backend *backend = calloc(1, sizeof *backend);
    if (!backend)
        return hl_fail_memory(err);
    backend->log_level = hl_option_number(options, HL_OPTION_LOG_LEVEL);
    backend->is_strict = hl_option_number(options, HL_OPTION_STRICT);
    backend->process = getpid();
    hl_status status =
        hl_report_start(&backend->report, hl_option_text(options, HL_OPTION_REPORT), err);
    if (status == HL_OK)
        status = hl_open_route(backend, options, err);
    if (status != HL_OK) {
        free(backend);
        return status;
    }
    pthread_mutex_init(&backend->lock, NULL);
    pthread_mutex_lock(&living_lock);
    backend->next = living;
    living = backend;
    pthread_mutex_unlock(&living_lock);
    hl_backend_log(backend, HL_LOG_INFO, "running on %s", backend->info.description);
    hl_options_warn_unused(options, backend->info.route);
    *out_backend = backend;
    return HL_OK;
}

// These two need the lock of sharing.
static hl_backend *find_shared(const hl_options *options) {
    pthread_mutex_lock(&living_lock);
    hl_backend *backend = living;
    while (backend && !(backend->sharers > 0 && backend->process == getpid() &&
                        hl_options_equal(backend->shared_by, options)))
        backend = backend->next;
    pthread_mutex_unlock(&living_lock);
    return backend;
}

static hl_status create_shared(const hl_options *options, hl_backend **out_backend, hl_error *err) {
    hl_options *copy;
    HL_TRY(hl_options_clone(options, &copy, err));
    const hl_status status = hl_backend_create(options, out_backend, err);
    if (status == HL_OK)
        (*out_backend)->shared_by = copy;
    else
        hl_options_destroy(copy);
    return status;
}

hl_status hl_backend_share(const hl_options *options, hl_backend **out_backend, hl_error *err) {
    pthread_mutex_lock(&sharing_lock);
    *out_backend = find_shared(options);
    const hl_status status = *out_backend ? HL_OK : create_shared(options, out_backend, err);
    if (*out_backend)
        (*out_backend)->sharers++;
    pthread_mutex_unlock(&sharing_lock);
    return status;
}

// Gives whether others still use it.
static bool leave_shared(hl_backend *backend) {
    pthread_mutex_lock(&sharing_lock);
    const bool lives = --backend->sharers > 0;
    pthread_mutex_unlock(&sharing_lock);
    return lives;
}

static void write_last_report(hl_backend *backend) {
    hl_error err;
    if (hl_report_save(&backend->report, &backend->info, &err) != HL_OK)
        hl_backend_log(backend, HL_LOG_ERROR, "%s", err.message);
}

// A backend that another thread is using is passed over, so that exiting never waits for a graph.
__attribute__((destructor)) static void write_reports_at_exit(void) {
    if (pthread_mutex_trylock(&living_lock) != 0)
        return;
    for (hl_backend *backend = living; backend; backend = backend->next) {
        if (backend->process == getpid() && pthread_mutex_trylock(&backend->lock) == 0) {
            write_last_report(backend);
            pthread_mutex_unlock(&backend->lock);
        }
    }
    pthread_mutex_unlock(&living_lock);
}

void hl_backend_destroy(hl_backend *backend) {
    if (!backend || (backend->shared_by && leave_shared(backend)))
        return;
    pthread_mutex_lock(&living_lock);
    hl_backend **link = &living;
    while (*link != backend)
        link = &(*link)->next;
    *link = backend->next;
    pthread_mutex_unlock(&living_lock);

    write_last_report(backend);
    hl_forget_plans(backend);
    backend->route->close(backend->device);
    hl_report_release(&backend->report);
    hl_options_destroy(backend->shared_by);
    pthread_mutex_destroy(&backend->lock);
    free(backend);
}

const hl_backend_info *hl_backend_describe(const hl_backend *backend) {
    return &backend->info;
}

void hl_backend_log(const hl_backend *backend, hl_log_level level, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    hl_log_list(backend ? backend->log_level : HL_LOG_WARNING, level, format, arguments);
    va_end(arguments);
}

void hl_report_declined(hl_backend *backend, const char *name, const char *op, const char *reason) {
    pthread_mutex_lock(&backend->lock);
    const uint64_t before = backend->report.declined;
    hl_report_add_declined(&backend->report, name, op, reason);
    if (backend->report.declined != before)
        hl_backend_log(backend, before == 0 ? HL_LOG_WARNING : HL_LOG_DEBUG,
                       "%s '%s' is left to the CPU: %s%s", op, name, reason,
                       before == 0 ? " (the report lists any others)" : "");
    pthread_mutex_unlock(&backend->lock);
}

hl_status hl_report_write(hl_backend *backend, hl_error *err) {
    pthread_mutex_lock(&backend->lock);
    const hl_status status = hl_report_save(&backend->report, &backend->info, err);
    pthread_mutex_unlock(&backend->lock);
    return status;
}

uint64_t hl_report_total(hl_backend *backend, hl_total total) {
    pthread_mutex_lock(&backend->lock);
    const uint64_t value = hl_report_value(&backend->report, total);
    pthread_mutex_unlock(&backend->lock);
    return value;
}
