"""What a model's Python code decided from a size while it was traced, and where that is wrong.

A graph holds only the side that the example took. If the other side has few sizes, the graph is
checked there. If it has no end, no check can cover it.
"""

import bisect
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from types import FrameType

Sizes = dict[str, int]

MOST_CHECKED_SIZE = 4096
# A package that stops short of this would refuse ordinary calls.
_LEAST_LIMIT = 1024
_SIZES = {
    *range(_LEAST_LIMIT + 2),
    *(n + step for p in range(11, 32) for n in (2**p, 15 * 7 * 2**p) for step in (-1, 0, 1)),
}


@dataclass(frozen=True)
class Decision:
    place: str
    groups: Sequence[Sequence[str]]
    """The axes that it depends on. Those of one group are always equally long."""
    outcome: Callable[[Sizes], object]
    numbers: Sequence[int]
    """The constants in its formula."""
    is_check: Callable[[list[Sizes]], bool]
    """Whether the model raises an error on the other side, to which these sizes belong."""


@dataclass
class Findings:
    frozen: str = ""
    """Why the graph cannot be used."""
    checks: list[Sizes] = field(default_factory=list)
    """Where the module's code takes another path, which may give the same answer."""
    beyond: list[Sizes] = field(default_factory=list)
    """Just outside what operators assumed. ONNX drops those assumptions."""
    limits: Sizes = field(default_factory=dict)
    """The longest that these axes may be."""


def place_of(frame: FrameType) -> str:
    return f"line {frame.f_lineno}, in {frame.f_code.co_qualname}"


def _side(decision: Decision, example: Sizes, axes: Sequence[str]) -> Callable[[int], bool]:
    taken = decision.outcome(example)

    def is_other(size: int) -> bool:
        try:
            return decision.outcome(example | dict.fromkeys(axes, size)) != taken
        except (ArithmeticError, RuntimeError, ValueError):  # The model fails there too.
            return False

    return is_other


def _spread(sizes: list[int]) -> list[int]:
    """The ends and the middle. Size 0 counts only where the code asks about it alone."""
    sizes = [size for size in sizes if size] or sizes
    return sorted({sizes[0], sizes[len(sizes) // 2], sizes[-1]}) if sizes else []


def _round_ones(sizes: list[int]) -> list[int]:
    """The first of each parity and so on, since a model may refuse others for another reason."""
    firsts = (next((n for n in sizes if n % step == 0), sizes[0]) for step in (1, 2, 3, 7, 8, 64))
    return sorted(set(firsts))


def _follow(decision: Decision, axes: Sequence[str], example: Sizes, found: Findings) -> None:
    def at(sizes: Iterable[int]) -> list[Sizes]:
        return [example | dict.fromkeys(axes, size) for size in sizes]

    is_other = _side(decision, example, axes)
    own = example[axes[0]]
    rest = [size for axis, size in example.items() if axis not in axes]
    marks = [own, *rest, *map(abs, decision.numbers)]
    marks += [n // max(math.prod(rest), 1) for n in decision.numbers if n > 0]
    marks += [n << 13 for n in decision.numbers]
    sizes = sorted(_SIZES | {n + step for n in marks if 0 < n < 2**40 for step in (-1, 0, 1)})
    others = list(filter(is_other, sizes))
    longer = [size for size in others if size > own]
    found.checks += at(_spread([size for size in others if size < own]))
    if not longer or longer[-1] <= max(MOST_CHECKED_SIZE, 2 * own):
        found.checks += at(_spread(longer))
    elif not decision.is_check(at(_round_ones(longer))):
        start = sizes.index(longer[0])
        between = range(sizes[start - 1], longer[0] + 1)
        first = between[bisect.bisect_left(between, True, key=is_other)]
        if first > _LEAST_LIMIT and longer == sizes[start:] and len(decision.groups) == 1:
            found.limits |= {axis: min(first - 1, found.limits.get(axis, first)) for axis in axes}
        else:
            found.frozen = (
                f"the model's Python code takes another path when '{axes[0]}' is {first} "
                f"({decision.place})"
            )


def findings_of(decisions: Iterable[Decision], example: Mapping[str, int]) -> Findings:
    found = Findings()
    for decision in decisions:
        together = [[axis for group in decision.groups for axis in group]]
        for axes in [*decision.groups, *together * (len(decision.groups) > 1)]:
            _follow(decision, axes, dict(example), found)
            if found.frozen:
                return found
    found.checks = list({tuple(sizes.items()): sizes for sizes in found.checks}.values())
    return found
