"""Making bundles of ONNX models, and running them on every chip."""

import struct

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import photos
from bundle_format import join, split
from bundles import Bundle, Refused
from onnx_graphs import Graph, assert_agree, normal, on_cpu, on_npu
from programs import HEXLIFT, MODELS, PHOTOS, SANITIZED, run, run_on_dsp
from qnn import run_ours

CHIPS = ("v68", "v69", "v73", "v75", "v79", "v81")


def network(seed=0):
    rng = np.random.default_rng(seed)
    g = Graph()
    x = g.input(normal(rng, 1, 8, 12, 12))
    x = g.add("Relu", g.add("Conv", x, normal(rng, 16, 8, 3, 3) / 8, normal(rng, 16)))
    x = g.add("Flatten", g.add("GlobalAveragePool", x))
    g.add("Softmax", g.add("MatMul", x, normal(rng, 16, 10)))
    return g


def reloaded(bundle):
    return Bundle.decode(bundle.encode())


# --- From a model ---


def test_ports_are_the_models_own():
    g = Graph()
    unread = g.input(np.ones(3, np.int32), name="unread")
    x = g.input(np.arange(6, dtype=np.float16).reshape(2, 3), [None, 3], name='x "<b>')
    limit = g.input(np.float16(2), name="limit")
    g.outputs = [g.add("Less", x, limit), x, g.add("ReduceMax", x, keepdims=0), g.constant([7])]
    model = g.model()
    model.graph.output[3].CopyFrom(
        helper.make_tensor_value_info(g.outputs[3], TensorProto.INT64, [1])
    )
    bundle = reloaded(Bundle.of(model, **{x: (2, 3)}))
    assert (bundle.names("input"), bundle.names("output")) == ([unread, x, limit], g.outputs)
    assert_agree(bundle.run(g.feeds)[0], on_cpu(model, g.feeds))


def test_names_of_nodes_are_kept():
    names = ["a/é/x", "a/è/x", "a", "aa", "aaa", "n" * 600 + "1", "n" * 600 + "2", "3" + "n" * 600]
    g = Graph()
    x = g.input(np.ones(2, np.float32))
    for name in names:
        x = g.add("Sin", x, name=name)
    _, report = reloaded(Bundle.of(g.model())).run(g.feeds)
    assert [node["name"] for node in report["nodes"]] == names


def test_an_input_with_a_default_is_fixed():
    g = Graph()
    g.add("Add", g.input(np.ones(2, "f4")), np.array([1, 2], "f4"))
    model = g.model()
    model.graph.input.append(helper.make_tensor_value_info("constant0", TensorProto.FLOAT, [2]))
    bundle = Bundle.of(model)
    assert bundle.names("input") == ["input0"]
    assert bundle.run(g.feeds)[0][0].tolist() == [2, 3]


def test_a_models_functions_are_inlined():
    model = onnx.parser.parse_model(
        """<ir_version: 10, opset_import: ["": 21, "own": 1]>
        main (float[2] x) => (float[2] y) { a = Neg(x)  y = own.Twice(a) }
        <domain: "own", opset_import: ["": 21]> Twice (v) => (w) { w = Add(v, v) }"""
    )
    assert Bundle.of(model).run({"x": np.array([1, 2], "f4")})[0][0].tolist() == [-2, -4]


def test_what_keeps_a_model_from_being_a_bundle():
    x = np.ones((2, 3), np.float32)
    on_host, open_size, by_value, empty = Graph(), Graph(), Graph(), Graph()
    on_host.add("NonZero", on_host.add("Relu", on_host.input(x)), name="find")
    open_size.add("Relu", open_size.input(x, [None, 3]))
    by_value.add("Reshape", by_value.input(x), by_value.input(np.array([3, 2])))
    empty.add("Relu", empty.input(x[:0]))
    for g, words in (
        (on_host, "NonZero 'find' cannot: the size of its result depends on the data"),
        (open_size, "'input0' has open sizes.* --shape input0=1,3"),
        (by_value, "depends on the values of the input 'input1'"),
        (empty, r"'input0' is \[0, 3\]"),
    ):
        with pytest.raises(Refused, match=words):
            Bundle.of(g.model())


