"""The rows of a CSV or TSV file. CleverCSV tells the dialect, and `csv` splits the rows."""

import csv
import re
from collections.abc import Iterator
from functools import partial
from itertools import groupby, islice

from clevercsv.consistency import ConsistencyDetector
from clevercsv.dialect import SimpleDialect

from burnish._errors import InputError
from burnish._readers.files import File
from burnish._readers.table import HEAD, Row, Rows

# For a file of one column. No line holds its separator.
ONE_COLUMN = SimpleDialect("\0", '"', "")
_SEPARATORS = "\t,;|"
# The quote and escape characters of Excel, of Spark, and of files that quote nothing.
_QUOTINGS = [('"', ""), ('"', "\\"), ("", "")]
_EXCEL_HINT = re.compile(r'"?sep=([^"])"?', re.IGNORECASE)
# Spark escapes only these, and `csv` would drop any other backslash.
_BACKSLASH = re.compile(r'\\(["\\])?')
# CleverCSV's time grows with the square of a word's length.
_LONG_RUN = re.compile(rf'([^{_SEPARATORS}"\\\s]{{40}})[^{_SEPARATORS}"\\\s]+')
_LONGEST_FIELD = 2**27
_LONGEST_SAMPLE = 2**16


def dialect_of(file: File) -> SimpleDialect:
    head = list(islice(filter(str.strip, file.lines()), HEAD))
    hint = _EXCEL_HINT.fullmatch(head[0]) if head else None
    sample = _LONG_RUN.sub(r"\1", "\n".join(head))[:_LONGEST_SAMPLE]
    dialects = [
        SimpleDialect(separator, quote, escape)
        for separator in (hint[1] if hint else _SEPARATORS)
        for quote, escape in _QUOTINGS
        if separator in sample and (not escape or escape + quote in sample)
    ]
    scores = ConsistencyDetector().compute_consistency_scores(sample, dialects)
    return max(dialects, key=lambda dialect: scores[dialect].Q or 0, default=ONE_COLUMN)


def delimited_rows(file: File, dialect: SimpleDialect, count: int | None = None) -> Rows:
    """The first `count` rows, or all. The dialect's quoting is only what the head suggests.

    Raises InputError for quotes that neither enclose fields nor can be taken as text.
    """

    def rows(quote: str, escape: str) -> Iterator[Row]:
        return islice(_rows(file, SimpleDialect(dialect.delimiter, quote, escape)), count)

    widths = [width for width, _ in groupby(len(cells) for _, cells in rows("", ""))]
    # Only a title may be narrower.
    is_regular = len(widths) <= 1 or widths[:-1] == [1]
    errors = []
    for escape in ("\\", "") if dialect.escapechar else ("", "\\"):
        try:
            joined = sum("\n" in cell for _, cells in rows('"', escape) for cell in cells)
        except InputError as error:
            errors.append(error)
            continue
        # In much TSV a quote is just a character, and two strays would join the rows between them.
        if not (dialect.delimiter == "\t" and is_regular and joined):
            return partial(rows, '"', escape)
    if is_regular or count:
        return partial(rows, "", "")
    raise errors[0]


def _rows(file: File, dialect: SimpleDialect) -> Iterator[Row]:
    lines = (
        "" if number == 0 and _EXCEL_HINT.fullmatch(line) else line.rstrip(" ") + "\n"
        for number, line in enumerate(file.lines())
    )
    if dialect.escapechar:
        lines = (_BACKSLASH.sub(lambda m: m[0] if m[1] else 2 * m[0], line) for line in lines)
    reader = csv.reader(lines, dialect.to_csv_dialect(), skipinitialspace=True, strict=True)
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
