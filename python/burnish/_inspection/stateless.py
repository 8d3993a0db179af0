"""Refuses a model whose answer depends on its earlier calls. A cache that alters none may stay."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from burnish._base.arrays import Arrays, Attempt
from burnish._errors import Unsupported
from burnish._inspection.state import State, name_of

# A table may be computed in another order for another length.
_TOLERANCE = 1e-5
_LOUDER = 64
_MOST_NAMES = 3


def are_same(first: Arrays | None, second: Arrays | None, tolerance: float = _TOLERANCE) -> bool:
    if first is None or second is None:
        return first is second
    return len(first) == len(second) and all(
        a.shape == b.shape
        and np.allclose(a, b, 0, tolerance * np.abs(b[np.isfinite(b)] * 1.0).max(initial=0), True)
        for a, b in zip(first.values(), second.values(), strict=True)
    )


def _variations(example: Arrays) -> list[Arrays]:
    """Other values in the same shapes. Integers may be indices, and so are only moved."""

    def scaled(factor: int) -> Arrays:
        return {
            name: np.asarray(np.roll(a, 1) * factor if a.dtype.kind == "f" else np.roll(a, 1))
            for name, a in example.items()
        }

    return [scaled(-_LOUDER), scaled(0)]


class _Tally:
    """Stands in for a counter or a log. It takes additions, and fails if it is read."""

    def _add(self, _: object) -> "_Tally":
        return self

    def _read(self, *_: object) -> Any:
        raise TypeError("the state is read")

    __add__ = __radd__ = append = extend = _add
    __bool__ = __eq__ = __ne__ = __hash__ = __getitem__ = _read


def _is_only_written(state: State, places: list[str], attempt: Attempt, call: Arrays) -> bool:
    expected = attempt(call)
    now = state.now(keep=True)
    try:
        for place in places:
            now.put(place, _Tally())
        return are_same(attempt(call), expected)
    except (KeyError, RuntimeError):  # The place takes no such object.
        return False
    finally:
        now.restore()


def listed(places: Sequence[str]) -> str:
    names = [f"'{name}'" for name in dict.fromkeys(map(name_of, places))]
    return ", ".join(names[:_MOST_NAMES]) + " and more" * (len(names) > _MOST_NAMES)


def keeps_state(name: str, places: Sequence[str]) -> Unsupported:
    if not places:
        return Unsupported(
            f"{name} gives another answer when it is called again with the same input.\n"
            "Pass its state or its random numbers in as arguments, and return the new state."
        )
    return Unsupported(
        f"{name} keeps state between calls in {listed(places)}, which a package would not.\n"
        "Pass that state in as an argument, and return the new one."
    )


def _check(name: str, state: State, attempt: Attempt, calls: list[Arrays]) -> list[str]:
    first = attempt(calls[0])
    once = state.now()
    again = attempt(calls[0])
    restless = once.differences(once.now())
    if not are_same(first, again):
        raise keeps_state(name, restless or state.differences(once))
    if restless and not _is_only_written(state, restless, attempt, calls[0]):
        raise keeps_state(name, restless)

    later = [first, *map(attempt, calls[1:])]
    changed = sorted({*state.differences(once), *state.differences(state.now())})
    if not changed:
        return []
    last = attempt(calls[0])
    alone, left = [], []
    for call in calls:
        state.restore()
        alone.append(attempt(call))
        left.append(state.now())
    if not all(map(are_same, [last, *later], [first, *alone])):
        raise keeps_state(name, changed)
    shapes = [[array.shape for array in call.values()] for call in calls]
    alike = [each for each, own in zip(left, shapes, strict=True) if own == shapes[0]]
    return sorted({*restless, *itertools.chain(*map(left[0].differences, alike[1:]))})


def check_stateless(name: str, state: State, attempt: Attempt, calls: list[Arrays]) -> list[str]:
    """Gives the places where the model only leaves a record of its calls, such as a counter.

    `attempt` runs the model's own Python code, and gives None if that fails. The model is left as
    in `state`.
    """
    try:
        state.restore()
        return _check(name, state, attempt, [calls[0], *_variations(calls[0]), *calls[1:]])
    finally:
        state.restore()
