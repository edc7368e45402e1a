"""The file format: what it promises, and what a reader must refuse."""

import os
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

import bundle_version_1
from bundle_format import (
    OPS,
    REDUCTIONS,
    REQUIRED,
    TYPES,
    GraphWriter,
    context,
    dims,
    header,
    join,
    pack,
    split,
    text,
    window,
)
from bundles import Bundle, Refused
from programs import BUILD, ROOT, run

FIXTURE = ROOT / "tests/fixtures/version_1.hxl"
X = np.zeros((2, 4), np.float32)


@pytest.mark.parametrize(("route", "tolerance"), [("reference", 1e-5), ("hvx", 2e-3)])
def test_a_file_of_version_1_gives_known_results(route, tolerance):
    data, expected = bundle_version_1.make()
    assert data == FIXTURE.read_bytes()
    bundle = Bundle.load(FIXTURE)
    outputs, report = bundle.run(bundle_version_1.FEEDS, route=route)
    assert bundle.names("output") == list(expected)
    assert {node["op"] for node in report["nodes"]} >= set(list(OPS)[3:])
    for got, (name, want) in zip(outputs, expected.items(), strict=True):
        assert (got.dtype, got.shape) == (want.dtype, want.shape), name
        step = tolerance * np.abs(want).max() if want.dtype.kind == "f" else 0
        np.testing.assert_allclose(got, want, rtol=0, atol=step, err_msg=name)


def test_the_library_writes_what_the_format_says():
    pool, graph, _, chip, _ = split(FIXTURE.read_bytes())
    assert Bundle.load(FIXTURE).encode() == join([pool, graph, chip])


def small():
    g = GraphWriter()
    g.output("y", X, g.add("binary", [g.input("x", X), g.constant(X + 1)], pack("B", 1)))
    return g


def refusal(data):
    with pytest.raises(Refused) as error:
        Bundle.decode(data)
    return str(error.value)