@pytest.mark.parametrize(("shape", "axis"), [((1, 5, 4, 3), 1), ((2, 2), 1), ((40,), 0)])
def test_argmax(shape, axis):
    g = Graph()
    x = g.input(normal(np.random.default_rng(0), *shape).astype(np.float16))
    g.outputs = [g.add("Neg", x), g.add("Abs", x)]
    bundle = Bundle.of(g.model())
    with pytest.raises(Refused, match="has no axis 4"):
        bundle.argmax(0, 4)
    with pytest.raises(Refused, match="there is no output 2"):
        bundle.argmax(2, 0)
    bundle.argmax(0, axis)
    expected = [np.asarray(g.feeds[x].argmin(axis), np.int32), np.abs(g.feeds[x])]
    assert_agree(reloaded(bundle).run(g.feeds)[0], expected)


# --- The portable graph ---


@pytest.mark.parametrize(
    "name",
    [
        "resnet18",
        "resnet18-a8w8",
        "resnet18-a16w8",
        pytest.param("yolo26n-a8w8", marks=pytest.mark.full),
    ],
)
def test_a_bundle_is_hardly_more_than_its_weights(name):
    path = MODELS / f"{name}.onnx"
    tensors = onnx.load(path).graph.initializer
    data = Bundle.of(path).encode()
    assert len(data) <= 1.05 * sum(numpy_helper.to_array(tensor).nbytes for tensor in tensors)
    assert Bundle.of(path).encode() == data == Bundle.decode(data).encode()


def test_weights_are_held_once_and_in_their_own_bits():
    rng = np.random.default_rng(0)
    packed = rng.integers(0, 256, (256, 8, 16), np.uint8)
    scales, tied = normal(rng, 256 * 8), normal(rng, 256, 256)
    g = Graph()
    x = g.add("MatMul", g.add("MatMul", g.input(normal(rng, 2, 256)), tied), tied.copy())
    g.add("MatMulNBits", x, packed, scales, K=256, N=256, bits=4, block_size=32)
    g.nodes[-1].domain = "com.microsoft"
    data = Bundle.of(g.model()).encode()
    assert len(data) - tied.nbytes <= 1.05 * (packed.nbytes + scales.nbytes)
    assert_agree(Bundle.decode(data).run(g.feeds)[0], on_cpu(g.model(), g.feeds))


def check_same_bits(model, feeds):
    bundle = reloaded(Bundle.of(model))
    expected = [y.tobytes() for y in on_npu(model, feeds)]
    chips = set()
    for version in CHIPS:
        outputs, report = bundle.run(feeds, soc=version)
        assert [y.tobytes() for y in outputs] == expected
        assert report["bundles"] == [{"context": None, "reason": "it has no contexts"}]
        chips.add(report["soc"])
    assert len(chips) == len(CHIPS)


def test_the_same_bits_on_every_chip():
    g = network()
    check_same_bits(g.model(), g.feeds)


@pytest.mark.full
def test_resnet_has_the_same_bits_on_every_chip():
    image = normal(np.random.default_rng(0), 1, 3, 224, 224)
    check_same_bits(MODELS / "resnet18-a8w8.onnx", {"input": image})


