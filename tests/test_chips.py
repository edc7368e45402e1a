"""The command soc, and the chip table against QNN itself."""

import json

import onnx.parser
import pytest

from programs import ROOT, SANITIZED, run
from qnn import run_peer

CLI = SANITIZED / "bin/hexlift"
FAKE_DRIVER = SANITIZED / "fake_driver"

# The chips that ExecuTorch can compile for, by QNN's ids.
EXECUTORCH = {
    **{39: "SA8295", 72: "SA8797", 60: "SC8380XP", 88: "SC8480XP", 70: "SM7675", 30: "SM8350"},
    **{36: "SM8450", 42: "SM8475", 43: "SM8550", 68: "SM8635", 57: "SM8650", 69: "SM8750"},
    **{87: "SM8850", 46: "SSG2115P", 58: "SSG2125P", 45: "SXR1230P", 53: "SXR2230P"},
    **{75: "SXR2330P", 77: "QCS9100", 95: "SAR2230P", 52: "SA8255", 96: "SW6100", 93: "QCM6490"},
    **{97: "SM8845", 62: "SA8540"},
}


def soc(*arguments, **variables):
    return json.loads(run(CLI, "soc", "--json", *arguments, **variables).stdout)


def test_one_chip_by_the_words_of_its_name():
    assert soc("snapdragon", "8s", "gen", "3") == {
        "name": "SM8635",
        "hexagon_version": 73,
        "vtcm_mib": None,
        "fp16": False,
        "qnn_id": 68,
        "linux_ids": [614],
        "aliases": ["8s Gen 3"],
    }
    assert run(CLI, "soc", "8s gen 3").stdout in (ROOT / "docs/commands.md").read_text()


def test_the_table_has_every_chip_of_executorch():
    ids = {chip["name"]: chip["qnn_id"] for chip in soc()["chips"]}
    assert len(EXECUTORCH) == 25 and all(ids[name] == id for id, name in EXECUTORCH.items())
    table = run(CLI, "soc").stdout
    assert all(f"\n{name} " in table for name in ids)


@pytest.mark.parametrize("arguments", [["SM1\x1b[2J"], ["--soc", "SM1"]])
def test_an_unknown_name_lists_the_choices(arguments):
    result = run(CLI, "soc", *arguments, status=2)
    assert "use one of SM8350, " in result.stderr and "\x1b" not in result.stderr


def test_with_no_dsp_the_option_counts_and_no_emulator_is_needed():
    machine = soc("--soc", "8 Gen 2", PATH="")["machine"]
    assert (machine["name"], machine["source"]) == ("SM8550", "emulated")


@pytest.mark.parametrize(
    ("option", "name", "source"),
    [("", "v73", "dsp"), ("SM8750", "v73", "dsp"), ("SM7675", "SM7675", "option")],
)
def test_a_dsp_is_asked(option, name, source):
    machine = soc(LD_LIBRARY_PATH=FAKE_DRIVER, HEXLIFT_SOC=option)["machine"]
    assert (machine["name"], machine["source"], machine["vtcm_mib"]) == (name, source, 2)


def test_a_broken_driver_is_named_after_the_table(tmp_path):
    (tmp_path / "libcdsprpc.so").write_text("not a library")
    result = run(CLI, "soc", status=1, LD_LIBRARY_PATH=tmp_path)
    assert "SM8750" in result.stdout and "is present but does not load" in result.stderr


def qnn_takes_fp16(qnn_id):
    model = onnx.parser.parse_model(
        '<ir_version: 10, opset_import: ["": 21]> '
        "g (float16[2, 8] x, float16[8, 8] w) => (float16[2, 8] y) { y = MatMul(x, w) }"
    )
    result = run_peer(model, None, soc_model=qnn_id, htp_arch=0)
    assert result.outcome in ("ran", "refused"), result.message
    return result.outcome == "ran"


@pytest.mark.full
def test_fp16_is_as_qnn_has_it():
    claimed = {chip["qnn_id"]: chip["fp16"] for chip in soc()["chips"] if chip["qnn_id"]}
    assert {qnn_id: qnn_takes_fp16(qnn_id) for qnn_id in claimed} == claimed
