"""Where the built programs are, and running them."""

import functools
import json
import os
import subprocess
from pathlib import Path

import onnxruntime

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"
SANITIZED = BUILD / "sanitized"
HOSTS = BUILD / "hosts"
MODELS = BUILD / "models"
PHOTOS = MODELS / "photos"
HEXLIFT = BUILD / "bin/hexlift"
PLUGIN = BUILD / "lib/libggml-hexlift.so"
PROVIDER = BUILD / "lib/libonnxruntime_providers_hexlift.so"


@functools.cache
def provider_device():
    """The provider's device in this process's ONNX Runtime, which can register it only once."""
    name = "HexliftExecutionProvider"
    onnxruntime.register_execution_provider_library(name, str(PROVIDER))
    return next(device for device in onnxruntime.get_ep_devices() if device.ep_name == name)


def model(weights="q4_0"):
    return MODELS / f"smollm2-{weights}.gguf"


def completion(tokens, *flags, weights="q4_0"):
    return [
        *(HOSTS / "llama-completion", "-m", model(weights), "-p", "The capital of France is"),
        *("-n", tokens, "-c", 256, "--temp", 0, "-no-cnv", "--no-warmup", "--ignore-eos", *flags),
    ]


def environment(variables):
    return os.environ | {name: str(value) for name, value in variables.items()}


def run(*command, status=0, **variables):
    """Checks the exit status, or that it is one of a tuple. The time limit only ends a hang."""
    result = subprocess.run(
        list(map(str, command)),
        env=environment(variables),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        errors="replace",
        timeout=3 * 3600,
    )
    allowed = status if isinstance(status, tuple) else (status,)
    assert result.returncode in allowed, result.stdout[-3000:] + result.stderr[-3000:]
    return result


def run_on_dsp(*command, plugin=PLUGIN, **variables):
    """Runs a host with the plugin, checks that the DSP did the work, and adds the report."""
    variables = {"HEXLIFT_THREADS": 2, "HEXLIFT_REPORT": "report.json"} | variables
    result = run(*command, GGML_BACKEND_PATH=plugin, **variables)
    result.report = json.loads(Path("report.json").read_text())
    Path("report.json").unlink()
    assert (result.report["route"], result.report["emulated"]) == ("hvx", True)
    assert result.report["totals"]["packets"] > 0
    return result
