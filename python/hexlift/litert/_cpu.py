"""What LiteRT's CPU works out for a model that is being compiled."""

import copy
from typing import Any

import numpy as np
from ai_edge_litert import interpreter
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.tools import flatbuffer_utils


def _load(model: Any, kernels: Any) -> Any:
    content = bytes(flatbuffer_utils.convert_object_to_bytearray(model))
    cpu = interpreter.Interpreter(model_content=content, experimental_op_resolver_type=kernels)
    cpu.allocate_tensors()
    return cpu


def _dense_weights(model: Any, sparse: Any) -> Any:
    """Gives the buffer, by way of a model with one op."""
    given, dense = copy.copy(sparse), schema.TensorT(sparse.shape, sparse.type)
    given.buffer, densify = 1, schema.BuiltinOperator.DENSIFY
    graph = schema.SubGraphT([given, dense], [], [1], [schema.OperatorT(0, [0], [1])])
    buffers = [schema.BufferT(), model.buffers[sparse.buffer]]
    code = schema.OperatorCodeT(densify, builtinCode=densify)
    kernels = interpreter.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    cpu = _load(schema.ModelT(3, [code], [graph], buffers=buffers), kernels)
    cpu.invoke()
    return schema.BufferT(cpu.get_tensor(1).view(np.uint8).ravel())


def make_dense(model: Any) -> bool:
    """LiteRT does not show a plugin the layout of sparse weights. Gives whether there were any."""
    if not any(tensor.sparsity for graph in model.subgraphs for tensor in graph.tensors):
        return False
    codes = [flatbuffer_utils.get_builtin_code_from_operator_code(c) for c in model.operatorCodes]
    for graph in model.subgraphs:
        for tensor in graph.tensors:
            if tensor.sparsity:
                model.buffers.append(_dense_weights(model, tensor))
                tensor.buffer, tensor.sparsity = len(model.buffers) - 1, None
        for op in list(graph.operators):
            if codes[op.opcodeIndex] == schema.BuiltinOperator.DENSIFY:
                graph.tensors[op.outputs[0]].buffer = graph.tensors[op.inputs[0]].buffer
                graph.operators.remove(op)
    return True


def evaluate(
    model: Any, graph: Any, wanted: list[int], samples: list[dict[int, Any]]
) -> list[list[Any]]:
    """Gives the flat data of some tensors of a subgraph, for each set of its inputs."""
    model, exposed = copy.copy(model), copy.copy(graph)
    exposed.outputs = list(dict.fromkeys([*graph.outputs, *wanted]))
    index = model.subgraphs.index(graph)
    model.subgraphs = [exposed if each is graph else each for each in model.subgraphs]
    ends = ([schema.TensorMapT(str(i), i) for i in side] for side in (graph.inputs, wanted))
    model.signatureDefs = [schema.SignatureDefT(*ends, "exposed", index)]
    run = _load(model, interpreter.OpResolverType.AUTO).get_signature_runner()
    results = (run(**{str(i): data for i, data in sample.items()}) for sample in samples)
    return [[result[str(i)].ravel() for i in wanted] for result in results]
