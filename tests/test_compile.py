"""`hexlift compile`, its folders of samples, and the other commands on what it writes."""

import json
import os
import pty
import re
import shutil
import signal
import subprocess
import zipfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from PIL import Image, ImageOps

import photos
from bundle_format import context, join, split
from programs import HEXLIFT, PHOTOS, environment, run
from small_models import (
    CLASSES,
    CLI,
    HOST,
    SIDE,
    answer,
    classifier,
    echo,
    refusal,
    samples,
    save_arrays,
    segmenter,
    write_model,
)

PHOTO = PHOTOS / "test/imagenet_15_99.jpg"


def in_float(model, file):
    return onnxruntime.InferenceSession(model).run(None, {"x": np.load(file)})[0]


def on_dsp(model, *inputs):
    report = answer("run", model, *inputs, "--output", "out")["report"]
    assert report["route"] == "hvx" and report["totals"]["packets"] > 0
    return np.load("out/y.npy"), " ".join(node["kernel"] for node in report["nodes"])


def sqnr(want, got):
    return 10 * np.log10(np.sum(want**2) / np.sum((got - want) ** 2))


def files_here():
    return sorted(path.name for path in Path().iterdir() if path.name != "cache")


# --- What it makes ---


@pytest.mark.parametrize(
    ("flags", "precision", "kernel", "least"),
    [
        ([], None, "conv_f32", 60),
        (["--precision", "FP16"], "fp16", "conv_f", 55),
        (["--calibrate", "samples"], "a8w8", "conv_a8w8", 30),
        (["--calibrate", "samples", "--precision=a16w8", "--error-feedback"], "a16w8", "a16w8", 38),
    ],
)
def test_a_bundle_runs_at_the_precision_asked_for(flags, precision, kernel, least):
    model, folder = segmenter(), samples()
    made = answer("compile", model, "-o", "m.HXL", *flags)
    assert (made["precision"], made["bytes"]) == (precision, os.path.getsize("m.HXL"))
    assert made["outputs"] == [{"name": "y", "type": "float32", "shape": [1, CLASSES, SIDE, SIDE]}]
    got, kernels = on_dsp("m.HXL", f"{folder}/00.npy")
    assert kernel in kernels and sqnr(in_float(model, f"{folder}/00.npy"), got) > least


def test_the_summary_has_the_proof_and_the_log_has_the_progress():
    command = "compile", segmenter(), "-o", "m.hxl", "--calibrate", samples()
    made, result = answer(*command), run(CLI, *command)
    worst = min(made["layers"], key=lambda layer: layer["sqnr"])
    assert made["samples"] == 8 and f"{made['sqnr']:.1f} dB" in result.stdout
    assert re.search(rf"Node\n +{worst['sqnr']:.1f} +8 +\w+ +{worst['name']}\n", result.stdout)
    assert "hexlift: reading the samples" in result.stderr
    assert not re.search("[\r\x1b]", result.stderr)
    assert run(CLI, *command, "--log-level", "warning").stderr == ""


def test_a_terminal_gets_one_line_of_progress_that_is_then_cleared():
    ours, theirs = pty.openpty()
    command = CLI, "compile", segmenter(), "-o", "m.hxl", "--calibrate", samples()
    subprocess.run(command, stderr=theirs, env=environment({"TERM": "xterm"}), check=True)
    os.write(theirs, b"!")
    shown = b""
    while not shown.endswith(b"!"):
        shown += os.read(ours, 4096)
    assert b"] 0/8" in shown and b"\n" not in shown and shown.endswith(b"\r\x1b[K!")


def test_a_bundle_is_compiled_as_its_model_is():
    model, flags = segmenter(), ("--calibrate", samples())
    run(CLI, "compile", model, "-o", "direct.hxl", *flags)
    run(CLI, "compile", model, "-o", "m.hxl")
    run(CLI, "compile", "m.hxl", "-o", "m.hxl", *flags, TMPDIR="absent")  # So no sample is kept.
    assert Path("m.hxl").read_bytes() == Path("direct.hxl").read_bytes()


