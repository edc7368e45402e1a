"""`compile --plain-onnx`: ordinary ONNX, which the CPU and Qualcomm's provider run as it is."""

from pathlib import Path

import numpy as np
import onnx
import pytest

import photos
from onnx_graphs import Graph, normal, on_cpu
from programs import HEXLIFT, MODELS, PHOTOS, SANITIZED, run
from qnn import run_peer


def compile_plain(model, *flags, program=HEXLIFT, status=0):
    if not isinstance(model, Path):
        onnx.save(model, "model.onnx")
        model = "model.onnx"
    return run(program, "compile", model, "-o", "plain.onnx", "--plain-onnx", *flags, status=status)


def load_plain():
    model = onnx.load("plain.onnx")
    onnx.checker.check_model(model, full_check=True)
    assert model.ir_version == 11
    assert {node.domain for node in model.graph.node} == {""}
    return model


def sqnr(got, want):
    return 10 * np.log10(want.var() / np.mean((got - want) ** 2))


def network(rng):
    """Qualcomm's provider refuses its Gemm, for the alpha."""
    g = Graph()
    x = g.input(normal(rng, 1, 3, 12, 12), name="picture")
    x = g.add("Relu", g.add("Conv", x, normal(rng, 8, 3, 3, 3), normal(rng, 8), pads=[1] * 4))
    x = g.add("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2])
    x = g.add("Resize", x, None, np.float32([1, 1, 2, 2]), mode="linear")
    x = g.add("Conv", x, normal(rng, 4, 8, 3, 3) / 8, strides=[2, 2])
    g.add("Gemm", g.add("Flatten", x), normal(rng, 100, 10) / 10, normal(rng, 10), alpha=0.5)
    return g


@pytest.mark.parametrize(("precision", "least"), [(None, 50), ("a8w8", 22), ("a16w8", 32)])
def test_qualcomms_provider_takes_what_it_refused(precision, least):
    rng = np.random.default_rng(0)
    g = network(rng)
    (want,) = on_cpu(g.model(), g.feeds)
    Path("samples").mkdir()
    for i in range(24):
        np.save(f"samples/{i}.npy", normal(rng, 1, 3, 12, 12) if i else g.feeds["picture"])
    compile_plain(
        g.model(), *(("--precision", precision, "--calibrate", "samples") * bool(precision))
    )
    plain = load_plain()
    ops = [node.op_type for node in plain.graph.node]
    assert ("QuantizeLinear" in ops) == bool(precision)
    assert [port.name for port in (*plain.graph.input, *plain.graph.output)] == [
        "picture",
        *g.outputs,
    ]
    assert sqnr(on_cpu(plain, g.feeds)[0], want) > least
    assert precision or run_peer(g.model(), None).outcome == "refused"
    theirs = run_peer(plain, g.feeds)
    assert theirs.outcome == "ran" and sqnr(theirs.outputs[0], want) > least


def test_ports_keep_their_names_types_and_shapes():
    g = Graph()
    ids = g.input(np.int64([[2, -1], [0, 1]]), name="ids")
    factor = g.input(np.float16(2), name="t1")
    codes = g.input(np.int8([-128, -3, 127]), name="codes")
    g.input(np.float32([1]), name="unused")
    rows = g.add("Mul", g.add("Gather", np.arange(6, dtype=np.float16).reshape(3, 2), ids), factor)
    floats = g.add("Relu", g.add("DequantizeLinear", codes, np.float32(0.5), np.int8(-4)))
    g.outputs = [
        g.add("Greater", rows, np.float16(3)),
        g.add("ReduceSum", rows, keepdims=0),
        g.add("ArgMax", rows, axis=1),
        g.add("QuantizeLinear", floats, np.float32(1), np.int8(-100)),
    ]
    compile_plain(g.model(), program=SANITIZED / "bin/hexlift")
    for got, want in zip(on_cpu(load_plain(), g.feeds), on_cpu(g.model(), g.feeds), strict=True):
        np.testing.assert_array_equal(got, want, strict=True)


def test_a_node_that_qnn_declines_is_named_and_nothing_is_written():
    g = Graph()
    g.add("MatMulInteger", g.input(np.ones((2, 4), np.uint8)), np.ones((4, 3), np.uint8), name="p")
    assert "MatMulInteger 'p': QNN rounds" in compile_plain(g.model(), status=1).stderr
    message = compile_plain(network(np.random.default_rng(0)).model(), "--soc", "SM7675", status=1)
    assert "no FP16" in message.stderr and not Path("plain.onnx").exists()


@pytest.mark.full
def test_resnet18():
    compile_plain(MODELS / "resnet18.onnx", "--calibrate", PHOTOS / "calibration")
    plain = load_plain()
    assert Path("plain.onnx").stat().st_size < 12.5e6
    assert [node.op_type for node in plain.graph.node].count("Transpose") <= 2  # Of 42.
    feeds = [{plain.graph.input[0].name: x} for x in photos.load_all(PHOTOS / "test", 224, 20)]
    want = np.array([on_cpu(MODELS / "resnet18.onnx", feed)[0] for feed in feeds])
    assert sqnr(np.array([on_cpu(plain, feed)[0] for feed in feeds]), want) > 19
    assert run_peer(plain, feeds[0]).outputs[0].argmax() == want[0].argmax()
