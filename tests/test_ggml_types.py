"""The block formats and BF16, against ggml's own conversions."""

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
