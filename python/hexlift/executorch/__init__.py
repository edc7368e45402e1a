"""hexlift as a backend of ExecuTorch: `HexliftPartitioner` exports, and `register` runs."""

import ctypes
import importlib
from typing import TYPE_CHECKING, Any

from hexlift import get_library_path

if TYPE_CHECKING:
    from hexlift.executorch._partitioner import HexliftPartitioner

__all__ = ["HexliftPartitioner", "register"]


def _require(module: str) -> Any:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        message = f"{error}; install it with: pip install 'hexlift[executorch]'"
        raise ModuleNotFoundError(message, name=error.name) from error


def register() -> None:
    """Adds HexliftBackend to ExecuTorch's Python runtime. Calling it again does nothing."""
    runtime = _require("executorch.runtime").Runtime.get()  # It loads libexecutorch.so.
    path = get_library_path("executorch")
    try:
        ctypes.CDLL(path)
    except OSError as error:
        raise ImportError(
            f"cannot load hexlift's backend: {error}; it is for executorch 1.6, so install that, "
            "and hexlift again",
            path=path,
        ) from None
    if "HexliftBackend" not in runtime.backend_registry.registered_backend_names:
        raise ImportError("ExecuTorch did not take HexliftBackend; install executorch 1.6")


# Exporting needs torch, which takes seconds to import, and running does not.
def __getattr__(name: str) -> Any:
    if name == "HexliftPartitioner":
        return _require("hexlift.executorch._partitioner").HexliftPartitioner
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
