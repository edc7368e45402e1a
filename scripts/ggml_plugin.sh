#!/usr/bin/env bash
# Builds the ggml plugin for a checkout of llama.cpp, whisper.cpp or ggml.
# Usage: ggml_plugin.sh CHECKOUT OUTPUT_FOLDER
source "$(dirname "$0")/common.sh"

[ -n "${1-}" ] || die "name your llama.cpp, whisper.cpp or ggml: make ggml-plugin GGML_SRC=FOLDER"
# make leaves a tilde as it is.
ggml=${1/#\~\//$HOME/} out=${2/#\~\//$HOME/}
if [ -e "$ggml/ggml/include/ggml.h" ]; then ggml=$ggml/ggml; fi
[ -e "$ggml/include/ggml.h" ] && [ -e "$ggml/src/ggml-backend-impl.h" ] ||
    die "$1 has no source of ggml; GGML_SRC must be a checkout of llama.cpp, whisper.cpp or ggml"

say "Building the plugin for $ggml"
# From scratch, as the files of another checkout may be older than the last build.
objects=$(mktemp -d)
trap 'rm -rf "$objects"' EXIT
cmake -S "$root/frontends/ggml/checkout" -B "$objects" -G Ninja --log-level=WARNING \
    -DCMAKE_BUILD_TYPE=Release -DHEXLIFT_GGML_SOURCE="$(realpath "$ggml")" \
    -DHEXLIFT_LIBRARY="$root/build/lib/libhexlift.so"
cmake --build "$objects" ||
    die "the plugin does not compile with this ggml; frontends/ggml/versions.h is where to adapt it"
install -D -t "$out" "$objects/libggml-hexlift.so"
say "To use it, set GGML_BACKEND_PATH=$(realpath "$out")/libggml-hexlift.so"
