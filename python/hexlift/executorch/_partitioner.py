"""Chooses the nodes that run on the NPU, and groups them into as few delegates as can be."""

import warnings
from collections.abc import Iterable, Mapping
from typing import Any

import torch
from executorch.exir.backend.partitioner import DelegationSpec, Partitioner, PartitionResult
from executorch.exir.backend.utils import tag_constant_data
from executorch.exir.delegate import executorch_call_delegate

from hexlift import _c
from hexlift._bundle import Quantizer
from hexlift.executorch import _settings
from hexlift.executorch._backend import NOTE, Declined, HexliftBackend, Job, Note
from hexlift.executorch._calibration import Calibration, constant_nodes
from hexlift.executorch._ops import OPS, WHOLE
from hexlift.executorch._translate import is_item, node_name, op_name, results_of, why_declined


def _computes_tensors(node: Any) -> bool:
    """Not so for arithmetic on sizes, for assertions, or for another backend's delegate."""
    return (
        node.op == "call_function"
        and not is_item(node)
        and node.target is not executorch_call_delegate
        and any(isinstance(value, torch.Tensor) for value in results_of(node))
    )


def _stages(nodes: list[Any], taken: set[Any], constants: set[Any]) -> dict[Any, int]:
    """Gives each taken node its delegate, which runs before the CPU's nodes of its stage."""
    stages: dict[Any, int] = {}
    fixed = set(constants)
    for node in nodes:
        operands = node.all_input_nodes
        stages[node] = max(
            (stages[x] + (node in taken and x not in taken) for x in operands),
            default=0 if node in taken else -1,
        )
        if node in taken and fixed.issuperset(operands):
            fixed.add(node)
    # Weights and dequantisations go with their users, so that those still see integers.
    for node in reversed(nodes):
        if (
            node in taken
            and not is_item(node)
            and (node in fixed or OPS[op_name(node)].takes_codes)
        ):
            later = [stages[user] for user in node.users if user.op != "output"]
            stages[node] = min(later, default=stages[node])
    return {node: stages[node.args[0] if is_item(node) else node] for node in taken}


class HexliftPartitioner(Partitioner):  # type: ignore[misc]
    """Lowers a program to hexlift, in one file for every chip. See docs/executorch.md.

    options: hexlift's options by name, or a list of CompileSpec, which may hold the spec of
        ExecuTorch's Qualcomm backend. `soc` lists the chips that get a QNN context.
    calibration: Samples of the method's inputs, each a tensor or a tuple of arguments. With
        them, the program is quantised.
    quantizer: The quantiser's settings, such as {"precision": "a16w8"}. "fp16" needs no samples.

    Afterwards, `declined` has the `name`, `op` and `reason` of each node that stayed on the CPU.
    """

    def __init__(
        self,
        options: Mapping[str, object] | Iterable[Any] | None = None,
        *,
        calibration: Iterable[Any] | None = None,
        quantizer: Mapping[str, object] | None = None,
    ) -> None:
        super().__init__()
        self.declined: list[Declined] = []
        self._settings = _settings.read(options)
        self._samples = None if calibration is None else Calibration.collect(calibration)
        self._quantizer = None if calibration is None and not quantizer else dict(quantizer or {})
        try:
            Quantizer(self._quantizer or {})
        except _c.Error as error:
            raise ValueError(str(error)) from None

    def ops_to_not_decompose(self, ep: Any) -> tuple[list[Any], None]:
        """An op stays whole only if every use of it will be taken, as the CPU may lack it."""
        constants = constant_nodes(ep)
        whole = list(WHOLE)
        for module in ep.graph_module.modules():
            for node in module.graph.nodes if isinstance(module, torch.fx.GraphModule) else ():
                if node.target in whole and (
                    module is not ep.graph_module or why_declined(node, constants)
                ):
                    whole.remove(node.target)
        return whole, None

    def partition(self, exported_program: Any) -> Any:
        nodes = list(exported_program.graph.nodes)
        constants = constant_nodes(exported_program)
        taken, declined = set(), []
        for node in nodes:
            if is_item(node) and node.args[0] in taken:
                taken.add(node)
            elif _computes_tensors(node):
                if reason := why_declined(node, constants):
                    declined.append(Declined(node_name(node), op_name(node), reason))
                else:
                    taken.add(node)
        self._announce(declined)

        stages = _stages(nodes, taken, constants)
        calibration = None
        if self._samples is not None:
            calibration = Calibration(exported_program, self._samples, stages)
        job = Job(self._settings, self._quantizer, calibration, declined)
        for node, stage in stages.items():
            node.meta["delegation_tag"] = f"hexlift_{stage}"
            node.meta[NOTE] = Note(job, node_name(node), [x.name for x in node.all_input_nodes])
        tag_constant_data(exported_program)
        spec = DelegationSpec(HexliftBackend.__name__, self._settings.compile_specs())
        tags = {f"hexlift_{stage}": spec for stage in sorted(set(stages.values()))}
        return PartitionResult(exported_program, tags)

    def _announce(self, declined: list[Declined]) -> None:
        self.declined += declined
        if not declined:
            return
        name, op, reason = declined[0]
        others = f" (`declined` lists {len(declined) - 1} more)" if declined[1:] else ""
        if self._settings.effective()["strict"] == "true":
            raise _c.Unsupported(f"strict is set, and the NPU declines {op} '{name}': {reason}")
        warnings.warn(f"hexlift: {op} '{name}' is left to the CPU: {reason}{others}", stacklevel=2)
