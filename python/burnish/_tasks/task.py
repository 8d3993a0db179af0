"""What a row of the table of tasks does."""

import difflib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from burnish import _core
from burnish._base.arrays import Array, Arrays
from burnish._base.tensor_info import TensorInfo
from burnish._errors import InputError
from burnish._hub.config import read_config
from burnish._tasks.runner import Runner

if TYPE_CHECKING:
    from burnish._readers.request import Request

MOST_COMPARED = 500
SHOWN_HITS = 5


@dataclass
class TaskSamples:
    samples: _core.Samples
    targets: list[Arrays] = field(default_factory=list)
    """For each sample, what its metric's file in measure/tasks describes."""
    is_of_task: bool = True
    """Or else the task's metric has nothing to judge, and the usual one does."""


@dataclass(frozen=True)
class Piece:
    """A part of an answer, such as an entity. It has changed if its text has."""

    text: str
    detail: str = ""
    box: tuple[int, ...] = ()


@dataclass(frozen=True)
class Change:
    size: float
    subject: str | Path
    before: list[Piece]
    after: list[Piece]


def alignment(before: Sequence[Piece], after: Sequence[Piece]) -> "difflib.SequenceMatcher[str]":
    one, other = ([piece.text for piece in pieces] for pieces in (before, after))
    return difflib.SequenceMatcher(None, one, other, autojunk=False)


def share_changed(before: Sequence[Piece], after: Sequence[Piece]) -> float:
    return 1 - alignment(before, after).ratio()


def ranking_change(query: str, before: list[Piece], after: list[Piece]) -> Change:
    """A change of the best hit counts as much as one of the whole list."""
    size = share_changed(before, after) + share_changed(before[:1], after[:1])
    return Change(size, query, before, after)


def softmax(logits: Array) -> Array:
    weights: Array = np.exp(logits - logits.max(axis=-1, keepdims=True))
    weights /= weights.sum(axis=-1, keepdims=True)
    return weights


def sigmoid(logits: Array) -> Array:
    return np.asarray(np.exp(-np.logaddexp(0, -logits)))


def output_named(outputs: Arrays, *names: str) -> Array:
    """The only one, or the first that has one of the names."""
    for name in outputs if len(outputs) == 1 else names:
        if name in outputs:
            return outputs[name]
    raise InputError(
        f"the task needs the output {names[0]!r}, and the model has {list(outputs)}.\n"
        "Use run() for its outputs as they are."
    )


class Task(ABC):
    whole_answers: Mapping[str, Any] = {}
    """The options of `answers` for a file: whole entities, or every label."""

    def __init__(self, side_files: Mapping[str, Path], inputs: Sequence[TensorInfo]) -> None:
        self.side_files = side_files
        self.model_inputs = inputs
        self.config = read_config(side_files, "config.json")

    @abstractmethod
    def samples(self, request: "Request") -> TaskSamples:
        """To optimize on."""

    @abstractmethod
    def inputs(self, request: "Request") -> list[Any]:
        """The same file, as `answers` takes it."""

    @abstractmethod
    def is_single(self, given: Any) -> bool:
        """Whether it is one input, and not several."""

    @abstractmethod
    def answers(self, run: Runner, inputs: list[Any], /, *_: Any, **options: Any) -> list[Any]:
        """One for each input. Its keywords are those of `predict`."""

    @abstractmethod
    def pieces(self, answer: Any) -> list[Piece]: ...

    def lone_answer(self, given: Any, answer: Any, options: Mapping[str, Any]) -> Any:
        """What `predict` returns for one input."""
        return answer

    def changes(self, request: "Request", source: Runner, winner: Runner) -> Iterable[Change]:
        inputs = self.inputs(request)[:MOST_COMPARED]
        answers = (self.answers(run, inputs, **self.whole_answers) for run in (source, winner))
        for given, *both in zip(inputs, *answers, strict=True):
            before, after = map(self.pieces, both)
            texts = given.values() if isinstance(given, dict) else given
            subject = given if isinstance(given, str | Path) else "\n".join(texts)
            yield Change(share_changed(before, after), subject, before, after)
