"""Options, and making, quantising, compiling and encoding bundles, from Python."""

import ctypes
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

from hexlift import _c
from hexlift._graph import Graph


def spell(value: object) -> str:
    """A Python value as that of an option or a setting."""
    if isinstance(value, bool):
        return "true" if value else "false"
    return os.fspath(value) if isinstance(value, os.PathLike) else str(value)


def find_chip(name: str) -> _c.Chip:
    found = ctypes.POINTER(_c.Chip)()
    _c.check("chip_find", _c.text(name), ctypes.byref(found))
    return found.contents


def chip_names(listed: object) -> list[str]:
    """The distinct chips of a collection, or of a text with commas."""
    is_collection = isinstance(listed, Iterable) and not isinstance(listed, str)
    items: Any = listed if is_collection else spell(listed).split(",")
    names = (spell(getattr(item, "name", item)).strip() for item in items)
    return list(dict.fromkeys(find_chip(name).name.decode() for name in names if name))


class Options(_c.Handle):
    """With `load`, the given options go on top of the variables and hexlift.cfg."""

    def __init__(self, given: Mapping[str, object], load: bool = False) -> None:
        super().__init__("options")
        if load:
            _c.check("options_load", self, None)
        for name, value in given.items():
            _c.check("options_set", self, _c.text(name), _c.text(spell(value)))

    def __getitem__(self, name: str) -> str:
        value = _c.function("options_get")(self, _c.text(name))
        if not value:
            raise KeyError(name)
        return ctypes.string_at(value).decode(errors="surrogateescape")


class Quantizer(_c.Handle):
    def __init__(self, settings: Mapping[str, object]) -> None:
        super().__init__("quantizer")
        for name, value in settings.items():
            _c.check("quantizer_set", self, _c.text(name), _c.text(spell(value)))

    @property
    def sqnr(self) -> float:
        """Of the last run, in dB, or NaN if it had no samples."""
        return float(_c.function("quantizer_sqnr")(self))


class Bundle(_c.Handle):
    def __init__(self, graph: Graph) -> None:
        inputs, outputs = _c.array(_c.Port, graph.inputs), _c.array(_c.Port, graph.outputs)
        super().__init__("bundle", graph, inputs, len(inputs), outputs, len(outputs))

    @classmethod
    def decode(cls, data: bytes, name: str) -> Self:
        """One graph of an encoded file."""
        bundle = cls.__new__(cls)
        _c.check("bundle_decode_named", data, len(data), _c.text(name), bundle._slot("bundle"))
        return bundle

    def _input_bytes(self) -> list[int]:
        sizes: list[int] = []
        while address := _c.function("bundle_input")(self, len(sizes)):
            shape = _c.Port.from_address(address).shape
            sizes.append(_c.function("shape_bytes")(ctypes.byref(shape)))
        return sizes

    def quantize(self, quantizer: Quantizer, samples: Sequence[Sequence[Any]]) -> None:
        """A sample has the data of each input, as a contiguous buffer such as a NumPy array."""
        views = [[memoryview(data).cast("B") for data in sample] for sample in samples]
        for index, sample in enumerate(views):
            if [len(data) for data in sample] != self._input_bytes():
                raise ValueError(f"sample {index + 1} does not have the sizes of the inputs")
        failures: list[BaseException] = []

        def read(_context: Any, index: int, inputs: Any, _err: Any) -> int:
            try:
                for position, data in enumerate(views[index]):
                    ctypes.memmove(inputs[position], data.tobytes(), len(data))
            except BaseException as failure:  # Such as Ctrl-C, which ctypes would swallow.
                failures.append(failure)
            return _c.code("INVALID" if failures else "OK")

        source = _c.Samples(None, len(views), _c.ReadSample(read))
        try:
            _c.check("quantizer_run", quantizer, self, ctypes.byref(source) if views else None)
        finally:
            if failures:
                raise failures[0] from None

    def add_context(self, options: Options) -> None:
        _c.check("bundle_add_context", self, options)

    def add_declined(self, name: str, op: str, reason: str) -> None:
        _c.check("bundle_add_declined", self, *map(_c.text, (name, op, reason)))


def encode(bundles: Mapping[str, Bundle]) -> bytes:
    """One file of named graphs, with equal tensors held once."""
    handles = _c.array(ctypes.c_void_p, [bundle._as_parameter_ for bundle in bundles.values()])
    names = _c.array(ctypes.c_char_p, [_c.text(name) for name in bundles])
    data, size = ctypes.c_void_p(), ctypes.c_size_t()
    _c.check(
        "bundle_encode_many", handles, names, len(bundles), ctypes.byref(data), ctypes.byref(size)
    )
    try:
        return bytes((ctypes.c_char * size.value).from_address(data.value or 0))
    finally:
        ctypes.CDLL(None).free(data)
