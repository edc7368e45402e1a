"""Writes the ONNX file of resnet18.py as a .tflite with channels last, as a converter would."""

import argparse
from pathlib import Path

import numpy as np
import onnx
from ai_edge_litert import schema_py_generated as schema
from onnx import numpy_helper

from tflite_writer import VALID, Array, Graph, Model, Tensor


def padded(g: Graph, x: Tensor, pixels: int, name: str) -> Tensor:
    """SAME would put the odd pixel at the other end."""
    amounts = [[0, 0], [pixels, pixels], [pixels, pixels], [0, 0]]
    return g.op("PAD", x, amounts, name=f"{name}.pad") if pixels else x


def translate(g: Graph, node: onnx.NodeProto, x: list[Tensor], weights: list[Array]) -> Tensor:
    lists = {attribute.name: attribute.ints for attribute in node.attribute}
    name = node.name
    match node.op_type:
        case "Conv":
            conv = schema.Conv2DOptionsT(VALID, *lists["strides"])
            image, filters = (
                padded(g, x[0], lists["pads"][0], name),
                weights[0].transpose(0, 2, 3, 1),
            )
            return g.op("CONV_2D", image, filters, weights[1], options=conv, name=name)
        case "MaxPool":  # Zeros do for padding, as it follows a ReLU.
            pool = schema.Pool2DOptionsT(VALID, *lists["strides"], *lists["kernel_shape"])
            return g.op(
                "MAX_POOL_2D", padded(g, x[0], lists["pads"][0], name), options=pool, name=name
            )
        case "ReduceMean":
            return g.op("MEAN", x[0], [1, 2], options=schema.ReducerOptionsT(True), name=name)
        case "Reshape":
            return g.op("RESHAPE", x[0], weights[0].astype(np.int32), name=name)
        case "Gemm":
            dense = schema.FullyConnectedOptionsT()
            return g.op("FULLY_CONNECTED", x[0], *weights, options=dense, name=name)
        case "Add":
            return g.op("ADD", *x, options=schema.AddOptionsT(), name=name)
        case _:
            return g.op(node.op_type.upper(), *x, name=name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("output", type=Path)
    arguments = parser.parse_args()
    source = onnx.load(arguments.source).graph
    constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in source.initializer}
    g = Graph(Model())
    values = {"input": g.input("input", "float32", [1, 224, 224, 3])}
    for node in source.node:
        x = [values[name] for name in node.input if name in values]
        weights = [constants[name] for name in node.input if name in constants]
        values[node.output[0]] = translate(g, node, x, weights)
    g.output("logits", values["logits"])
    arguments.output.write_bytes(g.model.finish())


if __name__ == "__main__":
    main()
