"""Models of llama.cpp's architectures, with two layers of random weights and bytes for tokens."""

import ctypes
import itertools
from dataclasses import dataclass, field

import numpy as np

from programs import HOSTS
from tiny_llama import TOKENS, add_tokenizer, finish, gguf

LAYERS, WIDTH, HIDDEN, EXPERTS = 2, 256, 256, 8  # Rows of the K types are multiples of 256.
STATE, KEY_GROUPS, VALUE_GROUPS = 64, 2, 4  # Of Qwen 3.5's linear attention.


@dataclass
class Architecture:
    name: str  # llama.cpp's.
    types: str  # Its matrices take these in turn.
    traits: str = ""
    heads: int = 4
    kv_heads: int = 2
    head: int = 64
    settings: dict = field(default_factory=dict)

    def has(self, trait):
        return trait in self.traits.split()


# Windows are shorter than the tests' texts, and caps are low enough to bite.
WINDOW = {"attention.sliding_window": 8}
CAPS = {"attn_logit_softcapping": 2.0, "final_logit_softcapping": 3.0}
YARN = {
    "rope.scaling.type": "yarn",
    "rope.scaling.factor": 32.0,
    "rope.scaling.original_context_length": 4096,
}
LONG_ROPE = {"rope.scaling.original_context_length": 4096, "rope.scaling.attn_factor": 1.19}
HYBRID = {
    "rope.dimension_count": 64,
    "rope.dimension_sections": [11, 11, 10, 0],
    "full_attention_interval": 2,
    "ssm.conv_kernel": 4,
    "ssm.inner_size": STATE * VALUE_GROUPS,
    "ssm.state_size": STATE,
    "ssm.time_step_rank": VALUE_GROUPS,
    "ssm.group_count": KEY_GROUPS,
}
QWEN35 = {"heads": 2, "kv_heads": 1, "head": 256, "settings": HYBRID}
ARCHITECTURES = {
    "llama": Architecture("llama", "Q4_K Q6_K", "frequencies"),
    "mixtral": Architecture("llama", "Q4_0 Q4_1 Q8_0 Q5_K", "experts"),
    "qwen3": Architecture("qwen3", "Q5_K Q3_K", "head_norms", head=128),
    "qwen3moe": Architecture("qwen3moe", "Q4_K Q2_K IQ4_XS Q6_K", "head_norms experts", head=128),
    "qwen35": Architecture("qwen35", "Q8_0 IQ4_XS Q4_K", "head_norms hybrid", **QWEN35),
    "qwen35moe": Architecture(
        "qwen35moe", "Q5_0 IQ4_NL Q3_K", "head_norms hybrid experts shared_expert", **QWEN35
    ),
    "gemma2": Architecture("gemma2", "Q5_0 Q5_1", "sandwich", 2, 1, 256, WINDOW | CAPS),
    "gemma3": Architecture(
        "gemma3",
        "BF16 Q4_0 IQ4_NL",
        "sandwich head_norms",
        *(2, 1, 256),
        WINDOW | {"attention.sliding_window_pattern": 2},
    ),
    "phi2": Architecture(
        "phi2",
        "F16 Q4_1 F32",
        "biases norm_biases parallel",
        4,
        4,
        64,
        {"rope.dimension_count": 32},
    ),
    "phi3": Architecture(
        "phi3",
        "Q2_K Q6_K Q8_0",
        "fused long_rope",
        settings=LONG_ROPE | {"rope.dimension_count": 48},
    ),
    "phimoe": Architecture(
        "phimoe", "F16 BF16 Q5_1 F32", "biases norm_biases long_rope experts", settings=LONG_ROPE
    ),
    "gpt-oss": Architecture(
        "gpt-oss", "MXFP4", "biases sinks experts expert_biases", 8, 1, 64, WINDOW | YARN
    ),
}


