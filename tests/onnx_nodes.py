"""Runs ONNX's node tests on the provider, with no help from the CPU, and prints each outcome.

onnx_nodes.py LIBRARY ROUTE [STEP [FIRST]]
"""

import json
import os
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
from onnx import numpy_helper

CASES = Path(onnx.__file__).parent / "backend/test/data/node"
PROVIDER = "HexliftExecutionProvider"
WORK = {"hvx": "packets", "qnn": "qnn_runs", "reference": "runs"}


def read_tensors(folder, kind, count):
    paths = [folder / f"test_data_set_0/{kind}_{i}.pb" for i in range(count)]
    return [numpy_helper.to_array(onnx.load_tensor(path)) for path in paths]


def is_plain(value):
    """Whether ONNX Runtime's Python package can pass it."""
    element = value.type.tensor_type.elem_type
    return element != onnx.TensorProto.UNDEFINED and element < onnx.TensorProto.COMPLEX64


def agrees(got, want):
    if (got.shape, got.dtype) != (want.shape, want.dtype):
        return False
    if want.dtype.kind != "f":
        return np.array_equal(got, want)
    return np.allclose(got, want, rtol=1e-2, atol=1e-2, equal_nan=True)


def outcome(folder, device, route):
    model = onnx.load(folder / "model.onnx")
    inputs, outputs = model.graph.input, model.graph.output
    if not all(map(is_plain, [*inputs, *outputs])):
        return "not tensors"
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    settings = {"route": route, "threads": "1", "report": "report.json", "log_level": "error"}
    if route == "qnn":
        settings["fallback"] = "cpu"  # So that HVX does none of the work.
    options.add_provider_for_devices([device], settings)
    try:
        session = ort.InferenceSession(model.SerializeToString(), options)
    except Exception as error:
        declined = "hexlift: " not in str(error) or "too late for fallback=cpu" in str(error)
        return "declined" if declined else f"failed: {error}"
    data = read_tensors(folder, "input", len(inputs))
    try:
        results = session.run(None, {v.name: x for v, x in zip(inputs, data, strict=True)})
    except Exception as error:
        return f"failed: {error}"
    del session
    if not all(map(agrees, results, read_tensors(folder, "output", len(outputs)))):
        return "wrong"
    report = json.loads(Path("report.json").read_text())
    # ONNX Runtime folds some cases into constants, and an empty result takes no work.
    worked = report["totals"].get(WORK[route], 0) > 0
    return "right" if worked and report["route"] == route else "right, with no work"


def main(library, route, step="1", first="0"):
    os.environ["ALLOW_RELEASED_ONNX_OPSET_ONLY"] = "0"
    ort.set_default_logger_severity(4)
    ort.register_execution_provider_library(PROVIDER, library)
    device = next(device for device in ort.get_ep_devices() if device.ep_name == PROVIDER)
    for folder in sorted(CASES.iterdir())[int(first) :: int(step)]:
        print(json.dumps([folder.name, outcome(folder, device, route)]), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
