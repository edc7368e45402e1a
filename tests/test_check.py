"""The command check, on real APKs."""

import json
import os
import struct
import zipfile
import zlib
from pathlib import Path

import pytest

import model_files as m
from apks import (
    DRIVER,
    LIB,
    UNPACKS,
    apk,
    in_lib,
    libc,
    library,
    manifest,
    ordinary,
    qnn,
    skel,
    versioned,
    with_utf8_strings,
)
from programs import ROOT, SANITIZED, run

CLI = SANITIZED / "bin/hexlift"
HEXLIFT, PLUGIN, RUNTIME = "libhexlift.so", "libonnxruntime_providers_qnn.so", "libonnxruntime.so"
DISPATCH, PREPARE = "libLiteRtDispatch_Qualcomm.so", "libQnnHtpPrepare.so"
OUR_DISPATCH, OUR_COMPILER = "libLiteRtDispatch_Hexlift.so", "libLiteRtCompilerPlugin_Hexlift.so"
SKEL = LIB + "libQnnHtpV79Skel.so"
OUR_CLASS = {"classes2.dex": b"dex\n035\0\x15Ldev/hexlift/Hexlift;\0"}


def hvx_app():
    return in_lib(HEXLIFT) | {"assets/model.hxl": m.bundle("SM8550")}


def qnn_route_app():
    return hvx_app() | qnn(73, 79) | in_lib(PLUGIN, RUNTIME, PREPARE)


def executorch_app():
    files = in_lib("libexecutorch.so", "libqnn_executorch_backend.so") | qnn(73, 79)
    return files | {"assets/model.pte": m.MULTI_SOC_PTE.read_bytes()}


def litert_app():
    models = {f"assets/{path.name}": path.read_bytes() for path in (m.TFLITE, m.LITERTLM)}
    return in_lib("libLiteRt.so", DISPATCH) | qnn(79) | models


def our_litert_app():
    return in_lib("libLiteRt.so", HEXLIFT, OUR_DISPATCH) | {
        "assets/a.tflite": m.OUR_TFLITE.read_bytes()
    }


def onnx_runtime_app():
    model = m.ep_context(payload=b"model.bin", embed_mode=0)
    models = {"assets/model.onnx": model, "assets/model.bin": m.CONTEXT}
    return in_lib(PLUGIN, RUNTIME) | qnn(79) | models


def without(files, *names):
    kept = {path: data for path, data in files.items() if Path(path).name not in names}
    assert len(kept) == len(files) - len(names)
    return kept


def check(*arguments):
    result = run(CLI, "check", "--json", *arguments, status=(0, 1))
    summary = json.loads(result.stdout)
    assert result.returncode == bool(summary["findings"]) and result.stderr == ""
    assert all(finding["message"] and finding["fix"] for finding in summary["findings"])
    return summary


def expect(path, *wanted, flags=()):
    """Each finding is a code and a file's name. Gives their texts."""
    findings = check(path, *flags)["findings"]
    assert sorted((f["code"], Path(f["file"]).name) for f in findings) == sorted(wanted)
    return "\n".join(f"{f['message']}: {f['fix']}" for f in findings)


def missing(*names):
    return [("missing-library", name) for name in names]


def refusal(*paths, **variables):
    result = run(CLI, "check", *paths, status=1, **variables)
    assert result.stdout == "" and result.stderr.startswith("hexlift: error: ")
    return result.stderr


# --- Correct apps ---


@pytest.mark.parametrize(
    ("files", "backends"),
    [
        (hvx_app, ["hexlift-hvx"]),
        (qnn_route_app, ["hexlift-hvx", "hexlift-qnn"]),
        (executorch_app, ["executorch-qnn"]),
        (litert_app, ["litert-qnn"]),
        (our_litert_app, ["hexlift-hvx"]),
        (onnx_runtime_app, ["onnxruntime-qnn"]),
    ],
)
@pytest.mark.parametrize("settings", [{}, {"extracts": False, "inside": DRIVER + UNPACKS}])
def test_a_correct_app_has_no_finding(files, backends, settings):
    summary = check(apk(files(), **settings))
    assert (summary["findings"], summary["backends"]) == ([], backends)
    assert (summary["package"], summary["target_sdk"]) == ("com.example.app", 35)
    assert summary["models"] and summary["extracts"] == (not settings)


