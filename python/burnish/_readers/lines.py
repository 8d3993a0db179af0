"""The lines of a text file, however an editor saved it."""

import codecs
import io
import re
from collections.abc import Iterator
from pathlib import Path

from burnish._errors import InputError

# UTF-32's little-endian mark starts with UTF-16's.
_MARKS = (
    (codecs.BOM_UTF32_LE, "UTF-32-LE"),
    (codecs.BOM_UTF32_BE, "UTF-32-BE"),
    (codecs.BOM_UTF16_LE, "UTF-16-LE"),
    (codecs.BOM_UTF16_BE, "UTF-16-BE"),
)
_LINE_END = re.compile(r"\r\n|\r|\n")
# Files that were joined have a mark on inner lines, and DOS tools end a file with Ctrl-Z.
_INVISIBLE = "\ufeff\x1a"


def _not_text(path: Path, line: int, cause: str) -> InputError:
    return InputError(f"{path}: line {line} {cause}.\nSave the file as UTF-8 text.")


def all_lines(path: Path) -> Iterator[str]:
    """Each line without its end, read as it is needed."""
    number, encoding = 0, "UTF-8"
    try:
        with path.open("rb") as file:
            start = file.peek(4)
            encoding = next((name for mark, name in _MARKS if start.startswith(mark)), encoding)
            with io.TextIOWrapper(file, encoding) as text:
                for number, line in enumerate(text, start=1):
                    if "\0" in line:
                        cause = "has a zero byte, as binary files and UTF-16 without a mark do"
                        raise _not_text(path, number, cause)
                    yield line.removesuffix("\n").strip(_INVISIBLE)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.\nCheck the path of the samples.") from error
    except UnicodeDecodeError as error:
        # The error holds the block that follows the lines already given.
        number += len(_LINE_END.findall(error.object[: error.start].decode(encoding))) + 1
        cause = f"has the byte {error.object[error.start]:#04x}, which is not {encoding}"
        raise _not_text(path, number, cause) from None


def read_lines(path: Path) -> Iterator[tuple[int, str]]:
    """The number and text of each line that is not blank, without the space around it."""
    for number, line in enumerate(all_lines(path), start=1):
        if text := line.strip():
            yield number, text
