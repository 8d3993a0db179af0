"""Sentences with a tag for each word: CoNLL's columns, or a table of lists."""

import ast
import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from burnish._errors import InputError
from burnish._readers.classes import Classes
from burnish._readers.columns import column_named
from burnish._readers.content import is_list, mostly
from burnish._readers.files import File
from burnish._readers.request import Request
from burnish._readers.table import HEAD, as_cell

_WORDS = ("tokens", "words")
_TAGS = ("nertags", "tags", "labels", "ner", "label")
_DOCUMENT = "-DOCSTART-"


@dataclass(frozen=True)
class Tagged:
    words: list[str]
    tags: list[str]
    """Empty without labels."""


def read_tagged(request: Request, classes: Classes) -> list[Tagged] | None:
    """None if the samples are not split into words."""
    if request.file.encoding and (columns := _conll_columns(request.file, classes)):
        return list(_conll(request, *columns))
    table = request.table()
    words = column_named(table, _WORDS) if table and not request.text_columns else None
    if table is None or words is None:
        return None
    tags = request.labels_in(table, _TAGS)
    sentences = []
    for line, row in request.filled_rows(table, [words]):
        own = Tagged(_items(row[words]), [] if tags is None else _items(row[tags]))
        if own.tags and len(own.tags) != len(own.words):
            raise InputError(
                f"{table.path}: line {line} has {len(own.words)} words and {len(own.tags)} tags.\n"
                "Give one tag for each word."
            )
        sentences.append(own)
    return sentences


def _items(cell: str) -> list[str]:
    """From JSON, from a list as Python prints it, or from words between spaces."""

    for parse in (json.loads, ast.literal_eval) if is_list(cell) else ():
        with suppress(ValueError, SyntaxError, RecursionError):
            return [as_cell(item) for item in parse(cell)]
    return cell.split()


def _fields(line: str) -> list[str]:
    return [field.strip() for field in line.split("\t")] if "\t" in line else line.split()


def _is_comment(fields: list[str], width: int) -> bool:
    """A word may be a number sign too."""
    return fields[0] == _DOCUMENT or (fields[0].startswith("#") and len(fields) != width)


def _conll_columns(file: File, classes: Classes) -> tuple[int, int, int] | None:
    """The count of columns, the word's, and the last that holds tags."""
    rows = [_fields(line) for _, line in islice(file.filled_lines(), HEAD)]
    rows = [row for row in rows if row[0] != _DOCUMENT and not row[0].startswith("#")]
    width = len(rows[0]) if rows else 0
    if width < 2 or not mostly(lambda row: len(row) == width, rows):
        return None
    rows = [row for row in rows if len(row) == width]
    is_numbered = width > 2 and all(row[0].isdecimal() for row in rows)

    def is_tag(cell: str) -> bool:
        return (
            cell == "O"
            or cell[:2] in ("B-", "I-")
            or bool(not cell.isdecimal() and classes.named(cell))
        )

    columns = range(width - 1, int(is_numbered), -1)
    tagged = [c for c in columns if mostly(is_tag, [row[c] for row in rows])]
    known = [c for c in tagged if mostly(classes.named, [row[c] for row in rows])]
    return (width, int(is_numbered), (known or tagged)[0]) if tagged else None


def _conll(request: Request, width: int, word: int, tag: int) -> Iterator[Tagged]:
    own = Tagged([], [])
    for number, line in enumerate([*request.file.lines(), ""], start=1):
        fields = _fields(line.strip(" \t"))
        if not line.strip():
            if own.words:
                yield own
            own = Tagged([], [])
        elif _is_comment(fields, width) or (line.startswith("# ") and "=" in fields):
            continue
        elif len(fields) != width:
            raise InputError(
                f"{request.path}: line {number} has {len(fields)} columns, but the others have "
                f"{width}.\nWrite a word and its tag a line, and a blank line after a sentence."
            )
        else:
            own.words.append(fields[word])
            own.tags.extend([fields[tag]] if request.labelled else [])
