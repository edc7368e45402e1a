#include "src/routes/hvx/executable.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { WORK_PER_ELEMENT = 64 }; // An elementwise float op, in multiplications.

struct hl_executable {
    hl_hvx_device *device;
    hl_draft draft;
    uint64_t work;
    hl_constants constants;

    uint32_t slot;       // In the device's `loaded`.
    uint32_t generation; // Of the session that holds the list.
    uint32_t handle;
    bool bound; // The DSP has `places`, as of this many unmappings:
    uint64_t unmappings;
    hl_wire_place *places;

    HL_ARRAY(uint8_t) request;
    hl_wire_reply *reply; // With room for each command's packets.
};

uint8_t *hl_draft_encode(const hl_draft *draft, size_t *out_bytes) {
    const hl_wire_program header = {(uint32_t)draft->regions.count,
                                    (uint32_t)draft->commands.count};
    *out_bytes = sizeof header + header.binding_count * sizeof(hl_wire_binding) +
                 header.command_count * sizeof(hl_wire_command);
    hl_wire_program *list = malloc(*out_bytes);
    if (!list)
        return NULL;
    *list = header;
    hl_wire_binding *bindings = (hl_wire_binding *)(list + 1);
    for (uint32_t i = 0; i < header.binding_count; i++) {
        const hl_region *region = &draft->regions.items[i];
        const bool output = region->node && hl_is_store(region->node);
        bindings[i] =
            (hl_wire_binding){(uint32_t)region->bytes, i == HL_BINDING_ARENA ? HL_WIRE_TEMPORARY
                                                       : output              ? HL_WIRE_OUTPUT
                                                                             : HL_WIRE_READ_ONLY};
    }
    hl_wire_command *commands = (hl_wire_command *)(bindings + header.binding_count);
    for (uint32_t i = 0; i < header.command_count; i++)
        commands[i] = draft->commands.items[i].wire;
    return (uint8_t *)list;
}

static void name_kernels(const hl_draft *draft, hl_kernel_names *kernels) {
    for (size_t i = 0; i < draft->commands.count; i++) {
        const hl_draft_command *command = &draft->commands.items[i];
        hl_kernel_names_add(&kernels[command->origin], command->kernel);
    }
}

// A store costs what it writes, however large its table. Packed weights count by their MACs alone.
static uint64_t estimate_work(const hl_graph *graph) {
    uint64_t work = 0;
    for (const hl_node *node = graph->nodes.items; node < graph->nodes.items + graph->nodes.count;
         node++) {
        const hl_shape *made =
            hl_is_store(node) ? hl_graph_shape(graph, node->inputs[0]) : &node->shape;
        if (node->op != HL_OP_LOAD || node->kind == 0)
            work +=
                hl_node_macs(graph, node) + WORK_PER_ELEMENT * (uint64_t)hl_shape_elements(made);
    }
    return work;
}

static hl_status compile(hl_executable *x, hl_error *err) {
    const hl_graph *graph = x->draft.graph;
    HL_TRY(hl_lower(&x->draft, err));
    HL_TRY(hl_schedule(&x->draft, err));
    const uint64_t arena_bytes = x->draft.regions.items[HL_BINDING_ARENA].bytes;
    if (arena_bytes > HL_MAX_STORAGE_BYTES)
        return hl_fail(err, HL_NO_MEMORY,
                       "the graph's activations need %llu MiB at once, and the DSP maps just under "
                       "2048; use a smaller batch, image or context",
                       (unsigned long long)(arena_bytes >> 20));
    x->work = estimate_work(graph);
    x->places = hl_zeroed(x->draft.regions.count, sizeof *x->places);
    x->reply = malloc(sizeof *x->reply + x->draft.commands.count * sizeof(uint64_t));
    if (!x->places || !x->reply)
        return hl_fail_memory(err);
    HL_TRY(
        hl_constants_place(&x->constants, &x->draft, &x->device->session, &x->device->chunks, err));
    hl_draft_drop_constants(&x->draft);
    hl_counts *counts = x->device->session.counts;
    if (arena_bytes >= counts->activation_bytes) {
        counts->activation_bytes = arena_bytes;
        return hl_graph_live_bytes(graph, &counts->live_bytes, err);
    }
    return HL_OK;
}

