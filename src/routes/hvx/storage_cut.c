// Choosing where a storage's pieces begin and end. A buffer does not know where its tensors are
// until a plan runs on it, so bytes are moved then, once, and only if the pieces do not suit.
#include <stdlib.h>

#include "src/routes/hvx/storage.h"

static int by_begin(const void *left, const void *right) {
    const hl_range *a = left, *b = right;
    return (a->begin > b->begin) - (a->begin < b->begin);
}

// Sorts the ranges, and joins those that overlap. Gives how many are left.
static size_t merge(hl_range *ranges, size_t count) {
    qsort(ranges, count, sizeof *ranges, by_begin);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (kept == 0 || ranges[i].begin >= ranges[kept - 1].end)
            ranges[kept++] = ranges[i];
        else if (ranges[i].end > ranges[kept - 1].end)
            ranges[kept - 1].end = ranges[i].end;
    }
    return kept;
}

// Where a piece should end. The spans, which may not be cut, are those that end after its start.
static uint64_t choose_end(hl_range piece, const hl_range *span, const hl_range *spans_end,
                           uint64_t limit) {
    if (span == spans_end || span->begin >= piece.end)
        return piece.end;
    const uint64_t end = piece.end - piece.begin > limit ? piece.begin + limit : piece.end;
    if (span->begin >= end) // What nothing uses is never mapped, so it may be of any size.
        return span->begin;
    for (; span < spans_end && span->begin < end; span++)
        if (span->end > end)
            return span->begin >= piece.begin + HL_PAGE_BYTES ? span->begin : span->end;
    return end;
}

// Makes a new piece, from the start of the one at `position` up to `end`. An old one goes once all
// of it has been taken, so little more than one piece is ever held twice.
static hl_status carve(hl_storage *storage, size_t position, uint64_t end, hl_error *err) {
    if (!HL_RESERVE(storage->pieces, 1))
        return hl_fail_memory(err);
    hl_piece **const slot = storage->pieces.items + position, **rest = slot, *fresh;
    hl_piece **const last = storage->pieces.items + storage->pieces.count;
    HL_TRY(hl_piece_create(storage->space, (hl_range){(*slot)->range.begin, end}, &fresh, err));
    hl_prepare_pages(fresh->memory, fresh->bytes);
    for (uint64_t at = fresh->range.begin; at < end;) {
        hl_piece *old = *rest;
        const uint64_t stop = old->range.end < end ? old->range.end : end;
        memcpy(hl_piece_at(fresh, at), hl_piece_at(old, at), stop - at);
        old->range.begin = at = stop;
        if (stop == old->range.end)
            hl_piece_destroy(*rest++);
    }
    memmove((void *)(slot + 1), (void *)rest, (size_t)(last - rest) * sizeof *slot);
    storage->pieces.count = position + 1 + (size_t)(last - rest);
    *slot = fresh;
    return HL_OK;
}

hl_status hl_storage_cut(hl_storage *storage, const hl_range *ranges, size_t count, uint64_t limit,
                         hl_error *err) {
    hl_range *const spans = hl_zeroed(count + storage->packed.count, sizeof *spans);
    if (!spans)
        return hl_fail_memory(err);
    memcpy(spans, ranges, count * sizeof *ranges);
    for (size_t i = 0; i < storage->packed.count; i++)
        spans[count++] = storage->packed.items[i].range;
    const hl_range *span = spans, *const spans_end = spans + merge(spans, count);
    hl_status status = HL_OK;
    for (size_t i = 0; status == HL_OK && i < storage->pieces.count; i++) {
        const hl_piece *piece = storage->pieces.items[i];
        while (span < spans_end && span->end <= piece->range.begin)
            span++;
        const uint64_t end = choose_end(piece->range, span, spans_end, limit);
        if (end != piece->range.end || hl_piece_has_lost_its_start(piece))
            status = carve(storage, i, end, err);
    }
    free(spans);
    return status;
}
