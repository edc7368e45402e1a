"""Measures whole ONNX models on one thread of an emulated SM8750, against their goals."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime  # noqa: E402

BUILD = Path(__file__).resolve().parent.parent / "build"
PROVIDER = "HexliftExecutionProvider"
OPTIONS = {"route": "hvx", "soc": "SM8750", "threads": "1", "strict": "true", "log_level": "error"}

VISION = ["resnet18", "efficientnetv2-s", "yolo26n", "lraspp", "deeplabv3", "fcn-resnet50"]
MODELS = [name + scheme for name in VISION for scheme in ("-a8w8", "-a16w8", "")] + ["minilm"]
MINILM_TOKENS = 128

LEAST_MACS_PER_PACKET = {
    "resnet18-a8w8": 170,
    "resnet18-a16w8": 85,
    "resnet18": 40,
    "efficientnetv2-s-a8w8": 110,
    "yolo26n-a8w8": 110,
}
SCALAR_PERCENT_LIMIT = 5
MOST_MEMORY_RATIO = 1.3
CHAINS = 1_000, 10_000
MOST_PLANNING_RATIO = 15


@dataclass
class Figures:
    packets: int
    macs_per_packet: float
    scalar_percent: float
    memory_ratio: float


def inputs_for(name: str, folder: Path) -> list[str]:
    if not name.startswith("minilm"):
        return [str(BUILD / "models/photos/test/imagenet_00_243.jpg")]
    ids = np.random.default_rng(1).integers(1000, 30000, (1, MINILM_TOKENS))
    arrays = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
    for key, array in arrays.items():
        np.save(folder / f"{key}.npy", array)
    return [f"{key}={folder / key}.npy" for key in arrays]


def measure(name: str) -> Figures | None:
    """A model that fails gives None, once hexlift has said why."""
    flags = [f"--{key.replace('_', '-')}={value}" for key, value in OPTIONS.items()]
    command = [str(BUILD / "bin/hexlift"), "run", "--json", *flags]
    with tempfile.TemporaryDirectory() as folder:
        operands = [str(BUILD / f"models/{name}.onnx"), *inputs_for(name, Path(folder))]
        result = subprocess.run([*command, *operands], stdout=subprocess.PIPE)
    if result.returncode != 0:
        return None
    report = json.loads(result.stdout)["report"]
    totals = report["totals"]
    scalar = sum(node["packets"] for node in report["nodes"] if "scalar" in node["kernel"])
    return Figures(
        totals["packets"],
        totals["macs"] / totals["packets"],
        100 * scalar / totals["packets"],
        totals["activation_bytes"] / totals["live_bytes"],
    )


def print_model(name: str) -> bool:
    """Gives whether it met its goals."""
    figures = measure(name)
    if figures is None:
        print(f"{name:24} failed", flush=True)
        return False
    goal = LEAST_MACS_PER_PACKET.get(name, 0)
    checks = {
        "speed": figures.macs_per_packet >= goal,
        "scalar share": figures.scalar_percent < SCALAR_PERCENT_LIMIT,
        "memory": figures.memory_ratio <= MOST_MEMORY_RATIO,
    }
    missed = ", ".join(what for what, met in checks.items() if not met)
    print(
        f"{name:24} {figures.packets / 1e6:10.1f} {figures.macs_per_packet:12.1f} {goal or '':>5}"
        f" {figures.scalar_percent:9.1f} {figures.memory_ratio:7.2f}"
        f"{missed and '  missed: '}{missed}",
        flush=True,
    )
    return not missed


def chain(length: int) -> bytes:
    """Residual blocks of four nodes, each with its own weights, so that none folds or is shared."""
    random = np.random.default_rng(1)
    nodes, weights = [], []
    for i in range(length // 4):
        weight = random.normal(0, 0.1, (16, 16)).astype(np.float32)
        weights.append(numpy_helper.from_array(weight, f"w{i}"))
        nodes += [
            helper.make_node("MatMul", [f"x{i}", f"w{i}"], [f"product{i}"]),
            helper.make_node("Sigmoid", [f"product{i}"], [f"gate{i}"]),
            helper.make_node("Add", [f"x{i}", f"gate{i}"], [f"sum{i}"]),
            helper.make_node("Tanh", [f"sum{i}"], [f"x{i + 1}"]),
        ]
    first, last = (
        helper.make_tensor_value_info(f"x{i}", TensorProto.FLOAT, [1, 16]) for i in (0, length // 4)
    )
    graph = helper.make_graph(nodes, "chain", [first], [last], weights)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=10)
    return bytes(model.SerializeToString())


def seconds_to_first_result(model: bytes, device: Any) -> float:
    settings = onnxruntime.SessionOptions()
    settings.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    settings.add_provider_for_devices([device], OPTIONS)
    start = time.perf_counter()
    session = onnxruntime.InferenceSession(model, settings, enable_fallback=False)
    session.run(None, {"x0": np.ones((1, 16), np.float32)})
    return time.perf_counter() - start


def print_planning() -> bool:
    library = BUILD / "lib/libonnxruntime_providers_hexlift.so"
    onnxruntime.register_execution_provider_library(PROVIDER, str(library))
    device = next(device for device in onnxruntime.get_ep_devices() if device.ep_name == PROVIDER)
    short, long = (
        min(seconds_to_first_result(model, device) for _ in range(3))
        for model in map(chain, CHAINS)
    )
    met = long / short <= MOST_PLANNING_RATIO
    print(
        f"\nTo create a session and run it once, best of 3: {short:.2f} s for {CHAINS[0]:,} nodes,"
        f" {long:.2f} s for {CHAINS[1]:,}.\nThat is {long / short:.1f} times as long;"
        f" the goal is at most {MOST_PLANNING_RATIO}{'' if met else ', and is missed'}."
    )
    return met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "names",
        nargs="*",
        default=[*MODELS, "planning"],
        metavar="NAME",
        help="a model in build/models, such as resnet18-a8w8, or planning; unset, all at full size",
    )
    names = parser.parse_args().names
    models = [name for name in names if name != "planning"]
    for name in models:
        if not (BUILD / f"models/{name}.onnx").exists():
            parser.error(f"there is no build/models/{name}.onnx; run `make models exported-models`")

    results = []
    if models:
        print(f"\n{'Model':24}  M packets  MACs/packet  Goal Scalar, %  Memory", flush=True)
        results = [print_model(name) for name in models]
        print(
            f"\nScalar kernels should take under {SCALAR_PERCENT_LIMIT}% of the packets. Memory is"
            f" that of the activations over\nthe most that are live at once, and should be at most"
            f" {MOST_MEMORY_RATIO}."
        )
    if "planning" in names:
        results.append(print_planning())
    print("Emulated: nothing ran on a real chip, and packets are not cycles.")
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main())
