"""For each task, a function from raw inputs to their answers: a package's, or a library's."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import burnish
from benchmarks.rivals.older import prefer_older_libraries

Answerer = Callable[[list[Any]], list[Any]]
LIST_LENGTH = 10


def _searching(encode: Callable[[list[str]], Any]) -> Answerer:
    def answer(pairs: list[Any]) -> list[Any]:
        queries, passages = (encode([pair[side] for pair in pairs]) for side in (0, 1))
        return [dict(enumerate(row)) for row in np.einsum("qd,pd->qp", queries, passages)]

    return answer


def _ranking(rank: Callable[[str, list[str]], Any]) -> Answerer:
    """Each query ranks its own passage and those of the next ones."""

    def answer(pairs: list[Any]) -> list[Any]:
        answers = []
        for n, (query, _) in enumerate(pairs):
            own = [(n + k) % len(pairs) for k in range(LIST_LENGTH)]
            ranked = rank(query, [pairs[k][1] for k in own])
            answers.append({own[hit["corpus_id"]]: hit["score"] for hit in ranked})
        return answers

    return answer


def _options(task: str) -> dict[str, Any]:
    by_task: dict[str, dict[str, Any]] = {
        "token-classification": {"aggregation_strategy": "first"},
        "multi-label-text": {"top_k": None},
    }
    return by_task.get(task, {})


def open_package(task: str, folder: Path) -> Answerer:
    package = burnish.load(folder)
    if task == "embedding":
        return _searching(package.encode)
    if task == "reranking":
        return _ranking(package.rank)
    return lambda inputs: package.predict(inputs, **_options(task))


def open_source(task: str, hub_name: str, threads: int) -> Answerer:
    if task == "question-answering":
        prefer_older_libraries()
    import sentence_transformers
    import soundfile
    import soxr
    import torch
    import transformers

    torch.set_num_threads(threads)
    if task == "embedding":
        return _searching(sentence_transformers.SentenceTransformer(hub_name).encode)
    if task == "reranking":
        return _ranking(sentence_transformers.CrossEncoder(hub_name).rank)
    if task == "speech-recognition":
        # The pipeline reads files only through ffmpeg.
        hear = transformers.pipeline(f"automatic-{task}", hub_name)
        return lambda files: [
            hear(soxr.resample(*soundfile.read(f, dtype="float32"), 16000)) for f in files
        ]
    pipeline = transformers.pipeline(
        task.replace("multi-label-text", "text-classification"), hub_name
    )
    return lambda inputs: pipeline(inputs, **_options(task))
