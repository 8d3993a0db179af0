"""The passes with no gate behind them, through tests/tools/rewrite.cpp."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime

TOOLS = Path(__file__).resolve().parents[2] / "build" / "release"


class Rewriter:
    def __init__(self):
        program = TOOLS / "bin" / "burnish-rewrite"
        assert program.exists(), f"{program} is missing; `make test` builds it"
        self._command = [program]
        self._process = None

    def __call__(self, kind, folder, model, calls=()):
        """The passes that applied. The versions are the .onnx files of the folder."""
        folder.mkdir(exist_ok=True)
        for old in folder.iterdir():
            old.unlink()
        (folder / "source.onnx").write_bytes(model.SerializeToString())
        for number, call in enumerate(calls):
            np.savez(folder / f"{number}.npz", **call)
        self._process = self._process or self._start()
        print(kind, folder, file=self._process.stdin, flush=True)
        if line := self._process.stdout.readline():
            return json.loads(line)
        return {"error": f"it ended with status {self.close()}"}

    def _start(self):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        env = {**os.environ, "VIRTUAL_ENV": sys.prefix}  # Where it finds ONNX Runtime.
        return subprocess.Popen(self._command, **pipes, env=env, text=True)

    def close(self):
        process, self._process = self._process, None
        if process:
            process.communicate()
        return process and process.returncode


def open_plainly(model, optimize=False):
    """In ONNX Runtime, by default with none of its own rewrites."""
    options = onnxruntime.SessionOptions()
    if not optimize:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
