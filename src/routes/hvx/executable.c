#include "src/routes/hvx/executable.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "src/routes/hvx/pager.h"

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
    hl_site *sites; // Of the run in progress.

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
    if (arena_bytes > HL_MAX_TENSOR_BYTES)
        return hl_fail(err, HL_NO_MEMORY,
                       "the graph's activations need %llu MiB at once, and the DSP maps just under "
                       "2048; use a smaller batch, image or context",
                       (unsigned long long)(arena_bytes >> 20));
    x->work = estimate_work(graph);
    x->places = hl_zeroed(x->draft.regions.count, sizeof *x->places);
    x->sites = hl_zeroed(x->draft.regions.count, sizeof *x->sites);
    x->reply = malloc(sizeof *x->reply + x->draft.commands.count * sizeof(uint64_t));
    if (!x->places || !x->sites || !x->reply)
        return hl_fail_memory(err);
    HL_TRY(
        hl_constants_place(&x->constants, &x->draft, &x->device->space, &x->device->chunks, err));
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
    free(executable->sites);
    free(executable->request.items);
    free(executable->reply);
    free(executable);
}

// Gives back the DSP's heap, and the addresses that it could grow into.
static void free_heap(hl_hvx_device *device) {
    for (uint32_t slot = 0; slot < HL_WIRE_MAX_PROGRAMS; slot++)
        if (device->loaded[slot])
            unload(device->loaded[slot]);
    hl_space_clear(&device->space, NULL);
}

static hl_status send_list(hl_executable *x, const uint8_t *list, size_t bytes, hl_error *err) {
    return hl_session_call(&x->device->session, HL_WIRE_LOAD, list, bytes, x->reply,
                           sizeof *x->reply, bytes, err);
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
    hl_status status = send_list(x, list, bytes, err);
    if (x->reply->status == HL_WIRE_NO_MEMORY) {
        free_heap(device);
        status = send_list(x, list, bytes, err);
    }
    free(list);
    HL_TRY(status);
    device->loaded[x->slot] = x;
    x->handle = x->reply->value;
    x->generation = device->session.generation;
    x->bound = false;
    return HL_OK;
}

// Where addresses are short, a prompt's large arena is not kept for the tokens that follow.
static hl_status fit_arena(hl_hvx_device *device, uint64_t bytes, hl_error *err) {
    const uint64_t held = device->arena ? device->arena->range.end : 0;
    const bool wasteful = device->space.crowded && held > 2 * bytes + device->space.budget / 16;
    if (device->arena && bytes <= held && !wasteful)
        return HL_OK;
    hl_piece_destroy(device->arena);
    device->arena = NULL;
    // Some to spare, as a growing context asks for a little more each time.
    const hl_range range = {0, bytes < HL_MAX_TENSOR_BYTES / 2 ? bytes + bytes / 8 : bytes};
    return hl_piece_create(&device->space, range, &device->arena, err);
}

static void find_sites(hl_executable *x, const hl_access *accesses) {
    for (size_t i = 0; i < x->draft.regions.count; i++) {
        const hl_region *region = &x->draft.regions.items[i];
        const hl_access *access = region->node ? &accesses[region->node->access] : NULL;
        const uint64_t offset = access ? access->offset : x->constants.homes[i].offset;
        x->sites[i] = (hl_site){.range = {offset, offset + region->bytes}};
        if (i == HL_BINDING_ARENA)
            x->sites[i].piece = x->device->arena;
        else
            x->sites[i].storage =
                access ? access->buffer->storage : hl_constant_storage(&x->constants, i);
    }
}

// Brings each of the caller's tensors into the layout that the list reads.
static hl_status convert_sites(const hl_executable *x, hl_error *err) {
    for (size_t i = 0; i < x->draft.regions.count; i++) {
        const hl_region *region = &x->draft.regions.items[i];
        const hl_site *site = &x->sites[i];
        if (region->packed)
            HL_TRY(hl_storage_make_packed(site->storage, site->range, &region->node->shape, err));
        else if (region->node)
            HL_TRY(hl_storage_make_plain(site->storage, site->range, err));
    }
    return HL_OK;
}

static void find_places(hl_executable *x) {
    for (size_t i = 0; i < x->draft.regions.count; i++) {
        const hl_piece *piece = x->sites[i].piece;
        const hl_wire_place place = {hl_piece_is_mapped(piece) ? piece->mapping : 0,
                                     (uint32_t)(x->sites[i].range.begin - piece->origin)};
        x->bound &= place.mapping == x->places[i].mapping && place.offset == x->places[i].offset;
        x->places[i] = place;
    }
    x->bound &= x->unmappings == x->device->session.unmappings;
}

