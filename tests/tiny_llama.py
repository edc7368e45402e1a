"""A Llama with random weights that is small enough for QNN's simulator. Its tokens are bytes."""

import sys

import numpy as np

from programs import BUILD

sys.path.append(str(BUILD / "sources/llama.cpp/gguf-py"))
import gguf

LAYERS, WIDTH, HIDDEN, HEADS, KV_HEADS = 2, 128, 256, 4, 2
HEAD = WIDTH // HEADS
TOKENS = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256))]
Q4_0, Q8_0 = gguf.GGMLQuantizationType.Q4_0, gguf.GGMLQuantizationType.Q8_0
MATRICES = {
    "attn_q": (WIDTH, WIDTH),
    "attn_k": (KV_HEADS * HEAD, WIDTH),
    "attn_v": (KV_HEADS * HEAD, WIDTH),
    "attn_output": (WIDTH, WIDTH),
    "ffn_gate": (HIDDEN, WIDTH),
    "ffn_up": (HIDDEN, WIDTH),
    "ffn_down": (WIDTH, HIDDEN),
}


def _describe(writer):
    writer.add_block_count(LAYERS)
    writer.add_context_length(1 << 17)
    writer.add_embedding_length(WIDTH)
    writer.add_feed_forward_length(HIDDEN)
    writer.add_head_count(HEADS)
    writer.add_head_count_kv(KV_HEADS)
    writer.add_rope_dimension_count(HEAD)
    writer.add_layer_norm_rms_eps(1e-5)
    add_tokenizer(writer)


def add_tokenizer(writer):
    writer.add_tokenizer_model("llama")
    writer.add_token_list(TOKENS)
    kinds = gguf.TokenType
    writer.add_token_types([kinds.UNKNOWN, kinds.CONTROL, kinds.CONTROL] + [kinds.BYTE] * 256)


def finish(writer):
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def write(path, frequency_factors=False):
    """Queries and keys are large enough for positions to matter, and logits for KL to show it."""
    random = np.random.default_rng(1)
    writer = gguf.GGUFWriter(path, "llama")
    _describe(writer)

    def matrix(name, shape, kind, gain):
        numbers = random.normal(0, gain / np.sqrt(shape[1]), shape).astype(np.float32)
        writer.add_tensor(f"{name}.weight", gguf.quantize(numbers, kind), raw_dtype=kind)

    def vector(name, size, low, high):
        writer.add_tensor(f"{name}.weight", random.uniform(low, high, size).astype(np.float32))

    matrix("token_embd", (len(TOKENS), WIDTH), Q8_0, np.sqrt(WIDTH))
    matrix("output", (len(TOKENS), WIDTH), Q8_0, 2)
    vector("output_norm", WIDTH, 0.5, 1.5)
    for layer in range(LAYERS):
        vector(f"blk.{layer}.attn_norm", WIDTH, 0.5, 1.5)
        vector(f"blk.{layer}.ffn_norm", WIDTH, 0.5, 1.5)
        for name, shape in MATRICES.items():
            matrix(f"blk.{layer}.{name}", shape, Q4_0, 1.4 if name in ("attn_q", "attn_k") else 1)
    if frequency_factors:  # As Llama 3 has.
        vector("rope_freqs", HEAD // 2, 1, 8)
    finish(writer)
    return path
