"""Measure what Burnish itself costs: in each call of a package, and in a whole small job."""

import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import burnish
from benchmarks.harness.isolation import isolated
from benchmarks.harness.options import Options
from benchmarks.harness.output import Cells
from benchmarks.harness.timing import ROUNDS, median_interval, paired_rounds, seconds_per_call
from benchmarks.rivals.runners import open_onnxruntime

CALLS = 500
SCRIPT_ROUNDS = 5
UNITS = {"s": 1, "µs": 1e6}

# What any tool must do for Navigator's example.
BARE_EXPORT = """
import torch
torch.onnx.export(
    torch.nn.Linear(5, 7).eval(), (torch.randn(3, 5),), "bare.onnx",
    dynamic_shapes=({0: "batch"},), verbose=False,
)
"""


def compare(ours: Callable[[], Any], bare: Callable[[], Any], calls: list[int], unit: str) -> Cells:
    """`calls` has the number of calls in each round."""
    laps = {"Burnish": partial(seconds_per_call, ours), "Without": partial(seconds_per_call, bare)}
    seconds = paired_rounds(laps, calls, seed=0)
    times = {name: UNITS[unit] * np.array(own) for name, own in seconds.items()}
    medians = {name: statistics.median(own) for name, own in times.items()}
    added = median_interval(list(times["Burnish"] - times["Without"]))
    return {"Unit": unit, **medians, "Added": added}


def of_call(nested: bool, options: Options) -> Cells:
    """Against the winner's file in ONNX Runtime's own Python interface, on ready arrays."""
    import torch

    class Nested(torch.nn.Module):
        def forward(self, pair: Any, mask: Any, scale: float = 1) -> Any:
            return {"sum": pair[0] + pair[1], "masked": pair[0] * mask * scale}

    x = torch.ones(1, 8)
    module = Nested() if nested else torch.nn.Linear(8, 8)
    call = burnish.Call((x, x), mask=x, scale=2) if nested else burnish.Call(x)
    package = burnish.optimize(module, [call] * 4, runtimes="onnxruntime", threads=1)
    with tempfile.TemporaryDirectory() as folder:
        burnish.export(package, Path(folder, "bare"), to="onnx")
        run = open_onnxruntime(Path(folder, "bare", "model.onnx"), shapes={}, threads=1)
    feed = {info.name: x.numpy() for info in package.inputs}
    ours = partial(package, *call.args, **call.kwargs)
    return compare(ours, partial(run, feed), [CALLS] * ROUNDS, "µs")


def of_navigator_script(options: Options) -> Cells:
    def python(*arguments: str | Path) -> Callable[[], object]:
        command, folder = [sys.executable, *arguments], options.folder("overhead")
        return partial(subprocess.run, command, cwd=folder, check=True)

    script = options.shared.absolute() / "reference" / "navigator_torch_linear.py"
    ours, bare = python("-m", "burnish.navigator", script), python("-c", BARE_EXPORT)
    return compare(ours, bare, [1] * SCRIPT_ROUNDS, "s")


MODELS = {
    "one_tensor": partial(of_call, False),
    "nested_tensors": partial(of_call, True),
    "navigator_script": of_navigator_script,
}


def measure(name: str, options: Options) -> Iterator[Cells]:
    yield isolated(options.folder("overhead") / f"{name}.log", MODELS[name], options)
