"""Makers of seeded quantised graphs, in which the front end makes several ops of one, or several
lie between two quantisations. Each takes a test_onnx_quantized.Quantized and its generator."""

import numpy as np

from onnx_graphs import MICROSOFT, normal
from test_onnx_random import pick, some_dims, window


def image(g, rng):
    return g.activation(1, pick(rng, 3, 8), *rng.integers(5, 10, 2))


def silu(g, rng):
    x = g.activation(*some_dims(rng))
    y = g.add("Mul", x, g.add("Sigmoid", x))
    if rng.random() < 0.5:
        g.add("Mul", y, g.activation(1))


def function(g, rng):
    op = pick(rng, "Elu", "Softplus", "Mish", "Abs", "Neg", "Sin", "Exp", "QuickGelu", "Selu")
    g.add(op, g.activation(*some_dims(rng)), domain=MICROSOFT if op == "QuickGelu" else None)


def rectifier(g, rng):
    x = g.activation(2, 4, 4, 4)
    g.add("PRelu", x, normal(rng, *pick(rng, (4,), (4, 1, 1), (1,))))


def clip(g, rng):
    g.add("Clip", g.add("Add", image(g, rng), np.float32(0.25)), np.float32(-0.5), np.float32(0.7))


def extreme(g, rng):
    g.add(pick(rng, "Max", "Min", "Sum", "Mean"), *(g.activation(3, 7) for _ in range(3)))


def reduction(g, rng):
    op = pick(rng, "ReduceMean", "ReduceSum", "ReduceMax", "ReduceMin", "ReduceL1")
    axes = np.array(pick(rng, [0, 2], [1, 3], [2, 3], [1]))
    g.add(op, g.activation(2, 5, 6, 7), axes, keepdims=rng.integers(2))


def arg_max(g, rng):
    g.add(pick(rng, "ArgMax", "ArgMin"), image(g, rng), axis=1, select_last_index=rng.integers(2))


def padding(g, rng):
    fill, mode = pick(rng, (None, "constant"), (np.float32(0.5), "constant"), (None, "reflect"))
    g.add("Pad", image(g, rng), np.array([0, 0, 1, 2, 0, 0, 2, 1]), fill, mode=mode)


def padded_average(g, rng):
    settings = {"count_include_pad": rng.integers(2), "ceil_mode": rng.integers(2)}
    g.add("AveragePool", image(g, rng), **window(rng, 2), **settings)


def any_resize(g, rng):
    mapping = pick(rng, "half_pixel", "align_corners", "asymmetric", "pytorch_half_pixel")
    # With align_corners and a length that is not whole, the CPU departs from ONNX's reference.
    factors = [1, 2, 3, 4] if mapping == "align_corners" else [0.6, 1, 1.7, 2]
    scales = np.float32([1, 1, *rng.choice(factors, 2)])
    mode = pick(rng, "linear", "linear", "cubic", "nearest")
    g.add("Resize", image(g, rng), None, scales, mode=mode, coordinate_transformation_mode=mapping)


def views(g, rng):
    x = g.add("Transpose", g.activation(2, 8, 4, 6), perm=rng.permutation(4))
    x = g.add("Slice", x, np.array([1]), np.array([9]), np.array([rng.integers(4)]))
    g.add("Concat", x, g.add("Relu", x), x, axis=1)


def where(g, rng):
    g.add("Where", g.input(rng.random((3, 9)) < 0.5), g.activation(3, 9), g.activation(1, 9))


def layer_norm(g, rng):
    x = g.activation(2, 3, 40)
    weight = g.weights(40) if rng.random() < 0.5 else normal(rng, 40)
    g.add("LayerNormalization", x, weight, pick(rng, None, normal(rng, 40)))


def embedding(g, rng):
    table = g.add("DequantizeLinear", rng.integers(-99, 99, (30, 8), np.int8), np.float32(0.01))
    g.add("Add", g.add("Gather", table, g.input(rng.integers(0, 30, 5))), g.activation(5, 8))


def residual_product(g, rng):
    y = g.add("MatMul", g.activation(2, 5, 30), g.weights(30, 9, axis=1))
    g.add("Add", y, g.activation(*pick(rng, (2, 5, 9), (9,), (5, 1))))


def awkward_weights(g, rng):
    """Floats, a zero point for each output, 16 bits, or a bias too large for its scale."""
    x, scales = image(g, rng), rng.uniform(1e-3, 1e-2, 6).astype("f4")
    dims = (6, g.feeds["input0"].shape[1], 3, 3)
    codes = rng.integers(0, 256, dims, np.uint8)
    operands = pick(
        rng,
        (codes, scales, rng.integers(100, 150, 6, np.uint8)),
        (rng.integers(0, 2**16, dims, np.uint16), np.float32(1e-5), np.uint16(30000)),
        (codes, np.float32(7.8e-10), np.uint8(128)),
        None,
    )
    w = g.add("DequantizeLinear", *operands, axis=0) if operands else normal(rng, *dims)
    g.add("Conv", x, w, 5 * normal(rng, 6), pads=[1, 1, 1, 1])


def other_dimensions(g, rng):
    """A convolution of three axes is a sum of products, which has no bound, so it needs floats."""
    axes = pick(rng, 1, 3)
    x, slide = g.activation(1, 4, *rng.integers(5, 8, axes)), window(rng, axes)
    if rng.random() < 0.5 or axes == 3:
        g.add(pick(rng, "MaxPool", "AveragePool"), x, **slide)
    else:
        g.add("Conv", x, g.weights(5, 4, *slide["kernel_shape"]), g.bias(5), **slide)


def another_scale(g, rng):
    """The same integers stand for other numbers from here on."""
    step = np.float32(0.03), np.uint8(70)
    x = g.add("DequantizeLinear", g.input(rng.integers(0, 256, (3, 9), np.uint8)), *step)
    codes = g.add("QuantizeLinear", g.add("Relu", x), *step)
    g.add("Neg", g.add("DequantizeLinear", codes, np.float32(0.5), np.uint8(100)))


MAKERS = [
    silu,
    function,
    rectifier,
    clip,
    extreme,
    reduction,
    arg_max,
    padding,
    padded_average,
    any_resize,
    views,
    where,
    layer_norm,
    embedding,
    residual_product,
    awkward_weights,
    other_dimensions,
    another_scale,
]