def test_every_truncation_and_every_changed_bit_is_refused():
    data = small().file(context("SM8550", 73, 8, (2, 51, 0), [(1, b"compiled")]))
    Bundle.decode(data)
    assert "is empty" in refusal(b"")
    assert "damaged" in refusal(data + b"\n")
    for length in range(1, len(data)):
        assert "is truncated" in refusal(data[:length])
    for bit in range(8 * len(data)):
        changed = bytearray(data)
        changed[bit // 8] ^= 1 << bit % 8
        assert ("not a bundle" if 1 <= bit // 8 <= 3 else "is damaged") in refusal(changed)
    assert "copied as text" in refusal(data.replace(b"\r\n", b"\n"))


def test_paths_that_are_no_bundles():
    os.mkfifo("pipe")
    with open("huge.hxl", "wb") as file:
        file.write(header(1, 2, 65 << 30, 0))
        file.truncate(65 << 30)
    for path, words in {
        "missing.hxl": "missing.hxl: cannot read the bundle: No such file",
        ".": "this is a folder",
        "pipe": "this is a pipe",
        __file__: "this is not a bundle",
        "huge.hxl": "the limit is 64 GiB",
    }.items():
        with pytest.raises(Refused, match=words):
            Bundle.load(path)
    Path("huge.hxl").unlink()
    with pytest.raises(Refused, match="cannot write the bundle missing/a.hxl: No such file"):
        Bundle.decode(small().file()).save("missing/a.hxl")


def test_a_file_behind_a_link_is_replaced_and_not_overwritten():
    Path("old.hxl").write_bytes(b"earlier")
    Path("link.hxl").symlink_to("old.hxl")
    with open("old.hxl", "rb") as reader:
        Bundle.load(FIXTURE).save("link.hxl")
        assert reader.read() == b"earlier"
    assert Path("link.hxl").is_symlink()
    assert Path("old.hxl").read_bytes() == Bundle.load(FIXTURE).encode()


def with_node(op, operands, fields=b"", like=X):
    """An operand is None for the input, a node's number, or the data of a constant."""
    g = GraphWriter()
    x = g.input("x", like)
    nodes = [x if v is None else v if isinstance(v, int) else g.constant(v) for v in operands]
    g.output("y", X, g.add(op, nodes, fields))
    return g.file()


def test_newer_files_are_named_as_such():
    sections = split(small().file())
    assert "newer format 2, and hexlift" in refusal(join(sections, version=2))
    for data, words in (
        (join([*sections, [b"NEXT", REQUIRED, b""]]), "it is required, and is unknown"),
        (with_node(200, [None]), "unknown op 200"),
        (with_node("unary", [None], pack("B", 22)), "unknown unary kind 22"),
        (with_node("cast", [None], pack("B", 99)), "unknown type 99"),
    ):
        assert re.search(f"is newer than hexlift .*{words}; upgrade", refusal(data))


def test_a_context_with_unknown_needs_is_passed_over():
    chips = [context("SM8550", 73, 8, (2, 51, 0), [(1, b"x")], flags) for flags in (2, 1)]
    bundle = Bundle.decode(small().file(*chips))
    assert [chip.needs_fp16 for chip in bundle.listed("context")] == [True]


TAPS, SHARES = np.array([[0], [1], [2], [3]], np.int32), np.ones((4, 1), np.float32)
IMAGE = np.zeros((1, 4, 4, 2), np.float32)
WRONG_NODES = {
    "no node 0 before it": ("unary", [1], pack("B", 1)),
    "no tensor 0": ("constant", [], pack("V", 0)),
    "no input 1": ("load", [], pack("V", 1)),
    "cannot have 3 operands": ("matmul", [None, None, None]),
    "cannot have 0 operands": ("unary", [], pack("B", 1)),
    "unknown unary kind 0": ("unary", [None], pack("B", 0)),
    "has no axis 2": ("concat", [None, None], pack("B", 2)),
    "must lie within": ("view", [None], dims((2, 4)) + pack("VVV", 4, 1, 1)),
    "a rank of 9": ("view", [None], dims((1,) * 9) + bytes(10)),
    "from 1 to 2^48 elements": ("view", [None], dims((0,)) + bytes(2)),
    "limit of 2^31 - 1 elements": ("view", [None], dims((1 << 16, 1 << 15)) + bytes(3)),
    "the scale 0": ("quantize", [None], pack("Bfi", TYPES["uint8"], 0, 0)),
    "the scale nan": ("quantize", [None], pack("Bfi", TYPES["uint8"], np.nan, 0)),
    "the zero 256": ("quantize", [None], pack("Bfi", TYPES["uint8"], 1, 256)),
    "must be cast to f32": ("quantize", [X.astype("f2")], pack("Bfi", TYPES["uint8"], 1, 0)),
    "a bound is NaN": ("clamp", [None], pack("ff", np.nan, 1)),
    "epsilon is -1": ("rms_norm", [None], pack("f", -1)),
    "from 1 element to a whole row": ("top_k", [None], pack("BV", REDUCTIONS["least"], 5)),
    "stride 0": ("pool", [IMAGE], pack("B", REDUCTIONS["sum"]) + window(2, 0)),
    "divided by the groups": ("conv", [IMAGE, IMAGE], window(4) + pack("V", 0)),
    "the index 4 is out of range": ("resample", [None, TAPS + 1, SHARES], pack("B", 1)),
    "the index -1 is out of range": ("gather", [None, TAPS[:, 0] - 1], pack("B", 1)),
    "both [count, taps]": ("resample", [None, TAPS, SHARES[:1]], pack("B", 1)),
    "takes constant i32": ("resample", [None, TAPS.astype("i8"), SHARES], pack("B", 1)),
    "is not finite": ("resample", [None, TAPS, SHARES * np.inf], pack("B", 1)),
    "the dims must be equal": ("reduce", [None], pack("BB", 1, 0)),
}


@pytest.mark.parametrize("words", WRONG_NODES)
def test_wrong_nodes(words):
    message = refusal(with_node(*WRONG_NODES[words]))
    assert "is not valid: section 2" in message and words in message


def test_wrong_ports():
    twice, never, same = small(), small(), small()
    twice.add("store", [0], pack("V", 0))
    never.outputs.append(never.port("z", X))
    same.input("x", X)
    assert "'y' is stored twice" in refusal(twice.file())
    assert "nothing stores the output 'z'" in refusal(never.file())
    assert "have the name 'x'" in refusal(same.file())
    assert "needs an output" in refusal(GraphWriter().file())


def test_wrong_origins():
    for record, words in (
        (pack("VBB", 2, 0, 0) + text(""), "refers to one before the first"),
        (pack("VBB", 1, 7, 0) + text(""), "takes more from others than they have"),
        (pack("VBB", 1, 0, 7) + text(""), "takes more from others than they have"),
        (pack("VBB", 1, 1, 0) + text("n" * 1024), "past the limit of 1024 bytes"),
    ):
        g = small()
        g.origins.append(record)
        assert words in refusal(g.file())


def test_wrong_sections():
    pool, graph = split(small().file())
    chip = context("SM8550", 73, 8, (2, 51, 0), [(1, b"x")])
    graphs = [GraphWriter(str(i)) for i in range(257)]
    for g in graphs:
        g.output("y", X, g.input("x", X))
    many = pack("V", 2**32 - 1)
    short = pack("VB", 1, 1) + dims((1 << 30,)) + bytes(100)
    for sections, words in (
        ([pool], "it has no graph"),
        ([graph, pool], "before the tensors"),
        ([pool, pool, graph], "a second pool"),
        ([pool, graph, graph], "two graphs have the name 'main'"),
        ([pool, chip, graph], "a context for no graph"),
        ([pool, graph, context("\x1b[2J", 73, 8, (2, 51, 0), [(1, b"x")])], "printable"),
        ([pool, [*graph[:2], graph[2] + b"\0"]], "1 bytes more than it describes"),
        ([[*pool[:2], short], graph], "describes more data than it holds"),
        ([[*pool[:2], many], graph], "4294967295 tensors, and the limit is 1048576"),
        ([pool, [*graph[:2], text("") + many]], "4294967295 inputs, and the limit is 65536"),
        ([pool, [*graph[:2], text("n" * 1025)]], "1025 bytes, and the limit is 1024"),
        ([pool, [*graph[:2], text("a\0b")]], "a NUL"),
        ([pool, [*graph[:2], pack("V", 2**32)]], "more than 32 bits"),
        ([pool, *(g.section() for g in graphs)], "limit of 256 graphs"),
        ([pool, graph, *[chip] * 1025], "limit of 1024 contexts"),
        ([pool, graph, *[[b"NOTE", 0, b""]] * 4095], "in 4097 sections"),
    ):
        assert words in refusal(join(sections))


def test_a_small_file_cannot_ask_for_huge_constants():
    def spread(shape, op=None, fields=b""):
        g = small()
        x = g.view(g.constant([1], "f4"), shape, [0] * len(shape))
        if op:
            g.add(op, [x, x] if op == "matmul" else [x], fields)
        return g.file()

    Bundle.decode(spread((4096, 4096)))
    wide = pack("B", REDUCTIONS["sum"]) + window(1 << 20, before=1 << 20)
    for data in (
        spread((1 << 15, 1 << 15)),
        spread((2048, 2048), "matmul"),
        spread((1, 1, 1, 1), "pool", wide),
    ):
        assert len(data) < 512 and "from constants alone is past" in refusal(data)


def test_one_table_cannot_be_checked_without_end():
    g = small()
    table = g.constant(np.zeros(1 << 14, np.int32))
    for _ in range(1100):
        g.add("gather", [0, table], pack("B", 0))
    assert "tables of indices are past" in refusal(g.file())


def test_the_fuzzer_finds_nothing():
    os.mkdir("corpus")
    shutil.copy(FIXTURE, "corpus")
    Path("corpus/small.hxl").write_bytes(small().file())
    for i, node in enumerate(WRONG_NODES.values()):  # Each is a small step from a valid file.
        Path(f"corpus/{i}.hxl").write_bytes(with_node(*node))
    result = run(BUILD / "fuzz/fuzz_bundle", "corpus", "-seed=1", "-runs=20000")
    assert "Done 20000 runs" in result.stderr
