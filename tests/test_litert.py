"""LiteRT's two libraries: what stays on the CPU, compiling ahead of time, and each failure."""

import ctypes
import json
import os
import shutil
import struct
import sys
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as s

import model_files
from litert_app import CAUGHT
from litert_decoder import decoder
from litert_runs import CPU, NPU, Runner, compiled, declined, on_npu, sqnr
from programs import BUILD, HEXLIFT, MODELS, ROOT, SANITIZED, run
from test_litert_ops import GROUPS, LEAST_SQNR, Cases
from tflite_writer import SAME, Graph, Model, coding

COMPILER, DISPATCH = "libLiteRtCompilerPlugin_Hexlift.so", "libLiteRtDispatch_Hexlift.so"
WEIGHTS = np.float32(np.cos(np.arange(32 * 64)).reshape(32, 64))
X = np.float32(np.sin(np.arange(128)).reshape(2, 64))


def dense(g, x, weights, name=""):
    return g.op("FULLY_CONNECTED", x, weights, None, options=s.FullyConnectedOptionsT(), name=name)


def two_signatures():
    """They share weights, and one has an op for the CPU. Compiled, it is a fixture."""
    model = Model()
    for name in "plain", "mixed":
        g = Graph(model, name)
        y = dense(g, g.input("x", "float32", X.shape), WEIGHTS, f"{name}/product")
        if name == "mixed":
            y = g.op("NEG", g.op("ATAN2", y, y, name="angle"), name="negated")
        g.output("y", y)
    return model.finish()


def check_two_signatures(model, route="hvx", **options):
    with on_npu(model, route, **options) as runner:
        plain, mixed = (runner([X], key)["y"] for key in ("plain", "mixed"))
    product = X @ WEIGHTS.T
    assert sqnr(product, plain) >= LEAST_SQNR[route]
    np.testing.assert_allclose(mixed, -np.arctan2(plain, plain), 1e-3)
    routes = {node["name"]: node["route"] for node in runner.report["nodes"]}
    assert routes == {
        "plain/product": route,
        "mixed/product": route,
        "angle": "cpu",
        "negated": route,
    }
    (angle,) = declined(runner.report).values()
    assert angle["op"] == "ATAN2" and "export it as simpler ops" in angle["reason"]
    return runner.report


def check_against_cpu(g, left_to_cpu, route="hvx", model=None):
    model = model or g.model.finish()
    expected = Runner(model)(g.feeds)
    with on_npu(model, route) as runner:
        for _ in range(2):
            actual = runner(g.feeds)
            assert all(sqnr(expected[name], actual[name]) >= LEAST_SQNR[route] for name in expected)
    assert sorted(node["op"] for node in declined(runner.report).values()) == sorted(left_to_cpu)
    return runner.report


def app(*arguments, status=0, **variables):
    """Gives all that it printed."""
    program = sys.executable, ROOT / "tests/litert_app.py"
    path = os.pathsep.join(sys.path)
    result = run(*program, *arguments, status=status, PYTHONPATH=path, **variables)
    return result.stdout + result.stderr


def apply_plugin(model, soc, libraries=BUILD / "lib", **variables):
    tool = BUILD / "litert/ai_edge_litert/tools/apply_plugin_main"
    flags = f"--libs={libraries}", "--soc_manufacturer=Hexlift", f"--soc_model={soc}"
    run(tool, "--cmd=apply", *flags, f"--model={model}", "--o=out.tflite", **variables)
    return Path("out.tflite")


# --- Beside the CPU ---


@pytest.mark.parametrize("route", ["hvx", "qnn"])
def test_an_unsupported_op_runs_on_the_cpu_and_is_reported(route):
    check_two_signatures(two_signatures(), route)


@pytest.mark.parametrize("route", ["hvx", "qnn"])
def test_an_input_and_an_output_that_both_sides_read(route):
    g = Cases()
    x = g.feed(X)
    y = g.op("ABS", x)
    g.output("magnitude", y)
    g.case("ADD", g.op("ATAN2", x, y), x)
    assert check_against_cpu(g, ["ATAN2"], route)["totals"]["runs"] == 4


