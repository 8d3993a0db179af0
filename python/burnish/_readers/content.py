"""What a cell holds: prose, a list, an identifier or a name."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from burnish._readers.names import is_number

_Value = TypeVar("_Value")

# Thai, Lao, Tibetan, Burmese, Khmer, Japanese and Chinese put no spaces between words.
_UNSPACED = re.compile("[\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]")
_FEWEST_UNSPACED = 5
_LIST = re.compile(r"""\[\s*([{\['"]|-?\d+\s*[,\s]\s*-?\d).*\]""", re.DOTALL)
_IDENTIFIER = re.compile(r"(?=.*(\d|://|@|\w[/\\_]\w|\w\.\w{2,4}$))[!-~]+|[\d\s:./+TZ-]+([AP]M)?")
_ID_HEADER = re.compile(
    r"(?i:(.*[\W_])?(ids?|idx|index|uid|uuid|guid|key|url|link|path|file|name|author|user|source"
    r"|e-?mail|date)|(user|file|first|last|full|nick|sur)name|.*(名|名称|编号|番号))|.*[a-z](Id|ID|Name)"
)
_PIECE = re.compile(r"##\w|[▁Ġ]")
_LONGEST_NAME = 4


def mostly(test: Callable[[_Value], object], values: list[_Value], share: float = 0.9) -> bool:
    return bool(values) and sum(bool(test(value)) for value in values) >= share * len(values)


def is_list(cell: str) -> bool:
    return _LIST.fullmatch(cell) is not None


def is_identifier(cell: str) -> bool:
    """A number, a code, a time, an address or a file's name."""
    return is_number(cell) or _IDENTIFIER.fullmatch(cell) is not None


def is_prose(cell: str) -> bool:
    has_words = " " in cell and any(map(str.isalpha, cell)) and not is_identifier(cell)
    return has_words or len(_UNSPACED.findall(cell)) >= _FEWEST_UNSPACED


def is_proper_name(cell: str) -> bool:
    """A few capitalized words, or a few words and their number."""
    words = cell.split()
    capitalized = all(word[0].isupper() or word[0].isdigit() for word in words)
    return (
        len(words) <= _LONGEST_NAME
        and cell[-1] not in ".!?"
        and (capitalized or words[-1].lstrip("#").isdecimal())
    )


def heads_identifiers(header: str) -> bool:
    return _ID_HEADER.fullmatch(header) is not None


def joined_words(cell: str) -> str | None:
    """The text of a list of words. None for any other list."""
    with suppress(ValueError, RecursionError):
        words = json.loads(cell)
        are_words = all(isinstance(word, str) and " " not in word.strip() for word in words)
        # A tokenizer's own pieces would be split again.
        if are_words and not any(map(_PIECE.match, words)):
            return " ".join(words).encode(errors="replace").decode()
    return None
