"""whisper-tiny through unmodified whisper.cpp."""

import re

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
    transcribe("q8_0")


@pytest.mark.full
def test_without_flash_attention():
    transcribe("q8_0", *GREEDY, *HALF_WINDOW, "--no-flash-attn")


def test_a_table_that_is_looked_up_and_multiplied():
    program = SANITIZED / "bin/ggml_tied_table"
    expected = run(program, "CPU").stdout
    result = run_on_dsp(program, "Hexlift0", plugin=SANITIZED / "lib/libggml-hexlift.so")
    assert len(set(expected.splitlines())) == 3 and result.stdout == expected
    assert any("gather_packed" in node["kernel"] for node in result.report["nodes"])
