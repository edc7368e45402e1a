"""Starts whole models on QNN's simulator through hexlift and through Qualcomm's provider alone."""

import argparse
import os
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
# The tests' own module of this name must be found first.
sys.path[0] = str(Path(__file__).resolve().parent.parent / "tests")
import qnn_models  # noqa: E402

VISION = ["resnet18", "efficientnetv2-s", "deeplabv3", "lraspp"]
MODELS = [name + scheme for name in VISION for scheme in ("-a8w8", "-a16w8")]
MODELS += ["yolo26n", "minilm"]
MINILM_TOKENS = 128
MOST_COMPILE_RATIO = 1.5
MOST_CONTEXT_RATIO = 1.05
LEAST_CACHE_GAIN = 5


@dataclass
class Figures:
    theirs: float
    cold: float
    cached: float
    their_bytes: int
    our_bytes: int


def measure(name: str, folder: Path, repeats: int) -> Figures:
    path = qnn_models.fixed_size(name, folder, MINILM_TOKENS)
    theirs, cold, cached = [], [], []
    for i in range(repeats):
        theirs.append(qnn_models.start("peer", path))
        cold.append(qnn_models.start("ours", path, cache_dir=folder / str(i)))
        cached.append(qnn_models.start("ours", path, cache_dir=folder / str(i)))
        qnn_models.assert_one_graph(cold[-1].report)
        compiles = [each[-1].report["totals"]["qnn_compiles"] for each in (cold, cached)]
        assert compiles == [1, 0], f"{name} was compiled {compiles} times, cold and cached"
    best = [min(start.seconds for start in each) for each in (theirs, cold, cached)]
    return Figures(best[0], best[1], best[2], theirs[0].context_bytes, cold[0].context_bytes)


def print_model(name: str, repeats: int) -> bool:
    """Gives whether it met its goals."""
    with tempfile.TemporaryDirectory() as folder:
        f = measure(name, Path(folder), repeats)
    checks = {
        "compile time": f.cold <= MOST_COMPILE_RATIO * f.theirs,
        "context size": f.our_bytes <= MOST_CONTEXT_RATIO * f.their_bytes,
        "cached start": f.cold >= LEAST_CACHE_GAIN * f.cached,
    }
    missed = ", ".join(what for what, met in checks.items() if not met)
    print(
        f"{name:24} {f.theirs:8.2f} {f.cold:7.2f} {f.cold / f.theirs:6.2f}"
        f" {f.cached:8.2f} {f.cold / f.cached:6.1f}"
        f" {f.their_bytes / 1e6:10.2f} {f.our_bytes / 1e6:8.2f} {f.our_bytes / f.their_bytes:6.3f}"
        f"{missed and '  missed: '}{missed}",
        flush=True,
    )
    return not missed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "names",
        nargs="*",
        default=MODELS,
        metavar="NAME",
        help="a model in build/models, such as resnet18-a8w8; unset, all that have a goal",
    )
    parser.add_argument("--repeats", type=int, default=3, help="starts of each kind (default 3)")
    arguments = parser.parse_args()
    if arguments.repeats < 1:
        parser.error("--repeats must be 1 or more")
    for name in arguments.names:
        if not (qnn_models.MODELS / f"{name}.onnx").exists():
            parser.error(f"there is no build/models/{name}.onnx; run `make models exported-models`")

    print(f"\n{'Model':24} Theirs, s Ours, s Ratio Cached, s  Gain Theirs, MB Ours, MB  Ratio")
    results = [print_model(name, arguments.repeats) for name in arguments.names]
    print(
        "\nSeconds are the CPU's, to create a session for an SM8750 in a fresh process: the best"
        f" of {arguments.repeats}.\nOurs should take at most {MOST_COMPILE_RATIO} times as long,"
        f" with a context at most {MOST_CONTEXT_RATIO} times as large, and\nstart at least"
        f" {LEAST_CACHE_GAIN} times faster from the cache. Simulated: nothing ran on a real chip."
    )
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main())
