"""Where hexlift's plugins, headers and command are. Importing this loads none of them."""

from importlib.metadata import version
from pathlib import Path

__all__ = ["get_ep_name", "get_library_path", "get_prefix"]
__version__ = version("hexlift")

_PREFIX = Path(__file__).resolve().parent
_LIBRARIES = {
    "onnxruntime": "libonnxruntime_providers_hexlift.so",
    "ggml": "libggml-hexlift.so",
    "executorch": "libexecutorch_backend_hexlift.so",
    "c": "libhexlift.so",
}


def get_library_path(framework: str = "onnxruntime") -> str:
    """The plugin for "onnxruntime", "ggml" or "executorch", or with "c", the library under them."""
    name = _LIBRARIES.get(framework.strip().lower())
    if name is None:
        raise ValueError(f"there is no library for {framework!r}; use {', '.join(_LIBRARIES)}")
    return str(_PREFIX / "lib" / name)


def get_ep_name() -> str:
    """The name under which to register the plugin with ONNX Runtime."""
    return "HexliftExecutionProvider"


def get_prefix() -> str:
    """The folder of bin/, include/ and lib/, as for CMAKE_PREFIX_PATH."""
    return str(_PREFIX)
