"""Writes NAME-a8w8.onnx and NAME-a16w8.onnx beside each NAME.onnx, by ONNX Runtime's quantiser.

They are QDQ, with unsigned activations calibrated by their extremes, and int8 weights per channel.
"""

import argparse
import logging
from pathlib import Path

import numpy as np
import numpy.typing as npt
import onnx
from onnxruntime.quantization import QuantType, quantize_static

import photos

ACTIVATIONS = {"a8w8": QuantType.QUInt8, "a16w8": QuantType.QUInt16}


class Feeds:
    """What the quantiser calls a CalibrationDataReader."""

    def __init__(self, name: str, inputs: list[npt.NDArray[np.float32]]) -> None:
        self.feeds = ({name: data} for data in inputs)

    def get_next(self) -> dict[str, npt.NDArray[np.float32]] | None:
        return next(self.feeds, None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--most", type=int, help="how many of the photographs to use")
    parser.add_argument("photos", type=Path)
    parser.add_argument("models", type=Path, nargs="+")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)  # It advises pre-processing, which these graphs do not need.

    loaded: dict[int, list[npt.NDArray[np.float32]]] = {}
    for path in arguments.models:
        image = onnx.load(path).graph.input[0]
        size = image.type.tensor_type.shape.dim[-1].dim_value
        if size not in loaded:
            loaded[size] = photos.load_all(arguments.photos, size, arguments.most)
        for scheme, activations in ACTIVATIONS.items():
            quantize_static(
                path,
                path.with_stem(f"{path.stem}-{scheme}"),
                Feeds(image.name, loaded[size]),
                per_channel=True,
                activation_type=activations,
                weight_type=QuantType.QInt8,
            )


if __name__ == "__main__":
    main()
