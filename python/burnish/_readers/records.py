"""Tables whose rows name their values: JSON, Parquet and Arrow."""

import json
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from burnish._errors import InputError
from burnish._readers.files import ARROW_STREAM, File, unreadable
from burnish._readers.names import fold
from burnish._readers.table import HEAD, Row, Table, as_cell

Records = Iterator[tuple[int, Any]]
"""Each with the number of its line or row."""


def record_table(path: Path, records: Callable[[], Records]) -> Table:
    """A column for each key of the first records. A key inside another is called "outer.inner"."""

    def cells(record: Any) -> Iterator[tuple[str, str]]:
        return _cells("" if isinstance(record, dict) else "text", record)

    names: dict[str, str] = {}
    for _, record in islice(records(), HEAD):
        for name, _ in cells(record):
            names.setdefault(fold(name), name)

    def rows() -> Iterator[Row]:
        for number, record in records():
            folded = {fold(name): cell for name, cell in cells(record)}
            yield number, [folded.get(key, "") for key in names]

    return Table(path, list(names.values()), rows)


def _cells(name: str, value: object) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _cells(f"{name}.{key}" if name else str(key), inner)
    else:
        yield name, as_cell(value)


def arrow_records(file: File) -> Records:
    import pyarrow
    import pyarrow.parquet

    try:
        with file.open() as stream:
            if file.kind.endswith("parquet"):
                parquet = pyarrow.parquet.ParquetFile(stream, page_checksum_verification=True)
                batches = parquet.iter_batches(HEAD, use_threads=False)
            elif file.kind == ARROW_STREAM:
                batches = pyarrow.ipc.open_stream(stream)
            else:
                arrow = pyarrow.ipc.open_file(stream)
                batches = map(arrow.get_batch, range(arrow.num_record_batches))
            yield from enumerate((row for batch in batches for row in batch.to_pylist()), start=1)
    except (pyarrow.ArrowException, UnicodeError) as error:
        raise unreadable(file.path, error) from error


def json_records(file: File) -> Records:
    """JSON Lines are read as they are needed, and one document whole."""
    head = [line for _, line in islice(file.filled_lines(), 2)]
    if _is_lines(head):
        for number, line in file.filled_lines():
            yield number, _parsed(file, line, number)
    elif head:
        yield from enumerate(_records_in(_parsed(file, "\n".join(file.lines()), 1)), start=1)


def json_document(file: File, mark: str) -> Any:
    """All of a file that is one JSON document, with this text near its start. Else None."""
    head = [line for _, line in islice(file.filled_lines(), HEAD)] if file.encoding else []
    if not head or head[0][0] not in "{[" or _is_lines(head) or not any(mark in h for h in head):
        return None
    return _parsed(file, "\n".join(file.lines()), 1)


def _is_lines(head: list[str]) -> bool:
    return bool(head[1:]) and head[0][-1] in '}]"' and head[1][0] in '{["'


def _parsed(file: File, text: str, first: int) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{file.path}: line {first + getattr(error, 'lineno', 1) - 1} is not JSON: "
            f"{str(error).partition(':')[0]}.\nWrite one array of objects, or one object a line."
        ) from None


def _records_in(document: Any) -> list[Any]:
    """An array, one that is wrapped in an object, or a table in one of pandas' orientations."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    values = list(document.values())
    if all(isinstance(document.get(key), list) for key in ("columns", "data")):
        rows = (row if isinstance(row, list) else [row] for row in document["data"])
        return [dict(zip(map(str, document["columns"]), row, strict=False)) for row in rows]
    if values and all(isinstance(value, dict) for value in values):
        if not all(key.isdecimal() for value in values for key in value):
            return values
        return [{name: column.get(row) for name, column in document.items()} for row in values[0]]
    lists = [value for value in values if isinstance(value, list) and value]
    # A lone record may have lists of its own.
    if document.keys() & {"text", "sentence"} and len(lists) < len(values):
        return [document]
    if len(lists) == 1 and isinstance(lists[0][0], dict) and not {"role", "from"} & {*lists[0][0]}:
        return lists[0]
    if (
        lists == values
        and len({*map(len, lists)}) == 1
        and not {"tokens", "messages"} & {*document}
    ):
        return [dict(zip(document, row, strict=True)) for row in zip(*lists, strict=True)]
    return [document]
