"""scripts/adb.sh, against a stand-in adb whose phone is a made-up board."""

import json
import os
import re
from pathlib import Path

import pytest

from boards import board
from programs import BUILD, ROOT, run

LOGS = Path("my logs")


@pytest.fixture
def phone():
    Path("phone").mkdir()
    Path("phone/env").write_text("".join(f"{name}={value}\n" for name, value in board().items()))


def adb_script(*arguments, status=0):
    path = f"{ROOT}/tests/android/bin:{os.environ['PATH']}"
    command = ROOT / "scripts/adb.sh", "--tree", BUILD, "--logs", LOGS, *arguments
    return run(*command, status=status, PATH=path, PHONE=Path("phone").absolute())


def test_doctor_is_the_default_and_the_logs_come_back(phone):
    result = adb_script()
    assert result.stdout.endswith("No step failed.\n")
    assert "phone/tmp/hexlift/cache" in result.stdout
    assert (LOGS / "output.txt").read_text() == result.stdout
    assert "ro.soc.model=value of ro.soc.model\n" in (LOGS / "device.txt").read_text()
    assert re.fullmatch(r"I fastrpc: logcat -t \d+\.000\n", (LOGS / "logcat.txt").read_text())


def test_selftest_is_compared_with_the_emulator(phone):
    output = adb_script("selftest", "xor").stdout
    assert re.search(r"Bits: 0 of [1-9]\d+ cases differ from emulated SM8750", output)
    report = json.loads((LOGS / "report.json").read_text())
    assert (report["route"], report["emulated"]) == ("hvx", False)
    assert report["totals"]["packets"] > 0
    adb_script("ops")
    assert not (LOGS / "report.json").exists()


def test_files_and_words_arrive_as_they_are_and_so_does_the_status(phone):
    name = "-it's $(a) `b` \\ & *.txt"
    Path(name).write_text("pushed")
    script = 'cat "./$0"; printf "[%s]" "$1"; exit 7'
    result = adb_script("--push", name, "exec", "--", "sh", "-c", script, name, "", status=7)
    assert "pushed[]" in result.stdout and (LOGS / "logcat.txt").exists()


def test_a_pushed_program_finds_its_libraries(phone):
    Path("it's/lib").mkdir(parents=True)
    Path("answer.c").write_text("int answer(void) { return 42; }")
    Path("main.c").write_text("int answer(void); int main(void) { return answer(); }")
    run("cc", "-shared", "answer.c", "-o", "it's/lib/libanswer.so")
    run("cc", "main.c", "-Lit's/lib", "-lanswer", "-o", "it's/program")
    adb_script("--push", "it's/", "exec", "--", "it's/program", status=42)


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        ([], 1, "no phone is ready (error: no devices"),
        (["--tree", "."], 1, "make android"),
        (["--push", "absent"], 1, "absent does not exist"),
        (["--push"], 2, "Usage:"),
        (["--sprint", "x"], 2, "Usage:"),
    ],
)
def test_what_is_missing_is_named(arguments, status, words):
    assert words in adb_script(*arguments, status=status).stderr
