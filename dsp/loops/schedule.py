"""Software pipelining: packs a loop body into few packets, with the next iteration overlapping.

clang's own pipeliner miscompiles HVX loops, and without it these loops run a third slower. Steps
get times on a table of `period` packets that wraps around, from the search in anneal.c, and then
values get registers. No value may outlive a period, so one copy of the body is enough.
"""

import ctypes
import random
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate, chain

from body import Body, Value
from packets import LIMITS, Need, dependencies, least_packets, ways

MOVES = 3000  # For each step, in the first attempt at a period.
HEAT, WARMTH = 12000, 6000  # To find a schedule, and to mend one. See anneal.c.
PLACINGS = 20  # For each value, before its registers count as too scattered.
# For temporaries and variables. The rest are the stack's, the forwarded one, and spares for clang.
REGISTERS = {"v": 31, "r": 27}

Pairs = list[tuple[int, int]]
Ordering = tuple[int, int, int]  # Two steps, and the least time from the first to the second.


@dataclass
class Schedule:
    period: int
    times: list[int]  # Of each step, below two periods.
    registers: dict[Value, int]


class Lists(ctypes.Structure):
    _fields_ = [(name, ctypes.POINTER(ctypes.c_int32)) for name in ("starts", "pairs")]


class Problem(ctypes.Structure):
    _fields_ = [
        *((name, ctypes.c_int32) for name in ("steps", "values", "period")),
        ("registers", ctypes.c_int32 * 2),
        ("limits", ctypes.c_uint64),
        ("needs", ctypes.POINTER(ctypes.c_uint64)),
        *((name, Lists) for name in ("later", "earlier", "touches", "uses")),
        *((name, ctypes.POINTER(ctypes.c_int32)) for name in ("sizes", "times")),
    ]


def integers(numbers: Iterable[int]) -> "ctypes.Array[ctypes.c_int32]":
    listed = list(numbers)
    return (ctypes.c_int32 * len(listed))(*listed)


def lists(items: list[Pairs]) -> Lists:
    return Lists(integers(accumulate(map(len, items), initial=0)), integers(chain(*chain(*items))))


def as_word(need: Need) -> int:
    return int.from_bytes(bytes(need), "little")


