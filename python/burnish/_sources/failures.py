"""What a model's own code raises, which may be anything, as one line of Burnish's errors."""

import contextlib
from collections.abc import Iterator

from burnish._base.trees import Mismatch
from burnish._errors import RuntimeFailure, first_line

_LONGEST = 300


def reason_of(error: BaseException) -> str:
    if isinstance(error, Mismatch):
        return f"its result varies: {error.sentence('the result')}"
    lines = str(error).strip().splitlines()
    if "TorchScript" in "".join(lines[:1]) and len(lines) > 1:
        return lines[-1].rstrip(".")  # after a traceback of the script
    return f"{type(error).__name__}: {first_line(error)}"[:_LONGEST]


@contextlib.contextmanager
def as_runtime_failure() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise RuntimeFailure(f"{reason_of(error)}.") from error
