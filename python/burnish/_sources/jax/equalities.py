"""JAX refuses to order symbolic sizes, but calls them unequal to all else. This notes where."""

import contextlib
import operator
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any
from unittest import mock

import jax

from burnish._inspection.decisions import Decision, Sizes, place_of
from burnish._inspection.user_code import is_users_file

_FUNCTIONS = {"floordiv": operator.floordiv, "mod": operator.mod, "max": max, "min": min}


@contextlib.contextmanager
def listening(places: dict[str, str]) -> Iterator[None]:
    """Collects, as Python, each equality that the user's code is told is false."""
    kind = type(jax.export.symbolic_shape("size")[0])
    original: Any = kind.__eq__

    def equals(size: Any, other: Any) -> Any:
        caller = sys._getframe(1)
        if caller.f_code.co_name == "__ne__" and caller.f_back:
            caller = caller.f_back
        is_equal = original(size, other)
        is_users = is_users_file(caller.f_code.co_filename)
        if is_users and not is_equal and isinstance(other, int | kind):
            places.setdefault(f"({size}) == ({other})".replace("^", "**"), place_of(caller))
        return is_equal

    with mock.patch.object(kind, "__eq__", equals):
        yield


def decision_of(
    formula: str, place: str, names: Mapping[str, str], fails: Callable[[Sizes], bool]
) -> Decision:
    """`names` gives the symbol of each axis."""
    code = compile(formula, place, "eval")
    return Decision(
        place,
        [[axis] for axis, name in names.items() if name in code.co_names],
        lambda sizes: eval(code, dict(_FUNCTIONS), {n: sizes[a] for a, n in names.items()}),
        [int(number) for number in re.findall(r"\b\d+\b", formula)],
        lambda trials: all(map(fails, trials)),
    )
