"""The file format as docs/bundles.md gives it, with no help from the library."""

import struct
import zlib
from os.path import commonprefix

import numpy as np

SIGNATURE = b"\x89HXL\r\n\x1a\n"
REQUIRED = 1


def numbered(names):
    return {name: code for code, name in enumerate(names.split(), 1)}


TYPES = numbered(
    "float32 float16 uint8 int8 uint16 int16 int32 int64 q4_0 q8_0 q4_1 q5_0 q5_1 q2_k q3_k q4_k "
    "q5_k q6_k iq4_nl iq4_xs mxfp4 bf16"
)
OPS = numbered(
    "constant load store cast quantize dequantize view concat gather gather_rows gather_elements "
    "scatter_elements unary clamp binary select reduce scan top_k layer_norm rms_norm softmax "
    "rope matmul attention conv pool resample"
)
UNARY = numbered(
    "abs neg sign floor ceil round sqrt exp expm1 log log1p sin cos atan tanh erf sigmoid silu "
    "gelu gelu_tanh hard_swish"
)
BINARY = numbered(
    "add sub mul div remainder pow min max swiglu equal less less_equal and or xor shift_left "
    "shift_right"
)
REDUCTIONS = numbered("sum mean product greatest least arg_greatest arg_least")
SCATTERS = numbered("replace add mul min max")
PAIRINGS = numbered("adjacent halves")


def var(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + var(number >> 7)


def pack(layout, *numbers):
    """A letter of `struct` for each number, or V for a var."""
    pairs = zip(layout, numbers, strict=True)
    return b"".join(var(n) if code == "V" else struct.pack("<" + code, n) for code, n in pairs)


def variables(numbers):
    return b"".join(map(var, numbers))


def text(name):
    return var(len(name.encode())) + name.encode()


def dims(shape):
    return pack("B", len(shape)) + variables(shape)


def window(size, stride=1, dilation=1, before=0, after=0):
    """Each is one number for both axes, or a pair."""
    pairs = np.broadcast_arrays(size, stride, dilation, before, after, [0, 0])[:5]
    return variables(np.transpose(pairs).ravel().tolist())


def padded(data):
    return data + bytes(-len(data) % 64)


def listed(items):
    return var(len(items)) + b"".join(items)


class Pool:
    def __init__(self):
        self.tensors = []

    def add_raw(self, kind, shape, data, flags=0):
        tensor = (pack("B", TYPES[kind]) + dims(shape) + pack("B", flags), data)
        if tensor not in self.tensors:
            self.tensors.append(tensor)
        return self.tensors.index(tensor)

    def add(self, array):
        low = {"uint8": 0, "int8": -8}.get(array.dtype.name)
        if low is None or array.min() < low or array.max() > low + 15:
            return self.add_raw(array.dtype.name, array.shape, array.tobytes())
        nibbles = np.append(array.view(np.uint8) & 15, np.zeros(array.size % 2, np.uint8))
        packed = nibbles[::2] | nibbles[1::2] << 4
        return self.add_raw(array.dtype.name, array.shape, packed.tobytes(), 1)

    def section(self):
        contents = var(len(self.tensors))
        for head, data in self.tensors:
            contents = (padded(contents + head) if len(data) >= 4096 else contents + head) + data
        return [b"POOL", REQUIRED, contents]


class GraphWriter:
    """It checks nothing, so that tests can write what is wrong."""

    def __init__(self, name="main", pool=None):
        self.name, self.pool = name, pool or Pool()
        self.inputs, self.outputs, self.origins, self.nodes = [], [], [], []
        self.named = []
        self.origin("inputs", "Load")

    def origin(self, name, op):
        backs = (back for back, old in enumerate(self.named[:-128:-1], 1) if old[1] == op)
        back = next(backs, 0)
        before, like = self.named[-1][0] if self.named else "", self.named[-back][0] if back else ""
        head = len(commonprefix([name, before]))
        tail = len(commonprefix([name[head:][::-1], like[::-1]]))
        middle = pack("BB", head, tail) + text(name[head : len(name) - tail])
        self.origins.append(var(back) + (b"" if back else text(op)) + middle)
        self.named.append((name, op))

    def add(self, op, operands, fields=b""):
        head = pack("VVB", OPS.get(op, op), len(self.origins) - 1, len(operands))
        self.nodes.append(head + variables(len(self.nodes) - x for x in operands) + fields)
        return len(self.nodes) - 1

    def constant(self, data, dtype=None):
        return self.add("constant", [], pack("V", self.pool.add(np.array(data, dtype))))

    def view(self, x, shape, strides, offset=0):
        strides = [stride if size > 1 else 0 for size, stride in zip(shape, strides, strict=True)]
        return self.add("view", [x], dims(shape) + variables([*strides, offset]))

    @staticmethod
    def port(name, like):
        is_truth = like.dtype == bool
        kind = TYPES["uint8" if is_truth else like.dtype.name]
        flags = (like.ndim == 0) | is_truth << 1
        return text(name) + pack("B", kind) + dims(like.shape or (1,)) + pack("B", flags)

    def input(self, name, like):
        self.inputs.append(self.port(name, like))
        return self.add("load", [], pack("V", len(self.inputs) - 1))

    def output(self, name, like, x):
        self.outputs.append(self.port(name, like))
        self.add("store", [x], pack("V", len(self.outputs) - 1))

    def section(self):
        lists = map(listed, (self.inputs, self.outputs, self.origins, self.nodes))
        return [b"GRPH", REQUIRED, text(self.name) + b"".join(lists)]

    def file(self, *more):
        return join([self.pool.section(), self.section(), *more])


def context(soc, hexagon, vtcm, qnn, pieces, flags=0, graph=0):
    contents = pack("IBHHHHH", graph, flags, hexagon, vtcm, *qnn) + text(soc) + var(len(pieces))
    for key, data in pieces:
        contents = padded(contents + pack("QQ", key, len(data))) + data
    return [b"QNNC", 0, contents]


def header(version, sections, size, checksum):
    start = SIGNATURE + pack("IIQI", version, sections, size, checksum)
    return start + pack("I", zlib.crc32(start))


def join(sections, version=1):
    directory = b"".join(
        tag + pack("IQI", flags, len(contents), zlib.crc32(contents))
        for tag, flags, contents in sections
    )
    data = bytes(32) + directory
    for _, _, contents in sections:
        data = padded(data) + contents
    return header(version, len(sections), len(data), zlib.crc32(directory)) + data[32:]


def split(data):
    """The sections of a file, each as [tag, flags, contents]."""
    (count,) = struct.unpack_from("<I", data, 12)
    sections, at = [], 32 + 20 * count
    for tag, flags, size, checksum in struct.iter_unpack("<4sIQI", data[32:at]):
        at += -at % 64
        sections.append([tag, flags, bytearray(data[at : at + size])])
        assert zlib.crc32(sections[-1][2]) == checksum
        at += size
    assert at == len(data)
    return sections
