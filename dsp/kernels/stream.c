#include "dsp/kernels/stream.h"

#include "dsp/kernels/convert.h"
#include "dsp/kernels/hvx.h"
#include "dsp/kernels/rows.h"

enum {
    OPERANDS = 3,
    STAGE_VECTORS = 64,
    DIRECT_GROUPS = 256,      // Between prefetches, where nothing is staged.
    LONG_ROW = 16 * HL_GROUP, // Costs less by itself than through a stage.
};

// An operand, as the loop over chunks sees it.
typedef struct lane {
    hl_stream_rows rows;
    hl_vec *stage; // NULL if the kernel uses the operand in place.
    bool fixed;    // Every chunk is the same, so it is staged once.
    size_t step;   // From one chunk to the next.
} lane;

HL_INLINE bool is_aligned(const void *address) {
    return (uintptr_t)address % HL_VECTOR_BYTES == 0;
}

HL_INLINE void stage_input(const lane *l, size_t count, size_t rows) {
    const hl_stream_rows *x = &l->rows;
    const size_t bytes = count * x->element_bytes;
    if (x->repeats)
        hl_fill_rows_hvx(l->stage, bytes, x->data, x->stride, bytes, rows, x->element_bytes);
    else
        hl_stage_rows_hvx(l->stage, bytes, x->data, x->stride, bytes, rows);
}

// Runs `chunks` chunks of `rows` by `count`, and moves the lanes past them.
static void run_chunks(const hl_stream *s, lane *lanes, size_t count, size_t rows, size_t chunks) {
    const size_t groups = (count * rows + HL_GROUP - 1) / HL_GROUP;
    for (size_t chunk = 0; chunk < chunks; chunk++) {
        void *at[OPERANDS] = {0};
#pragma unroll
        for (size_t i = 0; i < OPERANDS; i++) {
            lane *l = &lanes[i];
            if (i >= s->operand_count)
                break;
            at[i] = l->stage ? (void *)l->stage : l->rows.data;
            if (i == 0)
                continue;
            if (chunk + 1 < chunks && !l->fixed)
                hl_prefetch((const hl_vec *)(l->rows.data + l->step),
                            hl_min_u32(l->step / HL_VECTOR_BYTES, 4 * DIRECT_GROUPS));
            if (l->stage && (chunk == 0 || !l->fixed))
                stage_input(l, count, rows);
            l->rows.data += l->step;
        }
        s->kernel(at[0], at[1], at[2], groups, s->parameters);
        hl_stream_rows *y = &lanes[0].rows;
        if (lanes[0].stage)
            hl_copy_rows_hvx(y->data, y->stride, at[0], count * y->element_bytes,
                             count * y->element_bytes, rows);
        y->data += lanes[0].step;
    }
}

// Gives a stage to each operand whose bit is set, and returns the elements that each can hold.
static size_t share_stage(const hl_stream *s, lane *lanes, uint32_t staged, hl_vec *stage) {
    // STAGE_VECTORS over the vectors in one group of each.
    static const uint8_t capacities[] = {0, 64, 32, 21, 16, 12, 10, 9, 8, 7, 6, 5, 5,
                                         4, 4,  4,  4,  3,  3,  3,  3, 3, 2, 2, 2};
    size_t vectors = 0;
    for (size_t i = 0; i < s->operand_count; i++)
        vectors += staged >> i & 1 ? lanes[i].rows.element_bytes : 0;
    const size_t groups = staged ? capacities[vectors] : DIRECT_GROUPS;
    for (size_t i = 0; i < s->operand_count; i++) {
        lanes[i].stage = staged >> i & 1 ? stage : NULL;
        stage += staged >> i & 1 ? groups * lanes[i].rows.element_bytes + 1 : 0;
    }
    return groups * HL_GROUP;
}

HL_INLINE uint32_t unfit_operands(const hl_stream *s, const lane *lanes) {
    uint32_t unfit = 0;
    for (size_t i = 0; i < s->operand_count; i++)
        unfit |= (uint32_t)(lanes[i].rows.repeats || !is_aligned(lanes[i].rows.data)) << i;
    return unfit;
}

// Chunks are pieces of one row. A last group that is not whole needs a stage for the output.
static void stream_row(const hl_stream *s, size_t row, size_t count, hl_vec *stage) {
    lane lanes[OPERANDS];
    for (size_t i = 0; i < s->operand_count; i++) {
        lanes[i].rows = s->operands[i];
        lanes[i].rows.data += row * lanes[i].rows.stride;
        lanes[i].fixed = lanes[i].rows.repeats;
    }
    for (uint32_t staged = unfit_operands(s, lanes); count > 0;) {
        staged |= count < HL_GROUP;
        const size_t capacity = share_stage(s, lanes, staged, stage);
        const size_t length =
            hl_min_u32(capacity, staged & 1 ? count : count / HL_GROUP * HL_GROUP);
        const size_t chunks = count < 2 * length ? 1 : count / hl_max_u32(length, 1);
        for (size_t i = 0; i < s->operand_count; i++)
            lanes[i].step = lanes[i].fixed ? 0 : length * lanes[i].rows.element_bytes;
        run_chunks(s, lanes, length, 1, chunks);
        count -= chunks * length;
    }
}

// Chunks are whole rows: if they can be, as many as make whole groups, so that a dense operand
// needs no stage. Returns the rows that are done, which is none if they are too long.
static size_t stream_rows(const hl_stream *s, size_t first, size_t count, size_t rows,
                          hl_vec *stage) {
    lane lanes[OPERANDS];
    uint32_t staged = 0;
    for (size_t i = 0; i < s->operand_count; i++) {
        lanes[i].rows = s->operands[i];
        lanes[i].rows.data += first * lanes[i].rows.stride;
        lanes[i].fixed = lanes[i].rows.stride == 0;
        staged |= (uint32_t)(lanes[i].rows.stride != count * lanes[i].rows.element_bytes) << i;
    }
    const size_t period = HL_GROUP >> __builtin_ctz(count | HL_GROUP);
    size_t capacity = share_stage(s, lanes, staged | unfit_operands(s, lanes), stage);
    size_t height = count > capacity ? 0 : hl_min_u32(capacity / count, rows) & -period;
    if (height == 0) {
        capacity = share_stage(s, lanes, (1u << s->operand_count) - 1, stage);
        height = hl_min_u32(capacity / count, rows);
    }
    if (height == 0)
        return 0;
    for (size_t i = 0; i < s->operand_count; i++)
        lanes[i].step = height * lanes[i].rows.stride;
    const size_t chunks = rows / height;
    run_chunks(s, lanes, count, height, chunks);
    return chunks * height;
}

void hl_stream_hvx(const hl_stream *stream, size_t count, size_t rows) {
    __builtin_assume(count > 0 && stream->operand_count > 1);
    hl_vec stage[STAGE_VECTORS + OPERANDS];
    size_t row = 0;
    const bool long_rows = count >= LONG_ROW && count % HL_GROUP == 0;
    for (size_t done = !long_rows; done > 0 && rows - row > 1; row += done)
        done = stream_rows(stream, row, count, rows - row, stage);
    for (; row < rows; row++)
        stream_row(stream, row, count, stage);
}
