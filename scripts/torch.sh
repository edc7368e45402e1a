#!/usr/bin/env bash
# Makes build/torch, a Python environment with torch for the CPU, ExecuTorch and the exporters, and
# adds the weights of ResNet-18 to build/models.
source "$(dirname "$0")/common.sh"

# PyPI's torch brings 4 GB for CUDA, and conda-forge has one that does not.
packages=('python 3.11.*' pip 'pytorch-cpu ==2.13.0' 'torchvision ==0.28.0 cpu*')
requirements=$root/scripts/torch-requirements.txt
torch=$store/torch-$(fingerprint <(echo "${packages[*]}"))

install_torch() {
    say "Installing torch for the CPU (400 MB to download, 2 GB on disk)"
    "$python" "$root/scripts/conda.py" "$1" "${packages[@]}"
}

# These are a layer of their own, so that a new pin does not fetch torch again.
install_requirements() {
    say "Installing ExecuTorch and the exporters"
    "$torch/bin/python" -m venv --system-site-packages --without-pip "$1"
    "$1/bin/python" -m pip install -q --no-deps --no-compile --root-user-action ignore \
        -r "$requirements"
}

fill_once "$torch" install_torch
provide torch "$torch-$(fingerprint "$requirements")" install_requirements

fetch_resnet() {
    say "Downloading the weights of ResNet-18 for torch (47 MB)"
    "$python" -c 'import shutil, sys, huggingface_hub as hub
shutil.copyfile(hub.hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"), sys.argv[1])' \
        "$1/resnet18.safetensors"
}
provide_models "$store/resnet18-a1-in1k" fetch_resnet
