"""The separator and quoting of a CSV or TSV file, and the cells that they give."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from burnish._errors import InputError
from burnish._readers.lines import all_lines
from burnish._readers.table import HEAD, Row

_SEPARATORS = "\t,;|"
# For a file of one column. No line holds it.
_NO_SEPARATOR = "\0"
_EXCEL_HINT = re.compile(r'"?sep=(.)"?', re.IGNORECASE)
_QUOTED = re.compile(r'"([^"]*(?:""[^"]*)*)"')
_LONGEST_FIELD = 2**27


def read_cells(path: Path, is_name: Callable[[str], bool]) -> Callable[[], Iterator[Row]]:
    """A reader of the rows that are not blank. `is_name` knows the cells of a header."""
    separator = _separator(path, is_name)

    def quoted() -> Iterator[Row]:
        return _quoted_rows(path, _lines(path), separator)

    def plain() -> Iterator[Row]:
        return _plain_rows(_lines(path), separator)

    # In much TSV a quote is just a character, and two strays would join the rows between them.
    if separator == "\t" and _is_regular(plain()):
        return plain
    try:
        for _ in quoted():
            pass
    except InputError:
        if _is_regular(plain()):
            return plain
        raise
    return quoted


def _lines(path: Path) -> Iterator[str]:
    for number, line in enumerate(all_lines(path)):
        yield "" if number == 0 and _EXCEL_HINT.fullmatch(line) else line


def _plain_rows(lines: Iterable[str], separator: str) -> Iterator[Row]:
    for number, line in enumerate(lines, start=1):
        cells = [_unquoted(cell.strip()) for cell in line.split(separator)]
        if any(cells):
            yield number, cells


def _unquoted(cell: str) -> str:
    match = _QUOTED.fullmatch(cell)
    return match[1].replace('""', '"').strip() if match else cell


def _quoted_rows(path: Path, lines: Iterable[str], separator: str) -> Iterator[Row]:
    ended = (line.rstrip(" ") + "\n" for line in lines)
    reader = csv.reader(ended, delimiter=separator, skipinitialspace=True, strict=True)
    while True:
        number = reader.line_num + 1
        # The limit is the whole process's, so it is put back.
        limit = csv.field_size_limit(_LONGEST_FIELD)
        try:
            cells = [cell.strip() for cell in next(reader)]
        except StopIteration:
            return
        except csv.Error:
            raise InputError(
                f"{path}: line {number} opens a quote that does not close at the end of a field.\n"
                'Put quotes around the whole field, and write each quote inside it as "".'
            ) from None
        finally:
            csv.field_size_limit(limit)
        if any(cells):
            yield number, cells


def _is_regular(rows: Iterable[Row]) -> bool:
    """Whether all rows, after any title, have as many cells."""
    width = 1
    for _, cells in rows:
        if width not in (1, len(cells)):
            return False
        width = len(cells)
    return True


def _separator(path: Path, is_name: Callable[[str], bool]) -> str:
    """The one that sets a header's names apart, else the one that splits rows most evenly."""
    lines = list(islice(all_lines(path), HEAD))
    if lines and (hint := _EXCEL_HINT.fullmatch(lines[0])) and hint[1] != '"':
        return hint[1]

    def merit(separator: str) -> tuple[int, float]:
        quoted: list[Row] = []
        with suppress(InputError):
            quoted.extend(_quoted_rows(path, lines, separator))
        plain = list(_plain_rows(lines, separator))
        names = max((_names(cells, is_name) for _, cells in plain[:20]), default=0)
        return names, max(_evenness(quoted), _evenness(plain))

    merits = {separator: merit(separator) for separator in _SEPARATORS}
    best = max(merits, key=lambda s: (merits[s][0] > 0 and merits[s][1] > 0, merits[s][1]))
    names, evenness = merits[best]
    lone_name = any(is_name(_unquoted(line.strip())) for line in lines[:20])
    splits = (names and evenness) if lone_name else (names or evenness)
    return best if splits else _NO_SEPARATOR


def _names(cells: list[str], is_name: Callable[[str], bool]) -> int:
    # Prose has such words between its commas too, but not only short cells.
    is_header = len(cells) > 1 and all(len(cell.split()) <= 4 for cell in cells)
    return sum(map(is_name, cells)) if is_header else 0


def _evenness(rows: list[Row]) -> float:
    """The share of rows with the commonest width; 0 unless most rows are split at all."""
    widths = Counter(len(cells) for _, cells in rows if len(cells) > 1)
    if 2 * widths.total() <= len(rows):
        return 0
    return max(widths.values()) / len(rows)
