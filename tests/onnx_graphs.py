"""Building small ONNX models, and running them on the provider and on the CPU."""

import json
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
from onnx import helper, numpy_helper

from programs import provider_device

ROUTE = "hvx"
MICROSOFT = "com.microsoft"


class Graph:
    """A model that keeps the data of its inputs. Tensors and nodes are named as they are added."""

    def __init__(self, opset=21):
        self.opset = opset
        self.nodes, self.constants, self.outputs = [], [], []
        self.feeds, self.declared = {}, {}

    def input(self, data, dims=None, name=None):
        name = name or f"input{len(self.feeds)}"
        self.feeds[name] = np.asarray(data)
        self.declared[name] = np.shape(data) if dims is None else dims
        return name

    def constant(self, data, dtype=None):
        name = f"constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(data, dtype), name))
        return name

    def add(self, op, *inputs, outputs=1, name=None, **attributes):
        """An input is a tensor's name, None to leave it out, or the data of a constant."""
        name = name or f"{op}{len(self.nodes)}"
        names = [x if isinstance(x, str) else "" if x is None else self.constant(x) for x in inputs]
        results = [f"{name}:{i}" for i in range(outputs)]
        attributes = {key: np.asarray(v).tolist() for key, v in attributes.items() if v is not None}
        self.nodes.append(helper.make_node(op, names, results, name, **attributes))
        self.outputs = results
        return results[0] if outputs == 1 else results

    def model(self, symbolic=False):
        """The outputs are those of the last node. With `symbolic`, no input has a known size."""
        inputs = [
            helper.make_tensor_value_info(
                name,
                helper.np_dtype_to_tensor_dtype(data.dtype),
                [None] * data.ndim if symbolic else self.declared[name],
            )
            for name, data in self.feeds.items()
        ]
        outputs = [onnx.ValueInfoProto(name=name) for name in self.outputs]
        graph = helper.make_graph(self.nodes, "test", inputs, outputs, self.constants)
        opsets = [helper.make_opsetid("", self.opset), helper.make_opsetid(MICROSOFT, 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)

    def __str__(self):
        shapes = {name: (data.dtype.name, data.shape) for name, data in self.feeds.items()}
        return f"{shapes}\n" + "\n".join(map(onnx.printer.to_text, self.nodes))


def start(model, options):
    """Unoptimised, so that the provider sees the nodes as written, and the CPU computes them so."""
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    source = str(model) if isinstance(model, Path) else model.SerializeToString()
    return ort.InferenceSession(source, options)


def on_cpu(model, feeds):
    options = ort.SessionOptions()
    options.add_session_config_entry("session.x64quantprecision", "1")
    return start(model, options).run(None, feeds)


def provider_session(model, fallback=False, **settings):
    options = ort.SessionOptions()
    if not fallback:
        options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    settings = {"route": ROUTE, "threads": 2, "log_level": "warning"} | settings
    options.add_provider_for_devices([provider_device()], {k: str(v) for k, v in settings.items()})
    return start(model, options)


class Npu:
    """`report` is there once the session has ended."""

    def __init__(self, session):
        self.session, self.report = session, None

    def run(self, feeds):
        return self.session.run(None, feeds)

    def declined(self):
        return {node["name"]: node["reason"] for node in self.report["nodes"] if node["reason"]}


@contextmanager
def npu(model, fallback=False, **settings):
    """A session, which at its end must have done its work on the DSP."""
    running = Npu(provider_session(model, fallback, report="report.json", **settings))
    yield running
    running.session = None
    running.report = json.loads(Path("report.json").read_text())
    Path("report.json").unlink()
    assert running.report["route"] == ROUTE
    assert running.report["totals"]["packets"] > 0
    assert fallback or not running.declined()


def on_npu(model, feeds):
    with npu(model) as session:
        results = session.run(feeds)
    assert session.report["totals"]["runs"] == 1
    return results


def assert_agree(results, expected, steps=0, context=""):
    """Integers may be `steps` apart. A dot product has 14 bits below its largest term, so floats
    are judged against the largest of their tensor."""
    for got, want in zip(results, expected, strict=True):
        assert (got.dtype, got.shape) == (want.dtype, want.shape), context
        if want.dtype.kind == "f":
            largest = np.abs(want[np.isfinite(want)]).max(initial=0)
            tolerance = (4e-3 if want.dtype == np.float16 else 1e-3) * float(largest) + 1e-6
        else:
            got, want, tolerance = got.astype(np.int64), want.astype(np.int64), steps
        np.testing.assert_allclose(got, want, rtol=0, atol=tolerance, err_msg=context)


def check(graph, steps=0, symbolic=False):
    model = graph.model(symbolic)
    expected = on_cpu(model, graph.feeds)
    assert_agree(on_npu(model, graph.feeds), expected, steps, str(graph))


def normal(rng, *dims):
    return rng.standard_normal(dims, np.float32) + np.zeros(dims, np.float32)
