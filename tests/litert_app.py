"""An app that runs a model on ones, for what needs a process of its own: LiteRT loads one dispatch
library in its lifetime. It prints the outputs, or exits with CAUGHT."""

import argparse
import sys
from pathlib import Path

import numpy as np

from litert_runs import CPU, NPU, Runner

CAUGHT = 3


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--libraries", default="")
    parser.add_argument("--in-memory", action="store_true")
    parser.add_argument("--npu-only", action="store_true")
    given = parser.parse_args()
    try:
        for path in given.models:
            model = path.read_bytes() if given.in_memory else path
            runner = Runner(model, NPU if given.npu_only else NPU | CPU, given.libraries)
            for key in runner.signatures:
                inputs = runner.model.get_input_tensor_details(key)
                feeds = {name: np.ones(x["shape"], x["dtype"]) for name, x in inputs.items()}
                print({name: y.ravel()[:4].tolist() for name, y in runner(feeds, key).items()})
    except RuntimeError as error:
        print("caught:", error)
        sys.exit(CAUGHT)


if __name__ == "__main__":
    main()
