"""The installed tree, the wheel, and the builds for other systems."""

import json
import os
import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest

from programs import BUILD, HEXLIFT, MODELS, PHOTOS, ROOT, completion, run, run_on_dsp

AARCH64 = BUILD / "aarch64"
QEMU = "qemu-aarch64", "-L", BUILD / "sysroot-arm64"
LIBRARIES = ["libhexlift.so", "libggml-hexlift.so", "libonnxruntime_providers_hexlift.so"]
EXECUTORCH = "libexecutorch_backend_hexlift.so"  # It alone is C++, which the musl build lacks.
LIBRARIES += ["libLiteRtCompilerPlugin_Hexlift.so", "libLiteRtDispatch_Hexlift.so"]
# Tests have caches of their own, but this one holds the downloads that every build shares.
DOWNLOADS = {"XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME", "")}
PRODUCT = "3.928 -0.238\n"


def install(build):
    """The tree is moved afterwards, so it cannot know its own path."""
    run("cmake", "--install", build, "--strip", "--prefix", Path("first").absolute())
    return Path("first").rename("my tree").absolute()


def check_libraries(tree):
    for name in LIBRARIES:
        loads = re.findall(r"LOAD .* (0x\w+)\n", run("readelf", "-lW", tree / "lib" / name).stdout)
        assert loads and all(int(alignment, 16) % 16384 == 0 for alignment in loads), name
        needs = re.findall(r"NEEDED.*\[(.*?)\.so", run("readelf", "-d", tree / "lib" / name).stdout)
        assert all(re.fullmatch("libc|libm|libhexlift|ld-linux.*", need) for need in needs), name
    library = tree / "lib/libhexlift.so"
    assert library.stat().st_size <= 2_000_000
    headers = (path for path in (tree / "include/hexlift").iterdir() if path.name != "onnx.h")
    text = "".join(path.read_text() for path in headers)
    declared = set(re.findall(r"^HL_API [^(]*?(\w+)\(", text, re.MULTILINE))
    assert set(run("nm", "-D", "--defined-only", "-j", library).stdout.split()) == declared


def check_executorch_library(tree):
    facts = run("readelf", "-ldW", tree / "lib" / EXECUTORCH).stdout
    assert {int(each, 16) % 16384 for each in re.findall(r"LOAD .* (0x\w+)\n", facts)} == {0}
    assert all(f"[{name}]" in facts for name in ("libexecutorch.so", "libhexlift.so", "$ORIGIN"))


def test_the_installed_tree_stands_alone():
    tree = install(BUILD)
    check_executorch_library(tree)
    check_libraries(tree)
    assert not any(path.is_symlink() for path in tree.rglob("*"))
    for path in tree / "bin/hexlift", *(tree / "lib" / name for name in LIBRARIES[1:]):
        assert f"libhexlift.so => {tree}/" in run("ldd", path).stdout
    assert "No step failed" in run(tree / "bin/hexlift", "doctor").stdout


def test_the_example_builds_by_pkg_config():
    folder = install(BUILD) / "lib"
    query = "pkg-config", "--cflags", "--libs", "hexlift >= 0.1"
    flags = shlex.split(run(*query, PKG_CONFIG_PATH=folder / "pkgconfig").stdout)
    run("cc", ROOT / "examples/matmul.c", *flags, "-o", "matmul")
    assert run_on_dsp("./matmul", LD_LIBRARY_PATH=folder).stdout == PRODUCT


def check_example_builds_by_cmake(prefix):
    run("cmake", "-G", "Ninja", "-S", ROOT / "examples", "-B", "out", CMAKE_PREFIX_PATH=prefix)
    run("cmake", "--build", "out")
    assert run_on_dsp("out/matmul").stdout == PRODUCT


def test_the_example_builds_by_cmake():
    check_example_builds_by_cmake(install(BUILD))


def pip_install(requirement):
    run(sys.executable, "-m", "venv", "env")
    run("env/bin/pip", "install", requirement, **DOWNLOADS)


