"""Versions of one model, each in a process of its own, scored and timed against the first."""

import math
import statistics
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.harness import scoring, timing
from benchmarks.harness.cache import cached
from benchmarks.harness.isolation import StepFailed, Worker
from benchmarks.harness.options import Options
from benchmarks.harness.output import Cells, say
from benchmarks.harness.timing import Arrays, Interval, Runner

Opener = Callable[[], Runner]


@dataclass(frozen=True)
class Samples:
    """As the model's calls. Those beyond `count` only fill the last batch."""

    feeds: list[Arrays]
    labels: scoring.Labels | None
    count: int


@dataclass
class Row:
    build_seconds: float | None = None
    score: scoring.Score | scoring.EmbeddingScore | None = None
    largest_difference: float | None = None
    round_seconds: list[float] | None = None
    speedup: Interval | None = None
    failure: str | None = None


def infer(run: Runner, feed: Arrays) -> scoring.Logits:
    output = np.array(run(feed), dtype=np.float64)
    return output.reshape(len(output), -1)


class Contest:
    """`folder` gets each contender's outputs and logs."""

    def __init__(self, folder: Path, samples: Samples, options: Options) -> None:
        self.folder, self.samples, self.options = folder, samples, options
        self.rows: dict[str, Row] = {}
        self.outputs: dict[str, scoring.Logits] = {}
        self.temperature: float | None = None
        self._openers: dict[str, Opener] = {}

    @property
    def baseline(self) -> str:
        return next(iter(self.rows))

    @contextmanager
    def attempt(self, name: str) -> Iterator[Row]:
        """A step that fails in here costs only that row, unless it is the baseline's."""
        try:
            yield self.rows.setdefault(name, Row())
        except StepFailed as failure:
            if name == self.baseline:
                raise
            self.rows[name].failure = str(failure)

    def enter(self, name: str, opener: Opener, key: object = None) -> None:
        """Score it. Its outputs may be reused if `key` says what they depend on."""
        file = self._file_of(name, "_outputs.npy")

        def run_all() -> None:
            say(f"  running {name} on {self.samples.count} samples")
            with Worker(file.with_suffix(".log")) as worker:
                worker.hold(opener)
                calls = [worker.call(infer, feed) for feed in self.samples.feeds]
            np.save(file, np.concatenate(calls)[: self.samples.count])

        with self.attempt(name) as row:
            cached(file, key, self.options.reuse and key is not None, run_all)
            outputs = self.outputs[name] = np.load(file)
            self._openers[name] = opener
            source, labels = self.outputs[self.baseline], self.samples.labels
            row.largest_difference = float(np.abs(outputs - source).max())
            if labels is None:
                row.score = scoring.score_embeddings(source, outputs)
            else:
                self.temperature = self.temperature or scoring.fit_temperature(source, labels)
                row.score = scoring.score(source, outputs, labels, self.temperature)

    def race(self) -> None:
        say("  timing")
        feeds, seed, workers = self.samples.feeds, self.options.seed, {}

        def lap(name: str, burst: list[Arrays]) -> float:
            with self.attempt(name) as row:
                if not row.failure:
                    return workers[name].call(timing.time_burst, burst)
            return math.nan

        with ExitStack() as stack:
            for name, opener in self._openers.items():
                workers[name] = stack.enter_context(Worker(self._file_of(name, "_timing.log")))
                with self.attempt(name):
                    workers[name].hold(opener)
                    workers[name].call(timing.warm_up, timing.one_of_each_shape(feeds))
            pace = lap(self.baseline, feeds[: timing.SHORTEST_BURST])
            laps = {name: partial(lap, name) for name in workers}
            seconds = timing.paired_rounds(laps, timing.bursts(feeds, pace, seed), seed)
        for name, row in self.rows.items():
            if not row.failure:
                row.round_seconds = seconds[name]
                row.speedup = timing.paired_ratio(seconds[self.baseline], seconds[name])

    def finished(self, name: str) -> Row:
        if failure := self.rows[name].failure:
            raise StepFailed(f"{name} did not run: {failure}")
        return self.rows[name]

    def lead(self, name: str, over: str) -> Interval:
        """How many times as fast `name` is."""
        ours, theirs = self.finished(name).round_seconds, self.finished(over).round_seconds
        assert ours and theirs
        return timing.paired_ratio(theirs, ours)

    def cells(self, name: str) -> Cells:
        row = self.finished(name)
        assert row.score
        cells: Cells = {"Version": name}
        if row.round_seconds:
            cells |= {"ms": 1000 * statistics.median(row.round_seconds), "Speed-up": row.speedup}
        return cells | row.score.cells()

    def _file_of(self, name: str, ending: str) -> Path:
        return self.folder / f"{name.lower().replace(',', '').replace(' ', '_')}{ending}"
