"""Software pipelining: packs a loop body into few packets, with the next iteration overlapping.

clang's own pipeliner miscompiles HVX loops, and without it these loops run a third slower. This is
a list scheduler on a table of `period` packets that wraps around, under a seeded search for
priorities that fit the table and the registers. No value may outlive a period, so one copy of the
body is enough.
"""

import random
from collections import Counter
from dataclasses import dataclass
from functools import cache
from itertools import compress

from body import Body, Instruction, Unit, Value

RESTARTS = 4  # For each period that is tried.
EFFORT = 50_000  # Steps placed after each restart.
MOST_OFFERS = 14
NEVER = 1 << 20
# For temporaries and variables. The rest are the stack's, the forwarded one, and spares for clang.
REGISTERS = {"v": 30, "r": 26}
# These stall on a vector from the packet just before, unless it is their accumulator.
EARLY_READERS = {Unit.MULTIPLY, Unit.MULTIPLY_PAIR, Unit.SHIFT, Unit.PERMUTE, Unit.PERMUTE_PAIR}

Packet = tuple[int, ...]  # How many instructions there are of each Unit.


@dataclass
class Schedule:
    period: int
    times: list[int]  # Of each step, below two periods.
    registers: dict[Value, int]


@dataclass
class Trial:
    order: list[int]  # Of the steps, the most urgent first.
    window: int  # Only this many of the first pending steps may go, which spares registers.
    thrifty: bool  # Fills each packet as far as it can, even if that passes over an urgent step.


def fits(packet: Packet) -> bool:
    n = dict(zip(Unit, packet, strict=True))
    multipliers = n[Unit.MULTIPLY] + 2 * n[Unit.MULTIPLY_PAIR]
    others = n[Unit.SHIFT] + n[Unit.PERMUTE] + 2 * n[Unit.PERMUTE_PAIR]
    anywhere = n[Unit.ALU] + n[Unit.LOAD] + n[Unit.STORE] + 2 * n[Unit.ALU_PAIR]
    loads = n[Unit.LOAD] + n[Unit.LOAD_FORWARD]
    return (
        sum(packet) <= 4
        and multipliers <= 2
        and max(n[Unit.SHIFT], n[Unit.PERMUTE]) + n[Unit.PERMUTE_PAIR] <= 1
        and multipliers + others + anywhere <= 4
        and n[Unit.ALU_PAIR] <= (multipliers == 0) + (others == 0)
        and loads <= 1
        and n[Unit.STORE] <= 1
        and loads + n[Unit.STORE] + n[Unit.SCALAR_LOAD] <= 2
    )


@cache
def joined(packet: Packet, more: Packet) -> Packet | None:
    result = tuple(a + b for a, b in zip(packet, more, strict=True))
    return result if fits(result) else None


@cache
def fullness(packet: Packet) -> int:
    """The slots and the vector units in use."""
    n = dict(zip(Unit, packet, strict=True))
    pairs = n[Unit.ALU_PAIR] + n[Unit.MULTIPLY_PAIR] + n[Unit.PERMUTE_PAIR]
    return 2 * sum(packet) + pairs - n[Unit.LOAD_FORWARD] - n[Unit.SCALAR_LOAD]


@cache
def best_fill(
    packet: Packet, offers: tuple[Packet, ...], thrifty: bool
) -> tuple[Packet, tuple[bool, ...]]:
    """A packet with some of the offers added, and which they are. Earlier ones are preferred."""
    if not offers:
        return packet, ()
    without, rest = best_fill(packet, offers[1:], thrifty)
    fuller = joined(packet, offers[0])
    if fuller:
        best, others = best_fill(fuller, offers[1:], thrifty)
        if not thrifty or fullness(best) >= fullness(without):
            return best, (True, *others)
    return without, (False, *rest)


