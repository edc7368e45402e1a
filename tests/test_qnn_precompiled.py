"""EPContext models that Qualcomm's provider compiled, run as they are by ours."""

import json
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from programs import HEXLIFT, run
from qnn import our_session, run_on_qnn, run_ours, run_peer

CONTEXT = "com.microsoft.EPContext"
COMPATIBILITY = "ep_compatibility_info.QNNExecutionProvider"
WITH_CPU = {"session.disable_cpu_ep_fallback": "0"}

RANDOM = np.random.default_rng(0)
X = {"x": RANDOM.normal(size=(2, 8)).astype(np.float32)}
WEIGHTS = {
    "w": RANDOM.normal(size=(8, 8)).astype(np.float32) / 4,
    "v": RANDOM.integers(-127, 128, (8, 8), np.int8),
}

PLAIN = "g (float[2, 8] x) => (float[2, 8] y) { y = MatMul(x, w) }"
# Qualcomm's provider lacks Sinh, so there are two graphs in one context.
SPLIT = """g (float[2, 8] x, int64[2] i) => (float[2, 8] y, int64[2] best, bool[2, 8] above) {
    a = MatMul(x, w)
    b = Sinh(a)
    c = Gather(b, i)
    y = MatMul(c, w)
    best = ArgMax<axis = 1, keepdims = 0>(y)
    above = Greater(y, c)
}"""
QUANTIZED = """g (float[2, 8] x) => (float[2, 8] y)
    <float s = {0.0002}, uint16 z = {32768}, float vs = {0.004}, int8 vz = {0}> {
    xq = QuantizeLinear(x, s, z)
    xd = DequantizeLinear(xq, s, z)
    vd = DequantizeLinear(v, vs, vz)
    p = MatMul(xd, vd)
    pq = QuantizeLinear(p, s, z)
    y = DequantizeLinear(pq, s, z)
}"""


class Compiled:
    """A model compiled by Qualcomm's provider, and the outputs that it gave."""

    def __init__(self, folder, text, feeds, embed, **options):
        model = onnx.parser.parse_model('<ir_version: 10, opset_import: ["": 21]> ' + text)
        used = {name for node in model.graph.node for name in node.input}
        model.graph.initializer.extend(
            numpy_helper.from_array(data, name) for name, data in WEIGHTS.items() if name in used
        )
        self.path, self.feeds = folder / "model.onnx", feeds
        config = {"ep.context_enable": "1", "ep.context_file_path": str(self.path)}
        config |= {"ep.context_embed_mode": str(int(embed))} | WITH_CPU
        result = run_peer(model, feeds, config, **options)
        assert result.outcome == "ran", result.message
        self.outputs = result.outputs

    def edited(self, compatibility=None, **attributes):
        """A copy of the model, with attributes of its first context node replaced."""
        model = onnx.load(self.path)
        node = next(node for node in model.graph.node if node.op_type == "EPContext")
        kept = [a for a in node.attribute if a.name not in attributes]
        del node.attribute[:]
        node.attribute.extend(kept + [helper.make_attribute(*a) for a in attributes.items()])
        if compatibility is not None:
            helper.set_model_props(model, {COMPATIBILITY: compatibility})
        return model

    def check(self, outputs):
        for ours, theirs in zip(outputs, self.outputs, strict=True):
            np.testing.assert_array_equal(ours, theirs, strict=True)


@pytest.fixture(scope="module")
def embedded(tmp_path_factory):
    return Compiled(tmp_path_factory.mktemp("embedded"), PLAIN, X, embed=True)


@pytest.fixture(scope="module")
def beside(tmp_path_factory):
    return Compiled(tmp_path_factory.mktemp("beside"), PLAIN, X, embed=False)


def fails(model, words, config=(), **options):
    with pytest.raises(Exception, match=f"hexlift: {CONTEXT} '.*': .*" + words):
        our_session(model, config, **options)


