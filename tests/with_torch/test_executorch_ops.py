"""Every op that the partitioner takes, on the DSP, against torch."""

import functools
import math

import pytest
import torch
import torch.ao.quantization.fx._decomposed  # noqa: F401  It defines quantized_decomposed.
import torchao.quantization  # noqa: F401  It defines torchao's ops.
from executorch.exir import EdgeCompileConfig
from torch.nn import functional as F

from hexlift.executorch._ops import OPS
from hexlift.executorch._ops.moves import same
from hexlift.executorch._translate import op_name
from lowering import exported, lower, routes, run, sqnr

aten, quantized = torch.ops.aten, torch.ops.quantized_decomposed
torch.manual_seed(0)
R = torch.randn
X, Y = R(3, 4, 6) * 3, R(4, 1) + 3
A, B = torch.randint(-20, 20, (3, 4, 6)), torch.tensor([-7, -2, 1, 3, 5, 9])
ODD = torch.tensor([0.0, -1.5, 2.5, math.inf, -math.inf, math.nan])


def unary(x, odd, a):
    plain = "abs atan cos erf exp expm1 neg sigmoid sign sin tanh ceil floor round trunc relu"
    positive = "log log1p log2 log10 sqrt rsqrt reciprocal"
    active = "hardswish hardsigmoid silu mish softplus gelu elu selu celu leaky_relu relu6"
    return {
        **{name: getattr(torch, name)(x) for name in plain.split()},
        **{name: getattr(torch, name)(x.abs() + 0.1) for name in positive.split()},
        **{name: getattr(F, name)(x) for name in active.split()},
        "tan": torch.tan(x / 10),
        "gelu_tanh": F.gelu(x, approximate="tanh"),
        "softplus with a threshold": F.softplus(x, 2, 1),
        "isinf": odd.isinf(),
        "isnan": odd.isnan(),
        "sqrt of integers": a.abs().sqrt(),
        "relu of integers": a.relu(),
    }


def binary(x, y, a, b):
    return {
        "add": torch.add(x, y, alpha=2),
        "sub": x - y - 1,
        "rsub": 2 - x,
        "mul": x * a * 0.5,
        "div": x / y / 3,
        "scalars": aten.div.Scalar(
            aten.mul.Scalar(aten.sub.Scalar(aten.add.Scalar(x, 1), 3), 2), 4
        ),
        "true div of integers": a / b,
        "floor div": x // y,
        "floor div of integers": a // b,
        "trunc div": torch.div(x, y, rounding_mode="trunc"),
        "trunc div of integers": aten.div.Scalar_mode(a, 3, rounding_mode="trunc"),
        "fmod": x.fmod(y).fmod(2),
        "remainder": x % -y % 2,
        "remainder of integers": a % b,
        "square": x**2,
        "cube": x**3,
        "pow": y ** (x / 4) + 2 ** (x / 4),
        "extremes": torch.maximum(x, y) + torch.minimum(x, -y),
        "clamp": x.clamp(-1, 2) + x.clamp(min=0.5) + x.clamp(-y, y),
        "crossed clamp": x.clamp(2, 1),
        "where": torch.where(x > 0, x, y),
    }


def logic(x, y, a, b):
    p, q = x > 0, a > 0
    names = "eq", "ne", "lt", "le", "gt", "ge"
    bits = "bitwise_and", "bitwise_or", "bitwise_xor"
    return {
        **{name: getattr(torch, name)(a, b) for name in names + bits},
        **{f"{name} 3": getattr(torch, name)(a, 3) for name in names + bits},
        "mixed": a < x,
        "integers with a float": a <= 2.5,
        "bytes with a scalar tensor": a.to(torch.uint8) < b[0],
        "halves with a number": (a / 10).half() <= 0.3,
        "halves with a scalar tensor": x.half() == x[0, 0, 0],
        "not": ~a,
        "not of truth": ~p,
        "sum of truths": p + q,
        "logical": x.logical_and(a).logical_or(p).logical_xor(q).logical_not(),
        "masked_fill": x.masked_fill(q, -2),
        "to truth": a.bool(),
        "to integers": x.int(),
        "to bytes": a.to(torch.uint8),
        "to halves": x.half(),
    }


def moves(x, a):
    return {
        "views": x.permute(2, 0, 1).reshape(6, 1, 12).squeeze(1).unsqueeze(0).clone(),
        "slices": x[1:, ::2, -5:-1][:, -1],
        "split": x.split([1, 5], -1)[1],
        "cat": torch.cat([x, a, x], 1),
        "expand": x[:, :1].expand(2, 3, 5, 6) + 1,
        "repeat": x.repeat(2, 1, 2, 3),
        "flip": x.flip(0, -1),
        "full": torch.full((6,), 2.5) + torch.full_like(x, 3) + x,
        "arange": torch.arange(2, 14, 2) + a,
        "copy": torch.zeros_like(a).copy_(x[0]),
        "pad": F.pad(x, (2, -1, 0, 1), value=7),
        "circular pad": F.pad(x, (1, 2), "circular"),
        "slice_scatter": x.slice_scatter(x[:, :2] * 2, 1, 1, 3),
        "strided slice_scatter": x.slice_scatter(x[..., :3] * 2, 2, 1, None, 2),
        "select_scatter": x.select_scatter(x[:, 0] * 2, 1, -1),
        "scalar": x[0, 0, 0] * 2,
        **{
            f"{mode} {axes}": F.pad(x.view(dims), (2, 1) * axes, mode)
            for mode in ("reflect", "replicate")
            for axes, dims in enumerate([(3, 4, 6), (1, 3, 4, 6), (1, 1, 3, 4, 6)], 1)
        },
    }