def test_argmax_comes_after_calibration():
    model, flags = segmenter(), ("--calibrate", samples())
    scores = answer("compile", model, "-o", "scores.hxl", *flags)
    indices = answer("compile", model, "-o", "indices.hxl", "--argmax", *flags)
    assert indices["sqnr"] == scores["sqnr"]
    assert indices["outputs"] == [{"name": "y", "type": "int32", "shape": [1, SIDE, SIDE]}]
    want = on_dsp("scores.hxl", "samples/00.npy")[0].argmax(1)
    np.testing.assert_array_equal(on_dsp("indices.hxl", "samples/00.npy")[0], want)


@pytest.mark.parametrize(
    ("tensor", "flags", "shape"),
    [
        ("float[1, 6, 7, 3]", ["--argmax"], [1, 6, 7]),
        ("float[3, 6, 7]", ["--argmax"], [6, 7]),
        ("float[1, 6, 7]", ["--argmax"], [1, 6]),
        ("float[1, 3, 6, 7]", ["--class-axis", 2], [1, 3, 7]),
    ],
)
def test_argmax_finds_the_classes(tensor, flags, shape):
    assert answer("compile", echo(tensor), "-o", "m.hxl", *flags)["outputs"][0]["shape"] == shape


def test_symbolic_sizes_come_from_the_flag_the_samples_or_a_batch_of_one():
    def shape(*arguments):
        return answer("compile", *arguments, "-o", "m.hxl")["inputs"][0]["shape"]

    assert shape(segmenter(batch="N")) == [1, 3, SIDE, SIDE]
    model = write_model("(float[N, M] x) => (float[N, M] y)", "y = Tanh(x)")
    assert shape(model, "--shape", "x=2x5") == [2, 5]
    assert shape(model, "--calibrate", save_arrays("samples", [np.eye(3, 4)])) == [3, 4]
    assert "is [?, ?]; give --shape x=" in refusal("compile", model, "-o", "m.hxl")


def test_contexts_are_listed_and_used():
    model, flags = classifier(), ("--calibrate", samples(), "--soc", "sm8550, v79,SM8550")
    text = run(HEXLIFT, "compile", model, "-o", "m.hxl", *flags).stdout
    assert re.findall(r"^\w+ +v(\d+) ", text, re.MULTILINE) == ["73", "79"]
    assert re.search(r"least QNN runtime for them all is 2\.\d+", text)
    on_qnn = "--route", "qnn", "--soc"
    assert "context for SM8550" in run(HEXLIFT, "explain", "m.hxl", *on_qnn, "SM8550").stdout
    assert "portable graph is used" in run(HEXLIFT, "explain", "m.hxl", *on_qnn, "v69").stdout
    command = "compare", "m.hxl", "samples", "--reference", model, "--layers", 0, *on_qnn, "SM8550"
    assert "100.0%" in run(HEXLIFT, *command, "--report", "r.html").stdout
    assert "context for SM8550 is used" in Path("r.html").read_text()


def test_an_epcontext_model_serves_every_command():
    model, folder = classifier(), samples()
    for name in "m.ONNX", "m.hxl":
        run(CLI, "compile", model, "-o", name, "--calibrate", folder)
    assert [node.op_type for node in onnx.load("m.ONNX", "protobuf").graph.node] == ["EPContext"]
    file = f"{folder}/00.npy"
    np.testing.assert_array_equal(on_dsp("m.ONNX", file)[0], on_dsp("m.hxl", file)[0])
    for command, *rest in ["explain"], ["compare", folder, "--reference", model]:
        assert answer(command, "m.ONNX", *rest) == answer(command, "m.hxl", *rest)
    run(CLI, "compile", "m.ONNX", "-o", "again.hxl")
    assert Path("again.hxl").read_bytes() == Path("m.hxl").read_bytes()


