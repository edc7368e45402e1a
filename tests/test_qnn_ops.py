"""The QNN route's moves, arithmetic, reductions and norms, against the reference route.

Floats start as FP16 numbers, so that the edge loses nothing, and each is judged on its own.
"""

import numpy as np
import pytest
from onnx import TensorProto, helper

from onnx_graphs import Graph, on_cpu
from qnn import our_session, run_on_qnn, run_ours
from test_onnx_random import MAKERS

INF, NAN = np.inf, np.nan
SPECIAL = np.float32([0, 1, -1, 2, -3, 0.5, 2**-24, 2**-15, 30000, 65504, -65504, INF, -INF, NAN])
EVERY_NINTH = np.arange(0, 2**16, 9, dtype="u2").view("f2")
HALVES = np.concatenate([EVERY_NINTH[np.isfinite(EVERY_NINTH)], SPECIAL]).astype("f4")
INTEGERS = ["u1", "i1", "u2", "i2", "i4", "i8"]
ULP = 2**-10
NOISE = 2**-20  # What the HTP leaves of a sum of floats that cancel.


def halves(rng, *dims):
    return rng.standard_normal(dims).astype("f2").astype("f4")


def data(rng, dtype, *dims):
    """Integers are of every magnitude that QNN holds."""
    if dtype == "f4":
        return halves(rng, *dims)
    if dtype == "?":
        return rng.random(dims) < 0.5
    return (rng.integers(1 - 2**31, 2**31 - 1, dims) >> rng.integers(0, 32, dims)).astype(dtype)


def check(g, outputs, ulps=0, atol=0):
    g.outputs = outputs
    model = g.model()
    expected = our_session(model, route="reference").run(None, g.feeds)
    results, _ = run_on_qnn(model, g.feeds)
    for name, got, want in zip(outputs, results, expected, strict=True):
        if want.dtype.kind == "f":
            with np.errstate(over="ignore"):
                want = want.astype("f2").astype(want.dtype)
            np.testing.assert_allclose(got, want, ulps * ULP, atol, err_msg=name, strict=True)
        else:
            np.testing.assert_array_equal(got, want, err_msg=name, strict=True)


@pytest.mark.parametrize(
    ("ops", "ulps", "atol"),
    [
        ("Abs Neg Sign Floor Ceil Round", 0, 0),
        ("Sqrt Exp Log Erf Atan Reciprocal", 4, 2**-22),
        ("Sin Cos", 3, 2**-12),  # Near a zero, the error is that of the reduced angle.
    ],
)
def test_functions_of_every_size_of_argument(ops, ulps, atol):
    g = Graph()
    x = g.input(HALVES)
    check(g, [g.add(op, x) for op in ops.split()], ulps, atol)


def test_a_sigmoid_keeps_its_small_results():
    g = Graph()
    check(g, [g.add("Sigmoid", g.input(HALVES[~np.isnan(HALVES)]))], 2, 2**-22)


def test_composed_functions():
    g = Graph()
    x = g.input(HALVES[np.abs(HALVES) < 10][::8])
    ops = "Sinh Cosh Asin Acos Asinh Acosh Atanh Elu Selu Softplus Softsign Mish LeakyRelu"
    check(g, [g.add(op, x) for op in ops.split()], 8, 2**-20)


def test_activations():
    """These are QNN's own, which are tables."""
    g = Graph()
    x = g.input(HALVES[np.abs(HALVES) < 60000])
    ops = "Relu Tanh Gelu HardSwish HardSigmoid"
    outputs = [g.add(op, x) for op in ops.split()]
    check(g, [*outputs, g.add("Clip", x, np.float32(-2), np.float32(6))], 2, 2e-3)


def test_pairs_of_special_numbers():
    g = Graph()
    a, b = g.input(SPECIAL[:, None]), g.input(SPECIAL)
    ops = "Div Pow Min Max Equal Less GreaterOrEqual"
    outputs = [g.add(op, a, b) for op in ops.split()]
    check(g, [*outputs, g.add("IsNaN", a), g.add("IsInf", a)], 4, 2**-22)


def test_quotients_and_powers_of_every_size():
    g, rng = Graph(), np.random.default_rng(0)
    a, b = g.input(HALVES), g.input(rng.permutation(HALVES))
    powers = g.add("Pow", a, g.input(halves(rng, len(HALVES))))
    fixed = [g.add("Pow", a, np.float32(power)) for power in (-0.75, 0.25, 4, 5, -3)]
    check(g, [g.add("Div", a, b), powers, *fixed], 4, 2**-22)