def test_weights_that_are_widened_before_an_op_for_the_cpu():
    g = Cases()
    w = g.op("DEQUANTIZE", g.constant(np.float16(g.normal(1, 3, 3, 4))), type="float32")
    x = g.feed(g.normal(1, 5, 5, 4))
    depthwise = s.DepthwiseConv2DOptionsT(0, 1, 1, 1)
    g.case("DEPTHWISE_CONV_2D", g.op("ATAN2", x, x), w, g.normal(4), options=depthwise)
    check_against_cpu(g, ["ATAN2"])


def test_more_partitions_on_one_matrix_than_a_bundle_holds():
    g = Cases()
    x, ones = g.feed(X), np.ones_like(X)
    for _ in range(260):
        x = g.op("ATAN2", dense(g, x, np.eye(64, dtype=np.float32) * 2), ones)
    g.output("y", x)
    check_against_cpu(g, ["ATAN2"] * 260)


def test_sizes_that_depend_on_the_data():
    g = Cases()
    positive = g.op("GREATER", g.feed(X[0]), 0.0, type="bool")
    places = g.op("WHERE", positive, type="int64", shape=[-1, 1])
    floats = g.op("CAST", places, type="float32", shape=[-1, 1])
    g.case("SUM", floats, [0], options=s.ReducerOptionsT(), shape=[1])
    report = check_against_cpu(g, ["WHERE", "CAST", "SUM"])
    reasons = {node["op"]: node["reason"] for node in declined(report).values()}
    assert "depends on the data" in reasons["WHERE"] and "open sizes" in reasons["SUM"]


def test_an_open_batch_is_one_and_another_size_is_an_error():
    g = Graph(Model())
    g.output("y", g.op("NEG", g.input("x", "float32", [-1, 64]), shape=[-1, 64]))
    with on_npu(g.model.finish()) as runner:
        assert np.array_equal(runner([X[:1]])["y"], -X[:1])
        with pytest.raises(RuntimeError):
            runner.model.resize_input_tensor(0, [2, 64])
            runner([X])


def test_a_transposed_convolution_whose_result_has_open_sizes():
    g = Cases()
    operands = [1, 6, 6, 2], g.normal(2, 3, 3, 4), g.op("NEG", g.feed(g.normal(1, 3, 3, 4)))
    spread = s.TransposeConvOptionsT(SAME, 2, 2)
    y = g.op("TRANSPOSE_CONV", *operands, options=spread, shape=[1, -1, -1, 2])
    g.case("SUM", y, [1, 2], options=s.ReducerOptionsT(), shape=[1, 2])
    check_against_cpu(g, ["TRANSPOSE_CONV", "SUM"])


def test_a_result_of_unknown_rank_is_not_taken_for_a_scalar():
    g = Cases()
    x = g.op("ABS", g.feed(X), shape=X.shape)
    y = g.op("NEG", g.op("ATAN2", x, X, shape=[]), shape=[])
    g.case("RESHAPE", y, [X.size], shape=[X.size])
    check_against_cpu(g, ["ATAN2", "NEG", "RESHAPE"])


@pytest.mark.parametrize("is_cut", [False, True])
def test_an_op_whose_result_is_unused(is_cut):
    g = Cases()
    x = g.feed(X)
    y = g.op("ABS", x)
    y = g.op("ATAN2", y, x) if is_cut else y
    g.output("y", y)
    g.op("NEG", y if is_cut else g.feed(X))
    check_against_cpu(g, ["ATAN2", "NEG"] * is_cut)


def test_weights_that_the_cpu_reads_in_its_own_way():
    """Beside floats it takes uint8 for int8, and a convolution ignores the zero point."""
    g, conv = Cases(), s.Conv2DOptionsT(SAME, 1, 1)
    x = g.op("NEG", g.feed(g.normal(1, 3, 3, 32)))
    matrix = g.constant(g.integers(0, 256, 8, 32, type="uint8"), coding(0.01))
    g.output("y", dense(g, x, matrix))
    g.case("EMBEDDING_LOOKUP", g.feed(np.int32([1, 7])), matrix, type="float32")
    for type, zero in ("uint8", 0), ("int8", 30):
        filters = g.constant(g.integers(-127, 128, 8, 1, 1, 32, type=type), coding(0.01, zero))
        g.case("CONV_2D", x, filters, g.normal(8), options=conv)
    check_against_cpu(g, ["FULLY_CONNECTED", "EMBEDDING_LOOKUP", "CONV_2D", "CONV_2D"])


