"""Downloads timm's trained ResNet-18, and writes it as torch would export it, without torch.

That is opset 18, with each BatchNorm folded into its convolution, and ReduceMean as the pooling.
"""

import argparse
import json
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import onnx
import safetensors.numpy
from huggingface_hub import hf_hub_download
from onnx import TensorProto, helper, numpy_helper

EPSILON = 1e-5


class Network:
    def __init__(self, weights: dict[str, npt.NDArray[Any]]) -> None:
        self.weights = weights
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def constant(self, name: str, data: npt.NDArray[Any]) -> str:
        self.constants.append(numpy_helper.from_array(data, name))
        return name

    def node(self, op: str, name: str, *inputs: str, output: str = "", **attributes: Any) -> str:
        output = output or f"{name}.output"
        self.nodes.append(helper.make_node(op, inputs, [output], name, **attributes))
        return output

    def conv(self, x: str, name: str, norm: str, stride: int) -> str:
        gain = self.weights[f"{norm}.weight"] / np.sqrt(
            self.weights[f"{norm}.running_var"] + EPSILON
        )
        bias = self.weights[f"{norm}.bias"] - self.weights[f"{norm}.running_mean"] * gain
        weight = self.weights[f"{name}.weight"] * gain.reshape(-1, 1, 1, 1)
        operands = x, self.constant(f"{name}.weight", weight), self.constant(f"{name}.bias", bias)
        pads = [weight.shape[-1] // 2] * 4
        return self.node("Conv", name, *operands, strides=[stride] * 2, pads=pads)

    def block(self, x: str, name: str, stride: int) -> str:
        y = self.node("Relu", f"{name}.act1", self.conv(x, f"{name}.conv1", f"{name}.bn1", stride))
        y = self.conv(y, f"{name}.conv2", f"{name}.bn2", 1)
        if stride > 1:
            x = self.conv(x, f"{name}.downsample.0", f"{name}.downsample.1", stride)
        return self.node("Relu", f"{name}.act2", self.node("Add", f"{name}.add", y, x))


def build(weights: dict[str, npt.NDArray[Any]]) -> onnx.ModelProto:
    net = Network(weights)
    x = net.node("Relu", "act1", net.conv("input", "conv1", "bn1", 2))
    x = net.node("MaxPool", "maxpool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for layer in range(1, 5):
        x = net.block(x, f"layer{layer}.0", 1 if layer == 1 else 2)
        x = net.block(x, f"layer{layer}.1", 1)
    x = net.node("ReduceMean", "pool", x, net.constant("pool.axes", np.array([-1, -2], np.int64)))
    x = net.node("Reshape", "flatten", x, net.constant("flat.shape", np.array([1, 512], np.int64)))
    head = [net.constant(name, weights[name]) for name in ("fc.weight", "fc.bias")]
    net.node("Gemm", "fc", x, *head, output="logits", transB=1)
    graph = helper.make_graph(
        net.nodes,
        "resnet18",
        [helper.make_tensor_value_info("input", TensorProto.FLOAT, [1, 3, 224, 224])],
        [helper.make_tensor_value_info("logits", TensorProto.FLOAT, [1, 1000])],
        net.constants,
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=10)
    return onnx.shape_inference.infer_shapes(model, strict_mode=True)


def labels() -> str:
    """timm's repository does not name the classes, and this one does."""
    config = json.loads(Path(hf_hub_download("microsoft/resnet-50", "config.json")).read_bytes())
    return "".join(config["id2label"][str(index)] + "\n" for index in range(1000))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    weights = hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")
    onnx.save(build(safetensors.numpy.load_file(weights)), folder / "resnet18.onnx")
    (folder / "imagenet-labels.txt").write_text(labels(), "utf-8")


if __name__ == "__main__":
    main()
