#include "src/routes/qnn/precompiled.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "src/base/log.h"
#include "src/base/options.h"
#include "src/device/chips.h"
#include "src/routes/qnn/device.h"
#include "src/routes/qnn/storage.h"

// Qualcomm's provider runs a context on a later Hexagon, but not from before this one to after it.
enum { SECOND_GENERATION = 73 };

typedef struct executable {
    qn_device *device;
    qn_session *session;
    size_t input_count, port_count;
    void **addresses; // Of the ports, during a run.
} executable;

// --- What the context needs ---

static uint32_t version_of(const hl_precompiled_target *target) {
    const hl_chip *chip = hl_chip_with_qnn_id(target->qnn_id);
    return chip ? chip->hexagon_version : target->hexagon_version;
}

static bool runs_on(uint32_t version, const hl_chip *chip) {
    const uint32_t own = chip->hexagon_version;
    return version == 0 || own == 0 ||
           (version <= own && (version < SECOND_GENERATION) == (own < SECOND_GENERATION));
}

// Such as "v73, v75".
static const char *list_versions(const hl_precompiled *graph, char *text, size_t bytes) {
    for (size_t i = 0, at = 0; i < graph->target_count && at < bytes; i++)
        at += (size_t)snprintf(text + at, bytes - at, "%sv%u", i ? ", " : "",
                               version_of(&graph->targets[i]));
    return text;
}

hl_status hl_precompiled_fits(const hl_precompiled *graph, const hl_chip *chip, hl_error *err) {
    uint32_t vtcm_mib = 0;
    for (size_t i = 0; i < graph->target_count; i++) {
        if (!runs_on(version_of(&graph->targets[i]), chip))
            continue;
        vtcm_mib = graph->targets[i].vtcm_mib;
        if (chip->vtcm_mib == 0 || vtcm_mib <= chip->vtcm_mib)
            return HL_OK;
    }
    if (graph->target_count == 0)
        return HL_OK;
    if (vtcm_mib != 0)
        return hl_fail(err, HL_UNSUPPORTED,
                       "it was compiled for %u MiB of VTCM, and %s has %u; compile it for this "
                       "chip, or give hexlift the model that it was compiled from",
                       vtcm_mib, chip->name, chip->vtcm_mib);
    char versions[96];
    return hl_fail(err, HL_UNSUPPORTED,
                   "it was compiled for Hexagon %s, and %s is v%u; compile it for this chip, give "
                   "hexlift the model that it was compiled from, or with no DSP, set soc to v%u",
                   list_versions(graph, versions, sizeof versions), chip->name,
                   chip->hexagon_version, version_of(&graph->targets[0]));
}

static void warn_if_older(qn_device *device, const hl_precompiled *graph) {
    const hl_chip *chip = &device->target.chip;
    bool is_older = graph->target_count > 0 && chip->hexagon_version != 0;
    for (size_t i = 0; i < graph->target_count; i++) {
        const uint32_t version = version_of(&graph->targets[i]);
        is_older &= version != 0 && version != chip->hexagon_version;
    }
    char versions[96];
    if (is_older)
        hl_log(device->log_level, qn_warning_level(device, QN_WARNING_OLD_CONTEXT),
               "'%s' was compiled for Hexagon %s, and %s is v%u; compile it for this chip to get "
               "its full speed",
               graph->name, list_versions(graph, versions, sizeof versions), chip->name,
               chip->hexagon_version);
}

// The first two numbers, which say whose contexts a release reads. They are 0 if there are none.
typedef struct release {
    unsigned long major, minor;
} release;

static release release_of(const char *version) {
    char *end;
    const unsigned long major = strtoul(version + strspn(version, "vV"), &end, 10);
    return *end == '.' ? (release){major, strtoul(end + 1, NULL, 10)} : (release){0};
}

static hl_status check_release(const qn_device *device, const char *version, hl_error *err) {
    const release made = release_of(version ? version : ""),
                  own = release_of(qn_stack_describe(device->stack)->qnn_version);
    if (own.major == 0 || made.major < own.major ||
        (made.major == own.major && made.minor <= own.minor))
        return HL_OK;
    return hl_fail(err, HL_UNSUPPORTED,
                   "it was compiled by QNN %lu.%lu, and this is QNN %lu.%lu, which cannot read "
                   "that; install a later onnxruntime-qnn or set qnn_dir to one, or give hexlift "
                   "the model that it was compiled from",
                   made.major, made.minor, own.major, own.minor);
}

static hl_status measure(const hl_precompiled *graph, uint64_t *out_bytes, hl_error *err) {
    const char *path = graph->context_path;
    struct stat info;
    if (path && stat(path, &info) != 0)
        return hl_fail(err, HL_INVALID, "cannot read its context %.500s: %s; put the file there",
                       path, strerror(errno));
    if (path && !S_ISREG(info.st_mode))
        return hl_fail(err, HL_INVALID, "its context %.500s is not a file; put the file there",
                       path);
    *out_bytes = path ? (uint64_t)info.st_size : graph->context ? graph->context_bytes : 0;
    if (*out_bytes == 0)
        return hl_fail(err, HL_INVALID, "its context is empty; copy or compile the model again");
    if (!path && *out_bytes > INT32_MAX)
        return hl_fail(err, HL_UNSUPPORTED,
                       "its context is over 2 GiB; keep it in a file of its own");
    return HL_OK;
}