def test_widened_weights_with_a_namesake_in_another_signature():
    model = Model()
    for key in "widened", "computed":
        g = Graph(model, key)
        x, half = g.input("x", "float32", X.shape), g.constant(np.float16(X))
        op = ("DEQUANTIZE", half) if key == "widened" else ("ATAN2", x, x)
        g.output("y", g.op("ADD", g.op(*op, type="float32", name="w"), g.op("ATAN2", x, x)))
    model = model.finish()
    with on_npu(model) as runner:
        for key in runner.signatures:
            assert sqnr(Runner(model)([X], key)["y"], runner([X], key)["y"]) >= LEAST_SQNR["hvx"]


@pytest.mark.parametrize("shape", [X.shape, [-1, 64]])
def test_the_body_of_a_loop(shape):
    g = Cases()
    test, body = Graph(g.model, ""), Graph(g.model, "")
    (count, _), (steps, x) = (
        (each.input("", "int32", [1]), each.input("", "float32", shape)) for each in (test, body)
    )
    test.output("", test.op("LESS", count, 3, type="bool", shape=[1]))
    body.output("", body.op("ADD", steps, 1, shape=[1]))
    body.output("", body.op("TANH", x, shape=shape))
    results = [g.tensor("steps", "int32", [1]), g.tensor("y", "float32", shape)]
    g.add("WHILE", [g.feed(np.int32([0])), g.feed(X)], results, s.WhileOptionsT(1, 2))
    g.case("SUM", results[1], [0], options=s.ReducerOptionsT(), shape=[64])
    check_against_cpu(g, ["WHILE", *["TANH", "SUM"] * (-1 in shape)])


@pytest.mark.parametrize("name", ["acme.softsign", "odml.npu_call", "odml.cpu_call"])
def test_composite_ops(name):
    g = Cases()
    body = Graph(g.model, "")
    x = body.input("", "float32", X.shape)
    bottom = body.op("ADD", body.op("ABS", x, shape=X.shape), 1.0, shape=X.shape)
    body.output("", body.op("DIV", x, bottom, shape=X.shape))
    y = g.composite(name, body, g.op("NEG", g.feed(X)))
    g.case("ATAN2", y, np.ones_like(X))
    report = check_against_cpu(g, ["ATAN2", *[name] * (name == "odml.cpu_call")])
    assert ("DIV" in [node["op"] for node in report["nodes"]]) == (name != "odml.cpu_call")


def test_a_model_with_sparse_weights_stays_whole_on_the_cpu():
    path = MODELS / "mediapipe/face_detection_full_range_sparse.tflite"
    assert "make them dense" in app(path, HEXLIFT_REPORT="report.json")
    totals = json.loads(Path("report.json").read_text())["totals"]
    assert totals["placed"] == 0 and totals["declined"] > 300


def test_strict(capfd, monkeypatch):
    saved = compiled(two_signatures())
    monkeypatch.setenv("HEXLIFT_STRICT", "true")
    for model in two_signatures(), saved:
        with pytest.raises(RuntimeError):
            Runner(model, NPU | CPU)
        assert "strict is set, and ATAN2 'angle' cannot" in capfd.readouterr().err
    with pytest.raises(RuntimeError, match="strict is set, and ATAN2 'angle' cannot"):
        compiled(two_signatures(), "strict.tflite")
    assert not Path("strict.tflite").exists()


# --- Ahead of time ---


@pytest.mark.parametrize(("route", "soc"), [("hvx", "v68"), ("hvx", "v81"), ("qnn", "SM8550")])
def test_the_file_of_the_first_release_runs_anywhere(route, soc):
    check_two_signatures(model_files.OUR_TFLITE, route, soc=soc)


def test_a_compiled_file_holds_shared_weights_once(capfd):
    path = compiled(two_signatures())
    assert "ATAN2 'angle' is left to the CPU" in capfd.readouterr().err
    assert path.read_bytes().count(WEIGHTS.tobytes()) == 1
    check_two_signatures(path)
    found = json.loads(run(HEXLIFT, "inspect", "--json", path, "--soc", "v68").stdout)
    assert found["runtime"] == ["LiteRT", "hexlift", DISPATCH] and found["portable"]
    assert [part["kind"] for part in found["parts"]] == ["bundle"] * 3
    assert WEIGHTS.nbytes < sum(part["bytes"] for part in found["parts"]) < path.stat().st_size


