"""Small graphs of ggml's ops on each route, against its CPU backend."""

import json
from pathlib import Path

import numpy as np
import pytest

from programs import SANITIZED, run

PROGRAM, PLUGIN = SANITIZED / "bin/ggml_ops", SANITIZED / "lib/libggml-hexlift.so"
ROWS = 8
# Results are about 1. The delta rule's keys have 15 bits, and QNN's numbers 11.
ERRORS = {"hvx": 1e-4, "qnn": 8e-3}


def on_npu(route, graph, *indices):
    """The lines of output, the log, and the route of each op."""
    result = run(
        *(PROGRAM, "Hexlift0", graph, *indices),
        GGML_BACKEND_PATH=PLUGIN,
        HEXLIFT_ROUTE=route,
        HEXLIFT_REPORT="report.json",
    )
    report = json.loads(Path("report.json").read_text())
    assert report["totals"]["runs"] > 0
    routes = {node["op"]: node["route"] for node in report["nodes"]}
    return result.stdout.splitlines(), result.stderr, routes


def check(line, route, graph, index):
    expected = np.array(run(PROGRAM, "CPU", graph, index).stdout.split(), float)
    np.testing.assert_allclose(np.array(line.split(), float), expected, rtol=0, atol=ERRORS[route])


@pytest.mark.parametrize("route", ERRORS)
@pytest.mark.parametrize("graph", ["get_rows", "set_rows", "add_id"])
def test_an_index_out_of_range_fails_only_its_run(graph, route):
    """To ADD_ID, -1 means no expert."""
    bad, good = [ROWS, -2, 2**31 - 1, -(2**31)], [ROWS - 1]
    (good if graph == "add_id" else bad).append(-1)
    lines, log, _ = on_npu(route, graph, *bad, *good)
    assert lines[: len(bad)] == ["failed"] * len(bad)
    assert graph.upper() in log and log.count("out of range") == len(bad)
    for line, index in zip(lines[len(bad) :], good, strict=True):
        check(line, route, graph, index)


@pytest.mark.parametrize("route", ERRORS)
@pytest.mark.parametrize(
    ("graph", "not_on_qnn"),
    [("experts", set()), ("rope", set()), ("recurrent", {"GATED_DELTA_NET"})],
)
def test_parts_of_layers(graph, not_on_qnn, route):
    (line,), _, routes = on_npu(route, graph, 5000)
    check(line, route, graph, 5000)
    assert routes == {op: "hvx" if op in not_on_qnn else route for op in routes}
    assert not_on_qnn <= set(routes)
