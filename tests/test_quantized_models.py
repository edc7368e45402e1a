"""Whole models through the quantiser: their accuracy on each route, and their packets."""

import functools

import numpy as np
import pytest
from onnxruntime import SessionOptions

import photos
from bundles import Bundle
from onnx_graphs import start
from programs import MODELS, PHOTOS
from quantizing import centred_sqnr, five_crops, on_host, on_route, quantize

full = pytest.mark.full

GOALS = {"a8w8": (20, 0.96), "a16w8": (26, 0.98)}  # Centred SQNR in dB, and top-1 agreement.
TOKENS = 32


def of_floats(name, feeds):
    session = start(MODELS / f"{name}.onnx", SessionOptions())
    return np.array([session.run(None, feed)[0] for feed in feeds])


def feeds_of(bundle, images):
    return [{bundle.names("input")[0]: image} for image in images]


@functools.cache
def resnet(precision, count=34):
    bundle = Bundle.of(MODELS / "resnet18.onnx")
    paths = sorted((PHOTOS / "calibration").iterdir())
    assert len(paths) == 34
    middles = [five_crops(path)[0] for path in paths[:: 34 // count]]
    quantize(bundle, feeds_of(bundle, middles), precision=precision)
    return bundle


def crops(bundle, pattern="*", each=5):
    paths = sorted((PHOTOS / "test").glob(pattern))
    return feeds_of(bundle, [crop for path in paths for crop in five_crops(path)[:each]])


@full
@pytest.mark.parametrize("precision", GOALS)
def test_resnet_meets_its_goals_on_all_crops(precision):
    bundle = resnet(precision)
    feeds = crops(bundle)
    assert len(feeds) == 295
    want, got = of_floats("resnet18", feeds), on_host(bundle, feeds)
    figures = centred_sqnr(want, got), np.mean(want.argmax(-1) == got.argmax(-1))
    print(f"{precision}: {figures[0]:.2f} dB, top-1 agreement {figures[1]:.2%}")
    assert figures[0] >= GOALS[precision][0] and figures[1] >= GOALS[precision][1]


def test_resnet_beats_onnx_runtimes_quantiser_on_a_few_photographs():
    """A quick stand-in for the tests around it."""
    bundle = resnet("a8w8", 8)
    assert len(bundle.encode()) < 0.26 * (MODELS / "resnet18.onnx").stat().st_size
    feeds = crops(bundle, "imagenet_0[0-5]_*", 1)
    want, theirs = of_floats("resnet18", feeds), of_floats("resnet18-a8w8", feeds)
    assert centred_sqnr(want, on_route(bundle, feeds, "hvx")) >= centred_sqnr(want, theirs) + 3


@full
@pytest.mark.parametrize("route", ["hvx", "qnn"])
@pytest.mark.parametrize("precision", GOALS)
def test_resnet_is_as_good_on_a_route(precision, route):
    """Single crops differ by 2 dB between right implementations, so this pools 20."""
    bundle = resnet(precision)
    feeds = crops(bundle, "imagenet_*", 1)
    want = of_floats("resnet18", feeds)
    host = centred_sqnr(want, on_host(bundle, feeds))
    got = centred_sqnr(want, on_route(bundle, feeds, route))
    print(f"{precision}: {got:.2f} dB on {route}, {host:.2f} dB on the host")
    assert got >= GOALS[precision][0] and got >= host - 1


@full
@pytest.mark.parametrize("precision", GOALS)
def test_resnet_runs_on_integer_kernels(precision):
    bundle = resnet(precision)
    _, report = bundle.run(crops(bundle, "imagenet_00_*", 1)[0], threads=1)
    print(f"{precision}: {report['totals']['packets']} packets")
    products = [node["kernel"] for node in report["nodes"] if node["op"] in ("Conv", "Gemm")]
    assert len(products) == 21 and all(f"conv_{precision}_hvx" in each for each in products)


def sentences(seed, count):
    """Random words between [CLS] and [SEP], and then padding."""
    rng = np.random.default_rng(seed)
    feeds = []
    for length in rng.integers(6, TOKENS + 1, count):
        ids = np.zeros((1, TOKENS), np.int64)
        ids[0, :length] = [101, *rng.integers(2000, 30000, length - 2), 102]
        feeds.append({"input_ids": ids, "attention_mask": np.sign(ids), "token_type_ids": 0 * ids})
    return feeds


@functools.cache
def minilm():
    calibration = sentences(0, 34)
    bundle = Bundle.of(MODELS / "minilm.onnx", **dict.fromkeys(calibration[0], (1, TOKENS)))
    quantize(bundle, calibration, precision="a16w8")
    return bundle


@full
@pytest.mark.parametrize("route", ["hvx", "qnn"])
def test_minilm_keeps_its_embeddings(route):
    feeds = sentences(1, 20)
    masks = np.array([feed["attention_mask"] for feed in feeds])[..., np.newaxis]
    want, got = (
        (states * masks).sum(axis=(1, 2))
        for states in (of_floats("minilm", feeds), on_route(minilm(), feeds, route))
    )
    cosines = (want * got).sum(1) / np.linalg.norm(want, axis=1) / np.linalg.norm(got, axis=1)
    print(f"mean cosine {cosines.mean():.5f} on {route}")
    assert cosines.mean() >= 0.999


@full
@pytest.mark.parametrize("precision", GOALS)
@pytest.mark.parametrize("name", ["efficientnetv2-s-small", "lraspp-small", "yolo26n-small-cut"])
def test_other_networks_do_as_well_as_with_onnx_runtimes_quantiser(name, precision):
    bundle = Bundle.of(MODELS / f"{name}.onnx")
    calibration = feeds_of(bundle, photos.load_all(PHOTOS / "calibration", 128))
    quantize(bundle, calibration, precision=precision)
    feeds = feeds_of(bundle, photos.load_all(PHOTOS / "test", 128, 12))
    want, theirs = of_floats(name, feeds), of_floats(f"{name}-{precision}", feeds)
    figures = centred_sqnr(want, on_route(bundle, feeds, "hvx")), centred_sqnr(want, theirs)
    print(f"{name} {precision}: {figures[0]:.1f} dB, and {figures[1]:.1f} by ONNX Runtime")
    assert figures[0] >= figures[1]
    on_qnn = on_route(bundle, feeds[:4], "qnn")
    assert centred_sqnr(want[:4], on_qnn) >= centred_sqnr(want[:4], theirs[:4]) - 1
