#!/usr/bin/env bash
# Builds the wheel in build/dist, with the libraries that the command needs copied into it.
source "$(dirname "$0")/common.sh"

tools=(auditwheel==6.8.2 patchelf==0.19.3.0)
install_tools() {
    say "Installing ${tools[*]}"
    python3 -m venv "$1"
    "$1/bin/pip" install -q "${tools[@]}"
}
provide wheel-tools "$store/wheel-tools-$(fingerprint <(echo "${tools[*]}"))" install_tools

cd "$root"
export PATH=$root/build/wheel-tools/bin:$PATH
rm -rf build/dist build/wheel/plain
say "Building the wheel"
pip wheel -q --no-deps --wheel-dir build/wheel/plain .
auditwheel repair --exclude libexecutorch.so --wheel-dir build/dist build/wheel/plain/*.whl
