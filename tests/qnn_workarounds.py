"""Showing a fault of QNN's through Qualcomm's provider, and that ours steers around it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pytest

from onnx_graphs import Graph
from qnn import our_session, run_on_qnn, run_peer


@dataclass
class Workaround:
    name: str
    fault: str  # What Qualcomm's provider does: refused, failed, crashed or wrong.
    build: Callable[[Graph], object]  # Adds the plain form to an empty graph.
    rtol: float = 1e-2
    atol: float = 1e-3  # Of integers, only its whole part counts.


def each(table):
    return pytest.mark.parametrize("case", table, ids=lambda case: case.name)


def agree(case, results, expected):
    return all(
        got.shape == want.shape
        and np.allclose(
            got.astype("f8"),
            want.astype("f8"),
            case.rtol if want.dtype.kind == "f" else 0,
            case.atol,
            equal_nan=True,
        )
        for got, want in zip(results, expected, strict=True)
    )


def check_workaround(case):
    g = Graph(opset=23)
    case.build(g)
    model = g.model()
    expected = our_session(model, route="reference").run(None, g.feeds)
    peer = run_peer(model, g.feeds)
    if peer.outcome == "ran":
        peer.outcome = "right" if agree(case, peer.outputs, expected) else "wrong"
    assert peer.outcome == case.fault, f"{peer.outcome} {peer.message}"
    results, _ = run_on_qnn(model, g.feeds)
    assert agree(case, results, expected)
