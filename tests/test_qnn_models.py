"""Whole ONNX models as one QNN graph, no further from float than through Qualcomm's provider."""

import numpy as np
import onnxruntime
import pytest

import test_models
from programs import MODELS
from qnn_models import assert_one_graph, fixed_size, start
from test_models import QUANTISED, photographs, sentences, sqnr

full = pytest.mark.full
SMALL = ["efficientnetv2-s-small", "deeplabv3-small", "lraspp-small"]


def on_qnn(path, feeds, **options):
    ours = start("ours", path, feeds, **options)
    assert_one_graph(ours.report)
    assert ours.report["totals"]["qnn_runs"] == len(feeds)
    return ours.outputs


def check_against_peer(float_path, path, make_feeds, **options):
    cpu = onnxruntime.InferenceSession(float_path)
    feeds = make_feeds(cpu)
    exact = zip(*(cpu.run(None, feed) for feed in feeds), strict=True)
    theirs, ours = start("peer", path, feeds).outputs, on_qnn(path, feeds, **options)
    for want, peer, got in zip(exact, theirs, ours, strict=True):
        print(f"{path.stem}: {sqnr(want, got):.2f} dB, and theirs {sqnr(want, peer):.2f}")
        assert sqnr(want, got) >= sqnr(want, peer) - 1


@pytest.mark.parametrize(
    ("name", "scheme", "count"),
    [
        ("resnet18", "-a8w8", 1),
        *(
            pytest.param(name, scheme, 4, marks=full)
            for name in ["resnet18", *SMALL]
            for scheme in QUANTISED
        ),
        pytest.param("yolo26n-small-cut", "", 4, marks=full),
    ],
)
def test_a_vision_model_is_as_close_to_float_as_theirs(name, scheme, count):
    check_against_peer(MODELS / f"{name}.onnx", MODELS / f"{name}{scheme}.onnx", photographs(count))


@pytest.mark.parametrize("tokens", [8, pytest.param(128, marks=full)])
def test_minilm_is_as_close_to_float_as_theirs(tokens, tmp_path):
    path = fixed_size("minilm", tmp_path, tokens)
    check_against_peer(path, path, sentences(tokens))


@full
def test_yolo_with_its_head_is_one_graph():
    """Its random weights give scores near 0.002, which FP16 cannot tell apart. So which boxes are
    kept cannot be compared, only that each is one of the model's."""
    path = MODELS / "yolo26n-small.onnx"
    feeds = photographs(1)(onnxruntime.InferenceSession(path))
    ([kept],), ([boxes], _) = on_qnn(path, feeds), on_qnn(MODELS / "yolo26n-small-cut.onnx", feeds)
    boxes = boxes[0] if boxes.shape[-1] == 4 else boxes[0].T
    distances = np.abs(kept[0, :, None, :4] - boxes).max(axis=2).min(axis=1)
    assert len(distances) == 300 and distances.max() < 1


@full
@pytest.mark.parametrize("scheme", QUANTISED)
@pytest.mark.parametrize("name", [*SMALL, "yolo26n-small-cut"])
def test_a_quantised_model_runs_whole_on_a_chip_with_no_fp16(name, scheme):
    path = MODELS / f"{name}{scheme}.onnx"
    want, cpu = (test_models.on_cpu(each, photographs(2))[0] for each in (name, path.stem))
    got = on_qnn(path, photographs(2)(onnxruntime.InferenceSession(path)), soc="SM7675")[0]
    assert sqnr(want, got) >= sqnr(want, cpu) - 3


@full
@pytest.mark.parametrize("scheme", QUANTISED)
def test_a_segmenter_returns_class_indices(scheme):
    paths = [MODELS / f"lraspp-small{head}{scheme}.onnx" for head in ("-argmax", "")]
    feeds = photographs(1)(onnxruntime.InferenceSession(paths[0]))
    ([classes],), ([scores],) = (on_qnn(path, feeds, soc="SM7675") for path in paths)
    assert len(np.unique(classes)) > 1
    np.testing.assert_array_equal(classes, scores.argmax(axis=1))
