"""The commands inspect and soc --pick, and the C function that picks."""

import ctypes
import json
import os
from pathlib import Path

import onnx.parser
import pytest

import model_files as m
from programs import BUILD, HEXLIFT, ROOT, SANITIZED, run
from qnn import run_peer

CLI = SANITIZED / "bin/hexlift"
FAKE_DRIVER = SANITIZED / "fake_driver"


def saved(model, name="model"):
    if isinstance(model, Path):
        return model
    Path(name).write_bytes(model)
    return name


def inspect(model, *flags, status=0):
    return json.loads(run(CLI, "inspect", saved(model), "--json", *flags, status=status).stdout)


def refusal(model):
    result = run(CLI, "inspect", saved(model), "--json", status=1)
    assert result.stdout == "" and result.stderr.startswith("hexlift: error: ")
    return result.stderr


def target(soc, hexagon, fp16=False, vtcm=8, qnn="2.51.0"):
    figures = {"hexagon_version": hexagon, "vtcm_mib": vtcm, "needs_fp16": fp16}
    return {"soc": soc, "qnn_version": qnn} | figures


# --- What Qualcomm's backends wrote ---


def test_a_program_of_executorch():
    found = inspect(m.PTE)
    (part,) = found.pop("parts")
    assert found == {
        **{"file": str(m.PTE), "format": "pte", "bytes": 54784, "portable": False},
        **{"runtime": ["ExecuTorch", "QnnBackend", "QNN"], "least_qnn": "2.51.0"},
        **{"chips": ["SM8550"], "hexagon_versions": [73]},
    }
    assert (part["name"], part["kind"], part["bytes"]) == ("forward", "qnn_context", 53504)
    assert (part["targets"], part["spec_layout"]) == ([target("SM8550", 73)], "1.1")
    assert part["spec"]["soc_info"]["soc_model"] == "SM8550"
    assert part["spec"]["backend_options"]["htp_options"]["precision"] == "kHtpQuantized"


def test_a_program_for_two_chips():
    (part,) = inspect(m.MULTI_SOC_PTE)["parts"]
    assert part["targets"] == [target("SM8550", 73, True), target("SM8750", 79, True)]
    targets = part["spec"]["target_options"]["targets"]
    assert [t["soc_info"]["htp_info"]["htp_arch"] for t in targets] == [73, 79]


@pytest.mark.parametrize(("path", "framework"), [(m.TFLITE, "LiteRT"), (m.LITERTLM, "LiteRT-LM")])
def test_models_of_litert(path, framework):
    found = inspect(path)
    assert found["format"] == path.suffix[1:]
    assert found["runtime"] == [framework, "libLiteRtDispatch_Qualcomm.so", "QNN"]
    (part,) = found["parts"]
    assert (part["name"], part["backend"], part["bytes"]) == ("qnn_partition_0", "Qualcomm", 49152)
    assert part["targets"] == [target("SM8750", 79)]


@pytest.mark.parametrize("embeds", ["0", "1"])
def test_a_model_of_qualcomms_provider(embeds):
    model = onnx.parser.parse_model(
        '<ir_version: 10, opset_import: ["": 21]> '
        "g (float[2, 8] x, float[8, 8] w) => (float[2, 8] y) { y = MatMul(x, w) }"
    )
    path = Path("model.onnx").resolve()
    config = {"ep.context_enable": "1", "ep.context_file_path": str(path)}
    result = run_peer(model, None, config | {"ep.context_embed_mode": embeds})
    assert result.outcome == "ran", result.message
    found = inspect(path, "--soc", "SM8650", status=1)
    assert (found["hexagon_versions"], found["least_qnn"]) == ([79], "2.51.0")
    assert "v79" in found["verdict"]["reason"] and "SM8650 is v75" in found["verdict"]["reason"]
    (part,) = found["parts"]
    assert part["bytes"] > 10000 and part["file"] == (None if embeds == "1" else "model_qnn.bin")


