"""Whole ONNX models on the DSP: their placement, and their accuracy against ONNX Runtime's CPU."""

import functools
import json
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

import photos
from programs import MODELS, PHOTOS, provider_device

full = pytest.mark.full

QUANTISED = ["-a8w8", "-a16w8"]
SCHEMES = ["", *QUANTISED]
SEGMENTERS = ["deeplabv3", "lraspp", "fcn-resnet50"]
EXPORTED = ["efficientnetv2-s", *SEGMENTERS, "yolo26n"]
SMALL = ["efficientnetv2-s-small", *(f"{name}-small" for name in SEGMENTERS), "yolo26n-small-cut"]


@functools.cache
def images(size):
    """The 20 labelled photographs. Single ones differ by 2 dB between right implementations."""
    return [photos.load(path, size) for path in sorted(PHOTOS.glob("test/imagenet_*"))]


def photographs(count):
    def feeds(session):
        (image,) = session.get_inputs()
        return [{image.name: data} for data in images(image.shape[-1])[:count]]

    return feeds


def sentences(*lengths):
    """The last quarter of each is padding."""

    def sentence(length):
        ids = np.random.default_rng(length).integers(1000, 30000, (1, length))
        mask = (np.arange(length) < length - length // 4).astype(np.int64)[np.newaxis]
        return {"input_ids": ids * mask, "attention_mask": mask, "token_type_ids": 0 * ids}

    return lambda session: [sentence(length) for length in lengths]


def run_all(name, settings, feeds):
    """Gives, for each output, its value in each run."""
    session = onnxruntime.InferenceSession(MODELS / f"{name}.onnx", settings, enable_fallback=False)
    return list(zip(*(session.run(None, feed) for feed in feeds(session)), strict=True))


def on_cpu(name, feeds):
    # Optimised, 8-bit convolutions saturate on an x86 CPU without VNNI, which costs ResNet-18 7 dB
    # and would flatter us. So would leaving out session.x64quantprecision=1, the other remedy.
    settings = onnxruntime.SessionOptions()
    settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return run_all(name, settings, feeds)


def on_dsp(name, feeds):
    """Checks that the DSP ran the whole model as one partition. Gives the report's totals too."""
    report_file = Path("report.json").absolute()
    settings = onnxruntime.SessionOptions()
    settings.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    options = {"route": "hvx", "threads": "2", "report": str(report_file)}
    settings.add_provider_for_devices([provider_device()], options)
    outputs = run_all(name, settings, feeds)
    report = json.loads(report_file.read_text())
    report_file.unlink()
    totals = report["totals"]
    assert {node["route"] for node in report["nodes"]} == {"hvx"}
    assert totals["declined"] == 0 and totals["packets"] > 0
    assert totals["runs"] == len(outputs[0])
    return outputs, totals


def on_dsp_in_one_call(name, count):
    """Starting takes the same calls in any session, so each further run must add just one."""
    outputs, totals = on_dsp(name, photographs(count))
    _, first = on_dsp(name, photographs(1))
    assert (totals["plans"], totals["rpc_calls"] - first["rpc_calls"]) == (1, count - 1)
    return outputs


def sqnr(want, got):
    """In dB, pooled over the runs."""
    assert [each.shape for each in got] == [each.shape for each in want]
    want, got = (np.concatenate(runs, axis=None, dtype=np.float64) for runs in (want, got))
    return 10 * np.log10(np.sum(want**2) / np.sum((got - want) ** 2))


@pytest.mark.parametrize(
    ("name", "count", "least"),
    [("resnet18", 2, 50), *(pytest.param(name, 4, 40, marks=full) for name in SMALL)],
)
def test_a_float_model_agrees_with_the_cpu(name, count, least):
    outputs = on_dsp_in_one_call(name, count)
    for want, got in zip(on_cpu(name, photographs(count)), outputs, strict=True):
        assert sqnr(want, got) >= least


@pytest.mark.parametrize(
    ("name", "scheme"),
    [
        ("resnet18", "-a8w8"),
        pytest.param("resnet18", "-a16w8", marks=full),
        *(pytest.param(name, scheme, marks=full) for name in SMALL for scheme in QUANTISED),
    ],
)
def test_a_quantised_model_is_as_close_to_float_as_on_the_cpu(name, scheme):
    exact, theirs = (on_cpu(each, photographs(20)) for each in (name, name + scheme))
    ours = on_dsp_in_one_call(name + scheme, 20)
    for want, cpu, dsp in zip(exact, theirs, ours, strict=True):
        assert sqnr(want, dsp) >= sqnr(want, cpu) - 1


def test_resnet_at_16_bits_agrees_with_the_cpu():
    """A quick stand-in for its test on 20 photographs. At 16 bits, rounding matters little."""
    (got,) = on_dsp_in_one_call("resnet18-a16w8", 2)
    (want,) = on_cpu("resnet18-a16w8", photographs(2))
    assert sqnr(want, got) >= 50


def test_minilm_runs_at_three_lengths_in_one_session():
    feeds = sentences(7, 32, 128)
    (outputs,), totals = on_dsp("minilm", feeds)
    assert totals["plans"] == 3
    for want, got in zip(on_cpu("minilm", feeds)[0], outputs, strict=True):
        assert sqnr([want], [got]) >= 50


def test_minilm_takes_one_call_at_a_length_that_it_has_seen():
    (_, once), (_, again) = (on_dsp("minilm", sentences(*each)) for each in ([7, 8], [7, 8, 7]))
    assert (again["plans"], again["rpc_calls"] - once["rpc_calls"]) == (2, 1)


@full
def test_dynamically_quantised_minilm_is_as_close_to_float_as_on_the_cpu():
    feeds = sentences(*range(4, 24))
    (want,), (cpu,) = (on_cpu(name, feeds) for name in ("minilm", "minilm-quantized"))
    (dsp,), _ = on_dsp("minilm-quantized", feeds)
    assert sqnr(want, dsp) >= sqnr(want, cpu) - 1


@full
@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize("name", EXPORTED)
def test_a_model_runs_whole_at_full_size(name, scheme):
    [[got]], _ = on_dsp(name + scheme, photographs(1))
    [[want]] = on_cpu(name + scheme, photographs(1))
    assert got.shape == want.shape and np.isfinite(got).all() and got.std() > 0


@full
@pytest.mark.parametrize("scheme", SCHEMES)
def test_yolo_keeps_its_best_boxes(scheme):
    """The quantiser gives scores the boxes' scale, so only the float model has any above 0."""
    (runs,) = on_dsp_in_one_call(f"yolo26n-small{scheme}", 2)
    (wanted,) = on_cpu(f"yolo26n-small{scheme}", photographs(2))
    for want, got in zip(wanted, runs, strict=True):
        # Near ties may change places, which leaves the sorted scores all but the same.
        np.testing.assert_allclose(got[0, :, 4], want[0, :, 4], rtol=0.05)


@full
@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize("name", SEGMENTERS)
def test_a_segmenter_returns_class_indices(name, scheme):
    classes = np.array(on_dsp_in_one_call(f"{name}-small-argmax{scheme}", 2)[0])
    scores = np.array(on_dsp(f"{name}-small{scheme}", photographs(2))[0][0])
    assert classes.dtype == np.int64 and len(np.unique(classes)) > 1
    np.testing.assert_array_equal(classes, scores.argmax(axis=2))
