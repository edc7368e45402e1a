"""Running ONNX models on QNN's simulator: through our provider, and through Qualcomm's alone."""

import json
import pickle
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import onnxruntime

from programs import BUILD, provider_device

WHEEL = BUILD / "qnn/onnxruntime_qnn"
PEER = "QNNExecutionProvider"
PEER_OPTIONS = {
    "backend_path": str(WHEEL / "libQnnHtp.so"),
    "soc_model": "69",
    "htp_arch": "79",
    "enable_htp_fp16_precision": "1",
    "offload_graph_io_quantization": "0",
}


def _source(model):
    return model.SerializeToString() if hasattr(model, "SerializeToString") else str(model)


def _session(source, device, options, config=()):
    settings = onnxruntime.SessionOptions()
    settings.log_severity_level = 4
    settings.intra_op_num_threads = 1
    for key, value in ({"session.disable_cpu_ep_fallback": "1"} | dict(config)).items():
        settings.add_session_config_entry(key, value)
    settings.add_provider_for_devices([device], {key: str(v) for key, v in options.items()})
    return onnxruntime.InferenceSession(source, settings, enable_fallback=0)


def our_session(model, config=(), **options):
    """`model` is a ModelProto or a path. The CPU gets no node unless `config` says so."""
    return _session(_source(model), provider_device(), {"route": "qnn"} | options, config)


def run_ours(model, feeds, config=(), **options):
    """Gives the outputs and the report."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "report.json"
        session = our_session(model, config, report=path, **options)
        outputs = session.run(None, feeds)
        del session
        return outputs, json.loads(path.read_text())


def run_on_qnn(model, feeds, **options):
    """The same, having checked that all of the model ran as one QNN graph."""
    outputs, report = run_ours(model, feeds, **options)
    assert [node for node in report["nodes"] if node["route"] != "qnn"] == []
    assert (report["totals"]["qnn_graphs"], report["totals"]["qnn_runs"]) == (1, 1)
    assert "packets" not in report["totals"]
    return outputs, report


def peer_session(model, config=(), **options):
    """Qualcomm's provider, in this process."""
    if not any(device.ep_name == PEER for device in onnxruntime.get_ep_devices()):
        library = WHEEL / "libonnxruntime_providers_qnn.so"
        onnxruntime.register_execution_provider_library(PEER, str(library))
    device = next(device for device in onnxruntime.get_ep_devices() if device.ep_name == PEER)
    source = model if isinstance(model, bytes) else _source(model)
    return _session(source, device, PEER_OPTIONS | options, config)


@dataclass
class PeerResult:
    outcome: str  # ran, refused, failed or crashed
    outputs: list
    message: str = ""


def run_peer(model, feeds, config=(), **options):
    """Qualcomm's provider, in a process of its own, as it may crash. No feeds means no run."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "job"
        path.write_bytes(pickle.dumps((_source(model), feeds, dict(config), options)))
        child = subprocess.run(
            [sys.executable, __file__, path], capture_output=True, text=True, timeout=3600
        )
        if child.returncode < 0:
            return PeerResult("crashed", [], f"signal {-child.returncode}")
        assert child.returncode == 0, child.stderr[-3000:]
        return PeerResult(*pickle.loads(path.read_bytes()))


def _serve_peer(source, feeds, config, options):
    try:
        session = peer_session(source, config, **options)
        return "ran", session.run(None, feeds) if feeds is not None else []
    except Exception as error:
        refused = "fallback to CPU EP has been explicitly disabled" in str(error)
        return "refused" if refused else "failed", [], str(error)


if __name__ == "__main__":
    job = Path(sys.argv[1])
    job.write_bytes(pickle.dumps(_serve_peer(*pickle.loads(job.read_bytes()))))
