"""Classifies a picture through LiteRT, on the NPU. The model takes one float image of
[1, 224, 224, 3], prepared as for ImageNet, and gives a score for each class."""

import argparse
from pathlib import Path

import numpy as np
import numpy.typing as npt
from ai_edge_litert.compiled_model import CompiledModel
from ai_edge_litert.environment import Environment
from ai_edge_litert.hardware_accelerator import HardwareAccelerator
from PIL import Image, ImageOps

import hexlift.litert

MEAN, DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def prepare(path: Path) -> npt.NDArray[np.float32]:
    middle = ImageOps.crop(ImageOps.fit(Image.open(path).convert("RGB"), (256, 256)), 16)
    return np.asarray((np.asarray(middle) / 255 - MEAN) / DEVIATION, np.float32)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in "model", "picture", "labels":
        parser.add_argument(name, type=Path)
    given = parser.parse_args()
    labels = given.labels.read_text().splitlines()

    environment = Environment.create(
        compiler_plugin_path=hexlift.litert.get_compiler_plugin_path(),
        dispatch_library_path=hexlift.litert.get_dispatch_library_path(),
    )
    # With the NPU alone, it is an error if any op would run on the CPU.
    model = CompiledModel.from_file(str(given.model), HardwareAccelerator.NPU, environment)
    inputs, outputs = model.create_input_buffers(0), model.create_output_buffers(0)
    inputs[0].write(prepare(given.picture))
    model.run_by_index(0, inputs, outputs)

    scores = outputs[0].read(len(labels), np.float32)
    shares = np.exp(scores - np.logaddexp.reduce(scores))
    for index in np.argsort(-scores)[:3]:
        print(f"{shares[index]:6.1%}  {labels[index]}")


if __name__ == "__main__":
    main()
