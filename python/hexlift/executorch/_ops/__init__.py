"""The ops that the backend takes, by their full names."""

import torch

from hexlift.executorch._ops import elementwise, images, moves, normalize, products, quantized
from hexlift.executorch._ops.call import Op

_NAMESPACES = "dim_order_ops.", "quantized_decomposed.", "torchao."

OPS = {
    name if name.startswith(_NAMESPACES) else f"aten.{name}": Op(
        translate, translate is quantized.quantize, translate is quantized.dequantize
    )
    for module in (elementwise, images, moves, normalize, products, quantized)
    for names, translate in module.TABLE.items()
    for name in names.split()
}

_aten = torch.ops.aten
# ExecuTorch would decompose these, into forms that are slower or that quantise worse.
WHOLE = [
    _aten.hardsigmoid.default,
    _aten.hardswish.default,
    _aten.linear.default,
    _aten.mish.default,
    _aten.rms_norm.default,
    _aten.scaled_dot_product_attention.default,
    _aten.silu.default,
    _aten.softplus.default,
    _aten.upsample_bicubic2d.vec,
    _aten.upsample_bilinear2d.vec,
    _aten.upsample_nearest2d.vec,
    _aten._upsample_nearest_exact2d.vec,
]