def test_an_epsilon_keeps_a_divisor_above_zero():
    g = Graph()
    x, epsilon = g.input(np.float32([0, 0, 2])), np.float32(1e-12)
    divisors = [g.add(op, g.add("Abs", x), epsilon) for op in ("Add", "Max", "Clip")]
    check(g, [g.add("Div", x, divisor) for divisor in divisors], 1)


def test_remainders_of_floats_are_exact():
    g, rng = Graph(), np.random.default_rng(0)
    a, b = (g.input(rng.permutation(HALVES)[:500]) for _ in range(2))
    check(g, [g.add("Mod", a, divisor, fmod=1) for divisor in (b, np.float32(3))])


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers_are_exact(dtype):
    g, rng = Graph(), np.random.default_rng(1)
    a, b = g.input(data(rng, dtype, 5, 70)), g.input(data(rng, dtype, 70))
    ops = "Div Mod Min Max Less Equal BitwiseAnd BitwiseOr BitwiseXor"
    outputs = [g.add(op, a, b) for op in ops.split()]
    outputs += [g.add(op, a) for op in ("Abs", "Sign", "BitwiseNot")]
    outputs += [g.add(op, a, np.array(n, dtype)) for op in ("Div", "Mod") for n in (1, 3, 64)]
    types = [helper.np_dtype_to_tensor_dtype(np.dtype(to)) for to in [*INTEGERS, "?"]]
    outputs += [g.add("Cast", a, to=to) for to in types]
    if dtype in ("i4", "i8"):
        a, b = (g.input(rng.integers(-40000, 40000, 70).astype(dtype)) for _ in range(2))
        bases, powers = np.arange(-5, 6, dtype=dtype)[:, None], np.arange(-2, 14, dtype=dtype)
        outputs.append(g.add("Pow", g.input(bases), g.input(powers)))
    if dtype[0] == "u":
        counts = g.input(rng.integers(0, 20, 70).astype(dtype))
        outputs += [g.add("BitShift", a, counts, direction=way) for way in ("LEFT", "RIGHT")]
    check(g, outputs + [g.add(op, a, b) for op in ("Add", "Sub", "Mul")])


def test_casts_of_floats():
    g = Graph()
    x, finite = g.input(HALVES), g.input(HALVES[np.isfinite(HALVES)])
    narrow = (TensorProto.UINT8, TensorProto.INT16, TensorProto.BOOL, TensorProto.FLOAT16)
    whole = g.input(np.int32([0, -7, 2048, 65504, 70000, -(2**31)]))
    outputs = [g.add("Cast", x, to=to) for to in narrow]
    outputs += [g.add("Cast", finite, to=TensorProto.INT64)]
    check(g, [*outputs, g.add("Cast", whole, to=TensorProto.FLOAT16)])


@pytest.mark.parametrize(
    ("op", "inputs", "attributes"),
    [
        ("Mul", [np.int64([3, 2**20]), np.int64([3, 2**20])], {}),
        ("Add", [np.int32([2**31 - 5]), np.int32([9])], {}),
        ("ReduceSum", [np.int64([2**30] * 3 + [-(2**30)] * 2)[[0, 3, 1, 4, 2]]], {}),
        ("Cast", [np.float32([1, INF])], {"to": TensorProto.INT32}),
        ("Cast", [np.int64([1, 100000])], {"to": TensorProto.FLOAT}),
    ],
)
def test_a_number_that_does_not_fit_fails_the_run(op, inputs, attributes):
    g = Graph()
    g.add(op, *map(g.input, inputs), name="culprit", **attributes)
    with pytest.raises(Exception, match="culprit.*only for numbers below.*route=hvx"):
        run_ours(g.model(), g.feeds)


def test_dynamic_quantisation_is_left_to_hvx():
    g = Graph()
    g.add("DynamicQuantizeLinear", g.input(np.float32([0, 2, -3, -2.5, 1.34, 0.5])), outputs=3)
    (codes, *_), report = run_ours(g.model(), g.feeds)
    assert codes.tolist() == [153, 255, 0, 26, 221, 179]
    assert report["nodes"][0]["route"] == "hvx" and "fixed scales" in report["nodes"][0]["reason"]


@pytest.mark.parametrize(
    ("op", "x", "expected"),
    [
        ("QuantizeLinear", np.float32([2, -6]), [32768, 32764]),
        ("DequantizeLinear", np.uint16([32768, 32764]), [2, -6]),
    ],
)
def test_16_bits_with_a_scale_that_is_an_input_are_left_to_hvx(op, x, expected):
    g = Graph()
    g.add(op, g.input(x), g.input(np.float32(2)), np.uint16(32767))
    (y,), report = run_ours(g.model(), g.feeds)
    assert y.tolist() == expected
    assert "one constant scale" in report["nodes"][0]["reason"]


