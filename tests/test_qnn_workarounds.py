"""What QNN gets wrong or refuses among moves, arithmetic and reductions."""

import numpy as np
import pytest
from onnx import TensorProto

from qnn_workarounds import Workaround, check_workaround, each

INF, NAN = np.inf, np.nan
f16, i32 = np.float16, np.int32
LARGE = 2**26
LOGITS = f16(1000 + np.arange(350).reshape(5, 70) % 9)
MATRICES = np.arange(80, dtype="f2").reshape(2, 5, 8)
FIVE_AXES = np.arange(32, dtype="i4").reshape([2] * 5)


def op(name, *inputs, constants=(), **attributes):
    return lambda g: g.add(name, *map(g.input, inputs), *constants, **attributes)


def half_of_log(g):
    g.add("Mul", g.add("Log", g.input(f16([0, 1]))), f16(0.5))


def hidden_by_mask(g):
    x, mask = g.input(f16([[65000, -2000, 0]])), g.input(f16([[-INF, 0, -INF]]))
    g.add("Softmax", g.add("Add", x, mask))


def padded_at_the_end(g):
    g.add("Relu", g.add("Pad", g.input(MATRICES + 1), [0, 0, 0, 0, 0, 3], f16(2)))


def repeated_truths(g):
    g.add("Expand", g.add("Less", g.input(f16([[1, -1]])), f16(0)), [2] * 5)


def argmax_of_a_long_row(g):
    rows = (np.arange(70001) == [[69999], [5]]).astype("f2")
    g.add("Cast", g.add("ArgMax", g.input(rows), axis=1), to=TensorProto.INT32)


def scatter(reduction, dtype):
    x, updates = np.array([1, 2, 3], dtype), np.array([5, 1], dtype)
    return op("ScatterElements", x, i32([1, 1]), updates, reduction=reduction)


COMMON = [
    Workaround("exp of a very negative number", "wrong", op("Exp", -f16(np.arange(90, 9000, 7)))),
    Workaround("a large divisor", "wrong", op("Div", f16([60000, 1]), f16([30000, 1]))),
    Workaround("ties in top k", "wrong", op("TopK", f16([[1, 1, 1]]), constants=[[2]], outputs=2)),
    Workaround("rows of several matrices", "wrong", op("Gather", MATRICES, i32([4, 0]), axis=1)),
    Workaround("padding at the end of rows", "wrong", padded_at_the_end),
    Workaround("erf", "refused", op("Erf", f16([-1, 0.25, 3]))),
    Workaround("a float32 infinity", "wrong", op("Neg", np.float32([INF, NAN]))),
]

RARE = [
    Workaround("exp that overflows", "wrong", op("Exp", f16([12, INF, NAN]))),
    Workaround("log of 0 and less", "wrong", op("Log", f16([0, -1, INF]))),
    Workaround("arithmetic on an infinity", "wrong", half_of_log),
    Workaround("sqrt out of its domain", "wrong", op("Sqrt", f16([-0.01, INF]))),
    Workaround("sin of a large angle", "wrong", op("Sin", f16([1000, 30000]))),
    Workaround("cos of a large angle", "wrong", op("Cos", f16([1000, 30000]))),
    Workaround("atan of a large number", "wrong", op("Atan", f16([40000]))),
    Workaround("round from 1024 on", "wrong", op("Round", f16([1029, 1038])), rtol=0),
    Workaround("a small sigmoid", "wrong", op("Sigmoid", f16([-7, -8])), atol=0),
    Workaround("sign of a NaN", "wrong", op("Sign", f16([NAN]))),
    Workaround("a divisor of 0", "wrong", op("Div", f16([1, 0]), f16([0, 0]))),
    Workaround("a tiny divisor", "wrong", op("Div", f16([1e-5]), f16([1e-5]))),
    Workaround("pow at its edges", "wrong", op("Pow", f16([0, 0.5, 100]), f16([0, 200, 30]))),
    Workaround("a remainder of floats", "refused", op("Mod", f16([7, 8]), f16([3, 3]), fmod=1)),
    Workaround("min of a NaN", "wrong", op("Min", f16([NAN]), f16([1]))),
    Workaround("a mask beside a large logit", "wrong", hidden_by_mask),
    Workaround("softmax of large logits", "wrong", op("Softmax", LOGITS, axis=0)),
    Workaround("a long running sum", "wrong", op("CumSum", f16([1] * 5000), constants=[i32(0)])),
    Workaround("a product", "refused", op("ReduceProd", f16([2, 3, 4]))),
    Workaround("argmax of a long row", "wrong", argmax_of_a_long_row),
    Workaround("argmax of a NaN", "wrong", op("ArgMax", f16([[1, NAN, 2]]), axis=1)),
    Workaround("argmax of integers", "wrong", op("ArgMax", i32([[LARGE, LARGE + 1]]), axis=1)),
    Workaround("a sum of integers", "wrong", op("ReduceSum", i32([[LARGE, 1]]), constants=[[1]])),
    Workaround("a remainder of integers", "wrong", op("Mod", i32([70001]), i32([7]))),
    Workaround("a divisor of 4", "wrong", op("Div", i32([-5, 5]), constants=[i32([4])])),
    Workaround("a power of integers", "refused", op("Pow", i32([3]), i32([4]))),
    Workaround("negated integers", "refused", op("Neg", i32([3]))),
    Workaround("bits", "refused", op("BitwiseAnd", i32([-6]), i32([3]))),
    Workaround("truth of a negative", "wrong", op("Cast", i32([-7]), to=TensorProto.BOOL)),
    Workaround("a cast that wraps", "wrong", op("Cast", i32([300]), to=TensorProto.UINT8)),
    Workaround("a cast that overflows", "wrong", op("Cast", i32([70000]), to=TensorProto.FLOAT16)),
    Workaround("repeated truths", "refused", repeated_truths),
    Workaround("tiled integers", "refused", op("Tile", FIVE_AXES, constants=[[2] * 5])),
    Workaround("padded integers", "refused", op("Pad", i32([1, 2]), constants=[[1, 1]])),
    Workaround("integers in five axes", "refused", op("Transpose", FIVE_AXES)),
    Workaround("seven axes", "refused", op("Transpose", f16(np.arange(128)).reshape([2] * 7))),
    Workaround("negative indices", "wrong", op("GatherElements", f16([1, 2, 3]), i32([-1, -2]))),
    Workaround("a scatter that adds floats", "refused", scatter("add", "f2")),
    Workaround("a scatter that keeps the least", "refused", scatter("min", "i4")),
]


@each(COMMON)
def test_workaround(case):
    check_workaround(case)


@pytest.mark.full
@each(RARE)
def test_workaround_for_a_rarer_case(case):
    check_workaround(case)