# --- Contexts ---


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    """A file with contexts for two chips. Tests have caches of their own, which are empty."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("compiled"))
        bundle = Bundle.of(network().model())
        bundle.add_context(soc="v73", cache_dir="cache")
        bundle.add_context(soc="SM8750", cache_limit=0)
        bundle.add_context(soc="SM8550", cache_dir="cache")  # Takes the place of the first.
        return bundle.encode()


def run_network(data, **settings):
    """Gives what the report says of the bundle, and how many graphs QNN compiled."""
    g = network()
    outputs, report = Bundle.decode(data).run(g.feeds, **{"route": "qnn"} | settings)
    np.testing.assert_allclose(outputs[0], on_cpu(g.model(), g.feeds)[0], atol=5e-3)  # FP16.
    (outcome,) = report["bundles"]
    return outcome["context"] or outcome["reason"], report["totals"].get("qnn_compiles")


def edited(data, offset, layout, *numbers):
    """Overwrites a field of the first context."""
    sections = split(data)
    struct.pack_into(layout, sections[2][2], offset, *numbers)
    return join(sections)


def test_contexts_say_what_they_need(compiled):
    bundle = Bundle.decode(compiled)
    tags = [(c.soc, c.hexagon_version, c.vtcm_mib, c.needs_fp16) for c in bundle.listed("context")]
    assert tags == [(b"SM8550", 73, 8, True), (b"SM8750", 79, 8, True)]
    assert all(c.qnn_version == b"2.51.0" and c.bytes > 1000 for c in bundle.listed("context"))
    assert split(compiled)[:2] == split(Bundle.of(network().model()).encode())
    bundle.argmax(0, 1)
    assert bundle.listed("context") == []


@pytest.mark.parametrize(
    ("soc", "context"), [("SM8550", "SM8550"), ("SM8750", "SM8750"), ("X Elite", "SM8550")]
)
def test_the_right_context_is_used_without_compiling(compiled, soc, context):
    assert run_network(compiled, soc=soc, cache_limit=0) == (context, 0)


def test_another_hexagon_compiles_the_portable_graph(compiled, capfd):
    reason, compiles = run_network(compiled, soc="v69")
    assert "for SM8550 (v73), SM8750 (v79), and SM8450 is v69" in reason and compiles == 1
    assert reason in capfd.readouterr().err


def test_an_older_qnn_compiles_the_portable_graph(compiled):
    reason, compiles = run_network(edited(compiled, 9, "<3H", 2, 60, 0), soc="SM8550")
    assert "needs QNN 2.60.0 or later, and this is QNN 2.51.0" in reason and compiles == 1
    assert run_network(edited(compiled, 9, "<3H", 2, 9, 0), soc="SM8550") == ("SM8550", 0)


def test_a_context_needs_its_vtcm(compiled):
    reason, compiles = run_network(compiled, soc="SM8550", vtcm_mb=4)
    assert "needs 8 MiB of VTCM, and has 4" in reason and compiles == 1


def test_a_context_needs_its_fp16(compiled):
    g = network()
    with pytest.raises(Refused, match="QNN has no FP16"):
        Bundle.decode(compiled).run(g.feeds, route="qnn", soc="SM8635")
    assert "needs FP16, which QNN lacks on SM8635" in Bundle.decode(compiled).find_context(
        route="qnn", soc="SM8635"
    )
    assert Bundle.decode(compiled).find_context(route="qnn", soc="v79") == "SM8750"


def test_hvx_uses_the_portable_graph(compiled):
    assert "and the route is hvx" in run_network(compiled, route="hvx", soc="SM8550")[0]


def test_a_context_of_another_graph_is_not_used(compiled):
    other = Bundle.of(network(seed=1).model())
    other.add_context(soc="SM8550")
    mixed = join([*split(compiled)[:2], split(other.encode())[2]])
    reason, compiles = run_network(mixed, soc="SM8550")
    assert "gives QNN another graph" in reason and compiles == 1


def test_a_context_that_qnn_will_not_load(compiled):
    reason, compiles = run_network(edited(compiled, 64, "256s", b""), soc="SM8550")
    assert "QNN does not load its context for SM8550" in reason and compiles == 1


def test_contexts_that_cannot_be_made():
    bundle = Bundle.of(network().model())
    for settings, words in (
        ({"soc": "SM8635"}, "QNN has no FP16"),
        ({"soc": "SM7550"}, "set soc to v73"),
        ({"prepare": "on_device"}, "cannot be made while prepare is on_device"),
    ):
        with pytest.raises(Refused, match=words):
            bundle.add_context(**settings)
    assert bundle.listed("context") == []


@pytest.mark.full
def test_resnet_runs_from_its_contexts():
    path = MODELS / "resnet18-a8w8.onnx"
    feeds = {"input": photos.load(PHOTOS / "test/imagenet_15_99.jpg", 224)}
    bundle = Bundle.of(path)
    for soc in ("SM8550", "SM8750"):
        bundle.add_context(soc=soc, cache_limit=0)
    for soc in ("SM8550", "SM8750"):
        (logits,), report = reloaded(bundle).run(feeds, route="qnn", soc=soc)
        assert report["bundles"] == [{"context": soc, "reason": None}]
        assert report["totals"]["qnn_compiles"] == 0
        assert logits.tobytes() == run_ours(path, feeds, soc=soc)[0][0].tobytes()
        assert np.corrcoef(logits[0], on_cpu(path, feeds)[0][0])[0, 1] > 0.98


def test_the_example():
    run(HEXLIFT, "compile", MODELS / "resnet18-a8w8.onnx", "-o", "resnet.hxl")
    program, photo = SANITIZED / "bin/example_classify", PHOTOS / "test/imagenet_15_99.jpg"
    answer = run_on_dsp(program, "resnet.hxl", photo, MODELS / "imagenet-labels.txt").stdout
    assert answer.startswith("class 99, ") and answer.endswith(": goose\n")
    assert "this is not a bundle" in run(program, photo, photo, status=1).stderr
