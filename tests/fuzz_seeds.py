"""The first inputs of the fuzzers. As a program, it writes them to a folder for each target."""

import io
import sys
import tempfile
import zipfile
from pathlib import Path

import numpy as np

import apks
import model_files as m


def binary_xml():
    with tempfile.TemporaryDirectory() as folder:
        for settings in (
            {"inside": apks.DRIVER + apks.UNPACKS, "extracts": False},
            {"root": 'split="config.arm64_v8a" android:versionCode="7"', "sdk": "Baklava"},
        ):
            with zipfile.ZipFile(apks.apk({}, f"{folder}/app.apk", **settings)) as archive:
                compiled = archive.read("AndroidManifest.xml")
            yield from (compiled, apks.with_utf8_strings(compiled))


def bundle():
    return (m.FIXTURES / "version_1.hxl").read_bytes(), m.bundle("SM8550", "SM8750")


def elf():
    for machine, style in ("arm64", "gnu"), ("arm64", "sysv"), ("arm", "gnu"), ("hexagon", "both"):
        needs = (apks.libc(), "liblog.so") if machine == "arm64" else ("libc.so",)
        yield apks.library("a b c", "malloc d", needs, machine, flags=(f"--hash-style={style}",))


def flatbuffers():
    yield from (m.full_spec(), m.old_spec(["forward"]), m.old_spec("forward", True))
    yield bytes(m.flexbuffers.Dumps({"bytecode_size": 70000, "name": "graph"}))
    yield m.pte(("QnnBackend", b"v2.51.0.260929181845", m.full_spec()), ("XnnpackBackend", b"x"))
    yield (m.FIXTURES / "version_1.pte").read_bytes()
    yield m.pte(("HexliftBackend", m.bundle("SM8550"), m.old_spec(["forward"])))
    yield from (m.tflite(), m.litertlm(m.tflite("", "Hexlift", m.bundle("SM8750"))))
    # What Qualcomm's backends wrote, with the segment of 0xd100 bytes cut to 64.
    yield m.PTE.read_bytes()[: 0x500 + 64].replace(b"\0\xd1\0\0", b"\x40\0\0\0")
    yield m.TFLITE.read_bytes()[:1100]


def npy():
    plain = np.arange(6).reshape(2, 3)
    arrays = [plain.astype(kind) for kind in ("<f4", ">f8", "f2", "i8", ">u2", "?")]
    for i, array in enumerate([*arrays, np.asfortranarray(plain), np.array(1.5), np.zeros((0, 3))]):
        file = io.BytesIO()
        np.lib.format.write_array(file, array, (i % 3 + 1, 0))
        yield file.getvalue()


def protobuf():
    yield from (m.cpu_onnx(), m.ep_context(), m.ep_context(payload=b"a.bin", embed_mode=0))
    yield from (m.ep_context(None, main_context=0), m.our_ep_context(m.bundle("SM8750")))


TARGETS = {seeds.__name__: seeds for seeds in (binary_xml, bundle, elf, flatbuffers, npy, protobuf)}


def write(target, folder):
    folder.mkdir(parents=True, exist_ok=True)
    for i, seed in enumerate(TARGETS[target]()):
        (folder / f"seed-{i}").write_bytes(seed)


if __name__ == "__main__":
    for name in TARGETS:
        write(name, Path(sys.argv[1]) / name)