hl_status hl_executable_create(hl_hvx_device *device, const hl_graph *graph,
                               hl_kernel_names *kernels, hl_executable **out_executable,
                               hl_error *err) {
    hl_executable *x = malloc(sizeof *x);
    if (!x)
        return hl_fail_memory(err);
    *x = (hl_executable){.device = device,
                         .draft = {.graph = graph, .workers = device->session.workers}};
    const hl_status status = compile(x, err);
    if (status != HL_OK) {
        hl_executable_destroy(x);
        return status;
    }
    name_kernels(&x->draft, kernels);
    *out_executable = x;
    return HL_OK;
}

static void unload(hl_executable *x) {
    hl_session *session = &x->device->session;
    hl_wire_reply reply;
    if (hl_session_holds(session, x->generation))
        hl_session_call(session, HL_WIRE_UNLOAD, &x->handle, sizeof x->handle, &reply, sizeof reply,
                        0, NULL);
    hl_constants_unmap(&x->constants);
    if (x->device->loaded[x->slot] == x)
        x->device->loaded[x->slot] = NULL;
    x->generation = 0;
}

void hl_executable_destroy(hl_executable *executable) {
    if (!executable)
        return;
    unload(executable);
    hl_constants_release(&executable->constants, &executable->device->chunks);
    hl_draft_release(&executable->draft);
    free(executable->places);
    free(executable->request.items);
    free(executable->reply);
    free(executable);
}

static hl_status load(hl_executable *x, hl_error *err) {
    hl_hvx_device *device = x->device;
    if (hl_session_holds(&device->session, x->generation))
        return HL_OK;
    unload(x);
    x->slot = device->next_slot++ % HL_WIRE_MAX_PROGRAMS;
    if (device->loaded[x->slot])
        unload(device->loaded[x->slot]);
    size_t bytes;
    uint8_t *list = hl_draft_encode(&x->draft, &bytes);
    if (!list)
        return hl_fail_memory(err);
    const hl_status status = hl_session_call(&device->session, HL_WIRE_LOAD, list, bytes, x->reply,
                                             sizeof *x->reply, bytes, err);
    free(list);
    HL_TRY(status);
    device->loaded[x->slot] = x;
    x->handle = x->reply->value;
    x->generation = device->session.generation;
    x->bound = false;
    return HL_OK;
}

static hl_status grow_arena(hl_hvx_device *device, uint64_t bytes, hl_error *err) {
    if (device->arena && bytes <= device->arena_bytes)
        return HL_OK;
    hl_storage_destroy(device->arena);
    device->arena = NULL;
    // Some to spare, as a growing context asks for a little more each time.
    device->arena_bytes = bytes < HL_MAX_STORAGE_BYTES / 2 ? bytes + bytes / 8 : bytes;
    return hl_storage_create(&device->session, device->arena_bytes, &device->arena, err);
}

static hl_storage *storage_of(const hl_executable *x, const hl_access *accesses, size_t binding) {
    const hl_node *node = x->draft.regions.items[binding].node;
    if (node)
        return accesses[node->access].buffer->storage;
    return binding == HL_BINDING_ARENA ? x->device->arena
                                       : hl_constant_storage(&x->constants, binding);
}

// Brings each binding's memory into the right layout, and onto the DSP.
static hl_status find_places(hl_executable *x, const hl_access *accesses, hl_error *err) {
    for (size_t i = 0; i < x->draft.regions.count; i++) {
        const hl_region *region = &x->draft.regions.items[i];
        hl_storage *storage = storage_of(x, accesses, i);
        const uint64_t offset =
            region->node ? accesses[region->node->access].offset : x->constants.homes[i].offset;
        const hl_range range = {offset, offset + region->bytes};
        if (region->node)
            HL_TRY(region->packed
                       ? hl_storage_make_packed(storage, range, &region->node->shape, err)
                       : hl_storage_make_plain(storage, range, err));
        HL_TRY(hl_storage_map(storage, err));
        const hl_wire_place place = {storage->mapping, (uint32_t)offset};
        x->bound &= place.mapping == x->places[i].mapping && place.offset == x->places[i].offset;
        x->places[i] = place;
    }
    x->bound &= x->unmappings == x->device->session.unmappings;
    return HL_OK;
}

