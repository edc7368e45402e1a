"""Makes fixtures/version_1.hxl, which has ops 1 to 28 with their kinds, and types 1 to 10.

That file stands for those that users already have, so it is never changed. Each output is named
after what it tests, and NumPy gives its right value. To write it: python bundle_version_1.py FILE
"""

import math
import sys
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bundle_format import (
    BINARY,
    PAIRINGS,
    REDUCTIONS,
    SCATTERS,
    TYPES,
    UNARY,
    GraphWriter,
    context,
    pack,
    window,
)


def ramp(*shape, step=7):
    """Eighths from -2.5 to 2.625, in no order, and with none twice among any 42."""
    numbers = np.arange(math.prod(shape)) * (step * 2 - 1) % 42 - 20
    return (np.where(numbers == 0, 22, numbers) / 8).astype(np.float32).reshape(shape)


X = ramp(2, 4)
POSITIVE = np.abs(ramp(2, 4, step=3))
WHOLE = np.array([[5, -3, 12, 7], [2, 9, -8, 1]], np.int32)
IMAGE = ramp(1, 5, 6, 2)
ROW = ramp(1, 32)
FEEDS = {
    "x": X,
    "positive": POSITIVE,
    "whole": WHOLE,
    "image": IMAGE,
    "row": ROW,
    "truth": X > 0,
    "scalar": np.array(3, np.int64),
}


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


erf = np.vectorize(math.erf)
FUNCTIONS = {
    "neg": np.negative,
    "atan": np.arctan,
    "erf": erf,
    "sigmoid": sigmoid,
    "silu": lambda x: x * sigmoid(x),
    "gelu": lambda x: x * (1 + erf(x / math.sqrt(2))) / 2,
    "gelu_tanh": lambda x: x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))) / 2,
    "hard_swish": lambda x: x * np.clip(x + 3, 0, 6) / 6,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "remainder": np.fmod,
    "pow": np.power,
    "min": np.minimum,
    "max": np.maximum,
    "swiglu": lambda a, b: a * sigmoid(a) * b,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "shift_left": np.left_shift,
    "shift_right": np.right_shift,
    "product": np.prod,
    "greatest": np.max,
    "least": np.min,
    "arg_greatest": np.argmax,
    "arg_least": np.argmin,
    "replace": lambda old, new: new,
}


def function(kind):
    return FUNCTIONS.get(kind) or getattr(np, kind)


class Fixture(GraphWriter):
    def __init__(self):
        super().__init__()
        self.expected = {}
        self.loaded = {name: self.input(name, data) for name, data in FEEDS.items()}

    def case(self, name, expected, op, operands, fields=b""):
        """An operand is an input's name, a node's number, or the data of a constant."""
        expected = np.asarray(expected)
        self.expected[name] = expected.astype("f4") if expected.dtype == "f8" else expected
        self.origin(name, op)
        nodes = [
            self.loaded[x] if isinstance(x, str) else x if isinstance(x, int) else self.constant(x)
            for x in operands
        ]
        result = self.add(op, nodes, fields)
        self.output(name, self.expected[name], result)
        return result


def add_types(f):
    for name in list(TYPES)[1:8]:
        f.case(name, POSITIVE.astype(name), "cast", ["positive"], pack("B", TYPES[name]))
    floats = pack("B", TYPES["float32"])
    for name, array in {
        "4 bits": np.array([0, 15, 7], np.uint8),
        "signed 4 bits": np.array([-8, 7, -1, 0], np.int8),
        "8 bits": np.array([-128, 16], np.int8),
    }.items():
        f.case(name, array.astype("f4"), "cast", [array], floats)
    steps, scale = np.arange(32) % 16, np.float16(0.5).tobytes()
    for name, data, values in (
        ("q4_0", bytes(17 * i for i in range(16)), steps - 8),
        ("q8_0", (steps * 9 - 70).astype(np.int8).tobytes(), steps * 9 - 70),
    ):
        weights = f.add("constant", [], pack("V", f.pool.add_raw(name, (1, 32), scale + data)))
        f.case(name, values[None] / 2, "cast", [weights], floats)
    large = ramp(32, 32, step=3)  # Enough to be aligned.
    f.case("matmul", ROW @ large.T, "matmul", ["row", large])
    coded = (X * 8 + 30).astype(np.uint8)
    codes = f.case("quantize", coded, "quantize", ["x"], pack("Bfi", TYPES["uint8"], 0.125, 30))
    f.case("dequantize", (coded - 3.0) / 4, "dequantize", [codes], pack("fi", 0.25, 3))
    f.case("scalar", np.array(3, np.float32), "cast", ["scalar"], floats)


