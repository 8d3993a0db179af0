"""The title and the header among the rows of a CSV file or a sheet."""

from collections import Counter
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

from burnish._errors import InputError
from burnish._readers.classes import Classes
from burnish._readers.columns import USUAL_NAMES
from burnish._readers.content import is_identifier, is_prose
from burnish._readers.names import fold, is_number
from burnish._readers.table import HEAD, Row, Rows, Table

_LONGEST_TITLE = 20
_FEWEST_TO_TELL = 10


def name_test(named: list[str]) -> Callable[[str], bool]:
    """Knows the usual names of columns, and those that the user asked for."""
    known = USUAL_NAMES | {fold(name) for name in named if not is_number(name)}
    return lambda cell: fold(cell) in known


def headed_table(path: Path, read: Rows, named: list[str], classes: Classes | None) -> Table:
    head = [cells for _, cells in islice(read(), HEAD)]
    if not head:
        return Table(path, [], read)
    start = _named_header(head, name_test(named))
    if start is not None:
        names = head[start]
        start += 1
    else:
        names, start = _other_header(head, classes)
    header = "the header has" if any(names) else "most rows have"

    def rows() -> Iterator[Row]:
        for number, cells in islice(read(), start, None):
            if any(cells[len(names) :]):
                raise InputError(
                    f"{path}: line {number} has {len(cells)} fields, but {header} {len(names)}.\n"
                    "Put quotes around text that holds the separator, or write text alone to "
                    "a .txt file."
                )
            # Files that were joined repeat the header.
            if cells != names:
                yield number, (cells + [""] * len(names))[: len(names)]

    return Table(path, names, rows)


def _named_header(head: list[list[str]], is_name: Callable[[str], bool]) -> int | None:
    """The first of the top rows with the most known names."""

    def names_in(index: int) -> int:
        cells = head[index]
        others = [row for row in head if row != cells]
        # A class may be called "question", but then it recurs beside other text.
        return sum(
            is_name(cell) and not any(row[column : column + 1] == [cell] for row in others)
            for column, cell in enumerate(cells)
        )

    top = range(min(len(head), _LONGEST_TITLE))
    best = max(top, key=lambda index: (names_in(index), sum(map(bool, head[index])) > 1))
    above = [row for row in head[:best] if len(row) == len(head[best]) > 1 and all(row)]
    # Many full rows are data, not a title.
    return best if names_in(best) and (names_in(best) > 1 or len(above) < 2) else None


def _other_header(head: list[list[str]], classes: Classes | None) -> tuple[list[str], int]:
    """The names, which are empty if there is no header, and the index of the first row."""
    width = Counter(map(len, head)).most_common(1)[0][0]
    wide = next(index for index, row in enumerate(head) if len(row) >= width)
    full = next((i for i, row in enumerate(head) if i >= wide and sum(map(bool, row)) > 1), wide)

    def is_value(cell: str) -> bool:
        return is_number(cell) or bool(classes and classes.named(cell))

    top, rest = head[full], head[full + 1 :]
    tests: list[Callable[[str], bool]] = [is_value]
    recurs = any(a == b for row in rest for a, b in zip(top, row, strict=False))
    only_words = not any(is_value(cell) or any(map(str.isdigit, cell)) for cell in top)
    if len(top) > 1 and len(rest) >= _FEWEST_TO_TELL and only_words and not recurs:
        tests += [is_identifier, is_prose]
    for column, cell in enumerate(top):
        below = [row[column] for row in rest if any(row[column : column + 1])]
        if cell and below and any(not test(cell) and all(map(test, below)) for test in tests):
            return top, full + 1
    return [""] * width, wide
