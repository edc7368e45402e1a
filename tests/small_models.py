"""Small models and samples for the tests of the commands, and running those."""

import json
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
from onnx import numpy_helper

from programs import SANITIZED, run

CLI = SANITIZED / "bin/hexlift"
HOST = ("--route", "reference")  # For tests of files and flags, which need no DSP.
SIDE, CLASSES = 8, 5


def write_model(signature, body, path="model.onnx", **constants):
    model = onnx.parser.parse_model(
        f'<ir_version: 10, opset_import: ["": 21]> test {signature} {{ {body} }}'
    )
    model.graph.initializer.extend(numpy_helper.from_array(v, k) for k, v in constants.items())
    onnx.save(model, path)
    return path


def echo(tensor):
    return write_model(f"({tensor} x) => ({tensor} y)", "y = Identity(x)")


def network(output, tail, path, batch=1):
    rng = np.random.default_rng(1)
    return write_model(
        f"(float[{batch}, 3, {SIDE}, {SIDE}] x) => (float[{batch}, {output}] y)",
        f"[first] a = Conv<pads = [1, 1, 1, 1]>(x, w) [relu] b = Relu(a) {tail}",
        path,
        w=rng.normal(size=(16, 3, 3, 3)).astype(np.float32),
        v=rng.normal(size=(CLASSES, 16, 1, 1)).astype(np.float32),
    )


def segmenter(path="model.onnx", batch=1):
    return network(f"{CLASSES}, {SIDE}, {SIDE}", "[last] y = Conv(b, v)", path, batch)


def classifier(path="model.onnx"):
    tail = "[last] c = Conv(b, v) [pool] d = GlobalMaxPool(c) [flat] y = Flatten(d)"
    return network(CLASSES, tail, path)


def save_arrays(folder, arrays):
    Path(folder).mkdir(parents=True, exist_ok=True)
    for number, array in enumerate(arrays):
        np.save(f"{folder}/{number:02}.npy", np.asarray(array, np.float32))
    return folder


def samples(folder="samples", count=8):
    return save_arrays(folder, np.random.default_rng(2).normal(size=(count, 1, 3, SIDE, SIDE)))


def answer(*arguments, **keywords):
    return json.loads(run(CLI, *arguments, "--json", **keywords).stdout)


def refusal(*arguments, status=1):
    result = run(CLI, *arguments, status=status)
    assert result.stdout == "" and result.stderr.count("hexlift: error: ") == 1
    assert "Sanitizer" not in result.stderr and "runtime error" not in result.stderr
    return result.stderr
