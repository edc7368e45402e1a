// The workers: one per HVX context. The calling thread is worker 0, and the others sleep between
// jobs. A worker holds its HVX context only while it is awake, so pools cannot deadlock on them.
#ifndef HL_DSP_POOL_H
#define HL_DSP_POOL_H

#include <stdint.h>

#include "dsp/cores.h"

typedef struct hl_pool hl_pool;

typedef struct hl_worker {
    hl_pool *pool;
    uint32_t index;
    hl_core core;
    uint64_t stage_packets; // The job adds what it has run since the last barrier.
} hl_worker;

typedef void hl_job_fn(hl_worker *worker, void *argument);

// Starts at most `limit` workers, or one per HVX context if it is 0. Returns NULL on failure.
hl_pool *hl_pool_create(uint32_t limit, hl_core core);
void hl_pool_destroy(hl_pool *pool); // Accepts NULL.
uint32_t hl_pool_size(const hl_pool *pool);

typedef struct hl_job_cost {
    uint64_t packets;          // Of all workers.
    uint64_t critical_packets; // Of the slowest worker between barriers, summed over them.
} hl_job_cost;

// Runs `job` on every worker.
hl_job_cost hl_pool_run(hl_pool *pool, hl_job_fn *job, void *argument);

// Returns once every worker of the job has called it.
void hl_pool_barrier(hl_worker *worker);

#endif
