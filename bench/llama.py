"""Measures whole SmolLM2 tokens through llama.cpp, on an emulated SM8750, against their goals."""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

BUILD = Path(__file__).resolve().parent.parent / "build"
sys.path.insert(0, str(BUILD / "sources/llama.cpp/gguf-py"))
import gguf  # noqa: E402

TOKENS = 64


@dataclass
class Run:
    totals: dict[str, int]
    file_bytes: int  # Of the tensors alone.
    buffer_bytes: float  # That llama.cpp allocated for them on the device.
    peak_bytes: int  # The host's anonymous and shared pages. Those of the mapped file are not ours.


def resident_bytes(pid: int) -> int:
    status = Path(f"/proc/{pid}/status").read_text()
    return 1024 * sum(map(int, re.findall(r"^Rss(?:Anon|Shmem):\s+(\d+)", status, re.MULTILINE)))


def generate(weights: str, threads: int) -> Run:
    """The prompt is one token, so every run of the graph is a step of decoding."""
    model = BUILD / f"models/smollm2-{weights}.gguf"
    command = [BUILD / "hosts/llama-completion", "-m", model, "-p", "The", "-n", str(TOKENS)]
    flags = ["-no-cnv", "--no-warmup", "--ignore-eos", "--temp", "0", "--verbose"]
    with tempfile.TemporaryDirectory() as folder, open(Path(folder, "log"), "w+") as log:
        report = Path(folder, "report.json")
        environment = os.environ | {
            "GGML_BACKEND_PATH": str(BUILD / "lib/libggml-hexlift.so"),
            "HEXLIFT_SOC": "SM8750",
            "HEXLIFT_THREADS": str(threads),
            "HEXLIFT_STRICT": "true",
            "HEXLIFT_REPORT": str(report),
        }
        arguments = [*map(str, command), *flags]
        process = subprocess.Popen(
            arguments,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=log,
        )
        peak = 0
        while process.poll() is None:
            peak = max(peak, resident_bytes(process.pid))
            time.sleep(0.005)
        text = Path(log.name).read_text(errors="replace")
        if process.returncode != 0:
            raise SystemExit(f"error: llama-completion failed:\n{text[-2000:]}")
        mebibytes = re.findall(r"Hexlift0 model buffer size = +([\d.]+) MiB", text)[-1]
        file_bytes = sum(int(tensor.n_bytes) for tensor in gguf.GGUFReader(model).tensors)
        return Run(
            json.loads(report.read_text())["totals"], file_bytes, float(mebibytes) * 2**20, peak
        )


def main() -> int:
    one, four, larger = generate("q4_0", 1), generate("q4_0", 4), generate("q8_0", 4)
    assert one.totals["runs"] == four.totals["runs"] == TOKENS
    growth = (larger.peak_bytes - four.peak_bytes) / (larger.file_bytes - four.file_bytes)
    rows = [
        ("Million packets a token, 1 thread", one.totals["packets"] / TOKENS / 1e6, 1.3),
        (
            "Slowest of 4 threads, % of that",
            100 * four.totals["critical_packets"] / one.totals["packets"],
            33,
        ),
        ("Weights' buffer / bytes in the file", one.buffer_bytes / one.file_bytes, 1.12),
        ("Peak memory per byte more of weights", growth, 1.12),
    ]
    print(f"\n{f'SmolLM2 Q4_0, first {TOKENS} tokens':40} {'hexlift':>8} {'at most':>8}")
    for name, value, goal in rows:
        print(f"{name:40} {value:8.3f} {goal:8.2f}{'  above the goal' if value > goal else ''}")
    print("\nThe last row compares the Q8_0 file with the Q4_0 one; a second copy would make it 2.")
    print("Emulated: nothing ran on a real chip, and packets are not cycles.")
    return int(any(value > goal for _, value, goal in rows))


if __name__ == "__main__":
    sys.exit(main())
