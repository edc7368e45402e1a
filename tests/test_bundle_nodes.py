"""The provider's own EPContext nodes, which hold bundles."""

import os
import shutil
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper

from bundles import Bundle
from onnx_graphs import Graph, assert_agree, normal, on_cpu, on_npu
from programs import HEXLIFT, SANITIZED, provider_device, run
from qnn import our_session, run_ours
from test_bundles import network

CLI = SANITIZED / "bin/hexlift"
WITH_CPU = {"session.disable_cpu_ep_fallback": "0"}


def saving(path="saved.onnx", embed=1):
    return {
        "ep.context_enable": "1",
        "ep.context_file_path": path,
        "ep.context_embed_mode": str(embed),
    }


def attribute(node, name):
    return next(a for a in node.attribute if a.name == name)


def run_on_hvx(model, feeds, config=()):
    outputs, report = run_ours(model, feeds, config, route="hvx")
    assert report["route"] == "hvx" and report["totals"]["packets"] > 0
    return outputs, report


@pytest.mark.parametrize("embed", [0, 1])
def test_a_saved_model_gives_the_same_bits_from_any_folder(embed):
    g = network()
    os.mkdir("out")
    (first,), _ = run_on_hvx(g.model(), g.feeds, saving("out/my model.onnx", embed))
    assert sorted(os.listdir("out")) == ["my model.onnx", "my model_0.hxl"][: 2 - embed]
    shutil.move("out", "moved")
    model = onnx.load("moved/my model.onnx")
    assert [node.op_type for node in model.graph.node] == ["EPContext"]
    assert not model.graph.initializer
    (again,), report = run_on_hvx(Path("moved/my model.onnx"), g.feeds)
    assert first.tobytes() == again.tobytes()
    assert "Conv" in {node["op"] for node in report["nodes"]}
    assert_agree([again], on_cpu(g.model(), g.feeds))
    assert Bundle.of(Path("moved/my model.onnx")).run(g.feeds)[0][0].tobytes() == again.tobytes()


def test_the_default_is_a_file_beside_the_source():
    g = network()
    onnx.save(g.model(), "net.onnx")
    our_session("net.onnx", {"ep.context_enable": "1"}, route="hvx")
    before = Path("net_ctx_0.hxl").read_bytes()
    onnx.save(network(seed=1).model(), "net.onnx")
    with pytest.raises(Exception, match="exist"):
        our_session("net.onnx", {"ep.context_enable": "1"}, route="hvx")
    assert Path("net_ctx_0.hxl").read_bytes() == before
    loaded = onnx.load("net_ctx.onnx")
    with pytest.raises(Exception, match="set the session option ep.context_file_path"):
        our_session(loaded, route="hvx")
    outputs, _ = run_on_hvx(loaded, g.feeds, {"ep.context_file_path": "net_ctx.onnx"})
    assert_agree(outputs, on_cpu(g.model(), g.feeds))


def test_onnx_runtimes_compiler():
    g = network()
    settings = onnxruntime.SessionOptions()
    settings.add_provider_for_devices([provider_device()], {"route": "hvx"})
    source = g.model().SerializeToString()
    compiler = onnxruntime.ModelCompiler(settings, source, embed_compiled_data_into_model=True)
    model = onnx.load_from_string(compiler.compile_to_bytes())
    assert [node.op_type for node in model.graph.node] == ["EPContext"]
    assert_agree(run_on_hvx(model, g.feeds)[0], on_cpu(g.model(), g.feeds))


def test_on_qnn_the_bundle_has_a_context():
    g = network()
    (first,), _ = run_ours(g.model(), g.feeds, saving(), soc="SM8550", cache_limit=0)
    (again,), report = run_ours("saved.onnx", g.feeds, soc="SM8550", cache_limit=0)
    assert report["bundles"] == [{"context": "SM8550", "reason": None}]
    assert (report["totals"]["qnn_compiles"], report["totals"]["qnn_runs"]) == (0, 1)
    assert first.tobytes() == again.tobytes()
    outputs, report = run_on_hvx("saved.onnx", g.feeds)
    assert "the route is hvx" in report["bundles"][0]["reason"]
    assert_agree(outputs, on_cpu(g.model(), g.feeds))


def test_nodes_of_the_cpu_stay_between_bundles():
    rng = np.random.default_rng(0)
    g = Graph()
    a = g.add("Relu", g.add("Mul", g.input(normal(rng, 4, 3, 3)), g.input(normal(rng, 3))))
    g.outputs = [g.add("Add", g.add("Det", a), g.add("ReduceSum", a, keepdims=0)), a]
    our_session(g.model(), saving(embed=0) | WITH_CPU, route="hvx")
    ops = [node.op_type for node in onnx.load("saved.onnx").graph.node]
    assert ops == ["EPContext", "Det", "EPContext"]
    assert_agree(run_on_hvx("saved.onnx", g.feeds, WITH_CPU)[0], on_cpu(g.model(), g.feeds))


