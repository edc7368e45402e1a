#include "src/routes/hvx/space.h"

#include <inttypes.h>
#include <stdlib.h>

enum { SYSTEM_HEAP = 25, CACHED = 1, MAP_FD_DELAYED = 3 };

void hl_space_init(hl_space *space, hl_session *session) {
    *space = (hl_space){.session = session};
    hl_space_forget_limits(space);
}

void hl_space_forget_limits(hl_space *space) {
    space->budget = HL_DSP_MEMORY_BYTES;
    space->piece_limit = HL_MAX_TENSOR_BYTES;
    space->compacted = space->crowded = false;
}

uint64_t hl_space_mapped_bytes(const hl_space *space) {
    uint64_t bytes = 0;
    for (const hl_piece *piece = space->pieces; piece; piece = piece->next)
        bytes += hl_piece_is_mapped(piece) ? piece->bytes : 0;
    return bytes;
}

bool hl_space_has_room(const hl_space *space, uint32_t count, uint64_t bytes) {
    for (const hl_piece *piece = space->pieces; piece; piece = piece->next)
        count += hl_piece_is_mapped(piece);
    return count <= HL_WIRE_MAX_MAPPINGS && hl_space_mapped_bytes(space) + bytes <= space->budget;
}

void hl_space_clear(hl_space *space, const hl_piece *kept) {
    for (hl_piece *piece = space->pieces; piece; piece = piece->next)
        if (piece != kept)
            hl_piece_unmap(piece);
}

uint64_t hl_space_measure(hl_space *space, uint64_t most) {
    enum { TRIALS = 7 };
    uint64_t fits = 0;
    for (int i = 0; i < TRIALS; i++) {
        const hl_range middle = {0, (fits + most) / 2};
        hl_piece *trial = NULL;
        const bool mapped = hl_piece_create(space, middle, &trial, NULL) == HL_OK &&
                            hl_piece_map(trial, NULL) == HL_OK && hl_piece_is_mapped(trial);
        hl_piece_destroy(trial);
        *(mapped ? &fits : &most) = middle.end;
    }
    return fits;
}

hl_status hl_piece_create(hl_space *space, hl_range range, hl_piece **out_piece, hl_error *err) {
    const hl_driver *driver = &space->session->driver;
    const uint64_t origin = range.begin - range.begin % HL_PAGE_BYTES;
    const uint64_t bytes = hl_round_up(range.end - origin + HL_WIRE_OVERREAD_BYTES, HL_PAGE_BYTES);
    if (bytes > INT32_MAX)
        return hl_fail(err, HL_NO_MEMORY,
                       "tensors that overlap span %" PRIu64 " MiB, and the DSP maps just under "
                       "2048 in one piece; use a smaller model, batch or context",
                       bytes >> 20);
    hl_piece *piece = malloc(sizeof *piece);
    if (!piece)
        return hl_fail_memory(err);
    // The kernel clears the pages, as it does any that it gives to a process.
    uint8_t *memory = driver->rpcmem_alloc(SYSTEM_HEAP, CACHED, (int)bytes);
    if (!memory) {
        free(piece);
        return hl_fail(err, HL_NO_MEMORY,
                       "the driver would not allocate %" PRIu64
                       " bytes of shared memory; use a smaller model or context, and on Linux "
                       "check that this user may open /dev/dma_heap/system",
                       range.end - range.begin);
    }
    *out_piece = piece;
    *piece = (hl_piece){
        .space = space,
        .next = space->pieces,
        .range = range,
        .origin = origin,
        .memory = memory,
        .bytes = (uint32_t)bytes,
        .fd = driver->rpcmem_to_fd(memory),
        .stale = {{0, bytes}}, // The DSP may have read these pages under their last owner.
        .stale_count = 1,
    };
    space->pieces = piece;
    return HL_OK;
}

