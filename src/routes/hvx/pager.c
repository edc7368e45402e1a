// Segments end only where something must be unmapped, and the piece that goes is the one whose next
// use is furthest off. As a model's tokens pass over its weights in a cycle, most of the address
// space then keeps the same pieces, and the others take turns in the rest.
#include "src/routes/hvx/pager.h"

#include <stdlib.h>

#include "src/base/log.h"

enum {
    PIECES_PER_BUDGET = 8, // At least, if they must take turns.
    FINEST_CUT = 32,       // As a part of what one command needs. Finer ones would gain little.
    LEAST_PIECE_BYTES = 64 << 10,
};

// The pieces that a command needs and that are not mapped, the largest first, as they are the
// hardest to find a gap for.
typedef struct wanted {
    const hl_site *sites[HL_WIRE_OPERANDS + 1];
    uint32_t count;
    uint64_t bytes;
} wanted;

static uint64_t size_of(hl_range range) {
    return range.end - range.begin;
}

static size_t site_count(const hl_pager *pager) {
    return pager->draft->regions.count;
}

static bool lies_across_pieces(const hl_site *site) {
    return site->range.end > site->piece->range.end;
}

// Gives each site the piece that it starts in, and says whether all of them are mapped whole.
static bool find_pieces(const hl_pager *pager) {
    bool mapped = true;
    for (hl_site *site = pager->sites; site < pager->sites + site_count(pager); site++) {
        if (site->storage)
            site->piece = hl_storage_piece(site->storage, site->range.begin);
        mapped &= !lies_across_pieces(site) && hl_piece_is_mapped(site->piece);
    }
    return mapped;
}

static void forget_uses(const hl_space *space) {
    for (hl_piece *piece = space->pieces; piece; piece = piece->next)
        piece->next_use = SIZE_MAX;
}

// What it would take to map all sites at once.
static uint64_t demand(const hl_pager *pager) {
    uint64_t bytes = 0;
    forget_uses(pager->space);
    for (const hl_site *site = pager->sites; site < pager->sites + site_count(pager); site++) {
        if (lies_across_pieces(site)) {
            bytes += size_of(site->range);
        } else if (site->piece->next_use != 0) {
            site->piece->next_use = 0;
            bytes += site->piece->bytes;
        }
    }
    return bytes;
}

static bool needs_cutting(const hl_site *site, uint64_t limit) {
    return site->storage && (lies_across_pieces(site) || size_of(site->piece->range) > limit ||
                             hl_piece_has_lost_its_start(site->piece));
}

static int by_storage(const void *left, const void *right) {
    const uintptr_t a = (uintptr_t)((const hl_site *)left)->storage;
    const uintptr_t b = (uintptr_t)((const hl_site *)right)->storage;
    return (a > b) - (a < b);
}

static hl_status cut_storages(const hl_pager *pager, uint64_t limit, hl_error *err) {
    const size_t count = site_count(pager);
    hl_site *sorted = hl_zeroed(count, sizeof *sorted);
    hl_range *ranges = hl_zeroed(count, sizeof *ranges);
    hl_status status = sorted && ranges ? HL_OK : hl_fail_memory(err);
    if (status == HL_OK)
        qsort(memcpy(sorted, pager->sites, count * sizeof *sorted), count, sizeof *sorted,
              by_storage);
    for (size_t first = 0, end = 0; status == HL_OK && first < count; first = end) {
        bool needed = false;
        for (; end < count && sorted[end].storage == sorted[first].storage; end++) {
            ranges[end] = sorted[end].range;
            needed |= needs_cutting(&sorted[end], limit);
        }
        if (needed)
            status = hl_storage_cut(sorted[first].storage, ranges + first, end - first, limit, err);
    }
    free(sorted);
    free(ranges);
    return status;
}

static hl_status arrange(const hl_pager *pager, hl_error *err) {
    const hl_space *space = pager->space;
    uint64_t limit = space->piece_limit;
    if (demand(pager) > space->budget && limit > space->budget / PIECES_PER_BUDGET)
        limit = space->budget / PIECES_PER_BUDGET;
    HL_TRY(cut_storages(pager, limit < LEAST_PIECE_BYTES ? LEAST_PIECE_BYTES : limit, err));
    find_pieces(pager);
    return HL_OK;
}

hl_status hl_pager_locate(const hl_pager *pager, hl_error *err) {
    return find_pieces(pager) ? HL_OK : arrange(pager, err);
}

static void want(wanted *w, const hl_site *site) {
    for (uint32_t i = 0; i < w->count; i++)
        if (w->sites[i]->piece == site->piece)
            return;
    if (hl_piece_is_mapped(site->piece))
        return;
    uint32_t at = w->count++;
    for (; at > 0 && w->sites[at - 1]->piece->bytes < site->piece->bytes; at--)
        w->sites[at] = w->sites[at - 1];
    w->sites[at] = site;
    w->bytes += site->piece->bytes;
}

static wanted wanted_by(const hl_pager *pager, size_t position) {
    const hl_wire_command *command = &pager->draft->commands.items[position].wire;
    wanted w = {0};
    want(&w, &pager->sites[HL_BINDING_ARENA]);
    for (uint32_t i = 0; i < command->operand_count; i++)
        want(&w, &pager->sites[command->operands[i].binding]);
    return w;
}

// Stops at the first site whose piece is refused, and gives it, or else NULL.
static hl_status map_wanted(const wanted *w, const hl_site **out_refused, hl_error *err) {
    *out_refused = NULL;
    for (uint32_t i = 0; i < w->count && !*out_refused; i++) {
        HL_TRY(hl_piece_map(w->sites[i]->piece, err));
        *out_refused = hl_piece_is_mapped(w->sites[i]->piece) ? NULL : w->sites[i];
    }
    return HL_OK;
}

