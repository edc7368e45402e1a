"""Real APKs, made with aapt, of libraries that stand in for Qualcomm's and for ours."""

import functools
import shutil
import struct
import tempfile
from pathlib import Path

from programs import run

FRAMEWORK = "/usr/share/android-framework-res/framework-res.apk"
LIB = "lib/arm64-v8a/"
DRIVER = '<uses-native-library android:name="libcdsprpc.so" android:required="false"/>'
UNPACKS = '<meta-data android:name="dev.hexlift.unpacks" android:value="true"/>'
TARGETS = {
    "arm64": "aarch64-linux-android",
    "arm": "armv7a-linux-androideabi",
    "x86-64": "x86_64-linux-android",
    "hexagon": "hexagon",
}


def _tool(name):
    return shutil.which(f"{name}-22") or name


@functools.cache
def library(exports="", imports="", needs=(), machine="arm64", page=16384, code="", flags=()):
    """Symbols have spaces between them. `needs` has names, or pairs of a name and a library."""
    names = imports.split()
    code += "".join(f"char {name}[1];" for name in exports.split())
    code += "".join(f"extern char {name}[];" for name in names)
    code += f"__attribute__((used)) static void *uses[] = {{{', '.join([*names, '0'])}}};"
    pairs = [
        need if isinstance(need, tuple) else (need, library(machine=machine)) for need in needs
    ]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for need, contents in pairs:
            (folder / need).write_bytes(contents)
        (folder / "a.c").write_text(code)
        (folder / "versions").write_text("RELEASE { global: *; };")
        target = f"--target={TARGETS[machine]}"
        run(
            _tool("clang"),
            target,
            "-fno-builtin",
            "-fPIC",
            "-c",
            folder / "a.c",
            "-o",
            folder / "a.o",
        )
        run(
            *(_tool("ld.lld"), "-shared", "-z", f"max-page-size={page}", "-L", folder),
            *(flag.format(folder=folder) for flag in flags),
            *(folder / "a.o", *(f"-l:{need}" for need, _ in pairs), "-o", folder / "a.so"),
        )
        return (folder / "a.so").read_bytes()


def versioned(name, exports):
    """For `needs`: a library whose symbols have a version, as those of the NDK's libc.so do."""
    return name, library(exports, flags=("--version-script={folder}/versions",))


def libc():
    return versioned("libc.so", "malloc free")


def ordinary():
    return library(imports="malloc", needs=(libc(),))


def in_lib(*names):
    return {LIB + name: ordinary() for name in names}


def skel(page=16384):
    return library("skel_invoke", "HAP_debug", ("libc++.so.1",), "hexagon", page)


def qnn(*versions):
    files = in_lib("libQnnHtp.so", "libQnnSystem.so")
    for version in versions:
        stub = library(imports="remote_handle64_open", needs=("libcdsprpc.so",))
        files |= {f"{LIB}libQnnHtpV{version}Stub.so": stub}
        files |= {f"{LIB}libQnnHtpV{version}Skel.so": skel()}
    return files


def manifest(inside=DRIVER, extracts=None, sdk=35, root="", package="com.example.app", after=""):
    extraction = "" if extracts is None else f'android:extractNativeLibs="{str(extracts).lower()}"'
    return f"""<manifest xmlns:android="http://schemas.android.com/apk/res/android"
        package="{package}" {root}>
        <uses-sdk android:minSdkVersion="26" android:targetSdkVersion="{sdk}"/>
        <application {extraction}>{inside}</application>{after}
    </manifest>"""


def apk(files, path="app.apk", stored=None, alignment=16384, **settings):
    """As Gradle does, it stores the files if they are not to be extracted, unless `stored` says."""
    stored = settings.get("extracts") is False if stored is None else stored
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "files").mkdir()
        for file, contents in files.items():
            (folder / "files" / file).parent.mkdir(parents=True, exist_ok=True)
            (folder / "files" / file).write_bytes(contents)
        (folder / "AndroidManifest.xml").write_text(manifest(**settings))
        run(
            *("aapt", "package", "-I", FRAMEWORK, "-M", folder / "AndroidManifest.xml"),
            *(["-0", ""] if stored else []),
            *("-F", folder / "draft.apk", folder / "files"),
        )
        run("zipalign", "-f", alignment, folder / "draft.apk", path)
    return Path(path)


def with_utf8_strings(xml):
    """A compiled manifest with its pool of short ASCII strings in UTF-8, as some tools write it."""
    size, count, _, _, start = struct.unpack_from("<5I", xml, 12)
    offsets, data = b"", b""
    for offset in struct.unpack_from(f"<{count}I", xml, 36):
        at = 8 + start + offset
        text = xml[at + 2 : at + 2 + 2 * xml[at] : 2]
        offsets += struct.pack("<I", len(data))
        data += bytes([len(text), len(text)]) + text + b"\0"
    data += bytes(-len(data) % 4)
    start = 28 + len(offsets)
    pool = struct.pack("<HH6I", 1, 28, start + len(data), count, 0, 1 << 8, start, 0)
    body = pool + offsets + data + xml[8 + size :]
    return struct.pack("<HHI", 3, 8, 8 + len(body)) + body