def routes(report):
    return sorted((node["op"], node["route"]) for node in report["nodes"])


def test_an_embedded_context_runs_from_a_file_or_from_bytes(embedded):
    np.testing.assert_allclose(embedded.outputs[0], X["x"] @ WEIGHTS["w"], atol=1e-2)
    for model in embedded.path, embedded.edited(source="qnn"), embedded.edited(source="QNN"):
        outputs, report = run_on_qnn(model, X)
        embedded.check(outputs)
        assert routes(report) == [(CONTEXT, "qnn")]
        assert report["totals"]["qnn_compiles"] == 0 < report["totals"]["qnn_context_bytes"]
    embedded.check(run_on_qnn(embedded.path, X, route="auto", strict=True)[0])


def test_another_providers_context_is_not_taken(embedded):
    with pytest.raises(Exception, match="OpenVINO|EPContext") as failure:
        our_session(embedded.edited(source="OpenVINOExecutionProvider"), WITH_CPU)
    assert "hexlift:" not in str(failure.value)


def test_a_context_beside_the_model(beside):
    shutil.copytree(beside.path.parent, "a folder")
    beside.check(run_on_qnn(Path("a folder/model.onnx"), X)[0])
    fails(beside.edited(), "loaded from bytes.*ep.context_file_path")
    config = {"ep.context_file_path": "a folder/model.onnx"}
    beside.check(run_on_qnn(beside.edited(), X, config=config)[0])
    Path("a folder/model_qnn.bin").unlink()
    fails(Path("a folder/model.onnx"), "model_qnn.bin: No such file.*beside the model")


def test_a_model_whose_files_are_links_into_one_store(beside):
    for name in "model.onnx", "model_qnn.bin":
        Path(name).symlink_to(beside.path.parent / name)
    beside.check(run_on_qnn(Path("model.onnx"), X)[0])


@pytest.mark.parametrize("name", ["../inner.bin", "a/../../inner.bin", "{}/inner.bin", "link.bin"])
def test_a_context_outside_the_models_folder_is_refused(beside, name, tmp_path):
    shutil.copy(beside.path.parent / "model_qnn.bin", "inner.bin")
    Path("inner/a").mkdir(parents=True)
    Path("inner/link.bin").symlink_to("../inner.bin")
    onnx.save(beside.edited(ep_cache_context=name.format(tmp_path)), "inner/model.onnx")
    fails(Path("inner/model.onnx"), "outside the model's folder")


@pytest.mark.parametrize("embed", [True, False])
def test_nodes_that_share_a_context_with_another_between_them(tmp_path, embed):
    split = Compiled(tmp_path, SPLIT, X | {"i": np.array([1, 0])}, embed)
    outputs, report = run_ours(split.path, split.feeds)
    assert routes(report) == [("Sinh", "qnn"), (CONTEXT, "qnn"), (CONTEXT, "qnn")]
    assert (report["totals"]["qnn_compiles"], report["totals"]["qnn_runs"]) == (1, 3)
    # Their Sinh ran on the CPU, in float32.
    np.testing.assert_allclose(outputs[0], split.outputs[0], atol=1e-2)
    for ours, theirs in zip(outputs[1:], split.outputs[1:], strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)
    fails(split.edited(main_context=0), "no other node's context has a graph of this name")
    shared, _ = run_ours(split.path, split.feeds, weight_sharing=True)
    assert all(np.array_equal(a, b) for a, b in zip(shared, outputs, strict=True))


