import os

import pytest

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Before any test imports ONNX Runtime.


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """Each test has a folder and a cache of its own, and none of the developer's options.

    With QNN installed, auto would choose it. So the route is HVX unless a test names another.
    """
    for name in os.environ:
        if name.startswith(("HEXLIFT_", "HEXEMU_", "GGML_", "LLAMA_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("HEXLIFT_ROUTE", "hvx")
    monkeypatch.setenv("OMP_WAIT_POLICY", "passive")  # ggml's threads would spin beside QEMU.
    monkeypatch.chdir(tmp_path)