def test_other_correct_apps():
    expect(apk(hvx_app(), extracts=False))  # Our skel is inside the library.
    expect(apk(executorch_app() | in_lib(HEXLIFT)))
    expect(apk(in_lib(PLUGIN, RUNTIME, "libQnnGpu.so", "libQnnSystem.so"), inside=""))
    linked_in = {LIB + "libexecutorch.so": library(code='const char id[] = "QnnBackend";')}
    expect(apk(without(executorch_app(), "libqnn_executorch_backend.so") | linked_in))
    built_in = {LIB + RUNTIME: library(code='const char path[] = "libQnnHtp.so";')}
    expect(apk(without(onnx_runtime_app(), PLUGIN) | built_in))
    plain = {LIB + "libdata.so": b"PK, and no library", "assets/cpu.tflite": m.cpu_tflite()}
    assert "no backend for the NPU" in run(CLI, "check", apk(plain, inside="")).stdout


# --- The manifest ---


@pytest.mark.parametrize("files", [hvx_app, litert_app])
def test_the_manifest_line_is_given(files):
    assert DRIVER in expect(apk(files(), inside=""), ("uses-native-library", "AndroidManifest.xml"))


def test_where_and_when_the_manifest_line_counts():
    finding = "uses-native-library", "AndroidManifest.xml"
    expect(apk(hvx_app(), inside="", after=DRIVER), finding)
    expect(apk(hvx_app(), inside=f'<activity android:name=".A">{DRIVER}</activity>'), finding)
    expect(apk(hvx_app(), inside=DRIVER.replace("cdsp", "adsp"), sdk=31), finding)
    expect(apk(hvx_app(), inside="", sdk="Baklava"), finding)
    expect(apk(hvx_app(), inside="", sdk=30))


def test_a_manifest_in_utf8():
    with zipfile.ZipFile(apk({}, extracts=False)) as source, zipfile.ZipFile("b.apk", "w") as copy:
        copy.writestr("AndroidManifest.xml", with_utf8_strings(source.read("AndroidManifest.xml")))
    assert check("b.apk") == check("app.apk")


def test_a_copy_of_the_driver():
    expect(apk(hvx_app() | in_lib("libcdsprpc.so")), ("bundled-driver", "libcdsprpc.so"))


# --- Extraction ---


def test_libraries_that_stay_in_the_apk():
    findings = [("not-extracted", name) for name in (DISPATCH, "libQnnHtpV79Skel.so")]
    text = expect(apk(litert_app(), extracts=False), *findings)
    assert "useLegacyPackaging = true" in text and "Hexlift.init(context)" in text
    expect(apk(litert_app() | OUR_CLASS, extracts=False))
    denied = DRIVER + UNPACKS.replace("true", "false")
    expect(apk(litert_app(), extracts=False, inside=denied), *findings)


def test_another_backends_code_for_the_dsp():
    name = "libggml-htp-v79.so"
    files = in_lib("libggml-hexagon.so") | {LIB + name: skel()}
    expect(apk(files))
    expect(apk(files, inside=""), ("uses-native-library", "AndroidManifest.xml"))
    assert "Hexlift.init" in expect(apk(files, extracts=False), ("not-extracted", name))
    expect(apk(files | OUR_CLASS, extracts=False))
    expect(apk(files, extracts=False, inside=DRIVER + UNPACKS))


def test_our_qnn_route_looks_for_its_plugin_as_a_file():
    names = PLUGIN, "libQnnHtpV73Skel.so", "libQnnHtpV79Skel.so"
    expect(apk(qnn_route_app(), extracts=False), *(("not-extracted", name) for name in names))


def test_a_skel_among_the_assets():
    files = without(litert_app(), "libQnnHtpV79Skel.so")
    files["assets/npu/libQnnHtpV79Skel.so"] = skel(4096)
    expect(apk(files), ("not-extracted", "libQnnHtpV79Skel.so"))
    expect(apk(files | OUR_CLASS))


def test_how_libraries_that_are_not_extracted_are_stored():
    expect(apk(hvx_app(), extracts=False, stored=False), ("compressed", HEXLIFT))
    text = expect(apk(in_lib(HEXLIFT), extracts=False, alignment=4096), ("zip-alignment", HEXLIFT))
    assert f"byte {Path('app.apk').read_bytes().index(ordinary())} of" in text
    expect(apk(hvx_app(), stored=True, alignment=4))


