#!/usr/bin/env bash
# Adds OpenAI's whisper-tiny to build/models, as F16 and Q8_0, and whisper.cpp's sample of speech.
source "$(dirname "$0")/common.sh"

make_models() {
    say "Downloading whisper-tiny (151 MB) and converting it"
    PYTHONPATH=$root/build/sources/llama.cpp/gguf-py "$python" \
        "$root/scripts/convert_whisper.py" openai/whisper-tiny "$1/whisper-tiny-f16.bin"
    env -u GGML_BACKEND_PATH "$root/build/hosts/whisper-quantize" \
        "$1/whisper-tiny-f16.bin" "$1/whisper-tiny-q8_0.bin" q8_0 >"$1/log" 2>&1 ||
        die "whisper-quantize failed: $(tail -n 3 "$1/log")"
    rm "$1/log"
    cp "$root/build/whisper.cpp/samples/jfk.wav" "$1"
}

provide_models "$store/whisper-models-$(fingerprint "$0" "$root/scripts/convert_whisper.py")" \
    make_models
