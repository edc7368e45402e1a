"""The plugin in hosts with other releases of ggml, and in an app that loads it by itself."""

import json
import re
import shutil
import sys
from pathlib import Path

import pytest

import tiny_llama
from programs import (
    BUILD,
    HEXLIFT,
    HOSTS,
    MODELS,
    PLUGIN,
    ROOT,
    SANITIZED,
    completion,
    run,
    run_on_dsp,
)

CONDA = BUILD / "conda-llama"
APP = SANITIZED / "bin/example_ggml_app"


def claiming(version):
    return {"LD_PRELOAD": SANITIZED / "lib/libother_ggml.so", "OTHER_GGML": version}


def tiny_completion():
    return [*completion(2), "-m", tiny_llama.write("tiny.gguf")]


def make_plugin(source, status=0):
    """make is told that the rest is built, as other tests are running it."""
    variables = [f"GGML_SRC={source}", f"GGML_OUT={Path.cwd() / 'out'}"]
    return run("make", "-C", ROOT, "--old-file=build", "ggml-plugin", *variables, status=status)


def test_conda_forges_llama_cpp():
    command = [CONDA / "bin/llama-completion", *completion(4, weights="q8_0")[1:]]
    result = run_on_dsp(*command, "-dev", "Hexlift0")
    assert result.report["totals"]["declined"] == 0
    assert result.report["totals"]["macs"] > 4 * 134e6
    assert result.stdout == run(*command, "-dev", "none").stdout


def test_the_older_build_imports_only_what_conda_forges_ggml_has():
    """It is compiled with the headers of a later release, and a weak import fails only in use."""

    def symbols(*arguments):
        return set(re.findall(r" (ggml_\w+)", run("nm", *arguments).stdout))

    imports = symbols("--undefined-only", BUILD / "frontends/ggml/hl_ggml_second/build.o")
    assert "ggml_nbytes" in imports
    assert imports <= symbols("--dynamic", "--defined-only", CONDA / "lib/libggml-base.so")


@pytest.mark.parametrize("version", ["9.9.9", "1.0.01", "1.0", "0.9.5"])
def test_an_untested_ggml(version):
    result = run(*tiny_completion(), GGML_BACKEND_PATH=PLUGIN, **claiming(version))
    assert f"has ggml {version}, and the plugin is for 1.0.0, 0.13.1, 0.12.0 only" in result.stderr
    assert "make ggml-plugin GGML_SRC=" in result.stderr
    assert "running on" not in result.stderr


def test_an_untested_ggml_fails_a_strict_run():
    command = [HEXLIFT, "exec", "--strict", "--", *tiny_completion()]
    assert "has ggml 9.9.9" in run(*command, status=1, **claiming("9.9.9")).stderr


def test_a_tested_version_with_other_ops():
    result = run(*tiny_completion(), GGML_BACKEND_PATH=PLUGIN, **claiming("0.12.0"))
    assert "has ggml 0.12.0, but with other ops than that release" in result.stderr
    assert "running on" not in result.stderr


def test_a_ggml_that_the_plugin_cannot_see():
    script = "import ctypes, sys; ctypes.CDLL(sys.argv[1]).ggml_backend_load(sys.argv[2].encode())"
    result = run(sys.executable, "-c", script, HOSTS / "libggml.so", PLUGIN)
    assert "cannot see this program's ggml" in result.stderr and "RTLD_GLOBAL" in result.stderr


def test_a_plugin_for_the_users_checkout():
    """That is a later llama.cpp, which has dropped an op that the plugin translates."""
    ggml = Path("my llama.cpp/ggml").resolve()
    shutil.copytree(
        BUILD / "sources/llama.cpp/ggml",
        ggml,
        ignore=lambda folder, names: [n for n in names if "." not in n and n.startswith("ggml-")],
    )
    for name, old, new in [
        ("CMakeLists.txt", "GGML_VERSION_MAJOR 1", "GGML_VERSION_MAJOR 12"),
        ("include/ggml.h", "GGML_OP_SIN,", "GGML_OP_SOMETHING_ELSE,"),
    ]:
        text = (ggml / name).read_text()
        assert old in text
        (ggml / name).write_text(text.replace(old, new))
    make_plugin(ggml.parent)
    plugin = Path("out/libggml-hexlift.so").resolve()
    result = run_on_dsp(*tiny_completion(), plugin=plugin, **claiming("12.0.0-dirty"))
    assert result.report["totals"]["declined"] == 0
    assert (
        "the plugin is for 12.0.0 only" in run(*tiny_completion(), GGML_BACKEND_PATH=plugin).stderr
    )


@pytest.mark.parametrize(
    ("source", "message"),
    [("", "make ggml-plugin GGML_SRC=FOLDER"), (ROOT / "docs", "docs has no source of ggml")],
)
def test_a_plugin_for_no_checkout(source, message):
    assert message in make_plugin(source, status=2).stderr
    assert not Path("out").exists()


def test_an_app_loads_the_plugin_with_no_variable():
    Path("hexlift.cfg").write_text("report = report.json\n")
    result = run("env", "-u", "HEXLIFT_ROUTE", APP, SANITIZED / "lib/libggml-hexlift.so")
    assert result.stdout == "3.928 -0.238\n"
    report = json.loads(Path("report.json").read_text())
    assert report["route"] == "hvx" and report["totals"]["packets"] > 0


@pytest.mark.full
def test_whisper_cpp_on_its_own_ggml():
    source = shutil.copytree(BUILD / "whisper.cpp", "whisper.cpp")  # CMake writes to it.
    unoptimised = ["-DCMAKE_C_FLAGS_RELEASE=", "-DCMAKE_CXX_FLAGS_RELEASE=", "-DGGML_CCACHE=OFF"]
    run("cmake", "-S", source, "-B", "objects", "-G", "Ninja", *unoptimised)
    run("cmake", "--build", "objects", "-j", 2, "--target", "whisper-cli")
    make_plugin(Path(source).resolve())
    command = ["objects/bin/whisper-cli", "-m", MODELS / "whisper-tiny-q8_0.bin"]
    command += ["-f", MODELS / "jfk.wav", "-bs", 1, "-bo", 1, "-nf", "-ac", 768]
    for plugin in (PLUGIN, Path("out/libggml-hexlift.so").resolve()):
        result = run_on_dsp(*command, plugin=plugin)
        assert "ask not what your country can do for you" in result.stdout
        assert result.report["totals"]["declined"] == 0
