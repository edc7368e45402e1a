#!/usr/bin/env bash
# Adds vision networks with random weights to build/models, each float, A8W8 and A16W8:
# NAME[-small][-argmax|-cut][-a8w8|-a16w8].onnx. See docs/development.md.
source "$(dirname "$0")/common.sh"
scripts=$root/scripts
photos=$root/build/models/photos/calibration

# PyPI's torch brings 4 GB for CUDA, and conda-forge has one that does not.
torch_packages=('python 3.11.*' pip 'pytorch-cpu ==2.13.0' 'torchvision ==0.28.0 cpu*')
torch=$store/torch-$(fingerprint <(echo "${torch_packages[*]}") "$scripts/export-requirements.txt")

install_torch() {
    say "Installing torch for the CPU (400 MB to download, 2 GB on disk)"
    "$python" "$scripts/conda.py" "$1" "${torch_packages[@]}"
    "$1/bin/python" -m pip install -q --no-deps --root-user-action ignore \
        -r "$scripts/export-requirements.txt"
}

export_network() {
    fill_once "$torch" install_torch
    say "Exporting $network, and quantising it"
    YOLO_OFFLINE=true YOLO_AUTOINSTALL=false YOLO_VERBOSE=false YOLO_CONFIG_DIR=$torch \
        "$torch/bin/python" "$scripts/export.py" "$photos" "$network" "$1"
    local full
    mapfile -t full < <(find "$1" -name '*.onnx' ! -name '*-small*')
    "$python" "$scripts/quantize.py" "$photos" "$1"/*-small*.onnx
    "$python" "$scripts/quantize.py" --most 4 "$photos" "${full[@]}"
}

recipe=$(fingerprint "$0" "$scripts"/{export-requirements.txt,export.py,photos.{py,sh},quantize.py})
for network in yolo26n efficientnetv2-s lraspp deeplabv3 fcn-resnet50; do
    provide_models "$store/$network-$recipe" export_network
done
