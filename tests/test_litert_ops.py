"""Each of LiteRT's ops against its CPU. A group of cases is one model, with an output for each."""

import re
import struct

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as s

from litert_runs import Runner, declined, on_npu, sqnr
from programs import ROOT
from tflite_writer import RELU, RELU6, SAME, VALID, Graph, Model, coding

# FP16 has 66 dB, and a convolution on HVX 16 bits. Weights that round the activations to 8 bits
# are judged apart.
LEAST_SQNR = {"hvx": 70, "qnn": 50}


class Cases(Graph):
    def __init__(self):
        super().__init__(Model())
        self.random = np.random.default_rng(1)
        self.feeds = {}

    def normal(self, *shape):
        return self.random.standard_normal(shape, np.float32)

    def integers(self, low, high, *shape, type="int32"):
        return self.random.integers(low, high, shape).astype(type)

    def feed(self, data, coding=None):
        name = f"input_{len(self.feeds)}"
        self.feeds[name] = data
        return self.input(name, data.dtype.name, data.shape, coding)

    def case(self, op, *inputs, **details):
        name = f"{op}_{len(self.graph.outputs)}"
        self.output(name, self.op(op, *inputs, name=name, **details))

    def several(self, op, inputs, types, options=None):
        names = [f"{op}_{len(self.graph.outputs) + i}" for i in range(len(types))]
        outputs = [self.tensor(name, type) for name, type in zip(names, types, strict=True)]
        self.add(op, inputs, outputs, options)
        for name, y in zip(names, outputs, strict=True):
            self.output(name, y)


def elementwise(g):
    x, y = g.feed(g.normal(2, 3, 8) * 3), g.feed(g.normal(3, 1))
    positive = g.feed(np.abs(g.normal(2, 3, 8)) + 0.25)
    quarters = g.feed(g.integers(-20, 20, 2, 3, 8, type="float32") / 4)  # FP16 holds these.
    i, j = g.feed(g.integers(-9, 9, 3, 8)), g.feed(np.int32([3, -3, 2, -2, 1, 5, -7, 4]))
    p, q = (g.feed(g.integers(0, 2, 3, 8, type="bool")) for _ in range(2))
    ops = "ABS COS ELU EXP HARD_SWISH LOGISTIC NEG SIGN SIN SQUARE TANH"
    for op in ops.split():
        g.case(op, x)
    ops = "RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1"
    for op in ops.split():
        g.case(op, x)
    for op in "CEIL", "FLOOR", "ROUND":
        g.case(op, quarters)
    for op in "LOG", "RSQRT", "SQRT":
        g.case(op, positive)
    for op in "MAXIMUM", "MINIMUM", "SQUARED_DIFFERENCE":
        g.case(op, x, y)
    ops = "EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL NOT_EQUAL"
    for op in ops.split():
        g.case(op, i, j, type="bool")
    for op in "FLOOR_DIV", "FLOOR_MOD":
        g.case(op, i, j)
        g.case(op, quarters, -2.0)
    g.case("ADD", x, y, options=s.AddOptionsT(RELU))
    g.case("ADD", i, j, options=s.AddOptionsT(RELU6))
    g.case("SUB", y, x, options=s.SubOptionsT(RELU6))
    g.case("MUL", x, 0.5, options=s.MulOptionsT(s.ActivationFunctionType.RELU_N1_TO_1))
    g.case("DIV", x, positive, options=s.DivOptionsT(RELU))
    g.case("POW", positive, y)
    g.case("ADD_N", x, positive, x)
    g.case("GELU", x, options=s.GeluOptionsT(False))
    g.case("GELU", x, options=s.GeluOptionsT(True))
    g.case("LEAKY_RELU", x, options=s.LeakyReluOptionsT(0.2))
    g.case("PRELU", x, g.normal(1, 8))
    g.case("BITWISE_XOR", i, j)
    g.case("RIGHT_SHIFT", i, [1])
    g.case("LOGICAL_AND", p, q)
    g.case("LOGICAL_OR", p, q)
    g.case("LOGICAL_NOT", p)
    g.case("SELECT", g.feed(np.array([True, False])), x, positive, type="float32")
    g.case("SELECT_V2", p, x, y, type="float32")
    for source, type in (quarters, "int32"), (i, "float32"), (i, "bool"), (p, "float32"):
        g.case("CAST", source, type=type)
    g.case("MUL", x, g.op("DEQUANTIZE", g.constant(np.float16(g.normal(8))), type="float32"))


