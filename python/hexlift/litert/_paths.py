from pathlib import Path

from hexlift import get_prefix


def get_compiler_plugin_path() -> str:
    """The folder of the plugin, which compiles a model when it is loaded."""
    return str(Path(get_prefix(), "lib"))


def get_dispatch_library_path() -> str:
    """The folder of the library that runs a compiled model."""
    return str(Path(get_prefix(), "lib"))
