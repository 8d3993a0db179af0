"""Measure Burnish against eager PyTorch: hub models, other architectures, and its own overhead."""

import os

# Set before any library loads, and inherited by every process started from here.
os.environ.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1")

import argparse
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import architectures
import eager
import overhead
from compare import say
from isolation import StepFailed, Worker
from machine import describe_machine
from places import add_shared, add_work

PARTS = ("hub", "architectures", "overhead")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS, help="default: all")
    add_work(parser)
    add_shared(parser)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--threads", type=int, default=2)
    return parser.parse_args()


def print_table(rows: list[dict[str, str]]) -> None:
    lines = [list(rows[0]), ["---"] * len(rows[0]), *(list(row.values()) for row in rows)]
    print(*(f"| {' | '.join(line)} |" for line in lines), "", sep="\n", flush=True)


def in_new_process(work: Path, function: Callable[..., Any], *arguments: object) -> Any:
    with Worker(work / f"{function.__name__}.log") as worker:
        return worker.call(function, *arguments)


def main() -> int:
    arguments = parse_arguments()
    shared, work = arguments.shared.resolve(), (arguments.work / "pytorch").resolve()
    work.mkdir(parents=True, exist_ok=True)
    settings = arguments.seed, arguments.threads
    try:
        if "hub" in arguments.parts:
            print_table([eager.compare(name, shared, work, *settings) for name in eager.DATA])
        if "architectures" in arguments.parts:
            names = architectures.ARCHITECTURES
            print_table([in_new_process(work, architectures.check, n, *settings) for n in names])
        if "overhead" in arguments.parts:
            print_table(in_new_process(work, overhead.of_calls))
            print_table([overhead.of_navigator_script(shared, work)])
    except StepFailed as failure:
        say(f"error: {failure}")
        return 1
    machine = describe_machine()
    print(f"{machine.processor} ({', '.join(machine.features)}), {machine.cores} cores.")
    print(", ".join(f"{name} {version}" for name, version in machine.versions.items()))
    return 0


if __name__ == "__main__":
    sys.exit(main())