def quantize(numbers, kind):
    """By ggml itself, as the gguf package cannot make the K and IQ types."""
    numbers = np.ascontiguousarray(numbers, np.float32)
    blocks = np.empty(gguf.quant_shape_to_byte_shape(numbers.shape, kind), np.uint8)
    function = ctypes.CDLL(HOSTS / "libggml-base.so").ggml_quantize_chunk
    pointer, integer = ctypes.c_void_p, ctypes.c_int64
    function.argtypes = [ctypes.c_int, pointer, pointer, integer, integer, integer, pointer]
    width = numbers.shape[-1]
    function(kind, numbers.ctypes.data, blocks.ctypes.data, 0, numbers.size // width, width, None)
    return blocks


class _Builder:
    """Rounding must not change which experts are chosen, or no two backends would agree. So the
    first EXPERTS channels carry well-spaced ranks from the embedding, which no layer adds to or
    rescales, and they are all that a router reads."""

    def __init__(self, path, architecture):
        self.a = architecture
        self.writer = gguf.GGUFWriter(path, architecture.name)
        self.random = np.random.default_rng(1)
        self.types = itertools.cycle(architecture.types.split())

    def add(self, name, numbers, kind="F32"):
        kind = gguf.GGMLQuantizationType[kind]
        self.writer.add_tensor(name, quantize(numbers, kind), raw_dtype=kind)

    def linear(self, name, shape, gain=1, bias=False, residual=False):
        weights = self.random.normal(0, gain / np.sqrt(shape[-1]), shape)
        biases = self.random.normal(0, 0.3, shape[:-1])
        if residual:
            weights[..., :EXPERTS, :] = biases[..., :EXPERTS] = 0
        self.add(f"{name}.weight", weights, next(self.types))
        if bias:
            self.add(f"{name}.bias", biases)

    def norm(self, name, size=WIDTH):
        weights, biases = self.random.uniform(0.5, 1.5, size), self.random.normal(0, 0.2, size)
        weights[:EXPERTS], biases[:EXPERTS] = 1, 0
        self.add(f"{name}.weight", weights)
        if self.a.has("norm_biases"):
            self.add(f"{name}.bias", biases)

    def describe(self):
        a = self.a
        settings = {
            "block_count": LAYERS,
            "context_length": 1 << 17,
            "embedding_length": WIDTH,
            "feed_forward_length": HIDDEN,
            "attention.head_count": a.heads,
            "attention.head_count_kv": a.kv_heads,
            "attention.key_length": a.head,
            "attention.value_length": a.head,
            "attention.layer_norm_epsilon": 1e-5,
            "attention.layer_norm_rms_epsilon": 1e-5,
        }
        if a.has("experts"):
            settings["expert_count"], settings["expert_used_count"] = EXPERTS, 2
            settings["expert_feed_forward_length"] = HIDDEN
        w = self.writer
        adders = {int: w.add_uint32, float: w.add_float32, str: w.add_string, list: w.add_array}
        for key, value in (settings | a.settings).items():
            adders[type(value)](f"{a.name}.{key}", value)
        add_tokenizer(w)

    def ends(self):
        table = self.random.normal(0, 1, (len(TOKENS), WIDTH))
        table[:, :EXPERTS] = [self.random.permutation(np.linspace(-2, 2, EXPERTS)) for _ in TOKENS]
        if self.a.has("sandwich"):  # Gemma scales the embedding up, and has it for the output too.
            self.add("token_embd.weight", table / np.sqrt(WIDTH), "Q8_0")
        else:
            self.add("token_embd.weight", table, "Q8_0")
            self.linear("output", table.shape, 2, bias=self.a.has("norm_biases"))
        self.norm("output_norm")
        pairs = self.a.settings.get("rope.dimension_count", self.a.head) // 2
        if self.a.has("frequencies"):
            self.add("rope_freqs.weight", self.random.uniform(1, 8, pairs))
        if self.a.has("long_rope"):
            self.add("rope_factors_long.weight", self.random.uniform(1, 40, pairs))
            self.add("rope_factors_short.weight", self.random.uniform(1, 2, pairs))

    def attention(self, block):
        a, bias = self.a, self.a.has("biases")
        queries, keys = a.heads * a.head, a.kv_heads * a.head
        if a.has("fused") or a.has("parallel"):
            self.linear(f"{block}.attn_qkv", (queries + 2 * keys, WIDTH), 1.2, bias)
        else:
            gates = queries if a.has("hybrid") else 0
            self.linear(f"{block}.attn_q", (queries + gates, WIDTH), 1.2, bias)
            self.linear(f"{block}.attn_k", (keys, WIDTH), 1.2, bias)
            self.linear(f"{block}.attn_v", (keys, WIDTH), 1, bias)
        self.linear(f"{block}.attn_output", (WIDTH, queries), 1, bias, residual=True)
        if a.has("head_norms"):
            self.norm(f"{block}.attn_q_norm", a.head)
            self.norm(f"{block}.attn_k_norm", a.head)
        if a.has("sinks"):
            self.add(f"{block}.attn_sinks.weight", self.random.uniform(1, 5, a.heads))

    def linear_attention(self, block):
        values = STATE * VALUE_GROUPS
        channels = 2 * STATE * KEY_GROUPS + values
        self.linear(f"{block}.attn_qkv", (channels, WIDTH))
        self.linear(f"{block}.attn_gate", (values, WIDTH))
        self.linear(f"{block}.ssm_alpha", (VALUE_GROUPS, WIDTH))
        self.linear(f"{block}.ssm_beta", (VALUE_GROUPS, WIDTH))
        self.linear(f"{block}.ssm_out", (WIDTH, values), residual=True)
        self.add(f"{block}.ssm_conv1d.weight", self.random.normal(0, 0.5, (channels, 4)))
        self.add(f"{block}.ssm_dt.bias", self.random.normal(0, 0.5, VALUE_GROUPS))
        self.add(f"{block}.ssm_a", -self.random.uniform(0.02, 0.3, VALUE_GROUPS))
        self.norm(f"{block}.ssm_norm", STATE)

    def feed_forward(self, block, suffix="", experts=()):
        a = self.a
        bias = a.has("parallel") or a.has("expert_biases")
        if not a.has("fused") and not a.has("parallel"):
            self.linear(f"{block}.ffn_gate{suffix}", (*experts, HIDDEN, WIDTH), 1, bias)
        rows = 2 * HIDDEN if a.has("fused") else HIDDEN
        self.linear(f"{block}.ffn_up{suffix}", (*experts, rows, WIDTH), 1, bias)
        self.linear(f"{block}.ffn_down{suffix}", (*experts, WIDTH, HIDDEN), 1, bias, residual=True)

    def experts(self, block):
        router = self.random.permutation(np.eye(EXPERTS, WIDTH))
        self.add(f"{block}.ffn_gate_inp.weight", router)
        if self.a.has("expert_biases"):
            self.add(f"{block}.ffn_gate_inp.bias", self.random.uniform(0, 0.1, EXPERTS))
        self.feed_forward(block, "_exps", (EXPERTS,))
        if self.a.has("shared_expert"):
            self.add(f"{block}.ffn_gate_inp_shexp.weight", self.random.normal(0, 0.06, WIDTH))
            self.feed_forward(block, "_shexp")

    def layer(self, number):
        a, block = self.a, f"blk.{number}"
        norms = ["attn_norm", "ffn_norm"]
        if a.has("sandwich"):
            norms += ["post_attention_norm", "post_ffw_norm"]
        elif a.has("hybrid") or a.has("sinks"):
            norms[1] = "post_attention_norm"
        elif a.has("parallel"):
            norms.pop()
        for name in norms:
            self.norm(f"{block}.{name}")
        (self.linear_attention if a.has("hybrid") and number == 0 else self.attention)(block)
        (self.experts if a.has("experts") else self.feed_forward)(block)


def write(name):
    builder = _Builder(f"{name}.gguf", ARCHITECTURES[name])
    builder.describe()
    builder.ends()
    for number in range(LAYERS):
        builder.layer(number)
    finish(builder.writer)
    return f"{name}.gguf"


def write_adapter(model, rank=8):
    """A LoRA adapter for all of a model's matrices, its embedding included."""
    reader = gguf.GGUFReader(model)
    writer = gguf.GGUFWriter("adapter.gguf", reader.fields["general.architecture"].contents())
    writer.add_type("adapter")
    writer.add_string("adapter.type", "lora")
    writer.add_float32("adapter.lora.alpha", rank / 2)
    random = np.random.default_rng(2)
    for tensor in reader.tensors:
        if len(tensor.shape) == 2:
            inputs, outputs = map(int, tensor.shape)
            a = random.normal(0, 1 / np.sqrt(inputs), (rank, inputs))
            b = random.normal(0, 1 / np.sqrt(rank), (outputs, rank))
            if tensor.name == "token_embd.weight":  # Looked up, so stored the other way round.
                a, b = random.normal(0, 1, (outputs, rank)), a.T
            writer.add_tensor(f"{tensor.name}.lora_a", np.ascontiguousarray(a, np.float16))
            writer.add_tensor(f"{tensor.name}.lora_b", np.ascontiguousarray(b, np.float16))
    finish(writer)
    return "adapter.gguf"
