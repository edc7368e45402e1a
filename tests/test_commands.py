"""`hexlift run`, `explain` and `compare`, and the files that they read and write."""

import json
import os
import random
import re
import shutil
import struct
import zlib
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from PIL import Image, ImageOps

import photos
from programs import HEXLIFT, MODELS, PHOTOS, run
from small_models import CLI, HOST, echo, refusal, write_model

PHOTO = PHOTOS / "test/imagenet_15_99.jpg"
RESNET = MODELS / "resnet18-a8w8.onnx"
LABELS = MODELS / "imagenet-labels.txt"
ORIENTATION = 0x0112


def saved(array, path="x.npy"):
    np.save(path, array)
    return path


def seen_by(tensor, file, *flags):
    """What a model with this input is given for a file."""
    run(CLI, "run", echo(tensor), file, "--output", "out", *HOST, *flags)
    return np.load("out/y.npy")


def pixels_of(file, size):
    """What the decoder makes of a file, with no resizing."""
    return seen_by("uint8[H, W, 3]", file, "--resize", "{}x{}".format(*size)).astype(int)


@pytest.fixture
def picture():
    return Image.open(PHOTO).resize((40, 24))


@pytest.fixture
def declining():
    """Its node 'dice' is one that the NPU leaves."""
    body = "[first] a = Relu(x) [dice] b = RandomUniformLike(a) [last] y = Add(a, b)"
    return write_model("(float[2, 3] x) => (float[2, 3] y)", body)


# --- run ---


def test_run_names_the_class_of_a_photograph():
    result = run(HEXLIFT, "run", RESNET, PHOTO, "--labels", LABELS, "--report", "r.json")
    assert re.search(r"Score\n +99 +\S+  goose\n", result.stdout)
    assert "route hvx on emulated" in result.stderr and " 0 declined" in result.stderr
    assert json.loads(Path("r.json").read_text())["totals"]["packets"] > 0


def test_run_gives_json_for_each_run():
    model = write_model("(float[N, 4] x) => (float[N, 4] y)", "y = Neg(x)")
    files = saved([[3.0, 1, 2, 1]], "a.npy"), saved([[0.0, 5, 6, 7], [9, 9, 9, -2]], "b=1.npy")
    Path("labels.txt").write_bytes('\ufeffnil\r\n"één"\r\n\r\ntri\x1b\r\n\r\n'.encode())
    flags = "--top", 2, "--labels", "labels.txt"
    result = json.loads(run(CLI, "run", model, *files, "--json", *flags).stdout)
    first, second = (each["outputs"][0] for each in result["runs"])
    assert first["top"] == [
        [{"class": 1, "score": -1, "label": '"één"'}, {"class": 3, "score": -1, "label": "tri\x1b"}]
    ]
    assert [row[0]["label"] for row in second["top"]] == ["nil", "tri\x1b"]
    assert (second["shape"], second["min"], second["max"]) == ([2, 4], -9, 2)
    assert result["runs"][1]["inputs"] == [{"name": "x", "file": "b=1.npy"}]
    assert result["report"]["totals"]["runs"] == 2 and result["report"]["totals"]["packets"] > 0
    assert "tri?\n" in run(CLI, "run", model, files[0], *flags, *HOST).stdout


def test_inputs_go_by_name_or_in_order():
    model = write_model("(float[1] a, float[1] b) => (float[1] y)", "y = Sub(a, b)")
    five, two = saved([5.0], "5.npy"), saved([2.0], "2.npy")
    run(CLI, "run", model, five, two, five, f"a={two}", "--output", "out/deep", *HOST)
    assert [np.load(f"out/deep/{n}/y.npy").item() for n in (1, 2)] == [3, -3]
    assert "'a' float32 [1], 'b' float32 [1]" in refusal("run", model, five, *HOST, status=2)
    assert "given twice" in refusal("run", model, f"a={two}", f"a={five}", *HOST, status=2)
    assert "c=2.npy is neither a file" in refusal("run", model, five, f"c={two}", *HOST)


def test_outputs_stay_in_their_folder_whatever_their_names():
    names = "../up", "a/b", "a:b"
    outputs = ", ".join(f'float[1] "{name}"' for name in names)
    body = '"../up" = Neg(x) "a/b" = Abs(x) "a:b" = Add(x, x)'
    model = write_model(f"(float[1] x) => ({outputs})", body)
    run(CLI, "run", model, saved([3.0]), "--output", "out", *HOST)
    written = {path.name: np.load(path).item() for path in Path("out").iterdir()}
    assert written == {"_._up.npy": -3, "a_b.npy": 3, "a_b+1.npy": 6}
    assert "cannot write to the folder x.npy" in refusal("run", model, "x.npy", "--output", "x.npy")


