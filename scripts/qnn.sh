#!/usr/bin/env bash
# Provides build/qnn, Qualcomm's ONNX Runtime plugin with QNN's libraries and x86 simulator, and
# links it to where libhexlift looks. They come under Qualcomm's licence, which is in the package.
source "$(dirname "$0")/common.sh"

qnn_release=2.7.0
fetch_qnn() {
    say "Downloading onnxruntime-qnn $qnn_release (256 MB unpacked)"
    "$root/build/venv/bin/pip" install -q --no-deps --target "$1" "onnxruntime-qnn==$qnn_release"
}

provide qnn "$store/qnn-$qnn_release" fetch_qnn
for tree in build build/sanitized; do
    mkdir -p "$root/$tree/lib"
    ln -sfn "$store/qnn-$qnn_release/onnxruntime_qnn" "$root/$tree/lib/onnxruntime_qnn"
done
