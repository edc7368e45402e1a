"""A program that uses Qualcomm's own provider, which the tests keep out of their process.

qualcomm_provider.py fp16 ID...   Prints whether QNN compiles FP16 for each of its chip ids.
qualcomm_provider.py JOBS.json    Compiles models to EPContext models, and runs those.
"""

import json
import sys
from pathlib import Path

import numpy as np
import onnx.parser
import onnxruntime
import onnxruntime_qnn

NAME = "QNNExecutionProvider"


def session(model, options, config):
    devices = [device for device in onnxruntime.get_ep_devices() if device.ep_name == NAME]
    settings = onnxruntime.SessionOptions()
    for key, value in config.items():
        settings.add_session_config_entry(key, value)
    settings.add_provider_for_devices(devices, {"backend_type": "htp"} | options)
    return onnxruntime.InferenceSession(model, settings)


def has_fp16(qnn_id):
    model = onnx.parser.parse_model(
        '<ir_version: 10, opset_import: ["": 21]> '
        "g (float16[2, 8] x, float16[8, 8] w) => (float16[2, 8] y) { y = MatMul(x, w) }"
    )
    config = {"session.record_ep_graph_assignment_info": "1"}
    made = session(model.SerializeToString(), {"soc_model": qnn_id}, config)
    return [part.ep_name for part in made.get_provider_graph_assignment_info()] == [NAME]


def compile_and_run(model, target, embed, options, feeds):
    config = {
        "ep.context_enable": "1",
        "ep.context_embed_mode": str(int(embed)),
        "ep.context_file_path": target,
    }
    session(model, options, config)
    if feeds:
        outputs = session(target, options, {}).run(None, dict(np.load(feeds)))
        np.savez(Path(target).with_suffix(".npz"), *outputs)


if __name__ == "__main__":
    onnxruntime.register_execution_provider_library(NAME, onnxruntime_qnn.get_library_path())
    if sys.argv[1] == "fp16":
        print(json.dumps({qnn_id: has_fp16(qnn_id) for qnn_id in sys.argv[2:]}))
    else:
        for job in json.loads(Path(sys.argv[1]).read_text()):
            compile_and_run(**job)
