"""`hexlift compare` on folders and bundles: agreement, accuracy, masks and layers."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from programs import HEXLIFT, MODELS, PHOTOS, run
from small_models import (
    CLI,
    HOST,
    answer,
    classifier,
    refusal,
    samples,
    save_arrays,
    segmenter,
    write_model,
)


def shifted(shape, shift, arrays):
    """The arguments that compare x + shift with x."""
    signature, body = f"(float{shape} x) => (float{shape} y)", "y = Add(x, c)"
    write_model(signature, body, c=np.float32(shift))
    write_model(signature, "y = Identity(x)", "float.onnx")
    folder = save_arrays("samples", np.reshape(arrays, (-1, *shape)))
    return ["compare", "model.onnx", folder, "--reference", "float.onnx", "--layers", 0, *HOST]


SCORES = np.array([[9, 8.5, 5], [2, 0, 1], [0, 1, 7], [1, 4, 2]])


@pytest.fixture
def classifying():
    """Float's classes are 0, 0, 2 and 1, and the model's are 1, 0, 2 and 1."""
    return shifted([1, 3], [50, 51, 50], SCORES)


def test_agreement_and_centred_sqnr(classifying):
    (output,) = answer(*classifying)["outputs"]
    assert (output["agreement"], output["agreed"], output["rows"]) == (0.75, 3, 4)
    want = 10 * np.log10(SCORES.var(axis=1).mean() / np.var([50, 51, 50]))
    assert output["sqnr"] == pytest.approx(want, abs=1e-3)
    assert "75.0%  (3 of 4)" in run(CLI, *classifying).stdout


@pytest.mark.parametrize(
    "text",
    [
        "00.npy 0\n01.npy\t0\n\nsamples/a b, c.npy  1\nabsent.npy 2",
        '\ufefffile,class\r\n./00.npy,0\r\n"01.npy","0"\r\n"samples\\a b, c.npy"; 1\r\n',
    ],
)
def test_accuracy_by_labels_as_users_write_them(classifying, text):
    Path("samples/03.npy").rename("samples/a b, c.npy")
    Path("labels.txt").write_bytes(text.encode())
    (output,) = answer(*classifying, "--labels", "labels.txt")["outputs"]
    assert (output["labelled"], output["reference_accuracy"]) == (3, 1)
    assert output["accuracy"] == pytest.approx(2 / 3, abs=1e-5)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("tench\ngoldfish", "line 2 of labels.txt is not a file's name and its class's number"),
        ("00.npy 1\n00.npy 2", "gives 00.npy a second class"),
        ("other.npy 1", "names none of the samples"),
        ("00.npy 3", "the label of samples/00.npy is 3, but model.onnx has 3 classes"),
        ("01.npy 0", "fits both samples/01.npy and samples/more/01.npy"),
    ],
)
def test_labels_that_would_mislead_are_refused(classifying, text, words):
    Path("samples/more").mkdir()
    np.save("samples/more/01.npy", [[0.0, 1, 2]])
    Path("labels.txt").write_text(text)
    assert words in refusal(*classifying, "--labels", "labels.txt")


def mean_iou(want, got):
    classes = np.union1d(want, got)
    return np.mean(
        [((want == c) & (got == c)).sum() / ((want == c) | (got == c)).sum() for c in classes]
    )


@pytest.mark.parametrize("argmax", [False, True], ids=["scores", "indices"])
@pytest.mark.parametrize(("shape", "axis"), [([1, 3, 4, 5], 1), ([1, 4, 5, 3], 3)])
def test_the_iou_of_masks(shape, axis, argmax):
    rng = np.random.default_rng(3)
    scores, shift = rng.normal(size=(3, *shape)), rng.normal(size=shape) / 2
    command = shifted(shape, shift, scores)
    if argmax:
        run(CLI, "compile", "model.onnx", "-o", "m.hxl", "--argmax")
        command[1] = "m.hxl"
    (output,) = answer(*command)["outputs"]
    want, got = scores.argmax(axis + 1), (scores + shift).argmax(axis + 1)
    assert output["iou"] == pytest.approx(mean_iou(want, got), abs=1e-5) and output["iou"] < 0.9
    assert output["pixel_agreement"] == pytest.approx((want == got).mean(), abs=1e-5)


@pytest.mark.parametrize(
    "scores", [[-3, -0.1, 0.4, 2], [0.1, 0.4, 0.6, 0.9]], ids=["logits", "probabilities"]
)
def test_a_mask_of_one_channel_is_judged_by_its_foreground(scores):
    command = shifted([1, 1, 2, 2], 0.2, scores)
    assert answer(*command)["outputs"][0]["iou"] == pytest.approx(2 / 3, abs=1e-5)
    Path("labels.txt").write_text("00.npy 0")
    assert "leave --labels out" in refusal(*command, "--labels", "labels.txt")


def test_a_stray_nan_is_not_an_exact_match():
    (output,) = answer(*shifted([2], [0, np.nan], [1, 2]))["outputs"]
    assert (output["sqnr"], output["exact"]) == (None, False)


def test_a_bundle_has_its_outputs_and_layers_measured_on_the_dsp():
    model, folder = classifier(), samples()
    made = answer("compile", model, "-o", "m.hxl", "--calibrate", folder)
    assert "give --reference" in refusal("compare", "m.hxl", folder, status=2)
    found = answer("compare", "m.hxl", folder, "--reference", model, "--report", "r.json")
    assert (found["runs"], found["layer_runs"], found["threshold"]) == (8, 1, 10)
    assert [layer["name"] for layer in found["layers"]] == ["relu", "pool"]
    assert min(layer["sqnr"] for layer in found["layers"]) > 30
    assert found["outputs"][0]["sqnr"] == pytest.approx(made["sqnr"], abs=1)
    report = json.loads(Path("r.json").read_text())
    assert (report["route"], report["totals"]["runs"]) == ("hvx", 8)
    assert report["totals"]["packets"] > 0


def test_the_layer_of_a_bundle_that_goes_wrong_is_named():
    model = onnx.load(segmenter())
    weights = model.graph.initializer[1]
    weights.CopyFrom(numpy_helper.from_array(-numpy_helper.to_array(weights), weights.name))
    onnx.save(model, "bad.onnx")
    run(CLI, "compile", "bad.onnx", "-o", "m.hxl", "--calibrate", samples())
    result = run(CLI, "compare", "m.hxl", "samples", "--reference", "model.onnx", status=1)
    assert result.stdout.endswith("The first layer below 10 dB is Conv 'last'.\n")


def test_a_clamped_mask_is_no_error():
    body = "[mask] m = Mul(hidden, huge) [sum] s = Add(x, m) [soft] y = Softmax(s)"
    signature = "(float[4] x, float[4] hidden) => (float[4] y)"
    model = write_model(signature, body, huge=np.float32(-3.4e38))
    np.savez("1.npz", x=[1.0, 2, 3, 4], hidden=[0.0, 0, 0, 1])
    run(CLI, "compile", model, "-o", "m.hxl", "--precision", "fp16")
    found = answer("compare", "m.hxl", "1.npz", "--reference", model)
    assert [layer["name"] for layer in found["layers"]] == ["mask", "sum", "soft"]
    assert found["first_wrong"] is None


@pytest.mark.full
def test_layers_whose_axes_have_moved_are_not_called_wrong():
    model, photo = MODELS / "yolo26n-small-cut.onnx", PHOTOS / "calibration/china.jpg"
    run(HEXLIFT, "compile", model, "-o", "m.hxl", "--calibrate", PHOTOS / "calibration")
    flags = "--reference", model, "--json"
    found = json.loads(run(HEXLIFT, "compare", "m.hxl", photo, *flags).stdout)
    assert found["route"] == "hvx" and len(found["layers"]) > 200


def test_a_quantised_model_is_its_own_reference_on_a_folder():
    body = "q = QuantizeLinear(x, scale, zero) y = DequantizeLinear(q, scale, zero)"
    signature = "(float[3] x) => (float[3] y)"
    model = write_model(signature, body, scale=np.float32(1), zero=np.uint8(0))
    folder = save_arrays("samples", [[10.1, 10.3, 0], [0, 20, 5]])
    assert answer("compare", model, folder)["outputs"][0]["agreement"] == 0.5


@pytest.mark.full
def test_a_bundle_of_a_model_that_came_quantised_has_sound_layers():
    run(HEXLIFT, "compile", MODELS / "resnet18-a8w8.onnx", "-o", "m.hxl")
    flags = PHOTOS / "test/imagenet_15_99.jpg", "--reference", MODELS / "resnet18.onnx", "--json"
    found = json.loads(run(HEXLIFT, "compare", "m.hxl", *flags).stdout)
    assert (
        sum(layer["op"] == "Conv" for layer in found["layers"]) == 19
    )  # A MaxPool stands for the first.
    assert (found["route"], found["outputs"][0]["agreement"]) == ("hvx", 1)
