"""Running a small model with `hexlift run`, so each case has a process that is new to QNN."""

import json
from pathlib import Path

import numpy as np
import onnx

from onnx_graphs import Graph
from programs import HEXLIFT, run

_RNG = np.random.default_rng(0)
X, W = (_RNG.integers(-99, 99, shape).astype(np.float32) for shape in [(4, 32)] * 2)
Y = np.abs(np.maximum(X, W))  # Exact in FP16.


def small_model():
    g = Graph()
    g.add("Abs", g.add("Max", g.input(X, name="x"), W, name="larger"), name="y")
    return g.model()


def run_small(status=0, program=HEXLIFT, variables=None, **options):
    """After a run that succeeds, checks the answer, and adds the report."""
    onnx.save(small_model(), "small.onnx")
    np.save("x.npy", X)
    options = {"route": "qnn", "report": "report.json"} | options
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    command = (program, "run", "--output=out", *flags, "small.onnx", "x.npy")
    result = run(*command, status=status, **(variables or {}))
    if status == 0:
        [output] = Path("out").iterdir()
        np.testing.assert_array_equal(np.load(output), Y)
        output.unlink()
        result.report = json.loads(Path("report.json").read_text())
        result.totals = result.report["totals"]
    return result


def run_small_on_qnn(**options):
    result = run_small(**options)
    assert {node["route"] for node in result.report["nodes"]} == {"qnn"}
    assert result.totals["qnn_runs"] == 1
    return result
