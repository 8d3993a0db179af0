"""A fresh environment that has one stock runtime, and nothing of Burnish."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np

# Each follows docs/deployment.md.
LOADERS = {
    "onnxruntime": """
import onnxruntime
options = onnxruntime.SessionOptions()
if description["runtime"] == "burnish":
    options.register_custom_ops_library(f"{folder}/libburnish_engine.so")
options.intra_op_num_threads = settings["threads"] // settings.get("streams", 1)
if not settings["optimize"]:
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
session = onnxruntime.InferenceSession(f"{folder}/model.onnx", options)
def run(inputs):
    return dict(zip([output.name for output in session.get_outputs()], session.run(None, inputs)))
""",
    "openvino": """
import openvino
config = {"INFERENCE_NUM_THREADS": settings["threads"]}
config["NUM_STREAMS"] = str(settings.get("streams", 1))
config["INFERENCE_PRECISION_HINT"] = settings["precision"]
config["DYNAMIC_QUANTIZATION_GROUP_SIZE"] = "0"
model = openvino.Core().compile_model(f"{folder}/model.xml", "CPU", config)
def run(inputs):
    request = model.create_infer_request()
    request.start_async(inputs)
    request.wait()
    return {port.any_name: array for port, array in request.results.items()}
""",
}
SCRIPT = """
import importlib.util, json, sys, numpy
assert not importlib.util.find_spec("burnish")
folder, *files = sys.argv[1:]
description = json.load(open(f"{folder}/settings.json"))
settings = description["settings"]
%s
for file in files:
    numpy.savez(file, **run(dict(numpy.load(file))))
"""


def run_stock(runtime, export, calls, folder):
    """The outputs of each call. `folder` keeps the environment."""
    env = {k: v for k, v in os.environ.items() if k not in ("VIRTUAL_ENV", "PYTHONPATH")}
    python = folder / runtime / "bin" / "python"

    def run(*args):
        done = subprocess.run(args, cwd=folder, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

    if not python.exists():
        uv = shutil.which("uv", path=f"{Path(sys.executable).parent}{os.pathsep}{env['PATH']}")
        run(uv, "venv", "--python", sys.executable, runtime)
        run(uv, "pip", "install", "--python", python, runtime)
        run(uv, "pip", "uninstall", "--python", python, "openvino-telemetry")
    files = [folder / f"call{number}.npz" for number in range(len(calls))]
    for file, call in zip(files, calls, strict=True):
        np.savez(file, **call)
    run(python, "-c", SCRIPT % LOADERS[runtime], export, *files)
    return [dict(np.load(file)) for file in files]
