"""A Llama with random weights in the form that litert-torch gives: signatures for prefill and
decode over the same quantised weights, with the KV cache among their inputs and outputs."""

import functools
import json
import string
import zlib
from pathlib import Path

import numpy as np
from ai_edge_litert import schema_py_generated as s
from litert_lm_builder import litertlm_builder as lm

from tflite_writer import Graph, Model, coding

LAYERS, WIDTH, HIDDEN, HEADS, KV_HEADS, HEAD = 2, 256, 512, 4, 2, 64
CONTEXT, CHUNK = 128, 16
TOKENS = ["<s>", "</s>", *string.ascii_letters, *string.digits, *" .,'?!"]
CACHES = {
    f"kv_cache_{kind}_{layer}": shape
    for layer in range(LAYERS)
    for kind, shape in {
        "k": [1, KV_HEADS, CONTEXT, HEAD],
        "v": [1, KV_HEADS, HEAD, CONTEXT],
    }.items()
}


def random_for(name):
    return np.random.default_rng(zlib.crc32(name.encode()))


class Signature(Graph):
    def __init__(self, model, name, tokens, bits):
        super().__init__(model, name)
        self.name, self.tokens, self.bits = name, tokens, bits
        ids = self.input("tokens", "int32", [1, tokens])
        self.positions = self.input("input_pos", "int32", [tokens])
        self.mask = self.input("mask", "float32", [1, 1, tokens, CONTEXT])
        self.caches = {key: self.input(key, "float32", shape) for key, shape in CACHES.items()}
        table = self.weights("embedding", len(TOKENS), WIDTH, 8)
        x = self.op("EMBEDDING_LOOKUP", self.reshaped(ids, tokens), table, type="float32")
        x = self.op("MUL", self.reshaped(x, 1, tokens, WIDTH), WIDTH**0.5)
        for layer in range(LAYERS):
            q = self.fill_cache(x, layer)
            if name == "prefill" and layer == LAYERS - 1:
                return  # It gives no logits.
            x = self.op("ADD", x, self.attend(q, layer))
            x = self.op("ADD", x, self.feed_forward(x, layer))
        x = self.dense("head", self.norm("last_norm", x), len(TOKENS), WIDTH)
        self.output("logits", self.op("MUL", x, 2.0))  # As sure of itself as a small trained one.

    def reshaped(self, x, *shape):
        return self.op("RESHAPE", x, shape)

    def weights(self, name, rows, columns, bits):
        """With 8 bits they have a scale for each row, and with 4, one for each 32 weights."""
        floats = random_for(name).standard_normal((rows, columns), np.float32) / columns**0.5
        blocks = floats.reshape(rows, -1, columns if bits == 8 else 32)
        scales = np.abs(blocks).max(axis=2) / (2 ** (bits - 1) - 1)
        codes = np.int8(np.round(blocks / scales[..., None])).reshape(rows, columns)
        if bits == 8:
            return self.constant(codes, coding(scales.ravel()))
        return self.blocks(codes, np.float16(scales), int4=True)

    def dense(self, name, x, rows, columns):
        w = self.weights(name, rows, columns, self.bits)
        options = s.FullyConnectedOptionsT(keepNumDims=True, asymmetricQuantizeInputs=True)
        return self.op("FULLY_CONNECTED", x, w, None, options=options, name=f"{self.name}/{name}")

    def norm(self, name, x):
        body, shape = Graph(self.model, ""), [1, self.tokens, WIDTH]
        given = body.input("", "float32", shape)
        mean = body.op("MEAN", body.op("SQUARE", given), [2], options=s.ReducerOptionsT(True))
        y = body.op("MUL", given, body.op("RSQRT", body.op("ADD", mean, 1e-5)))
        body.output("", body.op("MUL", y, body.input("", "float32", [WIDTH]), shape=shape))
        gains = np.float32(random_for(name).uniform(0.5, 1.5, WIDTH))
        return self.composite("odml.rms_norm", body, x, gains)

    @functools.cached_property
    def rotation(self):
        steps = self.op("CAST", self.reshaped(self.positions, 1, 1, -1, 1), type="float32")
        angles = self.op("MUL", steps, np.float32(1e4 ** -np.linspace(0, 1, HEAD // 2, False)))
        return self.op("COS", angles), self.op("SIN", angles)

    def rotated(self, x):
        (cos, sin), half = self.rotation, HEAD // 2
        a, b = (self.op("SLICE", x, [0, 0, 0, first], [-1, -1, -1, half]) for first in (0, half))
        low = self.op("SUB", self.op("MUL", a, cos), self.op("MUL", b, sin))
        high = self.op("ADD", self.op("MUL", b, cos), self.op("MUL", a, sin))
        return self.op("CONCATENATION", low, high, options=s.ConcatenationOptionsT(3))

    def heads(self, name, x, count, order=(0, 2, 1, 3)):
        y = self.reshaped(self.dense(name, x, count * HEAD, WIDTH), 1, -1, count, HEAD)
        return self.op("TRANSPOSE", y, order)

    def store(self, key, rows, axis):
        first = self.op("SLICE", self.positions, [0], [1])
        starts = self.op("MUL", first, np.int32(np.arange(4) == axis))
        self.caches[key] = self.op("DYNAMIC_UPDATE_SLICE", self.caches[key], rows, starts)
        self.output(key, self.caches[key])

    def fill_cache(self, x, layer):
        """Gives the normed input, from which queries are made."""
        x = self.norm(f"attention_norm_{layer}", x)
        self.store(f"kv_cache_k_{layer}", self.rotated(self.heads(f"k_{layer}", x, KV_HEADS)), 2)
        self.store(f"kv_cache_v_{layer}", self.heads(f"v_{layer}", x, KV_HEADS, (0, 2, 3, 1)), 3)
        return x

    def product(self, name, x, key):
        """The heads that share keys and values are rows of one matrix."""
        x = self.reshaped(x, 1, KV_HEADS, HEADS // KV_HEADS * self.tokens, -1)
        options = s.BatchMatMulOptionsT(adjY=True)
        y = self.op(
            "BATCH_MATMUL", x, self.caches[key], options=options, name=f"{self.name}/{name}"
        )
        return self.reshaped(y, 1, HEADS, self.tokens, -1)

    def attend(self, x, layer):
        q = self.op("MUL", self.rotated(self.heads(f"q_{layer}", x, HEADS)), HEAD**-0.5)
        scores = self.op(
            "ADD", self.product(f"scores_{layer}", q, f"kv_cache_k_{layer}"), self.mask
        )
        shares = self.op("SOFTMAX", scores, options=s.SoftmaxOptionsT(1))
        y = self.product(f"mix_{layer}", shares, f"kv_cache_v_{layer}")
        y = self.reshaped(self.op("TRANSPOSE", y, [0, 2, 1, 3]), 1, self.tokens, -1)
        return self.dense(f"output_{layer}", y, WIDTH, HEADS * HEAD)

    def feed_forward(self, x, layer):
        x = self.norm(f"feed_forward_norm_{layer}", x)
        gate, up = (self.dense(f"{name}_{layer}", x, HIDDEN, WIDTH) for name in ("gate", "up"))
        y = self.op("MUL", self.op("MUL", gate, self.op("LOGISTIC", gate)), up)
        return self.dense(f"down_{layer}", y, WIDTH, HIDDEN)


@functools.cache
def decoder(bits):
    model = Model()
    Signature(model, "prefill", CHUNK, bits)
    Signature(model, "decode", 1, bits)
    return model.finish()


def logits(runner, ids, prompt):
    """Those after each token past the prompt, which is whole chunks."""
    caches, rows = {key: np.zeros(shape, np.float32) for key, shape in CACHES.items()}, []
    for first in [*range(0, prompt, CHUNK), *range(prompt, len(ids))]:
        key, count = ("prefill", CHUNK) if first < prompt else ("decode", 1)
        positions = np.arange(first, first + count, dtype=np.int32)
        mask = np.where(np.arange(CONTEXT) <= positions[:, None], 0, -np.inf).astype(np.float32)
        feeds = {"tokens": np.int32(ids)[positions], "input_pos": positions, "mask": mask}
        caches = runner(feeds | caches, key)
        rows += [caches.pop("logits").ravel()] if key == "decode" else []
    return np.array(rows)


def pack(tflite, path):
    """Writes a .litertlm file, whose tokens are single characters."""
    vocabulary = {token: index for index, token in enumerate(TOKENS)}
    tokenizer = {
        "model": {"type": "BPE", "vocab": vocabulary, "merges": []},
        "decoder": {"type": "Fuse"},
    }
    Path("tokenizer.json").write_text(json.dumps(tokenizer))
    Path("metadata.pbtext").write_text(
        "start_token { token_ids { ids: 0 } } stop_tokens { token_ids { ids: 1 } } "
        f"max_num_tokens: {CONTEXT} llm_model_type {{ generic_model {{}} }}"
    )
    builder = lm.LitertLmFileBuilder()
    builder.add_llm_metadata("metadata.pbtext")
    builder.add_hf_tokenizer("tokenizer.json")
    builder.add_tflite_model(str(tflite), lm.TfLiteModelType.PREFILL_DECODE)
    with open(path, "wb") as stream:
        builder.build(stream)
