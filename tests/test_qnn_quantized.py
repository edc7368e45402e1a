"""Products, images and quantised ops on QNN. SM7675 has no FP16 there, so a graph that runs on it
whole has stayed in integers, and QNN's own record of the graph confirms it."""

import itertools
import json
import tempfile
from pathlib import Path

import numpy as np
import pytest

import quantized_chains
import test_onnx_quantized
import test_onnx_random
from onnx_graphs import MICROSOFT, Graph, normal, on_cpu, provider_session
from test_onnx_quantized import INT4, Quantized

full = pytest.mark.full
FLOAT_TYPES = {0x216, 0x232}
NO_FP16 = "SM7675"

# At 16 bits QNN drops the low byte of a product's sum, rounds the second of two operands that vary
# to 8 bits, and interpolates functions in tables. So results are judged as fractions of the range:
# a step at 8 bits, and at 16 two of those where QNN loses bits, else a sixteenth of one.
LOSES_BITS = {"convolution", "transposed_convolution", "product", "softmax", "unary"}


def on_qnn(g, **options):
    """Gives the outputs, the report, and QNN's graph."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "report"
        session = provider_session(
            g.model(), route="qnn", report=path, qnn_json_dir=folder, **options
        )
        outputs = session.run(None, g.feeds)
        del session
        report = json.loads(path.read_text())
        records = [json.loads(file.read_text()) for file in Path(folder).rglob("*.json")]
    assert {node["route"] for node in report["nodes"]} == {"qnn"}, str(g)
    assert (report["totals"]["qnn_graphs"], report["totals"]["qnn_runs"]) == (1, 1)
    (graph,) = (record["graph"] for record in records if "graph" in record)
    return outputs, report, graph


def ops_of(graph):
    return [node["type"] for node in graph["nodes"].values()]


def check_in_integers(g, steps, **options):
    """Quantises the last result, unless it is made of integers. Gives QNN's graph."""
    [floats] = on_cpu(g.model(), g.feeds)
    if floats.dtype.kind == "f":
        g.add("QuantizeLinear", g.outputs[0], *g.calibrate(floats))
    [got], _, graph = on_qnn(g, **options)
    [want] = on_cpu(g.model(), g.feeds)
    assert not FLOAT_TYPES & {tensor["data_type"] for tensor in graph["tensors"].values()}, str(g)
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    np.testing.assert_allclose(got.astype(int), want.astype(int), 0, steps, err_msg=str(g))
    return graph


def check_in_floats(g):
    got, report, graph = on_qnn(g)
    for a, b in zip(got, on_cpu(g.model(), g.feeds), strict=True):
        assert (a.dtype, a.shape) == (b.dtype, b.shape)
        # Operands are about 1, and their rounding stays when a sum cancels.
        np.testing.assert_allclose(a, b, 0, 4e-3 * np.abs(b).max(initial=1), err_msg=str(g))
    return report, graph


def seeds(quick, rest):
    return pytest.mark.parametrize(
        "some", [range(quick), pytest.param(range(quick, rest), marks=full)], ids=["few", "more"]
    )


@seeds(2, 12)
@pytest.mark.parametrize("bits", [8, 16])
@pytest.mark.parametrize("make", test_onnx_quantized.MAKERS + quantized_chains.MAKERS)
def test_an_op_stays_in_integers(make, bits, some):
    for seed in some:
        g = Quantized(seed, bits)
        make(g, g.rng)
        steps = 1 if bits == 8 else 512 if make.__name__ in LOSES_BITS else 16
        steps += bits == 8 and make.__name__ == "softmax"  # QNN's own may be two off.
        check_in_integers(g, steps, soc=NO_FP16)


@seeds(4, 40)
@pytest.mark.parametrize(
    "name", ["matmul", "convolution", "transposed_convolution", "pooling", "resize"]
)
def test_an_op_on_floats_agrees_with_the_cpu(name, some):
    for seed in some:
        g = Graph()
        getattr(test_onnx_random, name)(g, np.random.default_rng(seed))
        check_in_floats(g)