// Counts commands from `position`, on into the list's next run.
static void find_next_uses(const hl_pager *pager, size_t position) {
    const size_t count = pager->draft->commands.count;
    forget_uses(pager->space);
    for (size_t distance = count; distance-- > 0;) {
        const hl_wire_command *command =
            &pager->draft->commands.items[(position + distance) % count].wire;
        for (uint32_t i = 0; i < command->operand_count; i++)
            pager->sites[command->operands[i].binding].piece->next_use = distance;
    }
    pager->sites[HL_BINDING_ARENA].piece->next_use = 0;
}

// Of those that only other lists use, the latest goes first, as lists too come round in a cycle.
static hl_piece *least_useful(const hl_space *space) {
    hl_piece *worst = NULL;
    for (hl_piece *piece = space->pieces; piece; piece = piece->next)
        if (hl_piece_is_mapped(piece) && piece->next_use > 0 &&
            (!worst || piece->next_use > worst->next_use ||
             (piece->next_use == worst->next_use && piece->mapped_at > worst->mapped_at)))
            worst = piece;
    return worst;
}

static void note_crowding(hl_space *space) {
    if (!space->crowded)
        hl_log(space->session->log_level, HL_LOG_INFO,
               "the DSP maps about %.0f MiB at once, so the buffers take turns, which costs time",
               (double)space->budget / (1 << 20));
    space->crowded = true;
}

static void make_room(const hl_pager *pager, size_t position, const wanted *w) {
    hl_space *space = pager->space;
    if (w->count == 0 || hl_space_has_room(space, w->count, w->bytes))
        return;
    find_next_uses(pager, position);
    for (hl_piece *victim;
         !hl_space_has_room(space, w->count, w->bytes) && (victim = least_useful(space));) {
        note_crowding(space);
        hl_piece_unmap(victim);
    }
}

// The first time, the gaps may only have been too small, and starting afresh has cured that.
static void lower_budget(hl_space *space, uint64_t likely_limit) {
    if (space->compacted) // Some is left for the DSP's heap, and for the arguments of calls.
        space->budget = (likely_limit < space->budget ? likely_limit : space->budget) / 16 * 15;
    space->compacted = true;
}

// Whether smaller pieces might let a command fit, whose own were refused with nothing else mapped.
static bool lower_piece_limit(hl_space *space, const wanted *w, const hl_site *refused) {
    const hl_site *largest = w->sites[0];
    const uint64_t bytes = size_of(largest->piece->range);
    if (refused == largest && bytes <= size_of(largest->range) + HL_PAGE_BYTES)
        return false;
    space->piece_limit = (bytes < space->piece_limit ? bytes : space->piece_limit) / 2;
    return space->piece_limit >= w->bytes / FINEST_CUT && space->piece_limit >= LEAST_PIECE_BYTES;
}

static hl_status give_up(const hl_pager *pager, size_t position, hl_error *err) {
    hl_space *space = pager->space;
    hl_space_clear(space, NULL);
    const wanted w = wanted_by(pager, position);
    const uint64_t fits = hl_space_measure(space, w.bytes);
    hl_space_forget_limits(space);
    space->crowded = true;
    hl_error_set(err,
                 "it needs %.1f MiB mapped for the DSP at once, the largest piece having %.1f, but "
                 "only about %.1f fit; use a smaller model, batch or context, or leave this layer "
                 "to the CPU",
                 (double)w.bytes / (1 << 20), (double)w.sites[0]->piece->bytes / (1 << 20),
                 (double)fits / (1 << 20));
    hl_blame(pager->draft->graph, pager->draft->commands.items[position].origin, err);
    return HL_NO_MEMORY;
}

// A refusal does not say why. If the pieces then fit in an empty space, there was too much in all,
// and else they are too large.
static hl_status map_command(const hl_pager *pager, size_t position, hl_error *err) {
    hl_space *space = pager->space;
    for (;;) {
        const hl_site *refused;
        wanted w = wanted_by(pager, position);
        make_room(pager, position, &w);
        HL_TRY(map_wanted(&w, &refused, err));
        if (!refused)
            return HL_OK;
        const uint64_t likely_limit = hl_space_mapped_bytes(space) + refused->piece->bytes / 2;
        // Once a command has run, the arena holds what the later ones need.
        hl_space_clear(space, position > 0 ? pager->sites[HL_BINDING_ARENA].piece : NULL);
        w = wanted_by(pager, position);
        HL_TRY(map_wanted(&w, &refused, err));
        if (!refused) {
            lower_budget(space, likely_limit);
            return HL_OK;
        }
        if (!lower_piece_limit(space, &w, refused))
            return give_up(pager, position, err);
        HL_TRY(arrange(pager, err));
    }
}

hl_status hl_pager_map_segment(const hl_pager *pager, size_t first, size_t *out_end,
                               hl_error *err) {
    const size_t count = pager->draft->commands.count;
    size_t mapped = 0;
    while (mapped < site_count(pager) && hl_piece_is_mapped(pager->sites[mapped].piece))
        mapped++;
    *out_end = count;
    if (mapped == site_count(pager) || first == count)
        return HL_OK;
    HL_TRY(map_command(pager, first, err));
    for (*out_end = first + 1; *out_end < count; ++*out_end) {
        const wanted w = wanted_by(pager, *out_end);
        const hl_site *refused;
        if (w.count > 0 && !hl_space_has_room(pager->space, w.count, w.bytes))
            break;
        HL_TRY(map_wanted(&w, &refused, err));
        if (refused)
            break;
    }
    return HL_OK;
}