static void append(hl_executable *x, const void *data, size_t bytes) {
    memcpy(x->request.items + x->request.count, data, bytes);
    x->request.count += bytes;
}

// Takes over the storages' stale ranges. The DSP invalidates them before it looks at anything else.
static hl_status write_request(hl_executable *x, const hl_access *accesses, hl_error *err) {
    const size_t bindings = x->draft.regions.count;
    hl_wire_run header = {.program = x->handle, .place_count = x->bound ? 0 : (uint32_t)bindings};
    size_t most_ranges = 0;
    for (size_t i = 0; i < bindings; i++)
        most_ranges += storage_of(x, accesses, i)->stale_count;
    x->request.count = 0;
    if (!HL_RESERVE(x->request, sizeof header + bindings * sizeof *x->places +
                                    most_ranges * sizeof(hl_wire_range)))
        return hl_fail_memory(err);
    x->request.count = sizeof header;
    append(x, x->places, header.place_count * sizeof *x->places);
    for (size_t i = 0; i < bindings; i++) {
        hl_storage *storage = storage_of(x, accesses, i);
        for (; storage->stale_count > 0; header.stale_count++) {
            const hl_range stale = storage->stale[--storage->stale_count];
            append(x,
                   &(hl_wire_range){{storage->mapping, (uint32_t)stale.begin},
                                    (uint32_t)(stale.end - stale.begin)},
                   sizeof(hl_wire_range));
        }
    }
    memcpy(x->request.items, &header, sizeof header);
    return HL_OK;
}

static void count_packets(const hl_executable *x, uint64_t *origin_packets) {
    hl_counts *counts = x->device->session.counts;
    const uint64_t *packets = (const uint64_t *)(x->reply + 1);
    counts->packets += x->reply->packets;
    counts->critical_packets += x->reply->critical_packets;
    for (size_t i = 0; i < x->draft.commands.count; i++)
        origin_packets[x->draft.commands.items[i].origin] += packets[i];
}

static hl_status execute(hl_executable *x, const hl_access *accesses, uint64_t *origin_packets,
                         hl_error *err) {
    hl_session *session = &x->device->session;
    HL_TRY(grow_arena(x->device, x->draft.regions.items[HL_BINDING_ARENA].bytes, err));
    HL_TRY(load(x, err));
    HL_TRY(find_places(x, accesses, err));
    HL_TRY(write_request(x, accesses, err));
    const bool counted = session->counts->has_packets;
    const size_t reply_bytes =
        sizeof *x->reply + (counted ? x->draft.commands.count * sizeof(uint64_t) : 0);
    const hl_status status = hl_session_call(session, HL_WIRE_RUN, x->request.items,
                                             x->request.count, x->reply, reply_bytes, x->work, err);
    x->bound = status == HL_OK;
    x->unmappings = session->unmappings;
    if (status == HL_OK && counted)
        count_packets(x, origin_packets);
    else if (x->reply->status == HL_WIRE_BAD_INDEX && x->reply->value < x->draft.commands.count)
        hl_blame(x->draft.graph, x->draft.commands.items[x->reply->value].origin, err);
    else if (status !=
             HL_OK) // The stale ranges may not have arrived. A new session has no old lines.
        hl_session_close(session);
    return status;
}

hl_status hl_executable_run(hl_executable *x, const hl_run *run, hl_error *err) {
    hl_session *session = &x->device->session;
    HL_TRY(hl_session_start(session, err));
    if (run->performance_mode)
        HL_TRY(hl_session_vote(session, run->performance_mode, err));
    const hl_status status = execute(x, run->accesses, run->packets, err);
    if (!run->performance_mode || !session->channel)
        return status;
    const hl_status restored = hl_session_vote(session, NULL, status == HL_OK ? err : NULL);
    return status == HL_OK ? restored : status;
}
