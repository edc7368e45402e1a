"""What a partitioner was asked for, and the part of that which goes into the .pte."""

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from executorch.exir.backend.compile_spec_schema import CompileSpec

from hexlift import _c
from hexlift._bundle import Options, chip_names
from hexlift.executorch import _qnn_spec

# A model's file must not choose the files that an app loads or writes, nor the chip that it is on.
_NOT_STORED = b"DIR", b"FILE", b"LIST", b"NAME"
_SERVE_EXPORT = "cache_dir", "qnn_dir"


@dataclass(frozen=True)
class Settings:
    options: dict[str, str]  # Those that are off their defaults, in their usual spelling.
    chips: list[str]  # That get a QNN context.

    def compile_specs(self) -> list[Any]:
        stored = _stored_names()
        return [CompileSpec(k, v.encode()) for k, v in self.options.items() if k in stored]

    def effective(self, **changes: str) -> Options:
        return Options(self.options | changes, load=True)


def _stored_names() -> set[str]:
    return {info.name.decode() for info in _c.option_infos() if info.values not in _NOT_STORED}


def _from_specs(specs: Iterable[Any]) -> dict[str, object]:
    """A spec of ours wins over what a qnn_compile_spec says, whichever comes first."""
    ours: dict[str, object] = {}
    theirs: dict[str, object] = {}
    for spec in specs:
        if not isinstance(spec, CompileSpec):
            raise TypeError(f"options are a mapping or a list of CompileSpec, not of {spec!r}")
        if spec.key == _qnn_spec.KEY:
            theirs |= _qnn_spec.translate(bytes(spec.value))
        else:
            ours[spec.key] = bytes(spec.value).decode()
    return theirs | ours


def _read(given: dict[str, object]) -> Settings:
    chips: list[str] = []
    for name in [name for name in given if name.strip().lower() == "soc"]:
        chips = chip_names(given.pop(name))
    checked = Options(given)
    defaults = {info.name.decode(): info.default_value.decode() for info in _c.option_infos()}
    options = {name: checked[name] for name in defaults if checked[name] != defaults[name]}
    if "soc" in options:  # By one of Qualcomm's names for it.
        chips = chips or chip_names(options["soc"])
        del options["soc"]
    uses_contexts = checked["route"] in ("auto", "qnn") and checked["backend"] == "htp"
    return Settings(options, chips if uses_contexts and checked["prepare"] != "on_device" else [])


def read(options: Mapping[str, object] | Iterable[Any] | None) -> Settings:
    given = dict(options) if isinstance(options, Mapping) else _from_specs(options or ())
    try:
        settings = _read(given)
    except _c.Error as error:
        raise ValueError(str(error)) from None
    if settings.options.get("fallback") == "cpu":
        raise ValueError(
            "fallback=cpu cannot be honoured, as a .pte is partitioned before its chip is known; "
            "unset it, and what QNN declines runs on HVX"
        )
    for name in sorted(settings.options.keys() - _stored_names() - set(_SERVE_EXPORT)):
        warnings.warn(
            f"hexlift: {name} is not stored in a .pte; set it where the model runs", stacklevel=3
        )
        del settings.options[name]
    return settings
