"""Finding and loading Qualcomm's libraries, and what is said when that fails."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from programs import BUILD, HEXLIFT, ROOT, SANITIZED, run
from qnn import WHEEL
from qnn_commands import run_small, run_small_on_qnn

PLUGIN = "libonnxruntime_providers_qnn.so"


def copy_of_wheel(folder="site"):
    """Links, but for the plugin, whose real folder is the one that counts."""
    package = Path(folder, "onnxruntime_qnn").absolute()
    package.mkdir(parents=True)
    for library in WHEEL.glob("libQnn*.so"):
        (package / library.name).symlink_to(library)
    (package.parent / "onnxruntime_qnn.libs").symlink_to(WHEEL.parent / "onnxruntime_qnn.libs")
    shutil.copy(WHEEL / PLUGIN, package)
    return package


def replace(path, data):
    path.unlink()
    path.write_bytes(data)


def fails_or_falls_back(*words, **options):
    message = run_small(status=1, **options).stderr
    result = run_small(route="auto", **options)
    assert result.report["route"] == "hvx" and result.totals["packets"] > 0
    assert "warning: route=auto uses HVX" in result.stderr
    for text in message, result.stderr, result.report["route_reason"]:
        assert all(word in text for word in words), text


def test_a_qnn_dir_without_the_plugin():
    fails_or_falls_back("cannot read qnn_dir, absent", "unset it", qnn_dir="absent")
    fails_or_falls_back(f"has no {PLUGIN}", "onnxruntime-qnn wheel", qnn_dir=".")


def test_each_missing_library_is_named():
    package = copy_of_wheel()
    (package / "libQnnHtp.so").unlink()
    (package / "libQnnSystem.so").unlink()
    fails_or_falls_back("lacks libQnnHtp.so", "libQnnSystem.so", "pip install", qnn_dir=package)


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda data: data[:18] + b"\xb7\0" + data[20:], "is for arm64, but must be for x86-64"),
        (lambda data: data[: len(data) // 2], "has been cut short"),
        (lambda data: b"<html>Not found</html>", "cannot be read as a library"),
    ],
)
def test_an_unfit_library(spoil, words):
    library = copy_of_wheel() / "libQnnSystem.so"
    replace(library, spoil(library.read_bytes()))
    fails_or_falls_back(f"libQnnSystem.so {words}", "qnn_dir", qnn_dir=library.parent)


def test_a_library_under_the_name_of_another():
    library = copy_of_wheel() / "libQnnHtp.so"
    replace(library, (WHEEL / "libQnnSystem.so").read_bytes())
    fails_or_falls_back("not the one that its name says", "one release", qnn_dir=library.parent)


def test_a_wheel_without_its_cpp_runtime():
    package = copy_of_wheel()
    (package.parent / "onnxruntime_qnn.libs").unlink()
    fails_or_falls_back("does not load", "onnxruntime_qnn.libs", qnn_dir=package)


def test_a_backend_that_does_not_start_is_no_cpu_session():
    fails_or_falls_back("QNN does not start", "CANNOT_INITIALIZE", "Adreno", backend="gpu")


def test_a_graph_that_is_not_compiled_goes_to_hvx_under_auto():
    words = "the cache has no graph for this model"
    assert words in run_small(status=1, prepare="ahead_of_time").stderr
    result = run_small(route="auto", prepare="ahead_of_time")
    assert "warning: a graph runs on HVX" in result.stderr
    assert all(n["route"] == "hvx" and words in n["reason"] for n in result.report["nodes"])


def bare_install():
    """hexlift, with no QNN beside it."""
    shutil.copytree(BUILD / "bin", "bare/bin")
    ignored = shutil.ignore_patterns("onnxruntime_qnn")
    shutil.copytree(BUILD / "lib", "bare/lib", symlinks=True, ignore=ignored)
    return Path("bare/bin/hexlift").absolute()


def test_an_installed_wheel_is_found(tmp_path, monkeypatch):
    for name in "VIRTUAL_ENV", "CONDA_PREFIX", "HOME":
        monkeypatch.setenv(name, str(tmp_path / f"{name} [1]"))
    program = bare_install()
    fails_or_falls_back("QNN is not installed", "pip install onnxruntime-qnn", program=program)
    for prefix in "VIRTUAL_ENV [1]", "CONDA_PREFIX [1]", "HOME [1]/.local":
        package = copy_of_wheel(f"{prefix}/lib/python3.12/site-packages")
        assert str(package) in run_small_on_qnn(program=program, log_level="verbose").stderr
        shutil.rmtree(prefix)


def test_qnn_dir_may_be_the_parent_and_nothing_else_is_said_or_left(tmp_path):
    (tmp_path / "scratch").mkdir()
    variables = {"TMPDIR": tmp_path / "scratch"}
    result = run_small_on_qnn(qnn_dir=WHEEL.parent, log_level="error", variables=variables)
    assert result.stderr.startswith("\nhexlift report") and os.listdir("scratch") == []
    assert "LIBNATIVE" not in result.stdout
    assert os.listdir("cache") == ["hexlift"]  # No telemetry.


def test_too_old_an_onnx_runtime():
    package = copy_of_wheel()
    shutil.copy(SANITIZED / "old_onnxruntime/libonnxruntime.so", package)
    command = (HEXLIFT, "selftest", "--route=qnn", "--qnn-dir", package, "add")
    message = run(*command, status=1).stderr
    assert "ONNX Runtime 1.24.1" in message and "1.24.2 or later" in message


def in_python(script):
    prelude = "import qnn, qnn_commands as c, numpy as np, onnxruntime\nm = c.small_model()\n"
    return run(sys.executable, "-c", prelude + script, PYTHONPATH=ROOT / "tests")


@pytest.mark.parametrize("order", ["ours, theirs", "theirs, ours"])
def test_beside_the_hosts_own_use_of_the_plugin(order):
    in_python(f"""
