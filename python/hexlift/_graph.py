"""Building a graph from Python. As in NumPy, tensors may have no axes, and broadcast by rank."""

from __future__ import annotations

import ctypes
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from hexlift import _c

Dims = tuple[int, ...]

# Types have the names of hl_type, less the HL_.
INTEGER_RANGES = {
    "U8": (0, 2**8 - 1),
    "I8": (-(2**7), 2**7 - 1),
    "U16": (0, 2**16 - 1),
    "I16": (-(2**15), 2**15 - 1),
    "I32": (-(2**31), 2**31 - 1),
    "I64": (-(2**63), 2**63 - 1),
}
_PORT_ALIGNMENT = 128


def _shape(type: str, dims: Sequence[int]) -> _c.Shape:
    if len(dims) > _c.MAX_RANK:
        raise _c.Unsupported(f"it needs {len(dims)} axes, and the most is 8; merge some")
    return _c.Shape(_c.code(type), max(len(dims), 1), tuple(dims) or (1,))


def _argument(value: Any) -> Any:
    if isinstance(value, Tensor):
        return value.value
    if isinstance(value, str):
        return _c.code(value)
    if isinstance(value, ctypes.Structure):
        return ctypes.byref(value)
    return _c.NO_VALUE if value is None else value


class Graph(_c.Handle):
    """An hl_graph, and the ports of the bundle that it may become. A call that fails raises."""

    def __init__(self) -> None:
        super().__init__("graph")
        self.inputs: list[_c.Port] = []
        self.outputs: list[_c.Port] = []
        self._bytes = 0

    def origin(self, name: str, op: str) -> None:
        _c.function("graph_origin")(self, _c.text(name), _c.text(op))

    def add(self, op: str, *arguments: Any, scalar: bool = False) -> Tensor:
        """Calls hl_graph_OP. Text stands for an enumerator, and None for an absent operand."""
        value = _c.function(f"graph_{op}")(self, *map(_argument, arguments))
        _c.check("graph_status", self)
        shape = _c.Shape.from_address(_c.function("graph_shape")(self, value))
        type = ctypes.string_at(_c.function("type_name")(shape.type)).decode().upper()
        return Tensor(self, value, type, () if scalar else tuple(shape.dims[: shape.rank]))

    def constant(self, type: str, dims: Sequence[int], data: Any) -> Tensor:
        """Copies dense data, from a ctypes array or an address."""
        return self.add("constant", _shape(type, dims), data, scalar=not dims)

    def number(self, type: str, number: float, rank: int = 0) -> Tensor:
        if type in INTEGER_RANGES:
            least, most = INTEGER_RANGES[type]
            if not least <= number <= most:
                raise _c.Unsupported(f"{number} does not fit {type.lower()}; use a wider type")
            if type == "I64":  # A double would lose its low bits.
                return self.constant(type, (1,) * rank, _c.array(ctypes.c_int64, [int(number)]))
        return self.add("scalar", type, max(rank, 1), number, scalar=rank == 0)

    def iota(self, count: int) -> Tensor:
        return self.constant("I32", [count], _c.array(ctypes.c_int32, range(count)))

    def _port(
        self, ports: list[_c.Port], name: str, type: str, dims: Dims, is_truth: bool
    ) -> _c.Memory:
        shape = _shape(type, dims)
        ports.append(_c.Port(_c.text(name), shape, not dims, is_truth, self._bytes))
        memory: _c.Memory = _c.function("dense_memory")(None, self._bytes, ctypes.byref(shape))
        size = _c.function("shape_bytes")(ctypes.byref(shape))
        self._bytes += size + -size % _PORT_ALIGNMENT
        return memory

    def input(self, name: str, type: str, dims: Dims, is_truth: bool = False) -> Tensor:
        memory = self._port(self.inputs, name, type, dims, is_truth)
        return self.add("load", memory, scalar=not dims)

    def output(self, name: str, x: Tensor, type: str, is_truth: bool = False) -> None:
        memory = self._port(self.outputs, name, type, x.dims, is_truth)
        _c.function("graph_store")(self, ctypes.byref(memory), x.value)
        _c.check("graph_status", self)