def test_the_example_in_the_docs():
    os.symlink(m.TFLITE, m.TFLITE.name)
    shown = run(CLI, "inspect", m.TFLITE.name, "--soc", "8 Gen 3", status=1).stdout
    assert shown in (ROOT / "docs/commands.md").read_text()


# --- ExecuTorch's options ---

HTP = {
    **{"max_sf_buf_size": -7, "performance_mode": "kHtpBalanced", "precision": "kHtpFp16"},
    **{"pd_session": "kHtpSignedPd", "use_conv_hmx": True, "use_dlbc": False},
    **{"use_fold_relu": True, "use_multi_contexts": False, "use_weight_sharing": True},
    **{"use_slc_allocator": False, "use_graph_splitting": False},
}
PACKAGE = {
    **{"op_package_name": "pack", "op_package_path": "/data/libpack.so", "target": "HTP"},
    **{"interface_provider": "provider", "custom_op_name": "torch.op"},
    **{"qnn_op_type_name": "QnnOp", "platform": "AARCH64_ANDROID"},
}
COMMON = {
    **{"log_level": "kLogLevelVerbose", "online_prepare": False, "saver": True},
    **{"dump_intermediate_outputs": True, "profile_level": "kProfileOptrace"},
    **{"shared_buffer": True, "is_from_context_binary": False, "saver_output_dir": "saved"},
    "op_package_options": {"op_package_infos": [PACKAGE]},
}
SM8650 = {"soc_model": "SM8650", "htp_info": {"htp_arch": 75, "vtcm_size_in_mb": 8}}


def spec_of(spec):
    (part,) = inspect(m.pte(("QnnBackend", m.CONTEXT, spec)))["parts"]
    return part["spec_layout"], part["spec"]


@pytest.mark.parametrize("force_defaults", [False, True])
def test_every_field_of_the_current_layout(force_defaults):
    layout, spec = spec_of(m.full_spec(force_defaults=force_defaults))
    targets = spec.pop("target_options")
    assert layout == "1.1" and spec == COMMON | {
        "library_path": "libQnnHtp.so",
        "use_mha2sha": True,
        "soc_info": {
            "soc_model": "SM8850",
            "htp_info": {"htp_arch": 81, "vtcm_size_in_mb": 8},
            "lpai_info": {"lpai_hardware_version": 6},
        },
        "backend_options": {
            "backend_type": "kHtpBackend",
            "htp_options": HTP | {"use_graph_splitting": True},
            "gpu_options": {
                **{"performance_mode": "kGpuPerfHintLow", "precision": "kGpuPrecisionUserProvided"},
                **{"use_memory_optimizations": True, "use_node_optimizations": False},
                **{"use_queue_recording": True, "use_weight_sharing": False},
            },
            "lpai_options": {
                **{"fps": 30, "ftrt_ratio": 10, "client_perf_type": "kNonRealTime"},
                **{"affinity": "kSoft", "core_selection": 3, "target_env": "kAdsp"},
            },
        },
    }
    assert targets["fcb_reference_weight_sharing"] is True
    assert [t["soc_info"] for t in targets["targets"]] == [SM8650]


@pytest.mark.parametrize(
    ("layout", "graph_name", "extra", "path"),
    [
        ("1.0", ["forward", "prefill"], {}, ""),
        ("1.0", "forward", {}, "/data/x"),
        ("0.x", "forward", {"multiple_graphs": False}, ""),
        ("0.x", "", {"multiple_graphs": True}, "/data/x"),
    ],
)
def test_every_field_of_the_older_layouts(layout, graph_name, extra, path):
    backend = {"backend_type": "kHtpBackend", "htp_options": HTP | {"skel_library_dir": path}}
    fields = {"soc_info": SM8650, "backend_options": backend, "graph_name": graph_name}
    fields |= COMMON | extra | {"library_path": path, "use_mha2sha": False}
    spec = m.old_spec(graph_name, *extra.values(), library=path, skels=path)
    assert spec_of(spec) == (layout, fields)


