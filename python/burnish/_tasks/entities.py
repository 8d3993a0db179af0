"""Taggers, which find entities in a text."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import accumulate
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

import numpy as np
from tokenizers import Encoding

from burnish._base.arrays import LABELS, Array, Arrays
from burnish._errors import InputError, warn
from burnish._tasks.classes import Classifier
from burnish._tasks.runner import Runner
from burnish._tasks.task import Piece, TaskSamples, output_named, softmax
from burnish._tasks.text import TextTask, checked_text

if TYPE_CHECKING:
    from burnish._readers.request import Request
    from burnish._readers.tagged import Tagged

# A word's scores, from those of its tokens.
_WORD_SCORES: dict[str, Callable[[Array], Array]] = {
    "first": lambda scores: scores[0],
    "average": lambda scores: scores.mean(axis=0),
    "max": lambda scores: scores[scores.max(axis=1).argmax()],
}
_STRATEGIES = ("none", "simple", *_WORD_SCORES)


@dataclass
class _Span:
    """Some tokens in a row, with one tag."""

    tokens: list[int]
    tag: str
    scores: list[float]


def _split_tag(tag: str) -> tuple[bool, str]:
    """Whether it begins an entity, and its type."""
    return tag.startswith("B-"), tag[2:] if tag[:2] in ("B-", "I-") else tag


def _word_starts(encoding: Encoding) -> list[int]:
    words = encoding.word_ids
    return [
        at
        for at, word in enumerate(words)
        if word is not None and (at == 0 or words[at - 1] != word)
    ]


class Tagger(Classifier, TextTask):
    whole_answers = MappingProxyType({"aggregation_strategy": "first"})

    def _read(self, request: "Request") -> "tuple[list[str], list[Tagged] | None]":
        from burnish._readers.tagged import read_tagged
        from burnish._readers.text import read_texts

        if (tagged := read_tagged(request, self.classes)) is not None:
            return [" ".join(own.words) for own in tagged], tagged
        return [" ".join(own) for own in read_texts(request, None)], None

    def samples(self, request: "Request") -> TaskSamples:
        texts, tagged = self._read(request)
        encodings = self.encoder_for(request).tokenize([[text] for text in texts], offsets=True)
        if tagged is None:
            targets = [{"words": np.array(_word_starts(own), np.int64)} for own in encodings]
        else:
            targets = list(self._tagged_targets(request, tagged, encodings))
        has_entities = "O" in self.classes.names.values()
        return TaskSamples(self.spooled(request, encodings), targets, has_entities)

    def _tagged_targets(
        self, request: "Request", tagged: "list[Tagged]", encodings: list[Encoding]
    ) -> Iterator[Arrays]:
        known = self.numbers_of(request, [tag for own in tagged for tag in own.tags], "tag")
        for own, encoding in zip(tagged, encodings, strict=True):
            starts = accumulate((len(word) + 1 for word in own.words[:-1]), initial=0)
            # A word has no token if it was cut off, or is only such characters as are dropped.
            places = {
                n: at
                for n, start in enumerate(starts)
                if (at := encoding.char_to_token(start)) is not None
            }
            target = {"words": np.array(list(places.values()), np.int64)}
            if own.tags and all(known.get(tag, -1) >= 0 for tag in own.tags):
                target[LABELS] = np.array([known[own.tags[n]] for n in places], np.int64)
            yield target

    def inputs(self, request: "Request") -> list[Any]:
        return self._read(request)[0]

    def is_single(self, given: Any) -> bool:
        return isinstance(given, str | bytes)

    def answers(
        self,
        run: Runner,
        inputs: list[Any],
        /,
        aggregation_strategy: str = "none",
        ignore_labels: tuple[str, ...] | list[str] = ("O",),
    ) -> list[Any]:
        strategy = str(getattr(aggregation_strategy, "value", aggregation_strategy)).lower()
        if strategy not in _STRATEGIES:
            raise InputError(
                f"aggregation_strategy is {aggregation_strategy!r}.\nGive one of {_STRATEGIES}."
            )
        texts = list(map(checked_text, inputs))
        encodings = self.encoder.tokenize([[text] for text in texts], offsets=True)
        if any(own.overflowing for own in encodings):
            warn(f"only the first {self.encoder.limit} tokens of a text are tagged.\nSplit it.")
        answers = []
        for text, encoding, outputs in zip(
            texts, encodings, self.run_on(run, encodings), strict=True
        ):
            scores = softmax(output_named(outputs, "logits", "scores").astype(np.float32))
            found = self._entities(text, encoding, scores, strategy)
            answers.append([own for tag, own in found if tag not in ignore_labels])
        return answers

    def _entities(
        self, text: str, encoding: Encoding, scores: Array, strategy: str
    ) -> Iterator[tuple[str, dict[str, Any]]]:
        offsets, tokens = encoding.offsets, encoding.tokens
        real = [at for at, special in enumerate(encoding.special_tokens_mask) if not special]
        words: list[list[int]] = []
        for at in real:
            start, end = offsets[at]
            is_unknown = tokens[at] == self.encoder.unknown
            if self.encoder.marks_subwords:
                continues = len(tokens[at]) != end - start
            else:
                continues = start > 0 and " " not in text[start - 1 : start + 1]
            if is_unknown:
                tokens[at] = text[start:end]
            if words and continues and not is_unknown and strategy in _WORD_SCORES:
                words[-1].append(at)
            else:
                words.append([at])

        spans: list[_Span] = []
        for word in words:
            own = _WORD_SCORES[strategy](scores[word]) if word[1:] else scores[word[0]]
            span = _Span(word, self.label(best := int(own.argmax())), [float(own[best])])
            begins, kind = _split_tag(span.tag)
            if strategy != "none" and spans and not begins and kind == _split_tag(spans[-1].tag)[1]:
                spans[-1].tokens += span.tokens
                spans[-1].scores += span.scores
            else:
                spans.append(span)

        for span in spans:
            first, last = span.tokens[0], span.tokens[-1]
            place = {"start": offsets[first][0], "end": offsets[last][1]}
            score = sum(span.scores) / len(span.scores)
            if strategy == "none":
                token = {"index": first, "word": tokens[first]}
                yield span.tag, {"entity": span.tag, "score": score} | token | place
            else:
                kind = span.tag.split("-", 1)[-1]
                spelled = self.encoder.spell([tokens[at] for at in span.tokens])
                yield kind, {"entity_group": kind, "score": score, "word": spelled} | place

    def pieces(self, answer: Any) -> list[Piece]:
        return [
            Piece(f"{own['word']} ({own['entity_group']})", f"{own['score']:.2f}") for own in answer
        ]