def test_a_file_name_need_not_be_utf8():
    name = saved([1.0], os.fsdecode(b"caf\xe9.npy"))
    result = json.loads(run(CLI, "run", echo("float[1]"), name, "--json", *HOST).stdout)
    assert result["runs"][0]["inputs"][0]["file"] == "caf?.npy"


@pytest.mark.parametrize(
    ("tensor", "array"),
    [
        ("float[2, 3, 4]", np.arange(24.0).reshape(4, 3, 2).T),
        ("float[3]", np.array([1.5, -np.inf, np.nan], ">f4")),
        ("float16[2]", np.array([0.5, -3], np.float32)),
        ("int32[N]", np.array([-(2**31), 7])),
        ("int64[2]", np.array([2**62 + 1, -1])),
        ("bool[2]", np.array([True, False])),
        ("float", np.array(2, np.uint8)),
    ],
)
def test_arrays_arrive_as_they_were_saved(tensor, array):
    np.testing.assert_array_equal(seen_by(tensor, saved(array)), array)


@pytest.mark.parametrize(
    ("tensor", "array", "words"),
    [
        ("float[N, 3]", np.zeros((2, 4)), "has the shape [2, 4], but the input 'x' is [?, 3]"),
        ("float[3]", np.zeros((1, 3)), "has the shape [1, 3], but the input 'x' is [3]"),
        ("int32[1]", np.array([0.5]), "holds 0.5, but the input 'x' is int32"),
        ("uint8[1]", np.array([-1]), "holds -1, but the input 'x' is uint8"),
        ("float16[1]", np.array([1e6]), "holds 1e+06"),
        ("float[1]", np.array(["text"]), "not floats, integers or bools"),
        ("float[1]", np.zeros((1,) * 9), "more than 8 axes"),
    ],
)
def test_an_array_that_does_not_fit_is_named(tensor, array, words):
    message = refusal("run", echo(tensor), saved(array), *HOST)
    assert "x.npy" in message and words in message


def test_a_photograph_is_prepared_as_for_imagenet():
    wide = PHOTOS / "calibration/china.jpg"
    want = photos.load(wide, 224)
    two_levels = 2 / 255 / photos.DEVIATION.min()
    assert np.abs(seen_by("float[1, 3, 224, 224]", wide) - want).mean() < two_levels / 4
    channels_last = seen_by("float[N, H, W, 3]", wide, "--resize", 256).transpose(0, 3, 1, 2)
    assert np.abs(channels_last - want).mean() < two_levels / 4


def test_the_flags_for_images(picture):
    picture.save("p.png")
    pixels = np.asarray(picture)
    flags = "--resize", 24, "--crop", "20x10", "--mean", "0,0.5,1", "--deviation", 0.5
    want = (pixels[7:17, 10:30] / 255 - [0, 0.5, 1]) / 0.5
    got = seen_by("float[A, B, C]", "p.png", "--layout", "NHWC", *flags)
    np.testing.assert_allclose(got, want, atol=1e-6)
    grey = seen_by("uint8[N, C, H, W]", "p.png", "--shape", "x=1x1x24x40", "--resize", "40x24")
    np.testing.assert_allclose(grey[0, 0], np.asarray(picture.convert("L"), int), atol=1)


@pytest.mark.parametrize(
    ("name", "mode", "options"),
    [
        ("grey.png", "L", {}),
        ("one bit.png", "1", {}),
        ("palette.png", "P", {}),
        ("alpha.png", "RGBA", {}),
        ("grey alpha.png", "LA", {}),
        ("grey.jpg", "L", {}),
        ("inks.jpg", "CMYK", {}),
        ("PROGRESSIVE.JPEG", "RGB", {"progressive": True}),
        ("really a png.jpg", "RGB", {"format": "PNG"}),
    ],
)
def test_images_as_users_have_them(picture, name, mode, options):
    picture.convert(mode).save(name, **options)
    want = np.asarray(Image.open(name).convert("RGB"))
    np.testing.assert_allclose(pixels_of(name, picture.size), want, atol=1)


