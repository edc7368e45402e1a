"""`hexlift selftest --against`, and the summary."""

import json
from pathlib import Path

import pytest

from boards import board
from programs import HEXLIFT, SANITIZED, run

CLI = SANITIZED / "bin/hexlift"


@pytest.fixture
def record():
    return json.loads(run(HEXLIFT, "selftest", "--json", "--seed", 7, "abs", "xor").stdout)


def against(record, *arguments, program=CLI, **keywords):
    Path("desk.json").write_text(json.dumps(record), encoding="utf-8-sig")
    return run(program, "selftest", "--against", "desk.json", *arguments, **keywords)


def test_a_device_gives_the_emulators_bits(record):
    table = against(record, program=HEXLIFT, **board()).stdout
    summary = table.partition("Summary, for a bug report:\n")[2].splitlines()
    count, build = record["totals"]["passed"], record["build"]
    assert summary[0].startswith(f"hexlift {record['version']}, build {build}, Linux ")
    assert summary[1:] == [
        "Route hvx on v79 (Hexagon v79), 6 HVX threads",
        f"Seed 7, ops 2, digest {record['totals']['digest']}",
        f"Bits: 0 of {count} cases differ from emulated SM8750, build {build}",
        f"{count} passed, 0 failed",
    ]


def test_one_case_that_differs_is_named_and_fails(record):
    record["cases"]["abs"][5] = "0" * 16
    result = json.loads(against(record, "--json", status=1).stdout)
    (case,) = result["against"]["first_cases"]
    assert case.startswith("abs f32 ") and result["against"]["differing"] == 1
    assert result["failures"] == []
    assert f"\nDiffers: {case}\n" in against(record, "abs", status=1).stdout
    assert "Bits: 0 of " in against(record, "XOR").stdout


@pytest.mark.parametrize("change", [list.pop, lambda cases: cases.append(cases[0])])
def test_another_number_of_cases_differs(record, change):
    change(record["cases"]["abs"])
    assert "Bits: 1 of " in against(record, "abs", status=1).stdout


def test_a_record_that_does_not_fit(record):
    for change, arguments, status, words in [
        ({"version": "9.9\x1b"}, [], 1, "from hexlift 9.9?, and this is"),
        ({"cases": {}}, [], 1, "not the result of a self-test"),
        ({"seed": "7"}, [], 1, "not the result of a self-test"),
        ({"cases": {"sprint": []}}, [], 1, "an op 'sprint' that this build lacks"),
        ({"route": "qnn"}, [], 2, "only HVX gives the same bits"),
        ({}, ["--seed", 1], 2, "has the seed 7"),
        ({}, ["sin"], 1, "lacks the op sin"),
    ]:
        assert words in against(record | change, *arguments, status=status).stderr
    Path("desk.json").write_text("Op Passed")
    assert "is not JSON" in run(CLI, "selftest", "--against", "desk.json", status=1).stderr
    assert "cannot read absent" in run(CLI, "selftest", "--against", "absent", status=1).stderr


def test_the_summary_says_where_the_dsp_stopped():
    table = run(CLI, "selftest", "abs", status=1, HEXEMU_FAULT="die:9").stdout
    assert "\nFailed: abs " in table and "The DSP stopped" in table
    assert "Bits: not compared" in table and table.endswith(" passed, 1 failed\n")
