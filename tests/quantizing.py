"""The quantiser through the C API."""

import ctypes as c
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

import photos
from bundles import call, library, options, owned, pointers
from programs import SANITIZED, run

READ = c.CFUNCTYPE(c.c_int, c.c_void_p, c.c_size_t, c.POINTER(c.c_void_p), c.c_void_p)
NAME = c.CFUNCTYPE(c.c_void_p, c.c_void_p, c.c_size_t)
PROGRESS = c.CFUNCTYPE(None, c.c_void_p, c.c_char_p, c.c_size_t, c.c_size_t)


class Samples(c.Structure):
    _fields_ = (
        ("context", c.c_void_p),
        ("count", c.c_size_t),
        ("read", READ),
        ("name", NAME),
        ("progress", PROGRESS),
    )


class LayerInfo(c.Structure):
    _fields_ = (
        ("name", c.c_char_p),
        ("op", c.c_char_p),
        ("activation_bits", c.c_uint32),
        ("weight_bits", c.c_uint32),
        ("sqnr", c.c_double),
        ("remark", c.c_char_p),
    )


@dataclass
class Layer:
    activation_bits: int
    weight_bits: int
    sqnr: float
    remark: str


@dataclass
class Result:
    sqnr: float
    layers: dict
    progress: list


def layers_of(quantizer):
    layers, get = [], library().hl_quantizer_layer
    get.restype = c.POINTER(LayerInfo)
    while item := get(quantizer, c.c_size_t(len(layers))):
        layers.append(item.contents)
    return {
        x.name.decode(): Layer(x.activation_bits, x.weight_bits, x.sqnr, (x.remark or b"").decode())
        for x in layers
    }


def quantize(bundle, feeds, **settings):
    """Changes the bundle. `feeds` is a list, whose samples are named sample0.npz and so on."""
    inputs, progress = bundle.names("input"), []
    name = c.create_string_buffer(64)

    def read(context, index, addresses, error):
        for i, port in enumerate(bundle.listed("input")):
            data = np.ascontiguousarray(feeds[index][inputs[i]], port.empty().dtype)
            c.memmove(addresses[i], data.ctypes.data, min(data.nbytes, port.empty().nbytes))
        return 0

    def name_of(context, index):
        name.value = b"sample%d.npz" % index
        return c.addressof(name)

    def note(context, stage, done, total):
        progress.append((stage.decode(), done, total))

    samples = Samples(None, len(feeds), READ(read), NAME(name_of), PROGRESS(note))
    library().hl_quantizer_sqnr.restype = c.c_double
    with owned("quantizer") as quantizer:
        for key, value in settings.items():
            call("quantizer_set", quantizer, key.encode(), str(value).encode())
        call("quantizer_run", quantizer, bundle.handle, c.byref(samples))
        return Result(library().hl_quantizer_sqnr(quantizer), layers_of(quantizer), progress)


def on_route(bundle, feeds, route):
    """The first output for each sample. The route must run all of the model, QNN as one graph."""
    results = []
    with (
        options({"route": route, "threads": 2, "report": "report.json"}) as made,
        owned("backend", made) as backend,
        owned("runner", backend, bundle.handle) as runner,
    ):
        for feed in feeds:
            inputs = [np.ascontiguousarray(feed[name]) for name in bundle.names("input")]
            outputs = [port.empty() for port in bundle.listed("output")]
            call("runner_run", runner, pointers(inputs), pointers(outputs))
            results.append(outputs[0])
    report = json.loads(Path("report.json").read_text())
    assert {node["route"] for node in report["nodes"]} == {route}
    totals = report["totals"]
    assert totals["qnn_runs"] == len(feeds) if route == "qnn" else totals["packets"] > 0
    return np.array(results)


def on_host(bundle, feeds):
    """The first output for each sample, by the quantiser's own fast evaluation."""
    bundle.save("on_host.hxl")
    with Path("inputs.bin").open("wb") as file:
        for feed in feeds:
            for name in bundle.names("input"):
                feed[name].tofile(file)
    run(SANITIZED / "bin/run_on_host", "on_host.hxl", "inputs.bin", "outputs.bin")
    Path("inputs.bin").unlink()
    like = bundle.listed("output")[0].empty()
    return np.fromfile("outputs.bin", like.dtype).reshape(len(feeds), *like.shape)


def centred_sqnr(want, got):
    """In dB, pooled over the samples, with each one's mean removed."""
    want, got = (np.array(x, np.float64).reshape(len(x), -1) for x in (want, got))
    return 10 * np.log10(want.var(axis=1).sum() / (got - want).var(axis=1).sum())


def five_crops(path):
    """The middle and the corners at 224 x 224, once the short side is 256."""
    image = Image.open(path).convert("RGB")
    width, height = (round(side * 256 / min(image.size)) for side in image.size)
    pixels = np.asarray(image.resize((width, height), Image.Resampling.BICUBIC), np.float32)
    planes = ((pixels / 255 - photos.MEAN) / photos.DEVIATION).transpose(2, 0, 1)[np.newaxis]
    right, bottom = width - 224, height - 224
    corners = [(right // 2, bottom // 2), (0, 0), (right, 0), (0, bottom), (right, bottom)]
    return [planes[..., y : y + 224, x : x + 224].copy() for x, y in corners]
