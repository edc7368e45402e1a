"""Exporting modules to .pte files, and running those in ExecuTorch's Python runtime."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import numpy as np
import torch
from executorch.backends.qualcomm.quantizer.quantizer import QnnQuantizer
from executorch.exir import to_edge_transform_and_lower
from executorch.runtime import Runtime
from torchao.quantization.pt2e import MinMaxObserver
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

import hexlift.executorch
import programs
from hexlift.executorch import HexliftPartitioner

BACKEND = "HexliftBackend"
hexlift.executorch.register()


class Function(torch.nn.Module):
    def __init__(self, function, **parts):
        super().__init__()
        self.function = function
        for name, part in parts.items():
            setattr(self, name, part)

    def forward(self, *inputs):
        return self.function(*inputs)


def exported(module, *inputs, **settings):
    module = module if isinstance(module, torch.nn.Module) else Function(module)
    return torch.export.export(module, inputs, **settings)


@dataclass
class Pte:
    data: bytes
    plans: dict
    edge: object

    def delegates(self, method="forward"):
        return [delegate.id for delegate in self.plans[method].delegates]

    def operators(self, method="forward"):
        return [operator.name for operator in self.plans[method].operators]

    def is_one_delegate(self, method="forward"):
        (chain,) = self.plans[method].chains
        return (self.delegates(method), len(chain.instructions)) == ([BACKEND], 1)

    def save(self, name="model.pte"):
        Path(name).write_bytes(self.data)
        return name


def lower(methods, partitioner=None, **settings):
    """Takes a program or a dict of them, and a partitioner, or a list or a dict of lists."""
    partitioner = partitioner or HexliftPartitioner()
    listed = partitioner if isinstance(partitioner, list | dict) else [partitioner]
    edge = to_edge_transform_and_lower(methods, partitioner=listed, **settings)
    program = edge.to_executorch()
    plans = {plan.name: plan for plan in program.executorch_program.execution_plan}
    return Pte(program.buffer, plans, edge)


def run_calls(data, calls, **options):
    """A call is a method's name and its inputs. Gives the outputs of each, and the report."""
    path = Path("report.json").absolute()
    given = {"threads": 2, "report": path} | options
    with mock.patch.dict(os.environ, {f"HEXLIFT_{k.upper()}": str(v) for k, v in given.items()}):
        program = Runtime.get().load_program(data)
        outputs = [program.load_method(name).execute(inputs) for name, inputs in calls]
        del program  # That ends the backend, which writes the report.
    report = json.loads(path.read_text())
    path.unlink()
    assert report["totals"]["packets" if report["route"] == "hvx" else "qnn_runs"] > 0
    return outputs, report


def run(pte, *inputs, **options):
    (outputs,), report = run_calls(pte.data, [("forward", inputs)], **options)
    return outputs, report


def inspect(path, *flags):
    command = programs.SANITIZED / "bin/hexlift", "inspect", "--json", path, *flags
    return json.loads(programs.run(*command).stdout)


def routes(report):
    return {node["route"] for node in report["nodes"]}


def sqnr(want, got):
    """In dB."""
    want, got = (np.asarray(x.detach() if torch.is_tensor(x) else x, float) for x in (want, got))
    assert want.shape == got.shape
    return 10 * np.log10(np.sum(want**2) / max(np.sum((got - want) ** 2), 1e-300))


def qnn_quantizer(precision):
    """Its default observer is a moving average, which costs ResNet-18 6 to 12 dB."""
    quantizer = QnnQuantizer()
    quantizer.set_default_quant_config(
        precision, is_conv_per_channel=True, is_linear_per_channel=True, act_observer=MinMaxObserver
    )
    return quantizer


def through_pt2e(network, quantizer, samples):
    observed = prepare_pt2e(exported(network, samples[0]).module(), quantizer)
    for sample in samples:
        observed(sample)
    return convert_pt2e(observed)


def small_network():
    torch.manual_seed(0)
    nn = torch.nn
    layers = nn.Conv2d(3, 16, 3, padding=1), nn.BatchNorm2d(16), nn.ReLU(), nn.MaxPool2d(2)
    head = nn.Conv2d(16, 32, 3), nn.Hardswish(), nn.AdaptiveAvgPool2d(1), nn.Flatten()
    return nn.Sequential(*layers, *head, nn.Linear(32, 40)).eval()


def small_images(count):
    return list(torch.randn(count, 3, 16, 16, generator=torch.Generator().manual_seed(1)).split(1))
