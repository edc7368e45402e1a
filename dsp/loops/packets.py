"""What fits in a packet, and which instructions must wait for which."""

from collections.abc import Callable, Hashable

from body import Instruction, Unit, Value

Step = list[Instruction]
Need = tuple[int, ...]

# Slots, multipliers, shifters, permuters, vector units, vector loads, vector stores, memory slots.
LIMITS = (4, 2, 1, 1, 4, 1, 1, 2)
NEEDS = {
    Unit.ALU: (1, 0, 0, 0, 1, 0, 0, 0),
    Unit.ALU_PAIR: (1, 0, 1, 1, 2, 0, 0, 0),
    Unit.MULTIPLY: (1, 1, 0, 0, 1, 0, 0, 0),
    Unit.MULTIPLY_PAIR: (1, 2, 0, 0, 2, 0, 0, 0),
    Unit.SHIFT: (1, 0, 1, 0, 1, 0, 0, 0),
    Unit.PERMUTE: (1, 0, 0, 1, 1, 0, 0, 0),
    Unit.PERMUTE_PAIR: (1, 0, 1, 1, 2, 0, 0, 0),
    Unit.LOAD: (1, 0, 0, 0, 1, 1, 0, 1),
    Unit.LOAD_FORWARD: (1, 0, 0, 0, 0, 1, 0, 1),
    Unit.STORE: (1, 0, 0, 0, 1, 0, 1, 1),
    Unit.SCALAR_LOAD: (1, 0, 0, 0, 0, 0, 0, 1),
    Unit.SCALAR: (1, 0, 0, 0, 0, 0, 0, 0),
}
# These stall on a vector from the packet just before, unless it is their accumulator.
EARLY_READERS = {Unit.MULTIPLY, Unit.MULTIPLY_PAIR, Unit.SHIFT, Unit.PERMUTE, Unit.PERMUTE_PAIR}


def total(needs: list[Need]) -> Need:
    return tuple(map(sum, zip(*needs, strict=True)))


def ways(step: Step) -> tuple[Need, Need]:
    """A step's needs with any ALU_PAIR on the shifter and the permuter, and on the multipliers."""
    other = [Unit.MULTIPLY_PAIR if i.unit is Unit.ALU_PAIR else i.unit for i in step]
    return total([NEEDS[i.unit] for i in step]), total([NEEDS[unit] for unit in other])


def least_packets(steps: list[Step]) -> int:
    first, second = (total([ways(step)[way] for step in steps]) for way in range(2))
    return max(-(-min(a, b) // limit) for a, b, limit in zip(first, second, LIMITS, strict=True))


def fits(steps: list[Step]) -> bool:
    sums = [(0,) * len(LIMITS)]
    for step in steps:
        sums = [total([so_far, way]) for so_far in sums for way in set(ways(step))]
    return any(all(n <= limit for n, limit in zip(s, LIMITS, strict=True)) for s in sums)


def delay(reader: Instruction, value: Value) -> int:
    return 2 if value.bank == "v" and reader.unit in EARLY_READERS and value in reader.reads else 1


def dependencies(
    steps: list[Step], places: Callable[[Value], list[Hashable]]
) -> list[dict[int, int]]:
    """For each step, the earlier ones that it waits for, and by how many packets.

    `places` names the registers of a value, or what stands for them.
    """
    writers: dict[Hashable, int] = {}
    readers: dict[Hashable, list[int]] = {}
    result = []
    for index, step in enumerate(steps):
        waits = []
        for i in step:
            for value in i.writes + i.reads:
                waits += [(writers[p], delay(i, value)) for p in places(value) if p in writers]
            waits += [(r, 0) for v in i.writes for p in places(v) for r in readers.pop(p, [])]
        for i in step:
            writers.update((p, index) for v in i.writes for p in places(v))
            for place in (p for v in i.reads for p in places(v)):
                readers.setdefault(place, []).append(index)
        result.append(dict(sorted(waits)))
    return result