// The simulator has one VTCM size for the process, that of the graph that was loaded last, and
// fails to run any other. So ours must stay away, unless they are known to have the same.
static void keep_simulator_usable(qn_device *device, const hl_precompiled *graph) {
    const hl_precompiled_target *target = graph->target_count == 1 ? graph->targets : NULL;
    const hl_chip *chip = target ? hl_chip_with_qnn_id(target->qnn_id) : NULL;
    const uint32_t theirs = target && target->vtcm_mib ? target->vtcm_mib
                            : chip                     ? chip->vtcm_mib
                                                       : 0,
                   asked = (uint32_t)hl_option_number(device->options, HL_OPTION_VTCM_MB),
                   ours = asked ? asked : device->target.chip.vtcm_mib;
    if (qn_stack_describe(device->stack)->simulated && (theirs == 0 || theirs != ours))
        device->hvx_only = "QNN's simulator cannot run it beside a precompiled graph that may have "
                           "another VTCM size; compile that one for this chip";
}

// --- Loading and running ---

static void discard(void *opaque) {
    executable *e = opaque;
    qn_session_destroy(e->session);
    free((void *)e->addresses);
    free(e);
}

// The model has only its ports. Gives false if there is no memory.
static bool list_ports(const executable *e, const hl_precompiled *graph, qn_model *model,
                       const char **names) {
    bool ok = HL_PUSH(model->tensors, &(qn_tensor){.source = HL_NO_VALUE});
    for (size_t i = 0; ok && i < e->port_count; i++) {
        const bool is_input = i < e->input_count;
        const hl_precompiled_port *port =
            is_input ? &graph->inputs[i] : &graph->outputs[i - e->input_count];
        const hl_shape *shape = &port->memory.shape;
        qn_tensor tensor = {.form = {.type = qn_type_of(shape->type), .rank = shape->rank},
                            .source = HL_NO_VALUE};
        memcpy(tensor.form.dims, shape->dims, sizeof shape->dims);
        names[i] = port->name;
        const qn_id id = (qn_id)model->tensors.count;
        ok = HL_PUSH(model->tensors, &tensor) &&
             (is_input ? HL_PUSH(model->inputs, &id) : HL_PUSH(model->outputs, &id));
    }
    return ok;
}

static hl_status open_session(executable *e, const hl_precompiled *graph, hl_error *err) {
    qn_model model = {0};
    const char **names = (const char **)hl_zeroed(e->port_count, sizeof *names);
    e->addresses = (void **)hl_zeroed(e->port_count, sizeof *e->addresses);
    const qn_context context = {
        .data = (char *)graph->context,
        .bytes = graph->context_bytes,
        .graph_name = graph->name,
        .port_names = names,
        .path = graph->context_path,
        .is_multi_soc = graph->is_multi_soc,
        .spill_fill_bytes = graph->spill_fill_bytes,
    };
    const hl_status status =
        names && e->addresses && list_ports(e, graph, &model, names)
            ? qn_session_load(e->device->stack, &model, &context, &e->session, err)
            : hl_fail_memory(err);
    qn_model_release(&model);
    free((void *)names);
    return status;
}

hl_status hl_precompiled_load(void *opaque, const hl_precompiled *graph, void **out_executable,
                              hl_error *err) {
    qn_device *device = opaque;
    uint64_t bytes;
    HL_TRY(hl_precompiled_fits(graph, &device->target.chip, err));
    HL_TRY(check_release(device, graph->qnn_version, err));
    HL_TRY(measure(graph, &bytes, err));
    warn_if_older(device, graph);
    executable *e = malloc(sizeof *e);
    if (!e)
        return hl_fail_memory(err);
    *e = (executable){device, .input_count = graph->input_count,
                      .port_count = graph->input_count + graph->output_count};
    const hl_status status = open_session(e, graph, err);
    if (status != HL_OK) {
        if (graph->is_multi_soc && qn_stack_describe(device->stack)->simulated)
            hl_error_prefix(err,
                            "it is for several chips, and the simulator loads one chip's only");
        discard(e);
        return status;
    }
    keep_simulator_usable(device, graph);
    device->has_precompiled = true;
    device->counts->qnn_graphs++;
    device->counts->qnn_context_bytes += bytes;
    *out_executable = e;
    return HL_OK;
}

static hl_status run(void *opaque, const hl_run *request, hl_error *err) {
    executable *e = opaque;
    for (size_t i = 0; i < e->port_count; i++) {
        qn_storage *storage = qn_storage_of(&request->accesses[i]);
        e->addresses[i] = storage->memory + request->accesses[i].offset;
        if (i >= e->input_count)
            qn_storage_touch(storage);
    }
    e->device->counts->qnn_runs++;
    return qn_session_run(e->session, request, e->addresses, e->addresses + e->input_count, err);
}

const hl_route hl_route_precompiled = {.name = "qnn", .discard = discard, .run = run};
