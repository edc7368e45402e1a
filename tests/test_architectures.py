"""Tiny random models of today's architectures through llama.cpp, against its CPU backend."""

from pathlib import Path

import numpy as np
import pytest

import tiny_models
from programs import SANITIZED, completion, run, run_on_dsp
from tiny_llama import TOKENS, gguf
from tiny_models import ARCHITECTURES

PROMPT, STEPS = 19, 3
# Both sides round activations to 8 bits, and not alike. It is the limit for the worst token.
MOST_ERROR = 3e-3
Q8_0 = int(gguf.GGMLQuantizationType.Q8_0)
CACHES = {"f16": (), "q8_0": ("-k", Q8_0, "-v", Q8_0)}


def logits(runner, model, *flags, attention="on", **variables):
    """Those after each token of a prompt, and then of single tokens."""
    command = ["-p", PROMPT, *flags, model, PROMPT + STEPS, 1, attention, "logits"]
    if runner is run:
        run(SANITIZED / "bin/llama_logits_plain", *command)
    else:
        program, plugin = SANITIZED / "bin/llama_logits", SANITIZED / "lib/libggml-hexlift.so"
        result = run_on_dsp(program, *command, plugin=plugin, HEXLIFT_THREADS=1, **variables)
        assert ("take turns" in result.stderr) == ("HEXEMU_ADDRESS_SPACE" in variables)
        report = result.report
        assert [node for node in report["nodes"] if node["route"] != "hvx"] == []
        assert report["totals"]["runs"] == 1 + STEPS + ("-d" in flags)  # No graph was split.
    return np.fromfile("logits", np.float32).reshape(-1, len(TOKENS))


def errors(expected, actual):
    """The normalised squared error of each token's logits."""
    return ((actual - expected) ** 2).mean(axis=1) / expected.var(axis=1)


def check(model, *flags, **keywords):
    expected, actual = (logits(runner, model, *flags, **keywords) for runner in (run, run_on_dsp))
    print(f"worst token: {errors(expected, actual).max():.1e}")  # Shown by pytest -s.
    assert errors(expected, actual).max() <= MOST_ERROR
    return actual


def test_the_models_have_every_type_of_weights():
    types = "Q4_0 Q4_1 Q5_0 Q5_1 Q8_0 Q2_K Q3_K Q4_K Q5_K Q6_K IQ4_NL IQ4_XS MXFP4 F16 BF16 F32"
    for experts in (False, True):
        group = [a for a in ARCHITECTURES.values() if experts <= a.has("experts")]
        assert {kind for a in group for kind in a.types.split()} == set(types.split())


@pytest.mark.parametrize("cache", CACHES)
@pytest.mark.parametrize("name", ARCHITECTURES)
def test_logits(name, cache):
    check(tiny_models.write(name), *CACHES[cache])


@pytest.mark.parametrize("name", ["llama", "gemma2", "gpt-oss", "qwen35"])
def test_logits_without_flash_attention(name):
    check(tiny_models.write(name), attention="off")


@pytest.mark.parametrize("unified", [0, 1])
@pytest.mark.parametrize("name", ["llama", "gpt-oss", "qwen35"])
def test_several_sequences_at_once(name, unified):
    assert len(check(tiny_models.write(name), "-s", 3, "-u", unified)) == 3 * (PROMPT + STEPS)


@pytest.mark.parametrize(
    ("name", "flags", "attention"),
    [
        ("llama", CACHES["q8_0"], "on"),
        ("llama", (), "off"),  # The values are stored transposed.
        ("qwen35", ("-s", 2), "on"),
    ],
)
def test_a_restored_state_gives_the_same_bits(name, flags, attention):
    model = tiny_models.write(name)
    expected = logits(run_on_dsp, model, *flags, attention=attention)
    restored = logits(run_on_dsp, model, *flags, "-w", "state", "-r", "state", attention=attention)
    assert restored.tobytes() == expected.tobytes()


@pytest.mark.parametrize("name", ["llama", "qwen35"])
def test_a_state_moves_between_the_cpu_and_the_dsp(name):
    """The reader's own prompt is at other positions, so only the file can give these logits."""
    model = tiny_models.write(name)
    for writer, reader in [(run, run_on_dsp), (run_on_dsp, run)]:
        expected = logits(writer, model, "-w", "state")[PROMPT:]
        actual = logits(reader, model, "-f", 100, "-r", "state")[PROMPT:]
        assert errors(expected, actual).max() <= MOST_ERROR
        Path("state").unlink()


@pytest.mark.parametrize("cache", CACHES)
def test_shifting_the_context(cache):
    """The keys that stay are rotated in place."""
    check(tiny_models.write("llama"), *CACHES[cache], "-d", 7)


def test_experts_and_recurrent_states_take_turns_with_the_same_bits():
    model = tiny_models.write("qwen35moe")
    expected = logits(run_on_dsp, model)
    cut = logits(run_on_dsp, model, HEXEMU_ADDRESS_SPACE=3 << 20, HEXEMU_STRICT_CACHE=1)
    assert cut.tobytes() == expected.tobytes()


def test_a_long_context_without_flash_attention_is_told_its_limit():
    """llama.cpp asks about a full cache beforehand. This short text then runs on the DSP."""
    flags = ["-m", tiny_models.write("llama"), "-fa", "off", "-c", 1 << 16]
    nodes = run_on_dsp(*completion(1, *flags)).report["nodes"]
    reasons = [node["reason"] for node in nodes if node["route"] != "hvx"]
    assert reasons
    assert all("limit is 512.0; use a smaller batch, context" in reason for reason in reasons)


def test_a_lora_adapter():
    model = tiny_models.write("llama")
    adapted = check(model, "-l", tiny_models.write_adapter(model))
    assert errors(logits(run, model), adapted).min() > 20 * MOST_ERROR
