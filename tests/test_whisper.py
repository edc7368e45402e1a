"""whisper-tiny through unmodified whisper.cpp."""

import re

import numpy as np
import pytest

from programs import HOSTS, MODELS, SANITIZED, run, run_on_dsp

GREEDY = ("--beam-size", 1, "--best-of", 1, "--no-fallback")
HALF_WINDOW = ("--audio-ctx", 768)  # The sample fits in it, for under half of the work.
OTHER_PLANS = 3  # The convolutions, the encoder, and the keys and values for cross-attention.


def words(text):
    return re.findall(r"[a-z]+", text.lower())


def transcribe(weights, *flags):
    command = [HOSTS / "whisper-cli", "-m", MODELS / f"whisper-tiny-{weights}.bin", "--threads", 1]
    command += ["-f", MODELS / "jfk.wav", *flags]
    expected, result = words(run(*command).stdout), run_on_dsp(*command)
    assert "ask not what your country can do for you" in " ".join(expected)
    assert words(result.stdout) == expected
    assert [node for node in result.report["nodes"] if node["route"] != "hvx"] == []
    totals = result.report["totals"]
    print(totals)  # Shown by pytest -s.
    assert totals["macs"] > 7e9 and totals["runs"] > len(expected)
    return totals


@pytest.mark.parametrize(
    ("weights", "window"),
    [
        pytest.param("q8_0", HALF_WINDOW, id="q8_0-half"),
        pytest.param("q8_0", (), id="q8_0-whole", marks=pytest.mark.full),
        pytest.param("f16", (), id="f16-whole", marks=pytest.mark.full),
    ],
)
def test_greedy_decoding(weights, window):
    assert transcribe(weights, *GREEDY, *window)["plans"] <= OTHER_PLANS + 4


@pytest.mark.full
def test_the_default_beam_search():
    assert transcribe("q8_0")["plans"] <= OTHER_PLANS + 4


@pytest.mark.full
def test_without_flash_attention():
    transcribe("q8_0", *GREEDY, *HALF_WINDOW, "--no-flash-attn")


@pytest.mark.parametrize(("tokens", "plans"), [(1, 2), (5, 4)])
def test_a_growing_cache_is_planned_once_in_512_keys(tokens, plans):
    """Several rows of a mask overlap but when they need no padding, and that is another plan."""
    program = SANITIZED / "bin/ggml_growing"
    keys = (1, 2, 3, 31, 32, 33, 200, 511, 512, 513, 514, 699, 700)
    expected = np.loadtxt(run(program, "CPU", tokens, *keys).stdout.splitlines())
    plugin = SANITIZED / "lib/libggml-hexlift.so"
    result = run_on_dsp(program, "Hexlift0", tokens, *keys, plugin=plugin)
    errors = np.loadtxt(result.stdout.splitlines()) - expected
    assert np.all((errors**2).sum(axis=1) < 5e-4 * (expected**2).sum(axis=1))  # ggml's limit.
    assert (result.report["totals"]["runs"], result.report["totals"]["plans"]) == (len(keys), plans)


def test_a_table_that_is_looked_up_and_multiplied():
    program = SANITIZED / "bin/ggml_tied_table"
    expected = run(program, "CPU").stdout
    result = run_on_dsp(program, "Hexlift0", plugin=SANITIZED / "lib/libggml-hexlift.so")
    assert len(set(expected.splitlines())) == 3 and result.stdout == expected
    assert any("gather_packed" in node["kernel"] for node in result.report["nodes"])
