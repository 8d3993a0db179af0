"""The user's own code that a call may reach, as opposed to that of installed libraries."""

import inspect
import sysconfig
from collections.abc import Iterator
from pathlib import PurePath
from types import CodeType, FunctionType

_STANDARD = sysconfig.get_path("stdlib")
_OWN = f"{PurePath(__file__).parents[1]}/"
_INSTALLED = {"site-packages", "dist-packages"}


def package_of(value: object) -> str:
    return str(getattr(value, "__module__", None) or "").partition(".")[0]


def is_users_file(file: str) -> bool:
    is_installed = not _INSTALLED.isdisjoint(PurePath(file).parts)
    return not is_installed and not file.startswith((_STANDARD, _OWN, "<frozen"))


def is_users(function: object) -> bool:
    return isinstance(function, FunctionType) and is_users_file(function.__code__.co_filename)


def codes_in(code: CodeType) -> Iterator[CodeType]:
    """Itself, and those of its inner functions and comprehensions."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from codes_in(constant)


def names_in(function: FunctionType) -> list[str]:
    """The globals and attributes that it mentions."""
    return sorted({name for code in codes_in(function.__code__) for name in code.co_names})


def function_in(value: object) -> FunctionType | None:
    """What a method, a property or a decorated function runs."""
    for holder in ("__func__", "fget", "func"):
        if not isinstance(value, FunctionType) and holder in dir(type(value)):
            value = getattr(value, holder)
    value = inspect.unwrap(value) if isinstance(value, FunctionType) else value
    return value if isinstance(value, FunctionType) else None
