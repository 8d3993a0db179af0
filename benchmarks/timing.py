"""Paired timing. A machine's speed drifts, so only times from the same round are compared."""

import math
import random
import statistics
import time
from dataclasses import dataclass

from isolation import StepFailed, Worker
from models import Arrays
from runners import Runner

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


def time_burst(run: Runner, feeds: list[Arrays]) -> float:
    """Seconds per call."""
    # Untimed, because the previous contender has filled the caches with its own weights.
    run(feeds[-1])
    start = time.perf_counter()
    for feed in feeds:
        run(feed)
    return (time.perf_counter() - start) / len(feeds)


def warm_up(run: Runner, feeds: list[Arrays]) -> None:
    # Twice, because ONNX Runtime plans a shape's memory in one call and allocates it in the next.
    for feed in 2 * feeds:
        run(feed)


def one_of_each_shape(feeds: list[Arrays]) -> list[Arrays]:
    return list({tuple(array.shape for array in feed.values()): feed for feed in feeds}.values())


def race(
    workers: dict[str, Worker], baseline: str, feeds: list[Arrays], seed: int
) -> tuple[dict[str, list[float]], dict[str, str]]:
    """Seconds per call in each round for those that finished, and why the others did not.

    Within a round, all run the same samples.
    """
    generator = random.Random(seed)
    pace = workers[baseline].call(time_burst, feeds[:SHORTEST_BURST])
    length = max(SHORTEST_BURST, round(BURST_SECONDS / pace))

    seconds: dict[str, list[float]] = {name: [] for name in workers}
    failures = {}
    start = time.perf_counter()
    for number in range(ROUNDS):
        if number >= LEAST_ROUNDS and time.perf_counter() - start > RACE_SECONDS:
            break
        burst = generator.choices(feeds, k=length)
        for name in generator.sample(list(seconds), len(seconds)):
            try:
                seconds[name].append(workers[name].call(time_burst, burst))
            except StepFailed as failure:
                failures[name] = str(failure)
                del seconds[name]
    return seconds, failures
