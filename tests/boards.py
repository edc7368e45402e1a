"""A made-up Snapdragon board: a driver, and device nodes in a folder."""

import shutil
from pathlib import Path

from programs import BUILD, SANITIZED

NODES = {"fastrpc-cdsp": 0o600, "dma_heap/system": 0o600}


def disguised_emulator():
    """The emulator without the export that tells it from a driver. It plays a v79."""
    folder = Path("driver")
    shutil.copytree(BUILD / "lib/hexlift", folder, dirs_exist_ok=True)
    library = folder / "libcdsprpc.so"
    library.write_bytes(library.read_bytes().replace(b"_emulator_play", b"_emulator_idle"))
    return folder


def board(nodes=NODES, driver=None):
    """The variables that put the command that has no sanitizers on it. Nodes have modes."""
    for name, mode in nodes.items():
        node = Path("system/dev", name)
        node.parent.mkdir(parents=True, exist_ok=True)
        node.touch()
        node.chmod(mode)
    return {
        "LD_PRELOAD": SANITIZED / "lib/libfake_system.so",
        "LD_LIBRARY_PATH": Path(driver or disguised_emulator()).absolute(),
        "FAKE_SYSTEM": Path("system").absolute(),
    }
