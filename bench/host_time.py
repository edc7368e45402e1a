"""Measures the host's CPU time for a steady SmolLM2 token, against that of llama.cpp's CPU backend.

The emulator is a process of its own, so it is left out. All of llama-bench's process is counted,
with llama.cpp's own work for a token, which makes the figure an upper bound on hexlift's.

Each side runs in the build that is faster for it. `make hosts` optimises only ggml, so that three
quarters of hexlift's side would be llama.cpp's bookkeeping; conda-forge's CPU backend has no AVX2.
"""

import ctypes
import itertools
import os
import subprocess
import sys
import time
from pathlib import Path

BUILD = Path(__file__).resolve().parent.parent / "build"
TOKENS, GOAL_PERCENT = 32, 10


def cpu_clock(pid: int) -> int:
    clock = ctypes.c_int()
    if ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)) != 0:
        raise SystemExit("error: cannot read the CPU time of llama-bench")
    return clock.value


def seconds_per_token(programs: str, device: str, variables: dict[str, str]) -> float:
    """Over the second of three runs, whose starts are announced. The first makes the plans."""
    command = [
        *(BUILD / programs / "llama-bench", "-m", BUILD / "models/smollm2-q4_0.gguf", "-p", 0),
        *("-n", TOKENS, "-r", 3, "-t", 1, "-fa", 1, "--no-warmup", "--progress", "-dev", device),
    ]
    with subprocess.Popen(
        list(map(str, command)),
        env=os.environ | variables,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
    ) as host:
        assert host.stderr
        clock = cpu_clock(host.pid)
        marks = (time.clock_gettime(clock) for line in host.stderr if b"generation run" in line)
        starts = list(itertools.islice(marks, 3))
        host.kill()
    if len(starts) < 3:
        raise SystemExit("error: llama-bench failed")
    return (starts[2] - starts[1]) / TOKENS


def main() -> int:
    plugin = {
        "GGML_BACKEND_PATH": str(BUILD / "lib/libggml-hexlift.so"),
        "HEXLIFT_THREADS": "1",
        "HEXLIFT_STRICT": "true",
        "HEXLIFT_LOG_LEVEL": "warning",
    }
    ours = seconds_per_token("conda-llama/bin", "Hexlift0", plugin)
    theirs = seconds_per_token("hosts", "none", {})
    percent = 100 * ours / theirs
    print("\nThe host's CPU time for a steady token of SmolLM2 Q4_0")
    print(f"{'llama.cpp on 1 CPU thread':28} {1e3 * theirs:6.2f} ms")
    print(
        f"{'llama.cpp with hexlift':28} {1e3 * ours:6.2f} ms, {percent:.1f}% of that; at most "
        f"{GOAL_PERCENT}%{', so above the goal' if percent > GOAL_PERCENT else ''}"
    )
    print("Emulated: a real driver's cost for a call is not in it.")
    return int(percent > GOAL_PERCENT)


if __name__ == "__main__":
    sys.exit(main())
