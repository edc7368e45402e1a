"""Reductions, rankings, norms and softmaxes."""

import math
from collections.abc import Sequence
from typing import Any

import torch

from hexlift._graph import Tensor
from hexlift.executorch._ops.call import Call, Table, Translate, negated


def _axes(x: Tensor, listed: Sequence[int] | int | None) -> Sequence[int]:
    """None, or an empty list, stands for all."""
    return [listed] if isinstance(listed, int) else listed or range(x.rank)


def reducing(kind: str) -> Translate:
    def translate(call: Call, x: Tensor, axes: Any = None, *_: Any) -> Tensor:
        listed = None if isinstance(axes, torch.dtype) else axes
        x = call.convert(x) if call.is_truth else call.promote(x)
        return x.reduce(kind, _axes(x, listed))

    return translate


def any_of(call: Call, x: Tensor, axes: Any = None, *_: Any) -> Tensor:
    """Of bytes it gives bytes, but only 0 and 1. Unlike others, it takes no axes to mean none."""
    truths = negated(negated(x))
    return truths if axes in ([], ()) else truths.reduce("GREATEST", _axes(x, axes))


def finding(kind: str) -> Translate:
    def translate(call: Call, x: Tensor, axis: int | None, *_: Any) -> Tensor:
        return x.along(0, 1).reduce(kind, [0]) if axis is None else x.reduce(kind, [axis])

    return translate


def reducing_and_finding(kind: str) -> Translate:
    return lambda call, x, axis, _keeps: [x.reduce(kind, [axis]), x.reduce(f"ARG_{kind}", [axis])]


def variance(call: Call, x: Tensor, listed: Any, correction: float | None, *_: Any) -> Tensor:
    axes = _axes(x, listed)
    count = math.prod(x.size(axis) for axis in axes)
    centred = x - x.reduce("MEAN", axes)
    freedom = max(count - (1 if correction is None else correction), 0)
    return (centred * centred).reduce("SUM", axes) / freedom


def cumulative_sum(call: Call, x: Tensor, axis: int, *_: Any) -> Tensor:
    return call.graph.add("scan", "SUM", call.promote(x), x.axis(axis))


def top_k(call: Call, x: Tensor, k: int, axis: int, largest: bool, *_: Any) -> list[Tensor]:
    rows = x.with_rank(1).move_axis(axis, -1)
    indices = call.graph.add("top_k", "GREATEST" if largest else "LEAST", rows, k)
    values = rows.apply("gather_elements", indices, rows.rank - 1)
    return [values.move_axis(-1, axis), indices.move_axis(-1, axis)]


def softmax(call: Call, x: Tensor, axis: int, *_: Any) -> Tensor:
    return x.move_axis(axis, -1).apply("softmax", None, 1).move_axis(-1, axis)


def _affine(x: Tensor, weight: Tensor | None, bias: Tensor | None) -> Tensor:
    x = x if weight is None else x * weight
    return x if bias is None else x + bias


def _normalized(x: Tensor, op: str, axes: int, epsilon: float) -> Tensor:
    """Over the last so many axes."""
    first = x.rank - axes
    rows = x.reshape([*x.dims[:first], math.prod(x.dims[first:])])
    return rows.apply(op, epsilon).reshape(x.dims)


def layer_norm(
    call: Call, x: Tensor, dims: list[int], weight: Tensor, bias: Tensor, epsilon: float
) -> list[Tensor]:
    return [_affine(_normalized(x, "layer_norm", len(dims), epsilon), weight, bias)]


def rms_norm(call: Call, x: Tensor, dims: list[int], weight: Tensor, epsilon: Any) -> Tensor:
    epsilon = torch.finfo(torch.float32).eps if epsilon is None else epsilon
    return _affine(_normalized(x, "rms_norm", len(dims), epsilon), weight, None)


def _per_channel(x: Tensor, *parameters: Tensor | None) -> list[Tensor | None]:
    return [each and each.along(1, x.rank) for each in parameters]


def group_norm(call: Call, x: Tensor, weight: Tensor, bias: Tensor, *rest: Any) -> list[Tensor]:
    batch, channels, pixels, groups, epsilon = rest
    rows = x.reshape([batch, groups, channels // groups * pixels])
    y = rows.apply("layer_norm", epsilon).reshape(x.dims)
    return [_affine(y, *_per_channel(x, weight, bias))]


def batch_norm(call: Call, x: Tensor, *rest: Any) -> list[Tensor]:
    weight, bias, mean, spread, _momentum, epsilon = rest
    return [x.apply("batch_norm", *_per_channel(x, mean, spread, weight, bias), epsilon)]


def batch_norm_by_input(call: Call, x: Tensor, *rest: Any) -> list[Tensor]:
    """This is what an instance norm becomes."""
    weight, bias, _training, _momentum, epsilon = rest
    y = _normalized(x.move_axis(1, 0), "layer_norm", x.rank - 1, epsilon).move_axis(0, 1)
    return [_affine(y, *_per_channel(x, weight, bias))]


TABLE: Table = {
    "sum.dim_IntList": reducing("SUM"),
    "mean mean.dim": reducing("MEAN"),
    "prod prod.dim_int": reducing("PRODUCT"),
    "amax max": reducing("GREATEST"),
    "amin min": reducing("LEAST"),
    "any any.dim any.dims": any_of,
    "argmax": finding("ARG_GREATEST"),
    "argmin": finding("ARG_LEAST"),
    "max.dim": reducing_and_finding("GREATEST"),
    "min.dim": reducing_and_finding("LEAST"),
    "var.correction": variance,
    "cumsum": cumulative_sum,
    "topk": top_k,
    "_softmax": softmax,
    "_log_softmax": lambda call, x, axis, _widens: x.apply("log_softmax", x.axis(axis)),
    "native_layer_norm": layer_norm,
    "rms_norm": rms_norm,
    "native_group_norm": group_norm,
    "_native_batch_norm_legit_no_training": batch_norm,
    "_native_batch_norm_legit.no_stats": batch_norm_by_input,
}
