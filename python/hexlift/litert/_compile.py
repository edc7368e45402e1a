"""Compiling a .tflite file with LiteRT's own tool and our plugin, and then quantising it."""

import os
import struct
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ai_edge_litert.tools import flatbuffer_utils

from hexlift import _c
from hexlift._bundle import Bundle, Options, Quantizer, chip_names, encode
from hexlift.litert import _cpu, _file
from hexlift.litert._calibration import Calibration
from hexlift.litert._paths import get_compiler_plugin_path

_ERROR, _WARNING = "hexlift: error: ", "hexlift: warning: "


def _apply_plugin(source: Path, output: Path) -> None:
    tool = Path(flatbuffer_utils.__file__).with_name("apply_plugin_main")
    flags = {"cmd": "apply", "model": source, "o": output, "libs": get_compiler_plugin_path()}
    flags |= {"soc_manufacturer": "Hexlift", "soc_model": "any"}
    command = [str(tool), *(f"--{name}={value}" for name, value in flags.items())]
    result = subprocess.run(command, capture_output=True, errors="replace")
    lines = result.stderr.splitlines()
    sys.stderr.writelines(f"{line}\n" for line in lines if line.startswith(_WARNING))
    if result.returncode != 0:
        ours = [line.removeprefix(_ERROR) for line in lines if line.startswith(_ERROR)]
        theirs = [line for line in lines if not line.startswith(("INFO", "[LITERT_TOOLS"))]
        raise RuntimeError(ours[0] if ours else "\n".join(["LiteRT's tool failed:", *theirs]))


def _read(path: Path) -> Any:
    content = path.read_bytes()
    try:
        model = (
            flatbuffer_utils.read_model_from_bytearray(content) if content[4:8] == b"TFL3" else None
        )
    except (IndexError, TypeError, ValueError, struct.error):
        model = None
    if not model:
        raise ValueError(f"{path} is damaged, or is not a .tflite file; copy or export it again")
    if any(code.customCode == b"DISPATCH_OP" for code in model.operatorCodes or []):
        raise ValueError(f"{path} is compiled already; give the model that it was made from")
    return model


def compile(
    model: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    soc: str | Iterable[str] = (),
    calibration: Iterable[Any] | None = None,
    quantizer: Mapping[str, object] | None = None,
) -> None:
    """Writes a .tflite file that runs on every chip, and needs only the dispatch library.

    Args:
        soc: The chips to add QNN's contexts for.
        calibration: Typical inputs, with which to quantise. Each is an array, or if the model has
            several inputs, a mapping from their names.
        quantizer: Its settings, such as {"precision": "a16w8"}.
    """
    source, target = Path(model), Path(output)
    if target.exists() and target.samefile(source):
        raise ValueError(f"{target} would replace the model itself; give the output another name")
    try:
        chips = chip_names(soc)
        settings = Quantizer(quantizer or {}) if quantizer or calibration is not None else None
    except _c.Error as error:
        raise ValueError(str(error)) from None
    original = _read(source)
    samples = None if calibration is None else Calibration(original, calibration)

    def remake(data: bytes, calls: list[_file.Call]) -> bytes:
        bundles = {}
        for call in calls:
            bundle = bundles[call.options["name"]] = Bundle.decode(data, call.options["name"])
            if settings and call.is_in_main_graph and call.op.InputsLength() > 0:
                bundle.quantize(settings, samples.samples_of(call) if samples else [])
            for chip in chips:
                bundle.add_context(Options({"soc": chip}, load=True))
        return encode(bundles)

    with tempfile.TemporaryDirectory(dir=target.parent) as folder:
        if _cpu.make_dense(original):
            source = Path(folder, "dense.tflite")
            flatbuffer_utils.write_model(original, source)
        draft = Path(folder, "compiled.tflite")
        _apply_plugin(source, draft)
        content = bytearray(draft.read_bytes())
        if not _file.calls_in(content):
            raise RuntimeError(f"no op of {model} can run on the NPU; the warning above says why")
        if settings or chips:
            draft.write_bytes(_file.replace_bundles(content, remake))
        draft.replace(target)
