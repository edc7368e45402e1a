#!/usr/bin/env bash
# Provides build/hosts: llama.cpp's programs, built from unmodified source.
source "$(dirname "$0")/common.sh"

build_hosts() {
    say "Building llama.cpp (once; about 10 minutes on two cores)"
    # Only ggml and its test compute, so only they are optimised. That halves this build's time.
    echo 'add_compile_options(-O2)' >"$1/ggml.cmake"
    echo 'cmake_language(DEFER CALL target_compile_options test-backend-ops PRIVATE -O2)' \
        >"$1/test.cmake"
    cmake -S "$root/build/sources/llama.cpp" -B "$1/objects" -G Ninja --log-level=ERROR \
        -DCMAKE_BUILD_TYPE=Release -DCMAKE_CXX_FLAGS_RELEASE=-DNDEBUG \
        -DCMAKE_C_FLAGS_RELEASE=-DNDEBUG -DCMAKE_PROJECT_ggml_INCLUDE="$1/ggml.cmake" \
        -DCMAKE_PROJECT_llama.cpp_INCLUDE="$1/test.cmake" \
        -DCMAKE_BUILD_RPATH_USE_ORIGIN=ON -DBUILD_SHARED_LIBS=ON -DGGML_BACKEND_DL=ON \
        -DGGML_NATIVE=OFF -DGGML_CCACHE=OFF -DLLAMA_OPENSSL=OFF -DLLAMA_BUILD_SERVER=OFF \
        -DLLAMA_BUILD_APP=OFF -DLLAMA_BUILD_EXAMPLES=OFF -DLLAMA_USE_PREBUILT_UI=OFF
    cmake --build "$1/objects" -j "$(nproc)" --target \
        llama-completion llama-perplexity llama-quantize llama-bench test-backend-ops
    mv "$1"/objects/bin/* "$1"
    rm -r "$1/objects" "$1"/*.cmake
}

provide hosts "$store/hosts-$(fingerprint "$0" "$root/scripts/sources.txt")" build_hosts
