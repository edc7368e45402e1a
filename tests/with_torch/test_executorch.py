"""The partitioner and the backend: quantising, methods, the CPU's share, options and errors."""

import functools
import json
import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest
import torch
from executorch.backends.qualcomm.quantizer.quantizer import QuantDtype
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.backends.xnnpack.quantizer import xnnpack_quantizer
from executorch.exir.backend.compile_spec_schema import CompileSpec
from executorch.runtime import Runtime

import programs
from hexlift.executorch import HexliftPartitioner, register
from lowering import (
    BACKEND,
    Function,
    exported,
    inspect,
    lower,
    qnn_quantizer,
    routes,
    run,
    run_calls,
    small_images,
    small_network,
    sqnr,
    through_pt2e,
)

NETWORK, IMAGES = small_network(), small_images(8)
IMAGE = IMAGES[0]
APP = programs.SANITIZED / "bin/executorch_app"
FIXTURE = programs.ROOT / "tests/fixtures/version_1.pte"


def lower_network(*options, **settings):
    return lower(exported(NETWORK, IMAGE), HexliftPartitioner(*options, **settings))


@functools.cache
def plain():
    return lower_network()


def kernels(report):
    return " ".join(str(node.get("kernel")) for node in report["nodes"])


# --- Precisions ---


@pytest.mark.parametrize(("route", "least"), [("hvx", 60), ("qnn", 40)])
def test_a_float_program_is_one_delegate(route, least):
    assert plain().is_one_delegate()
    (got,), report = run(plain(), IMAGE, route=route)
    assert routes(report) == {route} and sqnr(NETWORK(IMAGE), got) >= least
    assert ("0/aten_convolution_default", "aten.convolution") in {
        (node["name"], node["op"]) for node in report["nodes"]
    }


def test_a_program_of_halves():
    network = small_network().half()
    (got,), _ = run(lower(exported(network, IMAGE.half())), IMAGE.half())
    assert got.dtype == torch.float16 and sqnr(NETWORK(IMAGE), got) >= 50


@pytest.mark.parametrize(("route", "least"), [("hvx", 60), ("qnn", 40)])
def test_a_transformer_is_one_delegate(route, least):
    torch.manual_seed(0)
    layer = torch.nn.TransformerEncoderLayer(32, 4, 64, activation="gelu", batch_first=True)
    table = torch.nn.Embedding(50, 32)
    network = Function(lambda ids: layer(table(ids), None, ids == 0), layer=layer, table=table)
    ids = torch.tensor([[7, 49, 3, 12, 0, 0]])
    pte = lower(exported(network.eval(), ids))
    assert pte.is_one_delegate(), pte.operators()
    assert sqnr(network(ids), run(pte, ids, route=route)[0][0]) >= least


def test_channels_last():
    image = IMAGE.contiguous(memory_format=torch.channels_last)
    pte = lower(exported(NETWORK[:3], image))
    assert pte.is_one_delegate() and sqnr(NETWORK[:3](image), run(pte, image)[0][0]) >= 60


@pytest.mark.parametrize(("precision", "least"), [("a8w8", 35), ("a16w8", 40), ("fp16", 60)])
def test_our_quantiser(precision, least):
    samples = None if precision == "fp16" else iter(IMAGES)
    pte = lower_network(calibration=samples, quantizer={"precision": precision})
    assert pte.is_one_delegate() and len(pte.data) < 0.7 * len(plain().data)
    assert sqnr(NETWORK(IMAGE), run(pte, IMAGE)[0][0]) >= least


def xnnpack_style():
    config = xnnpack_quantizer.get_symmetric_quantization_config(is_per_channel=True)
    return xnnpack_quantizer.XNNPACKQuantizer().set_global(config)


PT2E = {
    "xnnpack": xnnpack_style,
    "qnn-a8w8": lambda: qnn_quantizer(QuantDtype.use_8a8w),
    "qnn-a16w8": lambda: qnn_quantizer(QuantDtype.use_16a8w),
    "qnn-a16w4": lambda: qnn_quantizer(QuantDtype.use_16a4w),
}


