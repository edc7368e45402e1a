#!/usr/bin/env bash
# Provides build/conda-llama: conda-forge's llama.cpp, which has an older ggml than the pinned one.
source "$(dirname "$0")/common.sh"

release=9222
fetch_llama() {
    say "Downloading conda-forge's llama.cpp $release (with MKL, 0.9 GB unpacked)"
    "$python" "$root/scripts/conda.py" "$1" "llama.cpp ==$release cpu_mkl*"
}

provide conda-llama "$store/conda-llama-$release" fetch_llama
