"""A file of lines, or a table, as samples."""

import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from burnish import _core
from burnish._arrays import Arrays
from burnish._errors import InputError, warn
from burnish._package import TensorInfo
from burnish._readers.classes import model_classes
from burnish._readers.columns import choose_columns
from burnish._readers.delimited import delimited_table
from burnish._readers.json_lines import json_table
from burnish._readers.labels import Source, label_samples
from burnish._readers.lines import read_lines
from burnish._readers.table import HEAD, Row, Table
from burnish._readers.tokens import Encoder

_JSON = (".json", ".jsonl", ".ndjson")
_DELIMITED = (".csv", ".tsv", ".tab", ".psv")


def read_text(
    path: Path,
    side_files: Mapping[str, Path],
    inputs: Sequence[TensorInfo],
    text_columns: list[str],
    label_column: str,
) -> _core.Samples:
    encoder = Encoder(path, side_files, inputs)
    suffix, named = path.suffix.lower(), list(filter(None, [*text_columns, label_column]))
    if suffix not in _JSON + _DELIMITED and not named and not _has_columns(path):
        lines = ((number, [line]) for number, line in read_lines(path))
        return _spool(path, encoder, lines, None, "line")
    if path.exists() and not path.is_file():
        raise InputError(f"{path}: a table cannot be read from a pipe.\nSave it to a file.")

    classes = model_classes(side_files)
    table = json_table(path) if suffix in _JSON else delimited_table(path, named, classes)
    texts, label = choose_columns(table, text_columns, label_column, classes)
    labels = None
    if label is not None and classes:
        names = [sys.intern(row[label]) for _, row in table.rows() if any(row[c] for c in texts)]
        labels = label_samples(names, classes, Source(path, "label", required=bool(label_column)))
    elif label_column:
        warn(f"{path}: the model does not choose among classes, so --label-column is not used.")
    return _spool(path, encoder, _texts(table, texts), labels, "row")


def _has_columns(path: Path) -> bool:
    """Spreadsheets save a table with tabs as .txt."""
    head = [line for _, line in islice(read_lines(path), HEAD)] if path.is_file() else []
    return len(head) > 1 and sum("\t" in line for line in head) >= 0.9 * len(head)


def _texts(table: Table, columns: list[int]) -> Iterator[Row]:
    count = empty = first = 0
    for number, row in table.rows():
        count += 1
        if any(texts := [row[column] for column in columns]):
            yield number, texts
        else:
            empty, first = empty + 1, first or number
    if empty == count:
        raise InputError(
            f"{table.path}: the column {table.listed(columns[:1])} is empty in every row.\n"
            "Give another as --text-column."
        )
    if empty:
        warn(
            f"{table.path}: {empty} of {count} rows have no text and are left out; "
            f"the first is line {first}."
        )


def _spool(
    path: Path, encoder: Encoder, rows: Iterable[Row], labels: list[int] | None, noun: str
) -> _core.Samples:
    cut = first_cut = 0

    def batches() -> Iterator[Arrays]:
        nonlocal cut, first_cut
        for index, (number, texts) in enumerate(rows):
            arrays, was_cut = encoder.encode(texts)
            if was_cut:
                cut, first_cut = cut + 1, first_cut or number
            if labels:
                arrays["labels"] = np.array([labels[index]], np.int64)
            yield arrays

    samples = _core.spool(batches())
    if len(samples) == 0:
        raise InputError(f"{path}: the file has no text.\nWrite one sample a line.")
    if cut and not encoder.asked:
        warn(
            f"{path}: {cut} of {len(samples)} {noun}s had to be cut to the model's limit of "
            f"{encoder.limit} tokens; the first is line {first_cut}."
        )
    return samples
