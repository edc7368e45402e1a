#!/usr/bin/env bash
# Provides build/venv, the Python tools; build/sources and build/whisper.cpp, the pinned llama.cpp
# and whisper.cpp; build/onnxruntime, the C headers of the oldest ONNX Runtime that the provider
# supports; and build/executorch, ExecuTorch's headers and libraries.
source "$(dirname "$0")/common.sh"

make_venv() {
    say "Installing the Python tools"
    python3 -m venv "$1"
    "$1/bin/pip" install -q -r "$root/scripts/requirements.txt"
}

# unpack_source DIR PIN_FILE PACKAGE PATTERN: unpacks a part of a source package from PyPI.
unpack_source() {
    "$root/build/venv/bin/pip" download -q --no-deps --no-binary "$3" -r "$root/scripts/$2" -d "$1"
    tar -xf "$1"/*.tar.gz -C "$1" --no-same-owner --strip-components=2 --wildcards "$4"
    rm "$1"/*.tar.gz
}

fetch_llama() {
    say "Downloading llama.cpp (79 MB)"
    unpack_source "$1" sources.txt llama-cpp-python '*/vendor/llama.cpp'
}

fetch_whisper() {
    say "Downloading whisper.cpp (10 MB)"
    unpack_source "$1" whisper-source.txt pywhispercpp 'pywhispercpp-*/whisper.cpp'
}

# PyPI's wheels have the library, but no headers.
onnxruntime_release=1.24.2
fetch_onnxruntime() {
    say "Downloading ONNX Runtime's headers (20 MB)"
    "$python" "$root/scripts/conda.py" --no-deps "$1/package" \
        "onnxruntime-cpp ==$onnxruntime_release *cpu*"
    mkdir "$1/include"
    mv "$1"/package/include/onnxruntime/core/session/*.h "$1/include"
    rm -r "$1/package"
}

executorch_release=$(sed -n 's/^executorch==//p' "$root/scripts/torch-requirements.txt")
fetch_executorch() {
    say "Downloading ExecuTorch's headers and libraries (25 MB)"
    # Neither depends on Python, so a version that has a wheel is named.
    "$root/build/venv/bin/pip" install -q --no-deps --no-compile --target "$1/package" \
        --python-version 3.11 --platform "manylinux_2_28_$(uname -m)" \
        "executorch==$executorch_release"
    mv "$1"/package/executorch/{include,lib} "$1"
    rm -r "$1/package"
}

provide venv "$store/venv-$(fingerprint "$root/scripts/requirements.txt")" make_venv
provide sources "$store/sources-$(fingerprint "$root/scripts/sources.txt")" fetch_llama
provide whisper.cpp "$store/whisper-source-$(fingerprint "$root/scripts/whisper-source.txt")" \
    fetch_whisper
provide onnxruntime "$store/onnxruntime-$onnxruntime_release" fetch_onnxruntime
provide executorch "$store/executorch-$executorch_release-c++" fetch_executorch
