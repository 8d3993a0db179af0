"""Runs of `burnish optimize`, and what the tables say about their reports."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from benchmarks.harness.cache import cached
from benchmarks.harness.isolation import StepFailed
from benchmarks.harness.machine import BURNISH_COMMAND, burnish_key
from benchmarks.harness.options import Options
from benchmarks.harness.output import Cells
from benchmarks.harness.usage import Usage, run_watched

Report = dict[str, Any]


@dataclass(frozen=True)
class Job:
    arguments: list[str]
    report: Report
    usage: Usage


def search_settings(options: Options) -> dict[str, Any]:
    return {"threads": options.threads, "seed": options.seed, "time_limit": options.time_limit}


def optimize(
    source: Path | str, package: Path, options: Options, stamps: object = None, **flags: object
) -> Job:
    """`flags` are the command's, and None leaves one out. `stamps` tell when its files change."""
    flags |= {name: value for name, value in search_settings(options).items() if name not in flags}
    arguments = [str(source)]
    for name, value in flags.items():
        if value is not None:
            arguments += [f"--{name.replace('_', '-')}", str(value)]
    arguments += ["-o", str(package), "--json"]

    def run() -> object:
        status, output, usage = run_watched([str(BURNISH_COMMAND), "optimize", *arguments])
        if status != 0:
            raise StepFailed(f"`burnish optimize` ended with status {status}")
        return {"report": json.loads(output), "usage": asdict(usage)}

    saved = cached(package, burnish_key(arguments=arguments, export=stamps), options.reuse, run)
    return Job(arguments, saved["report"], Usage(**saved["usage"]))


def winner_of(report: Report) -> dict[str, Any]:
    """The candidate that the package runs."""
    return report["candidates"][report["shipped"][0]]


def describe_winner(report: Report) -> str:
    winner = winner_of(report)
    share = f", {winner['integer_share']:.0%} integer" if winner["integer_share"] else ""
    return f"`{winner['name']}` on {winner['runtime']} in {winner['settings']['precision']}{share}"


def search_cells(report: Report) -> Cells:
    """A search that left steps out for want of time did not end by itself."""
    ending = report["ended_early"] or report["failure"] or (report["skipped"] and "time limit")
    return {
        "Winner": describe_winner(report),
        "Search, s": float(report["elapsed"]),
        "Ended by": ending or "itself",
    }
