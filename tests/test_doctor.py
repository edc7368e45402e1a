"""`hexlift doctor`, at the desk and on a made-up board."""

import grp
import json
import shutil
from pathlib import Path

import pytest

from boards import NODES, board
from programs import BUILD, HEXLIFT, SANITIZED, run

CLI = SANITIZED / "bin/hexlift"
STEPS = ["driver", "nodes", "search_path", "session", "skel", "graph", "qnn"]
CLOSED = 0o060  # To its owner, who runs the test.


def doctor(*flags, program=HEXLIFT, status=0, **variables):
    result = json.loads(run(program, "doctor", "--json", *flags, status=status, **variables).stdout)
    assert [step["step"] for step in result["steps"]] == STEPS
    return result | {step["step"]: (step["verdict"], step["detail"]) for step in result["steps"]}


def verdicts(result):
    return " ".join(result[step][0] for step in STEPS)


def fails_at(step, *words, **variables):
    result = doctor(status=1, **variables)
    verdict, detail = result[step]
    assert (result["first_failure"], verdict) == (step, "failed")
    assert all(word in detail for word in words), detail
    assert all(result[later][0] == "skipped" for later in STEPS[STEPS.index(step) + 1 :])
    return detail


def test_the_desk_passes_and_says_that_it_is_emulated():
    result = doctor("--route", "auto", "--soc", "8 Gen 3", "--report", "r.json")
    assert verdicts(result) == "passed skipped passed passed passed passed passed"
    assert result["emulated"] and result["first_failure"] is None
    assert "emulated SM8650 (Hexagon v75), 4 HVX threads" in result["graph"][1]
    assert "a matmul is right" in result["qnn"][1] and "HTP simulator" in result["qnn"][1]
    assert list(Path("cache/hexlift").iterdir()) == [
        Path(f"cache/hexlift/libhexlift_skel_{result['build']}.so")
    ]
    assert not Path("r.json").exists()


def test_the_table_names_the_step_and_keeps_text_as_text():
    Path("file").touch()
    result = run(CLI, "doctor", "--cache-dir", "file/\x1b[2J", status=1)
    assert "\nsearch_path  failed   cannot write the DSP library" in result.stdout
    assert "The first step that fails is search_path." in result.stdout
    assert "set cache_dir" in result.stdout and "\x1b" not in result.stdout + result.stderr
    assert run(CLI, "doctor").stdout.endswith("failed.\nEmulated: nothing ran on a real chip.\n")


def test_a_chip_in_no_table_passes_by_what_its_dsp_says():
    result = doctor(**board(), ADSP_LIBRARY_PATH="/vendor/a;/vendor/b")
    assert verdicts(result) == "passed passed passed passed passed passed skipped"
    assert not result["emulated"] and "the chip is v79" in result["driver"][1]
    assert result["search_path"][1].endswith("/cache/hexlift;/vendor/a;/vendor/b")


@pytest.mark.parametrize(
    "nodes", [{"adsprpc-smd": 0o600}, {"fastrpc-cdsp": CLOSED, "fastrpc-cdsp-secure": 0o600}]
)
def test_any_one_node_will_do_and_the_heap_may_be_absent(nodes):
    assert doctor(**board(nodes))["nodes"] == ("passed", f"/dev/{list(nodes)[-1]} opens")


def test_a_driver_that_is_missing_or_broken():
    Path("lib").mkdir()
    fails_at("driver", "/dev/fastrpc-cdsp", "install the fastrpc package", **board(driver="lib"))
    Path("lib/libcdsprpc.so").write_text("not a library")
    fails_at("driver", "is present but does not load", **board(driver="lib"))


def test_no_node():
    fails_at("nodes", "no /dev/fastrpc-cdsp", "modprobe fastrpc", "--device", **board({}))


