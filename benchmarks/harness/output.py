"""Progress on standard error, tables as Markdown, and results as JSON."""

import json
import subprocess
import sys
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any

from benchmarks.harness.machine import describe_machine
from benchmarks.harness.options import REPOSITORY, Options

# A table's row, by column. Figures stay numbers, so that the JSON has them whole.
Cells = dict[str, object]
_PRODUCT = ("CMakeLists.txt", "burnish", "cli", "cmake", "python", "worker")


def say(message: object) -> None:
    print(message, file=sys.stderr, flush=True)


def text_of(cell: object) -> str:
    if isinstance(cell, float):
        return f"{cell:,.0f}" if abs(cell) >= 99.95 else f"{cell:#.3g}"
    return "" if cell is None else str(cell).replace("|", "\\|")


def markdown_table(rows: list[Cells]) -> str:
    """A cell that a row lacks is empty."""
    columns = list(dict.fromkeys(column for row in rows for column in row))
    body = ([text_of(row.get(column)) for column in columns] for row in rows)
    lines = [columns, ["---", *["---:"] * (len(columns) - 1)], *body]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def print_table(title: str, rows: list[Cells], notes: list[str]) -> None:
    print(f"## {title}\n")
    if rows:
        print(markdown_table(rows), end="\n\n")
    print(*(f"- {note}" for note in notes), "", sep="\n", flush=True)


@cache
def commit() -> str:
    """The last that changed the product, and "-dirty" if it has changed since."""

    def git(*words: str) -> str:
        command = ["git", "-C", str(REPOSITORY), *words, "--", *_PRODUCT]
        return subprocess.run(command, capture_output=True, text=True).stdout.strip()

    is_dirty = bool(git("status", "--porcelain"))
    return (git("log", "-1", "--format=%h") or "unknown") + "-dirty" * is_dirty


def write_results(file: Path, options: Options, **figures: object) -> None:
    def plain(value: Any) -> object:
        return str(value) if isinstance(value, Path) else asdict(value)

    results = {"commit": commit(), "machine": describe_machine(), "settings": options, **figures}
    file.write_text(json.dumps(results, indent=1, default=plain))
