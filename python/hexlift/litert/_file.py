"""The bundles in a .tflite file that LiteRT has compiled. They lie after its FlatBuffer."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers

_ALIGNMENT = 64


@dataclass
class Call:
    """A DISPATCH_OP, which runs one graph of a bundle."""

    graph: Any
    is_in_main_graph: bool
    op: Any

    @property
    def options(self) -> Any:
        return flexbuffers.Loads(self.op.CustomOptionsAsNumpy().tobytes())

    def point_to(self, offset: int, size: int) -> None:
        """LiteRT leaves 64 bits for each number."""
        options = bytearray(self.op.CustomOptionsAsNumpy())
        fields = flexbuffers.GetRoot(options).AsMap
        for name, number in ("bytecode_offset", offset), ("bytecode_size", size):
            if not fields[name].MutateInt(number):
                raise RuntimeError("this LiteRT writes dispatch ops in another way; use 2.4")
        self.op.CustomOptionsAsNumpy()[:] = options


def calls_in(content: bytearray) -> list[Call]:
    model = schema.Model.GetRootAs(content)
    signatures = model.SignatureDefsLength()
    main = model.SignatureDefs(0).SubgraphIndex() if signatures else 0
    return [
        Call(graph, index == main, op)
        for index, graph in enumerate(map(model.Subgraphs, range(model.SubgraphsLength())))
        for op in map(graph.Operators, range(graph.OperatorsLength()))
        if model.OperatorCodes(op.OpcodeIndex()).CustomCode() == b"DISPATCH_OP"
    ]


def replace_bundles(content: bytearray, remake: Callable[[bytes, list[Call]], bytes]) -> bytes:
    """`remake` is given each bundle, and the calls of its graphs."""
    callers: dict[tuple[int, int], list[Call]] = {}
    for call in calls_in(content):
        place = call.options["bytecode_offset"], call.options["bytecode_size"]
        callers.setdefault(place, []).append(call)
    model = schema.Model.GetRootAs(content)
    # The CPU's weights also lie out there, if the model is large.
    ends = (
        each.Offset() + each.Size() for each in map(model.Buffers, range(model.BuffersLength()))
    )
    kept, tail = max(min(callers)[0], *ends), bytearray()
    for (offset, size), calls in callers.items():
        bundle = remake(bytes(content[offset : offset + size]), calls)
        tail += bytes(-(kept + len(tail)) % _ALIGNMENT)
        for call in calls:
            call.point_to(kept + len(tail), len(bundle))
        tail += bundle
    return bytes(content[:kept] + tail)
