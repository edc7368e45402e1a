"""Finds what each partition is given when the whole model runs on the samples."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from hexlift.litert import _cpu
from hexlift.litert._file import Call


def _describe(kind: Any, shape: Any) -> str:
    return f"{np.dtype(kind).name}{[int(size) for size in shape]}"


class Calibration:
    def __init__(self, model: Any, samples: Iterable[Any]) -> None:
        signatures = model.signatureDefs or []
        if len(signatures) > 1:
            raise ValueError("calibration is for a model with one signature; export each alone")
        if isinstance(samples, np.ndarray):
            raise TypeError(
                "calibration is a list of samples; use list(array[:, None]) for a batch"
            )
        self._model = model
        self._graph = model.subgraphs[signatures[0].subgraphIndex if signatures else 0]
        if signatures:
            self._inputs = {x.name.decode(): x.tensorIndex for x in signatures[0].inputs}
        else:
            self._inputs = {self._graph.tensors[i].name.decode(): i for i in self._graph.inputs}
        self._samples = [self._bind(sample, number) for number, sample in enumerate(samples, 1)]
        if not self._samples:
            raise ValueError("calibration has no samples; give some typical inputs")

    def _bind(self, sample: Any, number: int) -> dict[int, Any]:
        """Copies it, as the next may reuse its memory."""
        if not isinstance(sample, Mapping):
            sample = {next(iter(self._inputs)): sample} if len(self._inputs) == 1 else {}
        if sample.keys() != self._inputs.keys():
            raise ValueError(
                f"calibration sample {number} must map each of {list(self._inputs)} to an array"
            )
        types = {code: name.lower() for name, code in vars(schema.TensorType).items()}
        arrays = {name: np.array(data, order="C") for name, data in sample.items()}
        for name, array in arrays.items():
            tensor = self._graph.tensors[self._inputs[name]]
            wanted = _describe(types[tensor.type], [] if tensor.shape is None else tensor.shape)
            if _describe(array.dtype, array.shape) != wanted:
                raise ValueError(
                    f"in calibration sample {number}, '{name}' is "
                    f"{_describe(array.dtype, array.shape)}; the model takes {wanted}"
                )
        return {self._inputs[name]: array for name, array in arrays.items()}

    def _find(self, call: Call, index: int) -> int:
        """LiteRT numbers the tensors anew, but keeps their names and the order of the inputs."""
        inputs = list(call.graph.InputsAsNumpy())
        if index in inputs:
            return int(self._graph.inputs[inputs.index(index)])
        name = call.graph.Tensors(index).Name()
        found = [i for i, tensor in enumerate(self._graph.tensors) if tensor.name == name]
        if len(found) != 1:
            raise ValueError(
                f"the tensor {name!r} between two partitions cannot be calibrated; give each "
                "tensor a name of its own, or remove the ops that are left to the CPU"
            )
        return found[0]

    def samples_of(self, call: Call) -> list[list[Any]]:
        wanted = [self._find(call, index) for index in call.op.InputsAsNumpy()]
        if all(index in self._graph.inputs for index in wanted):
            return [[sample[index].ravel() for index in wanted] for sample in self._samples]
        return _cpu.evaluate(self._model, self._graph, wanted, self._samples)
