"""Inputs on which other Snapdragon backends have gone wrong, or have left the NPU."""

import itertools

import numpy as np
import pytest

from onnx_graphs import Graph, assert_agree, check, normal, npu, on_cpu, on_npu


@pytest.mark.parametrize(
    ("rounding", "pixels", "doubled"),
    [
        ("round_prefer_floor", [0, 1, 1, 2, 2, 3, 3], [0, 0, 1, 1, 2, 2, 3, 3]),
        ("round_prefer_ceil", [0, 1, 1, 2, 2, 3, 3], [0, 1, 1, 2, 2, 3, 3, 3]),
        ("floor", [0, 0, 1, 1, 2, 2, 3], [0, 0, 1, 1, 2, 2, 3, 3]),
        ("ceil", [0, 1, 2, 2, 3, 3, 3], [0, 1, 1, 2, 2, 3, 3, 3]),
    ],
)
def test_nearest_resize_takes_the_pixels_that_onnx_names(rounding, pixels, doubled):
    g = Graph()
    x = g.input(np.arange(4, dtype="f4").reshape(1, 1, 1, 4))
    how = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": rounding}
    g.outputs = [g.add("Resize", x, None, None, [1, 1, 1, width], **how) for width in (7, 8)]
    assert [y.ravel().tolist() for y in on_npu(g.model(), g.feeds)] == [pixels, doubled]


@pytest.mark.parametrize("quantized", [False, True], ids=["float", "qdq"])
@pytest.mark.parametrize("bias_dims", [(3, 5), (3, 1), (1, 5), (5,), (1,), ()], ids=str)
def test_gemm_with_any_bias(bias_dims, quantized):
    rng, g, results = np.random.default_rng(0), Graph(), []

    def operand(dims, dtype, add):
        if not quantized:
            return add(normal(rng, *dims))
        zero = dtype(100 if dtype == np.uint8 else 0)
        data = (rng.integers(-100, 100, dims) + int(zero)).astype(dtype)
        return g.add("DequantizeLinear", add(data), np.float32(0.01), zero)

    factors = [(1.0, 1.0), (0.5, 0.0), (-2.0, 0.25)]
    for (alpha, beta), flip_a, flip_b in itertools.product(factors, (0, 1), (0, 1)):
        a = operand((4, 3) if flip_a else (3, 4), np.uint8, g.input)
        b = operand((5, 4) if flip_b else (4, 5), np.int8, g.constant)
        c = operand(bias_dims, np.int32, g.constant)
        y = g.add("Gemm", a, b, c, alpha=alpha, beta=beta, transA=flip_a, transB=flip_b)
        if quantized:
            y = g.add("QuantizeLinear", y, np.float32(0.03), np.uint8(128))
        results.append(y)
    g.outputs = results
    check(g, steps=1)


def test_rank_six():
    g = Graph()
    x = g.add(
        "Reshape", g.input(np.arange(512, dtype="f4").reshape(1, 8, 8, 8)), [1, 2, 4, 2, 4, 8]
    )
    g.add("Transpose", x, perm=[0, 1, 3, 2, 4, 5])
    np.testing.assert_array_equal(on_npu(g.model(), g.feeds), on_cpu(g.model(), g.feeds))


@pytest.mark.parametrize("channels", [2, pytest.param(32, marks=pytest.mark.full)])
def test_large_instance_norm_in_half_precision(channels):
    rng, g = np.random.default_rng(0), Graph()
    x = (normal(rng, 1, channels, 768, 768) + 3).astype("f2")
    scale, shift = normal(rng, 2, channels).astype("f2")
    g.add("InstanceNormalization", g.input(x), scale, shift)
    check(g)


def test_symbolic_batch_is_planned_once_for_each_size():
    rng, g = np.random.default_rng(0), Graph()
    x = g.input(normal(rng, 1, 224, 224, 3), dims=[-1, 224, 224, 3], name="x")
    x = g.add("Transpose", x, perm=[0, 3, 1, 2])
    g.add("Conv", x, normal(rng, 4, 3, 3, 3), strides=[8, 8])
    with npu(g.model()) as session:
        for batch in (1, 3, 1, 3):
            feeds = {"x": normal(rng, batch, 224, 224, 3)}
            assert_agree(session.run(feeds), on_cpu(g.model(), feeds))
    assert (session.report["totals"]["plans"], session.report["totals"]["runs"]) == (2, 4)


def test_one_scale_with_an_axis_is_per_tensor():
    rng, g = np.random.default_rng(0), Graph()
    x = g.input(rng.integers(0, 256, (1, 3, 6, 6)).astype(np.uint8))
    x = g.add("DequantizeLinear", x, np.float32(0.02), np.uint8(128))
    w = rng.integers(-127, 128, (4, 3, 3, 3)).astype(np.int8)
    w = g.add("DequantizeLinear", w, np.float32([0.01]), np.int8([0]), axis=0)
    g.add("QuantizeLinear", g.add("Conv", x, w), np.float32(0.1), np.uint8(128))
    check(g, steps=1)


def test_empty_cache_and_empty_batch():
    rng, g = np.random.default_rng(0), Graph()
    past, new = (
        g.input(normal(rng, 2, 0, 4), name="past"),
        g.input(normal(rng, 2, 3, 4), name="new"),
    )
    keys = g.add("Concat", past, new, axis=1)
    g.outputs = [g.add("Softmax", g.add("MatMul", keys, normal(rng, 4, 5))), g.add("Relu", past)]
    model = g.model(symbolic=True)
    with npu(model) as session:
        for batch, length in [(2, 0), (2, 5), (0, 5)]:
            feeds = {"past": normal(rng, batch, length, 4), "new": normal(rng, batch, 3, 4)}
            assert_agree(session.run(feeds), on_cpu(model, feeds))


@pytest.mark.parametrize(
    ("op", "good", "bad"),
    [
        ("Gather", [-3, 2], [0, 3]),
        ("Gather", [-3, 2], [-4, 0]),
        ("Gather", [-3, 2], [0, 2**32]),
        ("GatherElements", [[-3, 2]], [[0, 3]]),
        ("GatherND", [[-1, -4]], [[0, 4]]),
    ],
)
def test_index_out_of_range_fails_only_its_run(op, good, bad):
    g = Graph()
    x = g.input(np.arange(12, dtype="f4").reshape(3, 4))
    g.add(op, x, g.input(good, name="indices"), name="lookup")
    with npu(g.model()) as session:
        with pytest.raises(Exception, match="lookup.*index"):
            session.run(g.feeds | {"indices": np.array(bad)})
        assert_agree(session.run(g.feeds), on_cpu(g.model(), g.feeds))