@pytest.mark.parametrize("style", PT2E)
def test_a_program_that_pt2e_quantised(style):
    quantized = through_pt2e(small_network(), PT2E[style](), IMAGES)
    pte = lower(exported(quantized, IMAGE))
    assert pte.is_one_delegate() and len(pte.data) < 0.7 * len(plain().data)
    exact, by_torch = (torch.cat(list(map(each, IMAGES))) for each in (NETWORK, quantized))
    for route in "hvx", "qnn":
        runs, report = run_calls(pte.data, [("forward", [x]) for x in IMAGES], route=route)
        assert routes(report) == {route}
        assert route == "qnn" or re.search(r"conv_a(8|16)w8", kernels(report))
        assert sqnr(exact, torch.cat([got for (got,) in runs])) >= sqnr(exact, by_torch) - 1


@pytest.mark.parametrize(
    ("samples", "words"),
    [
        ([], "has no samples"),
        (IMAGE, r"tensor.split\(1\)"),
        ([(IMAGE, 3)], "leave out labels"),
        ([IMAGE, IMAGE[0]], r"sample 2, .* is float32\[3, 16, 16\]; the method takes"),
        ([IMAGE, IMAGE / 0], "sample 2"),
    ],
    ids=["none", "batch", "labels", "shape", "infinite"],
)
def test_bad_samples_are_named(samples, words):
    with pytest.raises((TypeError, ValueError, RuntimeError), match=words):
        lower(exported(NETWORK[0], IMAGE), HexliftPartitioner(calibration=samples))


# --- Methods ---


def test_methods_share_their_weights():
    layer = torch.nn.Linear(256, 256)
    inputs = {"one": torch.randn(1, 256), "many": torch.randn(5, 256)}
    methods = {name: exported(layer, x) for name, x in inputs.items()}
    pte = lower(methods | {"other": exported(torch.sigmoid, IMAGE)})
    assert all(pte.is_one_delegate(name) for name in pte.plans)
    assert len(pte.data) < 1.05 * layer.weight.nbytes
    calls = [(name, [x]) for name, x in inputs.items()] + [("other", [IMAGE])]
    outputs, report = run_calls(pte.data, calls)
    wanted = *map(layer, inputs.values()), IMAGE.sigmoid()
    assert all(sqnr(want, got) >= 60 for want, (got,) in zip(wanted, outputs, strict=True))
    assert {node["name"].partition(":")[0] for node in report["nodes"]} == set(pte.plans)


