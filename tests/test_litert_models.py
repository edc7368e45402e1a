"""Trained models through LiteRT: their placement, and their accuracy against its CPU."""

import numpy as np
import pytest
from PIL import Image

import photos
from litert_runs import Runner, compiled, declined, on_npu, sqnr
from programs import MODELS, PHOTOS

LEAST_SQNR = 40
full = pytest.mark.full

# The photographs that show people, and squares around those who are near: left, top and side.
PEOPLE = ["astronaut", "bus", "messi5", "zidane"]
PORTRAITS = [
    ("calibration/astronaut.png", 50, 0, 360),
    ("calibration/zidane.jpg", 760, 0, 500),
    ("calibration/zidane.jpg", 300, 170, 480),
    ("test/messi5.jpg", 170, 45, 130),
]

# The 14th, face_landmark_with_attention, has custom ops that LiteRT's CPU lacks too.
QUICK = ["face_detection_short_range", "face_landmark", "selfie_segmentation_landscape"]
SPARSE = ["face_detection_full_range_sparse", "pose_detection"]
SLOW = [
    *(
        f"{name}_{size}"
        for name in ("hand_landmark", "palm_detection")
        for size in ("full", "lite")
    ),
    *("hand_recrop", "iris_landmark", "pose_landmark_full", "selfie_segmentation"),
]


def mediapipe(name):
    return MODELS / f"mediapipe/{name}.tflite"


def picture(runner, path, box=None):
    (details,) = runner.model.get_input_tensor_details(next(iter(runner.signatures))).values()
    _, height, width, _ = details["shape"]
    return np.float32(Image.open(path).convert("RGB").resize((width, height), box=box))[None] / 255


def check_model(source, model, route, feed=None):
    """Gives the SQNR of each output."""
    cpu = Runner(source)
    feeds = [picture(cpu, PHOTOS / "calibration/astronaut.png") if feed is None else feed]
    expected = cpu(feeds)
    with on_npu(model, route) as runner:
        actual = runner(feeds)
    assert {node["route"] for node in runner.report["nodes"]} == {route}
    assert not declined(runner.report) and runner.report["totals"]["runs"] == 1
    ratios = [sqnr(expected[name], actual[name]) for name in expected]
    print("SQNR of each output:", np.round(ratios, 1))
    return ratios


@pytest.mark.parametrize("route", [pytest.param("hvx", marks=full), "qnn"])
def test_resnet18(route):
    photo = photos.load(PHOTOS / "test/imagenet_00_243.jpg", 224).transpose(0, 2, 3, 1)
    path = MODELS / "resnet18.tflite"
    assert min(check_model(path, path, route, photo)) >= LEAST_SQNR


@pytest.mark.parametrize("route", ["hvx", "qnn"])
@pytest.mark.parametrize(
    "name", [*QUICK, SPARSE[0], *(pytest.param(name, marks=full) for name in SPARSE[1:] + SLOW)]
)
def test_mediapipe(name, route, request):
    path = mediapipe(name)
    ratios = check_model(path, compiled(path) if name in SPARSE else path, route)
    if (name, route) == ("pose_landmark_full", "qnn"):
        reason = "in FP16, its mask and its landmarks in metres have 31 and 35 dB"
        request.applymarker(pytest.mark.xfail(reason=reason, strict=True))
    assert min(ratios) >= LEAST_SQNR


@pytest.mark.parametrize(
    ("precision", "route"),
    [("a8w8", "hvx"), pytest.param("a8w8", "qnn", marks=full), ("a16w8", "hvx")],
)
def test_the_selfie_segmenter_keeps_its_masks(precision, route, request):
    path = mediapipe("selfie_segmentation")
    cpu = Runner(path)
    others = (each for each in sorted(PHOTOS.glob("calibration/*")) if each.stem not in PEOPLE)
    samples = (picture(cpu, each) for each in others)
    model = compiled(path, calibration=samples, quantizer={"precision": precision})
    portraits = [picture(cpu, PHOTOS / name, (x, y, x + n, y + n)) for name, x, y, n in PORTRAITS]

    def masks(runner):
        return np.array([[*runner([each]).values()] for each in portraits]) > 0.5

    def iou(a, b):
        return round(float(np.sum(a & b) / np.sum(a | b)), 4)

    with on_npu(model, route) as runner:
        expected, actual = masks(cpu), masks(runner)
    print("IoU", iou(expected, actual), "and of each:", *map(iou, expected, actual))
    kernels = [node["kernel"] for node in runner.report["nodes"] if node["macs"]]
    assert route == "qnn" or all(f"_{precision.removesuffix('w8')}" in each for each in kernels)
    if precision == "a8w8":
        assert iou(expected, actual) >= 0.9  # So that the known miss hides no worse one.
        reason = "one 8-bit scale for each tensor is too coarse for this model"
        request.applymarker(pytest.mark.xfail(reason=reason, strict=True))
    assert iou(expected, actual) >= 0.97
