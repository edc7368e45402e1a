"""A language model in LiteRT's form, through CompiledModel and through LiteRT-LM."""

import litert_lm
import numpy as np
import pytest

import hexlift.litert
from litert_decoder import CHUNK, CONTEXT, LAYERS, TOKENS, decoder, logits, pack
from litert_runs import Runner, compiled, on_npu, reporting
from test_llama import LEAST_SAME_TOP, MOST_KL, mean_kl

full = pytest.mark.full


def against_cpu(bits, route, texts, length):
    """Gives the mean KL and the percentage of same top tokens."""
    texts = np.random.default_rng(0).integers(2, len(TOKENS), (texts, length))
    cpu = Runner(decoder(bits))
    expected = np.concatenate([logits(cpu, ids, 2 * CHUNK) for ids in texts])
    with on_npu(decoder(bits), route) as runner:
        actual = np.concatenate([logits(runner, ids, 2 * CHUNK) for ids in texts])
    nodes = runner.report["nodes"]
    assert {node["route"] for node in nodes} == {route} and runner.report["totals"]["plans"] == 2
    products = [node["op"] for node in nodes if node["name"].startswith("decode/") and node["macs"]]
    assert sorted(products) == ["BATCH_MATMUL"] * 2 * LAYERS + ["FULLY_CONNECTED"] * (
        7 * LAYERS + 1
    )
    figures = mean_kl(expected, actual), 100 * np.mean(expected.argmax(1) == actual.argmax(1))
    print("mean KL {:.5f}, same top token {:.1f}%".format(*figures))
    return figures


@pytest.mark.parametrize("bits", [4, pytest.param(8, marks=full)])
@pytest.mark.parametrize("route", ["hvx", pytest.param("qnn", marks=full)])
def test_kl_gate(route, bits):
    kl, same_top = against_cpu(bits, route, 4 if route == "hvx" else 2, CONTEXT)
    assert kl <= MOST_KL and same_top >= LEAST_SAME_TOP


def test_a_few_tokens_on_qnn():
    assert against_cpu(8, "qnn", 1, 2 * CHUNK + 4)[0] <= MOST_KL


@pytest.mark.parametrize("bits", [4, 8])
def test_both_signatures_use_one_copy_of_the_weights(bits):
    assert compiled(decoder(bits)).stat().st_size < 1.1 * len(decoder(bits))


@pytest.mark.parametrize("route", ["hvx", pytest.param("qnn", marks=full)])
def test_litert_lm_generates_text(route):
    prompt, count = "The capital of France is", 12
    pack(compiled(decoder(4)), "model.litertlm")
    npu = litert_lm.Backend.NPU(litert_dispatch_lib_dir=hexlift.litert.get_dispatch_library_path())
    settings = {"apply_prompt_template": False, "max_output_tokens": count}
    with (
        reporting(route) as report,
        litert_lm.Engine("model.litertlm", npu) as engine,
        engine.create_session(
            sampler_config=litert_lm.SamplerConfig(top_k=1), **settings
        ) as session,
    ):
        session.run_prefill([prompt])
        (text,) = session.run_decode().texts
    assert len(text) == count and report["totals"]["declined"] == 0
    assert report["totals"]["runs"] > count
    # Near ties may go either way, so each token need only be about as likely as the CPU's choice.
    ids = [0, *map(TOKENS.index, prompt + text)]
    scores = logits(Runner(decoder(4)), ids[:-1], CHUNK)[-count:]
    assert np.max(scores.max(axis=1) - scores[range(count), ids[-count:]]) < 0.2
