"""The ops that PT2E and torchao leave in a quantised program."""

from typing import Any

from hexlift._graph import INTEGER_RANGES, Tensor
from hexlift.executorch._ops.call import Call, Operand, Table

_NARROW = "U8", "I8", "U16", "I16"


def _holder(type: str, least: int, most: int) -> str:
    """A type of 8 or 16 bits if there is one, as Qualcomm's quantiser keeps 16 bits in int32."""
    fitting = (t for t in _NARROW if INTEGER_RANGES[t][0] <= least <= most <= INTEGER_RANGES[t][1])
    return type if type in _NARROW else next(fitting, type)


def _rounded(call: Call, x: Tensor, scale: Operand, zero: Operand, least: int, most: int) -> Tensor:
    steps = (x / call.promote(scale, "F32")).unary("ROUND") + call.promote(zero, "F32")
    return steps.apply("clamp", least, most)


def _scaled(call: Call, x: Tensor, scale: Operand, zero: Operand | None) -> Tensor:
    steps = x.cast("F32") if zero is None else x.cast("F32") - call.promote(zero, "F32")
    return steps * call.promote(scale, "F32")


def quantize(
    call: Call, x: Tensor, scale: float, zero: int, least: int, most: int, *_: Any
) -> Tensor:
    held = _holder(call.type, least, most)
    if held not in _NARROW:
        return _rounded(call, x, scale, zero, least, most).cast(held)
    if (least, most) != INTEGER_RANGES[held]:
        x = x.apply("clamp", (least - zero) * scale, (most - zero) * scale)
    return x.apply("quantize", held, scale, zero)


def dequantize(
    call: Call, x: Tensor, scale: float, zero: int, least: int, most: int, *_: Any
) -> Tensor:
    held = _holder(x.type, least, most)
    if held not in _NARROW:
        return _scaled(call, x, scale, zero)
    return x.cast(held).apply("dequantize", scale, zero)


def quantize_per_channel(
    call: Call, x: Tensor, scales: Tensor, zeros: Tensor, axis: int, *rest: Any
) -> Tensor:
    place = x.axis(axis), x.rank
    return _rounded(call, x, scales.along(*place), zeros.along(*place), *rest[:2])


def dequantize_per_channel(
    call: Call, x: Tensor, scales: Tensor, zeros: Tensor | None, axis: int, *_: Any
) -> Tensor:
    place = x.axis(axis), x.rank
    return _scaled(call, x, scales.along(*place), zeros and zeros.along(*place))


def dequantize_blocks(
    call: Call, x: Tensor, block: list[int], scales: Tensor, zeros: Tensor | None, *_: Any
) -> Tensor:
    """Each axis that is cut into blocks becomes two, so that the scales broadcast."""
    split: list[tuple[int, int]] = []  # The sizes of x and of the scales.
    for size, each in zip(x.dims, block, strict=True):
        count = size // each
        split += [(count, count), (each, 1)] if 1 < each < size else [(size, count)]
    dims, counts = zip(*split, strict=True)
    return _scaled(call, x.reshape(dims), scales.reshape(counts), zeros and zeros.reshape(counts))


TABLE: Table = {
    "quantized_decomposed.quantize_per_tensor": quantize,
    "quantized_decomposed.dequantize_per_tensor": dequantize,
    "quantized_decomposed.quantize_per_channel": quantize_per_channel,
    "quantized_decomposed.dequantize_per_channel": dequantize_per_channel,
    "torchao.dequantize_affine": dequantize_blocks,
}
