"""Picking the ops of `hexlift selftest` and `hexlift bench` by name."""

import json

import pytest

from programs import SANITIZED, run

CLI = SANITIZED / "bin/hexlift"


def test_selftest_runs_only_the_named_ops_on_the_same_data():
    both = json.loads(run(CLI, "selftest", "--json", "XOR", "abs").stdout)
    one = json.loads(run(CLI, "selftest", "--json", "xor").stdout)
    assert list(both["ops"]) == ["abs", "xor"]
    assert both["ops"]["xor"] == one["ops"]["xor"]
    assert one["totals"]["passed"] == one["ops"]["xor"]["passed"] > 0


def test_bench_runs_only_the_named_ops():
    kernels = json.loads(run(CLI, "bench", "--json", "clamp").stdout)["kernels"]
    assert [kernel["name"] for kernel in kernels] == ["clamp"]
    assert kernels[0]["packets"] > 0


@pytest.mark.parametrize("command", ["selftest", "bench"])
def test_an_unknown_op_is_refused(command):
    assert "no op 'sprint'; `hexlift ops`" in run(CLI, command, "sprint", status=2).stderr
