"""Measures the host's CPU time for a steady SmolLM2 token, against that of llama.cpp's CPU backend.

The emulator is a process of its own, so it is left out. All of the host's process is counted, with
llama.cpp's sampling and its input embedding, which makes the figure an upper bound on hexlift's.
"""

import ctypes
import os
import subprocess
import sys
import time
from pathlib import Path

BUILD = Path(__file__).resolve().parent.parent / "build"
WARM_UP, TOKENS, GOAL_PERCENT = 8, 48, 10
THE, THE_BYTES = 260, len(" the")  # Every token is this one, so the output tells their number.


def cpu_clock(pid: int) -> int:
    clock = ctypes.c_int()
    if ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)) != 0:
        raise SystemExit("error: cannot read the CPU time of llama-completion")
    return clock.value


def seconds_per_token(variables: dict[str, str]) -> float:
    command = [
        *(BUILD / "hosts/llama-completion", "-m", BUILD / "models/smollm2-q4_0.gguf", "-p", "The"),
        *("-c", 256, "-t", 1, "--temp", 0, "--logit-bias", f"{THE}+1000", "--log-verbosity", 1),
        *("-no-cnv", "--no-warmup", "--no-display-prompt"),
    ]
    with subprocess.Popen(
        list(map(str, command)),
        env=os.environ | variables,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
    ) as host:
        assert host.stdout
        clock, text, marks = cpu_clock(host.pid), b"", []
        for tokens in (WARM_UP, WARM_UP + TOKENS):
            while len(text) < tokens * THE_BYTES:
                if not (more := os.read(host.stdout.fileno(), 1 << 16)):
                    raise SystemExit("error: llama-completion failed")
                text += more
            marks.append((text.count(b" the"), time.clock_gettime(clock)))
        host.kill()
    (first, start), (last, end) = marks
    return (end - start) / (last - first)


def main() -> int:
    plugin = {
        "GGML_BACKEND_PATH": str(BUILD / "lib/libggml-hexlift.so"),
        "HEXLIFT_THREADS": "1",
        "HEXLIFT_STRICT": "true",
        "HEXLIFT_LOG_LEVEL": "warning",
    }
    ours, theirs = seconds_per_token(plugin), seconds_per_token({})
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
