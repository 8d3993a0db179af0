"""Rows of text, from a file of any format."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from burnish._readers.names import quoted

# The rows from which a file's form is judged.
HEAD = 200

Row = tuple[int, list[str]]
"""The line on which a row starts, and its cells without the space around them."""
Rows = Callable[[], Iterator[Row]]


@dataclass(frozen=True)
class Table:
    path: Path
    names: list[str]
    """One for each column. All are empty if there is no header."""
    rows: Rows
    """Reads the file anew. Each row has a cell for each column."""

    def listed(self, columns: list[int]) -> str:
        """By name, or else by number from 1."""
        return quoted(self.names[column] or column + 1 for column in columns)


def as_cell(value: object) -> str:
    """A list becomes JSON, as it is in a CSV file, unless it only wraps one value."""
    if isinstance(value, list):
        if len(value) == 1 and not isinstance(value[0], list | dict):
            return as_cell(value[0])
        return json.dumps(value, default=str) if value else ""
    if value is None or value != value:
        return ""
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    elif isinstance(value, float) and value.is_integer():
        value = int(value)
    # JSON can hold half a surrogate pair, which no tokenizer takes.
    return str(value).strip().encode(errors="replace").decode()
