"""Small files in the frameworks' formats, written with Google's FlatBuffers and with onnx."""

import struct

import flatbuffers
import numpy as np
from flatbuffers import flexbuffers
from onnx import helper

import bundle_format
from programs import ROOT

# One convolution, as Qualcomm's own backends compile it. fixtures/README.md says how.
FIXTURES = ROOT / "tests/fixtures"
PTE = FIXTURES / "conv_sm8550_a8w8.pte"
MULTI_SOC_PTE = FIXTURES / "conv_sm8550_sm8750_fp16_dlc.pte"
TFLITE = FIXTURES / "conv_sm8750.tflite"
LITERTLM = FIXTURES / "conv_sm8750.litertlm"
OUR_TFLITE = FIXTURES / "two_signatures.tflite"

# QNN's id, the Hexagon version and VTCM.
CHIPS = {"SM8550": (43, 73, 8), "SM8650": (57, 75, 8), "SM8750": (69, 79, 8)}
CONTEXT = b"stands for a context"


class U64(int):
    pass


def _put(builder, value):
    """A dict is a table, by slot. A bool has one byte, and an int four."""
    if isinstance(value, str):
        return builder.CreateString(value.encode(errors="surrogateescape"))
    if isinstance(value, bytes):
        return builder.CreateByteVector(value)
    if isinstance(value, list):
        items = [_put(builder, item) for item in value]
        builder.StartVector(4, len(items), 4)
        for item in reversed(items):
            builder.PrependUOffsetTRelative(item)
        return builder.EndVector()
    objects = {slot: _put(builder, v) for slot, v in value.items() if not isinstance(v, int)}
    builder.StartObject(max(value, default=0) + 1)
    for slot, field in value.items():
        if slot in objects:
            builder.PrependUOffsetTRelativeSlot(slot, objects[slot], 0)
        elif isinstance(field, bool):
            builder.PrependBoolSlot(slot, field, False)
        elif isinstance(field, U64):
            builder.PrependUint64Slot(slot, field, 0)
        else:
            builder.PrependInt32Slot(slot, field, 0)
    return builder.EndObject()


def flatbuffer(root, identifier=None, force_defaults=False):
    builder = flatbuffers.Builder()
    builder.ForceDefaults(force_defaults)
    builder.Finish(_put(builder, root), identifier)
    return bytes(builder.Output())


def table(*fields):
    """Its fields in the order of their slots. None leaves one out."""
    return {slot: field for slot, field in enumerate(fields) if field is not None}


def soc_info(soc):
    qnn_id, hexagon, vtcm = CHIPS.get(soc, soc)
    return table(qnn_id, table(hexagon, vtcm))


def spec(soc="SM8550", backend=2, fp16=False, online=False):
    return flatbuffer(table(soc_info(soc), table(backend, table(0, 2, int(fp16))), "", 0, online))


def pte(*delegates, method="forward"):
    """Each is an id, a payload, and perhaps a qnn_compile_spec. The payloads are inline."""
    entries = [
        table(name, table(False, i), [table("qnn_compile_spec", value) for value in specs])
        for i, (name, _, *specs) in enumerate(delegates)
    ]
    payloads = [table(payload) for _, payload, *_ in delegates]
    return flatbuffer(table(0, [{0: method, 7: entries}], None, payloads), b"ET12")


def qnn_pte(*arguments, **settings):
    return pte(("QnnBackend", CONTEXT, spec(*arguments, **settings)))


BYTECODE_AT = 1024


def tflite(soc="SM8750", maker="Qualcomm", bytecode=CONTEXT, size=None, name="qnn_partition_0"):
    """`size` claims more bytecode than is given."""
    fields = {"bytecode_offset": BYTECODE_AT, "bytecode_size": size or len(bytecode), "name": name}
    op = {0: 1, 5: bytes(flexbuffers.Dumps(fields))}
    stamp = struct.pack("125s125s", maker.encode(), soc.encode())
    model = {0: 3, 1: [{}, {1: "DISPATCH_OP"}], 2: [{3: [{}, op]}], 4: [{}, table(stamp)]}
    model[6] = [table("LiteRtStamp", 1)] if maker else []
    return flatbuffer(model, b"TFL3").ljust(BYTECODE_AT, b"\0") + bytecode


def cpu_tflite():
    return flatbuffer({0: 3, 1: [{}], 2: [{3: [{}]}]}, b"TFL3")


def litertlm_header(*sections):
    """Each is a start, an end and a type."""
    # A type is one byte, which is the first of these four.
    objects = [table(None, U64(start), U64(end), kind) for start, end, kind in sections]
    header = flatbuffer(table(table([]), table(objects)))
    return b"LITERTLM" + struct.pack("<IIIIQ", 1, 7, 0, 0, 32 + len(header)) + header


def litertlm(model):
    return litertlm_header((256, 256 + len(model), 3)).ljust(256, b"\0") + model


def bundle(*socs, qnn=(2, 51, 0), fp16=False):
    g = bundle_format.GraphWriter()
    like = np.zeros((2, 4), np.float32)
    g.output("y", like, g.add("unary", [g.input("x", like)], b"\1"))
    contexts = [
        bundle_format.context(soc, *CHIPS[soc][1:], qnn, [(1, CONTEXT)], int(fp16)) for soc in socs
    ]
    return g.file(*contexts)


def onnx_model(*nodes, compatibility=None):
    model = helper.make_model(helper.make_graph(nodes, "g", [], []))
    if compatibility:
        helper.set_model_props(model, {"ep_compatibility_info.QNNExecutionProvider": compatibility})
    return model.SerializeToString()


def cpu_onnx():
    return onnx_model(helper.make_node("Relu", ["x"], ["y"]))


def ep_context(soc="SM8750", source="QNNExecutionProvider", payload=CONTEXT, **attributes):
    attributes = {"ep_sdk_version": "v2.51.0.260929", "name": "graph"} | attributes
    node = helper.make_node(
        "EPContext", ["x"], ["y"], domain="com.microsoft", source=source, **attributes
    )
    node.attribute.append(helper.make_attribute("ep_cache_context", payload))
    return onnx_model(node, compatibility=soc and f"v2:6:2.51.0:5.51.0:0:{CHIPS[soc][0]}:0:0")


def our_ep_context(payload, **attributes):
    return ep_context(None, "HexliftExecutionProvider", payload, **attributes)


# Specs with a value in every field that is unlike its neighbours', in each layout.
HTP_SWITCHES = (True, False, True, False, True)
PACKAGES = table([table("pack", "/data/libpack.so", "provider", 2, "torch.op", "QnnOp", 2)])


def full_spec(**settings):
    htp = table(-7, 8, 1, 1, *HTP_SWITCHES, False, True)
    backend = table(2, htp, table(2, 3, True, False, True, False), table(30, 10, 2, 1, 3, 2))
    soc = table(87, table(81, 8), table(6))
    targets = table([table(soc_info("SM8650"), [table(2, table(0, 0, 1))])])
    fields = "libQnnHtp.so", 4, False, True, 3, True, False, True, "saved", PACKAGES, True, targets
    return flatbuffer(table(soc, backend, *fields), **settings)


def old_spec(graph_name, *multiple_graphs, library="", skels=""):
    backend = table(2, table(-7, 8, 1, 1, skels, *HTP_SWITCHES))
    fields = 4, False, True, 3, True, False, *multiple_graphs, True, "saved", PACKAGES
    return flatbuffer(table(soc_info("SM8650"), backend, graph_name, library, *fields))
