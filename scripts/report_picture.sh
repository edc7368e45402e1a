#!/usr/bin/env bash
# Makes docs/report.png: the page for ResNet-18 at A8W8, compared with float on the test photographs.
# It needs `make build models`.
source "$(dirname "$0")/common.sh"

"$root/scripts/packages.sh" full
models=$root/build/models
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

"$root/build/bin/hexlift" compile "$models/resnet18.onnx" -o resnet18.hxl \
    --calibrate "$models/photos/calibration"
"$root/build/bin/hexlift" compare resnet18.hxl "$models/photos/test" --route hvx \
    --reference "$models/resnet18.onnx" --report report.html

# The sandbox cannot start as root, and the page has no script.
chromium --headless --no-sandbox --user-data-dir=profile --hide-scrollbars --disable-lcd-text \
    --disable-background-networking --host-resolver-rules='MAP * ~NOTFOUND' \
    --window-size=1200,1020 --screenshot=page.png report.html
"$root/build/venv/bin/python" -c '
import sys
from PIL import Image
Image.open("page.png").convert("RGB").quantize(128).save(sys.argv[1], optimize=True)
' "$root/docs/report.png"
