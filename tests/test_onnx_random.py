"""Seeded random float and integer graphs, against ONNX Runtime's CPU."""

import numpy as np
import pytest
from onnx import TensorProto

from onnx_graphs import MICROSOFT, Graph, check, normal

SEEDS = range(8)
MAKERS = []


def maker(function):
    MAKERS.append(function)
    return function


def pick(rng, *choices):
    return choices[rng.integers(len(choices))]


def some_dims(rng, least=1, most=4):
    dims = rng.integers(1, 6, rng.integers(least, most + 1)).tolist()
    if dims and rng.random() < 0.4:
        dims[rng.integers(len(dims))] = pick(rng, 31, 33, 70)
    return dims


def broadcasting(rng, dims):
    return [pick(rng, 1, size, size) for size in dims[rng.integers(len(dims) + 1) :]]


def some_axis(rng, dims):
    return int(rng.integers(-len(dims), len(dims)))


def operand(g, rng, data):
    return pick(rng, g.input, g.constant)(data)


def window(rng, axes):
    kernel = rng.integers(1, 4, axes)
    return {
        "kernel_shape": kernel,
        "strides": rng.integers(1, 4, axes),
        "dilations": rng.integers(1, 3, axes),
        "pads": rng.integers(0, np.tile(kernel, 2)),
    }


@maker
def elementwise_chain(g, rng):
    dims = some_dims(rng, 0, 5)
    x = g.input(normal(rng, *dims))
    for _ in range(3):
        other = operand(g, rng, normal(rng, *broadcasting(rng, dims)))
        x = g.add(pick(rng, "Add", "Sub", "Mul", "Min", "Max"), *pick(rng, (x, other), (other, x)))
        unary = "Relu Tanh Sigmoid Elu Softplus HardSwish HardSigmoid LeakyRelu Gelu Mish Erf Asinh"
        x = g.add(pick(rng, *unary.split()), x)


@maker
def integers(g, rng):
    dims, dtype = some_dims(rng), pick(rng, np.int32, np.int64)
    x = g.input(rng.integers(-1000, 1000, dims).astype(dtype))
    y = g.input(rng.choice([-7, -2, -1, 1, 3, 100], broadcasting(rng, dims)).astype(dtype))
    z = g.add(pick(rng, "Div", "Mod", "Mul", "Sub", "BitwiseXor"), x, y)
    g.add("Where", g.add(pick(rng, "Less", "GreaterOrEqual", "Equal"), z, y), x, z)


@maker
def half_precision(g, rng):
    m, k, n = rng.integers(1, 40, 3)
    x = g.add("MatMul", g.input(normal(rng, m, k).astype("f2")), normal(rng, k, n).astype("f2"))
    x = g.add("Cast", g.add("Add", x, normal(rng, n).astype("f2")), to=TensorProto.FLOAT)
    g.add("Cast", g.add("Relu", x), to=TensorProto.FLOAT16)


@maker
def reduction(g, rng):
    dims = some_dims(rng, 1, 5)
    axes = rng.permutation(len(dims))[: rng.integers(1, len(dims) + 1)]
    kind = pick(rng, "Sum", "Mean", "Max", "Min", "L1", "L2", "SumSquare", "LogSumExp")
    g.add(f"Reduce{kind}", g.input(normal(rng, *dims)), axes, keepdims=rng.integers(2))


@maker
def ranking(g, rng):
    dims = some_dims(rng)
    x, axis = g.input(rng.integers(-4, 4, dims).astype("f4")), some_axis(rng, dims)
    last = g.add(pick(rng, "ArgMax", "ArgMin"), x, axis=axis, select_last_index=rng.integers(2))
    total = g.add("CumSum", x, np.int64(axis), exclusive=rng.integers(2), reverse=rng.integers(2))
    k = [rng.integers(dims[axis]) + 1]
    g.outputs = [last, total, *g.add("TopK", x, k, axis=axis, largest=rng.integers(2), outputs=2)]


