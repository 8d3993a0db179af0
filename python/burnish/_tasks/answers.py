"""Extractive question answering. A long passage is read in windows that overlap."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from tokenizers import Encoding

from burnish import _core
from burnish._base.arrays import LABELS, Array, Arrays
from burnish._errors import InputError
from burnish._tasks.runner import Runner
from burnish._tasks.task import Piece, TaskSamples, output_named, softmax
from burnish._tasks.text import TextTask, texts_of

if TYPE_CHECKING:
    from burnish._readers.request import Request

# In tokens, as in SQuAD's usual training.
_WINDOW, _OVERLAP, _LONGEST_QUESTION = 384, 128, 64
# Of a window, beyond two for each answer that is asked for. measure/tasks/answers.cpp is the twin.
_SPARE_SPANS = 10


def _codes(text: str) -> Array:
    """A number for each character, in lower case and with one kind of space."""
    return np.array(
        [32 if own.isspace() or own == "\0" else ord(own.lower()[0]) for own in text], np.int32
    )


def _word_spans(window: Encoding) -> Array:
    """Where each token's word starts and ends in the passage, or -1 for a token outside it."""
    spans = np.full((len(window), 2), -1)
    inside = np.flatnonzero([part == 1 for part in window.sequence_ids])
    if len(inside):
        words, offsets = np.array(window.word_ids)[inside], np.array(window.offsets)[inside]
        starts = np.append(True, words[1:] != words[:-1])
        word = np.cumsum(starts) - 1
        spans[inside, 0] = offsets[starts, 0][word]
        spans[inside, 1] = offsets[np.append(starts[1:], True), 1][word]
    return spans


def _best_spans(
    outputs: Arrays, spans: Array, longest: int, count: int
) -> Iterator[tuple[float, int, int]]:
    """Each with its chance and its characters. The first token takes the chance of no answer."""
    inside = spans[:, 0] >= 0
    counted = inside | (np.arange(len(spans)) == 0)
    starts, ends = (
        softmax(np.where(counted, output_named(outputs, name)[: len(spans)], -np.inf)) * inside
        for name in ("start_logits", "end_logits")
    )
    later = np.lib.stride_tricks.sliding_window_view(np.pad(ends, (0, longest - 1)), longest)
    chances = (starts[:, None] * later).ravel()
    best = np.argpartition(-chances, min(count, chances.size - 1))[:count]
    for first, extra in (divmod(int(at), longest) for at in best[np.argsort(-chances[best])]):
        if (chance := float(chances[first * longest + extra])) > 0:
            yield chance, int(spans[first, 0]), int(spans[first + extra, 1])


class Answerer(TextTask):
    @cached_property
    def _window(self) -> int:
        limit = self.encoder.limit or _WINDOW
        return limit if self.encoder.asked else min(limit, _WINDOW)

    def _windows(self, question: str, context: str) -> list[Encoding]:
        longest = min(_LONGEST_QUESTION, self._window // 4)
        overlap = min(_OVERLAP, self._window // 3)
        return self.encoder.windows(question, context, self._window, overlap, longest)

    def samples(self, request: "Request") -> TaskSamples:
        from burnish._readers.questions import read_questions

        encoder = self.encoder_for(request)
        targets: list[Arrays] = []
        passages: dict[str, Arrays] = {}

        def batches() -> Iterator[Arrays]:
            for item, own in enumerate(read_questions(request)):
                if own.context not in passages:
                    passages[own.context] = {"group": np.array(item), "text": _codes(own.context)}
                target = passages[own.context] | {"item": np.array(item)}
                if own.answers:
                    target[LABELS] = np.concatenate([[*_codes(text), 0] for text in own.answers])
                for window in self._windows(own.question, own.context):
                    targets.append(target | {"spans": _word_spans(window)})
                    yield encoder.arrays(window)

        return TaskSamples(_core.spool(batches()), targets)

    def inputs(self, request: "Request") -> list[Any]:
        from burnish._readers.questions import read_questions

        return [{"question": q.question, "context": q.context} for q in read_questions(request)]

    def answers(
        self, run: Runner, inputs: list[Any], /, top_k: int = 1, max_answer_len: int = 15
    ) -> list[Any]:
        if top_k < 1 or max_answer_len < 1:
            raise InputError(
                f"top_k is {top_k} and max_answer_len {max_answer_len}.\nGive 1 or more."
            )
        pairs = [texts_of(given, ("question", "context")) for given in inputs]
        if any(len(pair) != 2 for pair in pairs):
            raise InputError(
                "a question lacks its passage.\nGive a dict of 'question' and 'context', or a pair."
            )
        windows = [self._windows(*pair) for pair in pairs]
        outputs = iter(self.run_on(run, [w for own in windows for w in own], len(inputs)))
        answers = []
        for (_, context), own in zip(pairs, windows, strict=True):
            found: dict[str, dict[str, Any]] = {}
            for window in own:
                spans, count = _word_spans(window), 2 * top_k + _SPARE_SPANS
                for chance, start, end in _best_spans(next(outputs), spans, max_answer_len, count):
                    text = context[start:end]
                    new = {"score": 0.0, "start": start, "end": end, "answer": text}
                    found.setdefault(text.lower(), new)["score"] += chance
            best = sorted(found.values(), key=lambda answer: -answer["score"])[:top_k]
            best = best or [{"score": 0.0, "start": 0, "end": 0, "answer": ""}]
            answers.append(best if top_k > 1 else best[0])
        return answers

    def pieces(self, answer: Mapping[str, Any]) -> list[Piece]:
        return [Piece(word) for word in answer["answer"].split()]