def from_environment(*arguments, route):
    """The environment is not activated, so its parts must find each other."""
    flags = "--route", route, "--report", "r.json"
    result = run("env/bin/hexlift", arguments[0], *flags, *arguments[1:], VIRTUAL_ENV="")
    report = json.loads(Path("r.json").read_text())
    assert report["route"] == route and report["totals"]["declined"] == 0
    assert report["totals"]["packets" if route == "hvx" else "qnn_runs"] > 0
    return result.stdout


def check_classifies(route):
    photo = sorted(PHOTOS.glob("*/imagenet_*"))[0]
    labels = MODELS / "imagenet-labels.txt"
    label = labels.read_text().splitlines()[int(photo.stem.rpartition("_")[2])]
    model = MODELS / "resnet18-a8w8.onnx"
    assert label in from_environment("run", model, photo, "--labels", labels, route=route)


REGISTERING = """
import hexlift, onnxruntime, os
onnxruntime.register_execution_provider_library(hexlift.get_ep_name(), hexlift.get_library_path())
assert hexlift.get_ep_name() in [device.ep_name for device in onnxruntime.get_ep_devices()]
assert all(os.path.isfile(hexlift.get_library_path(name)) for name in ("GGML", "executorch", "c"))
print("hexlift", hexlift.__version__)
print(hexlift.get_prefix())
"""


def check_environment():
    check_classifies("hvx")
    on_cpu = run(*completion(4)).stdout
    assert from_environment("exec", "--", *completion(4), route="hvx") == on_cpu
    version, prefix = run("env/bin/python", "-c", REGISTERING).stdout.splitlines()
    assert version == run("env/bin/python", "-m", "hexlift", "--version").stdout.strip()
    wrong = "import hexlift; hexlift.get_library_path('tvm')"
    assert "use onnxruntime, ggml" in run("env/bin/python", "-c", wrong, status=1).stderr
    check_example_builds_by_cmake(prefix)
    return Path(prefix)


@pytest.mark.full
def test_the_wheel():
    (wheel,) = (BUILD / "dist").glob("hexlift-*-py3-none-manylinux*.whl")
    pip_install(f"{wheel}[qnn]")
    prefix = check_environment()
    check_classifies("qnn")
    doctor = run("env/bin/hexlift", "doctor", "--route", "qnn", VIRTUAL_ENV="").stdout
    assert "HTP simulator" in doctor
    loaded = re.findall(r"(lib\S+?)\.so\S* => (\S+)", run("ldd", prefix / "bin/hexlift").stdout)
    foreign = {name for name, path in loaded if not path.startswith(str(prefix))}
    assert foreign <= {"libc", "libm", "libz"}


@pytest.mark.full
def test_the_wheel_with_litert():
    (wheel,) = (BUILD / "dist").glob("hexlift-*-py3-none-manylinux*.whl")
    run(sys.executable, "-m", "venv", "env")
    run("env/bin/pip", "install", f"{wheel}[litert]", "pillow")
    compiling = "import sys, hexlift.litert; hexlift.litert.compile(sys.argv[1], 'npu.tflite')"
    run("env/bin/python", "-c", compiling, MODELS / "resnet18.tflite")
    files = "npu.tflite", PHOTOS / "test/imagenet_15_99.jpg", MODELS / "imagenet-labels.txt"
    assert (
        "goose" in run_on_dsp("env/bin/python", ROOT / "examples/litert_classify.py", *files).stdout
    )


@pytest.mark.full
def test_pip_installs_from_git():
    pip_install(f"git+{ROOT.as_uri()}")
    check_environment()


@pytest.mark.full
def test_the_aarch64_libraries():
    tree = install(AARCH64)
    assert "AArch64" in run("readelf", "-h", tree / "lib/libhexlift.so").stdout
    check_libraries(tree)
    assert "No step failed" in run(*QEMU, tree / "bin/hexlift", "doctor").stdout


