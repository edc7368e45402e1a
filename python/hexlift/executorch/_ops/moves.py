"""Ops that make, move, pick and convert data."""

import ctypes
import itertools
import math
from collections.abc import Sequence
from typing import Any

from hexlift import _c
from hexlift._graph import Tensor, aligned, concat
from hexlift.executorch._ops.call import Call, Table, Translate


def same(call: Call, x: Tensor, *_: Any) -> Tensor:
    return x


def full(call: Call, number: float) -> Tensor:
    return call.convert(number).expand(call.dims)


def arange(call: Call, start: float, step: float) -> Tensor:
    return call.graph.iota(call.dims[0]).cast(call.type) * step + start


def slice_axis(call: Call, x: Tensor, axis: int, start: Any, end: Any, step: int) -> Tensor:
    picked = range(x.dims[axis])[start:end:step]
    return x.slice(axis, picked.start, len(picked), step)


def split(call: Call, x: Tensor, sizes: list[int], axis: int) -> list[Tensor]:
    firsts = itertools.accumulate(sizes, initial=0)
    return [x.slice(axis, first, size) for first, size in zip(firsts, sizes, strict=False)]


def repeat(call: Call, x: Tensor, times: list[int]) -> Tensor:
    x = x.with_rank(len(times))
    for axis, count in enumerate(times):
        before, size, after = x.dims[:axis], x.dims[axis], x.dims[axis + 1 :]
        rows = x.reshape([math.prod(before), 1, size * math.prod(after)])
        x = rows.expand([rows.dims[0], count, rows.dims[2]]).reshape(
            [*before, count * size, *after]
        )
    return x


def flip(call: Call, x: Tensor, axes: list[int]) -> Tensor:
    for axis in axes:
        backwards = call.graph.iota(x.size(axis)) * -1 + (x.size(axis) - 1)
        x = x.apply("gather", backwards, x.axis(axis))
    return x


def pad(call: Call, x: Tensor, amounts: list[int], number: float) -> Tensor:
    """The amounts are listed from the last axis back, and negative ones crop."""
    fill = call.convert(number).with_rank(x.rank)
    for axis, before, after in zip(range(x.rank)[::-1], amounts[::2], amounts[1::2], strict=False):
        x = x.slice(axis, max(-before, 0), x.dims[axis] + min(before, 0) + min(after, 0))
        x = x.apply("pad", axis, max(before, 0), max(after, 0), fill)
    return x


def index_select(call: Call, x: Tensor, axis: int, indices: Tensor) -> Tensor:
    return x.apply("gather", indices.along(0, 1), x.axis(axis))


def _cut_to(x: Tensor, dims: Sequence[int], but: int | None = None) -> Tensor:
    for axis, size in enumerate(dims):
        if axis != but:
            x = x.slice(axis, 0, size)
    return x


def gather(call: Call, x: Tensor, axis: int, indices: Tensor, *_: Any) -> Tensor:
    axis = x.axis(axis)
    return _cut_to(x, indices.dims, but=axis).apply("gather_elements", indices, axis)


def scattering(kind: str) -> Translate:
    def translate(call: Call, x: Tensor, axis: int, indices: Tensor, source: Any) -> Tensor:
        if isinstance(source, Tensor):
            updates = _cut_to(source, indices.dims)
        else:
            updates = call.convert(source).cast(x.type).expand(indices.dims)
        return call.graph.add("scatter_elements", kind, x, indices, updates, x.axis(axis))

    return translate


class _Indexing:
    """Indexing by tensors, as one list of positions on one axis."""

    def __init__(self, x: Tensor, indices: list[Tensor | None]) -> None:
        given = {axis: index for axis, index in enumerate(indices) if index is not None}
        if any(index.type == "U8" for index in given.values()):
            raise _c.Unsupported("it is indexed by a mask; use torch.where")
        axes = list(given)
        others = [axis for axis in range(x.rank) if axis not in given]
        # As in NumPy, the axes of the indices come first unless the indexed axes adjoin.
        self.axis = axes[0] if axes[-1] - axes[0] + 1 == len(axes) else 0
        self.order = [*others[: self.axis], *axes, *others[self.axis :]]
        self.before = [x.dims[axis] for axis in others[: self.axis]]
        self.after = [x.dims[axis] for axis in others[self.axis :]]
        size = math.prod(x.dims[axis] for axis in axes)
        self.table = x.transpose(self.order).reshape([*self.before, size, *self.after])
        self.positions = self._merge([(given[axis].cast("I64"), x.dims[axis]) for axis in axes])

    @staticmethod
    def _merge(indices: list[tuple[Tensor, int]]) -> Tensor:
        """An index that is out of range must not land on another row, but fail the run."""
        wrapped = [(i.binary("LESS", 0).select(i + size, i), size) for i, size in indices]
        positions = wrapped[0][0]
        for index, size in wrapped[1:]:
            fits = index.binary("LESS", size).binary("AND", index.like(-1).binary("LESS", index))
            positions = fits.select(positions * size + index, positions.like(-1))
        return positions


