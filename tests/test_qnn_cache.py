"""QNN's compiled graphs on disk, through the provider. c/cache.c tests the folder itself."""

import json
import resource
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from onnx_graphs import Graph
from programs import HEXLIFT, environment
from qnn import our_session, run_on_qnn

X = np.random.default_rng(0).normal(size=(4, 64)).astype(np.float32)
W = np.random.default_rng(1).normal(size=(64, 64)).astype(np.float32) / 8


def product(weights=W):
    model = onnx.parser.parse_model(
        '<ir_version: 10, opset_import: ["": 21]> '
        "g (float[4, 64] x) => (float[4, 64] y) { y = MatMul(x, w) }"
    )
    model.graph.initializer.append(numpy_helper.from_array(weights, "w"))
    return model


def start(weights=W, **options):
    """Gives how many graphs were compiled, and the result, having checked that."""
    (y,), report = run_on_qnn(product(weights), {"x": X}, **options)
    np.testing.assert_allclose(y, X @ weights, atol=1e-2)
    return report["totals"]["qnn_compiles"], y.tobytes()


def entries():
    return sorted(Path("cache/hexlift/qnn").glob("*"))


def test_a_second_start_compiles_nothing_and_gives_the_same_bits():
    compiles, y = start()
    assert (compiles, len(entries())) == (1, 1)
    assert start() == (0, y)
    assert start(performance_mode="burst", log_level="off") == (0, y)


def test_whatever_a_context_depends_on_misses():
    other = W.copy()
    other[37, 21] += 1
    changes = [{}, {"weights": other}, {"soc": "SM8650"}, {"soc": "SXR2330P"}]
    changes += [{"optimization_level": 1}, {"vtcm_mb": 4}]
    assert [start(**change)[0] for change in changes] == [1] * len(changes)
    assert [start(**change)[0] for change in changes] == [0] * len(changes)


@pytest.mark.parametrize("flipped", [(1, 2, 3), (1, 8, 9)])
def test_weights_that_differ_only_in_signs_miss(flipped):
    """A hash of one multiplication for each word loses these, in short and in long data."""
    x = np.ones(4 if flipped[-1] < 4 else 64, np.float32)
    for signs in (x, np.where(np.isin(np.arange(x.size), flipped), -x, x)):
        g = Graph()
        g.add("Add", g.input(x), signs)
        (y,), report = run_on_qnn(g.model(), g.feeds)
        np.testing.assert_array_equal(y, x + signs)
        assert report["totals"]["qnn_compiles"] == 1


def test_an_input_that_divides_an_angle_is_not_compiled_in():
    g = Graph()
    time, period = g.input(np.float32([1, 2, 3])), g.input(np.float32([4, 5, 6]))
    g.add("Sin", g.add("Mul", time, g.add("Div", np.float32([6]), period)))
    session = our_session(g.model(), report="report.json")
    for longer in range(3):
        feeds = g.feeds | {period: g.feeds[period] + longer}
        (y,) = session.run(None, feeds)
        np.testing.assert_allclose(y, np.sin(feeds[time] * 6 / feeds[period]), atol=1e-2)
    del session
    totals = json.loads(Path("report.json").read_text())["totals"]
    assert (totals["qnn_compiles"], totals["qnn_runs"]) == (1, 3)


@pytest.mark.parametrize("damage", ["cut", "flip", "folder"])
def test_a_damaged_entry_is_made_again(damage):
    _, y = start()
    (entry,) = entries()
    data = bytearray(entry.read_bytes())
    data[len(data) // 2] ^= damage == "flip"
    entry.unlink()
    if damage == "folder":
        entry.mkdir()
    else:
        entry.write_bytes(data[:-1] if damage == "cut" else data)
    assert [start(), start()] == [(1, y), (0, y)]


def test_a_cache_behind_a_link_is_read():
    Path("real folder").mkdir()
    Path("link").symlink_to("real folder")
    assert [start(cache_dir="link")[0], start(cache_dir="link")[0]] == [1, 0]


def test_a_limit_of_zero_keeps_nothing():
    assert [start(cache_limit=0)[0], start(cache_limit=0)[0], entries()] == [1, 1, []]


def test_a_cache_folder_that_cannot_be_made_is_a_warning(capfd):
    Path("file").touch()
    assert start(cache_dir="file/cache")[0] == 1
    assert "set cache_dir to another folder" in capfd.readouterr().err


def begin(output, **how):
    onnx.save(product(), f"{output}.onnx")
    np.save(f"{output}.npy", X)
    command = [HEXLIFT, "run", "--json", "--output", output, f"{output}.onnx", f"{output}.npy"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(command, env=environment({"HEXLIFT_ROUTE": "qnn"}), **pipes, **how)


def finish(process, output):
    out, errors = process.communicate(timeout=600)
    assert process.returncode == 0, errors
    np.testing.assert_allclose(np.load(f"{output}/y.npy"), X @ W, atol=1e-2)
    totals = json.loads(out)["report"]["totals"]
    assert totals["qnn_runs"] == 1
    return totals["qnn_compiles"]


def test_processes_that_start_at_once_leave_one_entry_for_the_next():
    first, second = begin("first"), begin("second")
    assert finish(first, "first") + finish(second, "second") >= 1
    assert (len(entries()), finish(begin("third"), "third")) == (1, 0)


@pytest.mark.parametrize("fatal", [False, True])
def test_a_disk_with_no_room_for_a_context_costs_only_time(fatal):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    # Python ignores the signal, so a write past the limit fails as it does on a full disk.
    assert finish(begin("full", preexec_fn=limit, restore_signals=fatal), "full") == 1
    assert entries() == []
    assert [finish(begin(name), name) for name in ("cold", "warm")] == [1, 0]
