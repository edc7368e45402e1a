#!/usr/bin/env bash
# Adds the trained ONNX models to build/models: ResNet-18, float and quantised, and MiniLM.
source "$(dirname "$0")/common.sh"
scripts=$root/scripts

make_resnet() {
    say "Downloading ResNet-18 (47 MB), and writing it as ONNX"
    "$python" "$scripts/resnet18.py" "$1"
    say "Quantising it to A8W8 and A16W8"
    "$python" "$scripts/quantize.py" "$root/build/models/photos/calibration" "$1/resnet18.onnx"
}

# download REPOSITORY FILE DESTINATION
download() {
    "$python" -c 'import shutil, sys, huggingface_hub as hub
shutil.copyfile(hub.hf_hub_download(*sys.argv[1:3]), sys.argv[3])' "$@"
}

fetch_minilm() {
    say "Downloading all-MiniLM-L6-v2 (113 MB)"
    download Xenova/all-MiniLM-L6-v2 onnx/model.onnx "$1/minilm.onnx"
    download Xenova/all-MiniLM-L6-v2 onnx/model_quantized.onnx "$1/minilm-quantized.onnx"
}

"$scripts/photos.sh"
provide_models "$store/minilm-$(fingerprint "$0")" fetch_minilm
recipe=("$0" "$scripts"/{photos.sh,photos.py,quantize.py,resnet18.py})
provide_models "$store/resnet18-$(fingerprint "${recipe[@]}")" make_resnet