# --- Missing libraries ---


def test_a_stub_without_its_skel_and_a_skel_without_its_stub():
    names = "libQnnHtpV75Skel.so", "libQnnHtpV81Stub.so"
    text = expect(apk(without(litert_app() | qnn(75, 81), *names)), *missing(*names))
    assert "v75 (SM8650)" in text and "v81 (SM8850)" in text and "14001" in text


def test_no_libraries_for_one_chip_of_a_model():
    names = "libQnnHtpV73Stub.so", "libQnnHtpV73Skel.so"
    for files in executorch_app(), qnn_route_app():
        text = expect(apk(without(files, *names)), *missing(*names))
        assert "v73 (SM8550, which is a target of assets/model." in text


def test_a_model_that_fits_none_of_the_libraries():
    files = litert_app() | {"res/xY": m.tflite("SM8650")}
    wanted = missing("libQnnHtpV75Stub.so", "libQnnHtpV75Skel.so")
    assert "SM8750 is v79" in expect(apk(files), *wanted, ("model-fits-no-chip", "xY"))


def test_no_stub_and_no_skel_at_all():
    expect(apk(in_lib(DISPATCH) | qnn()), *missing("libQnnHtpVNNSkel.so"))


@pytest.mark.parametrize(
    ("files", "names"),
    [
        (hvx_app, [HEXLIFT]),
        (qnn_route_app, [PLUGIN, RUNTIME, PREPARE, "libQnnSystem.so"]),
        (executorch_app, ["libqnn_executorch_backend.so", "libQnnHtp.so"]),
        (litert_app, [DISPATCH]),
        (our_litert_app, [HEXLIFT, OUR_DISPATCH]),
        (onnx_runtime_app, [PLUGIN, RUNTIME]),
    ],
)
def test_missing_parts_of_a_backend(files, names):
    expect(apk(without(files(), *names)), *missing(*names))


def test_what_a_bundle_in_another_file_needs():
    files = in_lib(HEXLIFT) | {"assets/a.onnx": m.our_ep_context(m.bundle())}
    names = RUNTIME, "libonnxruntime_providers_hexlift.so"
    expect(apk(files), *missing(*names))
    expect(apk(files | in_lib(*names)))


def test_when_the_compiler_is_needed():
    files = without(qnn_route_app(), PREPARE)
    expect(apk(files), flags=["--ahead-of-time"])
    expect(apk(files | {"assets/model.hxl": m.bundle("SM8550", "SM8750")}))
    expect(apk(executorch_app() | {"assets/a.pte": m.qnn_pte(online=True)}), *missing(PREPARE))
    expect(apk(onnx_runtime_app() | {"assets/model.onnx": m.cpu_onnx()}), *missing(PREPARE))
    expect(apk(litert_app() | in_lib("libLiteRtCompilerPlugin_Qualcomm.so")), *missing(PREPARE))


def test_the_chips_that_an_app_is_meant_for():
    wanted = missing("libQnnHtpV75Stub.so", "libQnnHtpV75Skel.so")
    wanted += [("chip-has-no-model", "model.pte")]
    expect(apk(executorch_app()), *wanted, flags=["--soc", "8 Elite, 8 gen 3", "--soc", "v73"])
    expect(apk(hvx_app()), flags=["--soc", "v68"])
    for names in "SM1", "v73,":
        run(CLI, "check", "app.apk", "--soc", names, status=2)


def test_two_dispatch_libraries():
    other = "libLiteRtDispatch_MediaTek.so"
    assert other in expect(apk(litert_app() | in_lib(other)), ("two-dispatch-libraries", DISPATCH))
    expect(apk(litert_app() | in_lib(other) | OUR_CLASS))


def test_our_libraries_for_litert():
    files = our_litert_app() | in_lib(OUR_COMPILER)
    names = OUR_DISPATCH, OUR_COMPILER
    expect(apk(files, extracts=False), *(("not-extracted", name) for name in names))
    expect(apk(files | OUR_CLASS, extracts=False))
    expect(apk(in_lib(HEXLIFT, OUR_COMPILER)), *missing(OUR_DISPATCH))
    expect(apk(files | qnn(79) | in_lib(PLUGIN, RUNTIME)), *missing(PREPARE))
    (finding,) = check(apk(our_litert_app() | litert_app() | OUR_CLASS))["findings"]
    assert finding["code"] == "two-dispatch-libraries"


