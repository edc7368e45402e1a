// Each command goes into the earliest stage that its inputs allow, so independent ones, such as a
// layer's three projections, share the workers with no barrier between them.
#include <stdlib.h>
#include <string.h>

#include "src/routes/hvx/arena.h"
#include "src/routes/hvx/draft.h"
#include "wire/tasks.h"

// How many stages back a command may move. Further, and its result would tie up memory for long.
enum { REACH = 3, MOST_MOVED_BYTES = 32 << 10 };

// Stages count from 1, so 0 means never.
typedef struct usage {
    uint32_t first, last, last_write;
    uint64_t offset; // Of a temporary, in the arena.
    uint32_t binding;
} usage;

typedef struct schedule {
    hl_draft *draft;
    usage *regions;
    usage *aliases; // Accesses that may overlap are ordered as one.
} schedule;

static usage *hazard_of(const schedule *s, uint32_t region) {
    const hl_node *access = s->draft->regions.items[region].node;
    return access ? &s->aliases[access->alias] : &s->regions[region];
}

static void note_use(usage *u, uint32_t stage, bool written) {
    u->first = u->first ? hl_min_u32(u->first, stage) : stage;
    u->last = hl_max_u32(u->last, stage);
    u->last_write = written ? stage : u->last_write;
}

static uint32_t assign_stages(const schedule *s) {
    uint32_t stages = 0;
    for (size_t i = 0; i < s->draft->commands.count; i++) {
        hl_draft_command *command = &s->draft->commands.items[i];
        const hl_wire_tensor *operands = command->wire.operands;
        // A write to the caller's memory is small and rarely awaited, so it joins the latest stage.
        // One with a large result keeps all workers busy by itself, and stays in its turn.
        const hl_region *result = &s->draft->regions.items[operands[0].binding];
        const uint32_t reach = result->bytes > MOST_MOVED_BYTES && !result->node ? 0
                               : result->node                                    ? 1
                                                                                 : REACH;
        uint32_t after =
            hl_max_u32(hazard_of(s, operands[0].binding)->last, hl_max_u32(stages, reach) - reach);
        for (uint32_t j = 1; j < command->wire.operand_count; j++)
            after = hl_max_u32(after, hazard_of(s, operands[j].binding)->last_write);
        command->stage = after + 1;
        stages = hl_max_u32(stages, command->stage);
        for (uint32_t j = 0; j < command->wire.operand_count; j++) {
            note_use(hazard_of(s, operands[j].binding), command->stage, j == 0);
            note_use(&s->regions[operands[j].binding], command->stage, j == 0);
        }
    }
    return stages;
}

// A counting sort, which keeps the order within a stage.
static bool sort_by_stage(hl_draft *draft, uint32_t stages) {
    size_t *starts = hl_zeroed(stages + 2, sizeof *starts);
    hl_draft_command *sorted = hl_zeroed(draft->commands.count, sizeof *sorted);
    const bool ok = starts && sorted;
    if (ok) {
        for (size_t i = 0; i < draft->commands.count; i++)
            starts[draft->commands.items[i].stage + 1]++;
        for (uint32_t stage = 1; stage <= stages; stage++)
            starts[stage + 1] += starts[stage];
        for (size_t i = 0; i < draft->commands.count; i++)
            sorted[starts[draft->commands.items[i].stage]++] = draft->commands.items[i];
        for (size_t i = 0; i < draft->commands.count; i++)
            draft->commands.items[i] = sorted[i];
    }
    free(starts);
    free(sorted);
    return ok;
}

static bool tasks_cost_the_same(const hl_wire_command *a, const hl_wire_command *b) {
    const uint32_t *dims = a->operands[0].dims, *others = b->operands[0].dims;
    return a->op == b->op && a->kind == b->kind && a->size == b->size &&
           ((a->op == HL_WIRE_MATMUL && dims[1] == others[1]) ||
            (a->op == HL_WIRE_ROPE && dims[0] == others[0]));
}