@pytest.mark.parametrize(
    ("node", "rule"), [("fastrpc-cdsp", 'KERNEL=="fastrpc-*'), ("dma_heap/system", '"dma_heap"')]
)
def test_a_closed_node_gets_its_group_or_a_udev_rule(node, rule):
    variables = board(NODES | {node: CLOSED})
    fails_at("nodes", f"/dev/{node} is closed", "udev rule", rule, **variables)
    group = next(group for group in grp.getgrall() if group.gr_gid != 0)
    fix = f"usermod -aG {group.gr_name} "
    fails_at("nodes", f"/dev/{node} is closed", fix, FAKE_GROUP=group.gr_gid, **variables)


def refusing(error, nodes=NODES):
    return board(nodes, SANITIZED / "fake_driver") | {"FAKE_OPEN_ERROR": error}


def test_any_start_names_a_closed_node_and_not_the_drivers_number():
    variables = refusing("0x3b", {"fastrpc-cdsp": CLOSED})
    message = run(HEXLIFT, "exec", "--", "true", status=1, **variables).stderr
    assert "/dev/fastrpc-cdsp is closed to this user" in message and "udev rule" in message


@pytest.mark.parametrize(
    ("error", "step", "words"),
    [
        ("0x8a", "session", "no free session"),
        ("0x12345", "session", "no known reason"),
        ("0x80000406", "skel", "did not load hexlift's library"),
    ],
)
def test_the_drivers_number_tells_the_session_from_the_skel(error, step, words):
    fails_at(step, error, words, **refusing(error))


def test_no_qemu():
    fails_at("session", "apt-get install qemu-user", program=CLI, PATH="/nowhere")


def test_the_dsp_dies_at_its_start_or_in_the_graph():
    fails_at("skel", "process died", program=CLI, HEXEMU_FAULT="die")
    fails_at("graph", "process died", program=CLI, HEXEMU_FAULT="die:3")


@pytest.mark.parametrize("folder", ["vendor", "vendor/cdsp"])
def test_another_build_of_the_skel_is_never_loaded(folder, tmp_path):
    build = doctor()["build"]
    (ours,) = Path("cache/hexlift").iterdir()
    Path(folder).mkdir(parents=True)
    theirs = Path(folder, ours.name)
    theirs.write_bytes(ours.read_bytes() + b"another release")
    doctor(ADSP_LIBRARY_PATH="vendor")  # Ours goes first.

    path = {"ADSP_LIBRARY_PATH": f"vendor;{tmp_path}/cache/hexlift"}
    detail = fails_at("search_path", f"load {theirs} (build ", f"(build {build})", **path)
    assert detail in run(HEXLIFT, "exec", "--", "true", status=1, **path).stderr
    shutil.copy(ours, theirs)
    doctor(**path)


def test_qnn_is_optional_until_it_is_asked_for_or_installed():
    for folder in "bin", "lib/hexlift":
        shutil.copytree(BUILD / folder, Path("tree", folder))
    shutil.copy(BUILD / "lib/libhexlift.so", "tree/lib")
    bare = {"program": "tree/bin/hexlift", "VIRTUAL_ENV": "", "CONDA_PREFIX": "", "HOME": "."}
    verdict, detail = doctor("--route", "auto", **bare)["qnn"]
    assert verdict == "skipped" and "pip install onnxruntime-qnn" in detail
    fails_at("qnn", "QNN is not installed", HEXLIFT_ROUTE="qnn", **bare)
    Path("tree/lib/libonnxruntime_providers_qnn.so").touch()
    fails_at("qnn", "lacks libQnnHtp.so", HEXLIFT_ROUTE="auto", **bare)


def test_qnn_on_a_board_needs_its_stub_and_skel():
    fails_at("qnn", "libQnnHtpV79Stub.so", "libQnnHtpV79Skel.so", HEXLIFT_ROUTE="qnn", **board())


def test_qnn_with_no_fp16_only_starts():
    verdict, detail = doctor("--route", "qnn", "--soc", "SM7675")["qnn"]
    assert verdict == "passed" and "none was run" in detail