def test_an_older_layout_with_no_empty_strings():
    layout, spec = spec_of(m.flatbuffer(m.table(m.soc_info("SM8650"), None, ["forward"], None, 2)))
    assert (layout, spec["graph_name"], spec["log_level"]) == ("1.0", ["forward"], "kLogLevelWarn")


def test_a_log_level_that_could_be_an_offset_to_a_string():
    # It is the table's last field, and the string that was written last follows it.
    layout, spec = spec_of(m.flatbuffer({3: 4, 0: m.soc_info("SM8650"), 2: "path"}))
    assert (layout, spec["log_level"], spec["library_path"]) == ("1.1", "kLogLevelVerbose", "path")


def test_what_a_later_release_adds_is_shown():
    spec = m.flatbuffer({0: m.soc_info((200, 91, 16)), 1: m.table(2), 6: 9, 15: True})
    found = inspect(m.pte(("QnnBackend", m.CONTEXT, spec)), "--soc", "SM8750", status=1)
    (part,) = found["parts"]
    assert part["targets"] == [target(None, 91, vtcm=16, qnn=None)]
    assert (part["spec"]["profile_level"], part["spec"]["field_15"]) == (9, None)


# --- Our own ---

BUNDLE = m.bundle("SM8550", "SM8750", fp16=True)
WRAPPED = {
    "hxl": BUNDLE,
    "pte": m.pte(("HexliftBackend", BUNDLE, m.spec("SM8650")), ("XnnpackBackend", b"x")),
    "tflite": m.tflite("SM8650", "Hexlift", BUNDLE),
    "litertlm": m.litertlm(m.tflite(maker="", bytecode=BUNDLE)),
    "onnx": m.our_ep_context(BUNDLE),
}


@pytest.mark.parametrize("kind", WRAPPED)
def test_a_bundle_is_known_in_any_file(kind):
    found = inspect(WRAPPED[kind], "--soc", "SM8650")
    assert (found["format"], found["portable"], found["verdict"]["fit"]) == (kind, True, "portable")
    assert "hexlift" in found["runtime"] and "QNN" not in found["runtime"]
    part = found["parts"][0]
    assert (part["kind"], part["bytes"]) == ("bundle", len(BUNDLE))
    assert part["targets"] == [target("SM8550", 73, True), target("SM8750", 79, True)]


def test_what_compile_writes():
    model = '<ir_version: 10, opset_import: ["": 21]> g (float[2, 8] x) => (float[2, 8] y)'
    onnx.save(onnx.parser.parse_model(model + "{ y = Sigmoid(x) }"), "plain.onnx")
    for name in "model.hxl", "model.onnx":
        run(HEXLIFT, "compile", "plain.onnx", "--soc", "SM8650", "-o", name)
        found = inspect(Path(name), "--soc", "8 gen 3")
        assert found["parts"][0]["targets"] == [target("SM8650", 75, True)]
        assert found["verdict"]["fit"] == "chip"
    assert inspect(Path("model.hxl"))["inputs"] == [{"name": "x", "type": "f32", "shape": [2, 8]}]


def test_a_payload_beside_the_model():
    Path("folder").mkdir()
    path = Path(saved(m.our_ep_context(b"a.hxl", embed_mode=0), "folder/model.onnx"))
    assert "folder/a.hxl" in refusal(path) and "keep that file beside the model" in refusal(path)
    saved(BUNDLE, "folder/a.hxl")
    assert inspect(path)["chips"] == ["SM8550", "SM8750"]
    for name in b"../folder/a.hxl", os.fsencode(Path("folder/a.hxl").resolve()):
        assert "outside the model's folder" in refusal(m.our_ep_context(name, embed_mode=0))


# --- Verdicts ---