@pytest.mark.parametrize("marker", [b"\xff\xda", b"\xff\xd9"], ids=["scan", "end"])
def test_stray_bytes_in_a_jpeg_do_no_harm(picture, marker):
    picture.save("p.jpg")
    Path("stray.jpg").write_bytes(Path("p.jpg").read_bytes().replace(marker, bytes(16) + marker))
    want = np.asarray(Image.open("p.jpg"))
    np.testing.assert_allclose(pixels_of("stray.jpg", picture.size), want, atol=1)


def test_a_png_of_16_bits(picture):
    grey = np.asarray(picture.convert("L"))
    Image.fromarray(grey.astype(np.uint16) * 257).save("deep.png")
    np.testing.assert_array_equal(pixels_of("deep.png", picture.size), np.dstack([grey] * 3))


@pytest.mark.parametrize(
    ("name", "orientation"), [*(("p.jpg", n) for n in range(2, 9)), ("p.png", 6)]
)
def test_a_photograph_is_turned_upright(picture, name, orientation):
    exif = Image.Exif()
    exif[ORIENTATION] = orientation
    picture.save(name, exif=exif)
    want = ImageOps.exif_transpose(Image.open(name))
    np.testing.assert_allclose(pixels_of(name, want.size), np.asarray(want), atol=1)


@pytest.mark.parametrize("name", ["cut.jpg", "cut.png", "cut.npy"])
def test_a_file_that_is_cut_short_is_named(picture, name):
    saved(np.asarray(picture), name) if name.endswith("npy") else picture.save(name)
    Path(name).write_bytes(Path(name).read_bytes()[:-100])
    assert re.search(f"cannot read.* {name}", refusal("run", echo("uint8[24, 40, 3]"), name, *HOST))


def test_seeded_damage_to_files_is_survived(picture):
    model, chance = echo("uint8[24, 40, 3]"), random.Random(1)
    picture.save("p.jpg")
    picture.save("p.png")
    for name in ["p.jpg", "p.png", saved(np.asarray(picture))] * 4:
        data = bytearray(Path(name).read_bytes())
        for _ in range(3):
            data[chance.randrange(8, 200)] = chance.randrange(256)
        Path("damaged").write_bytes(data)
        result = run(CLI, "run", model, "damaged", *HOST, status=(0, 1))
        assert "Sanitizer" not in result.stderr and "runtime error" not in result.stderr
        assert "damaged" in (result.stderr if result.returncode else result.stdout)


def test_a_huge_image_is_refused_at_once(picture):
    picture.save("huge.png")
    data = bytearray(Path("huge.png").read_bytes())
    data[16:24] = struct.pack(">II", 50000, 50000)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    Path("huge.png").write_bytes(data)
    assert "huge.png is 50000x50000" in refusal("run", echo("float[3, 8, 8]"), "huge.png", *HOST)


@pytest.mark.parametrize(
    ("tensor", "arguments", "words"),
    [
        ("float[3, 8, 8]", ["absent.jpg"], "cannot read absent.jpg: No such file"),
        ("float[3, 8, 8]", ["."], "the folder . has no samples"),
        ("float[3, 8, 8]", [LABELS], "labels.txt is not a JPEG, PNG or .npy file"),
        ("float[3, 8, 8]", [PHOTO, "--crop", 4], "--crop gives another size"),
        ("float[3, 8, 8]", [PHOTO, "--resize", 4], "raise --resize"),
        ("float[3, 8, 8]", [PHOTO, "--shape", "x=3x8x9"], "are 'x' float32 [3, 8, 8]"),
        ("float[3, 8, 8]", [PHOTO, "--shape", "z=1"], "--shape gives 'z'"),
        ("float[2, 3, 8, 8]", [PHOTO], "a batch of 1"),
        ("float[1, 5, 8, 8]", [PHOTO], "1 or 3 channels"),
        ("float[1, 8]", [PHOTO], "does not fit the input 'x', which is float32 [1, 8]"),
        ("float[1, 3, 1, 1]", [PHOTO, "--labels", LABELS], "1000 labels, but model.onnx scores 3"),
        ("float[1, 3, 1, 1]", [PHOTO, "--labels", PHOTO], "save it as UTF-8"),
        ("string[1]", [PHOTO], "the input 'x' is not a tensor of floats"),
    ],
)
def test_a_job_that_cannot_be_done_says_why(tensor, arguments, words):
    assert words in refusal("run", echo(tensor), *arguments, *HOST)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["run"], "usage: hexlift run"),
        (["run", "m", "--top", "all"], "--top cannot be 'all'"),
        (["run", "m", "--resize", "0x3"], "--resize cannot be '0x3'"),
        (["run", "m", "--mean", "1,2"], "one number or three"),
        (["run", "m", "--deviation", "0"], "above 0"),
        (["run", "m", "--layout", "hwc"], "auto, nchw or nhwc"),
        (["explain", "m", "--shape", "1x3"], "an input's name"),
        (["explain", "m", "photo.jpg"], "usage: hexlift explain"),
        (["compare", "m", "--threshold", "low"], "give dB"),
    ],
)
def test_wrong_usage(arguments, words):
    assert words in refusal(*arguments, status=2)


