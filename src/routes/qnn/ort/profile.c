#include "src/routes/qnn/ort/profile.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "src/base/error.h"
#include "src/base/files.h"
#include "src/base/options.h"
#include "src/routes/qnn/ort/build.h"
#include "src/routes/qnn/ort/find.h"

static hl_status use_named_file(qn_profiler *profiler, const char *file, hl_error *err) {
    const char *dot = strrchr(file, '.');
    if (!dot || strcmp(dot, ".csv") != 0)
        return hl_fail(err, HL_INVALID,
                       "profiling_file is %.500s, but Qualcomm's plugin needs it to end in .csv",
                       file);
    int error = hl_absolute_path(profiler->file, file);
    if (error == 0)
        error = hl_probe_file(profiler->file);
    return error == 0
               ? HL_OK
               : hl_fail(err, HL_INVALID, "cannot write profiling_file, %.500s: %s; name another",
                         file, strerror(error));
}

hl_status qn_profiler_open(qn_profiler *profiler, const hl_options *options, hl_error *err) {
    const char *file = hl_option_text(options, HL_OPTION_PROFILING_FILE);
    if (hl_option_is(options, HL_OPTION_PROFILING, "off"))
        return HL_OK;
    if (*file)
        return use_named_file(profiler, file, err);
    if (hl_option_is(options, HL_OPTION_PROFILING, "optrace"))
        return hl_fail(err, HL_INVALID,
                       "profiling=optrace writes its trace beside profiling_file; set that too");
    if (!qn_scratch_make(&profiler->scratch, options))
        return hl_fail(err, HL_INVALID,
                       "the profiler has no temporary folder; set TMPDIR or profiling_file");
    qn_join(profiler->file, profiler->scratch.path, "events.csv");
    qn_scratch_remove(&profiler->scratch);
    return HL_OK;
}

hl_status qn_profiler_begin(qn_profiler *profiler, hl_error *err) {
    if (*profiler->scratch.path && mkdir(profiler->scratch.path, S_IRWXU) != 0)
        return hl_fail(err, HL_UNAVAILABLE,
                       "cannot make the profiler's folder %.500s: %s; set profiling_file",
                       profiler->scratch.path, strerror(errno));
    struct stat facts;
    profiler->start = *profiler->file && stat(profiler->file, &facts) == 0 ? facts.st_size : 0;
    return HL_OK;
}

void qn_profiler_end(const qn_profiler *profiler) {
    qn_scratch_remove(&profiler->scratch);
}

typedef struct event {
    const char *kind, *unit, *level, *name;
    uint64_t amount;
} event;

static bool parse(char *line, event *out) {
    enum { STAMP, KIND, AMOUNT, UNIT, SOURCE, LEVEL, FIELD_COUNT };
    const char *fields[FIELD_COUNT];
    for (size_t i = 0; i < FIELD_COUNT; i++)
        fields[i] = strsep(&line, ",");
    if (line)
        *out = (event){fields[KIND], fields[UNIT], fields[LEVEL], line,
                       strtoull(fields[AMOUNT], NULL, 10)};
    return line != NULL;
}

static void add_to_totals(const event *e, hl_counts *counts) {
    if (strcmp(e->kind, "EXECUTE") == 0 && strcmp(e->unit, "US") == 0)
        counts->qnn_microseconds += e->amount;
    else if (strcmp(e->unit, "CYCLES") == 0)
        counts->qnn_cycles += e->amount;
}

void qn_profiler_collect(const qn_profiler *profiler, const uint32_t *origins, size_t node_count,
                         uint64_t *cycles) {
    FILE *file = *profiler->file ? fopen(profiler->file, "re") : NULL;
    if (!file)
        return;
    char *line = NULL;
    size_t capacity = 0;
    const bool found = fseek(file, profiler->start, SEEK_SET) == 0;
    for (event e; found && getline(&line, &capacity, file) > 0;) {
        if (!parse(line, &e))
            continue;
        if (strcmp(e.level, "ROOT") == 0 && profiler->counts)
            add_to_totals(&e, profiler->counts);
        else if (cycles && strcmp(e.kind, "NODE") == 0 && strcmp(e.unit, "CYCLES") == 0 &&
                 qn_node_named(e.name) < node_count)
            cycles[origins[qn_node_named(e.name)]] += e.amount;
    }
    free(line);
    fclose(file);
}