def images(g):
    x = g.feed(g.normal(2, 9, 12, 4))
    for padding in SAME, VALID:
        conv = s.Conv2DOptionsT(padding, 2, 3, RELU, 1, 1)
        g.case("CONV_2D", x, g.normal(6, 4, 3, 4), g.normal(6), options=conv)
        dilated = s.Conv2DOptionsT(padding, 1, 1, 0, 3, 2)
        g.case("CONV_2D", x, g.normal(6, 2, 3, 2), g.normal(6), options=dilated)
        depthwise = s.DepthwiseConv2DOptionsT(padding, 2, 1, 2, RELU6, 1, 2)
        g.case("DEPTHWISE_CONV_2D", x, g.normal(1, 3, 2, 8), g.normal(8), options=depthwise)
        for op in "AVERAGE_POOL_2D", "MAX_POOL_2D":
            g.case(op, x, options=s.Pool2DOptionsT(padding, 2, 3, 3, 4, RELU))
    for padding, size in (SAME, [27, 24]), (SAME, [25, 23]), (VALID, [28, 25]), (VALID, [30, 26]):
        spread = s.TransposeConvOptionsT(padding, 2, 3, RELU)
        g.case(
            "TRANSPOSE_CONV", [2, *size, 3], g.normal(3, 4, 3, 4), x, g.normal(3), options=spread
        )
    for corners, centers in (False, False), (True, False), (False, True):
        for size in [17, 7], [4, 24]:
            linear = s.ResizeBilinearOptionsT(alignCorners=corners, halfPixelCenters=centers)
            g.case("RESIZE_BILINEAR", x, size, options=linear)
            nearest = s.ResizeNearestNeighborOptionsT(corners, centers)
            g.case("RESIZE_NEAREST_NEIGHBOR", x, size, options=nearest)
    # At these sizes, the CPU's floats put a pixel on the other side of a boundary.
    wide = g.feed(g.normal(1, 14, 26, 1))
    for corners, centers in (False, False), (True, False), (False, True):
        nearest = s.ResizeNearestNeighborOptionsT(corners, centers)
        for size in [46, 22], [47, 23], [23, 11]:
            g.case("RESIZE_NEAREST_NEIGHBOR", wide, size, options=nearest)


def shapes(g):
    x, y = g.feed(g.normal(2, 4, 6, 8)), g.feed(g.normal(2, 4, 6, 8))
    row, pads = g.feed(g.normal(4, 1, 6)), [[0, 0], [1, 2], [3, 0], [0, 1]]
    g.case("RESHAPE", x, [-1, 3, 16])
    g.case("RESHAPE", g.feed(g.normal(1)), np.int32([]))
    g.case("SQUEEZE", row, options=s.SqueezeOptionsT([1]))
    g.case("EXPAND_DIMS", row, -1)
    g.case("BROADCAST_TO", row, [2, 4, 3, 6])
    g.case("FILL", [2, 3], g.feed(g.normal(1).reshape(())))
    g.case("ADD", g.op("ZEROS_LIKE", x), y)
    g.case("TRANSPOSE", x, [3, 0, 2, 1])
    g.case("REVERSE_V2", x, [2])
    g.case("TILE", row, [1, 3, 2])
    g.case("CONCATENATION", x, y, x, options=s.ConcatenationOptionsT(-2))
    g.case("PACK", x, y, options=s.PackOptionsT(2, -1))
    g.several("SPLIT", [-2, x], ["float32"] * 3, s.SplitOptionsT(3))
    g.several("SPLIT_V", [x, [3, -1], 3], ["float32"] * 2, s.SplitVOptionsT(2))
    g.several("UNPACK", [x], ["float32"] * 4, s.UnpackOptionsT(4, 1))
    g.case("SLICE", x, [1, 0, 2, 3], [1, -1, 3, 4])
    g.case("SLICE", x, g.feed(np.int32([0, 2, 1, 0])), [2, 2, 3, 8], shape=[2, 2, 3, 8])
    for bounds, masks in [
        (([0, 3, -5, 0], [9, 0, -1, 8], [1, -2, 2, 3]), {}),
        (([1, 1, 1, 1], [2, 2, 2, 2], [1, -1, -1, 1]), {"beginMask": 3, "endMask": 12}),
        (([-1, 1], [0, 3], [1, 1]), {"shrinkAxisMask": 1}),
        (([0, 0, 2], [0, 0, 5], [1, 1, 1]), {"newAxisMask": 1, "ellipsisMask": 2}),
    ]:
        g.case("STRIDED_SLICE", x, *bounds, options=s.StridedSliceOptionsT(**masks))
    g.case("PAD", x, pads)
    g.case("PADV2", x, pads, 1.5)
    for mode in s.MirrorPadMode.REFLECT, s.MirrorPadMode.SYMMETRIC:
        g.case("MIRROR_PAD", x, pads, options=s.MirrorPadOptionsT(mode))
    g.case("DEPTH_TO_SPACE", x, options=s.DepthToSpaceOptionsT(2))
    g.case("SPACE_TO_DEPTH", x, options=s.SpaceToDepthOptionsT(2))
    g.case("SPACE_TO_BATCH_ND", x, [3, 2], [[0, 2], [1, 1]])
    g.case("SPACE_TO_BATCH_ND", row, [2], [[1, 2]])
    g.case("BATCH_TO_SPACE_ND", x, [1, 2], [[1, 0], [2, 1]])
    g.case("BATCH_TO_SPACE_ND", row, [4], [[1, 0]])