def test_a_large_running_sum_is_left_to_hvx():
    g = Graph()
    g.add("CumSum", g.input(np.ones((7, 40000), "i4")), np.int64(1))
    (sums,), report = run_ours(g.model(), g.feeds)
    assert (sums == np.arange(1, 40001)).all()
    assert "too large to compose" in report["nodes"][0]["reason"]


@pytest.mark.parametrize("op", ["Sin", "Exp", "Softmax", "CumSum"])
def test_composed_ops_compile_at_the_size_of_a_layer(op):
    g = Graph()
    g.add(op, g.input(np.zeros((96, 1024), "f4")), *[np.int64(1)] * (op == "CumSum"))
    assert our_session(g.model(), fallback="cpu").get_outputs()[0].shape == [96, 1024]


def some_view(g, rng, x, dims):
    """A chain of moves, which the rewrites make into few views."""
    for _ in range(3):
        axis, way = int(rng.integers(len(dims))), rng.integers(4)
        if way == 0:
            order = rng.permutation(len(dims))
            x, dims = g.add("Transpose", x, perm=order), [dims[i] for i in order]
        elif way == 1:
            first, step = rng.integers(dims[axis] // 2 + 1), rng.choice([1, 1, 2, 3])
            x = g.add("Slice", x, [first], [dims[axis]], [axis], [step])
            dims[axis] = len(range(first, dims[axis], step))
        elif way == 2:
            dims = rng.permutation(dims).tolist()
            x = g.add("Reshape", x, dims)
        else:
            counts = [2 if i == axis else 1 for i in range(len(dims))]
            x, dims[axis] = g.add("Tile", x, counts), 2 * dims[axis]
    return x


@pytest.mark.parametrize("dtype", ["f4", "i4", "?"])
def test_views(dtype):
    g, rng = Graph(), np.random.default_rng(2)
    outputs = []
    for rank in [*range(1, 8)] * 4:
        dims = rng.integers(1, 5 if rank > 3 else 12, rank).tolist()
        x = g.input(data(rng, "i4" if dtype == "?" else dtype, *dims))
        x = g.add("Less", x, np.int32(0)) if dtype == "?" else x
        outputs.append(some_view(g, rng, x, dims))
    square = g.input(data(rng, "f4", 3, 6, 6))
    check(g, [*outputs, g.add("Einsum", square, equation="bii->bi")])


@pytest.mark.parametrize("dtype", ["f4", "i4"])
def test_ops_between_transpositions(dtype):
    """The inner ONNX Runtime cancels them, and rewrites what lies between."""
    g, rng = Graph(), np.random.default_rng(2)
    x = g.input(rng.integers(-9, 9, (3, 4, 5)).astype(dtype))
    other = rng.integers(-9, 9, (5, 1, 4)).astype(dtype)
    outputs = []
    for i, step in enumerate(
        [
            lambda y: g.add("ReduceMax", y, [1]),
            lambda y: g.add("Pad", y, [1, 0, 0, 0, 2, 0]),
            lambda y: g.add("Slice", y, [1], [3], [0]),
            lambda y: g.add("Expand", g.add("ReduceMin", y, [0]), [5, 3, 4]),
            lambda y: g.add("CumSum", y, np.int64(2)),
            lambda y: g.add("TopK", y, [2], outputs=2)[1],
        ]
    ):
        y = g.add("Transpose", g.add("Add", x, np.array(i, dtype)), perm=[2, 0, 1])
        outputs.append(g.add("Transpose", step(g.add("Max", y, other)), perm=[1, 2, 0]))
    check(g, outputs, atol=NOISE)


@pytest.mark.parametrize("dtype", ["f4", "i4", "u1", "?"])
def test_joins_gathers_and_scatters(dtype):
    g, rng = Graph(), np.random.default_rng(3)
    x, outputs = g.input(data(rng, dtype, 3, 70, 5)), []
    for axis, size in enumerate([3, 70, 5]):
        dims = [3, 70, 5]
        dims[axis] = 2
        first = rng.integers(-size, 0, dims).take([0], axis)
        each = g.input(np.concatenate([first, first + 1], axis))
        outputs += [
            g.add("Concat", x, data(rng, dtype, *dims), x, axis=axis),
            g.add("Pad", x, [2, 1], np.ones((), dtype), [axis]),
            g.add("Gather", x, g.input(rng.integers(-size, size, (2, 4))), axis=axis),
            g.add("GatherElements", x, each, axis=axis),
            g.add("ScatterElements", x, each, g.input(data(rng, dtype, *dims)), axis=axis),
        ]
    check(g, outputs)


@pytest.mark.parametrize("dtype", ["f4", "i4"])
def test_scatters_that_combine(dtype):
    g, rng = Graph(), np.random.default_rng(4)
    x, updates = (g.input(rng.integers(-3, 4, (n, 33)).astype(dtype)) for n in (4, 5))
    each = g.input(rng.integers(0, 4, (5, 33)))
    ways = ("add", "mul", "min", "max")
    outputs = [g.add("ScatterElements", x, each, updates, reduction=way) for way in ways]
    check(g, outputs, atol=NOISE)


@pytest.mark.parametrize("dtype", ["f4", "i4"])
def test_lines(dtype):
    """Small whole numbers have many ties, and exact sums. Integers are moved beyond FP32."""
    g, rng = Graph(), np.random.default_rng(5)
    small = rng.integers(-2, 3, (3, 7, 67)).astype(dtype)
    x, outputs = g.input(small + np.array(2**24 if dtype == "i4" else 0, dtype)), []
    signs = g.input(rng.choice([-1, 1], small.shape).astype(dtype))
    for axis in range(3):
        outputs += [g.add(f"Reduce{kind}", x, [axis]) for kind in ("Sum", "Max", "Min")]
        outputs += [g.add(op, x, axis=axis) for op in ("ArgMax", "ArgMin")]
        outputs += [g.add("CumSum", x, np.int64(axis)), g.add("ReduceProd", signs, [axis])]
        outputs += g.add("TopK", g.input(small), [3], axis=axis, largest=axis % 2, outputs=2)
    check(g, outputs, atol=NOISE)


def test_rankings_put_a_nan_first():
    g = Graph()
    x = g.input(np.float32([[1, NAN, 2, -INF], [-INF] * 4, [INF] * 4, [3, INF, 3, 0]]))
    outputs = [g.add(op, x, axis=1) for op in ("ArgMax", "ArgMin")]
    check(g, outputs + g.add("TopK", x, [4], outputs=2))


@pytest.mark.parametrize("size", [1e-3, 1, 1e4])
def test_norms(size):
    g, rng = Graph(opset=23), np.random.default_rng(6)
    x = g.input((halves(rng, 2, 3, 70) * size).astype("f2").astype("f4"))
    row, plane = halves(rng, 70), g.input(halves(rng, 3, 70))
    outputs = [
        g.add("LayerNormalization", x, row, row),
        g.add("LayerNormalization", x, plane, plane, axis=1),
        g.add("RMSNormalization", x, g.input(row)),
        g.add("InstanceNormalization", x, row[:3], row[3:6]),
    ]
    check(g, outputs, 4, 4e-3)


@pytest.mark.parametrize("hidden", [-INF, np.finfo("f4").min, -10000])
def test_softmax_under_a_mask(hidden):
    g, rng = Graph(), np.random.default_rng(7)
    x = g.input(halves(rng, 2, 5, 70) * 32)
    mask = np.where(rng.random((5, 70)) < 0.5, hidden, 0).astype("f4")
    sums = [g.add("Add", x, operand) for operand in (g.input(mask), mask)]
    check(g, [*(g.add("Softmax", y) for y in sums), g.add("Softmax", x, axis=1)], 4, 1e-3)


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(seed, marks=pytest.mark.full) for seed in range(1, 12))]
)
@pytest.mark.parametrize("make", MAKERS)
def test_random_graphs_agree_with_the_cpu(make, seed):
    """Here the inputs are rounded to FP16 too, so floats are judged against their largest."""
    g = Graph()
    make(g, np.random.default_rng(seed))
    model = g.model(symbolic=seed % 2 == 1)
    results, _ = run_on_qnn(model, g.feeds)
    for got, want in zip(results, on_cpu(model, g.feeds), strict=True):
        atol = 8 * ULP * np.abs(want).max(initial=0) + 1e-3 if want.dtype.kind == "f" else 0
        np.testing.assert_allclose(got, want, 0, atol, err_msg=str(g), strict=True)


def test_a_convolution_that_absorbs_scales():
    g, rng = Graph(), np.random.default_rng(1)
    y = g.add("Conv", g.input(halves(rng, 1, 8, 6, 6)), halves(rng, 16, 8, 3, 3) / 8)
    # In this order of operands, ONNX Runtime leaves them apart.
    factor, shift = halves(rng, 2, 16, 1, 1)
    check(g, [g.add("Add", shift, g.add("Mul", factor, y))], 4, 0.01)
