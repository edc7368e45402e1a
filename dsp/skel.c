// The FastRPC entry point. Nothing from the host is trusted: every request is copied, then checked.
#include <stdatomic.h>

#include "dsp/runtime/firmware.h"
#include "dsp/runtime/power.h"
#include "dsp/runtime/program.h"

enum { MAX_SESSIONS = 16 };
enum { SCALARS_OPEN = 0x00020001, SCALARS_CLOSE = 0x01000010 };
enum { RPC_OK = 0, RPC_NO_MEMORY = 0x02, RPC_BAD_PARAMETER = 0x0e };

typedef union remote_arg {
    struct {
        uint8_t *data;
        uint32_t size;
    } buffer;
    uint64_t handle;
} remote_arg;

typedef struct program_slot {
    uint32_t handle; // As in hl_mapping.
    hl_program *program;
} program_slot;

typedef struct session {
    hl_pool *pool; // NULL until started.
    bool voted;
    hl_mappings mappings;
    program_slot programs[HL_WIRE_MAX_PROGRAMS];
} session;

typedef struct session_slot {
    atomic_bool busy; // One call at a time, so nothing is unmapped or closed under a running graph.
    uint32_t handle;
    session *session;
} session_slot;

typedef struct request {
    const uint8_t *in;
    uint32_t in_bytes;
    uint8_t *extra; // What follows the reply in the output buffer.
    uint32_t extra_bytes;
    hl_wire_reply reply;
} request;

static session_slot sessions[MAX_SESSIONS];

static bool read_exactly(request *r, void *out, uint32_t bytes) {
    if (r->in_bytes != bytes) {
        r->reply.status = HL_WIRE_BAD_REQUEST;
        return false;
    }
    memcpy(out, r->in, bytes);
    return true;
}

static program_slot *find_program(session *s, request *r, uint32_t handle) {
    program_slot *slot = &s->programs[handle % HL_WIRE_MAX_PROGRAMS];
    if (slot->program && slot->handle == handle)
        return slot;
    r->reply.status = HL_WIRE_BAD_HANDLE;
    return NULL;
}

static void cast_vote(session *s, hl_wire_vote wanted, hl_wire_reply *reply) {
    if (wanted.corner == 0) {
        if (s->voted)
            hl_power_release(s);
        s->voted = false;
    } else if (hl_power_vote(s, (uint8_t)wanted.corner, wanted.sleep_latency_us)) {
        s->voted = true;
    } else {
        reply->flags |= HL_WIRE_VOTE_REFUSED;
    }
}

static void vote(session *s, request *r) {
    hl_wire_vote wanted;
    if (!read_exactly(r, &wanted, sizeof wanted))
        return;
    if (wanted.corner > UINT8_MAX)
        r->reply.status = HL_WIRE_BAD_REQUEST;
    else
        cast_vote(s, wanted, &r->reply);
}

static void start(session *s, request *r) {
    hl_wire_start options;
    if (!read_exactly(r, &options, sizeof options))
        return;
    if (options.version != HL_WIRE_VERSION || options.corner > UINT8_MAX) {
        r->reply.status = HL_WIRE_BAD_VERSION;
        return;
    }
    s->pool =
        hl_pool_create(options.workers, options.hexagon_version >= 73 ? HL_CORE_V73 : HL_CORE_V68);
    if (!s->pool) {
        r->reply.status = HL_WIRE_NO_THREADS;
        return;
    }
    cast_vote(s, (hl_wire_vote){options.corner, options.sleep_latency_us}, &r->reply);
    r->reply.flags |= hexlift_emulator_packets ? HL_WIRE_COUNTS_PACKETS : 0;
    r->reply.value = hl_pool_size(s->pool);
}

static void map(session *s, request *r) {
    hl_wire_map buffer;
    if (read_exactly(r, &buffer, sizeof buffer) &&
        !hl_mappings_add(&s->mappings, buffer, &r->reply.value))
        r->reply.status = HL_WIRE_NO_MAPPING;
}

static void unmap(session *s, request *r) {
    uint32_t handle;
    if (read_exactly(r, &handle, sizeof handle) && !hl_mappings_remove(&s->mappings, handle))
        r->reply.status = HL_WIRE_BAD_HANDLE;
}

static void load(session *s, request *r) {
    for (uint32_t i = 0; i < HL_WIRE_MAX_PROGRAMS; i++) {
        program_slot *slot = &s->programs[i];
        if (slot->program)
            continue;
        slot->program = hl_program_load(r->in, r->in_bytes, hl_pool_size(s->pool), &r->reply);
        slot->handle = (slot->handle | i) + HL_WIRE_MAX_PROGRAMS;
        if (slot->program)
            r->reply.value = slot->handle;
        return;
    }
    r->reply.status = HL_WIRE_NO_MEMORY;
}

static void unload(session *s, request *r) {
    uint32_t handle;
    program_slot *slot =
        read_exactly(r, &handle, sizeof handle) ? find_program(s, r, handle) : NULL;
    if (slot) {
        hl_program_destroy(slot->program);
        slot->program = NULL;
    }
}