def lines_and_indices(g):
    x, y = g.feed(g.normal(2, 5, 8)), g.feed(g.normal(1, 8, 5))
    distinct = g.feed(g.random.permutation(80).reshape(2, 5, 8).astype(np.float32))
    truths, ids = g.feed(g.integers(0, 3, 6, 3, type="bool")), g.feed(np.int32([4, 0, 2]))
    for op in "MEAN", "REDUCE_MAX", "REDUCE_MIN", "SUM":
        g.case(op, x, [0, -1], options=s.ReducerOptionsT(op == "SUM"))
    g.case("SUM", x, np.int32([]), options=s.ReducerOptionsT())
    g.case("REDUCE_PROD", x, [0], options=s.ReducerOptionsT())
    g.case("MEAN", distinct, [0, 1, 2], options=s.ReducerOptionsT())
    g.case("REDUCE_ALL", truths, [1], options=s.ReducerOptionsT())
    g.case("REDUCE_ANY", truths, [1], options=s.ReducerOptionsT())
    g.case("ARG_MAX", distinct, 1, options=s.ArgMaxOptionsT(s.TensorType.INT64), type="int64")
    g.case("ARG_MIN", distinct, -1, options=s.ArgMinOptionsT(s.TensorType.INT32), type="int32")
    g.several("TOPK_V2", [distinct, 3], ["float32", "int32"])
    g.case("CUMSUM", x, 1, options=s.CumsumOptionsT(True, False))
    g.case("CUMSUM", x, -1, options=s.CumsumOptionsT(False, True))
    g.case("SOFTMAX", x, options=s.SoftmaxOptionsT(0.5))
    g.case("LOG_SOFTMAX", x)
    g.case("L2_NORMALIZATION", x, options=s.L2NormOptionsT())
    g.case(
        "FULLY_CONNECTED", x, g.normal(3, 40), g.normal(3), options=s.FullyConnectedOptionsT(RELU)
    )
    g.case(
        "FULLY_CONNECTED",
        x,
        g.normal(3, 8),
        None,
        options=s.FullyConnectedOptionsT(keepNumDims=True),
    )
    g.case("BATCH_MATMUL", x, y, options=s.BatchMatMulOptionsT())
    g.case("BATCH_MATMUL", x, x, options=s.BatchMatMulOptionsT(True, False))
    g.case("BATCH_MATMUL", x, x, options=s.BatchMatMulOptionsT(False, True))
    g.case("GATHER", x, ids, options=s.GatherOptionsT(-2))
    g.case("GATHER_ND", x, g.feed(np.int32([[1, 4], [0, 2], [1, 0]])))
    g.case("ONE_HOT", ids, 6, 2.0, -1.0, options=s.OneHotOptionsT(-1), type="float32")
    g.case("EMBEDDING_LOOKUP", ids, g.normal(5, 7), type="float32")
    for columns in 7, 64:
        table = g.constant(
            g.integers(-127, 128, 5, columns, type="int8"), coding(np.arange(1, 6) / 99)
        )
        g.case("EMBEDDING_LOOKUP", ids, table, type="float32")
    for update, starts in ((2, 2, 8), [0, 2, 0]), ((1, 2, 3), [1, 9, -4]), ((2, 1, 8), [0, 4, 0]):
        g.case("DYNAMIC_UPDATE_SLICE", x, g.feed(g.normal(*update)), g.feed(np.int32(starts)))


