"""Errors and warnings. A message gives the cause on its first line, and the next step after it."""

import inspect
import warnings


class Error(Exception):
    """The base of Burnish's errors."""


class InputError(Error, ValueError):
    """The model, the samples or an option is wrong."""


class UnseenCall(InputError):
    """A package was called with another structure, constants or shapes than it was made for."""


class Unsupported(Error):
    """The input is valid, but Burnish or this installation cannot handle it."""


class RuntimeFailure(Error, RuntimeError):
    """A runtime refused a model, crashed or hung, or the system refused an operation."""


class InternalError(Error):
    """A fault in Burnish."""


class BurnishWarning(UserWarning):
    """The job goes on, but perhaps not as the caller expects."""


def _is_ours(module: object) -> bool:
    return str(module).partition(".")[0] == __package__


def warn(message: str) -> None:
    """Warn at the nearest caller outside this package."""
    level = 1
    frame = inspect.currentframe()
    while frame is not None and _is_ours(frame.f_globals.get("__name__")):
        frame = frame.f_back
        level += 1
    warnings.warn(message, BurnishWarning, stacklevel=level)


def first_line(error: BaseException) -> str:
    """Another library's error, to be quoted inside one of ours."""
    lines = str(error).strip().splitlines()
    return lines[0].rstrip(".") if lines else type(error).__name__


def damaged(cause: str, error: BaseException) -> InputError:
    return InputError(f"{cause}: {first_line(error)}.\nCopy or download that file again.")
