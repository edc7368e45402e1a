import json
import re
from pathlib import Path

import pytest

from programs import BUILD, HEXLIFT, ROOT, SANITIZED, completion, run

CLI = SANITIZED / "bin/hexlift"


@pytest.mark.parametrize(
    "command",
    ["doctor", "exec", "run", "explain", "compare", "ops", "soc", "options", "selftest", "bench"],
)
def test_help(command):
    assert f"  {command} " in run(CLI, "--help").stdout
    assert run(CLI, command, "--help").stdout.startswith(f"Usage: hexlift {command}")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "Usage:"),
        (["sprint"], "no command 'sprint'"),
        (["exec"], "PROGRAM"),
        (["ops", "extra"], "usage:"),
        (["bench", "--sock", "v68"], "no flag '--sock'; it has --help"),
        (["bench", "--soc"], "needs a value"),
        (["bench", "--threads", "many"], "a whole number"),
        (["selftest", "--seed", "-1"], "not a seed"),
        (["selftest", "--route", "reference"], "compared with itself"),
    ],
)
def test_wrong_usage(arguments, words):
    assert words in run(CLI, *arguments, status=2).stderr


def test_exec_prints_the_report_apart_from_the_programs_output():
    result = run(HEXLIFT, "exec", "--soc", "sm8650", "--report", "r.json", "--", *completion(2))
    assert "hexlift" not in result.stdout and result.stdout.startswith("The capital of France is")
    assert "hexlift report: route hvx on emulated SM8650" in result.stderr
    assert re.search(r"FLASH_ATTN_EXT +30 +\d+ +\d+ +[\d.]+% +attention_hvx", result.stderr)
    assert "575 placed, 0 declined" in result.stderr and "packets are not cycles" in result.stderr
    report = json.loads(Path("r.json").read_text())
    assert set(report["nodes"][0]) == {"name", "op", "route", "reason", "kernel", "macs", "packets"}
    assert report["totals"]["macs"] == sum(node["macs"] for node in report["nodes"])


def test_the_reference_route_says_that_it_is_not_the_npu():
    result = run(HEXLIFT, "exec", "--route", "reference", "--json", "--", *completion(1))
    report = json.loads(result.stdout[result.stdout.index("{") :])
    assert (report["route"], report["emulated"]) == ("reference", False)
    assert not {"packets", "rpc_calls"} & set(report["totals"])
    assert "not the NPU" in result.stderr


def test_flags_override_variables_which_override_the_file():
    Path("hexlift.cfg").write_text("soc = v68\nthreads = 1\ntimeout = 20\n")
    variables = {"HEXLIFT_THREADS": 2, "HEXLIFT_TIMEOUT": 30}
    seen = run(CLI, "exec", "--timeout", 40, "--", "env", **variables).stdout.splitlines()
    assert {"HEXLIFT_SOC=v68", "HEXLIFT_THREADS=2", "HEXLIFT_TIMEOUT=40"} <= set(seen)


def test_exec_passes_on_how_the_program_ended():
    Path("r.json").write_text('{"route": "old"}')
    assert "there is no report" in run(CLI, "exec", "--report", "r.json", "--", "true").stderr
    assert Path("r.json").read_text() == '{"route": "old"}'
    run(CLI, "exec", "--", "sh", "-c", "exit 7", status=7)
    run("env", "--ignore-signal=CHLD", CLI, "exec", "--", "false", status=1)
    assert "Terminated" in run(CLI, "exec", "--", "sh", "-c", "kill $$", status=143).stderr
    assert "cannot run ./absent" in run(CLI, "exec", "--", "./absent", status=1).stderr
    assert "strict is set" in run(CLI, "exec", "--strict", "--", "true", status=1).stderr


@pytest.mark.parametrize(
    ("mode", "corners"), [("default", []), ("burst", ["255", "0"]), ("power_saver", ["2", "0"])]
)
def test_the_power_vote_is_made_and_released(mode, corners):
    trace = run(CLI, "exec", "--performance-mode", mode, "--", "true", HEXEMU_TRACE=1).stderr
    assert re.findall(r"power vote for corner (\d+)", trace) == corners


@pytest.mark.parametrize("variable", ["ADSP_LIBRARY_PATH", "DSP_LIBRARY_PATH"])
def test_the_search_path_keeps_what_it_had(variable, tmp_path):
    seen = run(CLI, "exec", "--", "env", **{variable: "/vendor/a;/vendor/b"}).stdout.splitlines()
    assert f"{variable}={tmp_path}/cache/hexlift;/vendor/a;/vendor/b" in seen


def test_ops():
    ops = {op["op"]: op["routes"] for op in json.loads(run(CLI, "ops", "--json").stdout)["ops"]}
    assert ops["matmul"]["hvx"] == [
        *["f32", "f16", "q4_0", "q8_0", "q4_1", "q5_0", "q5_1", "q2_k", "q3_k", "q4_k", "q5_k"],
        *["q6_k", "iq4_nl", "iq4_xs", "mxfp4", "bf16"],
    ]
    assert "iq4_nl" in ops["store"]["hvx"] and "q4_k" not in ops["store"]["reference"]
    assert ops["conv"]["hvx"] == ["f32", "u8", "i8", "u16", "i16"]
    assert "i64" in ops["add"]["hvx"] and "i64" not in ops["sin"]["reference"]
    assert "i64" in ops["add"]["qnn"] and "q4_0" not in ops["add"]["qnn"]
    assert "i32" in ops["pow"]["qnn"] and "u8" not in ops["pow"]["qnn"]
    assert re.search(r"^attention +f32 f16", run(CLI, "ops").stdout, re.MULTILINE)


def test_bench_shows_each_kernel_beside_the_peer_and_the_limit():
    # On two threads the goals do not apply, so this does not depend on speed.
    result = json.loads(run(CLI, "bench", "--json", "--threads", 2).stdout)
    first = result["kernels"][0]
    assert (first["peer"], first["limit"], first["macs"]) == (67, 215, 2048 * 2048)
    assert result["emulated"] and all(kernel["packets"] > 0 for kernel in result["kernels"])


def test_the_docs_have_the_table_of_options():
    assert run(CLI, "options").stdout in (ROOT / "docs/options.md").read_text()


def test_the_library_exports_its_api_and_needs_only_libc():
    paths = (ROOT / "include/hexlift").glob("*.h")
    headers = "".join(
        path.read_text() for path in paths if path.name != "onnx.h"
    )  # The provider's.
    declared = set(re.findall(r"^HL_API [^(]*?(\w+)\(", headers, re.MULTILINE))
    library = BUILD / "lib/libhexlift.so"
    assert set(run("nm", "-D", "--defined-only", "-j", library).stdout.split()) == declared
    needed = re.findall(r"NEEDED +(\S+?)\.so", run("objdump", "-p", library).stdout)
    assert set(needed) <= {"libc", "libm"}


def test_only_the_front_end_knows_ggml():
    for folder in ("include", "src", "wire", "dsp", "emulator"):
        for path in (ROOT / folder).rglob("*.[ch]"):
            assert not re.search(r"\bggml_|GGML_", path.read_text()), path