def test_a_node_finds_its_graph_past_another_main_node(tmp_path, embedded):
    """That one's only graph has ports of the same sizes, so QNN would gladly run it."""
    text = "g (float[2, 8] u) => (float[2, 8] z) { a = Relu(u)  x = Sinh(a)  z = Neg(x) }"
    model = Compiled(tmp_path, text, {"u": X["x"]}, embed=True).edited()
    first, _, last = model.graph.node
    last.input[0] = "y"
    middle = embedded.edited()
    middle.graph.node[0].input[0] = first.output[0]
    model.graph.node[1].CopyFrom(middle.graph.node[0])
    model.graph.value_info.extend(middle.graph.output)
    (z,), report = run_ours(model, {"u": X["x"]})
    assert routes(report) == [(CONTEXT, "qnn")] * 3
    np.testing.assert_allclose(z, -(np.maximum(X["x"], 0) @ WEIGHTS["w"]), atol=1e-2)


def test_ports_of_one_size_keep_their_places(tmp_path):
    text = """g (float[2, 8] c, float[2, 8] a, float[2, 8] b)
        => (float[2, 8] r, float[2, 8] p, float[2, 8] q) {
        q = Sub(b, a)  r = Div(q, c)  p = Sub(r, b)
    }"""
    feeds = {name: X["x"] + 5 * (i + 1) for i, name in enumerate("abc")}
    ports = Compiled(tmp_path, text, feeds, embed=True)
    ports.check(run_on_qnn(ports.path, feeds)[0])


def test_threads_share_a_session(embedded):
    session = our_session(embedded.path)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda i: session.run(None, {"x": X["x"] * 2**i})[0], range(8)))
    for i, y in enumerate(results):
        np.testing.assert_array_equal(y, embedded.outputs[0] * 2**i)


def test_the_simulator_lacks_contexts_for_several_chips(tmp_path):
    several = Compiled(tmp_path, PLAIN, None, True, soc_model="57,69", htp_arch="75,79")
    fails(several.path, "it is for several chips")


@pytest.mark.parametrize(
    ("theirs", "soc"),
    [
        ({}, ""),
        ({"soc_model": 0, "htp_arch": 0}, ""),
        ({"soc_model": 68, "htp_arch": 73}, "SM8635"),
    ],
    ids=["same chip", "no chip", "no FP16"],
)
def test_quantisation_outside_the_context(tmp_path, theirs, soc):
    options = {"offload_graph_io_quantization": 1, "enable_htp_fp16_precision": 0} | theirs
    quantized = Compiled(tmp_path, QUANTIZED, X, True, **options)
    ops = sorted(node.op_type for node in onnx.load(quantized.path).graph.node)
    assert ops == ["DequantizeLinear", "EPContext", "QuantizeLinear"]
    outputs, report = run_ours(quantized.path, X, strict=True, soc=soc)
    assert (CONTEXT, "qnn") in routes(report) and report["totals"]["declined"] == 0
    quantized.check(outputs)


def test_the_simulator_has_one_vtcm_size_at_a_time(tmp_path):
    split = Compiled(tmp_path, SPLIT, X | {"i": np.array([1, 0])}, True, vtcm_mb=4)
    for options, route in ({}, "hvx"), ({"vtcm_mb": 4}, "qnn"):
        outputs, report = run_ours(split.path, split.feeds, **options)
        assert routes(report) == [("Sinh", route), (CONTEXT, "qnn"), (CONTEXT, "qnn")]
        np.testing.assert_allclose(outputs[0], split.outputs[0], atol=1e-2)
    # With no HVX to turn to, the fault shows. That depends on what the process has loaded before,
    # so it takes a fresh one, in which our own graph comes from the cache.
    for name, data in split.feeds.items():
        np.save(f"{name}.npy", data)
    inputs = [f"{name}={name}.npy" for name in split.feeds]
    command = HEXLIFT, "run", split.path, *inputs, "--route", "qnn", "--fallback", "cpu"
    run(*command, status=(0, 1))
    message = run(*command, status=1).stderr
    assert "error 1100" in message and "one soc and vtcm_mb" in message


def test_only_qnn_can_run_it(embedded):
    fails(embedded.path, "the route is hvx; set route to qnn", route="hvx")
    with pytest.raises(Exception, match="only QNN can run.*nowhere"):
        our_session(embedded.path, route="auto", qnn_dir="nowhere")