def index(call: Call, x: Tensor, indices: list[Tensor | None]) -> Tensor:
    at = _Indexing(x, indices)
    return at.table.apply("gather", at.positions.along(0, 1), at.axis)


def index_put(
    call: Call, x: Tensor, indices: list[Tensor | None], values: Tensor, accumulates: bool
) -> Tensor:
    at = _Indexing(x, indices)
    dims = [*at.before, *at.positions.dims, *at.after]
    values = values.cast(x.type).reshape(values.dims[max(values.rank - len(dims), 0) :])
    updates = values.expand(dims).reshape([*at.before, math.prod(at.positions.dims), *at.after])
    targets = at.positions.along(at.axis, updates.rank).expand(updates.dims)
    kind = (
        "SCATTER_REPLACE" if not accumulates else "SCATTER_MAX" if call.is_truth else "SCATTER_ADD"
    )
    y = call.graph.add("scatter_elements", kind, at.table, targets, updates, at.axis)
    y = y.reshape([x.dims[axis] for axis in at.order])
    return y.transpose([at.order.index(axis) for axis in range(x.rank)])


def slice_scatter(
    call: Call, x: Tensor, part: Tensor, axis: int, start: Any, end: Any, step: int
) -> Tensor:
    size, part = x.dims[axis], part.cast(x.type)
    picked = range(size)[start:end:step]
    if step > 1:
        sources = [size + picked.index(i) if i in picked else i for i in range(size)]
        indices = x.graph.constant("I32", [size], _c.array(ctypes.c_int32, sources))
        return concat([x, part], axis).apply("gather", indices, x.axis(axis))
    before = [x.slice(axis, 0, picked.start)] if picked.start > 0 else []
    after = [x.slice(axis, picked.stop, size - picked.stop)] if picked.stop < size else []
    return concat([*before, part, *after], axis)


TABLE: Table = {
    "alias_copy clone detach_copy lift_fresh_copy dim_order_ops._clone_dim_order": same,
    "view_copy unsqueeze_copy squeeze_copy squeeze_copy.dim squeeze_copy.dims": same,
    "_to_copy dim_order_ops._to_dim_order_copy": lambda call, x, *_: call.convert(x),
    "copy": lambda call, _target, x, *_: call.convert(x).expand(call.dims),
    "full full_like": lambda call, _shape, number, *_: full(call, number),
    "dim_order_ops._empty_dim_order": lambda call, *_: full(call, 0),
    "scalar_tensor": lambda call, number, *_: full(call, number),
    "arange.start_step": lambda call, start, _end, step, *_: arange(call, start, step),
    "expand_copy": lambda call, x, *_: x.expand(call.dims),
    "permute_copy": lambda call, x, order: x.transpose(order),
    "slice_copy.Tensor": slice_axis,
    "select_copy.int": lambda call, x, axis, at: x.slice(axis, at % x.dims[axis], 1),
    "split_with_sizes_copy": split,
    "cat": lambda call, parts, axis: concat(aligned(*map(call.promote, parts)), axis),
    "repeat": repeat,
    "flip": flip,
    "constant_pad_nd": pad,
    "embedding": lambda call, table, indices, *_: index_select(call, table, 0, indices),
    "index_select": index_select,
    "index.Tensor": index,
    "index_put": index_put,
    "gather": gather,
    "scatter.src scatter.value": scattering("SCATTER_REPLACE"),
    "scatter_add": scattering("SCATTER_ADD"),
    "slice_scatter": slice_scatter,
}