@pytest.mark.parametrize("name", ["sm8750", "SM8750-AB", "8 Elite", "v79", "Snapdragon® 8 elite"])
def test_chips_as_people_type_them(name):
    assert inspect(m.TFLITE, "--soc", name)["verdict"]["soc"] == "SM8750"
    assert pick(name, m.PTE, m.TFLITE) == 1


VERDICTS = [
    (m.qnn_pte("SM8650"), "SM8550", "none", "for SM8650 (v75), and SM8550 is v73"),
    (m.PTE, "SM8750", "none", "for SM8550 (v73), and SM8750 is v79"),
    (m.PTE, "QCS8550", "chip", "for SM8550 (v73)"),
    (m.PTE, "QCS9100", "version", "QCS9100 has that Hexagon too"),
    (m.PTE, "SM8635", "version", "may have less VTCM"),
    (m.PTE, "SSG2115P", "none", "8 MiB of VTCM, and SSG2115P has 2"),
    (m.PTE, "None", "none", "there is none"),
    (m.MULTI_SOC_PTE, "SM8750", "chip", "for SM8750 (v79)"),
    (m.MULTI_SOC_PTE, "SM7675", "none", "FP16, which QNN lacks on SM7675"),
    (m.MULTI_SOC_PTE, "SM8650", "none", "SM8550 (v73), SM8750 (v79), and SM8650 is v75"),
    (m.qnn_pte(online=True), "SM8750", "portable", "on the device"),
    (m.qnn_pte(backend=1), "SM8550", "chip", "not for its NPU"),
    (m.qnn_pte(backend=4), "QCS9100", "none", "another engine"),
    (m.pte(("QnnBackend", b"x", m.spec()), ("QnnBackend", b"x")), "v73", "none", "does not say"),
    (m.ep_context(None), "SM8750", "none", "does not say which chip"),
    (m.pte(("XnnpackBackend", b"x")), "none", "cpu", "nothing in it"),
    (m.pte(("NeuropilotBackend", b"x")), "SM8750", "none", "'NeuropilotBackend'"),
    (m.tflite("MT6991", "MediaTek"), "SM8750", "none", "'MediaTek'"),
    (m.tflite("SM9999"), "SM8750", "none", "for SM9999, and"),
    (m.ep_context("SM8550"), "SM8750", "older", "to get its full speed"),
    (m.ep_context(source="OpenVINO"), "SM8750", "none", "'OpenVINO'"),
    (BUNDLE, "SM8635", "portable", "needs FP16"),
    (BUNDLE, "none", "none", "there is none"),
]


@pytest.mark.parametrize(("model", "soc", "fit", "words"), VERDICTS, ids=range(len(VERDICTS)))
def test_verdicts(model, soc, fit, words):
    verdict = inspect(model, "--soc", soc, status=int(fit == "none"))["verdict"]
    assert (verdict["fit"], verdict["runs"]) == (fit, fit != "none") and words in verdict["reason"]


@pytest.mark.parametrize(
    ("model", "fit"), [(m.TFLITE, "none"), (BUNDLE, "portable")], ids=["a", "b"]
)
def test_a_context_from_a_newer_qnn(model, fit):
    flags = "--soc", "SM8750", "--qnn-version"
    verdict = inspect(model, *flags, "2.40", status=int(fit == "none"))["verdict"]
    assert verdict["fit"] == fit and "2.51.0" in verdict["reason"] and "2.40" in verdict["reason"]
    assert inspect(model, *flags, "v2.52.0")["verdict"]["fit"] == "chip"


@pytest.mark.parametrize(
    "flags",
    [["--soc", "SM1"], ["--soc", ""], ["--soc", "8", "Elite"], ["--qnn-version", "2.51"]]
    + [["--soc", "v79", "--qnn-version", "new"]],
)
def test_wrong_usage(flags):
    assert "hexlift: error: " in run(CLI, "inspect", m.PTE, *flags, status=2).stderr


