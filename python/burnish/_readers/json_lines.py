"""JSON Lines as a table."""

import json
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from burnish._errors import InputError
from burnish._readers.lines import read_lines
from burnish._readers.names import fold
from burnish._readers.table import HEAD, Row, Table


def json_table(path: Path) -> Table:
    """A column for each key of the first objects. A key inside another is called "outer.inner"."""
    names: dict[str, str] = {}
    for _, cells in islice(_objects(path), HEAD):
        for name in cells:
            names.setdefault(fold(name), name)

    def rows() -> Iterator[Row]:
        for number, cells in _objects(path):
            folded = {fold(name): cell for name, cell in cells.items()}
            yield number, [folded.get(key, "") for key in names]

    return Table(path, list(names.values()), rows)


def _objects(path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    for number, line in read_lines(path):
        if line.startswith("["):
            raise InputError(
                f"{path}: line {number} starts an array, not an object.\n"
                "Write one object a line, as `jq -c '.[]'` does."
            )
        try:
            value = json.loads(line)
        except (ValueError, RecursionError) as error:
            raise InputError(
                f"{path}: line {number} is not JSON: {str(error).partition(':')[0]}.\n"
                "Write one whole object a line, as `jq -c .` does."
            ) from None
        yield number, dict(_cells("" if isinstance(value, dict) else "text", value))


def _cells(name: str, value: object) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _cells(f"{name}.{key}" if name else key, inner)
    elif isinstance(value, list):
        if len(value) == 1:
            yield from _cells(name, value[0])
    elif value is None or value != value:
        yield name, ""
    else:
        # JSON can hold half a surrogate pair, which no tokenizer takes.
        yield name, str(value).strip().encode(errors="replace").decode()