def least_period(body: Body) -> int:
    n = Counter(i.unit for step in body.steps for i in step)
    pairs = n[Unit.ALU_PAIR] + n[Unit.MULTIPLY_PAIR] + n[Unit.PERMUTE_PAIR]
    units = n.total() + pairs - n[Unit.LOAD_FORWARD] - n[Unit.SCALAR_LOAD]
    quarters = max(
        n.total(),
        units,
        2 * n[Unit.MULTIPLY] + 4 * n[Unit.MULTIPLY_PAIR],
        4 * (max(n[Unit.SHIFT], n[Unit.PERMUTE]) + n[Unit.PERMUTE_PAIR]),
        4 * (n[Unit.LOAD] + n[Unit.LOAD_FORWARD]),
    )
    return -(-quarters // 4)


def delay(reader: Instruction, value: Value) -> int:
    return 2 if reader.unit in EARLY_READERS and value in reader.reads else 1


def dependencies(body: Body) -> list[list[tuple[int, int]]]:
    """For each step, the earlier ones that it waits for, and by how many packets."""
    writers: dict[tuple[Value, int], int] = {}
    readers: dict[tuple[Value, int], list[int]] = {}
    result = []
    for index, step in enumerate(body.steps):
        waits = []
        for i in step:
            for value in i.writes + i.reads:
                waits += [(writers[p], delay(i, value)) for p in value.parts if p in writers]
            waits += [(r, 1) for v in i.writes for p in v.parts for r in readers.pop(p, [])]
        for i in step:
            writers.update((p, index) for v in i.writes for p in v.parts)
            for part in (p for v in i.reads for p in v.parts):
                readers.setdefault(part, []).append(index)
        result.append(waits)
    return result


class Search:
    """Looks for priorities under which a body fits a period."""

    def __init__(self, body: Body) -> None:
        self.body = body
        self.rng = random.Random(body.name)
        self.waits = dependencies(body)
        self.needs = [
            tuple(sum(i.unit == unit for i in step) for unit in Unit) for step in body.steps
        ]
        self.changing = {v.root for step in body.steps for i in step for v in i.writes}
        variables = Counter(value.bank for value in body.variables)
        self.limits = {bank: REGISTERS[bank] - variables[bank] for bank in REGISTERS}

    def place(self, period: int, trial: Trial) -> list[int]:
        table: list[Packet] = [(0,) * len(Unit)] * period
        times = [NEVER] * len(trial.order)
        pending = list(trial.order)
        for now in range(2 * period):
            ready = [
                index
                for index in pending[: trial.window]
                if all(times[other] + gap <= now for other, gap in self.waits[index])
            ][:MOST_OFFERS]
            offers = tuple(self.needs[index] for index in ready)
            table[now % period], taken = best_fill(table[now % period], offers, trial.thrifty)
            for index in compress(ready, taken):
                times[index] = now
                pending.remove(index)
        return times

    def allocate(self, period: int, times: list[int]) -> tuple[dict[Value, int], int]:
        """Gives temporaries registers that are free round the period, and counts the misses."""
        spans: dict[Value, tuple[int, int]] = {}
        for step, time in zip(self.body.steps, times, strict=True):
            for i in step:
                for value in i.writes + i.reads:
                    # A register may be written again in the packet that last reads it.
                    first, end = spans.get(value.root, (time, time))
                    spans[value.root] = (min(first, time), max(end, time + (value in i.writes)))
        busy = {"v": [0] * 32, "r": [-1] * len(self.body.constants) + [0] * 32}
        registers, shortfall = {}, 0
        for value, (first, end) in sorted(spans.items(), key=lambda s: (-s[0].width, s[1])):
            shortfall += max(end - first - period, 0) if value in self.changing else 0
            if value.name:
                continue
            mask = ((1 << end - first) - 1) << first % period
            mask = (mask | mask >> period) & (1 << period) - 1
            bank, last = busy[value.bank], value.width - 1
            candidates = range(0, self.limits[value.bank] - last, value.width)
            register = next((r for r in candidates if not (bank[r] | bank[r + last]) & mask), None)
            if register is None:
                shortfall += 1
            else:
                bank[register] |= mask
                bank[register + last] |= mask
                registers[value] = register
        return registers, shortfall

    def attempt(self, period: int, trial: Trial) -> tuple[int, Schedule]:
        times = self.place(period, trial)
        if NEVER in times:
            return NEVER + times.count(NEVER), Schedule(period, times, {})
        registers, shortfall = self.allocate(period, times)
        return shortfall, Schedule(period, times, registers)

    def random_trial(self) -> Trial:
        window = self.rng.randint(6, 64)
        urgency = {unit: self.rng.uniform(0, window) * self.rng.randint(0, 1) for unit in Unit}
        ranks = [i - urgency[step[0].unit] for i, step in enumerate(self.body.steps)]
        return Trial(
            sorted(range(len(ranks)), key=ranks.__getitem__), window, self.rng.random() < 0.5
        )

    def varied(self, trial: Trial) -> Trial:
        order, moved = list(trial.order), self.rng.randrange(len(trial.order))
        order.insert(
            max(moved + self.rng.randint(-trial.window, trial.window), 0), order.pop(moved)
        )
        return Trial(order, trial.window, trial.thrifty)

    def fit(self, period: int) -> Schedule | None:
        """Takes the best of some random trials, then keeps each change that makes it no worse."""
        tries = EFFORT // len(self.body.steps)
        for _ in range(RESTARTS):
            least, best = 2 * NEVER, self.random_trial()
            for count in range(tries):
                trial = self.random_trial() if count < tries // 4 else self.varied(best)
                shortfall, result = self.attempt(period, trial)
                if shortfall == 0:
                    return result
                if shortfall <= least:
                    least, best = shortfall, trial
        return None


def schedule(body: Body) -> Schedule:
    """Shortens the period until the search fails."""
    search, least = Search(body), least_period(body)
    best = None
    for period in range(least + least // 6 + 2, least - 1, -1):
        result = search.fit(period)
        if best and not result:
            break
        best = result
    if not best:
        raise SystemExit(
            f"error: {body.name} needs more registers than there are; shorten its body"
        )
    return best
