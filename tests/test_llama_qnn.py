"""Unmodified llama.cpp on QNN's simulator: a tiny random model, and under `full`, SmolLM2."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

import tiny_llama
from programs import HEXLIFT, HOSTS, PLUGIN, SANITIZED, model, run, run_on_dsp
from test_llama import mean_kl

MOST_KL, LEAST_SHARE = 0.01, 0.9
PROMPT = 6
MODES = ["whole", "op"]
SHARED_BY_LAYERS = ["norm", "mul", "add", "rope of q", "rope of k", "attention", "swiglu", "rows"]


@pytest.fixture
def tiny():
    return tiny_llama.write("tiny.gguf")


def run_on_qnn(*command, plugin=PLUGIN, **options):
    options = {"route": "qnn", "report": "report.json"} | options
    variables = {f"HEXLIFT_{name.upper()}": value for name, value in options.items()}
    result = run(*command, GGML_BACKEND_PATH=plugin, **variables)
    result.report = json.loads(Path("report.json").read_text())
    result.totals = result.report["totals"]
    assert (result.report["route"], result.report["emulated"]) == ("qnn", True)
    assert result.totals["qnn_macs"] > 0
    return result


def compare(path, tokens, *flags, attention="on", sanitized=False, **options):
    """A prompt, then single tokens. Checks the logits of each part, and gives the report."""
    program = SANITIZED / ("bin/llama_logits" if sanitized else "bin/llama_logits_plain")
    plugin = SANITIZED / "lib/libggml-hexlift.so" if sanitized else PLUGIN
    command = [program, "-p", PROMPT, *flags, path, PROMPT + tokens, 1]
    run(*command, attention, "cpu")
    result = run_on_qnn(*command, attention, "qnn", plugin=plugin, **options)
    width = len(tiny_llama.TOKENS) if path == "tiny.gguf" else 49152
    cpu, qnn = (np.fromfile(name, np.float32).reshape(-1, width) for name in ("cpu", "qnn"))
    steps = len(cpu) * tokens // (PROMPT + tokens)
    errors = mean_kl(cpu[:-steps], qnn[:-steps]), mean_kl(cpu[-steps:], qnn[-steps:])
    print("Mean KL of the prompt and the tokens:", errors, result.totals)  # Shown by pytest -s.
    assert max(errors) <= MOST_KL
    return result.report


def not_on_qnn(report):
    return [node for node in report["nodes"] if node["route"] != "qnn"]


def check_decoding(path, mode, tokens=4, attention="on"):
    """There is one set of graphs for the prompt, and one for all tokens."""
    report = compare(path, tokens, attention=attention, qnn_graph=mode)
    totals = report["totals"]
    assert not_on_qnn(report) == [] and totals["qnn_macs"] >= LEAST_SHARE * totals["macs"]
    if mode == "whole":
        assert (totals["qnn_graphs"], totals["qnn_runs"]) == (2, 1 + tokens)
    else:
        matrices = sum(node["op"] == "MUL_MAT" for node in report["nodes"])
        assert totals["qnn_runs"] > (1 + tokens) * matrices
        assert 2 * matrices < totals["qnn_graphs"] <= 2 * (matrices + len(SHARED_BY_LAYERS))
    return totals


@pytest.mark.parametrize(("mode", "attention"), [("whole", "on"), ("whole", "off"), ("op", "on")])
def test_nothing_compiles_after_the_first_token_or_in_a_second_process(tiny, mode, attention):
    short, long = (check_decoding(tiny, mode, tokens, attention) for tokens in (1, 4))
    assert (long["qnn_graphs"], long["plans"]) == (short["qnn_graphs"], short["plans"])
    assert (short["qnn_compiles"], long["qnn_compiles"]) == (short["qnn_graphs"], 0)


@pytest.mark.parametrize(("position", "frequency_factors"), [(5000, False), (70001, True)])
def test_positions_that_fp16_cannot_count(position, frequency_factors):
    path = tiny_llama.write("tiny.gguf", frequency_factors)
    report = compare(path, 2, "-f", position)
    assert not_on_qnn(report) == [] and report["totals"]["qnn_runs"] == 1 + 2


@pytest.mark.parametrize("attention", ["on", "off"])
def test_sequences_with_large_caches_of_their_own(tiny, attention):
    report = compare(
        tiny, 2, "-s", 2, "-c", 4096, attention=attention, sanitized=attention == "off"
    )
    assert not_on_qnn(report) == [] and report["totals"]["qnn_runs"] == 1 + 2


@pytest.mark.parametrize("attention", ["on", "off"])
def test_single_heads(tiny, attention):
    report = compare(tiny, 1, attention=attention, mha2sha="true", qnn_json_dir="graphs")
    assert not_on_qnn(report) == [] and report["totals"]["qnn_runs"] == 1 + 1
    graphs = [json.loads(path.read_text()) for path in Path("graphs").glob("*.json")]
    ops = [
        node["type"]
        for graph in graphs
        for node in graph.get("graph", {}).get("nodes", {}).values()
    ]
    assert ops.count("Softmax") == 2 * tiny_llama.LAYERS * tiny_llama.HEADS


def completion(path):
    return [
        *(HOSTS / "llama-completion", "-m", path, "-p", "Hi", "-n", 2, "-c", 256),
        *("--temp", 0, "-no-cnv", "--no-warmup", "--ignore-eos"),
    ]


def test_auto_means_hvx_and_qnn_is_not_mentioned(tiny):
    result = run_on_dsp(*completion(tiny), HEXLIFT_ROUTE="auto")
    assert "QNN" not in result.stderr and "route_reason" not in result.report


def test_exec_prints_the_report(tiny):
    result = run(HEXLIFT, "exec", "--route", "qnn", "--", *completion(tiny))
    assert "hexlift report: route qnn" in result.stderr and "hexlift: warning" not in result.stderr
    assert re.search(r"MUL_MAT .* Reshape\+MatMulNBits", result.stderr)
    assert "QNN graphs: 2, of which 2 compiled now" in result.stderr


@pytest.mark.parametrize("fallback", ["hvx", "cpu"])
def test_attention_on_a_quantised_cache_falls_back(tiny, fallback):
    left = not_on_qnn(compare(tiny, 1, "-k", tiny_llama.Q8_0.value, fallback=fallback))
    left = [node for node in left if node["op"] != "GET_ROWS"]  # The input embedding.
    assert {(node["op"], node["route"]) for node in left} == {("FLASH_ATTN_EXT", fallback)}
    assert "q8_0" in left[0]["reason"]


def backend_ops(*filters):
    """Gives the number of cases that ran, and the errors of those beyond ggml's float32 limits."""
    command = (HOSTS / "test-backend-ops", "-b", "Hexlift0", *filters)
    variables = {"HEXLIFT_ROUTE": "qnn", "HEXLIFT_FALLBACK": "cpu", "HEXLIFT_REPORT": "report.json"}
    output = run(*command, status=(0, 1), GGML_BACKEND_PATH=PLUGIN, **variables).stdout
    passed, count = map(int, re.search(r"(\d+)/(\d+) tests passed", output).groups())
    errors = [float(error) for error in re.findall(r"ERR = (\S+)", output)]
    assert passed + len(errors) == count
    return count, errors


