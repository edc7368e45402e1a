// The HVX route: our own kernels on the DSP, over FastRPC.
#include <stdio.h>
#include <stdlib.h>

#include "src/base/options.h"
#include "src/device/detect.h"
#include "src/routes/hvx/executable.h"

static void close_device(void *opaque) {
    hl_hvx_device *device = opaque;
    hl_session_close(&device->session);
    hl_piece_destroy(device->arena);
    free(device);
}

static void describe(hl_hvx_device *device, const hl_options *options, hl_backend_info *info) {
    const hl_session *session = &device->session;
    const bool emulated = hl_session_is_emulated(session);
    hl_chip chip = *session->chip;
    if (!emulated) {
        const hl_machine machine = hl_machine_here(&session->driver);
        const bool named = *hl_option_text(options, HL_OPTION_SOC);
        hl_machine_chip(&machine, named ? session->chip : NULL, &chip);
        hl_warn_of_other_chip(options, &chip);
    }
    snprintf(device->soc, sizeof device->soc, "%s", chip.name);
    snprintf(device->description, sizeof device->description, "%s%s (Hexagon v%u), %u HVX thread%s",
             emulated ? "emulated " : "", device->soc, session->hexagon_version, session->workers,
             session->workers == 1 ? "" : "s");
    *info = (hl_backend_info){
        .soc = device->soc,
        .description = device->description,
        .emulated = emulated,
        .hexagon_version = session->hexagon_version,
        .threads = session->workers,
        .memory_bytes = hl_storage_most_bytes(),
        .max_buffer_bytes = hl_storage_most_bytes(),
    };
}

static hl_status open_device(const hl_options *options, hl_backend_info *info, hl_counts *counts,
                             void **out_device, hl_error *err) {
    hl_hvx_device *device = calloc(1, sizeof *device);
    if (!device)
        return hl_fail_memory(err);
    hl_space_init(&device->space, &device->session);
    const hl_status status = hl_session_open(&device->session, options, counts, err);
    if (status != HL_OK) {
        close_device(device);
        return status;
    }
    describe(device, options, info);
    *out_device = device;
    return HL_OK;
}

static hl_status allocate(void *device, uint64_t bytes, void **out_storage, hl_error *err) {
    hl_storage *storage = NULL;
    const hl_status status =
        hl_storage_create(&((hl_hvx_device *)device)->space, bytes, &storage, err);
    *out_storage = storage;
    return status;
}

static void release(void *storage) {
    hl_space_forget_limits(((hl_storage *)storage)->space);
    hl_storage_destroy(storage);
}

static hl_status write_storage(void *storage, uint64_t offset, hl_source source, size_t bytes,
                               hl_error *err) {
    return hl_storage_write(storage, offset, source, bytes, err);
}

static hl_status read_storage(void *storage, uint64_t offset, void *data, size_t bytes,
                              hl_error *err) {
    return hl_storage_read(storage, offset, data, bytes, err);
}

static hl_status compile(void *device, const hl_graph *graph, hl_kernel_names *kernels,
                         void **out_executable, hl_error *err) {
    hl_executable *executable = NULL;
    const hl_status status = hl_executable_create(device, graph, kernels, &executable, err);
    *out_executable = executable;
    return status;
}

static void discard(void *executable) {
    hl_executable_destroy(executable);
}

static hl_status run(void *executable, const hl_run *request, hl_error *err) {
    return hl_executable_run(executable, request, err);
}

const hl_route hl_route_hvx = {
    .name = "hvx",
    .runs_rewrites = true,
    .accepts = hl_hvx_accepts,
    .open = open_device,
    .close = close_device,
    .allocate = allocate,
    .release = release,
    .write = write_storage,
    .read = read_storage,
    .compile = compile,
    .discard = discard,
    .run = run,
};
