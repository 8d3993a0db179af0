"""What the engine asks of a model that lives in a framework."""

import timeit
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol, TypeAlias

from burnish import _core
from burnish._base.arrays import Arrays
from burnish._base.tensor_info import ValueInfo

Shapes: TypeAlias = dict[str, tuple[int, ...]]


_OVERHEAD_CALLS = 50


def call_seconds(call: Callable[[], object]) -> float:
    """What converting the arguments and the result costs. It can decide a tiny model's race."""
    return min(timeit.repeat(call, number=1, repeat=_OVERHEAD_CALLS))


@dataclass(frozen=True)
class Traits:
    """The rest of the engine's FrameworkRunner."""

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


class Runner(Protocol):
    """A way to run the model. It raises RuntimeFailure if it cannot.

    One whose `run` does more than is timed also has `lap(arrays, threads)`, which gives a Lap. One
    on a GPU has `device_memory()`, the most bytes that it held there in its laps.
    """

    name: str
    version: str
    # Estimates for one that is slow to build; zero for the others.
    build_seconds: float
    most_gain: float
    traits: Traits

    def build(self, threads: int) -> None:
        """Only the first call does work."""

    def run(self, arrays: Arrays, threads: int | None) -> Arrays: ...

    def stage(self, arrays: Arrays) -> object:
        """The call in the framework's own form."""

    def time(self, staged: Sequence[Any], first: int, count: int, threads: int) -> float:
        """Mean seconds of `count` calls from `first` on, after one to warm up."""

    def serve(self, tensors: dict[str, Any]) -> dict[str, Any]:
        """A package's call, on the framework's own tensors."""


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


class Generation(Protocol):
    """The twin of the engine's."""

    inputs: list[ValueInfo]

    def continued(self, prompts: list[int], seed: int) -> _core.Samples: ...

    def generate(self, decoder: _core.Decoder, arrays: Arrays, in_full: bool) -> tuple[float, int]:
        """The seconds, and the number of new tokens."""


@dataclass(frozen=True)
class Bound:
    """The twin of the engine's FrameworkModel."""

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
