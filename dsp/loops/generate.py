"""Writes a C header with the inner loops of one family of kernels, as scheduled inline assembly."""

import argparse
import ctypes
from collections.abc import Hashable
from functools import partial
from importlib import import_module
from itertools import count
from pathlib import Path

from body import FORWARDED, Body, Instruction, Value
from cache import cached
from packets import Step, dependencies, fits, least_packets
from schedule import Schedule, schedule


def register_name(plan: Schedule, value: Value) -> str:
    if value.name:
        return value.name
    first = plan.registers[value.root] + value.half
    return f"{value.bank}{first + 1}:{first}" if value.width == 2 else f"{value.bank}{first}"


def written(plan: Schedule, packets: list[list[Step]]) -> list[str]:
    def text(i: Instruction) -> str:
        return i.text.format(*(register_name(plan, v) for v in i.writes + i.reads))

    # In a loop, an empty packet is there to keep its neighbours from stalling.
    return ["{ " + ("; ".join(text(i) for s in p for i in s) or "nop") + " }" for p in packets]


def table(body: Body, plan: Schedule, periods: set[int]) -> list[list[Step]]:
    """One period's packets, with the steps from those periods of an iteration."""
    packets: list[list[Step]] = [[] for _ in range(plan.period)]
    for step, time in zip(body.steps, plan.times, strict=True):
        if time // plan.period in periods:
            packets[time % plan.period].append(step)
    return packets


def compacted(plan: Schedule, packets: list[list[Step]]) -> list[list[Step]]:
    """The same work in packets that have gaps, with each step as early as it can be."""

    def places(value: Value) -> list[Hashable]:
        if value.name:
            return [value.name]
        return [(value.bank, plan.registers[root] + half) for root, half in value.parts]

    def clash(a: Step, b: Step) -> bool:
        reads = {p for i in a for v in i.reads for p in places(v)}
        return any(p in reads for i in b for v in i.writes for p in places(v))

    groups: list[list[Step]] = []  # Steps stay together if one overwrites what another reads.
    for packet in packets:
        tied = [a for a in packet if any(clash(a, b) or clash(b, a) for b in packet if b is not a)]
        groups += [[step] for step in packet if step not in tied] + [tied] * bool(tied)
    result: list[list[Step]] = [[] for _ in range(2 * len(groups))]
    times: list[int] = []
    waits = dependencies([[i for step in group for i in step] for group in groups], places)
    for group, earlier in zip(groups, waits, strict=True):
        ready = max((times[other] + gap for other, gap in earlier.items()), default=0)
        times.append(next(t for t in count(ready) if fits(result[t] + group)))
        result[times[-1]] += group
    return [packet for packet in result if packet]


def assembly(body: Body, plan: Schedule) -> list[str]:
    """The first iteration's start, a loop in which each ends as the next starts, and the end."""
    setup = ["loop0(1f, %[more])", *(f"{v.name} = #{n}" for n, v in body.constants.items())]
    strides = [f"m{i} = {value.name}" for i, value in enumerate(body.strides)]
    loop = written(plan, table(body, plan, {0, 1}))
    loop[-1] += ":endloop0"
    return [
        *strides,
        *("{ " + "; ".join(setup[i : i + 2]) + " }" for i in range(0, len(setup), 2)),
        *written(plan, compacted(plan, table(body, plan, {0}))),
        "{ p0 = cmp.eq(%[more], #0); if (p0.new) jump:nt 2f }",
        ".falign",
        f"loop.{body.name}.%=:",  # For scripts/stalls.py, and for profiles.
        "1:",
        *loop,
        "2:",
        *written(plan, compacted(plan, table(body, plan, {1}))),
    ]


def function(body: Body, library: ctypes.CDLL) -> str:
    plan = schedule(body, library)
    operands: dict[bool, list[str]] = {True: [], False: ['[more] "r"(count - 1)']}
    for value, (constraint, expression) in body.variables.items():
        operands[constraint.startswith("+")].append(
            f'{value.name[1:]} "{constraint}"({expression})'
        )
    used = {f"{v.bank}{r + i}" for v, r in plan.registers.items() for i in range(v.width)}
    used |= {value.name for value in body.constants.values()}
    used |= {f"m{i}" for i in range(len(body.strides))}
    clobbers = [*sorted(used), FORWARDED, "p0", "lc0", "sa0", "memory"]
    return "\n".join(
        [
            f"// {plan.period} packets an iteration; the slots allow {least_packets(body.steps)}.",
            f"HL_INLINE void {body.name}(uint32_t count, {body.parameters}) {{",
            "    __asm__ volatile(",
            *(f'        "{line}\\n"' for line in assembly(body, plan)),
            f"        : {', '.join(operands[True])}",
            f"        : {', '.join(operands[False])}",
            "        : " + ", ".join(f'"{name}"' for name in clobbers) + ");",
            "}\n",
        ]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("family", help="a module here that has `bodies`")
    parser.add_argument("version", type=int, help="of Hexagon, whose rules the packets keep")
    parser.add_argument("library", type=ctypes.CDLL, help="anneal.c, built for this machine")
    parser.add_argument("cache", type=Path)
    parser.add_argument("output", type=Path)
    arguments = parser.parse_args()
    make = partial(function, library=arguments.library)
    functions = [
        cached(arguments.cache, body.for_core(arguments.version), make)
        for body in import_module(arguments.family).bodies()
    ]
    banner = f"// Generated from dsp/loops/{arguments.family}.py. Each count is 1 or more.\n"
    arguments.output.write_text("\n".join([banner, *functions]))


if __name__ == "__main__":
    main()
