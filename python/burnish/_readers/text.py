"""A file of lines, or a table, as samples."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from burnish import _core
from burnish._base.arrays import Arrays
from burnish._base.tensor_info import TensorInfo
from burnish._errors import InputError, warn
from burnish._hub.config import embeds_sentences
from burnish._readers.classes import Classes, model_classes
from burnish._readers.columns import choose_columns
from burnish._readers.content import is_list, joined_words, mostly
from burnish._readers.findings import Findings, is_small
from burnish._readers.labels import Source, label_samples
from burnish._readers.request import Request
from burnish._readers.table import HEAD, Row, Table
from burnish._readers.tables import require_text_or_table
from burnish._readers.tokens import Encoder


def read_text(
    request: Request, side_files: Mapping[str, Path], inputs: Sequence[TensorInfo]
) -> _core.Samples:
    path, findings = request.path, request.findings
    require_text_or_table(request.file)
    encoder = Encoder(path, side_files, inputs, findings)
    classes = model_classes(side_files)
    table = request.table(classes)
    if table is None:
        lines = ((number, [line]) for number, line in request.file.filled_lines())
        return _spool(path, encoder, lines, None, "line", findings)

    named = request.label_column if request.labelled else ""
    texts, label = choose_columns(
        table, request.text_columns, named, classes, request.labelled, findings
    )
    if texts[1:] and embeds_sentences(side_files):
        raise InputError(
            f"{path}: the model embeds single texts, and the columns {table.listed(texts)} hold "
            "two.\nGive one as --text-column, or write the answers to a .jsonl."
        )
    labels = None
    if label is not None and classes:
        names = [sys.intern(row[label]) for _, row in table.rows() if any(row[c] for c in texts)]
        labels = label_samples(names, classes, Source(path, "label", bool(named)), findings)
    elif named:
        warn(f"{path}: the model does not choose among classes, so --label-column is not used.")
    rows = _texts(request, table, texts, encoder.takes_conversation)
    return _spool(
        path, encoder, ((number, own) for number, own, _ in rows), labels, "row", findings
    )


def read_texts(request: Request, classes: Classes | None) -> list[list[str]]:
    """Each line, or each row's text or pair."""
    if table := request.table(classes):
        return [texts for texts, _ in text_rows(request, table, [], classes)]
    return [[line] for _, line in request.file.filled_lines()]


def text_rows(
    request: Request, table: Table, others: list[int], classes: Classes | None = None
) -> Iterator[tuple[list[str], list[str]]]:
    """Each row's text or pair, and all its cells. The columns `others` hold no text."""

    def without_others() -> Iterator[Row]:
        for number, row in table.rows():
            yield number, ["" if column in others else cell for column, cell in enumerate(row)]

    rest = replace(table, rows=without_others)
    columns, _ = choose_columns(rest, request.text_columns, "", classes, False, request.findings)
    return ((texts, row) for _, texts, row in _texts(request, table, columns, lambda _: False))


def _texts(
    request: Request, table: Table, columns: list[int], is_conversation: Callable[[str], bool]
) -> Iterator[tuple[int, list[str], list[str]]]:
    head = [row for _, row in islice(table.rows(), HEAD)]
    lists = [c for c in columns if mostly(is_list, [row[c] for row in head if row[c]], 0.25)]

    def text_of(number: int, cell: str, column: int) -> str:
        if is_conversation(cell):
            return cell
        text = joined_words(cell) if column in lists and is_list(cell) else cell
        if text is None:
            raise InputError(
                f"{table.path}: in line {number}, the column {table.listed([column])} holds a "
                "list, and not text or its words.\nGive another as --text-column, or write each "
                "sample as the model gets it: a chat through its template, token ids in an .npz."
            )
        return text

    for number, row in request.filled_rows(table, columns, needs_all=False):
        yield number, [text_of(number, row[column], column) for column in columns], row


def _spool(
    path: Path,
    encoder: Encoder,
    rows: Iterable[Row],
    labels: list[int] | None,
    noun: str,
    findings: Findings,
) -> _core.Samples:
    def encoded() -> Iterator[tuple[int, Arrays, bool]]:
        for index, (number, texts) in enumerate(rows):
            arrays, was_cut = encoder.encode(texts)
            if labels:
                arrays["labels"] = np.array([labels[index]], np.int64)
            yield number, arrays, was_cut

    samples, cut = encoder.spool(path, encoded())
    if cut:
        lost = f"{len(cut)} of {len(samples)} {noun}s had to be cut to the model's limit of "
        lost += f"{encoder.limit} tokens"
        cause = f"{path}: {lost}; the first is line {cut[0]}"
        if is_small(len(cut), len(samples)):
            findings.note(f"{cause}.", f"{lost}.")
        else:
            step = f"If the model gets them cut in use too, give --max-length {encoder.limit}."
            findings.doubt(cause, step, f"{lost}.")
    return samples
