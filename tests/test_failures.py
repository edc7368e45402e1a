"""When the NPU will not start or stops, users learn the cause and the fix, and nothing hangs."""

import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from programs import BUILD, HEXLIFT, PLUGIN, completion, environment, run


def start_fails(*words, status=1, **variables):
    """The command stops. llama.cpp goes on without the NPU, unless strict is set."""
    results = [
        run(HEXLIFT, "exec", "--", *completion(1), status=status, **variables),
        run(*completion(1), GGML_BACKEND_PATH=PLUGIN, **variables),
        run(*completion(1), status=1, GGML_BACKEND_PATH=PLUGIN, **variables, HEXLIFT_STRICT=1),
    ]
    assert "the NPU is not in use" in results[1].stderr
    for result in results:
        assert all(word in result.stderr for word in words), result.stderr


def test_qemu_is_missing():
    start_fails("qemu-hexagon is not on PATH", "apt-get install qemu-user", PATH="/nowhere")


@pytest.mark.parametrize("part", ["libcdsprpc.so", "dsp-loader"])
def test_a_part_of_the_emulator_is_missing(part):
    for folder in ("bin", "lib"):
        shutil.copytree(BUILD / folder, Path("moved", folder))
    run("moved/bin/hexlift", "exec", "--", "true")
    Path("moved/lib/hexlift", part).unlink()
    message = run("moved/bin/hexlift", "exec", "--", "true", status=1).stderr
    assert part in message and "make build" in message


def test_a_broken_driver_is_no_reason_to_emulate(tmp_path):
    Path("libcdsprpc.so").write_text("not a library")
    start_fails("is present but does not load", "repair or remove", LD_LIBRARY_PATH=tmp_path)


def test_the_cache_folder_cannot_be_written():
    Path("file").touch()  # Permissions would not stop root.
    start_fails("file/cache: Not a directory", "set cache_dir", HEXLIFT_CACHE_DIR="file/cache")


def test_the_report_cannot_be_written():
    start_fails("cannot write the report to", "absent/r.json", HEXLIFT_REPORT="absent/r.json")


@pytest.mark.parametrize(
    ("variable", "words"),
    [
        ("HEXLIFT_ROUTE", "use one of auto|hvx|qnn|reference"),
        ("HEXLIFT_SOC", "use one of SM8350"),
        ("HEXLIFT_THREDS", "the options are route, soc, threads"),
    ],
)
def test_a_bad_option(variable, words):
    start_fails(words, status=2, **{variable: "oops"})


def test_a_bad_file_of_options():
    Path("hexlift.cfg").write_text("threads 2\n")
    start_fails("hexlift.cfg, line 1", "name = value", status=2)


def test_a_damaged_skel_is_replaced():
    run(HEXLIFT, "exec", "--", "true")
    (skel,) = Path("cache/hexlift").iterdir()
    whole = skel.read_bytes()
    skel.write_bytes(whole[:1000])
    run(HEXLIFT, "exec", "--", "true")
    assert skel.read_bytes() == whole


@pytest.mark.parametrize(
    ("fault", "words"), [("die", "process died"), ("hang", "did not answer within 8 s")]
)
def test_the_dsp_fails_while_generating(fault, words):
    variables = {"HEXEMU_FAULT": f"{fault}:16", "HEXLIFT_TIMEOUT": 8, "HEXLIFT_THREADS": 2}
    result = run(*completion(32), status=1, GGML_BACKEND_PATH=PLUGIN, **variables)
    assert words in result.stderr and "run again" in result.stderr
    assert result.stdout.startswith("The capital of France is ")


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


@pytest.fixture
def generating():
    """A llama.cpp in the middle of its answer, and the process id of its emulator."""
    with subprocess.Popen(
        list(map(str, completion(200))),
        env=environment({"GGML_BACKEND_PATH": PLUGIN}),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    ) as host:
        host.stdout.read(len("The capital of France is ") + 1)
        lists = Path(f"/proc/{host.pid}/task").glob("*/children")
        (emulator,) = (int(pid) for path in lists for pid in path.read_text().split())
        yield host, emulator
        host.kill()


def test_the_dsp_is_killed_in_the_middle_of_a_graph(generating):
    host, emulator = generating
    os.kill(emulator, signal.SIGKILL)
    assert b"the DSP's process died" in host.communicate(timeout=60)[1]
    assert host.returncode == 1


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_no_emulator_outlives_its_host(generating, ending):
    host, emulator = generating
    assert is_running(emulator)
    host.send_signal(ending)
    host.communicate(timeout=60)
    deadline = time.monotonic() + 10
    while is_running(emulator) and time.monotonic() < deadline:
        time.sleep(0.01)
    assert not is_running(emulator)
