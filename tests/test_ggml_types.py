"""The block formats and BF16, against ggml's own conversions."""

import json
from pathlib import Path

import pytest

from programs import SANITIZED, run, run_on_dsp

ENCODED = ["q4_0", "q4_1", "q5_0", "q5_1", "q8_0", "iq4_nl", "bf16"]
DECODED = [*ENCODED, "q2_K", "q3_K", "q4_K", "q5_K", "q6_K", "iq4_xs", "mxfp4"]
PROGRAM, PLUGIN = SANITIZED / "bin/ggml_types", SANITIZED / "lib/libggml-hexlift.so"


@pytest.mark.parametrize("route", ["hvx", "reference"])
@pytest.mark.parametrize(("direction", "types"), [("decode", DECODED), ("encode", ENCODED)])
def test_conversions_give_the_results_of_ggmls_cpu(direction, types, route):
    command = (PROGRAM, direction, *types)
    if route == "hvx":
        result = run_on_dsp(*command, plugin=PLUGIN)
    else:
        result = run(*command, GGML_BACKEND_PATH=PLUGIN, HEXLIFT_ROUTE=route)
    rows = [line.split() for line in result.stdout.splitlines()]
    assert {name: int(wrong) for name, _, wrong in rows} == dict.fromkeys(types, 0)
    assert all(int(compared) > 10000 for _, compared, _ in rows)


def test_a_type_with_no_encoder_is_refused_with_a_reason():
    result = run(PROGRAM, "encode", "q4_K", status=1, GGML_BACKEND_PATH=PLUGIN)
    assert "there is no encoder for q4_k; use q8_0" in result.stderr
    assert "-nkvo" in result.stderr


@pytest.mark.parametrize("weights", ["f16", "q8_0"])
@pytest.mark.parametrize(("use", "error"), [("tied", 2**-14), ("table", 0)])
def test_only_tied_weights_are_gathered_from_packed_tiles(weights, use, error):
    """Packing rounds to 14 bits below the largest of a row."""
    program = SANITIZED / "bin/ggml_tied"
    result = run_on_dsp(program, "Hexlift0", weights, use, plugin=PLUGIN)
    kernels = " ".join(node["kernel"] for node in result.report["nodes"])
    assert ("gather_packed" in kernels) == (use == "tied") and "pack_tiles" not in kernels
    got, want = (
        [float(line) for line in output.stdout.split()]
        for output in (result, run(program, "CPU", weights, use))
    )
    assert len(got) == 3 * 96 and got == pytest.approx(want, rel=0, abs=error)


@pytest.mark.parametrize("weights", ["f16", "q8_0"])
def test_tied_weights_are_compiled_into_a_qnn_graph(weights):
    program = SANITIZED / "bin/ggml_tied"
    result = run(
        *(program, "Hexlift0", weights, "tied"),
        GGML_BACKEND_PATH=PLUGIN,
        HEXLIFT_ROUTE="qnn",
        HEXLIFT_REPORT="report.json",
    )
    report = json.loads(Path("report.json").read_text())
    assert report["totals"]["qnn_runs"] > 0 and {node["route"] for node in report["nodes"]} == {
        "qnn"
    }
    want = [float(line) for line in run(program, "CPU", weights, "tied").stdout.split()]
    assert [float(line) for line in result.stdout.split()] == pytest.approx(want, abs=2**-11)
