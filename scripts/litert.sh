#!/usr/bin/env bash
# Provides build/litert, the Python packages of LiteRT, and adds .tflite files to build/models:
# ResNet-18, and MediaPipe's 14 trained models in mediapipe/.
source "$(dirname "$0")/common.sh"
scripts=$root/scripts
pip=$root/build/venv/bin/pip

install_litert() {
    say "Installing LiteRT and LiteRT-LM"
    "$pip" install -q --no-deps --target "$1" -r "$scripts/litert-requirements.txt"
}

# Later releases have no models.
mediapipe_release=0.10.21
fetch_mediapipe() {
    say "Downloading MediaPipe's models (36 MB)"
    "$pip" download -q --no-deps --only-binary :all: --python-version 3.11 \
        --platform manylinux_2_28_x86_64 -d "$1/wheel" "mediapipe==$mediapipe_release"
    "$python" -m zipfile -e "$1"/wheel/*.whl "$1/wheel"
    mkdir "$1/mediapipe"
    find "$1/wheel" -name '*.tflite' -exec mv -t "$1/mediapipe" {} +
    rm -r "$1/wheel"
}

make_resnet() {
    say "Writing ResNet-18 as .tflite"
    PYTHONPATH=$root/build/litert "$python" "$scripts/resnet18_tflite.py" \
        "$root/build/models/resnet18.onnx" "$1/resnet18.tflite"
}

provide litert "$store/litert-$(fingerprint "$scripts/litert-requirements.txt")" install_litert
provide_models "$store/mediapipe-$mediapipe_release" fetch_mediapipe
recipe=("$scripts"/{resnet18.py,resnet18_tflite.py,tflite_writer.py})
provide_models "$store/resnet18-tflite-$(fingerprint "${recipe[@]}")" make_resnet
