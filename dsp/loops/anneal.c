// The search behind schedule.py, which loads it as a library on the machine that builds. It gives
// each step of a loop a time, by simulated annealing. Orderings always hold, as a step that moves
// pushes others along. What is minimised is the overuse of each packet's units and registers.
//
// It uses only integers and no C library, so every machine finds the same schedule.
#include <stdbool.h>
#include <stdint.h>

enum { MOST_STEPS = 2048, MOST_PERIOD = 512, MOST_PUSHES = 24, BANKS = 2 };
enum { UNIT_COST = 2, REGISTER_COST = 1, WORST_RISE = 16 };

// Item i's pairs are from pairs[starts[i]] up to pairs[starts[i + 1]].
typedef struct lists {
    const int32_t *starts;
    const int32_t (*pairs)[2];
} lists;

// schedule.py has the same fields.
typedef struct problem {
    int32_t steps, values, period;
    int32_t registers[BANKS];
    uint64_t limits;            // A byte for each kind of unit.
    const uint64_t (*needs)[2]; // The same, for the two ways in which a step can be placed.
    lists later, earlier;       // For each step: another, and the least time between them.
    lists touches;              // For each step: a value, and 0.
    lists uses;                 // For each value: a step, and 1 if that writes it.
    const int32_t (*sizes)[2];  // For each value: its bank and its registers.
    int32_t *times;             // On entry they keep the orderings, and are below two periods.
} problem;

typedef struct span {
    int32_t first, end;
} span;

typedef struct change {
    int32_t step, time, way;
} change;

typedef struct search {
    const problem *p;
    uint64_t random;
    int32_t cost;
    uint64_t used[MOST_PERIOD];
    int32_t live[BANKS][2 * MOST_PERIOD];
    int32_t seen[MOST_PERIOD][4]; // Steps that were once in each packet.
    int32_t ways[MOST_STEPS];
    span spans[MOST_STEPS];
    change undo[2 * MOST_PUSHES + 8];
    int32_t changes;
} search;

static int32_t draw(search *s, int32_t count) {
    s->random = s->random * 6364136223846793005u + 1442695040888963407u;
    return (int32_t)((s->random >> 32) * (uint64_t)count >> 32);
}

static int32_t packet_at(const search *s, int32_t time) {
    return time < s->p->period ? time : time - s->p->period;
}

// The sum of what each byte has over its limit.
static int32_t excess(uint64_t used, uint64_t limits) {
    const uint64_t ones = 0x0101010101010101, differences = (used | ones << 7) - limits;
    return (int32_t)((differences & (differences >> 7 & ones) * 127) * ones >> 56);
}

static void occupy(search *s, int32_t step, bool add) {
    uint64_t *used = &s->used[packet_at(s, s->p->times[step])];
    const uint64_t need = s->p->needs[step][s->ways[step]], before = *used;
    *used = add ? before + need : before - need;
    s->cost += UNIT_COST * (excess(*used, s->p->limits) - excess(before, s->p->limits));
}

// Lets a value live from one time to another, or if they are in reverse, takes that back.
static void extend(search *s, int32_t value, int32_t from, int32_t to) {
    const int32_t bank = s->p->sizes[value][0], limit = s->p->registers[bank];
    const int32_t width = from < to ? s->p->sizes[value][1] : -s->p->sizes[value][1];
    for (int32_t time = from < to ? from : to; time < (from < to ? to : from); time++) {
        int32_t *live = &s->live[bank][packet_at(s, time)];
        s->cost -= *live > limit ? REGISTER_COST * (*live - limit) : 0;
        *live += width;
        s->cost += *live > limit ? REGISTER_COST * (*live - limit) : 0;
    }
}

// A register may be written again in the packet that last reads it.
static void update_span(search *s, int32_t value) {
    const lists *uses = &s->p->uses;
    span now = {INT32_MAX, 0};
    for (int32_t i = uses->starts[value]; i < uses->starts[value + 1]; i++) {
        const int32_t time = s->p->times[uses->pairs[i][0]], end = time + uses->pairs[i][1];
        now = (span){time < now.first ? time : now.first, end > now.end ? end : now.end};
    }
    extend(s, value, now.first, s->spans[value].first);
    extend(s, value, s->spans[value].end, now.end);
    s->spans[value] = now;
}

