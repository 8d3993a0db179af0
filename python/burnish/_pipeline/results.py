"""What a pipeline's results lose when its parts run their packages."""

from __future__ import annotations

import contextlib
import math
import random
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from burnish._base.arrays import Array
from burnish._inspection.state import State

if TYPE_CHECKING:
    from burnish._pipeline.part import Part

# The bound holds in 9 runs of 10.
_Z = 1.2816


def _leaves(value: Any, seen: tuple[int, ...] = ()) -> Iterator[Array]:
    if hasattr(value, "detach"):
        value = value.detach().cpu()
        yield np.array((value.double() if value.is_floating_point() else value).numpy())
    elif (
        hasattr(value, "__array__")
        or hasattr(value, "__array_interface__")
        or isinstance(value, int | float | str | bytes)
        or (isinstance(value, list | tuple) and all(isinstance(each, float) for each in value))
    ):
        yield np.array(value)
    elif id(value) not in seen:
        inner = (
            value if isinstance(value, Mapping | list | tuple) else getattr(value, "__dict__", ())
        )
        for each in inner.values() if isinstance(inner, Mapping) else inner:
            yield from _leaves(each, (*seen, id(value)))


def _float_loss(found: Array, wanted: Array, metric: object) -> float:
    found, wanted = (np.atleast_1d(each).astype(np.float64) for each in (found, wanted))
    if np.array_equal(found, wanted, equal_nan=True):
        return 0.0
    differing = ~(np.isfinite(found) & np.isfinite(wanted))
    if not np.array_equal(found[differing], wanted[differing], equal_nan=True):
        return 1.0
    found[differing] = wanted[differing] = 0
    if metric == "cosine":
        lengths = np.linalg.norm(found, axis=-1) * np.linalg.norm(wanted, axis=-1)
        return float(np.mean(1 - (found * wanted).sum(-1) / np.maximum(lengths, 1e-30)))
    return float(np.linalg.norm(found - wanted)) / (float(np.linalg.norm(wanted)) or 1.0)


def _losses(
    found: list[Array], wanted: list[Array], metric: object
) -> tuple[list[float], list[float]]:
    """Of one result: the errors of its floats, and the shares of its answers that changed.

    Each row of a result that is one array is an answer.
    """
    if [each.shape for each in found] != [each.shape for each in wanted]:
        return [], [1.0]
    errors, changes = [], []
    for ours, theirs in zip(found, wanted, strict=True):
        is_float = theirs.dtype.kind == "f" or (theirs.dtype == np.uint8 and theirs.ndim > 1)
        if is_float and metric == "top1" and theirs.ndim and theirs.shape[-1] > 1:
            ours, theirs, is_float = ours.argmax(-1), theirs.argmax(-1), False
        if is_float:
            errors.append(_float_loss(ours, theirs, metric))
        elif theirs.size:
            changed = np.atleast_1d(ours != theirs)
            changes.append(changed.reshape(len(changed), -1).mean(1))
    worst = sorted(float(each.mean()) for each in changes)[-1:]
    return sorted(errors)[-1:], changes[0].tolist() if len(changes) == 1 else worst


@contextlib.contextmanager
def originals(parts: list[Part]) -> Iterator[None]:
    """The parts run without their packages."""
    packages = {part: part.packages for part in parts}
    try:
        for part in parts:
            part.packages = ()
        yield
    finally:
        for part, own in packages.items():
            part.packages = own


@dataclass(frozen=True)
class Whole:
    """`results` runs the pipeline on its requests, which call the parts named in `reached`."""

    budget: float
    metric: object
    parts: list[Part]
    reached: Collection[str]
    results: Callable[[], Iterable[Any]]
    holder: object
    """Has the pipeline's state."""

    @contextlib.contextmanager
    def _repeatably(self) -> Iterator[None]:
        import torch

        state, draws = State(self.holder), (random.getstate(), np.random.get_state())
        try:
            with torch.random.fork_rng(), torch.no_grad():
                yield
        finally:
            random.setstate(draws[0])
            np.random.set_state(draws[1])
            state.restore()

    def _run(self) -> list[list[Array]]:
        with self._repeatably():
            return [list(_leaves(result)) for result in self.results()]

    def fault(self) -> str:
        """Empty if the results are shown to be within the budget."""
        errors: list[float] = []
        changes: list[float] = []
        fast = self._run()
        with originals(self.parts):
            expected = self._run()
        for found, wanted in zip(fast, expected, strict=True):
            own = _losses(found, wanted, self.metric)
            errors += own[0]
            changes += own[1]
        if len(errors) < 2 and not changes:
            return "the pipeline gave too few results to check"
        bounds = []
        if errors:
            spread = np.std(errors, ddof=1) if len(errors) > 1 else math.inf
            bounds.append(np.mean(errors) + _Z * spread / math.sqrt(len(errors)))
        if changes:
            count = sum(changes) + 1
            bounds.append((count + _Z * math.sqrt(count)) / len(changes))
        if max(bounds) <= self.budget:
            return ""
        return (
            f"{max(len(errors), len(changes))} results of the pipeline allow a loss of "
            f"{min(max(bounds), 1):.2%}, over the budget of {self.budget:.2%}"
        )