def quantized(g):
    q, wide = coding(0.02, -7), {"coding": coding(0.05, 11)}
    x = g.feed(g.integers(-128, 128, 1, 6, 6, 32, type="int8"), q)
    scales = np.linspace(0.0005, 0.002, 32)

    def weights(*shape, axis=0, int4=False):
        top, factor = (8, 16) if int4 else (128, 1)
        data = g.integers(1 - top, top, *shape, type="int8")
        bias = g.constant(g.integers(-999, 999, 32), coding(scales * factor * 0.02))
        return g.constant(data, coding(scales * factor, axis=axis), int4), bias

    g.case("CONV_2D", x, *weights(32, 3, 3, 32), options=s.Conv2DOptionsT(SAME, 1, 1, RELU), **wide)
    depthwise = s.DepthwiseConv2DOptionsT(SAME, 1, 1, 1)
    g.case("DEPTHWISE_CONV_2D", x, *weights(1, 3, 3, 32, axis=3), options=depthwise, **wide)
    g.case(
        "CONV_2D",
        x,
        *weights(32, 1, 1, 32, int4=True),
        options=s.Conv2DOptionsT(SAME, 1, 1),
        **wide,
    )
    g.case("FULLY_CONNECTED", x, *weights(32, 32), options=s.FullyConnectedOptionsT(), **wide)
    g.case(
        "ADD",
        x,
        g.constant(g.integers(-99, 99, 32, type="int8"), q),
        options=s.AddOptionsT(),
        **wide,
    )
    for declared in None, coding(1):  # The CPU pays no heed to a bias's own scale.
        operands = weights(32, 32)[0], g.constant(g.integers(-9999, 9999, 32), declared)
        g.case("FULLY_CONNECTED", x, *operands, options=s.FullyConnectedOptionsT(), **wide)
    g.case("MUL", x, x, options=s.MulOptionsT(), **wide)
    g.case("MEAN", x, [1, 2], options=s.ReducerOptionsT(True), coding=q)
    for op in "AVERAGE_POOL_2D", "MAX_POOL_2D":
        g.case(op, x, options=s.Pool2DOptionsT(SAME, 2, 2, 3, 3), coding=q)
    g.case("PAD", x, [[0, 0], [1, 1], [0, 2], [0, 0]], coding=q)
    g.case("LOGISTIC", x, coding=coding(1 / 256, -128))
    g.case("SOFTMAX", x, options=s.SoftmaxOptionsT(1), coding=coding(1 / 256, -128))
    g.case("QUANTIZE", x, type="uint8", coding=coding(0.03, 100))
    g.case("QUANTIZE", g.feed(g.normal(40)), type="int8", coding=q)
    g.case("DEQUANTIZE", x, type="float32")


GROUPS = [elementwise, images, shapes, lines_and_indices, quantized]


def run_both(g, route):
    model = g.model.finish()
    expected = Runner(model)(g.feeds)
    with on_npu(model, route) as runner:
        actual = runner(g.feeds)
    assert not declined(runner.report)
    assert runner.report["totals"]["runs"] == 1
    return expected, actual, runner.report


@pytest.mark.parametrize("route", ["hvx", "qnn"])
@pytest.mark.parametrize("group", GROUPS)
def test_ops(group, route):
    g = Cases()
    group(g)
    expected, actual, _ = run_both(g, route)

    def is_right(name):
        wanted, got = expected[name], actual[name]
        if wanted.dtype == np.float32:
            return wanted.shape == got.shape and sqnr(wanted, got) >= LEAST_SQNR[route]
        steps = 1 if group is quantized else 0  # Each side rounds in its own way.
        return wanted.shape == got.shape and np.abs(np.int64(wanted) - got).max() <= steps

    assert [name for name in expected if not is_right(name)] == []


def test_every_translation_has_a_case():
    g = Cases()
    for group in GROUPS:
        group(g)
    tested = {code.builtinCode for code in g.model.file.operatorCodes}
    for path in (ROOT / "frontends/litert/ops").glob("*.c"):
        for code, name in re.findall(r'\{(\d+), "(\w+)"', path.read_text()):
            assert getattr(s.BuiltinOperator, name) == int(code)
            assert int(code) in tested or path.name == "cpu.c", name


