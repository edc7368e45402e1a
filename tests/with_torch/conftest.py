"""These tests run in build/torch, as they import torch and ExecuTorch."""

import os
import sys

import pytest
import torch

os.environ["QNN_SDK_ROOT"] = ""  # Else ExecuTorch's Qualcomm backend would download its SDK.
os.environ |= {"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false", "YOLO_VERBOSE": "false"}
os.environ["YOLO_CONFIG_DIR"] = sys.prefix
torch.set_num_threads(1)
pytest.register_assert_rewrite("lowering")
