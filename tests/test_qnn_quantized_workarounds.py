"""What QNN gets wrong or refuses among products, images and quantised ops."""

import numpy as np
import pytest

from onnx_graphs import MICROSOFT, normal
from qnn_workarounds import Workaround, check_workaround, each

f32 = np.float32
BYTES, WORDS = (f32(0.03), np.uint8(100)), (f32(1e-4), np.uint16(30000))
FINE = f32(1e-5), np.uint16(5)


def rng():
    return np.random.default_rng(0)


def coded(g, coding, *dims):
    codes = rng().integers(0, np.iinfo(coding[1]).max + 1, dims, coding[1].dtype)
    return g.add("DequantizeLinear", g.input(codes), *coding)


def recoded(g, x, coding):
    return g.add("DequantizeLinear", g.add("QuantizeLinear", x, *coding), *coding)


def weights(g, *dims, scales=None, zeros=None):
    scales = np.full(dims[0], 0.004, "f4") if scales is None else scales
    codes = rng().integers(-127, 128, dims, np.int8)
    zeros = np.zeros(dims[0], np.int8) if zeros is None else zeros
    return g.add("DequantizeLinear", codes, scales, zeros, axis=0)


def floats(name, dims, *constants, **attributes):
    return lambda g: g.add(name, g.input(normal(rng(), *dims)), *constants, **attributes)


def quantised(name, coding, result, dims, operands=lambda g: (), **attributes):
    def build(g):
        y = g.add(name, coded(g, coding, *dims), *operands(g), **attributes)
        g.add("QuantizeLinear", y, *result)

    return build


def gemm(bias, **attributes):
    def operands(g):
        codes = rng().integers(-9000, 9000, bias, np.int32)
        w = g.add("DequantizeLinear", rng().integers(-127, 128, (5, 4), np.int8), f32(0.004))
        return w, g.add("DequantizeLinear", codes, f32(0.03 * 0.004))

    return quantised("Gemm", BYTES, BYTES, (3, 4), operands, transB=1, **attributes)


def bias_with_its_own_scale(g):
    bias = g.add("DequantizeLinear", np.int32([9e7, -9e7, 5e7, 1e7]), f32(1e-8))
    g.add(
        "QuantizeLinear",
        g.add("Gemm", coded(g, BYTES, 3, 8), weights(g, 4, 8), bias, transB=1),
        *BYTES,
    )


def another_scale(g):
    codes = g.add("QuantizeLinear", g.add("Abs", coded(g, BYTES, 4, 8)), *BYTES)
    x = g.add("DequantizeLinear", codes, f32(0.02), np.uint8(200))
    g.add("QuantizeLinear", g.add("Neg", x), *BYTES)


def concat_of_a_reshape(g):
    source, result = (f32(0.0104), np.uint8(182)), (f32(0.0102), np.uint8(186))
    x = recoded(g, g.add("Reshape", coded(g, source, 6, 4, 8), [6, 4, 1, 8]), source)
    g.add("QuantizeLinear", g.add("Concat", x, coded(g, result, 6, 4, 1, 8), x, axis=1), *result)


def widened_input(g):
    x = recoded(g, coded(g, BYTES, 10, 30), (f32(0.03 / 256), np.uint16(25600)))
    g.add("QuantizeLinear", g.add("Gemm", x, weights(g, 9, 30), transB=1), f32(4e-4), WORDS[1])


def dead_channel(g):
    return [weights(g, 4, 8, 1, 1, scales=f32([0.004, 1e-10, 0.004, 0.004]))]


def logarithm_near_one(g):
    codes = g.input(np.arange(32768, 65536, 512, np.uint16))
    x = g.add("DequantizeLinear", codes, f32(2 / 65535), np.uint16(0))
    g.add("QuantizeLinear", g.add("Log", x), f32(2e-5), np.uint16(100))


def silu_after_a_convolution(g):
    wide = f32(4e-4), WORDS[1]
    x = recoded(g, g.add("Conv", coded(g, WORDS, 1, 8, 12, 12), weights(g, 32, 8, 1, 1)), wide)
    gate = recoded(g, g.add("Sigmoid", x), (f32(2**-16), np.uint16(0)))
    g.add("QuantizeLinear", g.add("Mul", x, gate), *wide)


def padded_channels(g):
    x = recoded(g, g.add("Conv", coded(g, BYTES, 1, 4, 8, 8), weights(g, 4, 4, 1, 1)), BYTES)
    x = recoded(g, g.add("Pad", x, [0, 0, 0, 0, 0, 3, 0, 0], f32(1.5)), BYTES)
    g.add("QuantizeLinear", g.add("Sigmoid", x), f32(2**-8), np.uint8(0))


