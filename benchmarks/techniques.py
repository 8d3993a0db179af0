"""Run `burnish bench` on each of its ten short names, and print the results as one table.

A model whose weights the hub does not give is timed with random ones. Each model's whole report
goes to WORK/techniques/NAME.json.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

from jobs import BURNISH_COMMAND
from places import add_shared, add_work
from table import grid

# The samples to score, which the slow models get fewer of.
SIZES = {"resnet": 150, "mobilenet": 150, "swin_t": 40, "vit": 40, "fcn": 150, "cnn": 150}
SIZES |= {"rnn": 150, "bert": 40, "t5": 2, "gptneo": 2}
COLUMNS = {
    "ORT": ("cpu", "onnxruntime"),
    "OV": ("cpu", "openvino"),
    "Static int8, ORT": ("quantization", "onnxruntime"),
    "Static int8, OV": ("quantization", "openvino"),
    "Dynamic int8, ORT": ("dynamic_quantization", "onnxruntime"),
    "Pruned, ORT": ("pruning", "onnxruntime"),
    "Pruned, OV": ("pruning", "openvino"),
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=list(SIZES), default=list(SIZES))
    add_work(parser)
    add_shared(parser)
    parser.add_argument("--reuse", action="store_true", help="keep the reports of an earlier run")
    return parser.parse_args()


def run_bench(name: str, data: Path, file: Path) -> None:
    command = [BURNISH_COMMAND, "bench", name, "--data-dir", data, "-o", file]
    command += ["--dataset-size", SIZES[name], "--calibration-size", 32, "--threads", 2]
    for weights in ([], ["--random-weights"]):
        arguments = [*map(str, command), *weights]
        done = subprocess.run(arguments, stdout=sys.stderr, stderr=subprocess.PIPE, text=True)
        if done.returncode == 0:
            return
        if "--random-weights" not in done.stderr:
            break
    print(done.stderr, file=sys.stderr)


def cell(row: dict[str, Any]) -> str:
    if row["skipped"]:
        return "n/a"
    shares = (row[key] for key in ("agreement", "accuracy") if row[key] is not None)
    return ", ".join([f"{row['speedup']['value']:.2f}x", *(f"{100 * s:.0f}%" for s in shares)])


def cells(name: str, report: dict[str, Any]) -> dict[str, str]:
    source, *others = report["rows"]
    rows = {(row["technique"], row["runtime"]): row for row in others}
    random = any("weights are random" in note for note in report["notes"])
    accuracy = "" if source["accuracy"] is None else f", {100 * source['accuracy']:.0f}%"
    return {
        "Model": f"`{name}`{'*' * random}",
        "Samples": str(len(report["samples"]["scored"])),
        "PyTorch, ms": f"{source['milliseconds']['value']:.1f}{accuracy}",
        **{title: cell(rows[key]) for title, key in COLUMNS.items()},
    }


def main() -> int:
    arguments = parse_arguments()
    folder = arguments.work / "techniques"
    folder.mkdir(parents=True, exist_ok=True)
    rows = []
    for name in arguments.models:
        file = folder / f"{name}.json"
        if not (arguments.reuse and file.exists()):
            file.unlink(missing_ok=True)
            run_bench(name, arguments.shared / "data", file)
        if file.exists():
            rows.append(cells(name, json.loads(file.read_text())))
    if rows:
        print(*grid(rows), sep="\n")
    return 0 if len(rows) == len(arguments.models) else 1


if __name__ == "__main__":
    sys.exit(main())
