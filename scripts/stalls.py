"""Looks for stalls in the skel's vector loops, as counts of packets do not show them.

The rules are those of the HVX manual. The generated loops, in which nearly all products are done,
must break none. For the loops that clang schedules, the worst functions are shown.
"""

import re
import shutil
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

SKEL = Path(__file__).resolve().parent.parent / "build/dsp/libhexlift_skel.so"
GENERATED = "loop."  # How dsp/loops/generate.py starts the label of a loop.
WORST_SHOWN = 5
LATENCY, UNALIGNED, EXTRACT, RELOAD = KINDS = ("latency", "unaligned", "vextract", "reload")

# Multiplies, shifts and permutes read their vectors a stage earlier than the plain ALU does.
EARLY = re.compile(
    r"\bv(r?mp[ay]\w*|[dt]mpy|6mpy|rsad|dsad|absdiff"
    r"|as[lr]\w*|lsr|rotr|round|cl[0b]|normamt|popcount"
    r"|l?align|ror|r?delta|deale?|shuff|pack[eo]?|unpacko?|lut\d+|[sz]xt)\("
)
STORE = re.compile(r"(vmemu?\([^)]*\))(?::nt)? = ")
LOAD = re.compile(r"= (vmemu?\([^)]*\))")


@dataclass
class Packet:
    address: int
    instructions: list[str] = field(default_factory=list)


@dataclass
class Loop:
    name: str
    packets: list[Packet]


def vectors(text: str) -> set[int]:
    found = re.findall(r"\bv(\d+)(?::(\d+))?\b", text)
    return {int(number) for pair in found for number in pair if number}


def sides(instruction: str) -> tuple[str, str]:
    """What an instruction writes, and what it reads besides an accumulator."""
    left, _, right = instruction.partition("= ")
    return (left, right) if right else (instruction, instruction)


def written(instruction: str) -> set[int]:
    return set() if ".tmp =" in instruction else vectors(sides(instruction)[0])


def read_early(instruction: str) -> set[int]:
    is_early = EARLY.search(instruction) or re.search(r"vmemu\(.*\) = ", instruction)
    return vectors(sides(instruction)[1]) if is_early else set()


def fixed_addresses(pattern: re.Pattern[str], packet: Packet) -> set[str]:
    found = (address for i in packet.instructions for address in pattern.findall(i))
    return {address for address in found if "++" not in address}


def stalls(packets: list[Packet]) -> Counter[str]:
    """Those of one iteration, whose first packet follows the last of the one before."""
    found: Counter[str] = Counter()
    stored = set().union(*(fixed_addresses(STORE, packet) for packet in packets))
    for before, packet in zip(packets[-1:] + packets, packets, strict=False):
        fresh = set().union(*map(written, before.instructions))
        forwarded = (sides(i)[0] for i in packet.instructions if re.search(r"\.(tmp|cur) =", i))
        fresh -= vectors(" ".join(forwarded))
        found[LATENCY] += any(fresh & read_early(i) for i in packet.instructions)
        found[UNALIGNED] += any("vmemu(" in i for i in packet.instructions)
        found[EXTRACT] += any("vextract(" in i for i in packet.instructions)
        found[RELOAD] += bool(stored & fixed_addresses(LOAD, packet))
    return found


def disassemble(path: Path) -> str:
    objdump = shutil.which("llvm-objdump-22") or "llvm-objdump"
    target = ["--mcpu=hexagonv73", "--mattr=+hvxv73,+hvx-length128b"]
    return subprocess.check_output([objdump, "-d", "--no-show-raw-insn", *target, path], text=True)


def vector_loops(disassembly: str) -> Iterator[Loop]:
    """The innermost hardware loops that use vectors, each named after the last label before it."""
    packets: list[Packet] = []
    function, label, start = "", "", None
    for line in disassembly.splitlines():
        if named := re.fullmatch(r"[0-9a-f]+ <(.*)>:", line):
            label = named[1] if named[1].startswith(GENERATED) else label
            function = function if named[1].startswith(GENERATED) else named[1]
        elif row := re.match(r" *([0-9a-f]+): ([{ ]) \t(.*)", line):
            if row[2] == "{":
                packets.append(Packet(int(row[1], 16)))
            packets[-1].instructions += row[3].partition("}")[0].split(";")
            if setup := re.search(r"loop0\(0x([0-9a-f]+)", row[3]):
                start = int(setup[1], 16)
            if "endloop0" in row[3] and start is not None:
                body = [packet for packet in packets if packet.address >= start]
                if any(vectors(i) for packet in body for i in packet.instructions):
                    yield Loop(label or function, body)
                packets, label, start = [], "", None


def show(name: str, loops: list[Loop]) -> int:
    found = sum((stalls(loop.packets) for loop in loops), Counter[str]())
    packets = sum(len(loop.packets) for loop in loops)
    print(f"{name:<40}{len(loops):>7}{packets:>9}" + "".join(f"{found[k]:>11}" for k in KINDS))
    return found.total()


def main() -> None:
    named: dict[str, list[Loop]] = {}
    for loop in vector_loops(disassemble(SKEL)):
        named.setdefault(loop.name.rstrip("0123456789").rstrip("."), []).append(loop)
    generated = {name: loops for name, loops in named.items() if name.startswith(GENERATED)}
    compiled = {name: loops for name, loops in named.items() if name not in generated}
    if not generated:
        sys.exit(f"error: {SKEL} has no label of a generated loop; run `make build`")

    def count(name: str) -> int:
        return sum(stalls(loop.packets).total() for loop in named[name])

    print(
        f"{'Packets that stall':<40}{'loops':>7}{'packets':>9}" + "".join(f"{k:>11}" for k in KINDS)
    )
    missed = show(
        "Generated loops (goal 0)", [loop for loops in generated.values() for loop in loops]
    )
    for name in filter(count, generated):
        show(f"  {name}", generated[name])
    show("Loops that clang schedules", [loop for loops in compiled.values() for loop in loops])
    for name in sorted(compiled, key=count, reverse=True)[:WORST_SHOWN]:
        show(f"  {name}", compiled[name])
    print("Read from the disassembly: nothing ran on a real chip.")
    sys.exit("MISSED: a generated loop stalls" if missed else 0)


if __name__ == "__main__":
    main()
