"""Ops that work on each element. A kind is the name of an enumerator of kinds.h, less the HL_."""

import math

import torch

from hexlift._graph import Tensor, aligned
from hexlift.executorch._ops.call import Call, Operand, Table, Translate, computed_as, negated


def unary(kind: str) -> Translate:
    return lambda call, x: call.promote(x).unary(kind)


def rounding(kind: str) -> Translate:
    return lambda call, x: x.unary(kind) if x.type == "F32" else x


def binary(kind: str) -> Translate:
    return lambda call, a, b: call.promote(a).binary(kind, call.promote(b))


def summing(kind: str) -> Translate:
    def translate(call: Call, a: Tensor, b: Operand, alpha: float) -> Tensor:
        return call.promote(a).binary("OR" if call.is_truth else kind, call.promote(b) * alpha)

    return translate


def _as_compared(call: Call, x: Operand) -> Tensor:
    """torch rounds both sides to their common type, so a half of 0.1 equals 0.1."""
    dtype = torch.result_type(*call.examples)
    common = call.promote(x, computed_as(dtype))
    return common.cast("F16").cast("F32") if dtype == torch.float16 else common


def comparing(kind: str, swaps: bool = False, negates: bool = False) -> Translate:
    def translate(call: Call, a: Tensor, b: Operand) -> Tensor:
        left, right = _as_compared(call, a), _as_compared(call, b)
        holds = right.binary(kind, left) if swaps else left.binary(kind, right)
        return negated(holds) if negates else holds

    return translate


def logical(kind: str) -> Translate:
    return lambda call, a, b: call.convert(a).binary(kind, call.convert(b))


def bitwise_not(call: Call, x: Tensor) -> Tensor:
    if call.is_truth:
        return negated(x)
    return x.binary("XOR", {"U8": 0xFF, "U16": 0xFFFF}.get(x.type, -1))


def truncated(x: Tensor) -> Tensor:
    return x.binary("LESS", 0).select(x.unary("CEIL"), x.unary("FLOOR"))


def _needs_wrapping(rest: Tensor, divisor: Tensor) -> Tensor:
    """Whether a remainder with the sign of the dividend differs from one with the divisor's."""
    differs = rest.binary("LESS", 0).binary("XOR", divisor.binary("LESS", 0))
    return differs.binary("AND", negated(negated(rest)))


def remainder(call: Call, a: Operand, b: Operand) -> Tensor:
    divisor = call.promote(b)
    rest = call.promote(a).binary("REMAINDER", divisor)
    return _needs_wrapping(rest, divisor).select(rest + divisor, rest)


def divide(call: Call, a: Operand, b: Operand, mode: str | None = None) -> Tensor:
    dividend, divisor = call.promote(a), call.promote(b)
    is_float = call.type == "F32"
    if mode != "floor":
        return truncated(dividend / divisor) if mode and is_float else dividend / divisor
    rest = dividend.binary("REMAINDER", divisor)
    # The floor of a rounded quotient would be one too large for 1 // 0.1.
    whole = ((dividend - rest) / divisor).unary("ROUND") if is_float else dividend / divisor
    floor = whole - _needs_wrapping(rest, divisor).cast(call.type)
    return negated(divisor).select(dividend / divisor, floor) if is_float else floor


def clamp(call: Call, x: Tensor, low: Operand | None, high: Operand | None) -> Tensor:
    x = call.promote(x)
    least, most = -math.inf if low is None else low, math.inf if high is None else high
    is_ordered = not isinstance(least, Tensor) and not isinstance(most, Tensor) and least <= most
    if x.type == "F32" and is_ordered:
        return x.apply("clamp", least, most)
    for kind, bound in ("MAX", low), ("MIN", high):
        if bound is not None:
            x = x.binary(kind, call.promote(bound))
    return x


def leaky_relu(call: Call, x: Tensor, slope: Operand) -> Tensor:
    x, slope = aligned(x, call.promote(slope))
    return x.apply("leaky_relu", slope)


