"""Downloads a Whisper model from huggingface.co and writes it in whisper.cpp's format, as float16.

whisper.cpp's own converter needs torch, transformers and a checkout of OpenAI's repository.
"""

import argparse
import json
import struct
from pathlib import Path
from typing import Any, BinaryIO

import gguf
import numpy as np
import numpy.typing as npt
import safetensors.numpy
from huggingface_hub import hf_hub_download

MAGIC = 0x67676D6C
HEADER = [
    "vocab_size",
    *["max_source_positions", "d_model", "encoder_attention_heads", "encoder_layers"],
    *["max_target_positions", "d_model", "decoder_attention_heads", "decoder_layers"],
    "num_mel_bins",
]
# From the names of transformers to OpenAI's. They are applied in this order.
RENAMINGS = {
    "model.": "",
    "layers.": "blocks.",
    "self_attn": "attn",
    "encoder_attn": "cross_attn",
    "final_layer_norm": "mlp_ln",
    "_layer_norm": "_ln",
    "encoder.layer_norm": "encoder.ln_post",
    "decoder.layer_norm": "decoder.ln",
    "q_proj": "query",
    "k_proj": "key",
    "v_proj": "value",
    "out_proj": "out",
    "fc1": "mlp.0",
    "fc2": "mlp.2",
    "embed_positions.weight": "positional_embedding",
    "embed_tokens": "token_embedding",
}


def write_integers(file: BinaryIO, *values: int) -> None:
    file.write(struct.pack(f"<{len(values)}i", *values))


def write_vocabulary(file: BinaryIO, ids: dict[str, int]) -> None:
    byte_of = {letter: byte for byte, letter in gguf.vocab.bytes_to_unicode().items()}
    write_integers(file, len(ids))
    for token in sorted(ids, key=ids.__getitem__):
        write_integers(file, len(token))
        file.write(bytes(byte_of[letter] for letter in token))


def write_tensor(file: BinaryIO, name: str, data: npt.NDArray[Any]) -> None:
    for old, new in RENAMINGS.items():
        name = name.replace(old, new)
    is_half = data.ndim > 1 and not name.endswith("positional_embedding")
    if name.startswith("encoder.conv") and name.endswith(".bias"):
        data = data.reshape(-1, 1)
    write_integers(file, data.ndim, len(name), is_half, *reversed(data.shape))
    file.write(name.encode())
    file.write(data.astype("<f2" if is_half else "<f4").tobytes())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository")
    parser.add_argument("output", type=Path)
    arguments = parser.parse_args()

    config, preprocessor, vocabulary = (
        json.loads(Path(hf_hub_download(arguments.repository, name)).read_bytes())
        for name in ("config.json", "preprocessor_config.json", "vocab.json")
    )
    tensors = safetensors.numpy.load_file(
        hf_hub_download(arguments.repository, "model.safetensors")
    )
    filters = np.array(preprocessor["mel_filters"], "<f4")
    with arguments.output.open("wb") as file:
        write_integers(file, MAGIC, *(config[key] for key in HEADER), gguf.LlamaFileType.MOSTLY_F16)
        write_integers(file, *filters.shape)
        file.write(filters.tobytes())
        write_vocabulary(file, vocabulary)
        for name in sorted(tensors):
            write_tensor(file, name, tensors[name])


if __name__ == "__main__":
    main()
