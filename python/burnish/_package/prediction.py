"""A package's `predict`, `encode` and `rank`: raw inputs go through its task."""

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from burnish import _core
from burnish._base.arrays import Array, Arrays
from burnish._base.tensor_info import tensor_infos
from burnish._errors import InputError, Unsupported
from burnish._tasks.runner import Runner
from burnish._tasks.table import Row, row_of
from burnish._tasks.task import Task

# So many inputs are prepared and sorted at a time.
_CHUNK = 4096
_PRECISIONS = ("float32", "binary", "ubinary")
_NO_RAW_INPUTS = (
    "it takes no raw inputs.\n"
    "Optimize the model with --task, or run it on arrays, with an .npz as the output."
)


class Predictor:
    """`live` runs a framework's winner, which only a package in memory has.

    `refusal` ends the error for a package without a task.
    """

    def __init__(
        self,
        core: _core.Package,
        side_files: Mapping[str, Path],
        live: Callable[[Arrays], Arrays] | None = None,
        refusal: str = _NO_RAW_INPUTS,
    ) -> None:
        row = row_of(side_files)
        if row is None:
            raise InputError(f"the package does not know its model's task, so {refusal}")
        self.row: Row = row
        inputs = tensor_infos(core.inputs())
        self.task: Task = row.open(side_files, inputs)
        self.runner = Runner(inputs, live) if live else Runner(inputs, core.run, core.variant_for)

    @cached_property
    def _keywords(self) -> list[str]:
        return list(inspect.signature(self.task.answers).parameters)[2:]

    @contextmanager
    def _running(self, count: int, batch_size: int | None, shows: bool | None) -> Iterator[Runner]:
        if batch_size is not None and not (isinstance(batch_size, int) and batch_size > 0):
            raise InputError(f"batch_size is {batch_size!r}.\nGive 1 or more.")
        runner = replace(self.runner, batch_size=batch_size) if batch_size else self.runner
        if shows is False or (count < 2 and not shows):
            yield runner
            return
        from tqdm.auto import tqdm

        # Unless it is asked for, the bar shows only on a terminal, and after a second.
        layout = "{l_bar}{bar}| {n:.0f}/{total} [{elapsed}<{remaining}]"
        with tqdm(
            total=count,
            disable=False if shows else None,
            delay=0 if shows else 1,
            bar_format=layout,
        ) as bar:
            yield replace(runner, advance=lambda done: bar.update(min(done, count - bar.n)))

    def answers(
        self, inputs: list[Any], batch_size: int | None, shows: bool | None, **options: Any
    ) -> Iterator[Any]:
        if unknown := [name for name in options if name not in self._keywords]:
            raise InputError(
                f"the task {self.row.name} has no argument {unknown[0]!r}.\n"
                f"Give only {[*self._keywords, 'batch_size', 'show_progress_bar']}."
            )
        with self._running(len(inputs), batch_size, shows) as runner:
            for first in range(0, len(inputs), _CHUNK):
                yield from self.task.answers(runner, inputs[first : first + _CHUNK], **options)

    def predict(
        self, given: Any, batch_size: int | None, shows: bool | None, **options: Any
    ) -> Any:
        if self.task.is_single(given) or not isinstance(given, Iterable):
            (answer,) = self.answers([given], batch_size, shows, **options)
            return self.task.lone_answer(given, answer, options)
        return list(self.answers(list(given), batch_size, shows, **options))

    def _require(self, task: str, method: str) -> None:
        if self.row.name != task:
            raise InputError(
                f"{method}() is for the task {task}, and the package's is {self.row.name}.\n"
                "Use predict()."
            )

    def encode(
        self,
        given: Any,
        batch_size: int,
        shows: bool | None,
        normalizes: bool,
        length: int | None,
        precision: str,
        **prompt: str | None,
    ) -> Array:
        from burnish._tasks.embedding import unit_length

        self._require("embedding", "encode")
        if precision not in _PRECISIONS:
            raise Unsupported(
                f"precision is {precision!r}.\nGive one of {_PRECISIONS}. For 8 bits, round the "
                "vectors with ranges that all your calls share."
            )
        vectors = np.array(self.predict(given, batch_size, shows, **prompt), np.float32)
        if vectors.size == 0:
            return vectors
        vectors = vectors[..., :length]
        vectors = unit_length(vectors) if normalizes else np.ascontiguousarray(vectors)
        if precision == "float32":
            return vectors
        bits = np.packbits(vectors > 0, axis=-1)
        return bits if precision == "ubinary" else (bits ^ 128).view(np.int8)

    def scores(
        self,
        query: str,
        passages: Sequence[str],
        batch_size: int,
        shows: bool | None,
        activation: Callable[[Array], Any] | None,
        prompt: str | None,
    ) -> list[float]:
        from burnish._tasks.reranking import Reranker

        self._require("reranking", "rank")
        assert isinstance(self.task, Reranker)
        with self._running(len(passages), batch_size, shows) as runner:
            logits = self.task.logits(runner, query, passages, prompt)
        return [float(score) for score in (activation or self.task.activated)(logits)]
