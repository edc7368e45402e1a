"""Each row of docs/qnn-options.md that is tested on the simulator, or passed on to the plugin."""

import json
import os
import re
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

from onnx_graphs import Graph
from programs import ROOT, run
from qnn import PEER_OPTIONS, our_session, run_on_qnn, run_ours, run_peer
from qnn_commands import W, X, Y, run_small, run_small_on_qnn, small_model

MODEL = small_model()
MODES = [
    "burst",
    "sustained_high_performance",
    "high_performance",
    "balanced",
    "low_balanced",
    "high_power_saver",
    "power_saver",
    "low_power_saver",
]


def run_here(**options):
    [y], report = run_on_qnn(MODEL, {"x": X}, **options)
    np.testing.assert_array_equal(y, Y)
    return report


def run_in_mode(session, **entries):
    options = onnxruntime.RunOptions()
    for key, value in entries.items():
        options.add_run_config_entry(key, value)
    np.testing.assert_array_equal(session.run(None, {"x": X}, options)[0], Y)


@pytest.mark.parametrize(
    ("options", "heard", "recompiles"),
    [
        ({"soc": "SM8650"}, "specified soc_model: 57", True),
        ({"vtcm_mb": 2}, "vtcm_mb: 2", True),
        ({"optimization_level": 3}, "optimization mode: 3", True),
        ({"graph_splitting": True}, "enable_htp_graph_splitting: 1", True),
        ({"spill_fill": True}, "enable_htp_spill_fill_buffer: 1", True),
        ({"extended_udma": True, "soc": "SM8850"}, "extended_udma: 1", True),
        ({"performance_mode": "power_saver"}, "performance mode: power_saver", False),
        ({"context_priority": "high"}, "context priority: high", False),
        ({"rpc_control_latency": 100}, "rpc_control_latency: 100", False),
        ({"shared_buffers": True}, "shared_buffers uses ordinary memory", False),
        ({"weight_sharing": True}, "weight_sharing has no effect", False),
    ],
)
def test_a_setting_reaches_the_plugin_and_the_cache_key(options, heard, recompiles, capfd):
    run_here(log_level="verbose")
    assert heard not in capfd.readouterr().err
    assert run_here(log_level="verbose", **options)["totals"]["qnn_compiles"] == recompiles
    assert heard in capfd.readouterr().err


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"vtcm_mb": 9}, "vtcm_mb is 9, but SM8750 has 8 MiB"),
        ({"precision": "fp32"}, "the HTP computes floats as FP16 only"),
        ({"precision": "quantized", "backend": "gpu"}, "GPU backend computes in floats"),
        ({"extended_udma": True}, "needs Hexagon v81"),
        ({"device_id": 3}, "correct device_id"),
        ({"op_packages": "Op:lib.so"}, "OP:LIBRARY:SYMBOL"),
        ({"op_packages": "Op:lib.so:Symbol,"}, "OP:LIBRARY:SYMBOL"),
        ({"op_packages": "Op:absent.so:Symbol:CPU"}, "an op package does not load"),
        ({"profiling": "optrace"}, "set that too"),
        ({"profiling": "basic", "profiling_file": "a.txt"}, "end in .csv"),
        ({"profiling": "basic", "profiling_file": "absent/a.csv"}, "cannot write profiling_file"),
        ({"saver_dir": "/dev/null/a"}, "cannot write to saver_dir"),
        ({"prepare": "ahead_of_time", "cache_limit": 0}, "cache_limit=0 turns off"),
        ({"prepare": "ahead_of_time", "dlc_dir": "a"}, "dlc_dir records compiles"),
    ],
)
def test_a_wrong_option_is_an_error_even_under_auto(options, words):
    with pytest.raises(Exception, match=words):
        our_session(MODEL, route="auto", **options)


def test_quantized_precision_keeps_floats_off_qnn():
    [y], report = run_ours(MODEL, {"x": X}, route="auto", precision="quantized")
    np.testing.assert_array_equal(y, Y)
    assert all(n["route"] == "hvx" and "precision" in n["reason"] for n in report["nodes"])


def test_the_options_of_qualcomms_provider_work_as_they_are():
    assert run_here(**PEER_OPTIONS | {"soc_model": 57, "htp_arch": 75})["soc"] == "SM8650"


@pytest.mark.parametrize("key", ["hexlift.performance_mode", "qnn.perf_mode", "qnn.htp_perf_mode"])
def test_a_mode_for_one_run_on_qnn(key, capfd):
    session = our_session(MODEL, log_level="verbose", performance_mode="balanced")
    for mode in MODES:
        capfd.readouterr()
        run_in_mode(session, **{key: mode})
        assert re.findall(r"Htp performance mode: (\w+)", capfd.readouterr().err)[:2] == [
            mode,
            "balanced",
        ]
    run_in_mode(session, **{key: "default"})
    capfd.readouterr()
    run_in_mode(session)
    assert "Htp performance mode:" not in capfd.readouterr().err
    with pytest.raises(Exception, match="'fast' is not a value of performance_mode"):
        run_in_mode(session, **{key: "fast"})
    with pytest.raises(Exception, match="qnn.lora_config is refused"):
        run_in_mode(session, **{"qnn.lora_config": "a"})