@pytest.mark.parametrize("command", [["run", PHOTO], ["explain"], ["compare", PHOTO]])
def test_a_truncated_model_is_named(command):
    Path("half.onnx").write_bytes(RESNET.read_bytes()[:100_000])
    assert "half.onnx: it is cut short" in refusal(command[0], "half.onnx", *command[1:])
    assert "cannot read the model absent.onnx" in refusal(command[0], "absent.onnx", *command[1:])


def test_a_declined_node_is_reported_and_fails_strict(declining):
    file = saved(np.ones((2, 3)))
    assert "RandomUniformLike 'dice': " in run(CLI, "run", declining, file).stderr
    assert "'dice'" in refusal("run", declining, file, "--strict")
    assert "'dice'" in run(CLI, "explain", declining, "--strict", status=1).stderr


def test_without_onnx_runtime_the_error_says_how_to_get_it():
    Path("bin").mkdir()
    Path("lib").mkdir()
    shutil.copy(HEXLIFT, "bin")
    shutil.copy(HEXLIFT.parent / "../lib/libhexlift.so", "lib")
    Path("lib/libonnxruntime.so").touch()  # So that one on the system cannot stand in.
    assert "pip install onnxruntime" in run("bin/hexlift", "explain", RESNET, status=1).stderr


# --- explain ---


def test_explain_says_where_and_why_with_no_device(declining, monkeypatch):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY")
    result = json.loads(run(CLI, "explain", declining, "--json", PATH="").stdout)
    routes = {node["name"]: node["route"] for node in result["nodes"]}
    assert routes == {"first": "hvx", "dice": "cpu", "last": "hvx"}
    assert result["totals"] == {"placed": 2, "declined": 1}
    (reason,) = (node["reason"] for node in result["nodes"] if node["reason"])
    assert f"RandomUniformLike 'dice': {reason}" in run(CLI, "explain", declining).stdout
    assert not Path("cache").exists()  # Which would hold the skel, or ONNX Runtime's telemetry.


def test_explain_tries_the_shapes():
    model = write_model("(float[N] a, float[M] b) => (float[K] y)", "[sum] y = Add(a, b)")
    shapes = "--shape", "a=4", "--shape"
    assert "1 placed, 0 declined" in run(CLI, "explain", model, *shapes, "b=4").stdout
    assert "'sum'" in refusal("explain", model, *shapes, "b=5")


def quantised(tensor, scale):
    return f"""{tensor}_q = QuantizeLinear({tensor}, {scale}, zero)
               {tensor}_dq = DequantizeLinear({tensor}_q, {scale}, zero)"""


def warnings_of(model):
    warnings = json.loads(run(CLI, "explain", model, "--json").stdout)["warnings"]
    text = run(CLI, "explain", model).stdout
    assert all(warning["warning"] in text for warning in warnings)
    return [(warning["op"], warning["name"]) for warning in warnings]


@pytest.mark.parametrize(("weight_scale", "clipped"), [(7.8e-10, True), (1e-3, False)])
def test_explain_flags_a_clipped_bias(weight_scale, clipped):
    bias = np.clip(np.array([5, -4.5]) / (0.5 * weight_scale), -(2**31), 2**31 - 1)
    body = f"""{quantised("x", "half")}
               w = DequantizeLinear(w_q, w_scale) b = DequantizeLinear(b_q, b_scale)
               [conv] y = Conv(x_dq, w, b) {quantised("y", "half")}"""
    model = write_model(
        "(float[1, 1, 2, 2] x) => (float[1, 2, 2, 2] y_dq)",
        body,
        zero=np.uint8(128),
        half=np.float32(0.5),
        w_q=np.ones((2, 1, 1, 1), np.int8),
        w_scale=np.float32(weight_scale),
        b_q=bias.astype(np.int32),
        b_scale=np.float32(0.5 * weight_scale),
    )
    assert warnings_of(model) == [("Conv", "conv")] * clipped


