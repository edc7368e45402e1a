"""Models that the DSP cannot map at once, old drivers, and what long use leaves behind."""

import ctypes
import json
import re
from pathlib import Path

import pytest

import tiny_llama
from programs import BUILD, SANITIZED, completion, model, run_on_dsp

SANITIZED_PLUGIN = SANITIZED / "lib/libggml-hexlift.so"


def logits(**variables):
    """A prompt of 3 tokens, and 2 more."""
    command = [SANITIZED / "bin/llama_logits", "-p", 3, model(), 5, 1, "on", "logits"]
    result = run_on_dsp(*command, plugin=SANITIZED_PLUGIN, **variables)
    assert result.report["totals"]["declined"] == 0
    return Path("logits").read_bytes(), result


def test_half_the_address_space_gives_the_same_bits():
    half = model().stat().st_size // 2
    expected, whole = logits()
    actual, cut = logits(HEXEMU_ADDRESS_SPACE=half)
    assert actual == expected and any(expected)
    assert "take turns" not in whole.stderr
    assert int(re.search(r"maps about (\d+) MiB at once", cut.stderr)[1]) << 20 <= half
    assert cut.report["totals"]["macs"] == whole.report["totals"]["macs"]
    assert cut.report["totals"]["rpc_calls"] > whole.report["totals"]["rpc_calls"] + 3 * 6


@pytest.mark.full
def test_llama_cpp_is_told_of_the_machines_memory_and_not_of_the_address_space():
    """So --fit offloads the whole model, although with its KV cache that is over 4 GiB."""
    flags = ["-c", 200_000, "-ub", 32, "--fit", "on", "--verbose"]
    fit = run_on_dsp(*completion(1, *flags))
    assert float(re.findall(r"Hexlift0 KV buffer size = +([\d.]+) MiB", fit.stderr)[-1]) > 4096
    assert re.findall(r"offloaded (\d+/\d+) layers", fit.stderr)[-1] == "31/31"
    assert "take turns" in fit.stderr


def test_the_oldest_driver_is_enough():
    """The emulator is one: it has no rpcmem_alloc2, and answers the request for a URI with 0x14."""
    driver = ctypes.CDLL(str(BUILD / "lib/hexlift/libcdsprpc.so"))
    assert hasattr(driver, "rpcmem_alloc") and not hasattr(driver, "rpcmem_alloc2")
    assert driver.remote_session_control(15, ctypes.create_string_buffer(48), 48) == 0x14
    result = run_on_dsp(*completion(1, "-m", tiny_llama.write("tiny.gguf")))
    assert result.report["totals"]["declined"] == 0


def holdings(after, loads, tokens, **variables):
    command = [SANITIZED / "bin/llama_leaks", tiny_llama.write("tiny.gguf"), loads, tokens]
    result = run_on_dsp(*command, plugin=SANITIZED_PLUGIN, HEXLIFT_THREADS=1, **variables)
    assert result.report["totals"]["runs"] == loads * tokens
    assert ("take turns" in result.stderr) == bool(variables)
    lines = map(json.loads, result.stdout.splitlines())
    return [line for line in lines if line["after"] == after]


SPACES = pytest.mark.parametrize(
    "space", [{}, {"HEXEMU_ADDRESS_SPACE": 640_000}], ids=["whole", "cut"]
)


@SPACES
def test_ten_times_the_tokens_hold_no_more(space):
    held = holdings("token", 1, 200, **space)
    assert held[19]["dsp_mapped"] > 0
    for name in held[0].keys() - {"after"}:
        assert max(line[name] for line in held[20:]) <= max(line[name] for line in held[:20]), name


@SPACES
def test_a_hundred_loads_and_frees_leave_nothing(space):
    """The first leaves its plan in the cache, where the others find it."""
    held = holdings("free", 100, 1, **space)
    assert len(held) == 100 and held[1]["dsp_heap"] > 0
    assert all(line == held[1] for line in held[2:])