ours, theirs = qnn.our_session, qnn.peer_session
sessions = [make(m) for make in ({order}) * 2]
assert all(np.allclose(session.run(None, {{"x": c.X}})[0], c.Y, 1e-3) for session in sessions)
del sessions
onnxruntime.unregister_execution_provider_library(qnn.PEER)
assert (qnn.run_on_qnn(m, {{"x": c.X}}, prepare="on_device")[0][0] == c.Y).all()
left_open = ours(m)
""")


def test_a_process_has_one_qnn():
    result = in_python(f"""
qnn.our_session(m)
qnn.our_session(m, qnn_dir="{copy_of_wheel()}", route="auto")
""")
    assert "give all backends the same qnn_dir" in result.stderr


@pytest.mark.parametrize("limit", [0, 20_000])
def test_a_full_temporary_folder_costs_only_the_cache(limit):
    result = in_python(f"""
import resource
resource.setrlimit(resource.RLIMIT_FSIZE, ({limit}, {limit}))
assert (qnn.our_session(m).run(None, {{"x": c.X}})[0] == c.Y).all()
""")
    assert "QNN" in result.stderr and "a compiled graph is not cached" in result.stderr
    assert run_small_on_qnn().totals["qnn_compiles"] == 1


def test_a_large_context_loads_with_and_without_room_for_a_file(tmp_path, monkeypatch):
    (tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "scratch"))
    result = in_python("""
import resource
from onnx_graphs import Graph
g, w = Graph(), np.random.default_rng(0).normal(size=(800, 800)).astype(np.float32)
g.add("MatMul", g.input(w[:1]), w)
[cold], _ = qnn.run_on_qnn(g.model(), g.feeds)
for limit in 1 << 30, 20_000:
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
    [warm], report = qnn.run_on_qnn(g.model(), g.feeds)
    assert (warm == cold).all() and report["totals"]["qnn_compiles"] == 0
    assert report["totals"]["qnn_context_bytes"] > 1 << 20
""")
    assert "warning" not in result.stderr and os.listdir("scratch") == []