def test_a_bundle_is_known_by_its_contents_and_needs_no_onnx_runtime():
    run(CLI, "compile", classifier(), "-o", "m.hxl")
    os.rename("m.hxl", "misnamed.onnx")
    Path("bin").mkdir()
    Path("lib").mkdir()
    shutil.copy(HEXLIFT, "bin")
    shutil.copy(HEXLIFT.parent / "../lib/libhexlift.so", "lib")
    Path("lib/libonnxruntime.so").touch()  # So that one on the system cannot stand in.
    assert "Score" in run("bin/hexlift", "run", "misnamed.onnx", PHOTO, *HOST).stdout
    assert re.search("hvx +Conv +first", run("bin/hexlift", "explain", "misnamed.onnx").stdout)
    for length in 3, 100:
        Path("cut.hxl").write_bytes(Path("misnamed.onnx").read_bytes()[:length])
        assert re.search("cut.hxl.*(cut short|truncated)", refusal("explain", "cut.hxl"))


# --- Failing ---


@pytest.mark.parametrize(
    ("flags", "status", "words"),
    [
        ([], 2, "ends in .hxl"),
        (["-o", "m.bin"], 2, "ends in .hxl"),
        (["-o", "./model.onnx"], 2, "would replace the model"),
        (["-o", "m.hxl", "--report", "model.onnx"], 2, "would replace a model"),
        (["-o", "absent/m.hxl"], 1, "cannot write absent/m.hxl"),
        (["-o", "m.hxl", "--report", "absent/r.html"], 1, "cannot write the report"),
        (["-o", "m.hxl", "--soc", "SM8550,Pentium"], 2, "Pentium"),
        (["-o", "m.hxl", "--soc", "SM8550,"], 2, "an empty name"),
        (["-o", "m.hxl", "--soc", "v73", "--qnn-dir", "empty"], 1, "cannot compile for v73"),
        (["-o", "m.hxl", "--precision", "fp32"], 2, "a8w8"),
        (["-o", "m.hxl", "--precision", "a16w8"], 2, "give --calibrate"),
        (["-o", "m.hxl", "--argmax=perhaps"], 2, "true or false"),
        (["-o", "m.hxl", "--calibrate", "absent"], 1, "cannot read the folder absent"),
        (["-o", "m.hxl", "--calibrate", "model.onnx"], 1, "is not a folder"),
        (["-o", "m.hxl", "--calibrate", "empty"], 1, "the folder empty has no samples"),
    ],
)
def test_cheap_faults_are_found_before_the_model_is_read(flags, status, words):
    Path("model.onnx").write_text("not a model")
    Path("empty").mkdir()
    Path("empty/.DS_Store").touch()
    assert words in refusal("compile", "model.onnx", *flags, status=status)


def test_a_model_that_cannot_be_compiled_says_why():
    model = write_model("(float[2] x) => (float[2] y)", "[dice] y = RandomUniformLike(x)")
    assert "'dice'" in refusal("compile", model, "-o", "m.hxl")
    model = echo("float[1, 1, 4, 4]")
    assert "two or more classes" in refusal("compile", model, "-o", "m.hxl", "--argmax")


def test_a_long_name_is_cut_between_characters():
    model = onnx.load(write_model("(float[2] x) => (float[2] y)", "y = Relu(x)"))
    model.graph.node[0].name = "a" + "é" * 600
    onnx.save(model, "model.onnx")
    run(CLI, "compile", "model.onnx", "-o", "m.hxl")
    assert [node["name"] for node in answer("explain", "m.hxl")["nodes"]] == ["a" + "é" * 511]


def test_a_percentile_implies_its_observer():
    command = "compile", segmenter(), "-o", "m.hxl", "--calibrate", samples(), "--percentile", 90
    implied = answer(*command)["sqnr"]
    assert implied == answer(*command, "--observer", "percentile")["sqnr"]
    assert implied < answer(*command, "--observer", "least_error")["sqnr"]


def test_a_quantised_source_is_not_called_float():
    flags = "-o", "m.hxl", "--calibrate", samples()
    first = run(CLI, "compile", segmenter(), *flags)
    assert "against float" in first.stdout and "warning" not in first.stderr
    second = run(CLI, "compile", "m.hxl", *flags, "--precision", "a16w8")
    assert "is quantised already" in second.stderr and "the source model" in second.stdout


def test_dropped_contexts_draw_a_warning():
    run(CLI, "compile", segmenter(), "-o", "m.hxl")
    made_up = context("SM8550", 73, 8, (2, 51, 0), [(1, b"compiled")])
    Path("m.hxl").write_bytes(join([*split(Path("m.hxl").read_bytes()), made_up]))
    assert "warning" not in run(CLI, "compile", "m.hxl", "-o", "kept.hxl").stderr
    assert "are dropped" in run(CLI, "compile", "m.hxl", "-o", "m.hxl", "--argmax").stderr