def test_damaged_and_misplaced_files():
    files = without(onnx_runtime_app(), "model.bin") | {
        "assets/cut.pte": m.PTE.read_bytes()[:9000],
        LIB + "libQnnHtp.so": b"version https://git-lfs.github.com/spec/v1\n",
        LIB + "libcut.so": ordinary()[:700],
        LIB + "libQnnSystem.so": library(machine="x86-64"),
        SKEL: ordinary(),
    }
    expect(
        apk(files),
        *[("missing-context", "model.bin"), ("damaged-model", "cut.pte")],
        *[("damaged-library", "libQnnHtp.so"), ("damaged-library", "libcut.so")],
        *[("wrong-machine", "libQnnSystem.so"), ("wrong-machine", "libQnnHtpV79Skel.so")],
    )


# --- Imports ---


@pytest.mark.parametrize("style", ["gnu", "sysv"])
@pytest.mark.parametrize(("machine", "folder"), [("arm64", LIB), ("arm", "lib/armeabi-v7a/")])
def test_an_import_from_a_library_that_is_not_needed(style, machine, folder):
    def built(*symbols, needs=()):
        return library(*symbols, ("libc.so", *needs), machine, flags=(f"--hash-style={style}",))

    others = " ".join(f"other_{i}" for i in range(40))
    files = {folder + "libcore.so": built(f"CreateEnvironment {others}", "malloc")}
    sampler = "sample", f"malloc CreateEnvironment {others}"
    text = expect(
        apk(files | {folder + "libsampler.so": built(*sampler)}),
        ("undefined-symbol", "libsampler.so"),
    )
    assert "CreateEnvironment" in text and "and 38 more" in text and "libcore.so does" in text
    assert "patchelf --add-needed libcore.so libsampler.so" in text and "malloc" not in text
    files[folder + "libmiddle.so"] = built("", "", needs=["libcore.so"])
    expect(apk(files | {folder + "libsampler.so": built(*sampler, needs=["libmiddle.so"])}))


def test_imports_that_no_library_has():
    core = versioned("libcore.so", "added_later")
    user = library("", "malloc nowhere added_later __android_log_print", (libc(), core))
    text = expect(
        apk(in_lib("libcore.so") | {LIB + "libuser.so": user}),
        *[("undefined-symbol", "libuser.so")] * 2,
    )
    assert "nowhere" in text and "added_later" in text and "liblog.so does" in text


def test_imports_that_are_no_fault():
    weak = "extern char optional[] __attribute__((weak)); void *use = optional;"
    system = libc(), "libz.so", "libandroid.so"
    files = {
        LIB + "libuser.so": library("", "malloc inflate AAsset_read", system, code=weak),
        LIB + "libstatic.so": library("malloc inflate optional"),
        LIB + "libgpu.so": library("", "malloc clFinish", (libc(), "libOpenCL.so")),
        LIB + "libping.so": library("ping", "pong", ("libpong.so",)),
        LIB + "libpong.so": library("pong", "ping", ("libping.so",)),
    }
    expect(apk(files, inside=DRIVER.replace("cdsprpc", "OpenCL")))


def test_a_needed_library_that_is_missing():
    files = {
        LIB + "libcxx.so": library("", "_Znwm", (libc(), "libc++_shared.so")),
        LIB + "liblinux.so": library("", "malloc", ("libc.so.6",)),
        "lib/x86_64/libc++_shared.so": library("_Znwm", machine="x86-64"),
    }
    names = "libcxx.so", "liblinux.so"
    text = expect(apk(files), *(("missing-dependency", name) for name in names))
    assert "add libc++_shared.so" in text and "built for Linux" in text


# --- Alignment ---


def test_every_library_is_checked_for_16_kib_whatever_its_machine():
    files = litert_app() | {
        SKEL: skel(4096),
        LIB + "libsmall.so": library(page=4096),
        LIB + "liblarge.so": library(page=65536),
        "lib/x86_64/libintel.so": library(machine="x86-64", page=8192),
        "lib/armeabi-v7a/libold.so": library(machine="arm", page=4096),  # No such phone has them.
    }
    names = "libQnnHtpV79Skel.so", "libsmall.so", "libintel.so"
    text = expect(apk(files), *(("alignment", name) for name in names))
    assert "move it to assets/" in text and "max-page-size=16384" in text and "8192 bytes" in text


