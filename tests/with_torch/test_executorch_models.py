"""Whole networks as one .pte file, against the same networks through ONNX Runtime."""

import json
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import safetensors.torch
import torch
import torchvision
from executorch.backends.qualcomm.quantizer.quantizer import QuantDtype

import photos
import programs
from hexlift.executorch import HexliftPartitioner
from lowering import (
    Function,
    exported,
    lower,
    qnn_quantizer,
    routes,
    run,
    run_calls,
    sqnr,
    through_pt2e,
)
from programs import BUILD, HEXLIFT, MODELS, PHOTOS, ROOT, SANITIZED

full = pytest.mark.full
DETECTIONS = 300, 6  # YOLO's rows: a box, a score and a class.
DEVICES = [("hvx", "v68"), ("hvx", "v81"), ("qnn", "SM8750")]


def images(pattern, size, count=None):
    paths = sorted(PHOTOS.glob(pattern))[:count]
    return [torch.from_numpy(photos.load(path, size)) for path in paths]


def detector(yolo, image, is_cut):
    """As Ultralytics prepares it for export, with the head that needs no NMS."""
    network = yolo.model
    network.end2end = True
    head = network.fuse(verbose=False).model[-1]
    head.export, head.shape = True, None
    if is_cut:
        head.postprocess = lambda rows: rows.transpose(1, 2).split([4, head.nc], 1)
    network(image)  # That lays its anchors out.
    return network


@torch.no_grad()
def network_of(name):
    """Gives the module that NAME.onnx was exported from, and the side of its images."""
    if name == "resnet18":
        network = torchvision.models.resnet18().eval()
        network.load_state_dict(safetensors.torch.load_file(MODELS / "resnet18.safetensors"))
        return network, 224
    import export  # Its imports take seconds.

    kind = next(kind for kind in export.NETWORKS if name.startswith(kind))
    network, seen = export.tamed(kind, PHOTOS / "calibration", "-small" in name)
    if kind == "yolo26n":
        network = detector(network, seen[:1], name.endswith("-cut"))
    elif name.endswith("-argmax"):
        network = Function(lambda x, inner=network: inner(x)["out"].argmax(1), inner=network)
    return network, seen.shape[-1]


def to_pte(network, size, precision, count=None):
    samples = images("calibration/*", size, count)
    calibration = None if precision == "fp16" else samples
    settings = {"calibration": calibration, "quantizer": {"precision": precision}}
    pte = lower(exported(network, samples[0]), HexliftPartitioner({"strict": True}, **settings))
    assert pte.is_one_delegate() and pte.operators() == []
    return pte


def to_onnx(name, size, precision):
    """The same quantiser, with the same samples."""
    Path("samples").mkdir()
    for index, sample in enumerate(images("calibration/*", size)):
        np.save(f"samples/{index:02}.npy", sample.numpy())
    flags = ["--precision", precision] + ["--calibrate", "samples"] * (precision != "fp16")
    programs.run(HEXLIFT, "compile", MODELS / f"{name}.onnx", *flags, "-o", "compiled.onnx")
    return "compiled.onnx"


def through_executorch(pte, feeds, route, soc):
    calls = [("forward", [image]) for image in feeds]
    return run_calls(pte.data, calls, route=route, soc=soc)


def run_session(path, feeds, settings=None):
    session = onnxruntime.InferenceSession(path, settings, enable_fallback=False)
    return [session.run(None, {session.get_inputs()[0].name: x.numpy()}) for x in feeds]


def through_onnx_runtime(path, feeds, route, soc):
    settings = onnxruntime.SessionOptions()
    settings.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    options = {"route": route, "soc": soc, "threads": "2", "report": "onnx.json"}
    settings.add_provider_for_devices([programs.provider_device()], options)
    outputs = run_session(path, feeds, settings)
    return outputs, json.loads(Path("onnx.json").read_text())


def accuracies(wanted, runs):
    """Of each output, in dB. For classes, the noise is the share of them that are wrong."""

    def accuracy(want, got):
        want, got = np.stack(want), np.stack(got)
        if want.shape[-2:] == DETECTIONS:  # Near ties change places, which hardly moves the scores.
            want, got = want[..., 4], got[..., 4]
        return -10 * np.log10(np.mean(want != got)) if want.dtype == np.int64 else sqnr(want, got)

    return list(map(accuracy, zip(*wanted, strict=True), zip(*runs, strict=True)))


