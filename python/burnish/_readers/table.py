"""Rows of text, from a file of any format."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from burnish._readers.names import quoted

# The rows from which a file's form is judged.
HEAD = 200

Row = tuple[int, list[str]]
"""The line on which a row starts, and its cells without the space around them."""


@dataclass(frozen=True)
class Table:
    path: Path
    names: list[str]
    """One for each column. All are empty if there is no header."""
    rows: Callable[[], Iterator[Row]]
    """Reads the file anew. Each row has a cell for each column."""

    def listed(self, columns: list[int]) -> str:
        """By name, or else by number from 1."""
        return quoted(self.names[column] or column + 1 for column in columns)
