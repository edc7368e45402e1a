"""hexlift as a backend of ExecuTorch: `HexliftPartitioner` exports, and `register` runs."""

import ctypes
import importlib.metadata
from typing import TYPE_CHECKING, Any

from hexlift import get_library_path

if TYPE_CHECKING:
    from hexlift.executorch._partitioner import HexliftPartitioner

__all__ = ["HexliftPartitioner", "register"]

_RELEASE = "1.6"  # The backend is compiled against its C++ classes, which others may lay out anew.


def _require(module: str) -> Any:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        message = f"{error}; install it with: pip install 'hexlift[executorch]'"
        raise ModuleNotFoundError(message, name=error.name) from error


def register() -> None:
    """Adds HexliftBackend to ExecuTorch's Python runtime. Calling it again does nothing."""
    runtime = _require("executorch.runtime").Runtime.get()  # It loads libexecutorch.so.
    installed = importlib.metadata.version("executorch")
    if not installed.startswith(f"{_RELEASE}."):
        raise ImportError(
            f"hexlift's backend is for executorch {_RELEASE}, and {installed} is installed; "
            "run: pip install 'hexlift[executorch]'"
        )
    try:
        ctypes.CDLL(get_library_path("executorch"))
    except OSError as error:
        raise ImportError(
            f"cannot load hexlift's backend: {error}; install hexlift again"
        ) from None
    if "HexliftBackend" not in runtime.backend_registry.registered_backend_names:
        raise ImportError("ExecuTorch has no room for HexliftBackend; load fewer other backends")


# Exporting needs torch, which takes seconds to import, and running does not.
def __getattr__(name: str) -> Any:
    if name == "HexliftPartitioner":
        return _require("hexlift.executorch._partitioner").HexliftPartitioner
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
