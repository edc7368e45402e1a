// Running a bound program on the workers.
#include <stdatomic.h>

#include "dsp/runtime/firmware.h"
#include "dsp/runtime/program.h"

enum { NO_STEP = -1 };

typedef struct run_state {
    hl_program *program;
    atomic_int failed_step;
} run_state;

static void flush_output(const hl_step *step, uint32_t workers) {
    if (step->command.op != HL_WIRE_SCATTER) {
        hl_cache_flush(step->data[0], (uint32_t)hl_wire_extent(&step->command.operands[0]));
        return;
    }
    // A scatter writes a few rows of a table that may be very large.
    for (const hl_share *share = step->shares; share < step->shares + workers; share++)
        if (share->written_bytes != 0)
            hl_cache_flush(step->data[0] + share->written_offset, share->written_bytes);
}

static void flush_share(hl_worker *worker, const hl_program *program) {
    const uint32_t mark = hl_packets();
    uint32_t turn = 0;
    for (const hl_step *step = program->first_output; step; step = step->next_output) {
        if (turn == worker->index)
            flush_output(step, program->workers);
        turn = turn + 1 == program->workers ? 0 : turn + 1;
    }
    worker->stage_packets += hl_packets() - mark;
}

// A worker's steps are linked, so it spends nothing on those in which it has no share. The counter
// has 32 bits, so it is read after every step, and the differences are added up.
static void run_steps(hl_worker *worker, void *argument) {
    run_state *run = argument;
    const hl_program *program = run->program;
    uint32_t (*const counter)(void) = hexlift_emulator_packets;
    const uint32_t index = worker->index;
    uint32_t stage = program->first_stage, mark = hl_packets();
    for (hl_step *step = program->first_steps[index]; step;) {
        if (stage != step->stage) {
            for (; stage != step->stage; stage++)
                hl_pool_barrier(worker);
            mark = counter ? counter() : 0;
        }
        hl_share *share = &step->shares[index];
        // After a failure the other steps still run, so that all workers meet at every barrier.
        if (!step->run(step, share, worker))
            atomic_compare_exchange_strong(&run->failed_step, &(int){NO_STEP},
                                           (int)(step - program->steps));
        step = share->next;
        if (counter) {
            const uint32_t packets = counter() - mark;
            share->packets = packets;
            worker->stage_packets += packets;
            mark += packets;
        }
    }
    for (; stage <= program->last_stage; stage++)
        hl_pool_barrier(worker);
    flush_share(worker, program);
}

static void report_packets(const hl_program *program, uint8_t *out_packets) {
    for (uint32_t i = program->begin; i < program->end; i++) {
        uint64_t packets = 0;
        for (uint32_t worker = 0; worker < program->workers; worker++)
            packets += program->steps[i].shares[worker].packets;
        memcpy(out_packets + (i - program->begin) * sizeof packets, &packets, sizeof packets);
    }
}

void hl_program_run(hl_program *program, hl_pool *pool, hl_wire_reply *reply,
                    uint8_t *out_packets) {
    run_state run = {.program = program, .failed_step = NO_STEP};
    const hl_job_cost cost = hl_pool_run(pool, run_steps, &run);
    reply->packets += cost.packets;
    reply->critical_packets += cost.critical_packets;
    if (run.failed_step != NO_STEP) {
        reply->status = HL_WIRE_BAD_INDEX;
        reply->value = (uint32_t)run.failed_step;
    }
    if (out_packets)
        report_packets(program, out_packets);
}
