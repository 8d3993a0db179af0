"""Embedders, which are judged by the neighbours that their vectors find."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from tokenizers import Encoding

from burnish._base.arrays import LABELS, Array, Arrays
from burnish._errors import InputError, Unsupported
from burnish._hub.config import default_prompt, read_config
from burnish._tasks.runner import Runner
from burnish._tasks.task import (
    MOST_COMPARED,
    SHOWN_HITS,
    Change,
    Piece,
    TaskSamples,
    output_named,
    ranking_change,
)
from burnish._tasks.text import TextTask, checked_text

if TYPE_CHECKING:
    from burnish._readers.queries import Collection
    from burnish._readers.request import Request

QUERY, PASSAGE = "query", "passage"
_PASSAGE_PROMPTS = ("document", "passage", "corpus")


def unit_length(vectors: Array) -> Array:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(min=1e-12))


class Embedder(TextTask):
    @cached_property
    def _settings(self) -> dict[str, Any]:
        return read_config(self.side_files, "config_sentence_transformers.json")

    @cached_property
    def _options(self) -> dict[str, Any]:
        return read_config(self.side_files, "preprocessing.json")

    @cached_property
    def _prompts(self) -> dict[str | None, str]:
        """By name. None has the default one."""
        own = dict(self._settings.get("prompts") or {})
        usual = default_prompt(self._settings)
        passage = next((own[name] for name in _PASSAGE_PROMPTS if own.get(name)), usual)
        passage = self._options.get("passage_prompt", passage)
        query = self._options.get("query_prompt", own.get(QUERY) or usual)
        return {None: usual, **own, QUERY: query, **dict.fromkeys(_PASSAGE_PROMPTS, passage)}

    def _prompt(self, name: str | None, text: str | None = None) -> str:
        if text is None and name not in self._prompts:
            names = [own for own in self._prompts if own]
            raise InputError(f"the model has no prompt called {name!r}.\nGive one of {names}.")
        prompt = self._prompts[name] if text is None else checked_text(text)
        if self._options.get("pooling_skips_prompt") and prompt != self._prompts[None]:
            raise Unsupported(
                f"the model's pooling leaves out its prompt, so the package takes only "
                f"{self._prompts[None]!r}, and not {prompt!r}.\n"
                "Make that its default prompt, and optimize it again."
            )
        return prompt

    def _tokens(self, texts: Iterable[tuple[str, str]]) -> list[Encoding]:
        """Each text comes after its prompt."""
        return self.encoder.tokenize([[prompt + text] for prompt, text in texts], prompt="")

    def _read(self, request: "Request") -> "Collection | list[str]":
        from burnish._readers.queries import Collection, read_collection
        from burnish._readers.text import read_texts

        if collection := read_collection(request):
            return collection
        rows = read_texts(request, None)
        if not any(row[1:] for row in rows):
            return [row[0] for row in rows]
        collection = Collection()
        for first, second in rows:
            collection.add(first, second, 0)
        return collection

    def samples(self, request: "Request") -> TaskSamples:
        self.encoder_for(request)
        read = self._read(request)
        is_ranked = self._settings.get("similarity_fn_name") in (None, "cosine", "dot")
        if isinstance(read, list):
            prompt = self._prompt(QUERY if "query_prompt" in self._options else None)
            encodings = self._tokens((prompt, text) for text in read)
            return TaskSamples(self.spooled(request, encodings), is_of_task=is_ranked)
        kinds, texts, targets = zip(*_grouped(read), strict=True)
        encodings = self._tokens(zip(map(self._prompt, kinds), texts, strict=True))
        return TaskSamples(self.spooled(request, encodings), list(targets), is_ranked)

    def inputs(self, request: "Request") -> list[Any]:
        read = self._read(request)
        if isinstance(read, list):
            return [{QUERY: text} for text in read] if "query_prompt" in self._options else read
        return [{QUERY: text} for text in read.queries] + [{PASSAGE: t} for t in read.passages]

    def is_single(self, given: Any) -> bool:
        return isinstance(given, str | bytes | Mapping)

    def answers(
        self,
        run: Runner,
        inputs: list[Any],
        /,
        prompt_name: str | None = None,
        prompt: str | None = None,
    ) -> list[Any]:
        usual = self._prompt(prompt_name, prompt)

        def prompted(given: Any) -> tuple[str, str]:
            if isinstance(given, Mapping) and len(given) == 1 and given.keys() <= {QUERY, PASSAGE}:
                ((kind, text),) = given.items()
                return self._prompt(kind), checked_text(text)
            return usual, checked_text(given)

        outputs = self.run_on(run, self._tokens(map(prompted, inputs)))
        vectors = [output_named(own, "sentence_embedding") for own in outputs]
        if vectors and vectors[0].ndim != 1:
            raise Unsupported(
                "the model gives a state for each token, and no vector for a text.\n"
                "Optimize it with its pooling, as sentence-transformers saves it."
            )
        return vectors

    def pieces(self, answer: Any) -> list[Piece]:
        return [Piece(text, f"{score:.3f}") for text, score in answer]

    def changes(self, request: "Request", source: Runner, winner: Runner) -> Iterable[Change]:
        inputs = self.inputs(request)
        passages = [own for own in inputs if isinstance(own, dict) and PASSAGE in own]
        queries = inputs[: min(len(inputs) - len(passages), MOST_COMPARED)]
        passages = passages[: 2 * MOST_COMPARED]
        hits = [self._hits(run, queries, passages) for run in (source, winner)]
        for query, *both in zip(queries, *hits, strict=True):
            before, after = map(self.pieces, both)
            yield ranking_change(_text_of(query), before, after)

    def _hits(
        self, run: Runner, queries: list[Any], passages: list[Any]
    ) -> Iterator[Sequence[tuple[str, float]]]:
        corpus = passages or queries
        asked = np.stack(self.answers(run, queries))
        found = np.stack(self.answers(run, passages)) if passages else asked
        if self._settings.get("similarity_fn_name") != "dot":
            asked, found = unit_length(asked), unit_length(found)
        for number, scores in enumerate(asked @ found.T):
            order = [
                hit for hit in np.argsort(-scores)[: SHOWN_HITS + 1] if passages or hit != number
            ]
            yield [(_text_of(corpus[hit]), scores[hit]) for hit in order[:SHOWN_HITS]]


def _text_of(given: Any) -> str:
    return str(next(iter(given.values())) if isinstance(given, dict) else given)


def _grouped(collection: "Collection") -> Iterator[tuple[str, str, Arrays]]:
    """Each query, followed by its passages and by its share of those that are no query's."""
    texts = list(collection.passages)
    owned = {number for own in collection.queries.values() for number in own}
    others = [number for number in range(len(texts)) if number not in owned]
    for item, (query, own) in enumerate(collection.queries.items()):
        group = dict.fromkeys(("item", "group"), np.array(item))
        labels = {LABELS: np.array(list(own.items()), np.float64)} if collection.labelled else {}
        yield QUERY, query, group | labels
        for number in [*own, *others[item :: len(collection.queries)]]:
            yield PASSAGE, texts[number], group | {PASSAGE: np.array(number)}
