"""The table in a file of any format."""

import io
import re
import zipfile
from functools import partial
from itertools import islice

from burnish._errors import InputError, Unsupported
from burnish._readers.classes import Classes
from burnish._readers.content import mostly
from burnish._readers.delimited import ONE_COLUMN, delimited_rows, dialect_of
from burnish._readers.files import UNKNOWN, File, unreadable
from burnish._readers.headers import headed_table, name_test
from burnish._readers.names import is_number, quoted
from burnish._readers.records import arrow_records, json_records, record_table
from burnish._readers.table import HEAD, Row, Table, as_cell

_JSON = (".json", ".jsonl", ".ndjson")
_DELIMITED = (".csv", ".tsv", ".tab", ".psv", ".xls", ".xlsx")
_ARRAYS = (".h5", ".hdf5", ".mat", ".pickle", ".pkl", ".pt", ".pth")
_TOP = 20
_LONGEST_NAME = 4
_JSON_LINE = re.compile(r'[{\[]|"([^"\\]|\\.)*"$')
_JSON_START = re.compile(r'(\[\s*)?\{\s*"|\[\s*"')


def is_workbook(file: File) -> bool:
    return "spreadsheet" in file.kind or (file.suffix == ".xls" and not file.encoding)


def is_arrow(file: File) -> bool:
    return file.kind.startswith("application/vnd.apache.")


def require_text_or_table(file: File) -> None:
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


def open_table(file: File, named: list[str], classes: Classes | None) -> Table | None:
    """None for plain lines of text. `named` has the columns that the user asked for."""
    if is_arrow(file):
        return record_table(file.path, partial(arrow_records, file))
    if is_workbook(file):
        return _sheet(file, named, classes)
    head = [line for _, line in islice(file.filled_lines(), HEAD)]
    is_json = file.suffix in _JSON and any(_JSON_LINE.match(line) for line in head[:2])
    if is_json or _JSON_START.match("".join(head[:3])):
        return record_table(file.path, partial(json_records, file))
    # Spreadsheets save a table with tabs as .txt.
    has_tabs = len(head) > 1 and mostly(lambda line: "\t" in line, head)
    if file.suffix in _DELIMITED + _JSON or named or has_tabs:
        return _delimited(file, named, classes)
    try:
        table = _delimited(file, named, classes)
    except InputError:
        return None
    return table if _is_no_prose(table, classes, file.suffix == ".txt") else None


def _delimited(file: File, named: list[str], classes: Classes | None) -> Table:
    is_name = name_test(named)
    dialect = dialect_of(file)
    head = [cells for _, cells in delimited_rows(file, dialect, HEAD)()]
    split = sum(len(cells) > 1 for cells in head)
    has_header = any(
        all(map(is_name, cells))
        or (
            any(map(is_name, cells))
            and all(len(cell.split()) <= _LONGEST_NAME for cell in cells)
            and mostly(lambda row: len(row) > 1, head[place + 1 :])
        )
        for place, cells in enumerate(head[:_TOP])
        if len(cells) > 1
    )
    # A single column is saved without quotes around its commas.
    is_lone = any(len(cells) == 1 and is_name(cells[0]) for cells in head[:_TOP])
    if not has_header and (is_lone or 2 * split <= len(head)):
        dialect = ONE_COLUMN
    return headed_table(file.path, delimited_rows(file, dialect), named, classes)


def _is_no_prose(table: Table, classes: Classes | None, is_txt: bool) -> bool:
    """Whether lines that may only have commas in them are a table."""
    is_short = all(len(name.split()) <= _LONGEST_NAME for name in table.names)
    known = is_short * sum(map(name_test([]), table.names))
    if known > 1 or len(table.names) < 2:
        return known > 1 or (known == 1 and not is_txt)
    try:
        head = [cells for _, cells in islice(table.rows(), HEAD)]
    except InputError:
        return False
    is_full = mostly(lambda cells: sum(map(bool, cells)) > 1, head)
    if len(head) > 1 and is_full and (known or (len(head) >= _TOP and not is_txt)):
        return True
    return len(head) > 1 and any(
        all(is_number(cell) or (classes and classes.named(cell)) for cell in column)
        for column in zip(*head, strict=True)
    )


def _sheet(file: File, named: list[str], classes: Classes | None) -> Table:
    """The only sheet that has rows, or else the only one with a known name in its header."""
    import python_calamine as calamine

    try:
        with file.open() as stream:
            content = io.BytesIO(stream.read())
            if zipfile.is_zipfile(content) and (member := zipfile.ZipFile(content).testzip()):
                raise zipfile.BadZipFile(f"{member!r} fails its checksum")
        content.seek(0)
        book = calamine.CalamineWorkbook.from_filelike(content)
        sheets = {
            sheet.name: book.get_sheet_by_name(sheet.name).to_python(skip_empty_area=False)
            for sheet in book.sheets_metadata
            if sheet.visible == calamine.SheetVisibleEnum.Visible
        }
    except calamine.CalamineError as error:
        raise unreadable(file.path, error) from error

    tables = {}
    for name, values in sheets.items():
        every = enumerate(([*map(as_cell, row)] for row in values), start=1)
        rows: list[Row] = [(number, cells) for number, cells in every if any(cells)]
        if rows:
            tables[name] = headed_table(file.path, rows.__iter__, named, classes)
    is_name = name_test(named)
    tables = {name: t for name, t in tables.items() if any(map(is_name, t.names))} or tables
    if len(tables) > 1:
        raise InputError(
            f"{file.path}: any of the sheets {quoted(tables)} could hold the samples.\n"
            "Hide the others, or save that sheet alone."
        )
    return next(iter(tables.values()), Table(file.path, [], [].__iter__))