def test_the_bodies_of_nodes_are_saved_as_they_are():
    model = onnx.parser.parse_model(
        """<ir_version: 10, opset_import: ["": 21]>
        main (float[2] x, bool flag) => (float[2] y) {
            a = Neg(x)
            y = If(flag) <then_branch = t () => (float[2] b) { b = Abs(a) },
                          else_branch = e () => (float[2] c) { c = Relu(a) }>
        }"""
    )
    our_session(model, saving() | WITH_CPU, route="hvx")
    feeds = {"x": np.array([1, -2], "f4"), "flag": np.array(True)}
    outputs, report = run_on_hvx("saved.onnx", feeds, WITH_CPU)
    assert outputs[0].tolist() == [1, 2] and report["totals"]["runs"] == 2


def test_models_that_cannot_be_saved():
    g = network()
    for model, config, words in (
        (g.model(symbolic=True), saving(), "has open sizes.*free dimension overrides"),
        (g.model(), saving(embed="yes"), "embed_mode is 'yes'; use 0 or 1"),
        (g.model(), saving("missing/saved.onnx", 0), "cannot write the bundle missing/saved_0"),
    ):
        with pytest.raises(Exception, match=words):
            our_session(model, config, route="hvx")
    assert not Path("saved.onnx").exists()


def test_damage_is_an_error_that_can_be_caught():
    g = network()
    our_session(g.model(), saving(), route="hvx")
    payload = attribute(onnx.load("saved.onnx").graph.node[0], "ep_cache_context").s
    other = Graph()
    other.add("Neg", other.input(np.ones(3, np.int32)))
    pair = Graph()
    pair.add("Add", pair.input(np.ones(3, "f4")), pair.input(np.ones(3, "f4")))
    for data, embed, words in (
        (payload[:-1], 1, "is truncated"),
        (payload[:300] + bytes([payload[300] ^ 1]) + payload[301:], 1, "is damaged"),
        (b"", 1, "is empty"),
        (b"gone.hxl", 0, "keep that file beside the model"),
        (b"../saved_0.hxl", 0, "outside the model's folder"),
        (Bundle.of(other.model()).encode(), 1, r"its bundle has 'input0' as i32 \[3\]"),
        (Bundle.of(pair.model()).encode(), 1, "has 1 inputs and 1 outputs, and its bundle has 2"),
    ):
        model = onnx.load("saved.onnx")
        attribute(model.graph.node[0], "ep_cache_context").s = data
        attribute(model.graph.node[0], "embed_mode").i = embed
        onnx.save(model, "damaged.onnx")
        with pytest.raises(Exception, match=words):
            our_session("damaged.onnx", route="hvx")


def test_sizes_that_the_model_leaves_open_are_checked_at_each_run():
    g = network()
    our_session(g.model(), saving(), route="hvx")
    model = onnx.load("saved.onnx")
    model.graph.input[0].CopyFrom(helper.make_tensor_value_info("input0", 1, [None] * 4))
    assert_agree(on_npu(model, g.feeds), on_cpu(g.model(), g.feeds))
    with pytest.raises(Exception, match=r"compiled for the sizes \[1, 8, 12, 12\] alone"):
        our_session(model, route="hvx").run(None, {"input0": np.ones((1, 8, 6, 24), "f4")})


def test_the_command_writes_a_model_around_a_bundle():
    g = Graph()
    x, limit = g.input(np.arange(6, dtype="f2").reshape(2, 3)), g.input(np.float16(2))
    g.input(np.ones(2, np.int64), name="unread")
    g.outputs = [g.add("Less", x, limit), g.add("ReduceMax", x, keepdims=0)]
    onnx.save(g.model(), "net.onnx")
    Path("out.onnx").write_text("earlier")
    os.mkdir("drafts")
    run(CLI, "compile", "net.onnx", "-o", "out.onnx", TMPDIR="drafts")
    assert os.listdir("drafts") == []
    assert onnx.load("out.onnx").ir_version == 8  # So that earlier runtimes load it.
    session = our_session("out.onnx", route="hvx")
    assert [port.name for port in session.get_inputs()] == list(g.feeds)
    assert [port.name for port in session.get_outputs()] == g.outputs
    assert_agree(run_on_hvx("out.onnx", g.feeds)[0], on_cpu(g.model(), g.feeds))

    before = Path("out.onnx").read_bytes()
    g.outputs.append(x)
    onnx.save(g.model(), "net.onnx")
    failure = run(CLI, "compile", "net.onnx", "-o", "out.onnx", status=1)
    assert "'input0' is both an input and an output" in failure.stderr
    assert Path("out.onnx").read_bytes() == before


def test_the_commands_model_keeps_its_contexts():
    g = network()
    onnx.save(g.model(), "net.onnx")
    run(HEXLIFT, "compile", "net.onnx", "--soc", "SM8550,SM8750", "-o", "out.onnx")
    _, report = run_ours("out.onnx", g.feeds, soc="SM8750", cache_limit=0)
    assert report["bundles"] == [{"context": "SM8750", "reason": None}]
    assert (report["totals"]["qnn_compiles"], report["totals"]["qnn_runs"]) == (0, 1)