def test_explain_has_no_reason_against_qnn_when_it_is_chosen():
    model = write_model("(float[2] x) => (float[2] y)", "y = Relu(x)")
    report = json.loads(run(HEXLIFT, "explain", model, "--json", HEXLIFT_ROUTE="auto").stdout)
    assert report["route"] == "qnn" and "route_reason" not in report


def test_ids_in_an_input_of_floats_are_not_rounded():
    rng = np.random.default_rng(3)
    model = write_model(
        "(float[1, 17] x) => (float[1, 1, 32] y)",
        "id, rest = Split<axis = 1>(x, sizes) k = Cast<to = 7>(id) row = Gather(table, k)"
        " m = MatMul(rest, w) y = Add(m, row)",
        sizes=np.array([1, 16]),
        table=4 * rng.normal(size=(10, 32)).astype(np.float32),
        w=rng.normal(size=(16, 32)).astype(np.float32),
    )
    rows = rng.normal(size=(30, 1, 17))
    rows[:, 0, 0] = np.arange(30) % 10
    made = answer("compile", model, "-o", "m.hxl", "--calibrate", save_arrays("rows", rows))
    assert made["sqnr"] > 35 and 8 in {layer["weight_bits"] for layer in made["layers"]}


@pytest.fixture
def earlier():
    """A compilation, whose output is there already, and must stay as it is."""
    command = "compile", segmenter(), "-o", "m.hxl", "--calibrate", samples()
    Path("old.hxl").write_bytes(b"earlier")
    Path("m.hxl").symlink_to("old.hxl")
    before = files_here()
    yield command
    assert Path("m.hxl").read_bytes() == b"earlier" and files_here() == before


def test_a_missed_target_keeps_the_earlier_output(earlier):
    assert "150" in refusal(*earlier, "--precision", "auto", "--min-sqnr", 150)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_interruption_keeps_the_earlier_output(earlier, number):
    command = HEXLIFT, *earlier, "--calibrate", PHOTOS / "calibration"
    variables = environment({"TMPDIR": os.getcwd()})
    with subprocess.Popen(
        ["env", "--default-signal", *command], stderr=subprocess.PIPE, text=True, env=variables
    ) as child:
        assert any("reading the samples" in line for line in child.stderr)
        child.send_signal(number)
    assert child.returncode == -number


def test_a_private_output_stays_private():
    command = HEXLIFT, "compile", write_model("(float[2] x) => (float[2] y)", "y = Abs(x)")
    run(*command, "-o", "private.hxl")
    Path("private.hxl").chmod(0o600)
    run(*command, "-o", "private.hxl")
    assert Path("private.hxl").stat().st_mode & 0o777 == 0o600


def test_death_in_mid_write_keeps_the_earlier_output(earlier):
    run("prlimit", "--fsize=500", "--core=0", HEXLIFT, *earlier[:4], status=-signal.SIGXFSZ)


# --- Folders of samples ---


def test_a_folder_as_users_have_it_gives_the_same_bundle_as_its_pixels():
    picture, exif = Image.open(PHOTO).resize((SIDE, SIDE)), Image.Exif()
    exif[0x0112] = 6
    for folder in "messy/b/__MACOSX", "messy/.thumbnails", "tidy":
        Path(folder).mkdir(parents=True)
    picture.save("messy/A.JPG", exif=exif, subsampling=0)
    picture.convert("L").save("messy/b/grey.png")
    picture.convert("RGBA").save("messy/c", "PNG")
    for number, name in enumerate(["A.JPG", "b/grey.png", "c"]):
        ImageOps.exif_transpose(Image.open(f"messy/{name}")).convert("RGB").save(
            f"tidy/{number}.png"
        )
    for name in (
        ".DS_Store",
        "._A.JPG",
        "Thumbs.db",
        "README",
        "b/__MACOSX/x.png",
        ".thumbnails/1.png",
    ):
        Path("messy", name).write_bytes(b"\0litter")
    picture.save("messy/d.webp")
    os.mkfifo("messy/pipe")
    Path("messy/b/loop").symlink_to("..")
    command = CLI, "compile", segmenter(), "--resize", SIDE, "--calibrate"
    assert "leaves out 1, such as messy/d.webp" in run(*command, "messy", "-o", "messy.hxl").stderr
    run(*command, "tidy", "-o", "tidy.hxl")
    assert Path("messy.hxl").read_bytes() == Path("tidy.hxl").read_bytes()
    runs = answer("run", "tidy.hxl", "messy/", *HOST)["runs"]
    files = [each["inputs"][0]["file"] for each in runs]
    assert files == ["messy/A.JPG", "messy/b/grey.png", "messy/c"]


