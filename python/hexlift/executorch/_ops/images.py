"""Convolutions, pools and resizing. torch has channels first, and the graph has them last."""

import ctypes
from collections.abc import Sequence
from typing import Any

from hexlift import _c
from hexlift._graph import Tensor
from hexlift.executorch._ops.call import Call, Table, Translate


def _each(values: Sequence[int] | int, axes: int) -> tuple[int, ...]:
    """One number stands for all axes."""
    listed = (values,) if isinstance(values, int) else tuple(values)
    return listed if len(listed) == axes else listed * axes


def convolution(
    call: Call,
    x: Tensor,
    weights: Tensor,
    bias: Tensor | None,
    strides: list[int],
    padding: list[int],
    dilations: list[int],
    is_transposed: bool,
    extra: list[int],
    groups: int,
) -> Tensor:
    if x.type != "F32":
        raise _c.Unsupported("it convolves integers; use floats, or quantise the model")
    axes = x.rank - 2
    before = after = _each(padding, axes)
    if is_transposed:  # Its weights are [input channel, output channel / groups, taps].
        after = tuple(crop - more for crop, more in zip(before, _each(extra, axes), strict=True))
        inputs, outputs, *taps = weights.dims
        grouped = weights.reshape([groups, inputs // groups, outputs, *taps]).move_axis(1, -1)
        weights = grouped.reshape([groups * outputs, *taps, inputs // groups])
    else:
        weights = weights.move_axis(1, -1)
    window = _c.Window((), _each(strides, axes), _each(dilations, axes), before, after)
    op = "conv_transposed" if is_transposed else "conv"
    return x.move_axis(1, -1).apply(op, weights, bias, window, groups).move_axis(-1, 1)


def _pool_window(
    call: Call, x: Tensor, axes: int, sizes: Any, strides: Any, padding: Any, dilations: Any
) -> _c.Window:
    """With ceil_mode, the last window hangs over the padding, which is extended to hold it."""
    lists = [_each(values, axes) for values in (sizes, strides or sizes, dilations, padding)]
    after = tuple(
        max(before, (outputs - 1) * stride + (size - 1) * dilation + 1 - inputs - before)
        for inputs, outputs, size, stride, dilation, before in zip(
            x.dims[-axes:], call.dims[-axes:], *lists, strict=True
        )
    )
    return _c.Window(*lists, after)


def _batched(x: Tensor, axes: int) -> Tensor:
    return x.with_rank(axes + 2).move_axis(1, -1)


def max_pooling(axes: int) -> Translate:
    def translate(call: Call, x: Tensor, *window: Any) -> list[Tensor]:
        sliding = _pool_window(call, x, axes, *window[:4])
        return [call.graph.add("pool", "GREATEST", _batched(x, axes), sliding).move_axis(-1, 1)]

    return translate


def average_pooling(axes: int) -> Translate:
    def translate(call: Call, x: Tensor, *arguments: Any) -> Tensor:
        sizes, strides, padding, _ceil_mode, counts_padding, divisor = arguments
        y: Tensor
        window = _pool_window(call, x, axes, sizes, strides, padding, 1)
        image = _batched(x.cast("F32"), axes)
        if divisor:
            y = call.graph.add("pool", "SUM", image, window) / divisor
        elif counts_padding:
            overhang = [a - b for a, b in zip(window.after, window.before, strict=True)]
            y = image.apply("pool_padded_mean", window, _c.array(ctypes.c_int32, overhang))
        else:
            y = call.graph.add("pool", "MEAN", image, window)
        return y.move_axis(-1, 1)

    return translate


def _adapted(x: Tensor, axis: int, count: int) -> Tensor:
    size = x.dims[axis]
    spans = [range(i * size // count, -(-(i + 1) * size // count)) for i in range(count)]
    taps = max(map(len, spans))
    sources = [span[min(tap, len(span) - 1)] for span in spans for tap in range(taps)]
    shares = [(tap < len(span)) / len(span) for span in spans for tap in range(taps)]
    tables = _c.array(ctypes.c_int32, sources), _c.array(ctypes.c_float, shares)
    return x.apply("resample", axis, count, taps, *tables)


def adaptive_average_pool(call: Call, x: Tensor, counts: list[int]) -> Tensor:
    axes = len(counts)
    pairs = list(zip(x.dims[-axes:], counts, strict=True))
    if all(size % count == 0 for size, count in pairs):
        sizes = [size // count for size, count in pairs]
        window = _pool_window(call, x, axes, sizes, sizes, 0, 1)
        return call.graph.add("pool", "MEAN", _batched(x, axes), window).move_axis(-1, 1)
    for axis, count in enumerate(counts, x.rank - axes):
        x = _adapted(x, axis, count)
    return x


def _resized(call: Call, x: Tensor, how: _c.Resize, scales: list[float] | None) -> Tensor:
    is_linear = how.filter == _c.code("RESIZE_LINEAR")
    for axis, scale in enumerate(scales or (), 2):
        if not is_linear or call.dims[axis] != x.dims[axis]:  # That copies an axis of equal size.
            how.axes[axis] = _c.Stretch(scale, 1)
    return x.apply("resize", _c.array(ctypes.c_int64, call.dims), how)


def nearest(mapping: str) -> Translate:
    def translate(call: Call, x: Tensor, _sizes: Any, scales: list[float] | None) -> Tensor:
        how = _c.Resize(_c.code("RESIZE_NEAREST"), _c.code(mapping), _c.code("DOWN"))
        return _resized(call, x, how, scales)

    return translate


def interpolating(filter: str) -> Translate:
    def translate(
        call: Call, x: Tensor, _sizes: Any, aligns_corners: bool, scales: list[float] | None
    ) -> Tensor:
        if x.type != "F32":
            raise _c.Unsupported("it interpolates integers; use floats")
        mapping = _c.code("MAP_ALIGN_CORNERS" if aligns_corners else "MAP_HALF_PIXEL")
        how = _c.Resize(_c.code(filter), mapping, cubic_a=-0.75)
        return _resized(call, x, how, None if aligns_corners else scales)

    return translate


TABLE: Table = {
    "convolution": convolution,
    "max_pool2d_with_indices": max_pooling(2),
    "max_pool3d_with_indices": max_pooling(3),
    "avg_pool2d": average_pooling(2),
    "avg_pool3d": average_pooling(3),
    "_adaptive_avg_pool2d _adaptive_avg_pool3d": adaptive_average_pool,
    "upsample_nearest2d.vec": nearest("MAP_ASYMMETRIC"),
    "_upsample_nearest_exact2d.vec": nearest("MAP_PIXEL_CENTER"),
    "upsample_bilinear2d.vec": interpolating("RESIZE_LINEAR"),
    "upsample_bicubic2d.vec": interpolating("RESIZE_CUBIC"),
}
