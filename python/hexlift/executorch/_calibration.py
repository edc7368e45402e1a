"""Finds what each delegate is given when the whole program runs on the samples."""

import copy
from collections.abc import Iterable
from typing import Any

import torch
from torch.export.graph_signature import InputKind
from torch.utils import _pytree as pytree

from hexlift.executorch._translate import memory_order


def stored_tensors(program: Any) -> dict[str, Any]:
    """The parameters, buffers and constants, by the names of their placeholders."""
    stores = program.state_dict | program.constants
    specs = program.graph_signature.input_specs
    return {spec.arg.name: stores[spec.target] for spec in specs if spec.target in stores}


def constant_nodes(program: Any) -> set[Any]:
    signature = program.graph_signature
    changing = set(signature.buffers_to_mutate.values())
    names = {
        spec.arg.name
        for spec in signature.input_specs
        if spec.kind != InputKind.USER_INPUT and spec.target not in changing
    }
    return {node for node in program.graph.find_nodes(op="placeholder") if node.name in names}


def _describe(value: Any) -> str:
    if not isinstance(value, torch.Tensor):
        return f"a {type(value).__name__}"
    return f"{str(value.dtype).removeprefix('torch.')}{list(value.shape)}"


class Calibration:
    @staticmethod
    def collect(samples: Iterable[Any]) -> list[list[Any]]:
        """The samples may be gone through only once, and may reuse their memory."""
        if isinstance(samples, torch.Tensor):
            raise TypeError("calibration is a list of samples; use tensor.split(1) for a batch")
        kept = [
            [x.detach().clone() if isinstance(x, torch.Tensor) else x for x in leaves]
            for leaves in map(pytree.tree_leaves, samples)
        ]
        if not kept:
            raise ValueError("calibration has no samples; give some typical inputs")
        return kept

    def __init__(self, program: Any, samples: list[list[Any]], stages: dict[Any, int]) -> None:
        # ExecuTorch shows a partitioner no weights. It puts them into this same program before it
        # has the delegates compiled, but by then it has cut the graph up, so that is copied.
        self._program = program
        self._module = torch.fx.GraphModule(program.graph_module, copy.deepcopy(program.graph))
        self._stored_as = {
            spec.arg.name: spec.target for spec in program.graph_signature.input_specs
        }
        self._samples = [self._bind(sample, index) for index, sample in enumerate(samples)]
        constants = constant_nodes(program)
        self._wanted = {
            x.name
            for node, stage in stages.items()
            for x in node.all_input_nodes
            if stages.get(x) != stage and x not in constants
        }
        self._seen: list[dict[str, Any]] = []

    def _bind(self, sample: list[Any], index: int) -> dict[str, Any]:
        placeholders = self._module.graph.find_nodes(op="placeholder")
        inputs = [node for node in placeholders if self._stored_as[node.name] is None]
        if len(sample) != len(inputs):
            raise ValueError(
                f"calibration sample {index + 1} has {len(sample)} inputs, and the method takes "
                f"{len(inputs)}; leave out labels, and give each method its own partitioner"
            )
        for node, given in zip(inputs, sample, strict=True):
            wanted = node.meta.get("val")
            is_fixed = isinstance(wanted, torch.Tensor) and all(
                isinstance(size, int) for size in wanted.shape
            )
            if is_fixed and _describe(given) != _describe(wanted):
                raise ValueError(
                    f"in calibration sample {index + 1}, '{node.name}' is {_describe(given)}; "
                    f"the method takes {_describe(wanted)}"
                )
        return {node.name: given for node, given in zip(inputs, sample, strict=True)}

    def _run(self, sample: dict[str, Any]) -> dict[str, Any]:
        """It stops at the last value that is wanted, so with one delegate it computes nothing."""
        stores = self._program.state_dict | self._program.constants
        interpreter = torch.fx.Interpreter(self._module)
        seen: dict[str, Any] = {}
        for node in self._module.graph.nodes:
            if len(seen) == len(self._wanted):
                break
            if node.op != "placeholder":
                value = interpreter.run_node(node)
            else:
                target = self._stored_as[node.name]
                value = sample[node.name] if target is None else stores[target]
            interpreter.env[node] = value
            if node.name in self._wanted:
                seen[node.name] = value
            for spent in interpreter.user_to_last_uses.get(node, []):
                del interpreter.env[spent]
        return seen

    def samples_of(self, inputs: list[tuple[str, Any]]) -> list[list[Any]]:
        """For each sample, the bytes of these values, given by name and with their examples."""
        if not self._seen:
            with torch.no_grad():
                self._seen = [self._run(sample) for sample in self._samples]
        return [[_dense(seen[name], like) for name, like in inputs] for seen in self._seen]


def _dense(value: Any, like: Any) -> Any:
    in_memory = value.detach().cpu().permute(memory_order(like)).contiguous()
    return in_memory.reshape(-1).view(torch.uint8).numpy()