# --- Large, damaged and hostile files ---


def peak_megabytes(*command):
    """GNU time's figure. A child of this process would start with all of Python's memory."""
    result = run("/usr/bin/time", "-f", "%M", *command)
    return result, int(result.stderr.split()[-1]) * 1024 / 1e6


def test_a_file_of_2_gb_is_not_read_into_memory():
    each = 2**30 + 16384
    model = m.tflite(size=each - m.BYTECODE_AT)
    starts = 16384, 16384 + each
    with open("big.litertlm", "wb") as file:
        file.write(m.litertlm_header(*((start, start + each, 3) for start in starts)))
        for start in starts:
            file.seek(start)
            file.write(model)
        file.truncate(starts[1] + each)
    result, megabytes = peak_megabytes(HEXLIFT, "inspect", "big.litertlm", "--json")
    assert [part["bytes"] for part in json.loads(result.stdout)["parts"]] == [each - 1024] * 2
    assert megabytes < 50


@pytest.mark.parametrize(
    "path", [m.PTE, m.MULTI_SOC_PTE, m.TFLITE, m.LITERTLM], ids=lambda path: path.name
)
def test_a_file_that_is_cut_short(path):
    for kept in 12, 600, -1:
        assert "cut short or damaged" in refusal(path.read_bytes()[:kept])


FAULTS = {
    "the file is empty": b"",
    "git lfs pull": b"version https://git-lfs.github.com/spec/v1\n",
    "not a .hxl, .pte": b"GGUF" + bytes(100),
    "starts as an ONNX model does": m.ep_context()[:-1],
    "format 2": b"LITERTLM\2" + bytes(100),
    "its qnn_compile_spec is cut short": m.pte(("QnnBackend", b"x", m.spec()[:-20])),
    "a context is empty": m.pte(("QnnBackend", b"", m.spec())),
    "this is not a bundle": m.our_ep_context(b"something else"),
    "the bundle is truncated": m.tflite(bytecode=BUNDLE[:-1]),
    "does not match its checksum": BUNDLE[:-1] + b"?",
    "describes far more": m.litertlm_header(*[(4096, 44096, 3)] * 100).ljust(4096)
    + m.tflite().ljust(40000),
}


@pytest.mark.parametrize("words", FAULTS)
def test_faults_are_named(words):
    assert words in refusal(FAULTS[words])


def test_paths_that_are_no_files():
    os.mkfifo("pipe")
    for name, words in ("pipe", "a pipe"), (".", "a folder"), ("absent", "No such file"):
        assert words in refusal(Path(name))


def test_names_stay_text():
    name = 'a"\x1b[2J\n\u202e'
    spec = m.flatbuffer({0: m.soc_info("SM8550"), 2: name})
    path = Path(saved(m.pte((name, b"x", spec), ("\udcff", b"x"), method=name), name))
    first, second = inspect(path)["parts"]
    assert first["name"] == first["backend"] == first["spec"]["library_path"] == name
    assert second["backend"] == "?"
    shown = run(CLI, "inspect", path, "--soc", "v73", status=1).stdout
    shown += run(CLI, "soc", "--soc", "v73", "--pick", path, status=1).stderr
    assert 'a"?[2J ?' in shown and not {"\x1b", "\u202e"} & set(shown)


# --- Picking ---


def pick(soc, *models, **variables):
    paths = [saved(model, f"model {i}") for i, model in enumerate(models)]
    result = run(CLI, "soc", "--soc", soc, "--json", "--pick", *paths, **variables)
    choice = json.loads(result.stdout)
    assert choice["file"] == str(paths[choice["index"]]) and choice["reason"]
    return choice["index"]


