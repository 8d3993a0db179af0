"""Run `burnish bench` on each of its ten short names.

A model whose weights the hub does not give is timed with random ones. Each model's whole report
goes to WORK/techniques/NAME.json.
"""

import json
import subprocess
from collections.abc import Iterator
from typing import Any

from benchmarks.harness.cache import cached
from benchmarks.harness.isolation import StepFailed
from benchmarks.harness.machine import BURNISH_COMMAND, burnish_key
from benchmarks.harness.options import Options
from benchmarks.harness.output import Cells

# The samples to score, which the slow models get fewer of.
MODELS = {"resnet": 150, "mobilenet": 150, "swin_t": 40, "vit": 40, "fcn": 150, "cnn": 150}
MODELS |= {"rnn": 150, "bert": 40, "t5": 2, "gptneo": 2}
COLUMNS = {
    "ORT": ("cpu", "onnxruntime"),
    "OV": ("cpu", "openvino"),
    "Static int8, ORT": ("quantization", "onnxruntime"),
    "Static int8, OV": ("quantization", "openvino"),
    "Dynamic int8, ORT": ("dynamic_quantization", "onnxruntime"),
    "Pruned, ORT": ("pruning", "onnxruntime"),
    "Pruned, OV": ("pruning", "openvino"),
}


def run_bench(*arguments: str) -> object:
    command = [BURNISH_COMMAND, "bench", *arguments, "--json"]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode == 0:
        return json.loads(done.stdout)
    if "--random-weights" in done.stderr and "--random-weights" not in arguments:
        return run_bench(*arguments, "--random-weights")
    raise StepFailed(done.stderr)


def cell(row: dict[str, Any]) -> str:
    if row["skipped"]:
        return "n/a"
    shares = (row[key] for key in ("agreement", "accuracy") if row[key] is not None)
    return ", ".join([f"{row['speedup']['value']:.2f}x", *(f"{share:.0%}" for share in shares)])


def measure(name: str, options: Options) -> Iterator[Cells]:
    words = [name, "--data-dir", str(options.shared / "data"), "--threads", str(options.threads)]
    words += ["--dataset-size", str(MODELS[name]), "--calibration-size", "32"]
    file = options.folder("techniques") / f"{name}.json"
    report = cached(file, burnish_key(arguments=words), options.reuse, lambda: run_bench(*words))
    source, *others = report["rows"]
    rows = {(row["technique"], row["runtime"]): row for row in others}
    random = any("weights are random" in note for note in report["notes"])
    accuracy = "" if source["accuracy"] is None else f", {source['accuracy']:.0%}"
    yield {
        "Model": f"`{name}`{'*' * random}",
        "Samples": len(report["samples"]["scored"]),
        "PyTorch, ms": f"{source['milliseconds']['value']:.1f}{accuracy}",
        **{title: cell(rows[key]) for title, key in COLUMNS.items()},
    }
