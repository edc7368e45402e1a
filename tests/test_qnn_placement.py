"""Where the nodes go that QNN declines, and what the user is told."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest

from onnx_graphs import Graph, normal, on_cpu
from programs import HEXLIFT, run
from qnn import our_session, run_on_qnn, run_ours

WITH_CPU = {"session.disable_cpu_ep_fallback": "0"}


def mixed():
    """QNN has no exact product of integers, and takes the nodes on either side of it."""
    rng = np.random.default_rng(0)
    g = Graph()
    x = g.add("Abs", g.input(rng.integers(-200, 200, (4, 32)).astype(np.float32)), name="before")
    x = g.add("Cast", x, to=onnx.TensorProto.UINT8, name="bytes")
    y = g.add("MatMulInteger", x, rng.integers(0, 4, (32, 8)).astype(np.uint8), name="product")
    g.add("Neg", y, name="after")
    return g


def floats():
    rng = np.random.default_rng(1)
    g = Graph()
    g.add("Relu", g.add("MatMul", g.input(normal(rng, 4, 32)), normal(rng, 32, 8)))
    return g


def routes(report):
    return {node["name"]: node["route"] for node in report["nodes"]}


def named(report, name):
    return next(node for node in report["nodes"] if node["name"] == name)


def test_what_qnn_declines_runs_on_hvx(capfd):
    g = mixed()
    (got,), report = run_ours(g.model(), g.feeds, strict=True)
    np.testing.assert_array_equal(got, on_cpu(g.model(), g.feeds)[0])
    assert routes(report) == {"before": "qnn", "bytes": "qnn", "product": "hvx", "after": "qnn"}
    product, totals = named(report, "product"), report["totals"]
    assert "must be exact" in product["reason"] and product["packets"] > 0
    assert "packets" not in named(report, "after")
    assert (totals["declined"], totals["qnn_runs"], totals["qnn_macs"]) == (0, 2, 0)
    assert totals["macs"] == 4 * 32 * 8
    assert "QNN leaves a node to HVX" in capfd.readouterr().err


@pytest.mark.parametrize("scales", [(), (8,)])
def test_the_sums_of_a_dynamically_quantised_layer_are_scaled_on_hvx(scales):
    rng = np.random.default_rng(2)
    g = Graph()
    x, scale, zero = g.add("DynamicQuantizeLinear", g.input(normal(rng, 4, 256) / 100), outputs=3)
    sums = g.add("MatMulInteger", x, rng.integers(-127, 127, (256, 8)).astype(np.int8), zero)
    assert np.abs(on_cpu(g.model(), g.feeds)[0]).max() > 65504
    scale = g.add("Mul", scale, np.full(scales, 1e-3, np.float32))
    y = g.add("Mul", g.add("Cast", sums, to=onnx.TensorProto.FLOAT), scale)
    g.add("Neg", y, name="after")
    (got,), report = run_ours(g.model(), g.feeds)
    np.testing.assert_allclose(got, on_cpu(g.model(), g.feeds)[0], rtol=1e-3, atol=1e-6)
    assert [name for name, route in routes(report).items() if route == "qnn"] == ["after"]
    assert report["totals"]["qnn_runs"] == 1


@pytest.mark.parametrize(
    ("op", "x", "constant"),
    [
        ("Div", [1000, 60000], [1e9]),
        ("Mul", [30000, 60000], [1e-8]),
        ("Mul", [1e-6, 2e-6], [1e9]),
        ("MatMul", np.full((1, 128), 1 / 64), np.eye(128, 64) * 2.0**18),
    ],
)
def test_a_constant_that_fp16_cannot_hold_is_left_to_hvx(op, x, constant):
    g = Graph()
    g.add(op, g.input(np.float32(x)), np.float32(constant), name="culprit")
    (got,), report = run_ours(g.model(), g.feeds)
    np.testing.assert_allclose(got, on_cpu(g.model(), g.feeds)[0], rtol=1e-3)
    assert "FP16, which cannot hold" in named(report, "culprit")["reason"]


def test_fallback_to_the_cpu_starts_no_hvx():
    g = mixed()
    (got,), report = run_ours(g.model(), g.feeds, WITH_CPU, fallback="cpu")
    np.testing.assert_array_equal(got, on_cpu(g.model(), g.feeds)[0])
    assert routes(report) == {"before": "qnn", "bytes": "qnn", "product": "cpu", "after": "qnn"}
    assert "must be exact" in named(report, "product")["reason"]
    assert report["totals"]["qnn_runs"] == 2 and "rpc_calls" not in report["totals"]
    with pytest.raises(Exception, match=r"strict is set, and MatMulInteger 'product'"):
        our_session(g.model(), WITH_CPU, fallback="cpu", strict=True)


@pytest.mark.parametrize(("fallback", "route"), [("hvx", "hvx"), ("cpu", "cpu")])
def test_explain_foretells_it(fallback, route):
    onnx.save(mixed().model(), "m.onnx")
    command = (HEXLIFT, "explain", "m.onnx", "--route", "qnn", "--fallback", fallback)
    found = json.loads(run(*command, "--json").stdout)
    assert routes(found) == {"before": "qnn", "bytes": "qnn", "product": route, "after": "qnn"}
    assert "MatMulInteger 'product': QNN rounds" in run(*command).stdout


def test_auto_chooses_qnn_where_it_loads():
    g = floats()
    _, report = run_on_qnn(g.model(), g.feeds, route="auto")
    assert report["route"] == "qnn" and report["emulated"] and "route_reason" not in report
    assert report["totals"]["qnn_macs"] == 4 * 32 * 8


@pytest.mark.parametrize("fallback", ["hvx", "cpu"])
def test_floats_on_a_chip_without_fp16_are_an_error(fallback):
    with pytest.raises(Exception, match=r"no FP16.*route to hvx"):
        our_session(floats().model(), soc="SM7675", fallback=fallback)


def test_under_auto_they_run_on_hvx(capfd):
    g = floats()
    (got,), report = run_ours(g.model(), g.feeds, route="auto", soc="SM7675")
    np.testing.assert_allclose(got, on_cpu(g.model(), g.feeds)[0], atol=1e-2)
    assert set(routes(report).values()) == {"hvx"} and report["totals"]["packets"] > 0
    assert all("FP16" in node["reason"] for node in report["nodes"])
    assert "FP16" in capfd.readouterr().err


def test_op_by_op_is_only_for_ggml(capfd):
    g = floats()
    run_on_qnn(g.model(), g.feeds, qnn_graph="op")
    assert "qnn_graph has no effect on an ONNX model" in capfd.readouterr().err


def test_an_input_beyond_fp16_is_clamped_with_a_warning(capfd):
    g = Graph()
    g.add("Sigmoid", g.input(np.float32([-3e38, 0, 1e6])))
    (got,), _ = run_on_qnn(g.model(), g.feeds)
    np.testing.assert_allclose(got, [0, 0.5, 1], atol=1e-3)
    assert "an input is too large, and was clamped" in capfd.readouterr().err


@pytest.mark.parametrize("index", [5, -6, 10**6])
def test_an_index_out_of_range_fails_only_that_run(index):
    g = Graph()
    table = np.arange(10, dtype=np.float32).reshape(5, 2)
    g.add("Gather", table, g.input(np.int64([1, -1])), name="lookup")
    session = our_session(g.model(), report="report.json")
    with pytest.raises(Exception, match="Gather 'lookup': an index is out of range"):
        session.run(None, {"input0": np.int64([0, index])})
    np.testing.assert_array_equal(session.run(None, g.feeds)[0], table[[1, 4]])
    del session
    assert routes(json.loads(Path("report.json").read_text())) == {"lookup": "qnn"}