def indexing(x, i, j):
    rows = i.view(1, 3, 1).expand(3, 3, 6)
    return {
        "embedding": F.embedding(i.view(1, 3), x[0]),
        "index_select": x.index_select(1, i),
        "index": x[:, j],
        "two indices": x[:, i, j],
        "parted indices": x[j, :, i],
        "index_put": aten.index_put(x, [None, i], x[:, :3] * 2),
        "accumulate": x.index_put((j, i), x[0, 0], accumulate=True),
        "gather": x.gather(1, rows[:2]),
        "scatter": x.scatter(1, rows, x * 2),
        "scatter a number": x.scatter(1, rows, 5),
        "scatter_add": x.scatter_add(1, rows, x),
    }


def reductions(x, a):
    return {
        "sum": x.sum((0, 2)),
        "sum of all": x.sum(),
        "count": (x > 0).sum(1),
        "mean": x.mean(-1, keepdim=True) + x.mean(),
        "prod": x.prod(0) + x[0, 0].prod(),
        "amax": x.amax((0, 1)) + x.amin(1) + x.max() + x.min(),
        "any": (a > 15).any(1) | (a > 30).any() | (a > 18).any((0, 1)),
        "any of bytes": a.to(torch.uint8).any(1),
        "any over no axes": aten.any.dims(a, []),
        "all": (a > -18).all(1),
        "argmax": x.argmax(1) + x.argmin(),
        "max": x.max(1).values + x.min(1).values,
        "max's place": x.max(1).indices + x.min(1).indices,
        "var": x.var(1) + x.var(1, correction=0),
        "cumsum": x.cumsum(1),
        "topk": x.topk(2, 1).values,
        "topk's places": x.topk(3, largest=False).indices,
    }


def norms(x, w):
    return {
        "softmax": x.softmax(1),
        "log_softmax": x.log_softmax(-1),
        "layer_norm": F.layer_norm(x, (6,), w, w) + F.layer_norm(x, (4, 6)),
        "rms_norm": F.rms_norm(x, (6,), w),
        "group_norm": F.group_norm(x, 2, w[:4], w[2:]),
        "batch_norm": F.batch_norm(x, w[:4], w[1:5].abs(), w[2:], w[:4]),
        "instance_norm": F.instance_norm(x, weight=w[:4], bias=w[2:]),
    }


W, MASK = R(5, 6), torch.tensor([[1, 0, 1, 1], [0] * 4, [1] * 4, [0, 1, 0, 0]]).bool()


def products(x, mask):
    attend, q = F.scaled_dot_product_attention, torch.stack([x, -x], 1) / 3
    return {
        "mm": x[0] @ W.T,
        "bmm": x @ x.transpose(1, 2),
        "addmm": torch.addmm(W[:, 0], x[0], W.T, beta=2, alpha=0.5),
        "linear": F.linear(x, W, W[:, 1]),
        "linear of a vector": F.linear(x[0, 0], W),
        "attention": attend(q, q.flip(2), q),
        "causal": attend(q, q.flip(2), q, is_causal=True, scale=0.2),
        "masked": attend(q, q.flip(2), q, mask),
        "shared heads": attend(torch.cat([q, q * 2], 1), q, q, enable_gqa=True),
    }


FILTERS = R(6, 2, 3, 3), R(4, 3, 3, 2), R(5, 4, 3), R(2, 1, 2, 3, 3), R(6)