def test_a_buffer_that_changes_is_kept_between_runs():
    class Total(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("total", torch.zeros(4))

        def forward(self, x, resets):
            self.total.copy_(torch.where(resets, 0, self.total) + x)
            return self.total * 2

    x = torch.arange(4.0)
    calls = [("forward", [x, torch.tensor(resets)]) for resets in (True, False, False)]
    outputs, _ = run_calls(lower(exported(Total(), *calls[0][1])).data, calls)
    assert [got.tolist() for (got,) in outputs] == [(x * n).tolist() for n in (2, 4, 6)]


# --- What is left to the CPU ---

LAYER = torch.nn.Linear(64, 64)
ROWS = list(torch.randn(8, 4, 64, generator=torch.Generator().manual_seed(2)))


def with_a_gap():
    """The input and a weight are each read on both sides."""
    return Function(lambda x: LAYER(torch.atan2(LAYER(x), LAYER.bias + x + 9) + x), layer=LAYER)


@pytest.mark.parametrize("samples", [None, ROWS], ids=["float", "calibrated"])
@pytest.mark.parametrize("route", ["hvx", "qnn"])
def test_an_unsupported_op_runs_on_the_cpu_and_is_reported(route, samples):
    partitioner = HexliftPartitioner(calibration=samples)
    with pytest.warns(UserWarning, match="aten.atan2 .* is left to the CPU"):
        pte = lower(exported(with_a_gap(), ROWS[0]), partitioner)
    assert (pte.delegates(), pte.operators()) == ([BACKEND] * 2, ["aten::atan2"])
    (got,), report = run(pte, ROWS[0], route=route)
    assert sqnr(with_a_gap()(ROWS[0]), got) >= (30 if samples else 50)
    (node,) = (node for node in report["nodes"] if node["route"] == "cpu")
    assert [(node["name"], node["op"], node["reason"])] == partitioner.declined
    assert node["op"] == "aten.atan2" and report["totals"]["declined"] == 1


def test_tensors_cross_to_the_cpu_in_any_layout():
    """With equal sizes, only the numbers would show a wrong order of axes."""

    def crossing(x, last):
        sides = x.permute(0, 2, 3, 1) * 2, last * 2, (x[:1] * 2).expand_as(x), x + last
        return [torch.atan2(side, side + 9) + 1 for side in sides]

    x = torch.randn(4, 4, 4, 4)
    inputs = x, x.contiguous(memory_format=torch.channels_last)
    outputs, _ = run(lower(exported(crossing, *inputs)), *inputs)
    assert all(sqnr(*pair) >= 100 for pair in zip(crossing(*inputs), outputs, strict=True))


def test_strict_refuses_it_at_export_and_at_load(monkeypatch):
    program = exported(with_a_gap(), ROWS[0])
    with pytest.raises(RuntimeError, match="strict is set, and the NPU declines aten.atan2"):
        lower(program, HexliftPartitioner({"strict": True}))
    data = lower(program).data
    monkeypatch.setenv("HEXLIFT_STRICT", "1")
    assert "strict is set, and aten.atan2" in load_error(data)


def test_it_takes_what_another_partitioner_has_left():
    network = Function(lambda x: LAYER(x).cumsum(1), layer=LAYER)
    pte = lower(exported(network, ROWS[0]), [XnnpackPartitioner(), HexliftPartitioner()])
    assert pte.delegates() == ["XnnpackBackend", BACKEND]
    (got,), report = run(pte, ROWS[0])
    assert sqnr(network(ROWS[0]), got) >= 100 and routes(report) == {"hvx"}


def branching(x):
    return torch.cond(x.sum() > 0, torch.nn.functional.silu, torch.cos, (x * 2,))


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda x: (x + 1).double().sin().float(), "float64, which the NPU lacks"),
        (lambda x: torch.nn.functional.max_pool1d(x * 2, 2, return_indices=True)[1], "result 2"),
        (lambda x: torch.atan2(x, torch.arange(64.0) + 1), "lacks this op"),
        (branching, "control flow"),
    ],
    ids=["doubles", "indices", "a delegate of constants", "cond"],
)
def test_a_reason_says_what_would_help(function, words):
    (got,), report = run(lower(exported(function, ROWS[0])), ROWS[0])
    assert sqnr(function(ROWS[0]), got) >= 100
    assert any(words in node["reason"] for node in report["nodes"] if node["route"] == "cpu")


def test_dynamic_shapes_stay_on_the_cpu():
    """The CPU has no kernel for these two as they are, so they must not be kept whole."""
    network = torch.nn.Sequential(LAYER, torch.nn.Hardswish(inplace=True))
    shapes = [{0: torch.export.Dim("rows", max=8)}]
    with pytest.warns(UserWarning, match="export a method for each shape"):
        pte = lower(exported(network, ROWS[0], dynamic_shapes=shapes))
    (got,) = Runtime.get().load_program(pte.data).load_method("forward").execute([ROWS[0][:3]])
    assert sqnr(network(ROWS[0][:3]), got) >= 100


# --- Options ---


def test_contexts_are_used_where_they_fit():
    pte = lower_network({"soc": "SM8550, 8 Elite"}, calibration=IMAGES)
    found = inspect(pte.save(), "--soc", "SM8750")
    assert (found["chips"], found["verdict"]["fit"]) == (["SM8550", "SM8750"], "chip")
    for soc, context in ("SM8750", "SM8750"), ("SM8650", None):
        (got,), report = run(pte, IMAGE, route="qnn", soc=soc)
        assert report["bundles"][0]["context"] == context and sqnr(NETWORK(IMAGE), got) >= 35
        assert report["totals"]["qnn_compiles"] == (context is None)