@pytest.mark.parametrize("by_tool", [False, True])
def test_contexts_spare_the_device_compiling(by_tool):
    Path("model.tflite").write_bytes(two_signatures())
    chips = "SM8550,SM8750"
    path = (
        apply_plugin("model.tflite", chips)
        if by_tool
        else compiled("model.tflite", soc=chips + ",")
    )
    assert json.loads(run(HEXLIFT, "inspect", "--json", path).stdout)["chips"] == [
        "SM8550",
        "SM8750",
    ]
    report = check_two_signatures(path, "qnn", soc="SM8550")
    assert report["totals"]["qnn_compiles"] == 0
    assert report["bundles"] == [{"context": "SM8550", "reason": None}]
    check_two_signatures(path, soc="v68")


def around_the_cpu():
    g = Cases()
    y = dense(g, g.input("x", "float32", X.shape), WEIGHTS)
    y = g.op("ATAN2", y, g.input("z", "float32", [2, 32]), name="angle")
    g.output("y", dense(g, y, g.normal(512, 32)))
    return g.model.finish(), [{"x": g.normal(2, 64), "z": g.normal(2, 32) + 20} for _ in range(16)]


@pytest.mark.parametrize(("precision", "share"), [("a16w8", 0.4), ("fp16", 0.6)])
def test_each_partition_is_quantised_on_what_it_is_given(precision, share):
    model, samples = around_the_cpu()
    calibration = None if precision == "fp16" else iter(samples)
    path = compiled(model, calibration=calibration, quantizer={"precision": precision})
    assert path.stat().st_size < share * len(model)
    with on_npu(path) as runner:
        assert sqnr(Runner(model)(samples[0])["y"], runner(samples[0])["y"]) >= 35
    assert list(declined(runner.report)) == ["angle"]


def test_what_compile_refuses():
    (model, samples), g = around_the_cpu(), Cases()
    g.case("ATAN2", g.feed(X), X)
    doubles = [samples[0] | {"x": np.float64(X)}]
    for source, settings, words in [
        (b"", {}, "not a .tflite file"),
        (model[:300], {}, "is damaged"),
        (model_files.OUR_TFLITE, {}, "compiled already"),
        (g.model.finish(), {}, "no op of source.tflite can run on the NPU"),
        (model, {"output": "source.tflite"}, "would replace the model"),
        (model, {"soc": "SM1"}, "SM1"),
        (model, {"quantizer": {"precision": "a3w3"}}, "a16w8"),
        (model, {"quantizer": {"precision": "a8w8"}}, "samples"),
        (model, {"calibration": []}, "has no samples"),
        (model, {"calibration": [X]}, "must map each of"),
        (model, {"calibration": doubles}, "float64.*the model takes float32"),
        (two_signatures(), {"calibration": [X]}, "one signature"),
    ]:
        with pytest.raises((ValueError, RuntimeError), match=words):
            compiled(source, **settings)
        assert {path.name for path in Path().iterdir()} <= {"source.tflite", "cache"}


def test_the_cache_of_litert():
    Path("model.tflite").write_bytes(two_signatures())
    Path("compiled").mkdir()
    for _ in range(2):
        check_two_signatures("model.tflite", cache="compiled")
        (kept,) = (path for path in Path("compiled").rglob("*") if path.is_file())
        assert b"hexlift_partition_0" in kept.read_bytes()


# --- Failures ---


def flipped(data):
    at = data.index(WEIGHTS.tobytes())
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]


DAMAGE = {
    "is damaged": flipped,
    "no graph named": lambda data: data.replace(b"partition_1", b"partition_7", 1),
    "another vendor's library": lambda data: model_files.TFLITE.read_bytes(),
}


@pytest.mark.parametrize("words", DAMAGE)
def test_a_damaged_payload_is_an_error(words, capfd):
    with pytest.raises(RuntimeError):
        Runner(DAMAGE[words](model_files.OUR_TFLITE.read_bytes()), NPU | CPU)
    assert words in capfd.readouterr().err


