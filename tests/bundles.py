"""Bundles through the C API."""

import ctypes as c
import json
import weakref
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import numpy as np

from onnx_graphs import provider_session
from programs import BUILD

DTYPES = {0: "f4", 1: "f2", 2: "i4", 3: "i8", 6: "u1", 7: "i1", 8: "u2", 9: "i2"}


class Port(c.Structure):
    _fields_ = (
        ("name", c.c_char_p),
        ("type", c.c_int),
        ("rank", c.c_uint32),
        ("dims", c.c_int64 * 8),
        ("is_scalar", c.c_bool),
        ("is_truth", c.c_bool),
        ("offset", c.c_uint64),
    )

    def empty(self):
        dims = () if self.is_scalar else self.dims[: self.rank]
        return np.empty(dims, bool if self.is_truth else DTYPES[self.type])


class Context(c.Structure):
    _fields_ = (
        ("soc", c.c_char_p),
        ("hexagon_version", c.c_uint32),
        ("vtcm_mib", c.c_uint32),
        ("needs_fp16", c.c_bool),
        ("qnn_version", c.c_char_p),
        ("bytes", c.c_uint64),
    )


class Shape(c.Structure):
    _fields_ = (("name", c.c_char_p), ("rank", c.c_uint32), ("dims", c.c_int64 * 8))


class Observer(c.Structure):
    _fields_ = (
        ("context", c.c_void_p),
        ("place_only", c.c_bool),
        ("shapes", c.POINTER(Shape)),
        ("shape_count", c.c_size_t),
        ("unquantized", c.c_bool),
        ("callbacks", c.c_void_p * 4),
    )


class Refused(Exception):
    pass


@cache
def library():
    loaded = c.CDLL(BUILD / "lib/libhexlift.so")
    loaded.hl_bundle_input.restype = loaded.hl_bundle_output.restype = c.POINTER(Port)
    loaded.hl_bundle_context.restype = loaded.hl_bundle_find_context.restype = c.POINTER(Context)
    return loaded


def call(name, *arguments):
    error = c.create_string_buffer(1024)
    if getattr(library(), f"hl_{name}")(*arguments, error) != 0:
        raise Refused(error.value.decode())


def create(name, *arguments):
    made = c.c_void_p()
    call(name, *arguments, c.byref(made))
    return made


@contextmanager
def owned(kind, *arguments):
    made = create(f"{kind}_create", *arguments)
    try:
        yield made
    finally:
        getattr(library(), f"hl_{kind}_destroy")(made)


@contextmanager
def options(settings):
    with owned("options") as made:
        for name, value in settings.items():
            call("options_set", made, name.encode(), str(value).encode())
        yield made


def pointers(arrays):
    return (c.c_void_p * len(arrays))(*(array.ctypes.data for array in arrays))


class Bundle:
    def __init__(self, handle):
        self.handle = handle
        weakref.finalize(self, library().hl_bundle_destroy, handle)

    @classmethod
    def of(cls, model, **shapes):
        provider = c.CDLL(BUILD / "lib/libonnxruntime_providers_hexlift.so")
        listed = (Shape * len(shapes))(*((k.encode(), len(v), v) for k, v in shapes.items()))
        handle, why_not = c.c_void_p(), c.create_string_buffer(1024)
        provider.hl_onnx_observe(c.byref(Observer(None, True, listed, len(shapes))))
        provider.hl_onnx_observe_bundle(c.byref(handle), why_not)
        try:
            provider_session(model, fallback=True)
        finally:
            provider.hl_onnx_observe(None)
        if not handle:
            raise Refused(why_not.value.decode())
        return cls(handle)

    @classmethod
    def decode(cls, data):
        return cls(create("bundle_decode", bytes(data), c.c_size_t(len(data))))

    @classmethod
    def load(cls, path):
        return cls(create("bundle_load", bytes(Path(path))))

    def save(self, path):
        call("bundle_save", self.handle, bytes(Path(path)))

    def encode(self):
        self.save("encoded.hxl")
        return Path("encoded.hxl").read_bytes()

    def listed(self, kind):
        items, get = [], getattr(library(), f"hl_bundle_{kind}")
        while item := get(self.handle, c.c_size_t(len(items))):
            items.append(item.contents)
        return items

    def names(self, kind):
        return [port.name.decode() for port in self.listed(kind)]

    def add_context(self, **settings):
        with options(settings) as made:
            call("bundle_add_context", self.handle, made)

    def find_context(self, **settings):
        """The name of its chip, or the reason why there is none."""
        why_not = c.create_string_buffer(1024)
        with options(settings) as made:
            found = library().hl_bundle_find_context(self.handle, made, why_not)
        return (found.contents.soc if found else why_not.value).decode()

    def argmax(self, output, axis):
        call("bundle_argmax", self.handle, c.c_size_t(output), axis)

    def run(self, feeds, **settings):
        """Gives the outputs and the report, having checked that the route did the work."""
        inputs = [np.ascontiguousarray(feeds[name]) for name in self.names("input")]
        assert [x.nbytes for x in inputs] == [port.empty().nbytes for port in self.listed("input")]
        outputs = [port.empty() for port in self.listed("output")]
        with (
            options({"route": "hvx", "report": "report.json"} | settings) as made,
            owned("backend", made) as backend,
            owned("runner", backend, self.handle) as runner,
        ):
            call("runner_run", runner, pointers(inputs), pointers(outputs))
        report = json.loads(Path("report.json").read_text())
        assert report["route"] == settings.get("route", "hvx")
        work = {"hvx": "packets", "qnn": "qnn_runs", "reference": "runs"}[report["route"]]
        assert report["totals"][work] > 0
        return outputs, report
