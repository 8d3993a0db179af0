"""A file of lines, or a table, as samples."""

import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from burnish import _core
from burnish._base.arrays import Arrays
from burnish._base.tensor_info import TensorInfo
from burnish._errors import InputError, Unsupported, warn
from burnish._readers.classes import model_classes
from burnish._readers.columns import choose_columns
from burnish._readers.content import is_list, joined_words, mostly
from burnish._readers.files import UNKNOWN, File
from burnish._readers.findings import Findings, is_small
from burnish._readers.labels import NO_LABELS, Source, label_samples
from burnish._readers.table import HEAD, Row, Table
from burnish._readers.tables import is_arrow, is_workbook, open_table
from burnish._readers.tokens import Encoder

_ARRAYS = (".h5", ".hdf5", ".mat", ".pickle", ".pkl", ".pt", ".pth")


def read_text(
    file: File,
    side_files: Mapping[str, Path],
    inputs: Sequence[TensorInfo],
    text_columns: list[str],
    label_column: str,
    findings: Findings,
) -> _core.Samples:
    path = file.path
    _require_text_or_table(file)
    encoder = Encoder(path, side_files, inputs, findings)
    classes = model_classes(side_files)
    labelled = label_column != NO_LABELS
    label_column = label_column if labelled else ""
    table = open_table(file, list(filter(None, [*text_columns, label_column])), classes)
    if table is None:
        lines = ((number, [line]) for number, line in file.filled_lines())
        return _spool(path, encoder, lines, None, "line", findings)

    texts, label = choose_columns(table, text_columns, label_column, classes, labelled, findings)
    labels = None
    if label is not None and classes:
        names = [sys.intern(row[label]) for _, row in table.rows() if any(row[c] for c in texts)]
        source = Source(path, "label", required=bool(label_column))
        labels = label_samples(names, classes, source, findings)
    elif label_column:
        warn(f"{path}: the model does not choose among classes, so --label-column is not used.")
    return _spool(path, encoder, _texts(table, texts, encoder, findings), labels, "row", findings)


def _require_text_or_table(file: File) -> None:
    if file.encoding or is_arrow(file) or is_workbook(file):
        return
    # Text with many control characters is of no known type either.
    if file.suffix in _ARRAYS or file.kind != UNKNOWN:
        is_archive = any(word in file.kind for word in ("tar", "rar", "7z", "zstd", "zip"))
        raise Unsupported(
            f"{file.path}: the file is {file.kind}, which is not read as samples.\n"
            + (
                "Unpack it first."
                if is_archive
                else "Give text, a table, or arrays from numpy.savez."
            )
        )


def _texts(table: Table, columns: list[int], encoder: Encoder, findings: Findings) -> Iterator[Row]:
    head = [row for _, row in islice(table.rows(), HEAD)]
    lists = [c for c in columns if mostly(is_list, [row[c] for row in head if row[c]], 0.25)]

    def text_of(number: int, cell: str, column: int) -> str:
        if encoder.takes_conversation(cell):
            return cell
        text = joined_words(cell) if column in lists and is_list(cell) else cell
        if text is None:
            raise InputError(
                f"{table.path}: in line {number}, the column {table.listed([column])} holds a "
                "list, and not text or its words.\nGive another as --text-column, or write each "
                "sample as the model gets it: a chat through its template, token ids in an .npz."
            )
        return text

    count = empty = first = 0
    for number, row in table.rows():
        count += 1
        if any(row[column] for column in columns):
            yield number, [text_of(number, row[column], column) for column in columns]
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
        findings.note(
            f"{table.path}: {lost} and are left out; the first is line {first}.",
            f"{lost}, and were left out.",
        )


def _spool(
    path: Path,
    encoder: Encoder,
    rows: Iterable[Row],
    labels: list[int] | None,
    noun: str,
    findings: Findings,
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
        lost = f"{cut} of {len(samples)} {noun}s had to be cut to the model's limit of "
        lost += f"{encoder.limit} tokens"
        cause = f"{path}: {lost}; the first is line {first_cut}"
        if is_small(cut, len(samples)):
            findings.note(f"{cause}.", f"{lost}.")
        else:
            step = f"If the model gets them cut in use too, give --max-length {encoder.limit}."
            findings.doubt(cause, step, f"{lost}.")
    return samples
