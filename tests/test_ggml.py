"""Single ops against ggml's CPU backend."""

import re

import pytest

from programs import HOSTS, SANITIZED, run, run_on_dsp


def passed(*filters):
    output = run_on_dsp(HOSTS / "test-backend-ops", "-b", "Hexlift0", *filters).stdout
    count, total = re.search(r"(\d+)/(\d+) tests passed", output).groups()
    assert count == total and "FAIL" not in output
    return int(count)


def test_backend_ops_of_small_sizes():
    large = r"[\[,]\d{4}|\b(m|n|k|r|kv|nh)=\d{4}|hsk=\d{3}|nb=\d\d|nr23=\[\d\d|ne_kernel"
    assert passed("-p", f"^(?!.*({large}))") == 2225


@pytest.mark.full
def test_all_backend_ops_but_attention():
    """512 of these are IM2COL_3D with an empty result, which any backend passes."""
    assert passed("-o", "^[^F]|^F[^L]|^FL[^A]") == 3509  # A filter can hold no parenthesis.


@pytest.mark.full
def test_all_backend_ops_of_attention():
    assert passed("-o", "FLASH_ATTN_EXT") == 1386


def outlier_error(device, weights, outliers):
    command = (SANITIZED / "bin/ggml_outliers", device, weights, outliers)
    plugin = SANITIZED / "lib/libggml-hexlift.so"
    return float((run(*command) if device == "CPU" else run_on_dsp(*command, plugin=plugin)).stdout)


@pytest.mark.parametrize("outliers", ["felt", "hidden"])
@pytest.mark.parametrize("weights", ["q4_0", "q5_0", "q8_0", "q4_K", "q6_K"])
def test_outliers_cost_no_more_precision_than_on_the_cpu(weights, outliers):
    cpu, dsp = (outlier_error(device, weights, outliers) for device in ("CPU", "Hexlift0"))
    assert dsp <= 1.02 * cpu  # Two right roundings of the same numbers differ by about 1%.


@pytest.mark.parametrize("outliers", ["felt", "hidden"])
def test_outliers_cost_f16_weights_less_than_rounding_activations_to_f16(outliers):
    """The CPU multiplies these in float32, which 16-bit fixed point cannot equal."""
    assert outlier_error("Hexlift0", "f16", outliers) < 4e-8