M, K, N = 3, 4, 5
BIASES = [(M, N), (M, 1), (1, N), (N,), (1,), ()]
FACTORS = [(1, 1), (0.5, 1), (1, 0.5), (1, 0), (-2, -0.25)]
EVERY_GEMM = list(itertools.product(BIASES, FACTORS, (0, 1), (0, 1)))
SOME_GEMMS = [
    *((bias, (1, 1), i % 2, i // 2 % 2) for i, bias in enumerate(BIASES)),
    *((BIASES[i], factors, i % 2, 1 - i % 2) for i, factors in enumerate(FACTORS) if i > 0),
]
gemms = pytest.mark.parametrize(
    "cases", [SOME_GEMMS, pytest.param(EVERY_GEMM, marks=full)], ids=["some", "all"]
)


def add_gemm(g, x, w, c, case):
    _, (alpha, beta), flips_x, flips_w = case
    g.add("Gemm", x, w, c, alpha=float(alpha), beta=float(beta), transA=flips_x, transB=flips_w)


@gemms
def test_every_float_gemm_runs(cases):
    rng = np.random.default_rng(0)
    for case in cases:
        g, (bias, _, flips_x, flips_w) = Graph(), case
        x, w = normal(rng, *(M, K)[:: 1 - 2 * flips_x]), normal(rng, *(K, N)[:: 1 - 2 * flips_w])
        add_gemm(g, g.input(x), w, normal(rng, *bias), case)
        assert "FullyConnected" in ops_of(check_in_floats(g)[1])


@gemms
@pytest.mark.parametrize("bits", [8, 16])
def test_every_quantised_gemm_stays_in_integers(bits, cases):
    for seed, case in enumerate(cases):
        g, (bias, _, flips_x, flips_w) = Quantized(seed, bits), case
        g.dtype, g.range = np.dtype(f"uint{bits}"), np.iinfo(f"uint{bits}")
        x = g.activation(*(M, K)[:: 1 - 2 * flips_x])
        codes = g.rng.integers(-127, 128, (K, N)[:: 1 - 2 * flips_w], np.int8)
        scales = g.rng.uniform(4e-3, 8e-3, N if seed % 2 else ()).astype("f4")
        w = g.add("DequantizeLinear", codes, scales, axis=1 - flips_w)
        step = np.float32(g.scales[0] * 4e-3)
        c = g.add("DequantizeLinear", np.asarray(normal(g.rng, *bias) / step, np.int32), step)
        add_gemm(g, x, w, c, case)
        assert "FullyConnected" in ops_of(check_in_integers(g, 1 if bits == 8 else 8))


def test_one_scale_with_an_axis_is_per_tensor():
    g = Quantized(0, 8)
    codes = g.rng.integers(-127, 128, (4, 3, 1, 1), np.int8)
    w = g.add("DequantizeLinear", codes, np.float32([0.01]), np.int8([0]), axis=0)
    g.add("Conv", g.activation(1, 3, 5, 5), w)
    assert "Conv2d" in ops_of(check_in_integers(g, 1, soc=NO_FP16))


@pytest.mark.parametrize(
    ("mode", "op"), [("linear", "ResizeBilinear"), ("nearest", "ResizeNearestNeighbor")]
)
def test_a_resize_is_one_op(mode, op):
    g = Quantized(0, 8)
    y = g.add("Conv", g.activation(1, 3, 5, 6), g.weights(8, 3, 1, 1))
    step = np.float32(0.05), g.dtype.type(g.range.min + 128)
    y = g.add("DequantizeLinear", g.add("QuantizeLinear", y, *step), *step)
    y = g.add("Resize", y, None, np.float32([1, 1, 4, 2]), mode=mode)
    g.add("QuantizeLinear", y, *step)
    assert ops_of(check_in_integers(g, 2)).count(op) == 1


SIDE = 512


def matmul_n_bits(g, rng, x, zeros):
    codes = rng.integers(0, 256, (SIDE, SIDE // 32, 16), np.uint8)
    scales = rng.uniform(-0.1, 0.1, (SIDE, SIDE // 32)).astype("f4")
    given = rng.integers(0, 256, (SIDE, SIDE // 64), np.uint8) if zeros else None
    settings = {"K": SIDE, "N": SIDE, "bits": 4, "block_size": 32, "domain": MICROSOFT}
    g.add("MatMulNBits", x, codes, scales, given, None, normal(rng, SIDE), **settings)


def dequantized_blocks(g, rng, x, zeros):
    codes, given = (rng.integers(-8, 8, (rows, SIDE)).astype(INT4) for rows in (SIDE, SIDE // 64))
    scales = rng.uniform(0.01, 0.1, given.shape).astype("f4")
    operands = codes, scales, given if zeros else None
    g.add("MatMul", x, g.add("DequantizeLinear", *operands, axis=0, block_size=64))


def dequantized_channels(g, rng, x, zeros):
    codes, given = (rng.integers(-8, 8, dims).astype(INT4) for dims in ((SIDE, SIDE), SIDE))
    operands = codes, rng.uniform(0.01, 0.1, SIDE).astype("f4"), given if zeros else None
    g.add("MatMul", x, g.add("DequantizeLinear", *operands, axis=1))


def context_bytes(g):
    with tempfile.TemporaryDirectory() as folder:
        provider_session(g.model(), route="qnn", report=f"{folder}/report")
        return json.loads(Path(folder, "report").read_text())["totals"]["qnn_context_bytes"]


@pytest.mark.parametrize("zeros", [False, True])
@pytest.mark.parametrize("make", [matmul_n_bits, dequantized_blocks, dequantized_channels])
def test_weights_of_four_bits_stay_so_against_floats(make, zeros):
    rng, g = np.random.default_rng(0), Graph()
    make(g, rng, g.input(normal(rng, 2, SIDE)), zeros)
    check_in_floats(g)
    assert context_bytes(g) < SIDE * SIDE


@pytest.mark.parametrize("bits", [8, 16])
def test_weights_of_four_bits_stay_so_against_integers(bits):
    g = Quantized(0, bits)
    dequantized_channels(g, g.rng, g.activation(2, SIDE), zeros=False)
    check_in_integers(g, 1 if bits == 8 else 16, soc=NO_FP16)
    assert context_bytes(g) < SIDE * SIDE


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.uint16, np.int16])
def test_quantising_and_dequantising_alone_are_exact(dtype):
    x, step = np.arange(-300, 300, dtype="f4") / 4, (np.float32(0.5), dtype(3))
    for op, data in ("QuantizeLinear", x), ("DequantizeLinear", x.astype(dtype)):
        g = Graph()
        g.add(op, g.input(data), *step)
        np.testing.assert_array_equal(on_qnn(g, soc=NO_FP16)[0], on_cpu(g.model(), g.feeds))


def test_an_exact_integer_product_goes_to_hvx():
    rng, g = np.random.default_rng(0), Graph()
    x, w = (rng.integers(0, 256, dims, np.uint8) for dims in ((3, 2000), (2000, 5)))
    g.add("MatMulInteger", g.input(x), w)
    [got] = provider_session(g.model(), route="qnn", report="report.json").run(None, g.feeds)
    np.testing.assert_array_equal(got, x.astype(int) @ w)
    [node] = json.loads(Path("report.json").read_text())["nodes"]
    assert node["route"] == "hvx" and "must be exact" in node["reason"]


@pytest.mark.parametrize(("op", "bounds", "top"), [("Relu", [], 6), ("Clip", [0, 0.5], 0.5)])
def test_a_clamp_between_two_codings_of_16_bits_is_kept(op, bounds, top):
    """PT2E leaves these. A change of coding would serve, but QNN drops it before a product."""
    rng, g = np.random.default_rng(0), Graph()

    def coded(x, scale, zero):
        coding = np.float32(scale), np.uint16(zero)
        return g.add("DequantizeLinear", g.add("QuantizeLinear", x, *coding), *coding)

    def convolved(x):
        codes = rng.integers(-127, 128, (64, 64, 1, 1), np.int8)
        y = g.add("Conv", x, g.add("DequantizeLinear", codes, np.full(64, 1e-3, "f4"), axis=0))
        return coded(y, 4e-4, 48000)

    y = convolved(coded(g.input(normal(rng, 1, 64, 16, 16)), 1e-4, 30000))
    convolved(coded(g.add(op, y, *np.float32(bounds)), top / 65535, 0))
    got, want = on_qnn(g)[0], on_cpu(g.model(), g.feeds)
    np.testing.assert_allclose(got, want, atol=16 * 4e-4)
