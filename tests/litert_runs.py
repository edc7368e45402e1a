"""Running .tflite files through LiteRT's CompiledModel, on its CPU and with our libraries."""

import contextlib
import gc
import json
import os
from pathlib import Path
from unittest import mock

import numpy as np
from ai_edge_litert.compiled_model import CompiledModel
from ai_edge_litert.environment import Environment
from ai_edge_litert.hardware_accelerator import HardwareAccelerator

import hexlift.litert

CPU, NPU = HardwareAccelerator.CPU, HardwareAccelerator.NPU


class Runner:
    """`libraries` is a folder to use in the place of ours."""

    def __init__(self, model, accelerators=CPU, libraries="", cache=""):
        environment = Environment.create(
            compiler_plugin_path=libraries or hexlift.litert.get_compiler_plugin_path(),
            dispatch_library_path=libraries or hexlift.litert.get_dispatch_library_path(),
            compiler_cache_dir=cache,
        )
        if isinstance(model, bytes):
            self.model = CompiledModel.from_buffer(model, accelerators, environment)
        else:
            self.model = CompiledModel.from_file(str(model), accelerators, environment)
        self.signatures = self.model.get_signature_list()

    def __call__(self, feeds, key=None):
        """Takes a list in the signature's order, or a dictionary."""
        key = key or next(iter(self.signatures))
        names = self.signatures[key]
        if not isinstance(feeds, dict):
            feeds = dict(zip(names["inputs"], feeds, strict=True))
        inputs = {n: self.model.create_input_buffer_by_name(key, n) for n in names["inputs"]}
        outputs = {n: self.model.create_output_buffer_by_name(key, n) for n in names["outputs"]}
        for name, buffer in inputs.items():
            buffer.write(np.ascontiguousarray(feeds[name]))
        self.model.run_by_name(key, inputs, outputs)
        return {name: read(buffer) for name, buffer in outputs.items()}


def read(buffer):
    details = buffer.get_tensor_details()
    shape = details["shape"]
    return buffer.read(int(np.prod(shape)), np.dtype(details["dtype"])).reshape(shape)


@contextlib.contextmanager
def reporting(route, **options):
    """Gives a dictionary, which holds the report once everything that was opened has gone. It then
    checks that the route did work."""
    options = {"route": route, "report": "report.json"} | options
    options |= {"threads": 1} if route == "hvx" else {}
    report = {}
    with mock.patch.dict(os.environ, {f"HEXLIFT_{k.upper()}": str(v) for k, v in options.items()}):
        yield report
    gc.collect()
    report.update(json.loads(Path("report.json").read_text()))
    Path("report.json").unlink()
    assert (report["route"], report["emulated"]) == (route, True)
    assert report["totals"]["packets" if route == "hvx" else "qnn_runs"] > 0


@contextlib.contextmanager
def on_npu(model, route="hvx", cache="", **options):
    """Afterwards the runner has the `report`."""
    with reporting(route, **options) as report:
        runner = Runner(model, NPU | CPU, cache=cache)
        try:
            yield runner
        finally:
            runner.model.close()
    runner.report = report


def declined(report):
    return {node["name"]: node for node in report["nodes"] if node["route"] == "cpu"}


def compiled(model, output="compiled.tflite", **settings):
    if isinstance(model, bytes):
        Path("source.tflite").write_bytes(model)
    hexlift.litert.compile(
        "source.tflite" if isinstance(model, bytes) else model, output, **settings
    )
    return Path(output)


def sqnr(expected, actual):
    expected, actual = np.float64(expected), np.float64(actual)
    return 10 * np.log10(np.sum(expected**2) / max(np.sum((expected - actual) ** 2), 1e-300))
