"""The rows of a CSV or TSV file. CleverCSV tells the separator."""

import csv
import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice

from clevercsv.consistency import ConsistencyDetector
from clevercsv.dialect import SimpleDialect

from burnish._errors import InputError
from burnish._readers.files import File
from burnish._readers.table import HEAD, Row, Rows

# For a file of one column. No line holds it.
NO_SEPARATOR = "\0"
_SEPARATORS = "\t,;|"
_EXCEL_HINT = re.compile(r'"?sep=([^"])"?', re.IGNORECASE)
_QUOTED = re.compile(r'"([^"]*(?:""[^"]*)*)"')
# CleverCSV's time grows with the square of a word's length.
_LONG_RUN = re.compile(rf'([^{_SEPARATORS}"\s]{{40}})[^{_SEPARATORS}"\s]+')
_LONGEST_FIELD = 2**27
_LONGEST_SAMPLE = 2**16


def separator_of(file: File) -> str:
    head = list(islice(filter(str.strip, file.lines()), HEAD))
    if head and (hint := _EXCEL_HINT.fullmatch(head[0])):
        return hint[1]
    sample = _LONG_RUN.sub(r"\1", "\n".join(head))[:_LONGEST_SAMPLE]
    dialects = [SimpleDialect(s, q, "") for s in _SEPARATORS if s in sample for q in ('"', "")]
    scores = ConsistencyDetector().compute_consistency_scores(sample, dialects)
    best = max(dialects, key=lambda dialect: scores[dialect].Q or 0, default=None)
    return (best and best.delimiter) or NO_SEPARATOR


def first_rows(file: File, separator: str) -> list[list[str]]:
    try:
        return [cells for _, cells in islice(_quoted_rows(file, separator), HEAD)]
    except InputError:
        return [cells for _, cells in islice(_plain_rows(file, separator), HEAD)]


def delimited_rows(file: File, separator: str) -> Rows:
    """Raises InputError for quotes that neither enclose fields nor can be taken as text."""
    quoted, plain = (partial(read, file, separator) for read in (_quoted_rows, _plain_rows))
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


def _lines(file: File) -> Iterator[str]:
    for number, line in enumerate(file.lines()):
        yield "" if number == 0 and _EXCEL_HINT.fullmatch(line) else line


def _plain_rows(file: File, separator: str) -> Iterator[Row]:
    for number, line in enumerate(_lines(file), start=1):
        cells = [_unquoted(cell.strip()) for cell in line.split(separator)]
        if any(cells):
            yield number, cells


def _unquoted(cell: str) -> str:
    match = _QUOTED.fullmatch(cell)
    return match[1].replace('""', '"').strip() if match else cell


def _quoted_rows(file: File, separator: str) -> Iterator[Row]:
    ended = (line.rstrip(" ") + "\n" for line in _lines(file))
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
                f"{file.path}: line {number} opens a quote that does not close at the end of a "
                'field.\nPut quotes around the whole field, and write each quote inside it as "".'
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
