"""ONNX's own node tests. Arguments such as shapes and axes arrive at run time, as ONNX has them."""

import json
import sys
from collections import Counter
from pathlib import Path

import pytest

from programs import PROVIDER, SANITIZED, run

RUNNER = Path(__file__).with_name("onnx_nodes.py")

# Their inputs or results are numbers that FP16 cannot hold. docs/qnn-ops.md says which.
BEYOND_FP16 = {
    "test_tan",
    "test_reduce_prod_default_axes_keepdims_example",
    *(
        f"test_{op}_large_number{form}"
        for op in ("softmax", "logsoftmax")
        for form in ("", "_expanded", "_expanded_ver18")
    ),
}


def count_outcomes(*arguments, excused=(), **variables):
    lines = run(sys.executable, RUNNER, *arguments, **variables).stdout.splitlines()
    # QNN's simulator prints a line of its own.
    outcomes = dict(json.loads(line) for line in lines if line.startswith("["))
    faults = {name: o for name, o in outcomes.items() if o.startswith(("wrong", "failed"))}
    assert faults == {name: "wrong" for name in excused if name in faults}
    return Counter(outcomes.values())


def test_node_tests():
    counts = count_outcomes(PROVIDER, "hvx")
    assert counts["right"] >= 1284
    assert counts["right"] + counts["right, with no work"] >= 1300


def test_node_tests_under_sanitizers():
    """Python is not built with ASan, so its runtime is loaded first, with the C++ library whose
    exceptions it intercepts. Python's own leaks would drown ours."""
    libraries = [run("cc", f"-print-file-name={n}").stdout for n in ("libasan.so", "libstdc++.so")]
    counts = count_outcomes(
        *(SANITIZED / "lib" / PROVIDER.name, "reference", 5),
        LD_PRELOAD=" ".join(map(str.strip, libraries)),
        ASAN_OPTIONS="detect_leaks=0",
    )
    assert counts["right"] >= 250


def test_a_sample_of_node_tests_on_qnn():
    assert count_outcomes(PROVIDER, "qnn", 29, excused=BEYOND_FP16)["right"] >= 40


@pytest.mark.full
def test_node_tests_on_qnn():
    counts = count_outcomes(PROVIDER, "qnn", excused=BEYOND_FP16)
    assert counts["right"] >= 1204
    assert counts["right"] + counts["right, with no work"] >= 1278
    assert counts["wrong"] == len(BEYOND_FP16)