def test_a_model_that_is_cut_short():
    g = Cases()
    g.output("y", dense(g, g.feed(X), g.normal(1 << 18, 64)))
    path = compiled(g.model.finish())
    os.truncate(path, 1 << 18)
    app(path, status=CAUGHT)
    assert "the model is cut short" in app(path, "--in-memory", status=CAUGHT)


@pytest.mark.parametrize("present", [[], [COMPILER, DISPATCH], [COMPILER, "libhexlift.so"]])
def test_a_missing_library_is_an_error(present):
    Path("some").mkdir()
    for name in present:
        shutil.copy(BUILD / "lib" / name, "some")
    app(model_files.OUR_TFLITE, "--libraries", "some", status=CAUGHT)
    app(MODELS / "mediapipe/hand_recrop.tflite", "--libraries", "some", "--npu-only", status=CAUGHT)


def test_a_route_that_cannot_start_is_an_error():
    options = {"HEXLIFT_ROUTE": "qnn", "HEXLIFT_QNN_DIR": "nowhere"}
    assert "nowhere" in app(model_files.OUR_TFLITE, status=CAUGHT, **options)
    model = MODELS / "mediapipe/hand_recrop.tflite"
    assert "nowhere" in app(model, "--npu-only", status=CAUGHT, **options)


class Version(ctypes.Structure):
    _fields_ = [(name, ctypes.c_int) for name in ("major", "minor", "patch")]


@pytest.mark.parametrize(
    ("library", "query", "size", "start"),
    [
        (COMPILER, "LiteRtCompilerPluginQueryInterface", 152, 2),
        (DISPATCH, "LiteRtDispatchQueryInterface", 232, 0),
    ],
)
def test_other_versions_of_the_interface_are_refused(library, query, size, start, capfd):
    unsupported, wrong_version = 5, 8
    ask, table = ctypes.CDLL(BUILD / "lib" / library)[query], ctypes.c_void_p()
    assert ask(0, Version(2, 0, 0), ctypes.byref(table)) == wrong_version and not table
    assert "version 2.0 of the vendor interface" in capfd.readouterr().err
    assert ask(1, Version(1, 0, 0), ctypes.byref(table)) == unsupported
    assert ask(0, Version(1, 9, 0), ctypes.byref(table)) == 0
    own_size, major, _, _, *slots = struct.unpack("4H3P", ctypes.string_at(table, 32))
    assert (own_size, major) == (size, 1)
    take_services = ctypes.CFUNCTYPE(ctypes.c_int, *[ctypes.c_void_p] * 4)(slots[start])
    for size, major in (64, 1), (4000, 2):
        services = struct.pack("4H", size, major, 0, 0)
        assert take_services(services, ctypes.byref(table), None, None) == wrong_version
        assert f"version {major}.0 and {size} bytes" in capfd.readouterr().err


# --- The rest ---


def test_with_sanitizers():
    g = Cases()
    for group in GROUPS:
        group(g)
    models = {"ops": g.model.finish(), "decoder": decoder(4), "mixed": two_signatures()}
    for name, data in models.items():
        Path(name).write_bytes(data)
    runtimes = (
        run("cc", f"-print-file-name={name}").stdout.strip()
        for name in ("libasan.so", "libstdc++.so")
    )
    sanitizers = {"LD_PRELOAD": " ".join(runtimes), "HEXLIFT_THREADS": 1}
    libraries = SANITIZED / "lib"
    # Python leaks, so only LiteRT's tool can show that we do not.
    text = app(*models, "--libraries", libraries, ASAN_OPTIONS="detect_leaks=0", **sanitizers)
    assert "running on emulated" in text and "hexlift: error" not in text
    for name in models:
        apply_plugin(name, "any", libraries, **sanitizers)


def test_the_example():
    photo = MODELS / "photos/test/imagenet_15_99.jpg"
    files = MODELS / "resnet18.tflite", photo, MODELS / "imagenet-labels.txt"
    variables = {"PYTHONPATH": os.pathsep.join(sys.path), "HEXLIFT_REPORT": "report.json"}
    text = run(sys.executable, ROOT / "examples/litert_classify.py", *files, **variables).stdout
    assert files[2].read_text().splitlines()[99] in text.splitlines()[0]
    assert json.loads(Path("report.json").read_text())["totals"]["packets"] > 0