class Search:
    def __init__(self, body: Body, library: ctypes.CDLL) -> None:
        self.body, self.library = body, library
        self.rng = random.Random(body.name)
        self.uses: dict[Value, Pairs] = {}  # The steps, and whether each writes it.
        opened: dict[tuple[Value, int], int] = {}
        for index, step in enumerate(body.steps):
            for i in step:
                for value in i.writes + i.reads:
                    self.uses.setdefault(value.root, []).append((index, value in i.writes))
                    opened |= {part: index for part in value.parts if part not in opened}
        self.temporaries = [value for value in self.uses if not value.name]
        # A pair is held from when either half is first written, so those steps wait for the same.
        self.twins = {
            step: opened.get((value, 1 - half), step)
            for (value, half), step in opened.items()
            if opened.get((value, 1 - half), step) != step
        }
        taken = Counter(value.bank for value in body.variables)
        self.first = {"v": 0, "r": len(body.constants)}
        self.end = {bank: REGISTERS[bank] - taken[bank] for bank in REGISTERS}
        # Those of two iterations in a row show what must wait for the iteration before.
        self.waits = dependencies(2 * body.steps, lambda value: [*value.parts])

    def orderings(self, period: int) -> list[Ordering]:
        count = len(self.body.steps)
        result = []
        for step in range(count):
            result += [(first, step, gap) for first, gap in self.waits[step].items()]
            result += [
                (last, step, gap - period)
                for twin in {step, self.twins.get(step, step)}
                for last, gap in self.waits[count + twin].items()
                if last < count
            ]
        return sorted(result)

    def first_times(self, period: int, orderings: list[Ordering]) -> list[int] | None:
        """The steps spread evenly in their own order, then delayed as the orderings demand."""
        count = len(self.body.steps)
        for spread in (period, period // 2, 0):
            times, settled = [i * spread // count for i in range(count)], False
            while not settled and max(times) < 2 * period:
                settled = True
                for first, second, gap in orderings:
                    if times[second] < times[first] + gap:
                        times[second], settled = times[first] + gap, False
            if max(times) < 2 * period:
                return [time + (2 * period - 1 - max(times)) // 2 for time in times]
        return None

    def problem(self, period: int) -> Problem | None:
        steps, orderings = self.body.steps, self.orderings(period)
        times = self.first_times(period, orderings)
        if not times:
            return None
        later, earlier, touches = ([list[tuple[int, int]]() for _ in steps] for _ in range(3))
        for first, second, gap in orderings:
            later[first].append((second, gap))
            earlier[second].append((first, gap))
        for number, value in enumerate(self.temporaries):
            for step in sorted({step for step, _ in self.uses[value]}):
                touches[step].append((number, 0))
        needs = [as_word(way) for step in steps for way in ways(step)]
        return Problem(
            len(steps),
            len(self.temporaries),
            period,
            (ctypes.c_int32 * 2)(*(self.end[bank] - self.first[bank] for bank in "vr")),
            as_word(LIMITS),
            (ctypes.c_uint64 * len(needs))(*needs),
            *map(lists, (later, earlier, touches, [self.uses[v] for v in self.temporaries])),
            integers(n for v in self.temporaries for n in ("vr".index(v.bank), v.width)),
            integers(times),
        )

    def lifetime(self, value: Value, period: int, times: list[int]) -> int:
        """A bit for each packet in which the value holds its register."""
        first = min(times[step] for step, _ in self.uses[value])
        length = max(times[step] + writes for step, writes in self.uses[value]) - first
        assert length <= period
        mask = ((1 << length) - 1) << first % period
        return (mask | mask >> period) & (1 << period) - 1

    def colour(self, bank: str, period: int, times: list[int]) -> dict[Value, int] | None:
        """Gives temporaries registers that are free round the period.

        A value that finds none evicts others. Those evicted most often are the last to go again.
        """
        masks = {v: self.lifetime(v, period, times) for v in self.temporaries if v.bank == bank}
        waiting = sorted(masks, key=lambda v: (v.width, -(masks[v] & -masks[v])))
        rivals = {v: [o for o in masks if masks[o] & masks[v]] for v in masks}
        weights = dict.fromkeys(masks, 1)
        registers: dict[Value, int] = {}
        for _ in range(PLACINGS * len(masks) + 1):
            if not waiting:
                return registers
            value = waiting.pop()
            holders: list[list[Value]] = [[] for _ in range(32)]
            for other in filter(registers.__contains__, rivals[value]):
                for r in {(registers[other] + i) & -value.width for i in range(other.width)}:
                    holders[r].append(other)
            choices = range(self.first[bank], self.end[bank] - value.width + 1)
            registers[value] = min(
                (r for r in choices if r % value.width == 0),
                key=lambda r: sum(weights[other] for other in holders[r]),
            )
            for other in holders[registers[value]]:
                del registers[other]
                weights[other] += 1
                waiting.append(other)
        return None

    def fit(self, period: int, patience: int) -> Schedule | None:
        """If the registers are enough but too scattered, the search goes on with one fewer."""
        problem, heat = self.problem(period), HEAT
        while problem:
            memory = ctypes.create_string_buffer(1 << 20)
            moves, seed = MOVES * patience * problem.steps, self.rng.getrandbits(31)
            if self.library.anneal(ctypes.byref(problem), memory, moves, heat, seed) != 0:
                break
            times = problem.times[: problem.steps]
            times = [time - min(times) for time in times]
            banks = vectors, scalars = [self.colour(bank, period, times) for bank in "vr"]
            if vectors is not None and scalars is not None:
                return Schedule(period, times, vectors | scalars)
            for i, registers in enumerate(banks):
                problem.registers[i] -= registers is None
            heat = WARMTH
        return None


def schedule(body: Body, library: ctypes.CDLL) -> Schedule:
    """Lengthens the period until the search succeeds."""
    search, least = Search(body, library), least_packets(body.steps)
    period = least
    while period < 2 * least + 32:
        for attempt in range(body.effort):
            if result := search.fit(period, attempt + 1):
                return result
        period += 1 + (period - least) // 4
    raise SystemExit(f"error: {body.name} needs more registers than there are; shorten its body")