static bool invalidate_stale(const session *s, const uint8_t *ranges, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) {
        hl_wire_range range;
        memcpy(&range, ranges + i * sizeof range, sizeof range);
        const uint8_t *address = hl_mappings_find(&s->mappings, range.place, range.bytes);
        if (!address)
            return false;
        hl_cache_invalidate(address, range.bytes);
    }
    return true;
}

static void run(session *s, request *r) {
    const uint32_t mark = hl_packets();
    hl_wire_run header = {0};
    if (r->in_bytes >= sizeof header)
        memcpy(&header, r->in, sizeof header);
    const uint64_t places_bytes = (uint64_t)header.place_count * sizeof(hl_wire_place);
    const uint64_t ranges_bytes = (uint64_t)header.stale_count * sizeof(hl_wire_range);
    if (r->in_bytes != sizeof header + places_bytes + ranges_bytes ||
        !invalidate_stale(s, r->in + sizeof header + places_bytes, header.stale_count)) {
        r->reply.status = HL_WIRE_BAD_REQUEST;
        return;
    }
    const program_slot *slot = find_program(s, r, header.program);
    if (!slot)
        return;
    hl_program *program = slot->program;
    if (header.place_count == program->binding_count) {
        if (!hl_program_bind(program, &s->mappings, &header, r->in + sizeof header, &r->reply))
            return;
    } else if (header.place_count != 0 || !program->bound ||
               program->bound_at != s->mappings.removals) {
        r->reply.status = HL_WIRE_BAD_REQUEST;
        return;
    }
    r->reply.packets = r->reply.critical_packets = hl_packets() - mark;
    const bool counted = r->extra_bytes == (program->end - program->begin) * sizeof(uint64_t);
    hl_program_run(program, s->pool, &r->reply, counted ? r->extra : NULL);
}

static int serve(session *s, uint32_t method, const remote_arg *args) {
    static void (*const methods[HL_WIRE_METHOD_END])(session *, request *) = {
        [HL_WIRE_START] = start, [HL_WIRE_MAP] = map,       [HL_WIRE_UNMAP] = unmap,
        [HL_WIRE_LOAD] = load,   [HL_WIRE_UNLOAD] = unload, [HL_WIRE_RUN] = run,
        [HL_WIRE_VOTE] = vote,
    };
    const remote_arg in = args[0], out = args[1];
    if (out.buffer.size < sizeof(hl_wire_reply))
        return RPC_BAD_PARAMETER;
    request r = {
        .in = in.buffer.data,
        .in_bytes = in.buffer.size,
        .extra = out.buffer.data + sizeof r.reply,
        .extra_bytes = out.buffer.size - sizeof r.reply,
    };
    if ((method == HL_WIRE_START) == (s->pool == NULL))
        methods[method](s, &r);
    else
        r.reply.status = HL_WIRE_BAD_REQUEST;
    memcpy(out.buffer.data, &r.reply, sizeof r.reply);
    return RPC_OK;
}

static int open_session(uint64_t *out_handle) {
    for (uint32_t i = 0; i < MAX_SESSIONS; i++) {
        session_slot *slot = &sessions[i];
        if (atomic_exchange(&slot->busy, true))
            continue;
        session *s = slot->session ? NULL : memalign(_Alignof(session), sizeof *s);
        if (s) {
            slot->session = memset(s, 0, sizeof *s);
            *out_handle = slot->handle = (slot->handle | i) + MAX_SESSIONS;
        }
        atomic_store(&slot->busy, false);
        if (s)
            return RPC_OK;
    }
    return RPC_NO_MEMORY;
}

static void close_session(session *s) {
    hl_pool_destroy(s->pool);
    for (uint32_t i = 0; i < HL_WIRE_MAX_PROGRAMS; i++)
        hl_program_destroy(s->programs[i].program);
    hl_mappings_clear(&s->mappings);
    if (s->voted)
        hl_power_release(s);
    free(s);
}

__attribute__((visibility("default"))) int
hexlift_skel_handle_invoke(uint64_t handle, uint32_t scalars, remote_arg *args);

int hexlift_skel_handle_invoke(uint64_t handle, uint32_t scalars, remote_arg *args) {
    if (scalars == SCALARS_OPEN)
        return open_session(&args[2].handle);
    const uint32_t method = scalars >> 24;
    if (scalars == SCALARS_CLOSE)
        handle = args[0].handle;
    else if (method < HL_WIRE_START || method >= HL_WIRE_METHOD_END ||
             scalars != hl_wire_scalars(method))
        return RPC_BAD_PARAMETER;

    session_slot *slot = &sessions[handle % MAX_SESSIONS];
    while (atomic_exchange(&slot->busy, true))
        __asm__ volatile("pause(#255)");
    int result = RPC_OK;
    if (!slot->session || slot->handle != handle) {
        result = RPC_BAD_PARAMETER;
    } else if (scalars == SCALARS_CLOSE) {
        close_session(slot->session);
        slot->session = NULL;
    } else {
        result = serve(slot->session, method, args);
    }
    atomic_store(&slot->busy, false);
    return result;
}
