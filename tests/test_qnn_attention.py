"""Attention in ONNX models on QNN: mha2sha, and the faults of QNN alone that we steer around."""

import json
from pathlib import Path

import numpy as np
import pytest
from onnxruntime import quantization

from onnx_graphs import Graph, on_cpu
from programs import MODELS
from qnn import run_on_qnn, run_peer
from test_models import sentences, sqnr

HEADS, TOKENS, HEAD = 4, 10, 16  # A smaller head's quantised products would be written as sums.
WIDTH = HEADS * HEAD
RANDOM = np.random.default_rng


def attention_block():
    """As BERT is exported."""
    g, rng = Graph(), RANDOM(1)
    x = g.input(rng.normal(size=(1, TOKENS, WIDTH)).astype("f4"))
    mask = g.input(np.float32([0] * (TOKENS - 2) + [-8, -8]).reshape(1, 1, 1, TOKENS))

    def project(order):
        y = g.add("MatMul", x, rng.normal(0, WIDTH**-0.5, (WIDTH, WIDTH)).astype("f4"))
        y = g.add("Add", y, rng.normal(0, 0.3, WIDTH).astype("f4"))
        return g.add("Transpose", g.add("Reshape", y, [1, TOKENS, HEADS, HEAD]), perm=order)

    q, k, v = project([0, 2, 1, 3]), project([0, 2, 3, 1]), project([0, 2, 1, 3])
    scores = g.add("Add", g.add("Div", g.add("MatMul", q, k), np.float32(HEAD**0.5)), mask)
    y = g.add("Transpose", g.add("MatMul", g.add("Softmax", scores), v), perm=[0, 2, 1, 3])
    g.add("Reshape", y, [1, TOKENS, WIDTH])
    return g


def quantised(g, activations):
    class Reader(quantization.CalibrationDataReader):
        feeds = iter([g.feeds])

        def get_next(self):
            return next(self.feeds, None)

    Path("float.onnx").write_bytes(g.model().SerializeToString())
    everything = sorted({node.op_type for node in g.nodes})
    quantization.quantize_static(
        "float.onnx",
        "quantised.onnx",
        Reader(),
        activation_type=activations,
        op_types_to_quantize=everything,
        extra_options={"ForceQuantizeNoInputCheck": True},
    )
    return Path("quantised.onnx")


def with_and_without(model, feeds):
    """Gives for each the first output, and the types of the ops in QNN's graph."""
    for split in ("true", "false"):
        outputs, _ = run_on_qnn(model, feeds, mha2sha=split, qnn_json_dir=split)
        graphs = [json.loads(path.read_text()) for path in Path(split).glob("*.json")]
        nodes = [
            node for graph in graphs for node in graph.get("graph", {}).get("nodes", {}).values()
        ]
        yield outputs[0], [node["type"] for node in nodes]


@pytest.mark.parametrize("activations", [None, "QUInt8", "QUInt16"])
def test_each_head_gets_its_own_projections_and_softmax(activations):
    g = attention_block()
    model = quantised(g, quantization.QuantType[activations]) if activations else g.model()
    (exact,) = on_cpu(g.model(), g.feeds)
    (split, split_ops), (whole, whole_ops) = with_and_without(model, g.feeds)
    assert (split_ops.count("Softmax"), whole_ops.count("Softmax")) == (HEADS, 1)
    products = [
        sum(op in ("MatMul", "FullyConnected") for op in ops) for ops in (split_ops, whole_ops)
    ]
    assert products == [5 * HEADS, 5]
    assert split_ops.count("Dequantize") <= HEADS * whole_ops.count("Dequantize")
    assert sqnr([exact], [split]) >= sqnr([exact], [whole]) - 1 > 20


@pytest.mark.full
def test_minilm_in_single_heads():
    """test_qnn_models.py holds the whole form to the accuracy of Qualcomm's provider."""
    (feeds,) = sentences(16)(None)
    exact = on_cpu(MODELS / "minilm.onnx", feeds)[0]
    (split, ops), (whole, _) = with_and_without(MODELS / "minilm.onnx", feeds)
    assert ops.count("Softmax") == 6 * 12
    assert sqnr([exact], [split]) >= sqnr([exact], [whole]) - 1


def test_angles_at_positions_that_fp16_cannot_count():
    g = Graph()
    positions = g.add("Cast", g.input(np.int32([[7], [2049], [5001], [30011]])), to=1)
    g.add("Cos", g.add("Mul", positions, np.float32([[1, 0.7, 0.1, 0.003]])))
    (want,) = on_cpu(g.model(), g.feeds)
    (ours,), _ = run_on_qnn(g.model(), g.feeds)
    assert np.abs(ours - want).max() < 3e-3  # Float32's own angles are up to 1e-3 off.
    assert np.abs(run_peer(g.model(), g.feeds).outputs[0] - want).max() > 0.3


def test_qnn_alone_lets_a_huge_score_through_a_mask():
    """tests/c/transformers.c shows that our attention does not."""
    g = Graph()
    scores, mask = g.input(np.float16([[-100, 65504]])), g.input(np.float16([[0, -np.inf]]))
    g.add("Softmax", g.add("Add", scores, mask))
    assert run_peer(g.model(), g.feeds).outputs[0][0, 1] > 0.5
