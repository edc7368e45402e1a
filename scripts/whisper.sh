#!/usr/bin/env bash
# Adds whisper.cpp's programs to build/hosts, built from unmodified source on llama.cpp's ggml.
source "$(dirname "$0")/common.sh"

llama=$(dirname "$(realpath -e "$root/build/hosts/llama-quantize")")

# ggml looks for its CPU backend beside the program's real path. So this folder has links to all of
# llama.cpp's files, and takes the place of that one.
build_whisper() {
    say "Building whisper.cpp (once; about a minute)"
    ln -s -t "$1" "$llama"/*
    mkdir "$1/project"
    cat >"$1/project/CMakeLists.txt" <<'END'
cmake_minimum_required(VERSION 3.25)
project(whisper_programs C CXX)
add_library(ggml INTERFACE)
target_include_directories(ggml INTERFACE ${GGML_INCLUDE})
target_link_libraries(ggml INTERFACE ${HOSTS}/libggml.so ${HOSTS}/libggml-base.so)
add_subdirectory(${WHISPER_SOURCE} whisper)
END
    cmake -S "$1/project" -B "$1/objects" -G Ninja --log-level=ERROR -Wno-deprecated \
        -DWHISPER_SOURCE="$root/build/whisper.cpp" -DHOSTS="$1" \
        -DGGML_INCLUDE="$root/build/sources/llama.cpp/ggml/include" -DCMAKE_BUILD_TYPE=Release \
        -DCMAKE_CXX_FLAGS_RELEASE=-DNDEBUG -DBUILD_SHARED_LIBS=OFF -DWHISPER_BUILD_EXAMPLES=ON
    cmake --build "$1/objects" -j "$(nproc)" --target whisper-cli whisper-quantize
    mv "$1"/objects/bin/* "$1"
    rm -r "$1/objects" "$1/project"
}

inputs=("$0" "$root"/scripts/{whisper-source.txt,hosts.sh,sources.txt})
provide hosts "$store/whisper-hosts-$(fingerprint "${inputs[@]}")" build_whisper