def images(x):
    grouped, transposed, line, cube, bias = FILTERS
    volume, resize = x.unsqueeze(1), F.interpolate
    return {
        "conv": F.conv2d(x, grouped, bias, (2, 1), (1, 2), (1, 2), 2),
        "transposed": F.conv_transpose2d(x, transposed, bias, 2, 1, 1, 2),
        "conv1d": F.conv1d(x[:, :, 0], line, stride=2, padding=1),
        "conv3d": F.conv3d(volume, cube),
        "max_pool": F.max_pool2d(x, 3, 2, 1, ceil_mode=True),
        "unbatched max_pool": F.max_pool2d(x[0], 2, dilation=2),
        "max_pool3d": F.max_pool3d(volume, 2),
        "avg_pool": F.avg_pool2d(x, 3, 2, 1, ceil_mode=True),
        "avg_pool without padding": F.avg_pool2d(x, 3, 2, 1, count_include_pad=False),
        "avg_pool with a divisor": F.avg_pool2d(x, 2, divisor_override=3),
        "avg_pool3d": F.avg_pool3d(volume, 2),
        "adaptive": F.adaptive_avg_pool2d(x, (3, 4)),
        "even adaptive": F.adaptive_avg_pool3d(volume, (2, 1, 5)),
        "nearest": resize(x, (9, 7)),
        "nearest by a factor": resize(x, scale_factor=1.7),
        "nearest-exact": resize(x, (9, 7), mode="nearest-exact"),
        "bilinear": resize(x, scale_factor=1.7, mode="bilinear"),
        "aligned": resize(x, (4, 15), mode="bilinear", align_corners=True),
        "bicubic": resize(x, (9, 13), mode="bicubic"),
        **{
            f"{mode} that keeps the height": resize(x, scale_factor=(1.1, 15.1), mode=mode)
            for mode in ("nearest", "nearest-exact", "bilinear", "bicubic")
        },
        "channels last": (x * 2).contiguous(memory_format=torch.channels_last) + 1,
    }


SCALES, ZEROS = torch.rand(4).double() + 0.1, torch.tensor([0, 3, -2, 1])
CODES, BLOCK_SCALES = torch.randint(-8, 8, (4, 6), dtype=torch.int8), torch.rand(4, 2)


def quantization(x):
    def through(*coding):
        codes = quantized.quantize_per_tensor(x, *coding)
        return quantized.dequantize_per_tensor(codes, *coding)

    channels = SCALES, ZEROS, 1, -128, 127, torch.int8
    codes = quantized.quantize_per_channel(x, *channels)
    blocks = CODES, [1, 3], BLOCK_SCALES, None, torch.int8, -8, 7
    return {
        "bytes": through(0.0625, 128, 0, 255, torch.uint8),
        "fewer than a byte": through(0.25, 0, -7, 7, torch.int8),
        "16 bits in int32": through(2**-10, 32768, 0, 65535, torch.int32),
        "32 bits": through(2**-16, 0, -(2**31), 2**31 - 1, torch.int32),
        "codes": quantized.quantize_per_tensor(x, 2**-10, 32768, 0, 65535, torch.int32),
        "channels": quantized.dequantize_per_channel(codes, *channels),
        "blocks": torch.ops.torchao.dequantize_affine(*blocks) + x,
    }


FAMILIES = {
    unary: (X, ODD, A),
    binary: (X, Y, A, B),
    logic: (X, Y, A, B),
    moves: (X, A),
    indexing: (X, torch.tensor([3, 0, 2]), torch.tensor([-1, 1, -1])),
    reductions: (X, A),
    norms: (X, R(6)),
    products: (X, MASK),
    images: (R(2, 4, 7, 10),),
    quantization: (X,),
}
# Products and resampling are in fixed point of 14 to 16 bits, and the rest in float32.
LEAST_SQNR = {products: 60, images: 60}


@functools.cache
def lowered(family):
    # One family is lowered as for Qualcomm's backend, which has other ops for conversions.
    config = EdgeCompileConfig(_skip_dim_order=family is logic)
    return lower(exported(family, *FAMILIES[family]), compile_config=config)


@pytest.mark.parametrize("family", FAMILIES, ids=lambda family: family.__name__)
def test_a_family_agrees_with_torch(family):
    pte, wanted = lowered(family), family(*FAMILIES[family])
    assert pte.is_one_delegate(), pte.operators()
    outputs, report = run(pte, *FAMILIES[family])
    assert routes(report) == {"hvx"}

    def agree(want, got):
        if (want.dtype, want.shape) != (got.dtype, got.shape):
            return False
        if not want.is_floating_point():
            return torch.equal(want, got)
        return sqnr(want, got) >= LEAST_SQNR.get(family, 100)

    pairs = zip(wanted.items(), outputs, strict=True)
    assert [name for (name, want), got in pairs if not agree(want, got)] == []


def hidden_and_padded(x, mask):
    return F.scaled_dot_product_attention(x / 3, x / 3, x, mask), F.pad(x, (0, 1, 0, 1))


def test_qnn_gives_zeros_for_a_token_with_no_key_and_for_padding():
    outputs, report = run(lower(exported(hidden_and_padded, X, MASK)), X, MASK, route="qnn")
    assert routes(report) == {"qnn"}
    assert all(sqnr(*pair) >= 40 for pair in zip(hidden_and_padded(X, MASK), outputs, strict=True))


def test_the_families_have_every_op():
    """Those that give their operand as it is come and go with the release of torch."""
    delegates = (lowered(each).edge.exported_program().graph_module for each in FAMILIES)
    graphs = (module.lowered_module_0.original_module.graph for module in delegates)
    seen = {op_name(node) for graph in graphs for node in graph.nodes}
    missing = {name for name, op in OPS.items() if op.translate is not same} - seen
    assert not missing, " ".join(sorted(missing))
