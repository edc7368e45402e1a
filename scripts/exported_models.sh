#!/usr/bin/env bash
# Adds vision networks with random weights to build/models, each float, A8W8 and A16W8:
# NAME[-small][-argmax|-cut][-a8w8|-a16w8].onnx. See docs/development.md.
source "$(dirname "$0")/common.sh"
scripts=$root/scripts
torch=$root/build/torch
photos=$root/build/models/photos/calibration

export_network() {
    "$scripts/torch.sh"
    say "Exporting $network, and quantising it"
    YOLO_OFFLINE=true YOLO_AUTOINSTALL=false YOLO_VERBOSE=false YOLO_CONFIG_DIR=$torch \
        "$torch/bin/python" "$scripts/export.py" "$photos" "$network" "$1"
    local full
    mapfile -t full < <(find "$1" -name '*.onnx' ! -name '*-small*')
    "$python" "$scripts/quantize.py" "$photos" "$1"/*-small*.onnx
    "$python" "$scripts/quantize.py" --most 4 "$photos" "${full[@]}"
}

recipe=$(fingerprint "$0" "$scripts"/{torch-requirements.txt,export.py,photos.{py,sh},quantize.py})
for network in yolo26n efficientnetv2-s lraspp deeplabv3 fcn-resnet50; do
    provide_models "$store/$network-$recipe" export_network
done