@maker
def movement(g, rng):
    dims = some_dims(rng, 2, 6)
    order = rng.permutation(len(dims))
    x = g.add("Transpose", g.input(normal(rng, *dims)), perm=order)
    x = g.add("Concat", x, g.add("Neg", x), axis=some_axis(rng, dims))
    step = pick(rng, 1, 2, -1, -3)
    first, end = (0, 2**62) if step > 0 else (-1, -(2**62))
    x = g.add("Slice", x, [first], [end], [some_axis(rng, dims)], [step])
    mode = pick(rng, "constant", "edge")
    x = g.add("Pad", x, rng.integers(0, 3, 2), np.float32(1.5), [some_axis(rng, dims)], mode=mode)
    g.add("Flatten", g.add("Tile", x, rng.integers(1, 3, len(dims))), axis=some_axis(rng, dims))


@maker
def indexing(g, rng):
    dims = some_dims(rng, 2, 3)
    x, axis = g.input(normal(rng, *dims)), some_axis(rng, dims)
    listed = operand(g, rng, rng.integers(-dims[axis], dims[axis], some_dims(rng, 0, 2)))
    corner = [rng.integers(size) + 1 for size in dims]
    each = g.input(rng.integers(-dims[axis], dims[axis], corner))
    pairs = g.input(rng.integers(np.negative(dims[:2]), dims[:2], (3, 2)))
    rows = g.add("GatherND", x, pairs)
    g.outputs = [
        g.add("Gather", x, listed, axis=axis),
        g.add("GatherElements", x, each, axis=axis),
        g.add("ScatterElements", x, each, normal(rng, *corner), axis=axis, reduction="add"),
        g.add("ScatterND", x, pairs, rows, reduction=pick(rng, "add", "mul")),
    ]


@maker
def matmul(g, rng):
    batch, (m, k, n) = rng.integers(1, 4, rng.integers(3)).tolist(), rng.integers(1, 70, 3)
    x = pick(rng, [k], [*broadcasting(rng, batch), m, k], [*batch, m, k])
    y = pick(rng, [k], [k, n], [*broadcasting(rng, batch), k, n])
    g.add("MatMul", g.input(normal(rng, *x)), operand(g, rng, normal(rng, *y)))


@maker
def einsum(g, rng):
    sizes = dict(zip("bhijk", rng.integers(2, 7, 5), strict=True))
    equations = ["bhik,bhjk->bhij", "ij,jk", "bii->b", "...ij,jk->...ki", "i,j,ij->", "bij->jb"]
    equations += ["ij,ij->i", "bik,hj->jb"]
    equation = pick(rng, *equations)
    terms = equation.split("->")[0].replace("...", "bh").split(",")
    inputs = [g.input(normal(rng, *(sizes[label] for label in term)) + 1) for term in terms]
    g.add("Einsum", *inputs, equation=equation)


@maker
def convolution(g, rng):
    axes, groups = pick(rng, 1, 2, 2, 3), pick(rng, 1, 1, 2, 5)
    inputs, outputs = (pick(rng, 1, 3, 16) for _ in range(2))
    slide = window(rng, axes)
    if rng.random() < 0.3:
        slide |= {"pads": None, "dilations": None}
        slide["auto_pad"] = pick(rng, "SAME_UPPER", "SAME_LOWER", "VALID")
    x = g.input(normal(rng, rng.integers(1, 3), groups * inputs, *rng.integers(5, 10, axes)))
    w = operand(g, rng, normal(rng, groups * outputs, inputs, *slide["kernel_shape"]))
    y = g.add("Conv", x, w, pick(rng, None, normal(rng, groups * outputs)), group=groups, **slide)
    g.add(pick(rng, "Relu", "Identity"), y)


@maker
def transposed_convolution(g, rng):
    axes, groups, inputs, outputs = rng.integers(1, [3, 4, 6, 6])
    slide = window(rng, axes)
    slide["output_padding"] = rng.integers(0, slide["strides"])
    x = g.input(normal(rng, rng.integers(1, 3), groups * inputs, *rng.integers(4, 8, axes)))
    w = normal(rng, groups * inputs, outputs, *slide["kernel_shape"])
    g.add("ConvTranspose", x, w, normal(rng, groups * outputs), group=groups, **slide)


@maker
def pooling(g, rng):
    axes = pick(rng, 1, 2, 2, 3)
    x = g.input(normal(rng, 2, pick(rng, 1, 3, 40), *rng.integers(5, 10, axes)))
    slide = window(rng, axes) | {"ceil_mode": rng.integers(2)}
    g.outputs = [
        g.add("AveragePool", x, count_include_pad=rng.integers(2), **slide),
        g.add("GlobalAveragePool", x),
        *g.add("MaxPool", x, outputs=2, storage_order=rng.integers(2), **slide),
    ]


