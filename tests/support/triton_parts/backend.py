"""Stands in for NVIDIA's two back ends, which the server's wheel lacks. It runs in the server.

It refuses what their documentation does not list, and runs the file as the config says.
"""

import json
import os
import sys

import numpy as np
import triton_python_backend_utils as triton

PARAMETERS = {
    "onnxruntime": {"intra_op_thread_count", "inter_op_thread_count"},
    "openvino": {"INFERENCE_NUM_THREADS", "NUM_STREAMS", "PERFORMANCE_HINT", "HINT_BF16"},
}


def open_onnxruntime(file, parameters, config):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = int(parameters["intra_op_thread_count"])
    for library in config.get("model_operations", {}).get("op_library_filename", []):
        options.register_custom_ops_library(library)
    session = onnxruntime.InferenceSession(file, options)
    names = [output.name for output in session.get_outputs()]
    return lambda inputs: dict(zip(names, session.run(None, inputs), strict=True))


def open_openvino(file, parameters, _):
    sys.modules["openvino.tools.ovc"] = None
    import openvino

    if parameters.pop("HINT_BF16", "NO") == "YES":
        parameters["INFERENCE_PRECISION_HINT"] = "bf16"
    return openvino.Core().compile_model(file, "CPU", parameters)


class TritonPythonModel:
    def initialize(self, args):
        config = json.loads(args["model_config"])
        parameters = {key: value["string_value"] for key, value in config["parameters"].items()}
        if unknown := parameters.keys() - PARAMETERS[config["backend"]]:
            raise ValueError(f"unknown parameters: {unknown}")
        parts = args["model_repository"], args["model_version"], config["default_model_filename"]
        file = os.path.join(*parts)  # noqa: PTH118
        self.run = globals()[f"open_{config['backend']}"](file, parameters, config)
        self.inputs = [value["name"] for value in config["input"]]
        self.outputs = [value["name"] for value in config["output"]]

    def execute(self, requests):
        feeds = [
            {name: triton.get_input_tensor_by_name(r, name).as_numpy() for name in self.inputs}
            for r in requests
        ]
        outputs = self.run({n: np.concatenate([feed[n] for feed in feeds]) for n in self.inputs})
        ends = np.cumsum([len(feed[self.inputs[0]]) for feed in feeds])[:-1]
        parts = {name: np.split(outputs[name], ends) for name in self.outputs}
        return [
            triton.InferenceResponse([triton.Tensor(n, parts[n][i].copy()) for n in self.outputs])
            for i in range(len(requests))
        ]
