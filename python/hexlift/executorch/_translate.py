"""Translates nodes of ExecuTorch's Edge dialect, or of ATen, into a graph."""

import operator
from typing import Any

import torch
from executorch.exir.tensor import dim_order_from_stride
from torch.fx.node import map_arg

from hexlift import _c
from hexlift._graph import Graph, Tensor
from hexlift.executorch._ops import OPS
from hexlift.executorch._ops.call import TYPES, Call, computed_as

_INSTEAD = {torch.float64: "float32", torch.bfloat16: "float16 or float32"}
# Constants may have these too, as PT2E's scales do.
_NARROWED = {torch.float64: torch.float32, torch.bfloat16: torch.float32}
_CONTROL_FLOW = "control flow and its bodies stay on the CPU; unroll it, or use torch.where"
_RANDOM = "it draws random numbers; make them an input of the model"


def op_name(node: Any) -> str:
    """Such as aten.add.Tensor or aten.relu, in both dialects."""
    schema = getattr(node.target, "_schema", None)
    if schema is None:
        return str(getattr(node.target, "__name__", node.target))
    return ".".join(filter(None, [*schema.name.split("::"), schema.overload_name]))


def node_name(node: Any) -> str:
    """The node's own name, after the path of the module that it came from."""
    path, _ = next(reversed(node.meta.get("nn_module_stack", {}).values()), ("", None))
    return f"{path}/{node.name}" if path else str(node.name)


def is_item(node: Any) -> bool:
    """Whether it picks one of the results of another node."""
    return node.target is operator.getitem


def results_of(node: Any) -> list[Any]:
    value = node.meta.get("val")
    return list(value) if isinstance(value, list | tuple) else [value]


def memory_order(value: Any) -> list[int]:
    """In ATen, the result of an expansion is a view. In Edge it becomes a dense copy."""
    strides = value.stride()
    return list(range(len(strides)) if 0 in strides else dim_order_from_stride(strides))


def _check_tensor(node: Any, value: Any, may_narrow: bool) -> None:
    if not isinstance(value, torch.Tensor):
        raise _c.Unsupported(
            f"'{node.name}' is known only at run time, and is no tensor; export with fixed shapes"
        )
    if not all(isinstance(size, int) for size in value.shape):
        raise _c.Unsupported(
            f"the shape of '{node.name}' is known only at run time; export a method for each "
            "shape, and use a mask or topk where it depends on the data"
        )
    if value.numel() == 0:
        raise _c.Unsupported(f"'{node.name}' is empty; leave it out of the model")
    if value.dtype not in TYPES and not (may_narrow and value.dtype in _NARROWED):
        kind = str(value.dtype).removeprefix("torch.")
        instead = _INSTEAD.get(value.dtype, "floats or integers")
        raise _c.Unsupported(f"'{node.name}' is {kind}, which the NPU lacks; use {instead}")


def _arguments(node: Any) -> list[Any]:
    """All that the schema has, in its order."""
    rest = node.target._schema.arguments[len(node.args) :]
    return [*node.args, *(node.kwargs.get(each.name, each.default_value) for each in rest)]


class Translation:
    """Floats are computed as float32, and the graph's axes are the tensors' own."""

    def __init__(self) -> None:
        self.graph = Graph()
        self.values: dict[Any, Any] = {}

    def add_input(self, node: Any) -> None:
        value = node.meta["val"]
        dtype, order = _NARROWED.get(value.dtype, value.dtype), memory_order(value)
        dims = tuple(value.shape[axis] for axis in order)
        x = self.graph.input(node.name, TYPES[dtype], dims, dtype == torch.bool)
        back = [order.index(axis) for axis in range(len(order))]
        self.values[node] = x.transpose(back).cast(computed_as(dtype))

    def add_constant(self, node: Any, tensor: Any) -> None:
        dtype = _NARROWED.get(tensor.dtype, tensor.dtype)
        dense = tensor.detach().to("cpu", dtype).contiguous()
        x = self.graph.constant(TYPES[dtype], tuple(dense.shape), dense.data_ptr())
        self.values[node] = x.cast(computed_as(dtype))

    def add_output(self, name: str, x: Tensor, value: Any) -> None:
        in_memory = x.transpose(memory_order(value))
        self.graph.output(name, in_memory, TYPES[value.dtype], value.dtype == torch.bool)

    def add_node(self, node: Any) -> None:
        if is_item(node):
            self.values[node] = self.values[node.args[0]][node.args[1]]
            return
        op, wanted, arguments = OPS[op_name(node)], results_of(node), _arguments(node)
        made = op.translate(
            Call(self.graph, wanted[0], map_arg(arguments, lambda operand: operand.meta["val"])),
            *map_arg(arguments, lambda operand: self._operand(operand, op.takes_codes)),
        )
        if isinstance(made, Tensor):
            self.values[node] = _conform(made, wanted[0], op.gives_codes)
        else:
            pairs = zip(made, wanted, strict=False)
            self.values[node] = [_conform(x, value, False) for x, value in pairs]

    # The result of a quantisation may be held in a narrower type than the program gives it.
    def _operand(self, node: Any, as_held: bool) -> Tensor:
        x: Tensor = self.values[node]
        dtype = node.meta["val"].dtype
        return x if as_held else x.cast(computed_as(_NARROWED.get(dtype, dtype)))


def _conform(x: Tensor, value: Any, keeps_type: bool) -> Tensor:
    x = x.reshape(tuple(value.shape))
    return x if keeps_type else x.cast(computed_as(value.dtype))


def _check_op(node: Any) -> None:
    if op_name(node) in OPS:
        return
    if isinstance(node.target, torch._ops.HigherOrderOperator):
        raise _c.Unsupported(_CONTROL_FLOW)
    if torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ()):
        raise _c.Unsupported(_RANDOM)
    raise _c.Unsupported("the backend lacks this op; write it as simpler ops")


def _try(node: Any, constants: set[Any]) -> None:
    _check_op(node)
    for operand in node.all_input_nodes:
        _check_tensor(operand, operand.meta.get("val"), operand in constants)
    values = results_of(node)
    used = [user.args[1] for user in node.users if is_item(user)] or [0]
    for index in {0, *used}:
        _check_tensor(node, values[index], False)
    alone = Translation()
    for operand in node.all_input_nodes:
        alone.add_input(operand)
    alone.add_node(node)
    made = alone.values[node]
    results = [made] if isinstance(made, Tensor) else made
    for index in used:
        if index >= len(results):
            raise _c.Unsupported(f"its result {index + 1} is used; use only the first")
        alone.add_output(f"output_{index}", results[index], values[index])
    # What HVX takes runs everywhere, as QNN leaves to it what it declines.
    _c.check("route_accepts", b"hvx", alone.graph)


def why_declined(node: Any, constants: set[Any]) -> str | None:
    """A node is taken if it can be translated, alone, into a graph that the NPU takes."""
    try:
        _try(node, constants)
    except _c.Error as error:
        return str(error)
    return None