static void withdraw(hl_piece *piece) {
    if (piece->offered)
        piece->space->session->driver.fastrpc_munmap(HL_CDSP_DOMAIN, piece->fd, piece->memory,
                                                     piece->bytes);
    piece->offered = 0;
}

void hl_piece_destroy(hl_piece *piece) {
    if (!piece)
        return;
    hl_piece_unmap(piece);
    withdraw(piece);
    piece->space->session->driver.rpcmem_free(piece->memory);
    hl_piece **link = &piece->space->pieces;
    while (*link != piece)
        link = &(*link)->next;
    *link = piece->next;
    free(piece);
}

// An offer costs the DSP no addresses, so it stands for as long as the driver has room.
void hl_piece_unmap(hl_piece *piece) {
    hl_session *session = piece->space->session;
    if (hl_piece_is_mapped(piece)) {
        hl_wire_reply reply;
        // If the DSP may still have it mapped, it must not go on running.
        if (hl_session_call(session, HL_WIRE_UNMAP, &piece->mapping, sizeof piece->mapping, &reply,
                            sizeof reply, piece->bytes, NULL) != HL_OK)
            hl_session_close(session);
        session->unmappings++;
    }
    piece->generation = 0;
    if (piece->space->withdraws)
        withdraw(piece);
}

static bool offer(hl_piece *piece) {
    hl_space *space = piece->space;
    if (piece->offered == space->session->generation)
        return true;
    withdraw(piece);
    if (space->session->driver.fastrpc_mmap(HL_CDSP_DOMAIN, piece->fd, piece->memory, 0,
                                            piece->bytes, MAP_FD_DELAYED) == 0) {
        piece->offered = space->session->generation;
        return true;
    }
    space->withdraws = true;
    for (hl_piece *other = space->pieces; other; other = other->next)
        if (!hl_piece_is_mapped(other))
            withdraw(other);
    return false;
}

static hl_status map_once(hl_piece *piece, hl_error *err) {
    hl_session *session = piece->space->session;
    HL_TRY(hl_session_check(session, err)); // Or the driver would open a session of its own.
    if (hl_piece_is_mapped(piece) || !offer(piece))
        return HL_OK;
    hl_wire_reply reply;
    const hl_status status =
        hl_session_call(session, HL_WIRE_MAP, &(hl_wire_map){piece->fd, piece->bytes},
                        sizeof(hl_wire_map), &reply, sizeof reply, piece->bytes, err);
    if (status != HL_OK)
        return reply.status == HL_WIRE_NO_MAPPING ? HL_OK : status;
    piece->mapping = reply.value;
    piece->generation = session->generation;
    piece->mapped_at = ++piece->space->mappings;
    return HL_OK;
}

// One refusal may be chance, and is not worth drawing conclusions from.
hl_status hl_piece_map(hl_piece *piece, hl_error *err) {
    HL_TRY(map_once(piece, err));
    return map_once(piece, err);
}

static uint64_t gap_between(hl_range a, hl_range b) {
    return a.end < b.begin ? b.begin - a.end : b.end < a.begin ? a.begin - b.end : 0;
}

// Invalidating too much is safe, as the DSP flushes all that it writes here at the end of each run.
void hl_piece_mark_stale(hl_piece *piece, hl_range range) {
    range = (hl_range){range.begin - piece->origin, range.end - piece->origin};
    hl_range *nearest = piece->stale;
    for (uint32_t i = 1; i < piece->stale_count; i++)
        if (gap_between(piece->stale[i], range) < gap_between(*nearest, range))
            nearest = &piece->stale[i];
    if (piece->stale_count == 0 || (gap_between(*nearest, range) > HL_PAGE_BYTES &&
                                    piece->stale_count < HL_MAX_STALE_RANGES)) {
        piece->stale[piece->stale_count++] = range;
        return;
    }
    nearest->begin = range.begin < nearest->begin ? range.begin : nearest->begin;
    nearest->end = range.end > nearest->end ? range.end : nearest->end;
}
