"""The lines of a text file, however an editor saved it."""

import codecs
import re
from pathlib import Path

from burnish._errors import InputError, Unsupported

# UTF-32's little-endian mark starts with UTF-16's.
_MARKS = (
    (codecs.BOM_UTF32_LE, "UTF-32-LE"),
    (codecs.BOM_UTF32_BE, "UTF-32-BE"),
    (codecs.BOM_UTF16_LE, "UTF-16-LE"),
    (codecs.BOM_UTF16_BE, "UTF-16-BE"),
)
_TABLES = {".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".parquet", ".xls", ".xlsx"}
# Not str.splitlines, which also breaks at characters that can stand inside a sample.
_LINE_END = re.compile(r"\r\n|\r|\n")
# Files that were joined have a mark on inner lines, and DOS tools end a file with Ctrl-Z.
_INVISIBLE = "\ufeff\x1a"


def _not_text(path: Path, before: str, cause: str) -> InputError:
    line = len(_LINE_END.findall(before)) + 1
    return InputError(f"{path}: line {line} {cause}.\nSave the file as UTF-8 text.")


def _decode(path: Path) -> str:
    try:
        raw = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.\nCheck the path of the samples.") from error
    encoding = next((name for mark, name in _MARKS if raw.startswith(mark)), "UTF-8")
    try:
        text = raw.decode(encoding)
    except UnicodeDecodeError as error:
        cause = f"has the byte {raw[error.start]:#04x}, which is not {encoding}"
        raise _not_text(path, raw[: error.start].decode(encoding), cause) from None
    if "\0" in text:
        cause = "has a zero byte, as binary files and UTF-16 without a mark do"
        raise _not_text(path, text.partition("\0")[0], cause)
    return text


def read_lines(path: Path) -> list[tuple[int, str]]:
    """The number and text of each line that is not blank, without the space around it."""
    if path.suffix.lower() in _TABLES:
        raise Unsupported(
            f"{path}: {path.suffix} files are not read as samples.\n"
            "Write the text alone to a .txt file, one sample a line."
        )
    stripped = (line.strip(_INVISIBLE).strip() for line in _LINE_END.split(_decode(path)))
    lines = [(number, line) for number, line in enumerate(stripped, start=1) if line]
    if not lines:
        raise InputError(f"{path}: the file has no text.\nWrite one sample a line.")
    return lines
