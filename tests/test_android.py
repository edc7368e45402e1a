"""The Java class, on the JDK, with stand-ins for Android's classes."""

import json
import os
import re
import signal
import subprocess
import time
import zipfile
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest

from programs import HEXLIFT, ROOT, run

JVM = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData"]
LIB = "lib/arm64-v8a/"
COMMON = ["libQnnHtp.so", "libQnnSystem.so", "libLiteRtDispatch_Qualcomm.so"]
OTHERS = [LIB + "libapp.so", LIB + "libLiteRtDispatch_MediaTek.so", "lib/x86_64/libQnnCpu.so"]
STORE = Path("cache/hexlift/libraries")


def pair(version):
    return [f"libQnnHtpV{version}Stub.so", f"libQnnHtpV{version}Skel.so"]


@pytest.fixture(scope="module")
def java(tmp_path_factory):
    classes = tmp_path_factory.mktemp("classes")
    sources = [*(ROOT / "android").rglob("*.java"), *(ROOT / "tests/android").rglob("*.java")]
    flags = ["--release", 8, "-Xlint:all,-options", "-Werror", *(f"-J{flag}" for flag in JVM)]
    run("javac", *flags, "-d", classes, *sources)
    return ["java", *JVM, "-cp", str(classes)]


def write_apk(entries, path="base.apk", release="1", method=zipfile.ZIP_DEFLATED):
    """An entry holds its file's name and the release, unless `entries` gives its contents."""
    with zipfile.ZipFile(path, "w", method, compresslevel=1) as apk:
        for name in entries:
            given = entries[name] if isinstance(entries, dict) else None
            apk.writestr(name, given or f"{Path(name).name} {release}")
    return path


def usual_apk(**keywords):
    return write_apk([LIB + name for name in COMMON + pair(73) + pair(79)] + OTHERS, **keywords)


def outcome(stdout, stderr):
    said = dict(line.split("=", 1) for line in stdout.splitlines())
    said = {name: None if value == "null" else value for name, value in said.items()}
    folder = said["folder"] and Path(said["folder"])
    files = {path.name: path.read_bytes() for path in folder.iterdir()} if folder else {}
    unpacked = sorted(re.findall(r"^unpacked (.*)", stderr, re.MULTILINE))
    return SimpleNamespace(variables=said, folder=folder, files=files, unpacked=unpacked)


def start(java, *apks, phone="", **variables):
    result = run(*java, *(f"-D{fact}" for fact in phone.split()), "App", *apks, **variables)
    return outcome(result.stdout, result.stderr)


def contents(names, release="1"):
    return {name: f"{name} {release}".encode() for name in names}


def test_this_chips_libraries_are_unpacked_once_and_again_after_an_upgrade(java):
    wanted = sorted(COMMON + pair(79))
    first = start(java, usual_apk())
    assert first.files == contents(wanted) and first.unpacked == wanted
    assert not any(path.stat().st_mode & 0o222 for path in first.folder.iterdir())
    again = start(java, "base.apk")
    assert (again.folder, again.unpacked) == (first.folder, [])

    # As for an app of the system: the same path, time and sizes.
    stamp = os.stat("base.apk").st_mtime_ns
    os.utime(usual_apk(release="2"), ns=(stamp, stamp))
    upgraded = start(java, "base.apk")
    assert upgraded.files == contents(wanted, "2") and not first.folder.exists()


def test_what_android_clears_from_the_cache_comes_back(java):
    first = start(java, usual_apk())
    (first.folder / "libQnnHtp.so").unlink()
    again = start(java, "base.apk")
    assert (again.files, again.unpacked) == (first.files, ["libQnnHtp.so"])


