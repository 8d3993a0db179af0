"""The options of all suites. A suite's row in the table says which of them it offers."""

# `flag` returns a field.
# ruff: noqa: RUF009

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

REPOSITORY = Path(__file__).resolve().parents[2]
WORK = REPOSITORY / "build" / "benchmarks"
SHARED = Path(os.environ.get("BURNISH_SHARED") or REPOSITORY.parent / "shared")


def positive_integer(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def flag(default: object, help: str, **arguments: object) -> Any:
    """A field whose metadata are its arguments for argparse."""
    if default is False:
        arguments["action"] = "store_true"
    elif default is not None:
        help += " (default: %(default)s)"
    return field(default=default, metadata={"help": help, **arguments})


@dataclass(frozen=True)
class Options:
    suite: str
    models: Sequence[str]
    work: Path = flag(WORK, "for exports, packages and results", type=Path)
    shared: Path = flag(SHARED, "holds data/; BURNISH_SHARED names it too", type=Path)
    max_drop: str = flag("1%", "Burnish's budget")
    seed: int = flag(0, "splits the samples", type=int)
    threads: int = flag(2, "for each contender", type=positive_integer)
    time_limit: str | None = flag(None, "of each search, in place of the suite's or Burnish's own")
    reuse: bool = flag(
        False,
        "keep the rivals' models and outputs of an earlier run with the same settings, and its"
        " packages if Burnish is the same build; delete one to have only that one rebuilt",
    )
    publish: bool = flag(False, "put its figures into benchmarks/results, the page and the chart")
    peers_only: bool = flag(False, "build and score the peers for a later --reuse; time nothing")
    all_rows: bool = flag(False, "add the slow contenders that are left out by default")
    limits: Sequence[str] = flag(("60s", "default"), "'default' is Burnish's own limit", nargs="+")
    also: Sequence[str] | None = flag(
        None, "NAME=PATH of another package; {model} stands for the model's name", action="append"
    )
    seeds: int = flag(20, "how many splits of the samples", type=positive_integer)
    jobs: int = flag(1, "searches at once, a thread each", type=positive_integer)

    def folder(self, *names: str) -> Path:
        folder = self.work.joinpath(*names).absolute()
        folder.mkdir(parents=True, exist_ok=True)
        return folder