# The others need ggml, ONNX Runtime or QNN for arm64.
SUITES = {path.stem for path in (ROOT / "tests/c").glob("*.c")}
SUITES -= {"fixture", "ggml_faults", "precompiled", "qnn_stack", "transformers"}


@pytest.mark.full
@pytest.mark.parametrize("suite", sorted(SUITES))
def test_aarch64_passes_the_suite(suite):
    left_out = ["qnn_*"] if suite == "experts" else []
    assert "PASSED" in run(*QEMU, AARCH64 / f"lib/test_{suite}", *left_out).stderr


def check_same_bits(program, *ops):
    record = run(HEXLIFT, "selftest", "--json", "--threads", 1, *ops).stdout
    Path("desk.json").write_text(record)
    flags = "--json", "--threads", 1, "--against", "desk.json"
    result = json.loads(run(*program, "selftest", *flags, status=(0, 1)).stdout)
    assert result["against"]["first_cases"] == [] and result["failures"] == []
    assert result["totals"]["digest"] == json.loads(record)["totals"]["digest"]
    return result


@pytest.mark.full
def test_aarch64_has_the_same_bits_in_every_kernel():
    assert check_same_bits((*QEMU, AARCH64 / "bin/hexlift"))["system"].endswith("aarch64")


@pytest.mark.full
def test_aarch64_has_the_same_bits_in_a_whole_network():
    run(HEXLIFT, "compile", MODELS / "resnet18-a8w8.onnx", "-o", "net.hxl")
    shutil.copy(sorted(PHOTOS.glob("*/imagenet_*"))[0], "photo.jpg")
    outputs = []
    for program in (HEXLIFT,), (*QEMU, AARCH64 / "bin/hexlift"):
        run_on_dsp(*program, "run", "net.hxl", "photo.jpg", "--output", "out")
        outputs.append({path.name: path.read_bytes() for path in Path("out").iterdir()})
        shutil.rmtree("out")
    assert outputs[0] and outputs[0] == outputs[1]


@pytest.mark.full
def test_musl():
    tree = install(BUILD / "musl")
    assert "ld-musl" in run("readelf", "-l", tree / "bin/hexlift").stdout
    assert "No step failed" in run(tree / "bin/hexlift", "doctor").stdout
    check_same_bits([tree / "bin/hexlift"], "abs", "softmax")
    # The link of a plugin allows any import, so the loader is asked. ggml's own are weak.
    for name in LIBRARIES:
        run(f"/lib/ld-musl-{os.uname().machine}.so.1", "--list", tree / "lib" / name)


@pytest.mark.full
def test_the_android_preset_with_a_stand_in_ndk():
    toolchain = Path("ndk/build/cmake/android.toolchain.cmake")
    toolchain.parent.mkdir(parents=True)
    toolchain.write_text(f'include("{ROOT}/tests/android/{toolchain.name}")')
    out, ndk = Path("out").absolute(), Path("ndk").absolute()
    flags = "--preset", "android", "-DCMAKE_C_FLAGS_RELEASE=-O0"
    run("cmake", "-S", ROOT, "-B", out, *flags, ANDROID_NDK_HOME=ndk)
    run("cmake", "--build", out)
    assert sorted(path.name for path in (out / "lib").iterdir()) == sorted([*LIBRARIES, EXECUTORCH])
    check_executorch_library(out)
    assert "[libggml-base.so]" in run("readelf", "-d", out / "lib/libggml-hexlift.so").stdout
    needs = re.findall(r"NEEDED.*\[(lib.*?)\.so", run("readelf", "-d", out / "bin/hexlift").stdout)
    assert set(needs) <= {"libc", "libm", "libhexlift"}
    # A phone that hides its driver gets the manifest's line, and never the emulator.
    doctor = run(*QEMU, out / "bin/hexlift", "doctor", status=1).stdout
    assert "Android ro.build.version.release on ro.product.model" in doctor
    assert re.search(r'driver +failed .*<uses-native-library android:name="libcdsprpc.so"', doctor)
