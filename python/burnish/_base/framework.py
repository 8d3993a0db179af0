"""What the core asks of a model that lives in a framework."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol, TypeAlias

from burnish import _core
from burnish._base.arrays import Array, Arrays, as_arrays, to_arrays
from burnish._base.tensor_info import ValueInfo

Shapes: TypeAlias = dict[str, tuple[int, ...]]


@dataclass(frozen=True)
class Traits:
    """The rest of the core's FrameworkRunner."""

    precision: str = "f32"
    on_gpu: bool = False
    usual: bool = False
    raced: bool = True
    obstacle: str = ""
    """Why it cannot run here."""
    weight_bytes: int = 0
    save: Callable[[Path], None] | None = None


@dataclass(frozen=True)
class Lap:
    outputs: Arrays
    seconds: float
    tokens: int = 0


class Runner(ABC):
    """A way to run the model. It raises RuntimeFailure if it cannot.

    One whose `run` does more than is timed also has `lap(arrays, threads)`, which gives a Lap. One
    on a GPU has `device_memory()`, the most bytes that it held there in its laps.
    """

    name: str
    version: str
    traits = Traits()
    # Estimates for one that is slow to build.
    build_seconds = 0.0
    most_gain = 0.0

    def build(self, threads: int) -> None:  # noqa: B027
        """Only the first call does work."""

    @abstractmethod
    def run(self, arrays: Arrays, threads: int | None) -> Arrays: ...

    def stage(self, arrays: Arrays) -> object:
        """The call in the form that `time` takes."""
        return arrays

    @abstractmethod
    def time(self, staged: Sequence[Any], first: int, count: int, threads: int) -> float:
        """Mean seconds of `count` calls from `first` on, after one to warm up."""

    def serve(self, tensors: dict[str, Any]) -> dict[str, Any]:
        """A package's call, on the framework's own tensors."""
        return self.run(as_arrays(tensors), None)


def mean_seconds(calls: Sequence[Callable[[], object]], first: int, count: int) -> float:
    """As `Runner.time`."""
    warm_up, *timed = (calls[(first + step) % len(calls)] for step in range(-1, count))
    warm_up()
    start = time.perf_counter()
    for call in timed:
        call()
    return (time.perf_counter() - start) / count


def lap_of(call: Callable[[], Mapping[str, Any]]) -> Lap:
    """The copy of the outputs is not timed."""
    start = time.perf_counter()
    outputs = call()
    seconds = time.perf_counter() - start
    return Lap(to_arrays(outputs), seconds)


@dataclass(frozen=True)
class Export:
    model: Path
    unseen_shapes: list[Shapes]
    encoder: Path | None = None


@dataclass(frozen=True)
class Exporter:
    name: str
    write: Callable[[Path], Export]
    identity: Callable[[], str] | None = None
    """A hash of what the export depends on, under which the cache keeps it."""


class Decoder(Protocol):
    """The twin of the core's."""

    def begin(self, prompts: Arrays) -> Array: ...

    def advance(self, parents: list[int], tokens: list[int]) -> Array: ...


@dataclass(frozen=True)
class Generation:
    """The twin of the core's."""

    inputs: list[ValueInfo]
    decoder: Callable[[], Decoder]
    in_full: str


@dataclass(frozen=True)
class Bound:
    """The twin of the core's FrameworkModel."""

    inputs: list[ValueInfo]
    outputs: list[ValueInfo]
    call: str
    threads: int
    call_seconds: float
    runners: Sequence[Runner]
    exporters: list[Exporter]
    notes: list[str]
    generation: Generation | None = None


class Framework(Protocol):
    name: str
    inputs: list[ValueInfo]
    optional_inputs: list[str]

    def bind(self, samples: _core.Samples) -> Bound: ...


@dataclass(frozen=True)
class FoundModel:
    model: Path | Framework
    side_files: dict[str, Path] = field(default_factory=dict)
    metric: str = ""
    samples: _core.Samples | None = None
    generator: Framework | None = None
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class NamedModel:
    found: FoundModel
    dataset: str
    trained: bool