def tiny_product(g):
    x = np.int8([[81, 109, -127, 111], [-124, 87, -128, -98]])
    w = np.int8([[25, -76, 117], [-67, -101, -128], [-127, 0, 119], [0, 127, 120]])
    x, w = (g.input(x), f32(0.0066), np.int8(-14)), (g.input(w), f32(0.00705), np.int8(-13))
    g.add("QLinearMatMul", *x, *w, f32(0.0107), np.int8(-9))


IMAGE = 1, 8, 9, 8
NIBBLES = rng().integers(0, 256, (8, 2, 16), np.uint8), np.full((8, 2), 0.01, "f4")
AVERAGE = "AveragePool"

COMMON = [
    Workaround(
        "gemm with alpha", "refused", floats("Gemm", (3, 4), np.eye(4, dtype="f4"), alpha=0.5)
    ),
    Workaround("a number after a convolution's channels", "wrong", padded_channels, atol=3),
    Workaround("quantised gemm with a matrix of bias", "refused", gemm((3, 5)), atol=1),
    Workaround(
        "mean that leaves out wide padding",
        "crashed",
        floats(AVERAGE, (1, 3, 9, 8), kernel_shape=[3, 3], pads=[2, 2, 2, 2]),
        atol=3e-3,
    ),
    Workaround(
        "a dead channel at 16 bits",
        "wrong",
        quantised("Conv", WORDS, (f32(3e-4), WORDS[1]), IMAGE, dead_channel),
        atol=2,
    ),
]

RARE = [
    Workaround("quantised gemm with beta", "refused", gemm((5,), beta=0.5), atol=1),
    Workaround("quantised gemm with a beta of 0", "refused", gemm((5,), beta=0.0), atol=1),
    Workaround("a bias with its own scale", "wrong", bias_with_its_own_scale, atol=1),
    Workaround("the same integers with another scale", "wrong", another_scale, atol=1),
    Workaround("a concat that changes the scale", "wrong", concat_of_a_reshape, atol=1),
    Workaround(
        "a dilated transposed convolution",
        "refused",
        floats("ConvTranspose", IMAGE, normal(rng(), 8, 2, 2, 2) / 4, dilations=[2, 2]),
        atol=3e-3,
    ),
    Workaround("an input widened for a product", "failed", widened_input, atol=2),
    Workaround("a tiny product", "wrong", tiny_product, atol=0),
    Workaround(
        "a zero point for each output",
        "failed",
        quantised(
            "Conv",
            BYTES,
            BYTES,
            IMAGE,
            lambda g: [weights(g, 3, 8, 1, 1, zeros=np.int8([1, 9, -5]))],
        ),
        atol=1,
    ),
    Workaround(
        "groups with a stride and a dilation",
        "failed",
        floats(
            "Conv", IMAGE, normal(rng(), 8, 1, 3, 3) / 4, group=8, strides=[1, 2], dilations=[2, 1]
        ),
        atol=3e-3,
    ),
    Workaround(
        "MatMulNBits of two axes",
        "refused",
        floats(
            "MatMulNBits", (3, 64), *NIBBLES, K=64, N=8, bits=4, block_size=32, domain=MICROSOFT
        ),
    ),
    Workaround(
        "mean that counts its padding",
        "wrong",
        floats(AVERAGE, (1, 1, 3, 4), kernel_shape=[3, 1], pads=[2, 0, 0, 0], count_include_pad=1),
    ),
    Workaround(
        "dilated pool", "refused", floats("MaxPool", IMAGE, kernel_shape=[2, 2], dilations=[2, 2])
    ),
    Workaround(
        "resize by a scale that the sizes do not give",
        "wrong",
        floats("Resize", IMAGE, None, f32([1, 1, 0.6, 0.6]), mode="linear"),
        atol=3e-3,
    ),
    Workaround("sigmoid at 16 bits", "wrong", quantised("Sigmoid", WORDS, FINE, (4, 8)), atol=8),
    Workaround("silu at 16 bits", "wrong", silu_after_a_convolution, atol=8),
    Workaround("tanh at 16 bits", "wrong", quantised("Tanh", WORDS, WORDS, (4, 8)), atol=2),
    Workaround(
        "hard sigmoid at 16 bits", "wrong", quantised("HardSigmoid", WORDS, FINE, (4, 8)), atol=4
    ),
    Workaround("logarithm at 16 bits", "wrong", logarithm_near_one, atol=8),
    Workaround(
        "softmax with a zero point",
        "wrong",
        quantised("Softmax", BYTES, (f32(0.004), np.uint8(5)), (4, 8)),
        atol=1,
    ),
]


@each(COMMON)
def test_a_common_fault_is_steered_around(case):
    check_workaround(case)


@pytest.mark.full
@each(RARE)
def test_a_rare_fault_is_steered_around(case):
    check_workaround(case)
