"""Measures what quantising ResNet-18 costs: time beside ONNX Runtime's quantiser, and memory."""

import logging
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx

ROOT = Path(__file__).resolve().parent.parent
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
sys.path.insert(0, str(ROOT / "scripts"))
from onnxruntime.quantization import QuantType, quantize_static  # noqa: E402

import photos  # noqa: E402

MODEL = ROOT / "build/models/resnet18.onnx"
PHOTOS = ROOT / "build/models/photos/calibration"
COPIES = 10
MOST_TIME_RATIO = 10
MOST_MEMORY_RATIO = 1.2


@dataclass
class Cost:
    seconds: float
    cpu_seconds: float
    mib: float = 0


class Feeds:
    """What ONNX Runtime calls a CalibrationDataReader."""

    def __init__(self, folder: Path) -> None:
        name = onnx.load(MODEL).graph.input[0].name
        self.feeds = ({name: np.load(path)} for path in sorted(folder.iterdir()))

    def get_next(self) -> object:
        return next(self.feeds, None)


def theirs(samples: Path, scratch: Path) -> Cost:
    feeds = Feeds(samples)
    start, cpu_start = time.monotonic(), time.process_time()
    quantize_static(
        MODEL,
        scratch / "theirs.onnx",
        feeds,
        per_channel=True,
        activation_type=QuantType.QUInt8,
        weight_type=QuantType.QInt8,
    )
    return Cost(time.monotonic() - start, time.process_time() - cpu_start)


def ours(samples: Path, scratch: Path) -> Cost:
    """The whole command, with every setting at its default."""
    command: list[Path | str] = [
        ROOT / "build/bin/hexlift",
        "compile",
        MODEL,
        "--calibrate",
        samples,
    ]
    start = time.monotonic()
    with (scratch / "log").open("w") as log:
        child = subprocess.Popen([*command, "-o", scratch / "ours.hxl"], stdout=log, stderr=log)
        _, status, usage = os.wait4(child.pid, 0)
    if status != 0:
        sys.exit((scratch / "log").read_text())
    return Cost(time.monotonic() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def verdict(ratio: float, most: float) -> bool:
    missed = "" if ratio <= most else ", and is missed"
    print(f"That is {ratio:.2f} times as much; the goal is at most {most}{missed}.", flush=True)
    return ratio <= most


def compare_memory(scratch: Path) -> bool:
    copies, count = scratch / "copies", len(list(PHOTOS.iterdir()))
    copies.mkdir()
    for copy in range(COPIES):
        for path in PHOTOS.iterdir():
            (copies / f"{copy}-{path.name}").symlink_to(path)
    few, many = ours(PHOTOS, scratch), ours(copies, scratch)
    print(f"\nPeak memory to quantise ResNet-18: {few.mib:.0f} MiB with {count} photographs,")
    print(f"and {many.mib:.0f} MiB with {COPIES * count}.")
    return verdict(many.mib / few.mib, MOST_MEMORY_RATIO)


def compare_time(scratch: Path) -> bool:
    """Both read the same arrays, so neither pays for decoding pictures."""
    arrays = scratch / "arrays"
    arrays.mkdir()
    for path in PHOTOS.iterdir():
        np.save(arrays / f"{path.name}.npy", photos.load(path, 224))
    peer, own = theirs(arrays, scratch), ours(arrays, scratch)
    print(f"\n{'Time to quantise it':34} Seconds  CPU seconds")
    for name, cost in ("ONNX Runtime's quantize_static", peer), ("hexlift compile", own):
        print(f"{name:34} {cost.seconds:7.1f}  {cost.cpu_seconds:11.1f}")
    ratio = max(own.seconds / peer.seconds, own.cpu_seconds / peer.cpu_seconds)
    return verdict(ratio, MOST_TIME_RATIO)


def main() -> int:
    logging.disable(logging.WARNING)  # It advises pre-processing, which this graph does not need.
    with tempfile.TemporaryDirectory() as scratch:
        # A child's peak is at least its parent's size, so memory comes first, while that is small.
        results = [compare_memory(Path(scratch)), compare_time(Path(scratch))]
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main())
