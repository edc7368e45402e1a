"""libhexlift through ctypes.

Its functions and enumerators are read from the headers that ship beside it, so each is declared
once. Pointers of every kind are void pointers here.
"""

import ctypes
import functools
import re
from collections.abc import Iterator, Sequence
from ctypes import c_bool, c_char, c_char_p, c_double, c_float, c_int32, c_int64, c_uint32, c_void_p
from pathlib import Path
from typing import Any

from hexlift import get_library_path, get_prefix

MAX_RANK = 8
MAX_SPATIAL = 3
NO_VALUE = 2**32 - 1

_NUMBERS = {
    "bool": c_bool,
    "double": c_double,
    "float": c_float,
    "hl_value": c_uint32,
    "int32_t": c_int32,
    "int64_t": c_int64,
    "size_t": ctypes.c_size_t,
    "uint32_t": c_uint32,
    "uint64_t": ctypes.c_uint64,
    "void": None,
}


class Error(RuntimeError):
    """A call of libhexlift has failed. The message gives the cause and the fix."""


class Unsupported(Error):
    """What was asked for is valid, but cannot be done."""


class Message(ctypes.Structure):
    _fields_ = [("text", c_char * 1024)]


class Shape(ctypes.Structure):
    _fields_ = [("type", c_uint32), ("rank", c_uint32), ("dims", c_int64 * MAX_RANK)]


class Memory(ctypes.Structure):
    _fields_ = [
        ("buffer", c_void_p),
        ("offset", ctypes.c_uint64),
        ("shape", Shape),
        ("strides", c_int64 * MAX_RANK),
    ]


class Window(ctypes.Structure):
    _fields_ = [
        (name, c_int32 * MAX_SPATIAL)
        for name in ("sizes", "strides", "dilations", "before", "after")
    ]


class Stretch(ctypes.Structure):
    _fields_ = [(name, c_double) for name in ("numerator", "denominator", "start", "end")]


class Resize(ctypes.Structure):
    _fields_ = [
        ("filter", c_uint32),
        ("mapping", c_uint32),
        ("rounding", c_uint32),
        ("antialias", c_bool),
        ("exclude_outside", c_bool),
        ("cubic_a", c_float),
        ("outside", c_float),
        ("axes", Stretch * MAX_RANK),
    ]


class Port(ctypes.Structure):
    _fields_ = [
        ("name", c_char_p),
        ("shape", Shape),
        ("is_scalar", c_bool),
        ("is_truth", c_bool),
        ("offset", ctypes.c_uint64),
    ]


class OptionInfo(ctypes.Structure):
    _fields_ = [(name, c_char_p) for name in ("name", "values", "default_value", "help")]


class Chip(ctypes.Structure):
    """Only the first fields of an hl_chip."""

    _fields_ = [
        ("name", c_char * 16),
        ("hexagon_version", ctypes.c_uint8),
        ("hvx_contexts", ctypes.c_uint8),
        ("vtcm_mib", ctypes.c_uint8),
    ]


ReadSample = ctypes.CFUNCTYPE(
    c_uint32, c_void_p, ctypes.c_size_t, ctypes.POINTER(c_void_p), c_void_p
)


class Samples(ctypes.Structure):
    _fields_ = [
        ("context", c_void_p),
        ("count", ctypes.c_size_t),
        ("read", ReadSample),
        ("name", c_void_p),
        ("progress", c_void_p),
    ]


@functools.cache
def _library() -> ctypes.CDLL:
    try:
        return ctypes.CDLL(get_library_path("c"))
    except OSError as error:
        raise Error(f"cannot load libhexlift: {error}; install hexlift again") from None


@functools.cache
def _declarations() -> str:
    headers = sorted(Path(get_prefix(), "include/hexlift").glob("*.h"))
    if not headers:
        raise Error(f"{get_prefix()} has no headers; install hexlift again")
    return re.sub(r"//.*", "", "".join(path.read_text("utf-8") for path in headers))


def _type_of(declaration: str) -> Any:
    if "*" in declaration:
        return c_void_p
    name = declaration.split()[0]
    return {"hl_memory": Memory, **_NUMBERS}.get(name, c_uint32)  # The rest are enumerations.


@functools.cache
def function(name: str) -> Any:
    """The function hl_NAME."""
    found = re.search(rf"HL_API ([^;(]*?)\bhl_{name}\(([^)]*)\)", _declarations())
    if not found:
        raise AttributeError(f"libhexlift has no function hl_{name}")
    bound = getattr(_library(), f"hl_{name}")
    bound.restype = _type_of(found[1])
    bound.argtypes = [_type_of(parameter) for parameter in found[2].split(",")]
    return bound


@functools.cache
def code(name: str) -> int:
    """The enumerator HL_NAME."""
    found = re.search(rf"\bHL_{name} = (\d+)", _declarations())
    if not found:
        raise AttributeError(f"libhexlift has no enumerator HL_{name}")
    return int(found[1])


def check(name: str, *arguments: Any) -> None:
    """Calls a function that gives a status. Its last argument, the hl_error, is added here."""
    message = Message()
    status = function(name)(*arguments, ctypes.byref(message))
    if status != code("OK"):
        kind = Unsupported if status == code("UNSUPPORTED") else Error
        raise kind(message.text.decode(errors="replace"))


class Handle:
    """An hl_KIND, which is made by hl_KIND_create and destroyed with this object."""

    def __init__(self, kind: str, *arguments: Any) -> None:
        check(f"{kind}_create", *arguments, self._slot(kind))

    def _slot(self, kind: str) -> Any:
        """Where the call that makes it is to put it."""
        self._as_parameter_ = c_void_p()
        self._destroy = function(f"{kind}_destroy")
        return ctypes.byref(self._as_parameter_)

    def __del__(self) -> None:
        if self._as_parameter_:
            self._destroy(self)


def text(value: str) -> bytes:
    if "\0" in value:
        raise ValueError(f"{value!r} has a NUL character")
    return value.encode(errors="surrogateescape")


def array(kind: Any, items: Sequence[Any]) -> Any:
    return (kind * len(items))(*items)


def option_infos() -> Iterator[OptionInfo]:
    index = 0
    while address := function("option_at")(index):
        yield OptionInfo.from_address(address)
        index += 1
