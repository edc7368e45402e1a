#include "dsp/runtime/pool.h"

#include <stdatomic.h>
#include <stdbool.h>

#include "dsp/runtime/firmware.h"
#include "wire/commands.h"

enum {
    STACK_BYTES = 16384, // As on the FastRPC thread, which runs the same code.
    // Waits within a graph are mostly shorter than going to sleep and waking up.
    SPINS_BEFORE_SLEEP = 200,
};

// A counter that threads wait on until it moves.
typedef struct event {
    atomic_uint count;
    atomic_uint sleepers;
} event;

struct hl_pool {
    uint32_t size;
    hl_job_fn *job; // NULL tells the workers to end.
    void *argument;
    event started;
    event released;
    atomic_uint arrived;
    hl_job_cost cost;
    hl_worker workers[HL_WIRE_MAX_WORKERS];
    uint32_t threads[HL_WIRE_MAX_WORKERS];
    _Alignas(HL_VECTOR_BYTES) uint8_t stacks[][STACK_BYTES]; // For workers 1 and up.
};

static void event_signal(event *e) {
    atomic_fetch_add(&e->count, 1);
    if (atomic_load(&e->sleepers) != 0)
        qurt_futex_wake(&e->count, HL_WIRE_MAX_WORKERS);
}

static void event_sleep(event *e, uint32_t seen) {
    atomic_fetch_add(&e->sleepers, 1);
    while (atomic_load(&e->count) == seen)
        qurt_futex_wait(&e->count, (int)seen);
    atomic_fetch_sub(&e->sleepers, 1);
}

static bool event_spin(event *e, uint32_t seen) {
    for (int i = 0; i < SPINS_BEFORE_SLEEP; i++) {
        if (atomic_load(&e->count) != seen)
            return true;
        __asm__ volatile("pause(#32)");
    }
    return false;
}

static void end_stage(hl_pool *pool) {
    uint64_t slowest = 0;
    for (uint32_t i = 0; i < pool->size; i++) {
        if (pool->workers[i].stage_packets > slowest)
            slowest = pool->workers[i].stage_packets;
        pool->cost.packets += pool->workers[i].stage_packets;
        pool->workers[i].stage_packets = 0;
    }
    pool->cost.critical_packets += slowest;
}

void hl_pool_barrier(hl_worker *worker) {
    hl_pool *pool = worker->pool;
    const uint32_t seen = atomic_load(&pool->released.count);
    // Vector stores drain apart from scalar ones, and must land before other threads go on.
    __asm__ volatile("syncht" ::: "memory");
    if (atomic_fetch_add(&pool->arrived, 1) + 1 == pool->size) {
        end_stage(pool);
        atomic_store(&pool->arrived, 0);
        event_signal(&pool->released);
    } else if (!event_spin(&pool->released, seen)) {
        qurt_hvx_unlock();
        event_sleep(&pool->released, seen);
        qurt_hvx_lock(QURT_HVX_128_BYTES);
    }
}

static void work(hl_worker *worker) {
    qurt_hvx_lock(QURT_HVX_128_BYTES);
    worker->pool->job(worker, worker->pool->argument);
    hl_pool_barrier(worker);
    qurt_hvx_unlock();
}

static void worker_main(void *argument) {
    hl_worker *worker = argument;
    for (uint32_t jobs = 0;; jobs++) {
        event_sleep(&worker->pool->started, jobs);
        if (!worker->pool->job)
            break;
        work(worker);
    }
    qurt_thread_exit(0);
}

static bool start_thread(hl_pool *pool, uint32_t index) {
    qurt_thread_attr attr = {
        .name = "hexlift",
        .affinity = 0xff,
        .priority = (uint16_t)qurt_thread_get_priority(qurt_thread_get_id()),
        .bus_priority = 0xff,
        .timetest_id = 0xfffe,
        .stack_bytes = STACK_BYTES,
        .stack = pool->stacks[index - 1],
    };
    return qurt_thread_create(&pool->threads[index], &attr, worker_main, &pool->workers[index]) ==
           0;
}

hl_pool *hl_pool_create(uint32_t limit, hl_core core) {
    const uint32_t contexts = (uint32_t)qurt_hvx_get_units() >> 8 & 0xff;
    const uint32_t size =
        hl_min_u32(hl_min_u32(contexts, HL_WIRE_MAX_WORKERS), limit ? limit : ~0u);
    if (size == 0)
        return NULL;
    hl_pool *pool = memalign(HL_VECTOR_BYTES, sizeof *pool + (size - 1) * STACK_BYTES);
    if (!pool)
        return NULL;
    memset(pool, 0, sizeof *pool);
    for (uint32_t i = 0; i < size; i++) {
        pool->workers[i] = (hl_worker){.pool = pool, .index = i, .core = core};
        if (i > 0 && !start_thread(pool, i)) {
            hl_pool_destroy(pool);
            return NULL;
        }
        pool->size = i + 1;
    }
    return pool;
}

void hl_pool_destroy(hl_pool *pool) {
    if (!pool)
        return;
    pool->job = NULL;
    event_signal(&pool->started);
    for (uint32_t i = 1; i < pool->size; i++) {
        int status;
        qurt_thread_join(pool->threads[i], &status);
    }
    free(pool);
}

uint32_t hl_pool_size(const hl_pool *pool) {
    return pool->size;
}

hl_job_cost hl_pool_run(hl_pool *pool, hl_job_fn *job, void *argument) {
    pool->job = job;
    pool->argument = argument;
    pool->cost = (hl_job_cost){0};
    event_signal(&pool->started);
    work(&pool->workers[0]);
    return pool->cost;
}
