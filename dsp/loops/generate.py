"""Writes a C header with the inner loops of one family of kernels, as scheduled inline assembly."""

import argparse
from pathlib import Path

import attention
import conv
import matmul
from body import FORWARDED, Body, Value
from cache import cached
from schedule import Schedule, least_period, schedule

FAMILIES = {"attention": attention.bodies, "conv": conv.bodies, "matmul": matmul.bodies}


def register_name(plan: Schedule, value: Value) -> str:
    if value.name:
        return value.name
    first = plan.registers[value.root] + value.half
    return f"{value.bank}{first + 1}:{first}" if value.width == 2 else f"{value.bank}{first}"


def packets(body: Body, plan: Schedule, periods: set[int]) -> list[str]:
    """One period's packets, with the steps from those periods of an iteration."""
    table: list[list[str]] = [[] for _ in range(plan.period)]
    for step, time in zip(body.steps, plan.times, strict=True):
        if time // plan.period in periods:
            table[time % plan.period] += [
                i.text.format(*(register_name(plan, v) for v in i.writes + i.reads)) for i in step
            ]
    return ["{ " + "; ".join(packet) + " }" for packet in table if packet]


def assembly(body: Body, plan: Schedule) -> list[str]:
    """The first iteration's start, a loop in which each ends as the next starts, and the end."""
    setup = [f"{value.name} = #{number}" for number, value in body.constants.items()]
    strides = [f"m{i} = {value.name}" for i, value in enumerate(body.strides)]
    loop = packets(body, plan, {0, 1})
    loop[-1] += ":endloop0"
    return [
        *strides,
        "{ " + "; ".join(["loop0(1f, %[more])", "p0 = cmp.eq(%[more], #0)", *setup[:1]]) + " }",
        *setup[1:],
        *packets(body, plan, {0}),
        "if (p0) jump 2f",
        ".falign",
        f"loop.{body.name}.%=:",  # For scripts/stalls.py, and for profiles.
        "1:",
        *loop,
        "2:",
        *packets(body, plan, {1}),
    ]


def function(body: Body) -> str:
    plan = schedule(body)
    operands: dict[bool, list[str]] = {True: [], False: ['[more] "r"(count - 1)']}
    for value, (constraint, expression) in body.variables.items():
        operands[constraint.startswith("+")].append(
            f'{value.name[1:]} "{constraint}"({expression})'
        )
    used = {f"{v.bank}{r + i}" for v, r in plan.registers.items() for i in range(v.width)}
    used |= {value.name for value in body.constants.values()}
    clobbers = [*sorted(used), FORWARDED, "p0", "m0", "m1", "lc0", "sa0", "memory"]
    return "\n".join(
        [
            f"// {plan.period} packets an iteration; the slots would allow {least_period(body)}.",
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
    parser.add_argument("family", choices=FAMILIES)
    parser.add_argument("version", type=int, help="of Hexagon, whose rules the packets keep")
    parser.add_argument("cache", type=Path)
    parser.add_argument("output", type=Path)
    arguments = parser.parse_args()
    functions = [
        cached(arguments.cache, body.for_core(arguments.version), function)
        for body in FAMILIES[arguments.family]()
    ]
    banner = f"// Generated from dsp/loops/{arguments.family}.py. Each count is 1 or more.\n"
    arguments.output.write_text("\n".join([banner, *functions]))


if __name__ == "__main__":
    main()