static void append(hl_executable *x, const void *data, size_t bytes) {
    memcpy(x->request.items + x->request.count, data, bytes);
    x->request.count += bytes;
}

static bool take_stale_ranges(hl_executable *x, hl_piece *piece, hl_wire_run *header) {
    if (piece->stale_count == 0 || !hl_piece_is_mapped(piece))
        return true;
    if (!HL_RESERVE(x->request, piece->stale_count * sizeof(hl_wire_range)))
        return false;
    for (; piece->stale_count > 0; header->stale_count++) {
        const hl_range stale = piece->stale[--piece->stale_count];
        append(x,
               &(hl_wire_range){{piece->mapping, (uint32_t)stale.begin},
                                (uint32_t)(stale.end - stale.begin)},
               sizeof(hl_wire_range));
    }
    return true;
}

// Takes over the pieces' stale ranges. The DSP invalidates them before it looks at anything else.
static hl_status write_request(hl_executable *x, hl_wire_run header, hl_error *err) {
    const size_t bindings = x->draft.regions.count;
    header.place_count = x->bound ? 0 : (uint32_t)bindings;
    x->request.count = 0;
    if (!HL_RESERVE(x->request, sizeof header + bindings * sizeof *x->places))
        return hl_fail_memory(err);
    x->request.count = sizeof header;
    append(x, x->places, header.place_count * sizeof *x->places);
    for (size_t i = 0; i < bindings; i++)
        if (!take_stale_ranges(x, x->sites[i].piece, &header))
            return hl_fail_memory(err);
    memcpy(x->request.items, &header, sizeof header);
    return HL_OK;
}

static void count_packets(const hl_executable *x, size_t first, size_t end,
                          uint64_t *origin_packets) {
    hl_counts *counts = x->device->session.counts;
    const uint64_t *packets = (const uint64_t *)(x->reply + 1);
    counts->packets += x->reply->packets;
    counts->critical_packets += x->reply->critical_packets;
    for (size_t i = first; i < end; i++)
        origin_packets[x->draft.commands.items[i].origin] += packets[i - first];
}

static hl_status run_segment(hl_executable *x, size_t first, size_t end, uint64_t *origin_packets,
                             hl_error *err) {
    hl_session *session = &x->device->session;
    const hl_wire_run header = {.program = x->handle,
                                .skip_first = (uint32_t)first,
                                .skip_last = (uint32_t)(x->draft.commands.count - end)};
    const bool whole = end - first == x->draft.commands.count;
    const bool counted = session->counts->has_packets;
    const size_t reply_bytes = sizeof *x->reply + (counted ? (end - first) * sizeof(uint64_t) : 0);
    find_places(x);
    x->bound &= whole;
    x->reply->status = HL_WIRE_OK;
    hl_status status = write_request(x, header, err);
    if (status == HL_OK)
        status = hl_session_call(session, HL_WIRE_RUN, x->request.items, x->request.count, x->reply,
                                 reply_bytes, x->work, err);
    x->bound = status == HL_OK && whole;
    x->unmappings = session->unmappings;
    if (status == HL_OK && counted)
        count_packets(x, first, end, origin_packets);
    else if (x->reply->status == HL_WIRE_BAD_INDEX && x->reply->value < x->draft.commands.count)
        hl_blame(x->draft.graph, x->draft.commands.items[x->reply->value].origin, err);
    else if (status != HL_OK)
        hl_session_close(session); // Stale ranges may be lost, but a new one has no old lines.
    return status;
}

static hl_status execute(hl_executable *x, const hl_access *accesses, uint64_t *origin_packets,
                         hl_error *err) {
    const hl_pager pager = {&x->device->space, &x->draft, x->sites};
    HL_TRY(fit_arena(x->device, x->draft.regions.items[HL_BINDING_ARENA].bytes, err));
    HL_TRY(load(x, err));
    find_sites(x, accesses);
    HL_TRY(hl_pager_locate(&pager, err));
    HL_TRY(convert_sites(x, err));
    size_t end = 0;
    do {
        const size_t first = end;
        HL_TRY(hl_pager_map_segment(&pager, first, &end, err));
        HL_TRY(run_segment(x, first, end, origin_packets, err));
    } while (end < x->draft.commands.count);
    return HL_OK;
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