@pytest.mark.parametrize("route", ["hvx", "qnn"])
def test_quantized_weights_of_float_layers(route):
    """The CPU and HVX each round these layers' inputs to 8 bits in their own way, which leaves
    about 45 dB. So exact arithmetic is the judge of both."""
    g, exact = Cases(), []
    x = g.feed(data := g.normal(16, 128))
    for int4 in False, True:
        top = 8 if int4 else 128
        w = g.integers(1 - top, top, 64, 128, type="int8")
        rows = np.linspace(1e-3, 2e-2, 64, dtype=np.float32)
        forms = [(g.constant(w, coding(rows), int4), rows[:, None])]
        for block in (32, 64) if int4 else ():
            scales = np.float16(g.random.uniform(0.01, 0.1, (64, 128 // block)))
            forms.append((g.blocks(w, scales, int4), scales.repeat(block, 1)))
        for weights, factors in forms:
            dense = s.FullyConnectedOptionsT(asymmetricQuantizeInputs=True)
            g.case("FULLY_CONNECTED", x, weights, None, options=dense)
            exact.append(data @ (w * np.float32(factors)).T)
    expected, actual, report = run_both(g, route)
    for i, wanted in enumerate(exact):
        name = f"FULLY_CONNECTED_{i}"
        assert sqnr(wanted, actual[name]) >= max(sqnr(wanted, expected[name]) - 1, 40), name
    if route == "hvx":
        bits = [
            re.search(r"matmul_w(\d+)", node["kernel"])[1]
            for node in report["nodes"]
            if node["macs"]
        ]
        assert bits == ["8", "4", "4", "4"]


@pytest.mark.parametrize("route", ["hvx", "qnn"])
def test_activations_of_16_bits(route):
    g, scales = Cases(), np.linspace(0.0005, 0.002, 8)
    # The ends are floats, as LiteRT's Python has no buffers of int16.
    x = g.op("QUANTIZE", g.feed(g.normal(1, 6, 6, 16)), type="int16", coding=coding(1e-4))
    w = g.constant(g.integers(-127, 128, 8, 3, 3, 16, type="int8"), coding(scales))
    bias = g.constant(g.integers(-99999, 99999, 8, type="int64"), coding(scales * 1e-4))
    y = g.op("CONV_2D", x, w, bias, options=s.Conv2DOptionsT(SAME, 1, 1), coding=coding(4e-4))
    y = g.op("ADD", y, y, options=s.AddOptionsT(), coding=coding(9e-4))
    g.case("DEQUANTIZE", y, type="float32")
    expected, actual, report = run_both(g, route)
    assert sqnr(expected["DEQUANTIZE_0"], actual["DEQUANTIZE_0"]) >= LEAST_SQNR[route]
    assert route == "qnn" or any("a16w8" in (node["kernel"] or "") for node in report["nodes"])


@pytest.mark.parametrize("route", ["hvx", "qnn"])
def test_other_float_layers_with_int8_weights(route):
    """The CPU rounds their inputs to 8 bits, and that sets the bound."""
    g = Cases()
    x = g.feed(g.normal(1, 6, 6, 32))

    def weights(scale, *shape):
        return g.constant(g.integers(-127, 128, *shape, type="int8"), coding(scale))

    filters = weights(np.linspace(0.001, 0.002, 8), 8, 3, 3, 32)
    g.case("CONV_2D", x, filters, g.normal(8), options=s.Conv2DOptionsT(SAME, 1, 1))
    for columns in 32, 48:
        dense = s.FullyConnectedOptionsT()
        g.case("FULLY_CONNECTED", x, weights(0.01, 8, columns), None, options=dense)
    expected, actual, _ = run_both(g, route)
    assert min(sqnr(expected[name], actual[name]) for name in expected) >= 35


def test_floor_division_of_the_largest_integers():
    g, x, y = Cases(), np.int32([2**31 - 1, 1 - 2**31, -6]), np.int32([-3, 3, 3])
    g.case("FLOOR_DIV", g.feed(x), g.feed(y))
    assert np.array_equal(run_both(g, "hvx")[1]["FLOOR_DIV_0"], x // y)


@pytest.mark.parametrize("route", ["hvx", "qnn"])
def test_an_index_beyond_its_row_is_an_error(route, capfd):
    g = Cases()
    g.case("GATHER_ND", g.feed(x := g.normal(5, 3)), g.feed(np.int32([[1, 2]])))
    with on_npu(g.model.finish(), route) as runner:
        assert np.allclose(runner(g.feeds)["GATHER_ND_0"], x[1, 2], 1e-3)
        for column in -1, 3:
            with pytest.raises(RuntimeError):
                runner([x, np.int32([[1, column]])])
            assert "out of range" in capfd.readouterr().err


def test_mediapipes_transposed_convolution():
    g = Cases()
    operands = g.feed(g.normal(1, 5, 4, 8)), g.normal(3, 3, 2, 8), g.normal(3)
    same = struct.pack("3i", 1, 2, 3)
    g.case("Convolution2DTransposeBias", *operands, options=same, shape=[1, 15, 8, 3])
    model = g.model.pack()
    with on_npu(model) as runner:
        (actual,) = runner(g.feeds).values()
    (expected,) = Runner(model)(g.feeds).values()
    assert sqnr(expected, actual) >= LEAST_SQNR["hvx"]
