"""What Burnish itself costs: in each call of a package, and in a whole small job."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from timing import median_interval

ROUNDS = 40
CALLS = 500
SCRIPT_ROUNDS = 5

# What any tool must do for Navigator's example.
BARE_EXPORT = """
import torch
torch.onnx.export(
    torch.nn.Linear(5, 7).eval(), (torch.randn(3, 5),), "bare.onnx",
    dynamic_shapes=({0: "batch"},), verbose=False,
)
"""


def _microseconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    for _ in range(CALLS):
        call()
    return 1e6 * (time.perf_counter() - start) / CALLS


def _row(name: str, module: Any, call: Any) -> dict[str, str]:
    """Against the winner's file in ONNX Runtime's own Python interface, on ready arrays."""
    import numpy as np
    import onnxruntime

    import burnish

    package = burnish.optimize(module, [call] * 4, runtimes="onnxruntime", threads=1)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(package._core.variants()[0][3], options)
    feed = {info.name: np.ones((1, 8), np.float32) for info in package.inputs}
    laps = [
        (
            _microseconds(lambda: package(*call.args, **call.kwargs)),
            _microseconds(lambda: session.run(None, feed)),
        )
        for _ in range(ROUNDS)
    ]
    added = median_interval([ours - bare for ours, bare in laps])
    return {
        "Call": name,
        "Package, µs": f"{statistics.median(ours for ours, _ in laps):.1f}",
        "ONNX Runtime alone, µs": f"{statistics.median(bare for _, bare in laps):.1f}",
        "Added, µs": f"{added.value:.1f} ({added.low:.1f} to {added.high:.1f})",
    }


def of_calls() -> list[dict[str, str]]:
    import torch

    import burnish

    class Nested(torch.nn.Module):
        def forward(self, pair: Any, mask: Any, scale: float = 1) -> Any:
            return {"sum": pair[0] + pair[1], "masked": pair[0] * mask * scale}

    x = torch.ones(1, 8)
    return [
        _row("One tensor in and out", torch.nn.Linear(8, 8), burnish.Call(x)),
        _row(
            "Three in, nested; a dict of two out", Nested(), burnish.Call((x, x), mask=x, scale=2)
        ),
    ]


def of_navigator_script(shared: Path, work: Path) -> dict[str, str]:
    def seconds(*arguments: str | Path) -> float:
        start = time.perf_counter()
        subprocess.run([sys.executable, *arguments], cwd=work, check=True, capture_output=True)
        return time.perf_counter() - start

    script = shared / "reference" / "navigator_torch_linear.py"
    laps = [
        (seconds("-m", "burnish.navigator", script), seconds("-c", BARE_EXPORT))
        for _ in range(SCRIPT_ROUNDS)
    ]
    return {
        "Script": script.name,
        "Through Burnish, s": f"{statistics.median(ours for ours, _ in laps):.1f}",
        "PyTorch's import and export, s": f"{statistics.median(bare for _, bare in laps):.1f}",
        "Added, s": f"{statistics.median(ours - bare for ours, bare in laps):.1f}",
    }