def add_moves(f):
    f.case("view", X[:, 1:].T, "view", ["x"], pack("BVVVVV", 2, 3, 2, 1, 4, 1))
    f.case("concat", np.hstack([X, POSITIVE, X]), "concat", ["x", "positive", "x"], pack("B", 1))
    picks, each = np.array([3, 0, 3], np.int32), np.array([[2, 0], [1, 3]], np.int64)
    f.case("gather", X[:, picks], "gather", ["x", picks], pack("B", 1))
    f.case("gather_rows", X[picks // 2], "gather_rows", ["x", picks // 2])
    old, new = np.take_along_axis(X, each, 1), ramp(2, 2, step=6)
    f.case("gather_elements", old, "gather_elements", ["x", each], pack("B", 1))
    for kind, code in SCATTERS.items():
        y = X.copy()
        np.put_along_axis(y, each, function(kind)(old, new), 1)
        f.case(f"scatter {kind}", y, "scatter_elements", ["x", each, new], pack("BB", code, 1))


def add_elementwise(f):
    for kind, code in UNARY.items():
        name = "positive" if kind in ("sqrt", "log", "log1p") else "x"
        f.case(kind, function(kind)(FEEDS[name]), "unary", [name], pack("B", code))
    counts = np.array([[5, 1, 2, 3]], np.int32)
    for kind, code in BINARY.items():
        if code < BINARY["equal"]:
            f.case(kind, function(kind)(POSITIVE, X), "binary", ["positive", "x"], pack("B", code))
        else:
            y = function(kind)(WHOLE, counts)
            f.case(kind, y, "binary", ["whole", counts], pack("B", code))
    f.case("clamp", X.clip(-1, 0.5), "clamp", ["x"], pack("ff", -1, 0.5))
    f.case("select", np.where(X > 0, POSITIVE, X), "select", ["truth", "positive", "x"])


def add_rows(f):
    for kind, code in REDUCTIONS.items():
        y = function(kind)(X, 1, keepdims=True).astype("i4" if "arg" in kind else "f4")
        f.case(kind, y, "reduce", ["x"], pack("BB", code, 1))
    f.case("scan", X.cumprod(1), "scan", ["x"], pack("BB", REDUCTIONS["product"], 1))
    lowest = X.argsort()[:, :3].astype("i4")
    f.case("top_k", lowest, "top_k", ["x"], pack("BV", REDUCTIONS["least"], 3))
    for op, x in (("layer_norm", X - X.mean(1, keepdims=True)), ("rms_norm", X)):
        f.case(op, x / np.sqrt((x * x).mean(1, keepdims=True) + 0.25), op, ["x"], pack("f", 0.25))
    f.case("softmax", softmax(X / 2 + POSITIVE), "softmax", ["x", "positive"], pack("f", 0.5))
    cos, sin = ramp(1, 4, step=3), ramp(1, 4, step=6)
    for kind, partners in (("adjacent", [1, 0, 3, 2]), ("halves", [2, 3, 0, 1])):
        y = ROW.copy()
        y[:, 2:6] = ROW[:, 2:6] * cos + ROW[:, 2:6][:, partners] * sin
        f.case(f"rope {kind}", y, "rope", ["row", cos, sin], pack("BV", PAIRINGS[kind], 2))


def add_images(f):
    keys, values = (ramp(1, 5, 3, 2, step=step).astype("f2") for step in (3, 6))
    mask = ramp(1, 1, 1, 3).astype("f2")
    y = (softmax(IMAGE @ keys.swapaxes(2, 3) / 4 + mask) @ values).swapaxes(1, 2)
    f.case("attention", y, "attention", ["image", keys, values, mask], pack("f", 0.25))
    weights, bias = ramp(2, 2, 3, 1, step=3), ramp(2)
    wide = np.pad(IMAGE, [(0, 0), (1, 0), (2, 1), (0, 0)])
    seen = sliding_window_view(wide, (3, 3), (1, 2))[:, :, ::2, :, ::2]
    y = np.einsum("nhwcij,cij->nhwc", seen, weights[..., 0]) + bias
    slide = window((2, 3), (1, 2), (2, 1), (1, 2), (0, 1))
    f.case("conv", y, "conv", ["image", weights, bias], slide + pack("V", 2))
    y = sliding_window_view(IMAGE, (2, 3), (1, 2))[:, ::2, ::3].mean((4, 5))
    f.case("pool", y, "pool", ["image"], pack("B", REDUCTIONS["mean"]) + window((2, 3), (2, 3)))
    taps, shares = np.array([[0, 1], [3, 2], [1, 1]], np.int32), ramp(3, 2)
    f.case("resample", (X[:, taps] * shares).sum(2), "resample", ["x", taps, shares], pack("B", 1))


def make():
    """Gives the file, and the right value of each output."""
    f = Fixture()
    for add in (add_types, add_moves, add_elementwise, add_rows, add_images):
        add(f)
    second = GraphWriter("second", f.pool)
    second.output("shared", ramp(2), second.constant(ramp(2)))
    chip = context("SM8550", 73, 8, (2, 51, 0), [(1, b"not QNN's")], flags=1)
    return f.file(second.section(), chip, [b"NOTE", 0, b"from a later release"]), f.expected


if __name__ == "__main__":
    Path(sys.argv[1]).write_bytes(make()[0])
