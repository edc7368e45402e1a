"""Single ops against ggml's CPU backend."""

import re

import pytest

from programs import HOSTS, PLUGIN, SANITIZED, run, run_on_dsp

# A filter of ops, which can hold no parenthesis, and its passes: of the small cases, and of all.
GROUPS = {
    "attention": ("FLASH_ATTN_EXT", 1431, 5696),
    "matmul": ("MUL_MAT.*", 2599, 4127),
    "others": ("^[^FM]|^F[^L]|^FL[^A]|^M[^U]|^MUL$|^MU[^L]|^MUL_[^M]", 5097, 11342),
}
LARGE = (
    r"[\[,]\d{4}|\b(m|n|k|r|kv|nh)=\d{4}|hsk=\d{3}|nb=\d\d|nr23=\[\d\d"
    r"|ne_kernel|KD=|512,512|(be1|tokens|head_count)=\d{3}"
)


def passed(*filters, **variables):
    command = (HOSTS / "test-backend-ops", "-b", "Hexlift0", *filters)
    output = run_on_dsp(*command, HEXLIFT_THREADS=1, **variables).stdout
    assert [line for line in output.splitlines() if "FAIL" in line] == []
    count, total = re.search(r"(\d+)/(\d+) tests passed", output).groups()
    assert count == total
    return int(count)


@pytest.mark.parametrize("group", GROUPS)
def test_backend_ops_of_small_sizes(group):
    ops, expected, _ = GROUPS[group]
    seeded = {"LD_PRELOAD": SANITIZED / "lib/libseeded.so", "TEST_ARG_HARDWARE_CONCURRENCY": 1}
    assert passed("-o", ops, "-p", f"^(?!.*({LARGE}))", **seeded) == expected


@pytest.mark.full
@pytest.mark.parametrize("group", GROUPS)
def test_all_backend_ops(group):
    """512 of the others are IM2COL_3D with an empty result, which any backend passes."""
    ops, _, expected = GROUPS[group]
    assert passed("-o", ops) == expected


def test_a_matrix_too_large_to_pack_at_each_run_is_declined_before_it_runs():
    case = ("-o", "MUL_MAT_HADAMARD", "-p", "k=(8192|16384),", "--output", "csv")
    command = (HOSTS / "test-backend-ops", "support", "-b", "Hexlift0", *case)
    rows = re.findall(
        r',k=(\d+),.*"support","(\d)"', run(*command, GGML_BACKEND_PATH=PLUGIN).stdout
    )
    assert set(rows) == {("8192", "1"), ("16384", "0")}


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