@pytest.mark.full
def test_a_matmul_that_needs_the_range_of_float32_is_declined():
    assert backend_ops("-o", "MUL_MAT_PREC_SRC1_BF16") == (0, [])
    assert "QNN's are FP16" in Path("report.json").read_text()


@pytest.mark.full
def test_backend_ops_are_within_the_rounding_of_fp16():
    """A few roundings to 11 bits give a normalised squared error of about 1e-6."""
    ops = "ROPE,SOFT_MAX,SET_ROWS,SWIGLU,RMS_NORM,FLASH_ATTN_EXT,MUL_MAT"
    large = r"[\[,]\d{4}|\b(m|n|k|r|kv|nh)=\d{4}|hsk=\d{3}|nb=\d\d|nr23=\[\d\d"
    count, errors = backend_ops("-o", ops, "-p", f"^(?!.*({large}))")
    assert count > 1000 and all(error < 1e-5 for error in errors)


@pytest.mark.full
@pytest.mark.parametrize("mode", MODES)
def test_smollm2_decodes_four_tokens(mode):
    check_decoding(model(), mode)


@pytest.mark.full
@pytest.mark.parametrize("mode", MODES)
def test_smollm2_kl_gate(mode):
    command = [
        *(HOSTS / "llama-perplexity", "-m", model(), "-fa", "on", "--no-warmup"),
        *("-f", "/usr/share/common-licenses/GPL-3", "-c", 256, "-b", 256, "--chunks", 1),
        *("--kl-divergence-base", "cpu.logits"),
    ]
    run(*command)
    result = run_on_qnn(*command, "--kl-divergence", qnn_graph=mode)
    text = result.stdout + result.stderr
    print(*re.findall(r"(?:Mean +KLD|Same top p):.*", text), result.totals, sep="\n")
    assert not_on_qnn(result.report) == []
    assert result.totals["qnn_macs"] >= LEAST_SHARE * result.totals["macs"] > 256 * 100e6
    assert float(re.search(r"Mean +KLD: +([\d.]+)", text)[1]) <= MOST_KL
