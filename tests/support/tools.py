"""The native command, and the programs in tests/tools: the passes and the engine with no gate."""

import json
import os
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import onnxruntime

from burnish import _core
from tests.support import REPOSITORY

NATIVE = Path(_core.__file__).parent / "bin" / "burnish"
TOOLS = REPOSITORY / "build" / "release"


class Tool:
    """A program that answers each line with a line of JSON."""

    def __init__(self, name):
        program = TOOLS / "bin" / name
        assert program.exists(), f"{program} is missing; `make test` builds it"
        self._command = [program]
        self._process = None

    def _ask(self, request):
        self._process = self._process or self._start()
        print(request, file=self._process.stdin, flush=True)
        if line := self._process.stdout.readline():
            return json.loads(line)
        return {"error": f"it ended with status {self.close()}"}

    def _start(self):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        # Where it finds ONNX Runtime.
        env = {**os.environ, "VIRTUAL_ENV": str(Path(onnxruntime.__file__).parents[4])}
        return subprocess.Popen(self._command, **pipes, env=env, text=True)

    def close(self):
        process, self._process = self._process, None
        if process:
            process.communicate()
        return process and process.returncode


class Rewriter(Tool):
    def __init__(self):
        super().__init__("burnish-rewrite")

    def __call__(self, kind, folder, model, calls=()):
        """The passes that applied. The versions are the .onnx files of the folder."""
        folder.mkdir(exist_ok=True)
        for old in folder.iterdir():
            old.unlink()
        (folder / "source.onnx").write_bytes(model.SerializeToString())
        for number, call in enumerate(calls):
            np.savez(folder / f"{number}.npz", **call)
        return self._ask(f"{kind} {folder}")


@dataclass
class Ran:
    steps: list[str] = field(default_factory=list)
    outputs: list[dict[str, np.ndarray]] = field(default_factory=list)
    """Of each call."""
    rest: list[str] | None = None
    """If the engine does not take the model whole, what it leaves. Nothing is run then."""
    error: str = ""


class Engine(Tool):
    def __init__(self) -> None:
        super().__init__("burnish-run-engine")

    def __call__(self, model: Path, calls: list[dict[str, np.ndarray]], threads: int = 1) -> Ran:
        files = [model.with_name(f"call {number}.npz") for number in range(len(calls))]
        for file, call in zip(files, calls, strict=True):
            np.savez(file, **call)
        request = {"model": str(model), "calls": list(map(str, files)), "threads": threads}
        ran = Ran(**self._ask(json.dumps(request)))
        if ran.rest is None and not ran.error:
            for file in files:
                with np.load(file) as outputs:
                    ran.outputs.append(dict(outputs))
        return ran


def open_plainly(model, optimize=False):
    """In ONNX Runtime, by default with none of its own rewrites."""
    options = onnxruntime.SessionOptions()
    if not optimize:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