def test_the_order_of_choice():
    same_version = m.qnn_pte((75, 79, 8))
    best_first = [
        m.LITERTLM,
        same_version,
        m.bundle("SM8550"),
        m.cpu_onnx(),
        m.ep_context("SM8650"),
    ]
    for i in range(len(best_first)):
        left = [m.PTE, *reversed(best_first[i:])]
        assert pick("SM8750", *left) == len(left) - 1
    assert pick("SM8750", m.TFLITE, m.LITERTLM) == 0


def test_only_the_path_is_printed():
    path = saved(m.PTE.read_bytes(), "a\tb\u200f.pte")
    assert run(CLI, "soc", "--pick", m.TFLITE, path, HEXLIFT_SOC="v73").stdout == f"{path}\n"


def test_a_device_with_no_npu_gets_no_file_for_one(tmp_path):
    for_npus = [m.TFLITE, BUNDLE, m.qnn_pte(online=True), m.tflite("MT6991", "MediaTek")]
    assert pick("", *for_npus, m.cpu_tflite()) == 4
    assert "add a file for the CPU" in run(CLI, "soc", "--pick", m.TFLITE, status=1).stderr
    # Where the driver does not load, not even the option gives it one.
    (tmp_path / "libcdsprpc.so").write_text("not a library")
    assert pick("SM8750", *for_npus, m.cpu_tflite(), LD_LIBRARY_PATH=tmp_path) == 4


@pytest.mark.parametrize("soc", ["", "SM8750"])
def test_a_chip_in_no_table_gets_the_file_for_its_dsp(soc):
    small = m.qnn_pte((46, 73, 2))  # This DSP is v73, with 2 MiB of VTCM.
    assert pick(soc, m.TFLITE, m.PTE, BUNDLE, small, LD_LIBRARY_PATH=FAKE_DRIVER) == 3
    assert pick(soc, m.TFLITE, m.PTE, BUNDLE, LD_LIBRARY_PATH=FAKE_DRIVER) == 2


@pytest.mark.parametrize(("version", "words"), [("66", "is Hexagon v66"), ("0", "does not tell")])
def test_a_dsp_that_is_not_known_to_be_an_npu(version, words):
    driver = {"LD_LIBRARY_PATH": FAKE_DRIVER, "FAKE_HEXAGON": version}
    assert pick("", BUNDLE, m.qnn_pte(online=True), m.cpu_tflite(), **driver) == 2
    assert words in run(CLI, "soc", "--pick", saved(BUNDLE), status=1, **driver).stderr


def test_when_none_can_be_picked():
    result = run(CLI, "soc", "--soc", "SM8650", "--pick", m.PTE, m.TFLITE, status=1)
    assert result.stdout == "" and "(v73)" in result.stderr and "(v79)" in result.stderr
    assert "absent" in run(CLI, "soc", "--soc", "v73", "--pick", m.PTE, "absent", status=1).stderr
    run(CLI, "soc", "--pick", status=2)


class Variant(ctypes.Structure):
    _fields_ = [("path", ctypes.c_char_p), ("data", ctypes.c_char_p), ("bytes", ctypes.c_size_t)]


def test_the_function_takes_paths_and_memory():
    library = ctypes.CDLL(str(BUILD / "lib/libhexlift.so"))
    options, index, why = ctypes.c_void_p(), ctypes.c_size_t(), ctypes.create_string_buffer(1024)
    assert library.hl_options_create(ctypes.byref(options), None) == 0
    data = m.TFLITE.read_bytes()
    variants = (Variant * 2)(Variant(bytes(m.PTE)), Variant(None, data, len(data)))
    for soc, status, wanted in (b"8 gen 2", 0, 0), (b"8 elite", 0, 1), (b"v75", 2, 2), (b"", 2, 2):
        assert library.hl_options_set(options, b"soc", soc, None) == 0
        count = ctypes.c_size_t(2)
        assert library.hl_variant_pick(options, variants, count, ctypes.byref(index), why) == status
        assert index.value == wanted and why.value
    library.hl_options_destroy(options)