def softplus(call: Call, x: Tensor, beta: float, threshold: float) -> Tensor:
    curve = (x * beta).apply("softplus") / beta
    # From 20 on, which is the default, the curve is the line as far as float32 can tell.
    return curve if threshold >= 20 else (x * beta).binary("LESS_EQUAL", threshold).select(curve, x)


def gelu(call: Call, x: Tensor, approximate: str) -> Tensor:
    return x.unary("GELU_TANH" if approximate == "tanh" else "GELU")


def where(call: Call, condition: Tensor, a: Operand, b: Operand) -> Tensor:
    return condition.select(call.promote(a), call.promote(b))


TABLE: Table = {
    "abs": unary("ABS"),
    "atan": unary("ATAN"),
    "cos": unary("COS"),
    "erf": unary("ERF"),
    "exp": unary("EXP"),
    "expm1": unary("EXPM1"),
    "hardswish": unary("HARD_SWISH"),
    "log": unary("LOG"),
    "log1p": unary("LOG1P"),
    "neg": unary("NEG"),
    "sigmoid": unary("SIGMOID"),
    "sign": unary("SIGN"),
    "silu": unary("SILU"),
    "sin": unary("SIN"),
    "sqrt": unary("SQRT"),
    "tanh": unary("TANH"),
    "ceil": rounding("CEIL"),
    "floor": rounding("FLOOR"),
    "round": rounding("ROUND"),
    "trunc": lambda call, x: truncated(x) if x.type == "F32" else x,
    "log2": lambda call, x: call.promote(x).unary("LOG") / math.log(2),
    "log10": lambda call, x: call.promote(x).unary("LOG") / math.log(10),
    "reciprocal": lambda call, x: 1 / call.promote(x),
    "rsqrt": lambda call, x: 1 / call.promote(x).unary("SQRT"),
    "tan": lambda call, x: call.promote(x).unary("SIN") / call.promote(x).unary("COS"),
    "isinf": lambda call, x: x.cast("F32").unary("ABS").binary("EQUAL", math.inf),
    "isnan": lambda call, x: negated(x.binary("EQUAL", x)),
    "add.Tensor add.Scalar": summing("ADD"),
    "sub.Tensor sub.Scalar": summing("SUB"),
    "mul.Tensor mul.Scalar": binary("MUL"),
    "div.Tensor div.Scalar div.Tensor_mode div.Scalar_mode": divide,
    "fmod.Tensor fmod.Scalar": binary("REMAINDER"),
    "remainder.Tensor remainder.Scalar": remainder,
    "pow.Tensor_Tensor pow.Tensor_Scalar pow.Scalar": binary("POW"),
    "maximum": binary("MAX"),
    "minimum": binary("MIN"),
    "eq.Tensor eq.Scalar": comparing("EQUAL"),
    "ne.Tensor ne.Scalar": comparing("EQUAL", negates=True),
    "lt.Tensor lt.Scalar": comparing("LESS"),
    "le.Tensor le.Scalar": comparing("LESS_EQUAL"),
    "gt.Tensor gt.Scalar": comparing("LESS", swaps=True),
    "ge.Tensor ge.Scalar": comparing("LESS_EQUAL", swaps=True),
    "bitwise_and.Tensor bitwise_and.Scalar": binary("AND"),
    "bitwise_or.Tensor bitwise_or.Scalar": binary("OR"),
    "bitwise_xor.Tensor bitwise_xor.Scalar": binary("XOR"),
    "bitwise_not": bitwise_not,
    "logical_and": logical("AND"),
    "logical_or": logical("OR"),
    "logical_xor": logical("XOR"),
    "logical_not": lambda call, x: negated(x),
    "where.self": where,
    "clamp clamp.Tensor hardtanh": clamp,
    "elu": lambda call, x, alpha, scale, rate: x.apply("elu", alpha, rate) * scale,
    "gelu": gelu,
    "hardsigmoid": lambda call, x: x.apply("hard_sigmoid", 1 / 6, 0.5),
    "leaky_relu": leaky_relu,
    "mish": lambda call, x: x * x.apply("softplus").unary("TANH"),
    "relu": lambda call, x: clamp(call, x, 0, None),
    "softplus": softplus,
}