def test_inspect_gives_each_method_its_own_contexts():
    chips = {"first": "SM8550", "second": "SM8650"}
    methods = {name: exported(LAYER, ROWS[0]) for name in chips}
    pte = lower(methods, {name: [HexliftPartitioner({"soc": soc})] for name, soc in chips.items()})
    parts = inspect(pte.save())["parts"]
    assert {part["name"]: part["targets"][0]["soc"] for part in parts} == chips
    assert [(part["kind"], len(part["targets"])) for part in parts] == [("bundle", 1)] * 2
    assert parts[0]["bytes"] == parts[1]["bytes"]


@pytest.mark.parametrize(
    ("options", "settings", "words"),
    [
        ({"speed": 1}, {}, "speed"),
        ({"route": "gpu"}, {}, "auto.*hvx.*qnn"),
        ({"soc": "Z80"}, {}, "Z80"),
        ({"fallback": "cpu"}, {}, "before its chip is known"),
        ([CompileSpec("threads", b"many")], {}, "threads"),
        ({}, {"precision": "a4"}, "a8w8"),
    ],
)
def test_a_bad_option_is_refused_at_once(options, settings, words):
    with pytest.raises(ValueError, match=words):
        HexliftPartitioner(options, quantizer=settings)


def test_a_file_names_no_files():
    with pytest.warns(UserWarning, match="report is not stored"):
        pte = lower_network({"report": "r.json", "timeout": 678})
    (spec,) = pte.plans["forward"].delegates[0].compile_specs
    assert (spec.key, spec.value) == ("timeout", b"678")
    assert "does not take from a file" in load_error(pte.data.replace(b"timeout", b"qnn_dir"))


def test_each_source_of_options_wins_over_those_before(monkeypatch):
    monkeypatch.delenv("HEXLIFT_ROUTE")
    path = lower_network({"route": "reference"}).save()

    def outcome(*options, **variables):
        printed = programs.run(APP, path, "set:report=r.json", *options, **variables).stdout
        assert sqnr(NETWORK(torch.ones_like(IMAGE))[0], list(map(float, printed.split()))) >= 60
        report = json.loads(Path("r.json").read_text())
        return report["route"], report["soc"]

    assert outcome()[0] == "reference"
    variables = {"HEXLIFT_ROUTE": "hvx", "HEXLIFT_SOC": "SM8450"}
    assert outcome(**variables) == ("hvx", "SM8450")
    assert outcome("set:soc=SM8550", **variables) == ("hvx", "SM8550")
    assert outcome("set:soc=SM8550", "load:soc=SM8650", **variables) == ("hvx", "SM8650")


def test_options_from_python():
    registry = Runtime.get().backend_registry
    given = {"timeout": 77, "mha2sha": True, "performance_mode": "burst"}
    try:
        registry.set_option(BACKEND, given)
        with pytest.raises(RuntimeError):
            registry.set_option(BACKEND, {"timeout": 5, "speed": 1})
        asked = {"timeout": 0, "mha2sha": False, "performance_mode": ""}
        assert "speed" in last_error() and registry.get_option(BACKEND, asked) == given
    finally:
        registry.set_option(BACKEND, dict.fromkeys(given, ""))


# --- Errors that an app can catch ---


def last_error():
    return Runtime.get().backend_registry.get_option(BACKEND, {"last_error": ""})["last_error"]


def load_error(data):
    with pytest.raises(RuntimeError):
        Runtime.get().load_program(data).load_method("forward")
    return last_error()


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]


def test_a_damaged_payload_is_an_error():
    data = plain().data
    payload = re.search(rb"hexlift 1\0[^\0]*\0[^\0]*\0", data)
    bundle = data.index(b"\x89HXL")
    for at in *range(*payload.span()), *range(bundle, len(data), 331):
        assert "again" in load_error(flipped(data, at)), at
    assert sqnr(NETWORK(IMAGE), run(plain(), IMAGE)[0][0]) >= 60

    ends = payload.start(), payload.start() + 12, payload.end() - 3, payload.end() - 1
    for at in *ends, bundle:
        Path("bad.pte").write_bytes(flipped(data, at))
        assert "again" in programs.run(APP, "bad.pte", status=1).stdout
        refusal = programs.run(programs.SANITIZED / "bin/hexlift", "inspect", "bad.pte", status=1)
        assert "bad.pte" in refusal.stderr


