// Progress, on standard error. A terminal gets one line that is drawn again, and a log gets a line
// when a stage starts, and then one now and then.
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/cli.h"

enum { BAR_COLUMNS = 20, STAGE_COLUMNS = 36 };
static const double TERMINAL_SECONDS = 0.1, LOG_SECONDS = 10;

// It describes standard error, of which there is one.
static struct {
    bool enabled, on_terminal, is_drawn;
    char stage[128];
    double shown_at;
} progress;

static double seconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

void hl_progress_enable(const hl_options *options) {
    const char *level = hl_options_get(options, "log_level"), *terminal = getenv("TERM");
    progress.enabled =
        strcmp(level, "off") != 0 && strcmp(level, "error") != 0 && strcmp(level, "warning") != 0;
    progress.on_terminal = isatty(STDERR_FILENO) && terminal && strcmp(terminal, "dumb") != 0;
}

void hl_progress_clear(void) {
    if (progress.is_drawn)
        fputs("\r\033[K", stderr);
    progress.is_drawn = false;
}

static void draw(const char *stage, size_t done, size_t total) {
    char bar[BAR_COLUMNS + 1] = "";
    for (size_t i = 0; i < BAR_COLUMNS; i++)
        bar[i] = i * total < done * BAR_COLUMNS ? '#' : '.';
    // The cursor goes back to the start, so that a line of the library's log covers this one.
    if (total > 0)
        fprintf(stderr, "\r%-*.*s [%s] %zu/%zu\033[K\r", STAGE_COLUMNS, STAGE_COLUMNS, stage, bar,
                done, total);
    else
        fprintf(stderr, "\r%.*s\033[K\r", 2 * STAGE_COLUMNS, stage);
    progress.is_drawn = true;
}

void hl_progress(const char *stage, size_t done, size_t total) {
    const bool is_new = strncmp(stage, progress.stage, sizeof progress.stage - 1) != 0;
    const double now = seconds_now(), pause = progress.on_terminal ? TERMINAL_SECONDS : LOG_SECONDS;
    if (!progress.enabled || (!is_new && now - progress.shown_at < pause))
        return;
    snprintf(progress.stage, sizeof progress.stage, "%s", stage);
    progress.shown_at = now;
    if (progress.on_terminal)
        draw(stage, done, total);
    else if (total > 0)
        fprintf(stderr, "hexlift: %s: %zu of %zu\n", stage, done, total);
    else
        fprintf(stderr, "hexlift: %s\n", stage);
}
