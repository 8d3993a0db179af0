"""Classifiers of text and of pictures, with one label or several."""

import json
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

import numpy as np

from burnish._base.arrays import LABELS, Array, Arrays
from burnish._errors import InputError
from burnish._readers.classes import Classes, named_classes
from burnish._readers.content import is_list
from burnish._readers.names import fold, quoted, whole_number
from burnish._tasks.runner import Runner
from burnish._tasks.task import Piece, Task, TaskSamples, output_named, sigmoid, softmax
from burnish._tasks.text import TextTask, texts_of

if TYPE_CHECKING:
    from burnish._readers.request import Request
    from burnish._readers.table import Table

_FUNCTIONS: dict[str, Callable[[Array], Array]] = {
    "softmax": softmax,
    "sigmoid": sigmoid,
    "none": np.asarray,
}
_UNSET: Any = object()


class Classifier(Task):
    picks_several = False

    @cached_property
    def classes(self) -> Classes:
        return named_classes(self.side_files)

    def label(self, number: int) -> str:
        return self.classes.names.get(number, f"LABEL_{number}")

    def numbers_of(self, request: "Request", names: list[str], noun: str) -> dict[str, int]:
        """The class of each name in the samples, or -1. Empty if no name has one."""
        from burnish._readers.labels import Source, label_samples

        numbers = label_samples(names, self.classes, Source(request.path, noun), request.findings)
        return dict(zip(names, numbers, strict=True)) if numbers else {}

    def scores(self, outputs: Arrays, function: str | None) -> Array:
        logits = output_named(outputs, "logits", "scores").astype(np.float32).ravel()
        if function is None:
            function = "sigmoid" if self.picks_several or len(logits) == 1 else "softmax"
            has_softmax = len(logits) > 1 and logits.min() >= 0 and abs(logits.sum() - 1) < 1e-4
            if has_softmax or self.config.get("problem_type") == "regression":
                function = "none"
        if str(function).lower() not in _FUNCTIONS:
            raise InputError(f"function_to_apply is {function!r}.\nGive one of {list(_FUNCTIONS)}.")
        return np.asarray(_FUNCTIONS[str(function).lower()](logits))

    def ranked(self, outputs: Arrays, top_k: int | None, function: str | None) -> list[Any]:
        scores = self.scores(outputs, function)
        best = np.argsort(-scores, kind="stable")[:top_k].tolist()
        return [{"label": self.label(number), "score": float(scores[number])} for number in best]

    def pieces(self, answer: Any) -> list[Piece]:
        ranked = answer if isinstance(answer, list) else [answer]
        picked = [own for own in ranked if own["score"] > 0.5] if self.picks_several else ranked[:1]
        return [Piece(own["label"], f"{own['score']:.2f}") for own in picked]


class TextClassifier(Classifier, TextTask):
    def samples(self, request: "Request") -> TaskSamples:
        from burnish._readers.text import read_text

        return TaskSamples(read_text(request, self.side_files, self.model_inputs), is_of_task=False)

    def inputs(self, request: "Request") -> list[Any]:
        from burnish._readers.text import read_texts

        return [own if own[1:] else own[0] for own in read_texts(request, self.classes)]

    def answers(
        self,
        run: Runner,
        inputs: list[Any],
        /,
        top_k: int | None = _UNSET,
        function_to_apply: str | None = None,
    ) -> list[Any]:
        texts = [texts_of(given, ("text", "text_pair")) for given in inputs]
        outputs = self.run_on(run, self.encoder.tokenize(texts))
        if top_k is _UNSET:
            return [self.ranked(own, 1, function_to_apply)[0] for own in outputs]
        return [self.ranked(own, top_k, function_to_apply) for own in outputs]

    def lone_answer(self, given: Any, answer: Any, options: Mapping[str, Any]) -> Any:
        return [answer] if isinstance(given, str) and "top_k" not in options else answer


class MultiLabelTextClassifier(TextClassifier):
    picks_several = True
    whole_answers = MappingProxyType({"top_k": None})

    def samples(self, request: "Request") -> TaskSamples:
        from burnish._readers.text import read_texts, text_rows

        encoder, table = self.encoder_for(request), request.table()
        if table is None:
            return TaskSamples(self.spooled(request, encoder.tokenize(read_texts(request, None))))
        flags = [c for c, name in enumerate(table.names) if name and self._column_class(name) >= 0]
        listed = request.labels_in(table, ("labels", "label", "tags", "categories"))
        rows = list(text_rows(request, table, [*flags, *([] if listed is None else [listed])]))
        samples = self.spooled(request, encoder.tokenize([texts for texts, _ in rows]))
        if not request.labelled or not self.classes.count:
            return TaskSamples(samples)
        if listed is not None:
            labels = [self._listed(row[listed], table) for _, row in rows]
        elif len(flags) == self.classes.count:
            flags.sort(key=lambda column: self._column_class(table.names[column]))
            labels = [[_is_set(row[column]) for column in flags] for _, row in rows]
        else:
            return TaskSamples(samples)
        return TaskSamples(samples, [{LABELS: np.array(own, np.float32)} for own in labels])

    def _column_class(self, name: str) -> int:
        found = self.classes.named(name)
        return min(found) if len(found) == 1 else -1

    def _listed(self, cell: str, table: "Table") -> list[bool]:
        """From names or numbers, or from a 0 or 1 for each class."""
        names = [name.strip(" '\"") for name in re.split(r"[,;|]", cell.strip("[]"))]
        if is_list(cell):
            with suppress(ValueError):
                names = [str(name) for name in json.loads(cell)]
        count = self.classes.count or 0
        if len(names) == count and all(whole_number(name) in (0, 1) for name in names):
            return list(map(_is_set, names))
        picked = set()
        for name in filter(None, names):
            number = self._column_class(name)
            number = (whole_number(name) or 0) if number < 0 and name.isdecimal() else number
            if not self.classes.has_number(number):
                raise InputError(
                    f"{table.path}: the label {name[:40]!r} is none of the model's classes, "
                    f"{quoted(self.classes.names.values())}.\n"
                    "Use those, or give --label-column none."
                )
            picked.add(number)
        return [number in picked for number in range(count)]


def _is_set(cell: str) -> bool:
    return fold(cell) in ("true", "yes") or whole_number(cell) == 1
