"""Exports vision networks to ONNX with random weights, as their trained ones are not to be had.

A plain random network is chaotic: rounding its input to FP16 changes its output entirely. These are
tamed, so that they can carry a test of accuracy. This runs in the environment that has torch.
"""

import argparse
import contextlib
import io
import shutil
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx
import torch
import torchvision.models as zoo
import ultralytics
from onnx import TensorProto, helper
from ultralytics.nn.modules.block import PSABlock

import photos

# At this size YOLO still has more boxes than the 300 that it keeps.
SMALL = 128
UNTRAINED = {"weights": None, "weights_backbone": None}


def branch_ends(block: Any) -> list[Any]:
    """The last BatchNorm of each branch that this block adds to its input."""
    if isinstance(block, zoo.resnet.Bottleneck):
        return [block.bn3]
    if isinstance(block, PSABlock):
        return [block.attn.proj.bn, block.ffn[-1].bn]
    if getattr(block, "use_res_connect", False) or getattr(block, "add", False):
        return norms_of(block)[-1:]
    return []


def norms_of(network: Any) -> list[Any]:
    return [module for module in network.modules() if isinstance(module, torch.nn.BatchNorm2d)]


def tame(network: Any, images: Any) -> None:
    """Keeps activations mostly linear and branches small, and takes statistics from the images."""
    network.eval()
    for norm in norms_of(network):
        norm.weight.fill_(1)
        norm.bias.normal_(1, 0.1)
        norm.reset_running_stats()
        norm.momentum = None
        norm.train()
    for block in network.modules():
        for norm in branch_ends(block):
            norm.weight.mul_(0.1)
            norm.bias.mul_(0.1)
    network(images)
    network.eval()


def export_torchvision(network: Any, images: Any, path: Path) -> None:
    names = {"input_names": ["input"], "output_names": ["output"]}
    torch.onnx.export(network, (images[:1],), path, opset_version=18, external_data=False, **names)


def export_yolo(yolo: Any, images: Any, path: Path) -> None:
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        size = images.shape[-1]
        shutil.move(
            yolo.export(format="onnx", imgsz=size, opset=18, simplify=False, nms=False), path
        )


def cut_before_top_k(path: Path) -> None:
    """The choice among near ties is unstable, so accuracy is measured on all boxes and scores."""
    graph = onnx.load(path).graph
    first = next(index for index, node in enumerate(graph.node) if node.op_type == "TopK")
    joined = [node for node in graph.node[:first] if node.op_type == "Concat"][-1]
    cut = path.with_stem(f"{path.stem}-cut")
    onnx.utils.extract_model(path, cut, [graph.input[0].name], list(joined.input))


def add_argmax(path: Path) -> None:
    model = onnx.load(path)
    scores = model.graph.output.pop()
    batch, _, height, width = (dim.dim_value for dim in scores.type.tensor_type.shape.dim)
    model.graph.node.append(
        helper.make_node("ArgMax", [scores.name], ["classes"], "argmax", axis=1, keepdims=0)
    )
    model.graph.output.append(
        helper.make_tensor_value_info("classes", TensorProto.INT64, [batch, height, width])
    )
    onnx.save(model, path.with_stem(f"{path.stem}-argmax"))


def export_segmenter(network: Any, images: Any, path: Path) -> None:
    export_torchvision(network, images, path)
    add_argmax(path)


def export_detector(yolo: Any, images: Any, path: Path) -> None:
    export_yolo(yolo, images, path)
    cut_before_top_k(path)


class Network(NamedTuple):
    full_size: int
    make: Callable[[], Any]
    export: Callable[[Any, Any, Path], None]


def segmenter(make: Any) -> Network:
    return Network(520, lambda: make(**UNTRAINED), export_segmenter)


NETWORKS = {
    "efficientnetv2-s": Network(384, zoo.efficientnet_v2_s, export_torchvision),
    "deeplabv3": segmenter(zoo.segmentation.deeplabv3_mobilenet_v3_large),
    "lraspp": segmenter(zoo.segmentation.lraspp_mobilenet_v3_large),
    "fcn-resnet50": segmenter(zoo.segmentation.fcn_resnet50),
    "yolo26n": Network(640, lambda: ultralytics.YOLO("yolo26n.yaml"), export_detector),
}


def tamed(name: str, folder: Path, is_small: bool) -> tuple[Any, Any]:
    """The network, with the same weights each time, and the photographs that have tamed it."""
    # The full size is for placement and speed, which a few photographs serve as well as many.
    size, most = (SMALL, None) if is_small else (NETWORKS[name].full_size, 4)
    images = torch.from_numpy(np.concatenate(photos.load_all(folder, size, most)))
    torch.manual_seed(1)
    network = NETWORKS[name].make()
    with torch.no_grad():
        tame(network.model if isinstance(network, ultralytics.YOLO) else network, images)
    return network, images


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("network", choices=NETWORKS)
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    torch.set_grad_enabled(False)

    name = arguments.network
    for suffix, is_small in ("-small", True), ("", False):
        path = arguments.folder / f"{name}{suffix}.onnx"
        with contextlib.redirect_stdout(io.StringIO()):
            NETWORKS[name].export(*tamed(name, arguments.photos, is_small), path)


if __name__ == "__main__":
    main()