@pytest.mark.parametrize(("largest_score", "clashes"), [(1, True), (400, False)])
def test_explain_flags_clashing_concat_scales(largest_score, clashes):
    body = f"""{quantised("boxes", "wide")} {quantised("scores", "narrow")}
               [join] y = Concat<axis = 0>(boxes_dq, scores_dq) {quantised("y", "wide")}"""
    model = write_model(
        "(float[4] boxes, float[4] scores) => (float[8] y_dq)",
        body,
        zero=np.uint8(0),
        wide=np.float32(675 / 255),
        narrow=np.float32(largest_score / 255),
    )
    assert warnings_of(model) == [("Concat", "join")] * clashes


# --- compare ---


def plant(path, tensor, factor):
    """Writes ResNet-18 with one scale made wrong."""
    model = onnx.load(RESNET)
    (scale,) = (item for item in model.graph.initializer if item.name == f"{tensor}_scale")
    wrong = numpy_helper.to_array(scale) * np.float32(factor)
    scale.CopyFrom(numpy_helper.from_array(wrong, scale.name))
    onnx.save(model, path)
    return path


def test_compare_passes_a_sound_model():
    result = json.loads(run(HEXLIFT, "compare", RESNET, PHOTO, "--json").stdout)
    assert (result["route"], result["first_wrong"], result["unpaired"]) == ("hvx", None, 0)
    assert sum(layer["op"] == "Conv" for layer in result["layers"]) == 20


def test_compare_names_the_layer_with_a_bad_scale():
    model = plant("bad.onnx", "layer2.1.act1.output", 1 / 50)
    last_line = run(HEXLIFT, "compare", model, PHOTO, status=1).stdout.splitlines()[-1]
    assert "first layer below 10 dB is Conv 'layer2.1.conv1'" in last_line


@pytest.mark.parametrize(
    "body",
    [
        "r = Tanh(x)  y = QuantizeLinear(r, ruinous, zero)",
        "q = QuantizeLinear(x, fine, zero)"
        "  y = QLinearMatMul(q, fine, zero, w, fine, zero, ruinous, zero)",
    ],
)
def test_compare_sees_a_bad_scale_on_an_integer_output(body):
    constants = {"fine": np.float32(0.02), "ruinous": np.float32(50), "zero": np.uint8(128)}
    weights = np.uint8([[200, 90], [30, 170]])
    model = write_model("(float[1,2] x) => (uint8[1,2] y)", body, w=weights, **constants)
    result = run(CLI, "compare", model, saved([[0.9, -1.7]], "x.npy"), status=1)
    assert "first layer below 10 dB" in result.stdout


def test_only_the_float_model_shows_a_bad_weight_scale():
    model = plant("bad.onnx", "layer3.0.conv2.weight", 1 / 4)
    flags = "--reference", MODELS / "resnet18.onnx", "--json"
    result = json.loads(run(HEXLIFT, "compare", model, PHOTO, *flags, status=1).stdout)
    assert result["first_wrong"]["name"] == "layer3.0.conv2"


def test_compare_pools_the_noise_of_all_runs():
    signature, body = "(float[2] x) => (float[2] y)", "[shift] y = Add(x, c)"
    model = write_model(signature, body, c=np.float32([0, 1]))
    reference = write_model(signature, body, "float.onnx", c=np.float32([0, 0]))
    files = saved([6.0, 8], "a.npy"), saved([10.0, 0], "b.npy")
    command = CLI, "compare", model, *files, "--reference", reference
    result = json.loads(run(*command, "--json", status=1).stdout)
    assert (result["first_wrong"]["sqnr"], result["threshold"]) == (pytest.approx(20), 30)
    assert "No layer is below 19.5 dB" in run(*command, "--threshold", 19.5).stdout


def test_compare_refuses_a_reference_that_is_another_model():
    model = write_model("(float[1] x) => (float[1] y)", "y = Neg(x)")
    command = "compare", model, saved([1.0]), *HOST, "--reference"
    other = write_model("(float[1] x) => (float[1] z)", "z = Neg(x)", "other.onnx")
    assert "no layer of model.onnx could be compared" in refusal(*command, other)
    assert "no input like 'input'" in refusal(*command, RESNET)
