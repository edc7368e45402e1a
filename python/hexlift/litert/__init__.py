"""hexlift under LiteRT: where its two libraries are, and compiling a model ahead of time.

folders = EnvironmentOptions(
    compiler_plugin_path=hexlift.litert.get_compiler_plugin_path(),
    dispatch_library_path=hexlift.litert.get_dispatch_library_path(),
)
"""

from hexlift.litert._compile import compile
from hexlift.litert._paths import get_compiler_plugin_path, get_dispatch_library_path

__all__ = ["compile", "get_compiler_plugin_path", "get_dispatch_library_path"]
