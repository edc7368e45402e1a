"""What the tables of ops are made of."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from hexlift._graph import Dims, Graph, Tensor

TYPES = {
    torch.float32: "F32",
    torch.float16: "F16",
    torch.bool: "U8",
    torch.uint8: "U8",
    torch.int8: "I8",
    torch.uint16: "U16",
    torch.int16: "I16",
    torch.int32: "I32",
    torch.int64: "I64",
}

Operand = Tensor | float


def computed_as(dtype: Any) -> str:
    return "F32" if dtype.is_floating_point else TYPES[dtype]


class Call:
    """The graph, and what the node's first result must be. A translation's result is reshaped
    and cast to that. `examples` are the arguments as torch has them, with their own types."""

    def __init__(self, graph: Graph, result: Any, examples: Sequence[Any] = ()) -> None:
        self.graph = graph
        self.examples = examples
        self.dtype = result.dtype
        self.type = computed_as(result.dtype)
        self.dims: Dims = tuple(result.shape)
        self.is_truth = result.dtype == torch.bool

    def promote(self, x: Operand, type: str | None = None) -> Tensor:
        """A tensor or a number, in the type of the result."""
        type = type or self.type
        return x.cast(type) if isinstance(x, Tensor) else self.graph.number(type, x)

    def convert(self, x: Operand) -> Tensor:
        """As Tensor.to does it, which unlike promotion may lose something."""
        if not isinstance(x, Tensor):
            return self.promote(
                torch.tensor(x, dtype=torch.float64).to(self.dtype).item()
                if isinstance(x, float) or self.is_truth
                else x
            )
        if self.is_truth:
            return negated(negated(x))
        return x.cast(TYPES[self.dtype])


def negated(x: Tensor) -> Tensor:
    return x.binary("EQUAL", 0)


# It takes a Call, and then all the arguments of the op's schema, in order.
Translate = Callable[..., Tensor | Sequence[Tensor]]
# A key lists ops, with spaces between them. Those of ATen leave out the "aten.".
Table = dict[str, Translate]


@dataclass(frozen=True)
class Op:
    translate: Translate
    gives_codes: bool = False  # Its integers may be narrower than the program says.
    takes_codes: bool = False  # It takes them so.
