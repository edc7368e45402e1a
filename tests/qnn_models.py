"""Whole models through our provider or Qualcomm's, each in a fresh process with equal settings."""

import json
import os
import pickle
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import onnx

import qnn
from programs import MODELS, provider_device


@dataclass
class Start:
    seconds: float  # Of the CPU, in all threads, to create the session and have it compiled.
    context_bytes: int
    outputs: list  # For each output, its value in each run.
    report: dict


def fixed_size(name, folder, tokens):
    """Qualcomm's provider takes no symbolic size, so both get MiniLM at one length."""
    if name != "minilm":
        return MODELS / f"{name}.onnx"
    model = onnx.load(MODELS / f"{name}.onnx")
    for value in [*model.graph.input, *model.graph.output]:
        for dim, size in zip(value.type.tensor_type.shape.dim, (1, tokens), strict=False):
            dim.dim_value = size
    onnx.save(model, Path(folder) / f"{name}.onnx")
    return Path(folder) / f"{name}.onnx"


def start(provider, path, feeds=(), **options):
    """`provider` is "ours" or "peer"."""
    with tempfile.TemporaryDirectory() as folder:
        job = Path(folder) / "job"
        job.write_bytes(pickle.dumps((provider, path, list(feeds), options)))
        child = subprocess.run(
            [sys.executable, __file__, job],
            capture_output=True,
            text=True,
            env=os.environ | {"ORT_DISABLE_TELEMETRY": "1"},
        )
        assert child.returncode == 0, child.stderr[-3000:]
        return Start(*pickle.loads(job.read_bytes()))


def assert_one_graph(report):
    assert [node for node in report["nodes"] if node["route"] != "qnn"] == []
    assert report["totals"]["qnn_graphs"] == 1 and "packets" not in report["totals"]


def _serve(folder, provider, path, feeds, options):
    """Each writes its context to disk, and loading its plugin counts for both."""
    began = time.process_time()
    if provider == "ours":
        provider_device()
        session = qnn.our_session(path, report=folder / "report.json", **options)
    else:
        config = {"ep.context_enable": "1", "ep.context_file_path": str(folder / "context.onnx")}
        session = qnn.peer_session(path, config, **options)
    seconds = time.process_time() - began
    outputs = list(zip(*(session.run(None, feed) for feed in feeds), strict=True))
    del session
    if provider == "peer":
        (context,) = folder.glob("*.bin")
        return seconds, context.stat().st_size, outputs, {}
    report = json.loads((folder / "report.json").read_text())
    return seconds, report["totals"]["qnn_context_bytes"], outputs, report


if __name__ == "__main__":
    job = Path(sys.argv[1])
    job.write_bytes(pickle.dumps(_serve(job.parent, *pickle.loads(job.read_bytes()))))
