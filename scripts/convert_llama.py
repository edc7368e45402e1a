"""Downloads a Llama-style model from huggingface.co and writes it as a float16 GGUF file.

llama.cpp's own converter needs torch. This one needs numpy and llama.cpp's gguf package, and covers
what the tests use: one safetensors file of bfloat16, and SmolLM's byte-pair tokenizer.
"""

import argparse
import json
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import numpy.typing as npt
import safetensors
from huggingface_hub import hf_hub_download

FILES = ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"]


def add_architecture(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_vocab_size(config["vocab_size"])
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_F16)


def add_tokenizer(writer: gguf.GGUFWriter, folder: Path) -> None:
    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    ids: dict[str, int] = tokenizer["model"]["vocab"]
    tokens = sorted(ids, key=ids.__getitem__)
    special = {token["content"] for token in tokenizer["added_tokens"] if token["special"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens]
    )
    writer.add_add_bos_token(False)
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer, quiet=True)


def widen(tensor: dict[str, Any]) -> npt.NDArray[np.float32]:
    if tensor["dtype"] != "BF16":
        raise SystemExit(f"error: the weights are {tensor['dtype']}; only BF16 is converted")
    bits = np.frombuffer(tensor["data"], np.uint16).astype(np.uint32) << 16
    return bits.view(np.float32).reshape(tensor["shape"])


def add_tensors(writer: gguf.GGUFWriter, folder: Path, config: dict[str, Any]) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    head_size = config["hidden_size"] // config["num_attention_heads"]
    contents = (folder / "model.safetensors").read_bytes()
    tensors = dict(safetensors.deserialize(contents))  # type: ignore[no-untyped-call]
    for name in sorted(tensors):
        data = widen(tensors[name])
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            # The original rotates the two halves of a head, and llama.cpp rotates neighbours.
            data = (
                data.reshape(-1, 2, head_size // 2, data.shape[1])
                .swapaxes(1, 2)
                .reshape(data.shape)
            )
        stored = data.astype(np.float16) if data.ndim > 1 else data
        writer.add_tensor(names.get_name(name, try_suffixes=(".weight",)), stored)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository")
    parser.add_argument("output", type=Path)
    arguments = parser.parse_args()

    paths = [Path(hf_hub_download(arguments.repository, name)) for name in FILES]
    folder = paths[0].parent
    config = json.loads((folder / "config.json").read_bytes())
    writer = gguf.GGUFWriter(arguments.output, "llama")
    writer.add_name(arguments.repository)
    add_architecture(writer, config)
    add_tokenizer(writer, folder)
    add_tensors(writer, folder, config)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    main()
