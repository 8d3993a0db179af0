"""What tests and benchmarks share. Here: small seeded models, and the command as a user runs it."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator

REPOSITORY = Path(__file__).resolve().parents[2]
_BESIDE_PYTHON = Path(sys.executable).with_name("burnish")
# `make gpu-check` installs into a folder of its own.
COMMAND = _BESIDE_PYTHON if _BESIDE_PYTHON.exists() else Path(shutil.which("burnish") or "burnish")
FEATURES = 16
CLASSES = 4
# The least search, for tests of what surrounds it.
QUICK = {"runtimes": "onnxruntime", "threads": 1}
ON_ENGINE = {"runtimes": "burnish", "threads": 1}
QUICK_FLAGS = ("--runtime", "onnxruntime", "--threads", "1")


def value(name, shape, dtype=TensorProto.FLOAT):
    return helper.make_tensor_value_info(name, dtype, shape)


def make_model(nodes, inputs, outputs, weights=None, opset=17) -> onnx.ModelProto:
    constants = [numpy_helper.from_array(array, name) for name, array in (weights or {}).items()]
    graph = helper.make_graph(nodes, "test", inputs, outputs, constants)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=8)


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(np.float32)


def features(count, seed=1):
    return normal(count, FEATURES, seed=seed)


def classifier(hidden=32, opset=17) -> onnx.ModelProto:
    """x: f32[batch,16] -> logits: f32[batch,4]"""
    nodes = [
        helper.make_node("MatMul", ["x", "w1"], ["a"]),
        helper.make_node("Relu", ["a"], ["b"]),
        helper.make_node("MatMul", ["b", "w2"], ["c"]),
        helper.make_node("Relu", ["c"], ["d"]),
        helper.make_node("MatMul", ["d", "w3"], ["logits"]),
    ]
    weights = {
        "w1": normal(FEATURES, hidden, seed=2) / 4,
        "w2": normal(hidden, hidden, seed=3) / np.float32(hidden**0.5),
        "w3": normal(hidden, CLASSES, seed=4) / np.float32(hidden**0.5),
    }
    inputs, outputs = [value("x", ["batch", FEATURES])], [value("logits", ["batch", CLASSES])]
    return make_model(nodes, inputs, outputs, weights, opset)


def two_by_two() -> onnx.ModelProto:
    """(z, a) -> (z - a, z + a). Neither list is in the order of the alphabet."""
    nodes = [
        helper.make_node("Sub", ["z", "a"], ["minus"]),
        helper.make_node("Add", ["z", "a"], ["both"]),
    ]
    shape = ["batch", "width"]
    return make_model(
        nodes, [value("z", shape), value("a", shape)], [value("minus", shape), value("both", shape)]
    )


def embedding(length="length") -> onnx.ModelProto:
    """A row of a table for each token."""
    return make_model(
        [helper.make_node("Gather", ["table", "input_ids"], ["vectors"])],
        [value("input_ids", ["batch", length], TensorProto.INT64)],
        [value("vectors", ["batch", length, 8])],
        {"table": normal(64, 8)},
    )


def reference(model, **inputs):
    """The first output, from onnx's own evaluator."""
    source = model if isinstance(model, onnx.ModelProto) else str(model)
    return ReferenceEvaluator(source).run(None, inputs)[0]


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=1e-3, atol=1e-4)


def snapshot(folder: Path):
    """Every entry under the folder, with the bytes of each file."""
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@dataclass
class Finished:
    status: int
    out: str
    err: str

    def expect(self, status: int) -> "Finished":
        assert self.status == status, f"{self.out}\n{self.err}"
        return self

    def json(self):
        return json.loads(self.out)


def run_command(args, folder, env=None, program=COMMAND) -> Finished:
    done = subprocess.run(
        [program, *map(str, args)],
        cwd=folder,
        env=os.environ | (env or {}),
        capture_output=True,
        text=True,
        timeout=600,
    )
    return Finished(done.returncode, done.stdout, done.stderr)


@dataclass
class Cli:
    folder: Path

    def __call__(self, *args, env=None, program=COMMAND) -> Finished:
        return run_command(args, self.folder, env, program)

    def refuses(self, *args, cause, next_step, **options) -> None:
        """Exit status 2, the cause on one line and the next step on another, and no change."""
        before = snapshot(self.folder)
        finished = self(*args, **options).expect(2)
        first, second = finished.err[finished.err.index("error: ") :].splitlines()
        assert cause in first
        assert next_step in second
        assert finished.out == ""
        assert snapshot(self.folder) == before
