"""Seeded random quantised ops. Unoptimised, the CPU dequantises, computes in float and quantises,
which is exact arithmetic to well within a step."""

import numpy as np
import pytest
from onnx import TensorProto, helper

from onnx_graphs import MICROSOFT, Graph, assert_agree, check, normal, on_cpu, on_npu
from test_onnx_random import broadcasting, pick, some_axis, some_dims, window

SEEDS = range(6)
INT4 = helper.tensor_dtype_to_np_dtype(TensorProto.INT4)


class Quantized(Graph):
    def __init__(self, seed, bits):
        super().__init__()
        print("seed", seed)
        self.rng = np.random.default_rng(seed)
        self.dtype = np.dtype(f"{pick(self.rng, 'uint', 'uint', 'int')}{bits}")
        self.range = np.iinfo(self.dtype)
        self.scales = []

    def integers(self, *dims):
        """An input, its scale and its zero point."""
        data = self.rng.integers(self.range.min, self.range.max + 1, dims).astype(self.dtype)
        zero = self.dtype.type(self.rng.integers(self.range.min, self.range.max + 1))
        self.scales.append(np.float32(self.rng.uniform(1, 8) / 2**self.range.bits))
        return self.input(data), self.scales[-1], zero

    def activation(self, *dims):
        return self.add("DequantizeLinear", *self.integers(*dims))

    def weights(self, *dims, axis=0):
        limit, dtype = pick(self.rng, (127, np.int8), (127, np.int8), (7, INT4))
        data = self.rng.integers(-limit, limit + 1, dims).astype(dtype)
        scale = self.rng.uniform(0.1, 1, pick(self.rng, (), dims[axis])) / limit
        self.scales.append(scale.astype("f4"))
        return self.add("DequantizeLinear", data, self.scales[-1], axis=axis)

    def bias(self, count):
        scale = np.asarray(self.scales[-1] * self.scales[-2])
        data = (normal(self.rng, count) / scale).astype(np.int32)
        return self.add("DequantizeLinear", data, scale, axis=0)

    def calibrate(self, floats):
        low, high = min(floats.min(), 0), max(floats.max(), 1e-3)
        scale = np.float32((high - low) / (2**self.range.bits - 1))
        return scale, self.dtype.type(np.round(self.range.min - low / scale))

    def check(self):
        [floats] = on_cpu(self.model(), self.feeds)
        self.add("QuantizeLinear", self.outputs[0], *self.calibrate(floats))
        check(self, steps=self.range.bits // 8)


def convolution(g, rng):
    groups, inputs, outputs = pick(rng, (1, 3, 16), (1, 40, 33), (24, 1, 1), (2, 8, 5))
    slide = window(rng, 2)
    x = g.activation(rng.integers(1, 3), groups * inputs, *rng.integers(5, 12, 2))
    w = g.weights(groups * outputs, inputs, *slide["kernel_shape"])
    y = g.add("Conv", x, w, g.bias(groups * outputs), group=groups, **slide)
    if rng.random() < 0.5:
        g.add("Relu", y)


def transposed_convolution(g, rng):
    slide, (inputs, outputs) = window(rng, 2), rng.integers(1, 20, 2)
    x = g.activation(1, inputs, *rng.integers(4, 8, 2))
    w = g.weights(inputs, outputs, *slide["kernel_shape"], axis=1)
    g.add("ConvTranspose", x, w, g.bias(outputs), **slide)


def product(g, rng):
    m, k, n = rng.integers(1, 70, 3)
    if rng.random() < 0.5:
        g.add("Gemm", g.activation(m, k), g.weights(n, k), g.bias(n), transB=1)
    else:
        x = g.activation(2, m, k)
        g.add("MatMul", x, g.weights(k, n, axis=1) if rng.random() < 0.5 else g.activation(2, k, n))


def binary(g, rng):
    dims = some_dims(rng)
    x, y = g.activation(*dims), g.activation(*pick(rng, dims, broadcasting(rng, dims)))
    g.add(pick(rng, "Add", "Add", "Sub", "Mul"), x, y)


def unary(g, rng):
    op = pick(rng, "Sigmoid", "Tanh", "HardSwish", "HardSigmoid", "Relu", "LeakyRelu", "Gelu")
    g.add(op, g.activation(*some_dims(rng)))


def pooling(g, rng):
    x = g.activation(1, pick(rng, 3, 40, 130), *rng.integers(5, 12, 2))
    op = pick(rng, "MaxPool", "AveragePool", "GlobalAveragePool")
    g.add(op, x, **({} if op.startswith("Global") else window(rng, 2)))


def resize(g, rng):
    x = g.activation(1, pick(rng, 3, 21), *rng.integers(3, 9, 2))
    scales = np.float32([1, 1, *rng.choice([2, 4], 2)])
    g.add("Resize", x, None, scales, mode=pick(rng, "nearest", "linear"))


def concat(g, rng):
    dims = some_dims(rng)
    g.add("Concat", g.activation(*dims), g.activation(*dims), axis=some_axis(rng, dims))


def softmax(g, rng):
    dims = some_dims(rng)
    g.add("Softmax", g.activation(*dims), axis=some_axis(rng, dims))


MAKERS = [
    convolution,
    transposed_convolution,
    product,
    binary,
    unary,
    pooling,
    resize,
    concat,
    softmax,
]


@pytest.mark.parametrize("bits", [8, 16])
@pytest.mark.parametrize("make", MAKERS)
def test_op_is_within_a_step(make, bits):
    for seed in SEEDS:
        g = Quantized(seed, bits)
        make(g, g.rng)
        g.check()


def test_qlinear_ops():
    for seed in range(3):
        g = Quantized(seed, 8)
        x, y = g.integers(1, 6, 5, 7), g.integers(1, 6, 5, 7)
        zero = g.dtype.type(g.range.min + 128)
        wide, unit = (np.float32(0.1), zero), (np.float32(1 / 256), g.dtype.type(g.range.min))
        scales, zeros = g.rng.uniform(1e-3, 3e-3, 4).astype("f4"), np.zeros(4, np.int8)
        filters = g.rng.integers(-127, 128, (4, 6, 3, 3)).astype(np.int8), scales, zeros
        matrix = g.rng.integers(-127, 128, (4, 9)).astype(np.int8), scales, zeros
        bias = g.rng.integers(-9999, 9999, 4).astype(np.int32)
        fused = {"domain": MICROSOFT}
        g.outputs = [
            g.add("QLinearConv", *x, *filters, *wide, bias, pads=[1, 1, 1, 1]),
            g.add("QGemm", *g.integers(3, 9), *matrix, bias, *wide, transB=1, alpha=0.5, **fused),
            g.add("QLinearAdd", *x, *y, *wide, **fused),
            g.add("QLinearMul", *x, *y, *wide, **fused),
            g.add("QLinearSigmoid", *x, *unit, **fused),
            g.add("QLinearSoftmax", *x, *unit, axis=1, opset=13, **fused),
            g.add("QLinearLeakyRelu", *x, *wide, alpha=0.2, **fused),
            g.add("QLinearConcat", *wide, *x, *y, axis=1, **fused),
            g.add("QLinearAveragePool", *x, *wide, kernel_shape=[2, 3], **fused),
            g.add("QLinearGlobalAveragePool", *x, *wide, channels_last=seed % 2, **fused),
        ]
        check(g, steps=1)


def test_integer_products_are_exact():
    for seed in range(4):
        rng, g = np.random.default_rng(seed), Graph()
        dtype, low = pick(rng, (np.uint8, 0), (np.int8, -128))
        groups = pick(rng, 1, 2)

        def some(*dims, dtype=np.uint8, low=0, rng=rng):
            return rng.integers(low, low + 256, dims).astype(dtype)

        x, w, zero = some(2, 9, 37), some(37, 5, dtype=dtype, low=low), some()
        w_zero = some(5, dtype=dtype, low=low) * dtype(seed % 2)
        g.add("MatMulInteger", g.input(x), w, g.input(zero), w_zero)
        exact = (x.astype(np.int32) - zero) @ (w.astype(np.int32) - w_zero)
        assert_agree(on_npu(g.model(), g.feeds), [exact])

        g = Graph()
        x, w = g.input(some(1, 3 * groups, 7, 6)), some(4, 3, 3, 2)
        g.add("ConvInteger", x, w, g.input(some()), some(), group=groups, pads=[1, 0, 2, 1])
        check(g)


def test_dynamic_quantization():
    rng = np.random.default_rng(0)
    for x in [normal(rng, 3, 50), np.abs(normal(rng, 7)), np.zeros((2, 2), "f4")]:
        g = Graph()
        g.add("DynamicQuantizeLinear", g.input(x), outputs=3)
        check(g, steps=1)


@pytest.mark.parametrize("bits", [2, 4, 8])
def test_matmul_n_bits(bits):
    for seed in range(3):
        rng, g = np.random.default_rng(seed), Graph()
        k, n, block = pick(rng, 64, 75, 96), rng.integers(1, 40), pick(rng, 16, 32)
        blocks = -(-k // block)
        w = rng.integers(0, 256, (n, blocks, block * bits // 8)).astype(np.uint8)
        scales = rng.uniform(0.01, 0.1, (n, blocks)).astype("f4")
        zeros = rng.integers(0, 256, (n, -(-blocks * bits // 8))).astype(np.uint8)
        inputs = g.input(normal(rng, 2, 3, k)), w, scales, zeros if seed else None
        bias = (None, normal(rng, n)) if seed == 2 else ()
        g.add(
            "MatMulNBits", *inputs, *bias, K=k, N=n, bits=bits, block_size=block, domain=MICROSOFT
        )
        check(g)


def test_blocked_weights():
    rng, g = np.random.default_rng(0), Graph()
    w, zeros = (rng.integers(-8, 8, dims).astype(INT4) for dims in [(70, 9), (3, 9)])
    scales = rng.uniform(0.01, 0.1, (3, 9)).astype("f4")
    w = g.add("DequantizeLinear", w, scales, zeros, axis=0, block_size=32)
    g.add("MatMul", g.input(normal(rng, 5, 70)), w)
    check(g)


def test_four_bit_activations_saturate():
    g = Graph()
    step = np.float32(0.5), np.array(-2).astype(INT4)
    x = g.input(np.arange(-8, 8, 0.3, dtype="f4") + np.float32(0.01))
    g.add("DequantizeLinear", g.add("QuantizeLinear", x, *step), *step)
    check(g)
