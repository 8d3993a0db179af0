"""Cross-encoders, which score a passage for a query."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np

from burnish._base.arrays import LABELS, Array
from burnish._errors import InputError
from burnish._hub.config import read_config
from burnish._tasks.classes import TextClassifier
from burnish._tasks.runner import Runner
from burnish._tasks.task import (
    MOST_COMPARED,
    SHOWN_HITS,
    Change,
    Piece,
    TaskSamples,
    output_named,
    ranking_change,
    sigmoid,
)
from burnish._tasks.text import checked_text

if TYPE_CHECKING:
    from burnish._readers.queries import Collection
    from burnish._readers.request import Request

_LIST_LENGTH = 10


def _lists(request: "Request") -> "Collection | None":
    from burnish._readers.queries import read_collection

    collection = read_collection(request)
    if collection and (count := collection.fill_lists(_LIST_LENGTH)):
        request.findings.notes.append(
            f"{count} queries had nothing to rank, and got the other passages that share most "
            "words with them."
        )
    return collection


class Reranker(TextClassifier):
    def samples(self, request: "Request") -> TaskSamples:
        collection = _lists(request)
        if not collection:
            return super().samples(request)
        passages, pairs, targets = list(collection.passages), [], []
        for item, (query, own) in enumerate(collection.queries.items()):
            for number, gain in own.items():
                pairs.append([query, passages[number]])
                targets.append(dict.fromkeys(("item", "group"), np.array(item)))
                if collection.labelled:
                    targets[-1][LABELS] = np.array(float(gain))
        return TaskSamples(
            self.spooled(request, self.encoder_for(request).tokenize(pairs)), targets
        )

    def inputs(self, request: "Request") -> list[Any]:
        from burnish._readers.queries import read_collection

        collection = read_collection(request)
        return collection.pairs if collection else super().inputs(request)

    def logits(self, run: Runner, query: str, passages: Sequence[str], prompt: str | None) -> Array:
        pairs = [[checked_text(query), checked_text(passage)] for passage in passages]
        outputs = self.run_on(run, self.encoder.tokenize(pairs, prompt=prompt))
        logits = np.array([output_named(own, "logits", "scores") for own in outputs], np.float32)
        if logits.size != len(passages):
            raise InputError(
                "the model gives several scores for a pair, and ranking needs one.\nUse predict()."
            )
        return logits.ravel()

    def activated(self, logits: Array) -> Array:
        """As the model's settings for sentence-transformers say."""
        name = (
            read_config(self.side_files, "config_sentence_transformers.json").get("activation_fn")
            or (self.config.get("sentence_transformers") or {}).get("activation_fn")
            or self.config.get("sbert_ce_default_activation_function")
            or "Sigmoid"
        ).rpartition(".")[2]
        if name not in ("Sigmoid", "Identity", "Tanh"):
            raise InputError(f"the model's activation is {name}.\nGive one as activation_fn.")
        return (
            sigmoid(logits) if name == "Sigmoid" else np.tanh(logits) if name == "Tanh" else logits
        )

    def changes(self, request: "Request", source: Runner, winner: Runner) -> Iterable[Change]:
        collection = _lists(request)
        if not collection:
            yield from super().changes(request, source, winner)
            return
        passages = list(collection.passages)
        for query, own in islice(collection.queries.items(), MOST_COMPARED // 2):
            texts = [passages[number] for number in own]
            before, after = (
                [Piece(texts[n], f"{scores[n]:.2f}") for n in np.argsort(-scores)[:SHOWN_HITS]]
                for scores in (self.logits(run, query, texts, None) for run in (source, winner))
            )
            yield ranking_change(query, before, after)