def compare(name, pte, onnx_path, feeds, rival=None):
    """`rival` has outputs that set the accuracy to reach, in the place of ONNX Runtime's."""
    wanted, misses = run_session(MODELS / f"{name}.onnx", feeds), []
    for device in DEVICES:
        ours, report = through_executorch(pte, feeds, *device)
        theirs, their_report = through_onnx_runtime(onnx_path, feeds, *device)
        assert routes(report) == {device[0]} and report["totals"]["runs"] == len(feeds)
        assert all(torch.isfinite(output).all() for outputs in ours for output in outputs)
        pairs = zip(accuracies(wanted, ours), accuracies(wanted, rival or theirs), strict=True)
        for ours_db, theirs_db in pairs:
            print(f"{name} on {device}: {ours_db:.2f} dB, against {theirs_db:.2f}")
            misses += [(device, "dB")] * (not ours_db >= theirs_db - 1)
        if device[0] == "hvx":
            ratio = report["totals"]["packets"] / their_report["totals"]["packets"]
            print(f"{name} on {device}: {ratio:.3f} of the packets")
            misses += [(device, "packets")] * (ratio > 1.1)
        else:
            assert report["totals"]["qnn_graphs"] == 1
    assert misses == []


@full
@pytest.mark.parametrize(
    ("name", "precision"),
    [
        ("resnet18", "a8w8"),
        ("resnet18", "a16w8"),
        ("efficientnetv2-s-small", "a8w8"),
        ("deeplabv3-small", "a8w8"),
        ("deeplabv3-small-argmax", "a8w8"),
        ("lraspp-small", "a8w8"),
        ("lraspp-small-argmax", "a8w8"),
        ("yolo26n-small", "fp16"),
        ("yolo26n-small-cut", "fp16"),
    ],
)
def test_a_network_is_as_good_as_through_onnx_runtime(name, precision):
    network, size = network_of(name)
    pte, path = to_pte(network, size, precision), to_onnx(name, size, precision)
    compare(name, pte, path, images("test/imagenet_*", size, 4))


@full
@pytest.mark.parametrize(
    ("scheme", "precision"), [("a8w8", QuantDtype.use_8a8w), ("a16w8", QuantDtype.use_16a8w)]
)
def test_resnet_by_pt2e_is_as_good_as_in_torch(scheme, precision):
    """ONNX Runtime's quantiser makes another model, which does not round before each ReLU. So that
    one sets only the packets."""
    network, size = network_of("resnet18")
    samples = images("calibration/*", size)
    with torch.no_grad():
        quantized = through_pt2e(network, qnn_quantizer(precision), samples)
    pte = lower(exported(quantized, samples[0]))
    assert pte.is_one_delegate()
    feeds = images("test/imagenet_*", size, 4)
    by_torch = [[quantized(image).detach()] for image in feeds]
    compare("resnet18", pte, MODELS / f"resnet18-{scheme}.onnx", feeds, by_torch)


@full
@pytest.mark.parametrize(
    ("name", "precision"),
    [
        ("efficientnetv2-s", "a8w8"),
        ("deeplabv3-argmax", "a8w8"),
        ("lraspp-argmax", "a8w8"),
        ("yolo26n", "fp16"),
    ],
)
def test_a_network_is_one_delegate_at_full_size(name, precision):
    network, size = network_of(name)
    pte = to_pte(network, size, precision, 1)
    outputs, report = run(pte, *images("test/imagenet_*", size, 1), soc="v68")
    assert routes(report) == {"hvx"} and outputs[0].float().std() > 0


def test_the_example_classifies_from_cpp():
    script = ROOT / "examples/executorch/export_resnet18.py"
    arguments = MODELS / "resnet18.safetensors", PHOTOS / "calibration", "resnet18.pte"
    programs.run(sys.executable, script, *arguments, PYTHONPATH=BUILD / "python")
    runner = SANITIZED / "bin/example_executorch"
    assert "libtorch" not in programs.run("ldd", runner).stdout
    photo, labels = PHOTOS / "test/imagenet_15_99.jpg", MODELS / "imagenet-labels.txt"
    for soc in "v68", "v81":
        result = programs.run_on_dsp(runner, "resnet18.pte", photo, labels, HEXLIFT_SOC=soc)
        assert result.stdout.startswith("class 99,") and routes(result.report) == {"hvx"}