@pytest.mark.parametrize(
    ("name", "make", "words"),
    [
        ("bad.jpg", lambda path: path.write_bytes(PHOTO.read_bytes()[:2000]), "cannot read"),
        ("bad.png", Path.touch, "is not a JPEG"),
        ("bad.jpeg", lambda path: path.symlink_to("absent"), "a link to nothing"),
        ("bad.npy", lambda path: np.save(path, np.zeros(3)), "has the shape [3]"),
        ("bad.npy", lambda path: np.save(path, np.full((1, 3, SIDE, SIDE), np.nan)), "NaN"),
    ],
)
def test_a_bad_sample_is_named(earlier, name, make, words):
    make(Path("samples", name))
    message = refusal(*earlier)
    assert f"samples/{name}" in message and words in message


@pytest.fixture
def two_inputs():
    Path("samples").mkdir()
    return write_model("(float[2] a, float[2] b) => (float[2] y)", "y = Sub(a, b)")


def test_npz_files_hold_several_inputs(two_inputs):
    np.savez("samples/1.npz", b=[1.0, 2], a=[5.0, 3], spare=0)
    np.savez_compressed("samples/2.npz", [0.0, 1], [4.0, 3])
    assert answer("compile", two_inputs, "-o", "m.hxl", "--calibrate", "samples")["samples"] == 2
    run(CLI, "run", "m.hxl", "samples", "samples/1.npz", "--output", "out", *HOST)
    got = [np.load(f"out/{number}/y.npy") for number in (1, 2, 3)]
    np.testing.assert_allclose(got, [[4, 1], [-4, -2], [4, 1]], atol=0.05)


def test_a_bad_npz_file_is_named(two_inputs):
    command = "compile", two_inputs, "-o", "m.hxl", "--calibrate", "samples"
    path = Path("samples/x.npz")
    np.savez(path, a=[1.0, 2], c=[3.0, 4])
    assert "x.npz has no array for the input 'b' (it has a.npy, c.npy)" in refusal(*command)
    np.savez(path, a=[1.0, 2], b=[3.0, 4])
    sound = path.read_bytes()
    path.write_bytes(sound[:-30])
    assert "x.npz: it is cut short" in refusal(*command)
    path.write_bytes(sound.replace(np.float64(3).tobytes(), np.float64(7).tobytes()))
    assert "b.npy in samples/x.npz: it is damaged" in refusal(*command)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.npy", b"")
        archive.getinfo("a.npy").file_size = 2**40
    assert "the limit is 1 GiB" in refusal(*command)
    np.save("samples/a.npy", [1.0, 2])
    assert "a.npy is not a .npz file" in refusal(*command)


@pytest.mark.parametrize("orientation", [1, 3, 6])
def test_a_large_jpeg_that_is_shrunk_as_it_is_decoded_keeps_its_place(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.open(PHOTO).resize((1201, 801)).save("large.jpg", exif=exif)
    ImageOps.exif_transpose(Image.open("large.jpg")).save("upright.png")
    run(CLI, "run", echo("float[1, 3, 32, 32]"), "large.jpg", "--output", "out", *HOST)
    # Rounding the shrunk pixels costs half a level. To be off by a decoded pixel would cost four.
    one_level = 1 / 255 / photos.DEVIATION.min()
    assert np.abs(np.load("out/y.npy") - photos.load(Path("upright.png"), 32)).mean() < one_level
