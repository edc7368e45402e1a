#!/usr/bin/env bash
# Adds SmolLM2-135M-Instruct to build/models, as F16, Q8_0, Q4_0 and Q4_K_M.
source "$(dirname "$0")/common.sh"

make_models() {
    say "Downloading SmolLM2-135M-Instruct (269 MB) and converting it"
    PYTHONPATH=$root/build/sources/llama.cpp/gguf-py "$python" \
        "$root/scripts/convert_llama.py" HuggingFaceTB/SmolLM2-135M-Instruct "$1/smollm2-f16.gguf"
    for type in q4_0 q4_k_m q8_0; do
        say "Quantising it to $type"
        env -u GGML_BACKEND_PATH "$root/build/hosts/llama-quantize" \
            "$1/smollm2-f16.gguf" "$1/smollm2-$type.gguf" "$type" >"$1/log" 2>&1 ||
            die "llama-quantize failed: $(tail -n 3 "$1/log")"
    done
    rm "$1/log"
}

provide_models "$store/models-$(fingerprint "$0" "$root/scripts/convert_llama.py")" make_models