def test_a_mode_for_one_run_on_hvx():
    script = """
import qnn, test_qnn_options as t
session = qnn.our_session(t.MODEL, route="hvx", performance_mode="power_saver")
for mode in "burst", "", "default":
    t.run_in_mode(session, **{"hexlift.performance_mode": mode})
del session
"""
    trace = run(sys.executable, "-c", script, PYTHONPATH=ROOT / "tests", HEXEMU_TRACE=1).stderr
    assert re.findall(r"power vote for corner (\d+)", trace) == ["2", "255", "2", "0", "2", "0"]


def test_a_split_graph_runs_only_once_it_has_been_loaded():
    assert run_peer(MODEL, {"x": X}, enable_htp_graph_splitting=1).outcome == "failed"
    assert run_here(graph_splitting=True, cache_limit=0)["totals"]["qnn_compiles"] == 1


def test_the_docs_have_every_alias():
    page = (ROOT / "docs/qnn-options.md").read_text()
    aliases = (ROOT / "src/base/aliases.c").read_text()
    names = re.findall(r'^    \{"([a-z0-9_|"\s]+?)",', aliases, re.MULTILINE)
    names = re.sub(r'"\s+"', "", "|".join(names)).split("|")
    assert len(names) > 40 and [name for name in names if f"`{name}`" not in page] == []


def test_when_graphs_are_prepared():
    def compiles(prepare):
        return run_here(prepare=prepare)["totals"]["qnn_compiles"]

    order = ["on_device", "auto", "auto", "ahead_of_time", "on_device"]
    assert list(map(compiles, order)) == [1, 1, 0, 0, 1]


def test_profiling_levels(tmp_path, monkeypatch):
    (tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "scratch"))
    assert not {"qnn_microseconds", "qnn_cycles"} & run_small_on_qnn().totals.keys()
    basic = run_small_on_qnn(profiling="basic")
    assert basic.totals["qnn_microseconds"] > 0 and "qnn_cycles" not in basic.totals
    assert "follow this host's clock" in basic.stderr
    for compiles in 1, 0:
        detailed = run_small_on_qnn(profiling="detailed")
        cycles = {node["name"]: node["cycles"] for node in detailed.report["nodes"]}
        assert cycles["y"] > 0 and sum(cycles.values()) <= detailed.totals["qnn_cycles"]
        assert detailed.totals["qnn_compiles"] == compiles
    assert os.listdir("scratch") == []


def test_the_report_has_what_this_run_added_to_the_profiling_file():
    reports = [run_here(profiling="optrace", profiling_file="events.csv") for _ in range(2)]
    times = re.findall(r",EXECUTE,(\d+),US,", Path("events.csv").read_text())
    assert [report["totals"]["qnn_microseconds"] for report in reports] == list(map(int, times))
    assert Path("events_qnn.log").stat().st_size > 0


def test_records_of_each_graph_do_not_change_its_results():
    run_here()
    for _ in range(2):
        run_here(saver_dir="calls", dlc_dir="dlc", qnn_json_dir="json")
    for folder in "graph_1", "graph_2":
        assert "graphAddNode" in Path("calls", folder, "saver_output.c").read_text()
        assert W.astype(np.float16).nbytes <= Path("calls", folder, "params.bin").stat().st_size
    assert [file.suffix for file in Path("dlc").iterdir()] == [".dlc"]
    [graph] = [file for file in Path("json").iterdir() if "tensor_log" not in file.name]
    assert len(json.loads(graph.read_text())["graph"]["nodes"]) >= 2
    assert not os.path.lexists("saver_output")


def test_the_saver_overwrites_nothing():
    Path("saver_output").mkdir()
    with pytest.raises(Exception, match="has nothing of that name"):
        our_session(MODEL, saver_dir="calls")


def test_the_dump_of_intermediate_tensors():
    g = Graph()
    g.add("Neg", g.add("Abs", g.add("Max", g.input(X, name="x"), W)))
    run_on_qnn(g.model(), g.feeds, dump_dir="dump")
    dumped = [np.load(file) for file in sorted(Path("dump").iterdir())]
    np.testing.assert_array_equal(dumped, [np.maximum(X, W), Y, -Y])


def test_log_levels():
    def lines(level):
        return run_small_on_qnn(log_level=level).stderr.count("hexlift: QNN: ")

    assert 0 == lines("info") < lines("debug") < lines("verbose")


def test_an_option_without_effect_is_pointed_out():
    warnings = run_small(route="hvx", vtcm_mb=4, fallback="cpu").stderr
    assert re.findall(r"(\w+) has no effect.*route=qnn", warnings) == ["fallback", "vtcm_mb"]
    assert "profiling_file has no effect" in run_small_on_qnn(profiling_file="a.csv").stderr
    assert "no effect" not in run_small_on_qnn().stderr + run_small(route="hvx").stderr


def test_options_that_hold_only_on_hvx_are_pointed_out():
    warnings = run_small_on_qnn(threads=1, timeout=5).stderr
    assert re.findall(r"(\w+) holds only for nodes on HVX", warnings) == ["threads", "timeout"]
    assert "holds only" not in run_small(route="hvx", threads=1, timeout=500).stderr


def test_a_chip_and_a_version_that_disagree_are_an_error():
    g = Graph()
    g.add("Neg", g.input(np.float32([1])))
    with pytest.raises(Exception, match="SM8750 is Hexagon v79, not v75"):
        our_session(g.model(), htp_arch=75, soc_model=69)
    assert run_on_qnn(g.model(), g.feeds, htp_arch=75, soc_model=57)[1]["soc"] == "SM8650"