def test_a_missing_library_is_an_error(monkeypatch):
    Path("empty").mkdir()
    printed = programs.run(APP, plain().save(), "load:route=qnn", "load:qnn_dir=empty", status=1)
    assert printed.stdout.startswith("Error::AccessFailed") and "empty" in printed.stdout
    monkeypatch.setenv("PATH", "empty")
    assert "qemu-hexagon" in load_error(plain().data)


def test_a_missing_backend_is_an_error():
    shutil.copytree(programs.BUILD / "python", "copy", symlinks=True)  # Its lib/ leads nowhere.
    code = "import hexlift.executorch; hexlift.executorch.register()"
    failure = programs.run(sys.executable, "-c", code, PYTHONPATH="copy", status=1).stderr
    assert "ImportError: cannot load hexlift's backend" in failure


def test_another_release_of_executorch_is_refused(monkeypatch):
    monkeypatch.setattr("importlib.metadata.version", lambda name: "1.60.0")
    with pytest.raises(ImportError, match="is for executorch 1.6, and 1.60.0 is installed"):
        register()


def test_an_index_out_of_range_fails_only_that_run():
    table, index = torch.nn.Embedding(5, 8), torch.tensor([4])
    program = Runtime.get().load_program(lower(exported(table, index)).data)
    method = program.load_method("forward")
    with pytest.raises(RuntimeError):
        method.execute([index + 1])
    assert "out of range" in last_error()
    assert torch.equal(method.execute([index])[0], table(index))


# --- The stored format ---


def test_the_first_format_still_runs():
    """fixtures/README.md says what the file computes."""
    x = torch.arange(8.0).view(2, 4)
    calls = [("forward", [x]), ("double", [x])]
    ((angles,), (twice,)), report = run_calls(FIXTURE.read_bytes(), calls)
    assert sqnr(torch.atan2(x + 1, x), angles) >= 100 and torch.equal(twice, x * 2)
    assert [node["op"] for node in report["nodes"] if node["route"] == "cpu"] == ["aten.atan2"]
    assert [part["kind"] for part in inspect(FIXTURE)["parts"]] == ["bundle"] * 2


# --- As it is installed ---

FROM_THE_WHEEL = """
import hexlift, lowering, torch
pte = lowering.lower(lowering.exported(lambda x: x * 3, torch.ones(2)))
pte.save()
print(hexlift.get_prefix(), *lowering.run(pte, torch.ones(2))[0][0].tolist())
"""


@pytest.mark.full
def test_the_wheel_serves_python_and_both_ways_of_linking():
    (wheel,) = (programs.BUILD / "dist").glob("hexlift-*.whl")
    programs.run(sys.executable, "-m", "pip", "install", "--no-deps", "--target", "site", wheel)
    prefix, tests = Path("site/hexlift").absolute(), programs.ROOT / "tests"
    folders = f"{prefix.parent}:{tests}:{tests}/with_torch"
    result = programs.run(sys.executable, "-c", FROM_THE_WHEEL, PYTHONPATH=folders)
    assert result.stdout == f"{prefix} 3.0 3.0\n"

    query = "pkg-config", "--cflags", "--libs", "executorch"
    found = programs.run(*query, PKG_CONFIG_PATH=programs.BUILD / "executorch/lib/pkgconfig")
    flags = *shlex.split(found.stdout), f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib"
    linked = "-Wl,--no-as-needed", "-lexecutorch_kernels_optimized", "-lexecutorch_backend_hexlift"
    own = prefix / "share/hexlift/executorch/backend.cpp", f"-I{prefix}/include"
    for before, after in ((), linked), (own, ["-lhexlift"]):
        programs.run("c++", tests / "helpers/executorch_app.cpp", *before, *flags, *after)
        assert programs.run_on_dsp("./a.out", "model.pte").stdout == "3\n3\n"
