"""Names of classes and columns, as people type them."""

import re
import unicodedata
from collections.abc import Iterable

_DECIMAL = re.compile(r"[+-]?\d+(\.\d*|,\d\d?)?(e[+-]?\d+)?", re.IGNORECASE)
_NUMBER = re.compile(r"[+-]?(\d[\d.,]*|\.\d+)(e[+-]?\d+)?", re.IGNORECASE)
_SHOWN = 8
_LONGEST_SHOWN = 40


def fold(name: str) -> str:
    """The same for spellings that differ only in case, spaces, underscores and hyphens."""
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFKC", name).casefold())


def whole_number(text: str) -> int | None:
    """Spreadsheets and NumPy write 1 as 1.0, 1,00 or 1.0e+00."""
    if not _DECIMAL.fullmatch(text):
        return None
    number = float(text.replace(",", "."))
    return int(number) if number.is_integer() and abs(number) < 2**53 else None


def is_number(text: str) -> bool:
    return _NUMBER.fullmatch(text) is not None


def quoted(names: Iterable[str | int]) -> str:
    """The first few, short and on one line."""
    names = list(names)
    shown = (
        repr(name if len(str(name)) <= _LONGEST_SHOWN else f"{name:.{_LONGEST_SHOWN}}...")
        for name in names[:_SHOWN]
    )
    more = f" and {len(names) - _SHOWN} more" if len(names) > _SHOWN else ""
    return ", ".join(shown) + more