static void update_spans(search *s) {
    const lists *touches = &s->p->touches;
    for (const change *c = s->undo; c < s->undo + s->changes; c++)
        for (int32_t i = touches->starts[c->step]; i < touches->starts[c->step + 1]; i++)
            update_span(s, touches->pairs[i][0]);
}

static void place(search *s, change c) {
    occupy(s, c.step, false);
    s->p->times[c.step] = c.time;
    s->ways[c.step] = c.way;
    occupy(s, c.step, true);
}

static void move(search *s, int32_t step, int32_t time) {
    s->undo[s->changes++] = (change){step, s->p->times[step], s->ways[step]};
    place(s, (change){step, time, draw(s, 2)});
}

// Moves a step, and with it those that stand in its way. Fails if they are too many.
static bool push(search *s, int32_t step, int32_t time) {
    const problem *p = s->p;
    const int32_t sign = time > p->times[step] ? 1 : -1, first = s->changes;
    const lists *others = sign > 0 ? &p->later : &p->earlier;
    if (time < 0 || time >= 2 * p->period)
        return false;
    move(s, step, time);
    for (int32_t next = first; next < s->changes; next++) {
        const int32_t moved = s->undo[next].step;
        for (int32_t i = others->starts[moved]; i < others->starts[moved + 1]; i++) {
            const int32_t other = others->pairs[i][0];
            const int32_t bound = p->times[moved] + sign * others->pairs[i][1];
            if (sign * (bound - p->times[other]) <= 0)
                continue;
            if (bound < 0 || bound >= 2 * p->period || s->changes - first >= MOST_PUSHES)
                return false;
            move(s, other, bound);
        }
    }
    return true;
}

// Moves one step. Mostly, another from the packet that it joins takes its place.
static bool propose(search *s) {
    const problem *p = s->p;
    const int32_t step = draw(s, p->steps), from = p->times[step];
    const int32_t distance = (1 + draw(s, 2 << draw(s, 4))) * (2 * draw(s, 2) - 1);
    s->seen[packet_at(s, from)][draw(s, 4)] = step;
    if (!push(s, step, from + distance))
        return false;
    const int32_t packet = packet_at(s, from + distance), other = s->seen[packet][draw(s, 4)];
    return other == step || packet_at(s, p->times[other]) != packet || draw(s, 4) == 0 ||
           push(s, other, p->times[other] - distance);
}

// Each point of a rise in cost is accepted with a chance of `heat` in 65536.
static int32_t tolerated_rise(search *s, int32_t heat) {
    int32_t rise = 0;
    while (rise < WORST_RISE && draw(s, 1 << 16) < heat)
        rise++;
    return rise;
}

static void try_change(search *s, int32_t heat) {
    const int32_t most = s->cost + tolerated_rise(s, heat);
    s->changes = 0;
    // Registers take longer to count, and seldom make up for much.
    const bool promising = propose(s) && s->cost <= most + UNIT_COST;
    if (promising)
        update_spans(s);
    if (promising && s->cost <= most)
        return;
    for (int32_t i = s->changes - 1; i >= 0; i--)
        place(s, s->undo[i]);
    if (promising)
        update_spans(s);
}

// Cools from `heat` to an eighth of it. Returns the cost, which is 0 if the times are a schedule,
// or -1 if the problem is too large. `memory` is a megabyte of zeros.
int32_t anneal(const problem *p, void *memory, int32_t moves, int32_t heat, uint32_t seed);

int32_t anneal(const problem *p, void *memory, int32_t moves, int32_t heat, uint32_t seed) {
    _Static_assert(sizeof(search) <= 1 << 20, "as the caller allocates it");
    if (p->steps > MOST_STEPS || p->values > MOST_STEPS || p->period > MOST_PERIOD)
        return -1;
    search *s = memory;
    s->p = p;
    s->random = seed;
    for (int32_t step = 0; step < p->steps; step++)
        occupy(s, step, true);
    for (int32_t value = 0; value < p->values; value++)
        update_span(s, value);
    for (int32_t stage = 0; stage < 32; stage++, heat -= heat / 16)
        for (int32_t i = 0; i < moves / 32 && s->cost > 0; i++)
            try_change(s, heat);
    return s->cost;
}