// Deals out the first command's tasks in one row with those of its like, as of a layer's three
// projections. Each worker then has as many tasks, in fewer commands. Returns how many it took.
static size_t join_alike(hl_draft_command *commands, size_t most) {
    uint64_t all = hl_wire_task_count(&commands->wire);
    size_t count = 1;
    for (; count < most && commands[count].stage == commands->stage; count++) {
        const uint64_t more = all + hl_wire_task_count(&commands[count].wire);
        if (more > UINT16_MAX || !tasks_cost_the_same(&commands->wire, &commands[count].wire))
            break;
        all = more;
    }
    for (uint64_t i = 0, before = 0; i < count; i++) {
        commands[i].wire.tasks_before = (uint16_t)before;
        before += hl_wire_task_count(&commands[i].wire);
        commands[i].wire.tasks_after = (uint16_t)(all - before);
    }
    return count;
}

// Spare tasks go round the workers. Between two stages of one task each, which both fall to worker
// 0, no barrier is needed.
static void share_work(hl_draft *draft) {
    hl_draft_command *const commands = draft->commands.items;
    uint64_t previous_tasks = 0;
    for (size_t first = 0, next = 0; first < draft->commands.count; first = next) {
        uint64_t tasks = 0;
        while (next < draft->commands.count && commands[next].stage == commands[first].stage) {
            const uint8_t worker = (uint8_t)(tasks % draft->workers);
            const size_t end = next + join_alike(commands + next, draft->commands.count - next);
            for (; next < end; next++) {
                commands[next].wire.first_worker = worker;
                tasks += hl_wire_task_count(&commands[next].wire);
            }
        }
        commands[first].wire.barrier =
            first > 0 && draft->workers > 1 && (tasks > 1 || previous_tasks > 1);
        previous_tasks = tasks;
    }
}

// Gives each temporary its offset, and the arena's size.
static bool lay_out_arena(const schedule *s, uint64_t *out_bytes) {
    const hl_draft *draft = s->draft;
    hl_block *blocks = hl_zeroed(draft->regions.count, sizeof *blocks);
    size_t count = 0;
    for (size_t i = 0; blocks && i < draft->regions.count; i++) {
        usage *u = &s->regions[i];
        if (u->first != 0 && draft->regions.items[i].kind == HL_REGION_TEMPORARY)
            blocks[count++] =
                (hl_block){hl_round_up(draft->regions.items[i].bytes, HL_VECTOR_BYTES), u->first,
                           u->last, &u->offset};
    }
    const bool ok = blocks && hl_lay_out(blocks, count, out_bytes);
    free(blocks);
    return ok;
}

// Replaces the regions by the bindings: the arena, and the constants and accesses in use.
static bool bind_regions(const schedule *s) {
    hl_draft *draft = s->draft, bound = {0};
    hl_region arena = {.kind = HL_REGION_TEMPORARY};
    bool ok = lay_out_arena(s, &arena.bytes) && HL_PUSH(bound.regions, &arena);
    for (size_t i = 0; ok && i < draft->commands.count; i++) {
        hl_wire_command *command = &draft->commands.items[i].wire;
        for (hl_wire_tensor *t = command->operands;
             ok && t < command->operands + command->operand_count; t++) {
            const hl_region *region = &draft->regions.items[t->binding];
            usage *u = &s->regions[t->binding];
            if (region->kind != HL_REGION_TEMPORARY && u->binding == HL_BINDING_ARENA) {
                u->binding = (uint32_t)bound.regions.count;
                ok = HL_PUSH(bound.regions, region);
            }
            t->binding = u->binding;
            t->offset += (uint32_t)u->offset;
        }
    }
    free(draft->regions.items);
    draft->regions = bound.regions;
    return ok;
}

hl_status hl_schedule(hl_draft *draft, hl_error *err) {
    const schedule s = {draft, hl_zeroed(draft->regions.count, sizeof(usage)),
                        hl_zeroed(draft->graph->accesses.count, sizeof(usage))};
    const bool ok =
        s.regions && s.aliases && sort_by_stage(draft, assign_stages(&s)) && bind_regions(&s);
    free(s.regions);
    free(s.aliases);
    if (!ok)
        return hl_fail_memory(err);
    share_work(draft);
    if (draft->commands.count > HL_WIRE_MAX_COMMANDS || draft->regions.count > HL_WIRE_MAX_BINDINGS)
        return hl_fail(err, HL_UNSUPPORTED,
                       "the graph needs more than %d commands or tensors on the DSP; split it",
                       HL_WIRE_MAX_COMMANDS);
    return HL_OK;
}