def test_a_later_qnn_is_named(embedded):
    fails(embedded.edited(ep_sdk_version="v2.100.0.27"), "by QNN 2.100, and this is QNN 2.51")
    for version in "v2.51.9", "v2.9.0", "", "unknown":
        embedded.check(run_on_qnn(embedded.edited(ep_sdk_version=version), X)[0])


@pytest.mark.parametrize(
    ("compatibility", "soc", "words"),
    [
        (None, "v73", "Hexagon v79, and SM8550 is v73.*set soc to v79"),
        ("v2:6:2.51.0:5.51.0:0:57:0:0", "v73", "Hexagon v75, and SM8550 is v73"),
        ("v2:6:2.51.0:5.51.0:0,0:57,69:0,0:0", "v73", "Hexagon v75, v79, and"),
        ("6:2.42.0:5.42.0:3.3.4:69:0", "v79", "Hexagon v69, and SM8750 is v79"),
        ("v2:6:2.51.0:5.51.0:68:0:8:0", "QCS6490", "8 MiB of VTCM, and QCS6490 has 2"),
    ],
)
def test_another_chip_is_named(embedded, compatibility, soc, words):
    fails(embedded.edited(compatibility), words, soc=soc)


def test_a_later_chip_runs_it_with_a_warning(embedded, capfd):
    embedded.check(run_on_qnn(embedded.path, X, soc="v81")[0])
    assert "compiled for Hexagon v79, and SM8850 is v81" in capfd.readouterr().err


@pytest.mark.parametrize("compatibility", ["", "v9:1:2:3:99", "v2:::::,,,:", ":" * 9, "v2:6"])
def test_needs_that_cannot_be_read_are_left_to_qnn(embedded, compatibility):
    embedded.check(run_on_qnn(embedded.edited(compatibility), X)[0])


def run_command(model, status):
    np.save("x.npy", X["x"])
    flags = "--route", "qnn", "--json", "--output", "out"
    return run(HEXLIFT, "run", *flags, model, "x.npy", status=status)


@pytest.mark.parametrize("damage", ["empty", "text", "head", "half", "last byte"])
def test_a_damaged_context_is_an_error(beside, damage):
    data = (beside.path.parent / "model_qnn.bin").read_bytes()
    kept = {"empty": 0, "head": 100, "half": len(data) // 2, "last byte": -1}
    shutil.copy(beside.path, "model.onnx")
    Path("model_qnn.bin").write_bytes(data[: kept[damage]] if damage in kept else b"version 1\n")
    assert re.search(f"{CONTEXT} .*compile the model again", run_command("model.onnx", 1).stderr)


@pytest.mark.parametrize("port", ["input", "output"])
@pytest.mark.parametrize("size", [1, 3, "N"])
def test_a_port_of_another_size_than_the_contexts_is_an_error(embedded, port, size):
    model = embedded.edited()
    (value,) = getattr(model.graph, port)
    value.CopyFrom(helper.make_tensor_value_info(value.name, onnx.TensorProto.FLOAT, [size, 8]))
    x = np.zeros((size if port == "input" and size != "N" else 2, 8), np.float32)
    with pytest.raises(Exception, match="hexlift: .*; declare the"):
        our_session(model).run(None, {"x": x})


def test_the_commands(beside):
    report = json.loads(run_command(beside.path, 0).stdout)["report"]
    assert (routes(report), report["totals"]["qnn_runs"]) == ([(CONTEXT, "qnn")], 1)
    beside.check([np.load("out/y.npy")])
    explained = run(HEXLIFT, "explain", "--route", "qnn", "--json", beside.path).stdout
    assert routes(json.loads(explained)) == [(CONTEXT, "qnn")]
    refused = run(HEXLIFT, "explain", "--route", "qnn", "--soc", "v75", beside.path, status=1)
    assert "compiled for Hexagon v79, and SM8650 is v75" in refused.stderr