# --- Splits ---


def test_a_set_of_splits():
    files = litert_app()
    libraries = {path: files.pop(path) for path in list(files) if path.startswith(LIB)}
    base = apk(files, "base.apk", root='android:isSplitRequired="true"')
    abi = apk(without(libraries, "libQnnHtpV79Skel.so"), "abi.apk", inside="", root='split="abi"')
    npu = apk({SKEL: skel()}, "npu.apk", inside="", root='split="npu"')
    expect(npu, flags=[base, abi])
    expect(base, *missing("libQnnHtpV79Skel.so"), flags=[abi])
    assert "without its splits" in refusal(base)
    assert "no base APK" in refusal(abi, npu)
    assert "second base APK" in refusal(abi, base, base)
    assert "not of com.example.app" in refusal(base, apk({}, package="com.example.other"))
    assert "one build" in refusal(base, apk({}, root='split="a" android:versionCode="2"'))


# --- What is no APK ---


def zipped(files, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile("other.zip", "w", method) as archive:
        for name, contents in files.items():
            archive.writestr(name, contents)
    return "other.zip"


def test_other_files_are_named():
    assert "bundletool" in refusal(zipped({"base/manifest/AndroidManifest.xml": ""}))
    assert "unzip it" in refusal(zipped({"splits/base.apk": ""}))
    assert "is text" in refusal(zipped({"AndroidManifest.xml": manifest()}))
    assert "neither stored nor deflated" in refusal(zipped({"a": "a"}, zipfile.ZIP_BZIP2))
    assert "set TMPDIR" in refusal(apk(hvx_app()), TMPDIR="absent")
    Path("cut.apk").write_bytes(Path("app.apk").read_bytes()[:-30])
    os.mkfifo("pipe")
    for path, words in ("cut.apk", "cut short"), ("pipe", "a pipe"), ("absent", "No such file"):
        assert words in refusal(path)


def bomb(megabytes, claimed, copies):
    """A zip whose entries are all one stream of zeros, which is never inflated here."""
    packer = zlib.compressobj(wbits=-15)
    data = (packer.compress(bytes(2**20)) + packer.flush(zlib.Z_FULL_FLUSH)) * megabytes + b"\3\0"
    name = b"AndroidManifest.xml"
    fields = struct.pack("<HHHIIIIHH", 20, 0, 8, 0, 0, len(data), claimed, len(name), 0)
    local = b"PK\3\4" + fields + name + data
    names = [name] + [b"%019d" % i for i in range(1, copies)]
    directory = b"".join(b"PK\1\2\x14\0" + fields + bytes(14) + name for name in names)
    end = struct.pack("<4s4xHHIIH", b"PK\5\6", copies, copies, len(directory), len(local), 0)
    Path("bomb.apk").write_bytes(local + directory + end)
    return "bomb.apk"


@pytest.mark.parametrize(
    ("megabytes", "claimed", "copies", "words"),
    [(4000, 4000 << 20, 1, "zip bomb"), (50, 50 << 20, 5000, "zip bomb"), (4000, 9, 1, "damaged")],
)
def test_a_zip_bomb_is_refused_before_it_is_unpacked(megabytes, claimed, copies, words):
    # With no right to write a byte, it would be killed if it unpacked any.
    result = run("prlimit", "--fsize=0", CLI, "check", bomb(megabytes, claimed, copies), status=1)
    assert words in result.stderr


# --- Output ---


def test_names_stay_text():
    with zipfile.ZipFile(apk({}), "a") as archive:
        archive.writestr(LIB + 'lib"\x1b[2J\n%s.so', library(page=4096, needs=("\x1b]0;\udcff",)))
        archive.writestr("assets/\x1b[2J", m.cpu_tflite())
    findings = check("app.apk")["findings"]
    assert [finding["file"] for finding in findings] == [LIB + 'lib"\x1b[2J\n%s.so'] * 2
    shown = run(CLI, "check", "app.apk", status=1).stdout
    assert 'lib"?[2J %s.so' in shown and "\x1b" not in shown


def test_the_example_in_the_docs():
    path = apk(without(executorch_app(), "libQnnHtpV79Skel.so"), inside="")
    assert run(CLI, "check", path, status=1).stdout in (ROOT / "docs/commands.md").read_text()
