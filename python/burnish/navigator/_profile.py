"""Plain timings in Navigator's form. They choose nothing."""

import json
import time
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from burnish._base.arrays import Arrays
from burnish._errors import InputError
from burnish._samples.data import StrPath
from burnish.navigator._names import report_unused
from burnish.navigator._runner import Choice
from burnish.navigator._samples import rows_of

_TIMER_OPTIONS = (
    "stability_percentage",
    "stabilization_windows",
    "min_trials",
    "max_trials",
    "throughput_cutoff_threshold",
    "throughput_backoff_limit",
)


@dataclass
class ProfilingResult:
    """Latencies are in milliseconds, and throughput in samples a second."""

    batch_size: int | None
    avg_latency: float
    std_latency: float
    p50_latency: float
    p90_latency: float
    p95_latency: float
    p99_latency: float
    throughput: float
    request_count: int


@dataclass
class RunnerProfilingResults:
    detailed: dict[int, list[ProfilingResult]]
    """By the number of the dataloader's item."""
    status: str = "OK"


@dataclass
class RunnerResults:
    runners: dict[str, RunnerProfilingResults] = field(default_factory=dict)


@dataclass
class ProfilingResults:
    models: dict[str, RunnerResults] = field(default_factory=dict)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def to_file(self, path: StrPath) -> None:
        """Write JSON, which is also YAML."""
        Path(path).write_text(f"{self}\n")

    def __str__(self) -> str:
        return json.dumps(self.to_dict(), indent=2)

    def _add(self, model: str, runner: str, item: int, result: ProfilingResult) -> None:
        runners = self.models.setdefault(model, RunnerResults()).runners
        detailed = runners.setdefault(runner, RunnerProfilingResults({})).detailed
        detailed.setdefault(item, []).append(result)


def check_timer(window_size: int, others: dict[str, object]) -> None:
    if unknown := [name for name in others if name not in _TIMER_OPTIONS]:
        raise TypeError(f"profile() got an unexpected keyword argument '{unknown[0]}'")
    if window_size < 1:
        raise InputError(f"window_size is {window_size}.\nGive 1 or more.")
    if others:
        report_unused(", ".join(others), f"Each figure is of window_size={window_size} calls.")


def measure(call: Callable[[], object], batch: int | None, count: int) -> ProfilingResult:
    call()
    times = []
    for _ in range(count):
        start = time.perf_counter()
        call()
        times.append(1000 * (time.perf_counter() - start))
    mean = np.mean(times)
    figures = [mean, np.std(times), *np.percentile(times, [50, 90, 95, 99])]
    # Without an exponent, which YAML reads differently.
    avg, std, p50, p90, p95, p99 = (round(float(figure), 4) for figure in figures)
    throughput = round(float(1000 * (batch or 1) / mean), 4)
    return ProfilingResult(batch, avg, std, p50, p90, p95, p99, throughput, count)


def profile_feeds(
    choices: list[Choice], feeds: Iterable[Arrays], sizes: list[int] | None, count: int
) -> ProfilingResults:
    """`sizes` is None without batching, and empty for each feed's own size."""
    results = ProfilingResults()
    for item, feed in enumerate(feeds):
        for size in [None] if sizes is None else sizes or [rows_of(feed.values())]:
            arrays = {
                name: array if size is None else array[np.arange(size) % len(array)]
                for name, array in feed.items()
            }
            for choice in choices:
                result = measure(partial(choice.run, arrays), size, count)
                results._add(choice.model_key, choice.runner_name, item, result)
    return results