@pytest.mark.parametrize(
    ("phone", "wanted"),
    [
        ("maker=Qualcomm model=sm8550-AB", COMMON + pair(73)),
        ("model=SM8650", COMMON),
        ("model=SM9999", COMMON + pair(73) + pair(79)),
        ("sdk=30", COMMON + pair(73) + pair(79)),
        ("maker=Google model=Tensor", []),
    ],
)
def test_the_phone_decides(java, phone, wanted):
    app = start(java, usual_apk(), phone=phone)
    assert app.files == contents(wanted)
    assert app.variables["HEXLIFT_CACHE_DIR"] == str(Path("cache/hexlift").absolute())


def test_the_table_of_chips_is_the_librarys(java):
    chips = json.loads(run(HEXLIFT, "soc", "--json").stdout)["chips"]
    versions = {
        name: chip["hexagon_version"]
        for chip in chips
        for name in (chip["name"], *chip["aliases"])
        if re.fullmatch(r"[A-Z]\w+\d{4}\w*", name)
    }
    said = run(*java, "dev.hexlift.Versions", *versions).stdout.split()
    assert (
        len(versions) > len(chips) and dict(zip(versions, map(int, said), strict=True)) == versions
    )


def test_split_apks_and_skels_among_the_assets(java):
    stub, skel = pair(79)
    plugin = "libonnxruntime_providers_qnn.so"
    base = write_apk([f"assets/flutter_assets/npu/{name}" for name in (skel, pair(73)[1])])
    split = write_apk([LIB + stub, LIB + plugin], "split_config.arm64_v8a.apk")
    app = start(java, base, write_apk(["res/a.png"], "split_config.hdpi.apk"), split)
    assert app.files == contents([stub, skel, plugin])
    assert app.variables["HEXLIFT_QNN_DIR"] == app.variables["ADSP_LIBRARY_PATH"] == str(app.folder)
    assert app.variables["DSP_LIBRARY_PATH"] is None


def test_what_the_app_has_set_is_kept(java):
    paths = {"ADSP_LIBRARY_PATH": "/vendor/a;/vendor/b", "DSP_LIBRARY_PATH": "/vendor/c"}
    app = start(java, usual_apk(), HEXLIFT_CACHE_DIR="/mine", **paths)
    assert all(app.variables[name] == f"{app.folder};{old}" for name, old in paths.items())
    assert (app.variables["HEXLIFT_CACHE_DIR"], app.variables["HEXLIFT_QNN_DIR"]) == ("/mine", None)


def test_libraries_that_android_has_extracted_are_not_copied(java):
    start(java, usual_apk())
    Path("extracted").mkdir()
    for name, data in contents(COMMON + pair(79)).items():
        Path("extracted", name).write_bytes(data)
    assert start(java, "base.apk").folder == Path("extracted").absolute()
    assert not STORE.exists()


def test_litert_gets_a_folder_with_no_other_dispatch_library(java):
    Path("extracted").mkdir()
    for name, data in contents([*COMMON, *pair(79), "libLiteRtDispatch_MediaTek.so"]).items():
        Path("extracted", name).write_bytes(data)
    assert start(java, usual_apk()).files == contents(COMMON + pair(79))


def test_our_libraries_for_litert_are_unpacked(java):
    names = ["libLiteRtCompilerPlugin_Hexlift.so", "libLiteRtDispatch_Hexlift.so"]
    app = start(java, write_apk({LIB + name: name for name in [*names, "libhexlift.so"]}))
    assert app.files == {name: name.encode() for name in names}


def test_a_library_comes_before_an_asset_of_its_name(java):
    names = "assets/x86_64/libQnnHtp.so", LIB + "libQnnHtp.so", "assets/old/libQnnHtp.so"
    app = start(java, write_apk({name: name for name in names}))
    assert app.files == {"libQnnHtp.so": names[1].encode()}


def test_an_app_with_only_hexlift_unpacks_nothing(java):
    app = start(java, write_apk([LIB + "libhexlift.so"]))
    assert (app.folder, app.variables["ADSP_LIBRARY_PATH"]) == (None, None)


