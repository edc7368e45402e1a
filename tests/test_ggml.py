"""Single ops against ggml's CPU backend."""

import re

import pytest

from programs import HOSTS, SANITIZED, run, run_on_dsp

HEAVY = "FLASH_ATTN_EXT"


def passed(*filters):
    output = run_on_dsp(HOSTS / "test-backend-ops", "-b", "Hexlift0", *filters).stdout
    count, total = re.search(r"(\d+)/(\d+) tests passed", output).groups()
    assert count == total and "FAIL" not in output
    return int(count)


@pytest.mark.full
def test_all_backend_ops():
    assert passed() == 0


@pytest.mark.parametrize("outliers", ["felt", "hidden"])
@pytest.mark.parametrize("weights", ["q4_0", "q8_0", "f16"])
def test_outliers_cost_no_more_precision_than_on_the_cpu(weights, outliers):
    program, plugin = SANITIZED / "bin/ggml_outliers", SANITIZED / "lib/libggml-hexlift.so"
    cpu = float(run(program, "CPU", weights, outliers).stdout)
    dsp = float(run_on_dsp(program, "Hexlift0", weights, outliers, plugin=plugin).stdout)
    assert dsp <= 1.02 * cpu  # Two right roundings of the same numbers differ by about 1%.
