"""Compiles delegates into bundles, and writes what frontends/executorch reads."""

import hashlib
import warnings
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from executorch.exir._serialize._named_data_store import NamedDataStore
from executorch.exir.backend.backend_details import BackendDetails, PreprocessResult

from hexlift import _c
from hexlift._bundle import Bundle, Quantizer, encode
from hexlift.executorch._calibration import Calibration, stored_tensors
from hexlift.executorch._settings import Settings
from hexlift.executorch._translate import Translation, is_item, op_name

NOTE = "hexlift"  # The key of a Note in the meta of each node that is delegated.
FORMAT = "hexlift 1"

_MOST_GRAPHS = 256
_LEAST_SHARED_BYTES = 4096
_POOR_SQNR = 10


class Declined(NamedTuple):
    name: str
    op: str
    reason: str


@dataclass(frozen=True, eq=False)
class Job:
    """What a partitioner has settled for one method."""

    settings: Settings
    quantizer: dict[str, object] | None
    calibration: Calibration | None
    declined: list[Declined]


@dataclass(frozen=True)
class Note:
    """What a node was in the whole program. Cutting that up renames some."""

    job: Job
    name: str
    operands: list[str]

    def __deepcopy__(self, memo: Any) -> "Note":
        return self


class Delegate:
    def __init__(self, method: str, index: int, program: Any) -> None:
        self.name = f"{method}.{index}"
        # With the checksum, a damaged payload does not name another graph of the bundle.
        self.graph_name = f"{self.name}#{zlib.crc32(_c.text(self.name)):08x}"
        self._program = program
        self._is_first = index == 0
        self._prefix = "" if method == "forward" else f"{method}:"
        self._stored = stored_tensors(program)
        notes = [node.meta[NOTE] for node in program.graph.nodes if NOTE in node.meta]
        if not notes:
            raise ValueError("HexliftBackend takes only what HexliftPartitioner has chosen")
        self._job: Job = notes[-1].job

    def weights(self) -> set[bytes]:
        large = (x for x in self._stored.values() if x.nbytes >= _LEAST_SHARED_BYTES)
        dense = (x.detach().cpu().contiguous().view(torch.uint8).numpy() for x in large)
        return {hashlib.sha256(data).digest() for data in dense}

    def compile(self) -> Bundle:
        bundle = Bundle(self._translate().graph)
        if self._job.quantizer is not None:
            self._quantize(bundle, Quantizer(self._job.quantizer))
        for chip in self._job.settings.chips:
            self._add_context(bundle, chip)
        for name, op, reason in self._job.declined if self._is_first else ():
            bundle.add_declined(self._prefix + name, op, reason)
        return bundle

    def payload(self, key: str) -> bytes:
        return b"".join(_c.text(field) + b"\0" for field in (FORMAT, key, self.graph_name))

    def _inputs(self) -> list[Any]:
        placeholders = self._program.graph.find_nodes(op="placeholder")
        return [node for node in placeholders if node.name not in self._stored]

    # Operands are added at their first use, so that the report counts them to that node.
    def _translate(self) -> Translation:
        translation = Translation()
        graph, inputs = self._program.graph, self._inputs()
        calls = [node for node in graph.nodes if node.op == "call_function"]
        for node in calls:
            if not is_item(node):
                translation.graph.origin(self._prefix + node.meta[NOTE].name, op_name(node))
            for operand in (*(inputs if node is calls[0] else ()), *node.all_input_nodes):
                if operand.name in self._stored and operand not in translation.values:
                    translation.add_constant(operand, self._stored[operand.name])
                elif operand not in translation.values:
                    translation.add_input(operand)
            translation.add_node(node)
        for index, node in enumerate(graph.output_node().args[0]):
            translation.add_output(f"output_{index}", translation.values[node], node.meta["val"])
        return translation

    def _quantize(self, bundle: Bundle, quantizer: Quantizer) -> None:
        calibration = self._job.calibration
        inputs = [(_name_in_program(node), node.meta["val"]) for node in self._inputs()]
        bundle.quantize(quantizer, calibration.samples_of(inputs) if calibration else [])
        if quantizer.sqnr < _POOR_SQNR:
            warnings.warn(
                f"hexlift: an output of {self.name} has only {quantizer.sqnr:.1f} dB, so the model "
                "is probably lost; check the samples, or try the precision a16w8 or fp16",
                stacklevel=2,
            )

    def _add_context(self, bundle: Bundle, chip: str) -> None:
        try:
            # Here is where the model is prepared, whatever the device is to do.
            bundle.add_context(self._job.settings.effective(soc=chip, prepare="auto"))
        except _c.Unsupported as error:
            warnings.warn(f"hexlift: {self.name} has no context for {chip}: {error}", stacklevel=2)
        except _c.Error as error:
            raise _c.Error(
                f"cannot compile for {chip}: {error} (with soc empty, exporting needs no QNN)"
            ) from None


def _name_in_program(placeholder: Any) -> str:
    user = next(iter(placeholder.users))
    note: Note = user.meta[NOTE]
    position: int = user.all_input_nodes.index(placeholder)
    return note.operands[position]


def _families(delegates: list[Delegate]) -> Iterator[list[Delegate]]:
    """Those with weights in common get one bundle. Loading a delegate reads all of its bundle."""
    families: list[tuple[list[Delegate], set[bytes]]] = []
    for delegate in delegates:
        members, weights = [delegate], delegate.weights() if delegates[1:] else set()
        for family in [family for family in families if family[1] & weights]:
            families.remove(family)
            members, weights = family[0] + members, family[1] | weights
        families.append((members, weights))
    for members, _ in families:
        for first in range(0, len(members), _MOST_GRAPHS):
            yield members[first : first + _MOST_GRAPHS]


def _lower(delegates: list[Delegate]) -> dict[Delegate, Any]:
    results = {}
    for family in _families(delegates):
        data = encode({delegate.graph_name: delegate.compile() for delegate in family})
        key = f"hexlift-{hashlib.sha256(data).hexdigest()[:32]}"
        store = NamedDataStore()
        store.add_named_data(key, data)
        output = store.get_named_data_store_output()
        for delegate in family:
            results[delegate] = PreprocessResult(delegate.payload(key), data_store_output=output)
    return results


class HexliftBackend(BackendDetails):  # type: ignore[misc]
    @classmethod
    def copy_exported_program_for_preprocess(cls, edge_program: Any, compile_specs: Any) -> Any:
        return edge_program  # It is only read.

    @staticmethod
    def preprocess(edge_program: Any, compile_specs: Any) -> Any:
        delegate = Delegate("forward", 0, edge_program)
        return _lower([delegate])[delegate]

    @classmethod
    def preprocess_multimethod(
        cls, edge_programs: dict[str, list[Any]], compile_specs: Any
    ) -> dict[str, list[Any]]:
        methods = {
            method: [Delegate(method, index, program) for index, program in enumerate(programs)]
            for method, programs in edge_programs.items()
        }
        results = _lower([delegate for delegates in methods.values() for delegate in delegates])
        return {name: [results[each] for each in methods[name]] for name in methods}