def test_no_entry_leaves_the_folder(java, tmp_path):
    names = [
        *(f"{start}{'../' * up}libQnnA.so" for start in ("", LIB, "assets/") for up in (1, 4)),
        *(f"{tmp_path}/libQnnB.so", LIB + "libQnnC/../../x.so", LIB + "..\\libQnnD.so"),
        *("assets/" + "a/" * 30000 + "libQnnE.so", LIB + "libQnnF.so/", LIB + "libQnnHtp.so"),
    ]
    app = start(java, write_apk(names))
    files = {path for path in tmp_path.rglob("*") if path.is_file()}
    assert files == {tmp_path / "base.apk", tmp_path / STORE / "lock", app.folder / "libQnnHtp.so"}


def leftovers():
    return [path.name for path in STORE.rglob("*") if path.is_file() and path.name != "lock"]


def test_a_damaged_apk_is_an_error_and_leaves_nothing(java):
    apk = Path(write_apk({LIB + "libQnnHtp.so": "contents"}, method=zipfile.ZIP_STORED))
    apk.write_bytes(apk.read_bytes().replace(b"contents", b"Contents"))
    assert "libQnnHtp.so is damaged in base.apk" in run(*java, "App", apk, status=1).stderr
    assert leftovers() == []
    apk.write_bytes(b"not a zip")
    assert "cannot read base.apk; install" in run(*java, "App", apk, status=1).stderr


LARGE = {LIB + "libQnnHtp.so": bytes(range(256)) * (1 << 17), LIB + "libQnnSystem.so": b"small"}
LARGE_FILES = {Path(name).name: data for name, data in LARGE.items()}


def test_full_storage_is_an_error_and_leaves_nothing(java):
    result = run("prlimit", "--fsize=100000", *java, "App", write_apk(LARGE), status=1)
    assert "free some storage" in result.stderr and leftovers() == []


def launch(java):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([*java, "App", "base.apk"], text=True, **pipes)


def draft_bytes():
    try:
        return (STORE / "draft").stat().st_size
    except FileNotFoundError:
        return 0


@pytest.fixture
def writing(java):
    """An app that is stopped in the middle of a file. One that gets past it is tried again."""
    for attempt in range(20):
        os.utime(write_apk(LARGE), (attempt, attempt))
        with launch(java) as app:
            while app.poll() is None and draft_bytes() == 0:
                time.sleep(0.001)
            app.send_signal(signal.SIGSTOP)
            if app.returncode is None:
                os.waitid(os.P_PID, app.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
            caught = len(b"small") < draft_bytes() < len(LARGE_FILES["libQnnHtp.so"])
            if caught:
                yield app
            app.kill()
        if caught:
            return
        (STORE / "draft").unlink(missing_ok=True)
    pytest.fail("the app was never caught writing")


def test_a_kill_in_the_middle_of_a_file(java, writing):
    writing.kill()
    writing.wait()
    assert leftovers() == ["draft"]
    assert start(java, "base.apk").files == LARGE_FILES
    assert sorted(leftovers()) == sorted(LARGE_FILES)


def test_a_second_process_waits_for_the_first(java, writing):
    with launch(java) as waiting:
        assert waiting.stdout.readline() == "started=yes\n"
        with pytest.raises(subprocess.TimeoutExpired):
            waiting.wait(timeout=2)
        writing.send_signal(signal.SIGCONT)
        first, second = (outcome(*app.communicate(timeout=600)) for app in (writing, waiting))
    assert first.files == second.files == LARGE_FILES
    assert (first.unpacked, second.unpacked) == (sorted(LARGE_FILES), [])


def test_the_manifest_names_the_driver_and_does_not_require_it():
    manifest = ElementTree.parse(ROOT / "android/src/main/AndroidManifest.xml")
    entry = manifest.find("application/uses-native-library")
    values = {name.partition("}")[2]: value for name, value in entry.attrib.items()}
    assert values == {"name": "libcdsprpc.so", "required": "false"}
