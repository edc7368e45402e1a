"""SmolLM2 through unmodified llama.cpp."""

import re
from collections import Counter

import numpy as np
import pytest

from programs import HOSTS, PLUGIN, SANITIZED, completion, model, run, run_on_dsp

VOCABULARY = 49152
MOST_KL, LEAST_SAME_TOP = 0.007, 93
LAYER_OPS = {"MUL_MAT": 7, "RMS_NORM": 2, "MUL": 2, "ADD": 2, "ROPE": 2, "SET_ROWS": 2, "SWIGLU": 1}
FINAL_OPS = {"MUL_MAT": 1, "RMS_NORM": 1, "MUL": 1, "GET_ROWS": 2}
ATTENTION_OPS = {"on": {"FLASH_ATTN_EXT": 1}, "off": {"MUL_MAT": 2, "SOFT_MAX": 1, "CONT": 1}}


def logits(tokens, batch, attention="on", weights="q4_0", runner=run_on_dsp, **variables):
    command = [SANITIZED / "bin/llama_logits", model(weights), tokens, batch, attention, "logits"]
    if runner is run_on_dsp:
        variables["plugin"] = SANITIZED / "lib/libggml-hexlift.so"
    result = runner(*command, **variables)
    assert runner is run or result.report["totals"]["declined"] == 0
    return np.fromfile("logits", np.float32).reshape(tokens, VOCABULARY)


def mean_kl(expected, actual):
    p, q = (x - np.logaddexp.reduce(x, axis=1, keepdims=True) for x in (expected, actual))
    return float((np.exp(p) * (p - q)).sum(axis=1).mean())


def test_the_plugin_alone_is_enough():
    result = run(*completion(8), GGML_BACKEND_PATH=PLUGIN)
    assert "hexlift: running on emulated SM8750 (Hexagon v79), 6 HVX threads" in result.stderr
    assert re.match(r"The capital of France is( \w+){4}", result.stdout)


@pytest.mark.parametrize("attention", ["on", "off"])
def test_every_node_but_the_input_embedding_runs_on_the_dsp(attention):
    result = run_on_dsp(*completion(2, "-fa", attention, "--verbose"))
    expected = Counter(FINAL_OPS)
    for _ in range(30):
        expected += Counter(LAYER_OPS) + Counter(ATTENTION_OPS[attention])
    nodes = result.report["nodes"]
    assert Counter(node["op"] for node in nodes) == expected
    assert all(node["route"] == "hvx" for node in nodes)
    assert all(node["packets"] > 0 for node in nodes if node["macs"] > 0)
    assert result.report["totals"]["placed"] == len(nodes)
    assert ", splits = 2," in result.stderr  # The embedding, and all the rest.


def test_a_steady_token_is_one_call_and_plans_nothing():
    short, long = (run_on_dsp(*completion(tokens)).report["totals"] for tokens in (3, 13))
    assert long["runs"] - short["runs"] == long["rpc_calls"] - short["rpc_calls"] == 10
    assert long["plans"] == short["plans"] == 2  # The prompt, and a token.


def kl_gate(weights, attention, chunks, most_kl=MOST_KL):
    command = [
        *(HOSTS / "llama-perplexity", "-m", model(weights), "-fa", attention, "--no-warmup"),
        *("-f", "/usr/share/common-licenses/GPL-3", "-c", 256, "-b", 256, "--chunks", chunks),
        *("--kl-divergence-base", "cpu.logits"),
    ]
    run(*command)
    result = run_on_dsp(*command, "--kl-divergence")
    assert result.report["totals"]["declined"] == 0
    assert result.report["totals"]["macs"] > chunks * 256 * 100e6
    text = result.stdout + result.stderr
    print(*re.findall(r"(?:Mean +KLD|Same top p):.*", text), sep="\n")  # Shown by pytest -s.
    assert float(re.search(r"Mean +KLD: +([\d.]+)", text)[1]) <= most_kl
    assert float(re.search(r"Same top p: +([\d.]+)", text)[1]) >= LEAST_SAME_TOP


@pytest.mark.parametrize("weights", ["q4_0", "q8_0"])
def test_kl_gate(weights):
    kl_gate(weights, "on", 4)


@pytest.mark.full
def test_kl_gate_on_four_types_in_one_file():
    """The CPU's own two kinds of attention differ by 0.0045 on this file, and 0.003 on Q4_0."""
    kl_gate("q4_k_m", "on", 4, most_kl=0.009)


@pytest.mark.full
@pytest.mark.parametrize(("weights", "attention"), [("q4_0", "off"), ("f16", "on")])
def test_kl_gate_on_other_kernels(weights, attention):
    kl_gate(weights, attention, 4)


@pytest.mark.parametrize(("weights", "attention"), [("q4_0", "on"), ("q8_0", "off")])
def test_same_bits_on_any_chip_and_thread_count(weights, attention):
    job = (7, 5, attention, weights)
    first = logits(*job, HEXLIFT_SOC="v68", HEXLIFT_THREADS=1)
    second = logits(*job, HEXLIFT_SOC="v81", HEXLIFT_THREADS=4, HEXEMU_STRICT_CACHE=1)
    assert np.isfinite(first).all() and first.tobytes() == second.tobytes()


def test_every_batch_size_gives_the_logits_of_the_cpu():
    expected = logits(64, 64, runner=run)
    for batch in (1, 16, 31, 32, 33, 64):
        tokens = max(batch, 16)
        assert mean_kl(expected[:tokens], logits(tokens, batch)) <= MOST_KL, batch


@pytest.mark.parametrize(("weights", "attention"), [("f16", "on"), ("q4_0", "off")])
def test_other_kernels_give_the_logits_of_the_cpu(weights, attention):
    job = (18, 16, attention, weights)
    assert mean_kl(logits(*job, runner=run), logits(*job)) <= MOST_KL


def test_a_quantised_cache_runs_on_the_dsp():
    command = completion(4, "-ctk", "q8_0", "-ctv", "q8_0", weights="q8_0")
    result = run_on_dsp(*command)
    assert result.report["totals"]["declined"] == 0
    assert result.stdout == run(*command).stdout


@pytest.mark.full
@pytest.mark.parametrize("cache", ["bf16", "q4_0", "q4_1", "q5_0", "q5_1", "iq4_nl"])
def test_every_type_of_cache_runs_on_the_dsp(cache):
    result = run_on_dsp(*completion(1, "-ctk", cache, "-ctv", cache))
    assert result.report["totals"]["declined"] == 0
    assert result.stdout == run(*completion(1, "-ctk", cache, "-ctv", cache)).stdout


def test_weights_with_no_kernel_are_reported_and_left_to_the_cpu():
    run(
        HOSTS / "llama-quantize",
        "--tensor-type",
        r"blk\.3\.ffn_down=tq2_0",
        model("f16"),
        "mixed.gguf",
        "q8_0",
    )
    command = [*completion(3), "-m", "mixed.gguf"]
    result = run_on_dsp(*command)
    declined = [node for node in result.report["nodes"] if node["route"] == "cpu"]
    assert [(node["name"], node["op"]) for node in declined] == [
        ("blk.3.ffn_down.weight", "MUL_MAT")
    ]
    assert "tq2_0; quantise to" in declined[0]["reason"]
    assert result.stdout == run(*command).stdout

    strict = run(*command, status=1, GGML_BACKEND_PATH=PLUGIN, HEXLIFT_STRICT=1)
    assert "-3': there is no kernel for the type tq2_0" in strict.stderr
