"""Quantises ResNet-18, and exports it to one .pte file for every Snapdragon."""

import argparse
from pathlib import Path

import safetensors.torch
import torch
from executorch.exir import to_edge_transform_and_lower
from PIL import Image
from torchvision.models import ResNet18_Weights, resnet18

from hexlift.executorch import HexliftPartitioner


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("weights", type=Path, help="a .safetensors file")
    parser.add_argument("photos", type=Path, help="a folder of typical inputs")
    parser.add_argument("output", type=Path, help="the .pte file")
    arguments = parser.parse_args()

    network = resnet18().eval()
    network.load_state_dict(safetensors.torch.load_file(arguments.weights))
    prepare = ResNet18_Weights.DEFAULT.transforms()
    paths = sorted(arguments.photos.iterdir())
    samples = [prepare(Image.open(path).convert("RGB")).unsqueeze(0) for path in paths]

    # A picture has its channels last in memory, and the method would take its input so too.
    program = torch.export.export(network, (samples[0].contiguous(),))
    partitioner = HexliftPartitioner(calibration=samples)
    lowered = to_edge_transform_and_lower(program, partitioner=[partitioner])
    arguments.output.write_bytes(lowered.to_executorch().buffer)


if __name__ == "__main__":
    main()