@maker
def resize(g, rng):
    x = g.input(normal(rng, 1, pick(rng, 1, 3, 20), *rng.integers(3, 12, 2)))
    mapping = pick(rng, "half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric")
    common = {"axes": [2, 3], "coordinate_transformation_mode": mapping}
    sizes, scales = rng.integers(2, 20, 2), rng.choice([1, 2, 3, 4], 2).astype("f4")
    g.outputs = [
        g.add("Resize", x, None, None, sizes, mode=pick(rng, "linear", "cubic"), **common),
        g.add("Resize", x, None, scales, nearest_mode=pick(rng, "floor", "ceil"), **common),
    ]


@maker
def normalization(g, rng):
    dims = [size + 1 for size in some_dims(rng, 3, 4)]
    x, axis = g.input(3 * normal(rng, *dims) + 5), some_axis(rng, dims)
    channel = [np.abs(normal(rng, dims[1])) + 0.1 for _ in range(4)]
    weights = [normal(rng, *dims[axis:]) for _ in range(2)]
    g.outputs = [
        g.add("LayerNormalization", x, *weights, axis=axis),
        g.add("InstanceNormalization", x, *channel[:2]),
        g.add("BatchNormalization", x, *channel),
        g.add(pick(rng, "Softmax", "LogSoftmax"), x, axis=axis),
    ]


@maker
def recurrence(g, rng):
    op, gates = pick(rng, ("RNN", 1), ("GRU", 3), ("LSTM", 4))
    direction, ways = pick(rng, ("forward", 1), ("reverse", 1), ("bidirectional", 2))
    steps, batch, inputs, size = rng.integers(1, 6, 4)
    x, first = g.input(normal(rng, steps, batch, inputs)), g.input(normal(rng, ways, batch, size))
    w, r = (normal(rng, ways, gates * size, width) / 2 for width in (inputs, size))
    lengths = pick(rng, None, rng.integers(1, steps + 1, batch).astype(np.int32))
    more = {"linear_before_reset": rng.integers(2)} if op == "GRU" else {}
    bias = normal(rng, ways, 2 * gates * size)
    g.add(
        op, x, w, r, bias, lengths, first, outputs=2, hidden_size=size, direction=direction, **more
    )


@maker
def fused_by_microsoft(g, rng):
    batch, tokens, width = rng.integers(2, [4, 9, 70])
    x, skip = (g.input(normal(rng, batch, tokens, width)) for _ in range(2))
    a, b, c = (normal(rng, width) for _ in range(3))
    flip = rng.integers(2)
    g.outputs = [
        g.add(pick(rng, "Gelu", "QuickGelu"), x, domain=MICROSOFT),
        g.add(pick(rng, "BiasGelu", "FastGelu"), x, a, domain=MICROSOFT),
        g.add("SkipLayerNormalization", x, skip, a, b, c, domain=MICROSOFT),
        g.add("SkipSimplifiedLayerNormalization", x, skip, a, b, domain=MICROSOFT),
        g.add("SimplifiedLayerNormalization", x, a),
        g.add("FusedMatMul", x, skip, transA=flip, transB=1 - flip, alpha=0.5, domain=MICROSOFT),
    ]


@maker
def shape_chain(g, rng):
    x = g.input(normal(rng, *some_dims(rng, 2, 4)))
    size = g.add("Gather", g.add("Shape", x), np.int64(-1))
    steps = g.add("Cast", g.add("Range", np.int64(0), size, np.int64(1)), to=TensorProto.FLOAT)
    shape = g.add("Concat", [-1], g.add("Unsqueeze", size, [0]), axis=0)
    rows = g.add("Reshape", g.add("Add", x, steps), shape)
    g.add("Sub", g.add("ConstantOfShape", g.add("Shape", rows)), rows)


@pytest.mark.parametrize("make", MAKERS)
def test_agrees_with_the_cpu(make):
    for seed in SEEDS:
        print("seed", seed)
        g = Graph()
        make(g, np.random.default_rng(seed))
        check(g, symbolic=seed % 2 == 1)
