"""Turns the photographs of build/models/photos into a model's inputs."""

from pathlib import Path

import numpy as np
import numpy.typing as npt
from PIL import Image

MEAN = np.array([0.485, 0.456, 0.406], np.float32)
DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)


def load(path: Path, size: int) -> npt.NDArray[np.float32]:
    """ImageNet's recipe: the middle 224/256 of the short side, as [1, 3, size, size]."""
    image = Image.open(path).convert("RGB")
    side = min(image.size) * 224 / 256
    left, top = (image.width - side) / 2, (image.height - side) / 2
    box = (left, top, left + side, top + side)
    pixels = np.asarray(image.resize((size, size), Image.Resampling.BICUBIC, box), np.float32)
    planes = ((pixels / 255 - MEAN) / DEVIATION).transpose(2, 0, 1)
    return np.ascontiguousarray(planes[np.newaxis], np.float32)


def load_all(folder: Path, size: int, most: int | None = None) -> list[npt.NDArray[np.float32]]:
    return [load(path, size) for path in sorted(folder.iterdir())[:most]]
