"""Paired timing. A machine's speed drifts, so only times from the same round are compared."""

import math
import random
import statistics
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from numpy.typing import NDArray

T = TypeVar("T")
Arrays = dict[str, NDArray[Any]]
# From one call's inputs to its only output.
Runner = Callable[[Arrays], NDArray[Any]]

ROUNDS = 40
# Slow models get fewer rounds, but at least so many.
LEAST_ROUNDS = 11
RACE_SECONDS = 60
BURST_SECONDS = 0.15
SHORTEST_BURST = 2


@dataclass(frozen=True)
class Interval:
    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.2f} ({self.low:.2f} to {self.high:.2f})"


def median_interval(values: list[float]) -> Interval:
    """The median, and the order statistics that bracket it with at least 95% confidence."""
    ordered, n = sorted(values), len(values)
    # The median lies below ordered[k] with probability P(Binomial(n, 1/2) <= k).
    k = 0
    while sum(math.comb(n, i) for i in range(k + 2)) / 2**n <= 0.025:
        k += 1
    return Interval(statistics.median(ordered), ordered[k], ordered[n - 1 - k])


def paired_ratio(numerators: list[float], denominators: list[float]) -> Interval:
    return median_interval([a / b for a, b in zip(numerators, denominators, strict=True)])


def paired_rounds(
    laps: Mapping[str, Callable[[T], float]], tasks: Iterable[T], seed: int
) -> dict[str, list[float]]:
    """Each contender's seconds in each round. In a round, all do one task, in random order."""
    order = random.Random(seed)
    seconds: dict[str, list[float]] = {name: [] for name in laps}
    for task in tasks:
        for name in order.sample(list(laps), len(laps)):
            seconds[name].append(laps[name](task))
    return seconds


def seconds_per_call(call: Callable[[], object], calls: int = 1) -> float:
    start = time.perf_counter()
    for _ in range(calls):
        call()
    return (time.perf_counter() - start) / calls


def time_burst(run: Runner, feeds: list[Arrays]) -> float:
    """Seconds per call."""
    # Untimed, because the previous contender has filled the caches with its own weights.
    run(feeds[-1])
    remaining = iter(feeds)
    return seconds_per_call(lambda: run(next(remaining)), len(feeds))


def bursts(feeds: list[Arrays], pace: float, seed: int) -> Iterator[list[Arrays]]:
    """The samples of each round, for a baseline that takes `pace` seconds a call."""
    generator, start = random.Random(seed), time.perf_counter()
    for number in range(ROUNDS):
        if number < LEAST_ROUNDS or time.perf_counter() - start < RACE_SECONDS:
            yield generator.choices(feeds, k=max(SHORTEST_BURST, round(BURST_SECONDS / pace)))


def warm_up(run: Runner, feeds: list[Arrays]) -> None:
    # Twice, because ONNX Runtime plans a shape's memory in one call and allocates it in the next.
    for feed in 2 * feeds:
        run(feed)


def one_of_each_shape(feeds: list[Arrays]) -> list[Arrays]:
    return list({tuple(array.shape for array in feed.values()): feed for feed in feeds}.values())
