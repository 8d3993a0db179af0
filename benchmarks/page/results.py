"""The published figures: a JSON file for each kind of processor, with each case's latest run."""

import json
import re
from dataclasses import asdict
from pathlib import Path
from typing import Any

from benchmarks.harness.comparison import Comparison
from benchmarks.harness.machine import Machine
from benchmarks.harness.options import REPOSITORY

FOLDER = REPOSITORY / "benchmarks" / "results"
# A file's content: the "machine", and its "cases".
Results = dict[str, Any]


def read_all(folder: Path = FOLDER) -> list[Results]:
    """The processor with the most cases comes first."""
    results = [json.loads(file.read_text()) for file in sorted(folder.glob("*.json"))]
    return sorted(results, key=lambda own: -len(own["cases"]))


def publish(
    comparisons: list[Comparison], machine: Machine, run: dict[str, str], folder: Path = FOLDER
) -> None:
    """They replace the cases of an earlier run whose "suite" and "name" are those in `run`."""
    words = re.findall(r"[a-z0-9]+", " ".join([machine.processor, *machine.features]).lower())
    file = folder / f"{'-'.join(words)}-{machine.cores}-cores.json"
    earlier = json.loads(file.read_text())["cases"] if file.exists() else []
    cases = [own for own in earlier if (own["suite"], own["name"]) != (run["suite"], run["name"])]
    cases += [run | asdict(own) for own in comparisons]
    cases.sort(key=lambda own: (own["suite"], own["name"]))
    folder.mkdir(exist_ok=True)
    file.write_text(json.dumps({"machine": asdict(machine), "cases": cases}, indent=1) + "\n")
