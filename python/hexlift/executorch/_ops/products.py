"""Matrix products and attention."""

import math
from typing import Any

from hexlift import _c
from hexlift._graph import Tensor, aligned
from hexlift.executorch._ops.call import Call, Table


def _dot(x: Tensor, w: Tensor) -> Tensor:
    """x[..., m, k] times w[..., n, k]. Neighbouring matrices of x may share one of w."""
    if x.type != "F32":
        raise _c.Unsupported(
            "it multiplies matrices of integers; use floats, or quantise the model"
        )
    x, w = aligned(x.with_rank(2), w)
    leading = [max(pair) for pair in zip(x.dims[:-2], w.dims[:-2], strict=True)]
    return x.expand([*leading, *x.dims[-2:]]).apply("matmul", w)


def matmul(call: Call, a: Tensor, b: Tensor) -> Tensor:
    return _dot(a, b.move_axis(-1, -2))


def linear(call: Call, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    y = _dot(x, weight)
    return y if bias is None else y + bias


def addmm(call: Call, bias: Tensor, a: Tensor, b: Tensor, beta: float, alpha: float) -> Tensor:
    y = matmul(call, a, b) * alpha
    return y + bias * beta if beta else y


def attention(
    call: Call, q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None, *rest: Any
) -> Tensor:
    dropout, is_causal, scale, _shares_heads = rest
    if dropout:
        raise _c.Unsupported("it drops weights at random; export the model for inference")
    may_hide_all = mask is not None
    if is_causal:
        keys, tokens = call.graph.iota(k.dims[-2]), call.graph.iota(q.dims[-2]).along(0, 2)
        mask = keys.binary("LESS_EQUAL", tokens)
    if mask is not None and mask.type == "U8":
        mask = mask.select(call.promote(0), call.promote(-math.inf))
    scores = _dot(q, k) * (1 / math.sqrt(q.dims[-1]) if scale is None else scale)
    weights = (scores if mask is None else scores + mask).apply("softmax", None, 1)
    y = matmul(call, weights, v)
    if mask is None or not may_hide_all:
        return y
    # A token with no key gives zeros, as on the CPU. QNN would not reduce infinities to one.
    return mask.binary("EQUAL", -math.inf).reduce("LEAST", [-1]).select(y.like(0), y)


TABLE: Table = {
    "mm bmm": matmul,
    "addmm": addmm,
    "linear": linear,
    "scaled_dot_product_attention": attention,
}
