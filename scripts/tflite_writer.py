"""Writes .tflite files op by op, so that the tests need no converter."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import flatbuffers
import numpy as np
import numpy.typing as npt
from ai_edge_litert import interpreter
from ai_edge_litert import schema_py_generated as schema

Array = npt.NDArray[Any]
SAME, VALID = schema.Padding.SAME, schema.Padding.VALID
RELU, RELU6 = schema.ActivationFunctionType.RELU, schema.ActivationFunctionType.RELU6


@dataclass(frozen=True)
class Tensor:
    index: int
    type: str  # NumPy's name for it, or "int4".


def coding(scale: npt.ArrayLike, zero: npt.ArrayLike = 0, axis: int = 0) -> Any:
    """One scale, or one for each channel along an axis."""
    scales = np.atleast_1d(np.asarray(scale, np.float32))
    zeros = np.broadcast_to(np.asarray(zero, np.int64), scales.shape).copy()
    return schema.QuantizationParametersT(scale=scales, zeroPoint=zeros, quantizedDimension=axis)


class Model:
    def __init__(self) -> None:
        self.file = schema.ModelT(version=3, operatorCodes=[], subgraphs=[], signatureDefs=[])
        self.file.buffers = [schema.BufferT()]
        self.buffers: dict[bytes, int] = {}

    def buffer(self, data: bytes) -> int:
        """Equal data is held once."""
        if data not in self.buffers:
            self.buffers[data] = len(self.file.buffers)
            self.file.buffers.append(schema.BufferT(data=np.frombuffer(data, np.uint8)))
        return self.buffers[data]

    def code(self, op: str) -> int:
        """A name that is not in the schema is a custom op."""
        number = getattr(schema.BuiltinOperator, op, schema.BuiltinOperator.CUSTOM)
        custom = op if number == schema.BuiltinOperator.CUSTOM else None
        codes = self.file.operatorCodes
        known = [(code.builtinCode, code.customCode) for code in codes]
        if (number, custom) in known:
            return known.index((number, custom))
        version = 2 if op == "BROADCAST_TO" else 1  # The first of which LiteRT has a kernel.
        codes.append(schema.OperatorCodeT(min(number, 127), custom, version, number))
        return len(known)

    def pack(self) -> bytes:
        builder = flatbuffers.Builder(sum(map(len, self.buffers)) + (1 << 20))
        builder.Finish(self.file.Pack(builder), b"TFL3")
        return bytes(builder.Output())

    def finish(self) -> bytes:
        """Has LiteRT's kernels work out the sizes that were not given."""
        kernels = interpreter.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
        cpu = interpreter.Interpreter(
            model_content=self.pack(), experimental_op_resolver_type=kernels
        )
        for signature in self.file.signatureDefs:
            cpu.get_signature_runner(signature.signatureKey)._interpreter_wrapper.AllocateTensors(
                signature.subgraphIndex
            )
        for index, graph in enumerate(self.file.subgraphs):
            for details in cpu.get_tensor_details(index):
                if details["index"] < len(graph.tensors):  # The rest are the kernels' own.
                    tensor = graph.tensors[details["index"]]
                    tensor.shape = details["shape"] if tensor.shape is None else tensor.shape
        return self.pack()


class Graph:
    """A subgraph of a model, with its signature unless it has no name."""

    def __init__(self, model: Model, name: str = "serving_default") -> None:
        self.model = model
        self.index = len(model.file.subgraphs)
        self.graph = schema.SubGraphT(tensors=[], inputs=[], outputs=[], operators=[], name=name)
        self.signature = schema.SignatureDefT([], [], name, self.index)
        model.file.subgraphs.append(self.graph)
        if name:
            model.file.signatureDefs.append(self.signature)

    def tensor(
        self, name: str, type: str, shape: Sequence[int] | None = None, coding: Any = None
    ) -> Tensor:
        """A size of -1 is open."""
        index = len(self.graph.tensors)
        entry = schema.TensorT(type=getattr(schema.TensorType, type.upper()), quantization=coding)
        entry.name, entry.hasRank = name or f"{self.graph.name}/tensor_{index}", True
        if shape is not None:
            entry.shape = [1 if size < 0 else size for size in shape]
            entry.shapeSignature = list(shape) if -1 in shape else None
        self.graph.tensors.append(entry)
        return Tensor(index, type)

    def input(self, name: str, type: str, shape: Sequence[int], coding: Any = None) -> Tensor:
        x = self.tensor(name, type, shape, coding)
        self.graph.inputs.append(x.index)
        self.signature.inputs.append(schema.TensorMapT(name, x.index))
        return x

    def output(self, name: str, x: Tensor) -> None:
        self.graph.outputs.append(x.index)
        self.signature.outputs.append(schema.TensorMapT(name, x.index))

    def constant(self, data: Array, coding: Any = None, int4: bool = False) -> Tensor:
        x = self.tensor("", "int4" if int4 else data.dtype.name, data.shape, coding)
        if int4:
            nibbles = np.pad(data.ravel(), (0, data.size % 2)).astype(np.uint8) & 15
            data = nibbles[::2] | nibbles[1::2] << 4
        self.graph.tensors[x.index].buffer = self.model.buffer(data.tobytes())
        return x

    def blocks(self, data: Array, scales: Array, int4: bool = False) -> Tensor:
        """A matrix with a float16 scale for each block of a row."""
        details = schema.BlockwiseQuantizationT(
            self.constant(scales).index, -1, data.size // scales.size
        )
        kind = schema.QuantizationDetails.BlockwiseQuantization
        return self.constant(
            data, schema.QuantizationParametersT(detailsType=kind, details=details), int4
        )

    def operand(self, x: Any) -> int:
        """None is left out. Python's numbers and lists become constants of 32 bits."""
        if x is None or isinstance(x, Tensor):
            return -1 if x is None else x.index
        data = np.asarray(x)
        if not isinstance(x, np.ndarray | np.generic):
            data = data.astype(np.float32 if data.dtype.kind == "f" else np.int32)
        return self.constant(data).index

    def add(self, op: str, inputs: Sequence[Any], outputs: Sequence[Tensor], options: Any) -> None:
        node = schema.OperatorT(self.model.code(op), [self.operand(x) for x in inputs])
        node.outputs = [y.index for y in outputs]
        kind = type(options).__name__.removesuffix("T")
        if isinstance(options, bytes):
            node.customOptions = np.frombuffer(options, np.uint8)
        elif hasattr(schema.BuiltinOptions, kind):
            node.builtinOptionsType = getattr(schema.BuiltinOptions, kind)
            node.builtinOptions = options
        elif options is not None:
            node.builtinOptions2Type = getattr(schema.BuiltinOptions2, kind)
            node.builtinOptions2 = options
        self.graph.operators.append(node)

    def op(
        self,
        op: str,
        *inputs: Any,
        options: Any = None,
        name: str = "",
        type: str = "",
        shape: Sequence[int] | None = None,
        coding: Any = None,
    ) -> Tensor:
        """An op with one result, which has the type of its first tensor unless that is given."""
        y = self.tensor(
            name, type or next(x.type for x in inputs if isinstance(x, Tensor)), shape, coding
        )
        self.add(op, inputs, [y], options)
        return y

    def composite(self, name: str, body: "Graph", *inputs: Any, result: str = "") -> Tensor:
        """An op that stands for the body, a graph with no name and one output."""
        options = schema.StableHLOCompositeOptionsT(name, body.index, [], 0, 1)
        y = body.graph.tensors[body.graph.outputs[0]]
        return self.op("STABLEHLO_COMPOSITE", *inputs, options=options, name=result, shape=y.shape)
