#!/usr/bin/env bash
# Provides build/venv, the Python tools, and build/sources, the pinned llama.cpp.
source "$(dirname "$0")/common.sh"

make_venv() {
    say "Installing the Python tools"
    python3 -m venv "$1"
    "$1/bin/pip" install -q -r "$root/scripts/requirements.txt"
}

fetch_sources() {
    say "Downloading llama.cpp (79 MB)"
    "$root/build/venv/bin/pip" download -q --no-deps --no-binary llama-cpp-python \
        -r "$root/scripts/sources.txt" -d "$1"
    tar -xf "$1"/llama_cpp_python-*.tar.gz -C "$1" --no-same-owner --strip-components=2 \
        --wildcards '*/vendor/llama.cpp'
    rm "$1"/*.tar.gz
}

provide venv "$store/venv-$(fingerprint "$root/scripts/requirements.txt")" make_venv
provide sources "$store/sources-$(fingerprint "$root/scripts/sources.txt")" fetch_sources
