"""Sessions of the provider: options, placement, caches, threads and dumps."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

from onnx_graphs import Graph, assert_agree, normal, npu, on_cpu, on_npu, provider_session

CACHED_SHAPES = 16


def layer():
    rng, g = np.random.default_rng(0), Graph()
    x = g.input(normal(rng, 2, 40), dims=["rows", 40], name="x")
    g.add("Relu", g.add("MatMul", x, normal(rng, 40, 40)))
    return g


def with_determinant():
    """The NPU lacks Det, which here is both between its nodes and beside them."""
    rng, g = np.random.default_rng(0), Graph()
    x = g.add("Tanh", g.input(normal(rng, 4, 4)))
    w = g.add("DequantizeLinear", rng.integers(-9, 9, (4, 4)).astype(np.int8), np.float32(0.1))
    g.add("MatMul", g.add("Mul", x, g.add("Det", x, name='the "volume"')), w)
    return g


def test_external_data():
    g, path = layer(), Path("a folder/model.onnx")
    expected = on_cpu(g.model(), g.feeds)
    path.parent.mkdir()
    onnx.save(g.model(), path, save_as_external_data=True, location="weights")
    assert path.stat().st_size < 1000
    assert_agree(on_npu(path, g.feeds), expected)


def test_shape_cache_drops_the_least_recently_used(capfd):
    def builds(*sizes):
        for rows in sizes:
            assert session.run({"x": np.ones((rows, 40), "f4")})[0].shape == (rows, 40)
        return capfd.readouterr().err.count("for new input shapes")

    with npu(layer().model(), log_level="debug") as session:
        assert builds(*range(1, CACHED_SHAPES + 1)) == CACHED_SHAPES
        assert builds(1) == 0
        assert builds(CACHED_SHAPES + 1) == 1
        assert builds(1, *range(3, CACHED_SHAPES + 2)) == 0
        assert builds(2) == 1


def test_shape_as_an_input():
    g = Graph()
    g.add("Reshape", g.input(np.arange(12, dtype="f4")), g.input([3, 4], name="shape"), name="fold")
    with npu(g.model()) as session:
        for shape in ([3, 4], [6, 2], [3, 4]):
            assert session.run(g.feeds | {"shape": np.array(shape)})[0].shape == tuple(shape)
        with pytest.raises(
            Exception, match=r"Reshape 'fold': \[12\] cannot be reshaped to \[5, 2\]"
        ):
            session.run(g.feeds | {"shape": np.array([5, 2])})


def test_concurrent_runs():
    rng, model = np.random.default_rng(1), layer().model()
    feeds = [{"x": normal(rng, rng.integers(1, CACHED_SHAPES + 5), 40)} for _ in range(100)]
    with npu(model) as session, ThreadPoolExecutor(6) as pool:
        results = list(pool.map(session.run, feeds))
    for result, feed in zip(results, feeds, strict=True):
        assert_agree(result, on_cpu(model, feed))


def test_declined_node_is_reported_and_the_rest_placed():
    g = with_determinant()
    with npu(g.model(), fallback=True) as session:
        assert_agree(session.run(g.feeds), on_cpu(g.model(), g.feeds))
    assert list(session.declined()) == ['the "volume"']
    assert (session.report["totals"]["placed"], session.report["totals"]["runs"]) == (4, 2)


def test_any_mix_of_placed_and_declined_nodes():
    for seed in range(5):
        rng, g = np.random.default_rng(seed), Graph()
        values = [g.input(normal(rng, 3, 3)), g.add("Neg", normal(rng, 3, 3))]
        for _ in range(25):
            x, y = (values[i] for i in rng.integers(len(values), size=2))
            y = g.add("Det", y) if rng.random() < 0.3 else y
            values.append(g.add("Tanh", g.add("Add", x, y)))
        g.outputs = values[1:]
        with npu(g.model(), fallback=True) as session:
            assert_agree(session.run(g.feeds), on_cpu(g.model(), g.feeds))
        assert session.declined()


def test_reasons_say_what_would_help():
    g = Graph()
    x = g.add("Relu", g.input(np.float32([[1, 0], [2, 3]])))
    count = g.add("Cast", g.add("ReduceMax", x, [0, 1], keepdims=0), to=TensorProto.INT64)
    g.outputs = [
        g.add("Cast", x, to=TensorProto.DOUBLE, name="wide"),
        g.add("Neg", g.add("NonZero", x, name="sparse")),
        g.add("Range", np.int64(0), count, np.int64(1), name="counted"),
    ]
    with npu(g.model(), fallback=True) as session:
        assert_agree(session.run(g.feeds), on_cpu(g.model(), g.feeds))
    reasons = session.declined()
    assert reasons.keys() == {"wide", "sparse", "counted"}
    assert "use float32" in reasons["wide"]
    assert "use TopK" in reasons["sparse"]
    assert "computed from the data" in reasons["counted"]


def test_branches_run_on_the_npu():
    rng, g = np.random.default_rng(0), Graph()
    x, w = g.input(normal(rng, 40, 40)), g.constant(normal(rng, 40, 40))
    branches = {
        name: helper.make_graph(
            [helper.make_node(op, [x, w], [name])],
            *(name, [], [helper.make_tensor_value_info(name, TensorProto.FLOAT, None)]),
        )
        for name, op in [("then_branch", "MatMul"), ("else_branch", "Add")]
    }
    g.nodes.append(helper.make_node("If", [g.input(True, name="if")], ["y"], "choice", **branches))
    g.add("Sub", "y", w)
    with npu(g.model(), fallback=True) as session:
        for feeds in (g.feeds, g.feeds | {"if": np.array(False)}):
            assert_agree(session.run(feeds), on_cpu(g.model(), feeds))
    assert list(session.declined()) == ["choice"]


@pytest.mark.parametrize("alone", [False, True])
def test_functions_of_the_model_are_inlined_and_not_declined(alone):
    g = Graph()
    x = g.input(np.float32([1, -2]))
    g.add("Twice", x if alone else g.add("Relu", x), domain="local")
    model = g.model()
    body = [helper.make_node("Add", ["x", "x"], ["y"])]
    model.functions.append(
        helper.make_function("local", "Twice", "x", "y", body, model.opset_import)
    )
    model.opset_import.append(helper.make_opsetid("local", 1))
    with npu(model, strict=True) as session:
        assert_agree(session.run(g.feeds), on_cpu(model, g.feeds))


def test_op_that_onnx_runtime_expands_after_placement():
    g = Graph()
    g.add("Neg", g.add("Bernoulli", g.add("Relu", g.input(np.float32([1, -2])))))
    with npu(g.model(), fallback=True) as session:
        assert sorted(session.run(g.feeds)[0]) == [-1, 0]


def test_long_graph_is_one_call():
    g = Graph()
    x = g.input(np.zeros(3, np.int32))
    one = g.constant(1, np.int32)
    for _ in range(10_000):
        x = g.add("Add", x, one)
    assert on_npu(g.model(), g.feeds)[0].tolist() == [10_000] * 3


def test_strict_names_the_node():
    with pytest.raises(
        Exception, match="""strict is set, and Det 'the "volume"' .* lacks this op"""
    ):
        provider_session(with_determinant().model(), fallback=True, strict="True")


def test_provider_options_win_over_variables(monkeypatch):
    monkeypatch.setenv("HEXLIFT_STRICT", "true")
    monkeypatch.setenv("HEXLIFT_SOC", "SM8650")
    g = with_determinant()
    with npu(g.model(), fallback=True, strict="false") as session:
        session.run(g.feeds)
    assert session.report["soc"] == "SM8650"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"rout": "hvx"}, "'rout'.*route"),
        ({"route": "gpu"}, "'gpu'.*hvx"),
        ({"soc": "SM0000"}, "SM0000"),
        ({"dump_dir": "file/tensors"}, "file/tensors: Not a directory; set the option dump_dir"),
        ({"cache_dir": "file/cache"}, "file/cache"),
    ],
)
def test_session_that_cannot_start_does_not_fall_back(settings, message):
    Path("file").touch()
    with pytest.raises(Exception, match=f"hexlift: .*{message}"):
        provider_session(layer().model(), fallback=True, **settings)


def test_dump_has_every_tensor_under_a_safe_name():
    g, x = Graph(), np.float32([[1, -2, 3]])
    first = g.add("Neg", g.input(x), name="../a/b")
    second = g.add("Relu", first, name="../a:b")
    g.add("ArgMax", g.add("ReduceSum", second, [0], keepdims=0, name="é" * 300), keepdims=0)
    with npu(g.model(), dump_dir="new/folder") as session:
        session.run(g.feeds)
    files = sorted(Path("new/folder").iterdir())
    assert [file.name.split("_", 1)[1] for file in files[:2]] == [".._a_b_0.npy"] * 2
    expected = [-x, np.maximum(-x, 0), np.float32([0, 2, 0]), np.array(1)]
    assert_agree(list(map(np.load, files)), expected)


def test_dump_of_a_quantized_model_keeps_its_kernels():
    rng, g = np.random.default_rng(0), Graph()
    step = np.float32(0.05), np.uint8(128)

    def rounded(x):
        return g.add("DequantizeLinear", g.add("QuantizeLinear", x, *step), *step)

    w = rng.integers(-99, 99, (8, 4, 3, 3)).astype(np.int8)
    w = g.add("DequantizeLinear", w, np.float32(0.003))
    rounded(g.add("Conv", rounded(g.input(normal(rng, 1, 4, 6, 6), name="x")), w, name="conv"))
    kernels = []
    for settings in ({}, {"dump_dir": "dump"}):
        with npu(g.model(), **settings) as session:
            [y] = session.run(g.feeds)
        kernels += [node["kernel"] for node in session.report["nodes"] if node["name"] == "conv"]
    assert kernels[0] == kernels[1]
    files = sorted(Path("dump").iterdir())
    assert [file.name.split("_", 1)[1] for file in files[:-1]] == ["x.npy", "conv_0.npy"]
    np.testing.assert_allclose(np.load(files[0]), g.feeds["x"], atol=0.0251)
    np.testing.assert_allclose(np.load(files[1]), y, rtol=1e-6)


@pytest.mark.parametrize(
    ("fine", "dtype", "warns"), [(1, "u1", True), (99, "u1", False), (1, "u2", False)]
)
def test_clashing_concat_is_named(fine, dtype, warns, capfd):
    g = Graph()
    parts = [
        g.add("DequantizeLinear", g.input(np.uint8([9]), name=name), np.float32(top / 255))
        for name, top in [("boxes", 675), ("scores", fine)]
    ]
    joined = g.add("Concat", *parts, axis=0, name="head")
    g.add("QuantizeLinear", joined, np.float32(675 / np.iinfo(dtype).max), np.zeros((), dtype))
    on_npu(g.model(), g.feeds)
    warning = "Concat 'head': the scales of its 8-bit inputs clash: 'boxes' has"
    assert (warning in capfd.readouterr().err) == warns


def test_clipped_bias_is_named(capfd):
    g = Graph()
    x = g.add("DequantizeLinear", g.input(np.ones((1, 1, 2, 2), np.uint8)), np.float32(0.5))
    w = g.add("DequantizeLinear", np.ones((3, 1, 1, 1), np.int8), np.float32(7.8e-10))
    bias = g.add("DequantizeLinear", np.int32([2**31 - 1, -(2**31), 7]), np.float32(3.9e-10))
    g.add("Conv", x, w, bias, name="faint")
    assert_agree(on_npu(g.model(), g.feeds), on_cpu(g.model(), g.feeds))
    assert "Conv 'faint': 2 of the 3 numbers of its bias" in capfd.readouterr().err


@pytest.mark.parametrize(("width", "warns"), [(5, True), (6, False)])
def test_resize_that_differs_from_the_cpu_is_named(width, warns, capfd):
    g = Graph()
    how = {"mode": "linear", "coordinate_transformation_mode": "align_corners"}
    g.add(
        "Resize",
        g.input(np.arange(width, dtype="f4")[None]),
        None,
        np.float32([1, 0.5]),
        name="half",
        **how,
    )
    same = np.allclose(on_npu(g.model(), g.feeds), on_cpu(g.model(), g.feeds), atol=1e-2)
    assert ("Resize 'half': a scale of 0.5" in capfd.readouterr().err, same) == (warns, not warns)
