"""Describes one iteration of an HVX loop: instructions over values that have no registers yet."""

from copy import copy
from dataclasses import dataclass, field, replace
from enum import Enum


class Unit(Enum):
    """What an instruction occupies in a packet, as llvm-mc has it."""

    ALU = "any one vector unit"
    ALU_PAIR = "both multipliers, or the shifter and the permuter"
    MULTIPLY = "one multiplier"
    MULTIPLY_PAIR = "both multipliers"
    MULTIPLY_WIDE = "both multipliers before v73, and one from then on"
    SHIFT = "the shifter"
    PERMUTE = "the permuter"
    PERMUTE_PAIR = "the shifter and the permuter"
    LOAD = "the vector load port and any one vector unit"
    LOAD_FORWARD = "the vector load port; the data lasts for its packet only"
    STORE = "the vector store port and any one vector unit"
    SCALAR_LOAD = "a memory slot"
    SCALAR = "any slot"


@dataclass(eq=False)
class Value:
    """A temporary, or with a `name`, a variable that outlives the iteration."""

    bank: str  # "v" or "r"; a variable may be in "a", the two registers for strides.
    width: int = 1  # In registers.
    name: str = ""
    whole: "Value | None" = None  # The pair that this is half of.
    half: int = 0

    def __getitem__(self, half: int) -> "Value":
        return Value(self.bank, whole=self, half=half)

    @property
    def root(self) -> "Value":
        return self.whole or self

    @property
    def parts(self) -> list[tuple["Value", int]]:
        return [(self.root, self.half + i) for i in range(self.width)]


@dataclass(eq=False)
class Instruction:
    """`text` names the operands by position: first those written, then those only read."""

    unit: Unit
    text: str
    writes: list[Value]
    reads: list[Value]


@dataclass
class Body:
    """The body of a C function that runs `count` iterations. Steps are in an order that works."""

    name: str
    parameters: str
    steps: list[list[Instruction]] = field(default_factory=list)  # A step shares one packet.
    variables: dict[Value, tuple[str, str]] = field(default_factory=dict)  # Constraint and C text.
    constants: dict[int, Value] = field(default_factory=dict)
    strides: list[Value] = field(default_factory=list)  # What m0 and m1 hold.
    effort: int = 2  # How many times the scheduler tries each period, for longer each time.

    def for_core(self, version: int) -> "Body":
        """Settles what differs between cores."""
        wide = Unit.MULTIPLY if version >= 73 else Unit.MULTIPLY_PAIR
        steps = [
            [replace(i, unit=wide) if i.unit is Unit.MULTIPLY_WIDE else i for i in step]
            for step in self.steps
        ]
        result = copy(self)
        result.steps = steps
        return result

    def variable(self, bank: str, expression: str, *, changes: bool = False) -> Value:
        value = Value(bank, name=f"%[x{len(self.variables)}]")
        self.variables[value] = ("+&" + bank if changes else bank, expression)
        return value

    def constant(self, number: int) -> Value:
        """Constants take the lowest registers, as some shifts can name no others."""
        return self.constants.setdefault(number, Value("r", name=f"r{len(self.constants)}"))

    def update(self, unit: Unit, text: str, target: Value, *reads: Value) -> Value:
        self.steps.append([Instruction(unit, text, [target], list(reads))])
        return target

    def vector(self, unit: Unit, text: str, *reads: Value, width: int = 1) -> Value:
        return self.update(unit, text, Value("v", width), *reads)

    def load_scalars(self, address: str, pointer: Value, width: int) -> Value:
        """`address` is what follows the pointer, such as "++#8"."""
        result = Value("r", width)
        text = f"{{0}} = mem{'d' if width == 2 else 'w'}({{1}}{address})"
        if not address.startswith("++"):
            return self.update(Unit.SCALAR_LOAD, text, result, pointer)
        self.steps.append([Instruction(Unit.SCALAR_LOAD, text, [result, pointer], [])])
        return result

    def load(self, pointer: Value, step: str | None = "#1") -> Value:
        if step is None:
            return self.vector(Unit.LOAD, "{0} = vmem({1}+#0)", pointer)
        result = Value("v")
        self.steps.append(
            [Instruction(Unit.LOAD, f"{{0}} = vmem({{1}}++{step})", [result, pointer], [])]
        )
        return result

    def forward(self, pointer: Value, users: int, step: str = "#1") -> None:
        """Loads FORWARDED for the last `users` steps, which become one, and saves a vector unit."""
        self.update(Unit.LOAD_FORWARD, f"{FORWARDED}.tmp = vmem({{0}}++{step})", pointer)
        self.join(users + 1)

    def join(self, count: int) -> None:
        """Makes the last steps, which must not depend on each other, share a packet."""
        self.steps[-count:] = [[i for step in self.steps[-count:] for i in step]]

    def store(self, pointer: Value, value: Value, step: str = "#1") -> None:
        self.update(Unit.STORE, f"vmem({{0}}++{step}) = {{1}}", pointer, value)


FORWARDED = "v31"