@dataclass(frozen=True, eq=False)
class Tensor:
    graph: Graph
    value: int
    type: str
    dims: Dims

    @property
    def rank(self) -> int:
        return len(self.dims)

    def axis(self, axis: int) -> int:
        """Counts an axis from the start. A scalar has the one that the graph gives it."""
        return axis % max(self.rank, 1)

    def size(self, axis: int) -> int:
        return self.dims[axis] if self.dims else 1

    def apply(self, op: str, *arguments: Any) -> Tensor:
        """hl_graph_OP(graph, self, arguments...), for an op that keeps the rank."""
        return self.graph.add(op, self, *arguments, scalar=not self.dims)

    def like(self, number: float) -> Tensor:
        return self.graph.number(self.type, number, self.rank)

    # --- Moving data ---

    def reshape(self, dims: Sequence[int]) -> Tensor:
        shape = _shape(self.type, dims)
        return self.graph.add("reshape", self, shape.rank, shape.dims, scalar=not dims)

    def with_rank(self, rank: int) -> Tensor:
        return self if rank <= self.rank else self.reshape((1,) * (rank - self.rank) + self.dims)

    def along(self, axis: int, rank: int) -> Tensor:
        """Lays all elements along one axis."""
        return self.reshape([math.prod(self.dims) if i == axis else 1 for i in range(rank)])

    def expand(self, dims: Sequence[int]) -> Tensor:
        return self.with_rank(len(dims)).apply("expand", _shape(self.type, dims).dims)

    def transpose(self, order: Sequence[int]) -> Tensor:
        axes = [self.axis(axis) for axis in order]
        return self.apply("transpose", _c.array(ctypes.c_uint32, axes)) if axes else self

    def move_axis(self, source: int, target: int) -> Tensor:
        order = [axis for axis in range(self.rank) if axis != self.axis(source)]
        order.insert(self.axis(target), self.axis(source))
        return self.transpose(order) if self.dims else self

    def slice(self, axis: int, first: int, count: int, step: int = 1) -> Tensor:
        return self.apply("slice", self.axis(axis), first, count, step)

    # --- Arithmetic ---

    def cast(self, type: str) -> Tensor:
        return self.apply("cast", type)

    def unary(self, kind: str) -> Tensor:
        return self.graph.add("unary", kind, self, scalar=not self.dims)

    def binary(self, kind: str, other: Tensor | float) -> Tensor:
        a, b = aligned(self, other if isinstance(other, Tensor) else self.like(other))
        return self.graph.add("binary", kind, a, b, scalar=not a.dims)

    def select(self, chosen: Tensor, otherwise: Tensor) -> Tensor:
        condition, a, b = aligned(self, chosen, otherwise)
        return condition.apply("select", a, b)

    def reduce(self, kind: str, axes: Sequence[int]) -> Tensor:
        """The axes stay, with size 1."""
        bits = sum({1 << self.axis(axis) for axis in axes})
        return self.graph.add("reduce", kind, self, bits, scalar=not self.dims)

    def __add__(self, other: Tensor | float) -> Tensor:
        return self.binary("ADD", other)

    def __sub__(self, other: Tensor | float) -> Tensor:
        return self.binary("SUB", other)

    def __mul__(self, other: Tensor | float) -> Tensor:
        return self if other == 1 else self.binary("MUL", other)

    def __truediv__(self, other: Tensor | float) -> Tensor:
        return self if other == 1 else self.binary("DIV", other)

    def __rtruediv__(self, other: float) -> Tensor:
        return self.like(other).binary("DIV", self)


def aligned(*tensors: Tensor) -> list[Tensor]:
    rank = max(x.rank for x in tensors)
    return [x.with_rank(rank) for x in tensors]


def concat(parts: Sequence[Tensor], axis: int) -> Tensor:
    values = _c.array(ctypes.c_uint32, [part.value for part in parts])
    return parts[0].graph.add("concat", values, len(parts), parts[0].axis(axis))
