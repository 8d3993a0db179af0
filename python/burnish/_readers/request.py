"""The samples that a user names, with the options for their columns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from burnish._errors import InputError
from burnish._readers.classes import Classes
from burnish._readers.columns import column_given, column_named
from burnish._readers.files import File, open_file
from burnish._readers.findings import Findings, is_small
from burnish._readers.labels import NO_LABELS
from burnish._readers.table import Row, Table
from burnish._readers.tables import open_table, require_text_or_table


@dataclass
class Request:
    path: Path
    text_columns: list[str]
    label_column: str
    findings: Findings = field(default_factory=Findings)

    @property
    def labelled(self) -> bool:
        return self.label_column != NO_LABELS

    @cached_property
    def file(self) -> File:
        """Opened once, since it may be a pipe."""
        if self.path.is_dir():
            raise InputError(f"{self.path} is a folder.\nGive text: a .txt file, or a table.")
        return open_file(self.path)

    def table(self, classes: Classes | None = None) -> Table | None:
        """None for plain lines of text."""
        require_text_or_table(self.file)
        named = [*self.text_columns, self.label_column if self.labelled else ""]
        return open_table(self.file, list(filter(None, named)), classes)

    def labels_in(self, table: Table, names: Sequence[str]) -> int | None:
        """The column that the user named, or else the first of these names."""
        if self.label_column and self.labelled:
            return column_given(table, self.label_column, "--label-column")
        return column_named(table, names) if self.labelled else None

    def filled_rows(
        self, table: Table, columns: list[int], needs_all: bool = True
    ) -> Iterator[Row]:
        """Those with text in the columns. A few others are left out, and more are an error."""
        count = empty = first = 0
        for number, row in table.rows():
            count += 1
            if (all if needs_all else any)(row[column] for column in columns):
                yield number, row
            else:
                empty, first = empty + 1, first or number
        if empty == count:
            raise InputError(
                f"{table.path}: the column {table.listed(columns[:1])} is empty in every row.\n"
                "Give another as --text-column."
            )
        lost = f"{empty} of {count} rows have no text"
        if not is_small(empty, count):
            raise InputError(
                f"{table.path}: {lost} in {table.listed(columns)}; the first is line {first}.\n"
                "Remove those rows, or give another column as --text-column."
            )
        if empty:
            self.findings.note(
                f"{table.path}: {lost} and are left out; the first is line {first}.",
                f"{lost}, and were left out.",
            )
