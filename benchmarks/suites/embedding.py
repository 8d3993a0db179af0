"""Race `encode` against sentence-transformers' int8 back ends and fastembed, from strings on."""

import statistics
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from typing import Any

from benchmarks.harness.comparison import BURNISH, Comparison, against_the_fastest
from benchmarks.harness.isolation import Worker, isolated
from benchmarks.harness.options import Options
from benchmarks.harness.output import Cells, say
from benchmarks.harness.scoring import score_embeddings
from benchmarks.harness.timing import paired_ratio, paired_rounds, seconds_per_call
from benchmarks.models.task_data import reviews
from benchmarks.rivals import embedders
from benchmarks.rivals.embedders import FASTEMBED, ONNX, OPENVINO, SOURCE, Encoder
from benchmarks.suites import tasks

MODELS = {name: row for name, row in tasks.MODELS.items() if row.task == "embedding"}
# 1,000 reviews in all.
ROUNDS, REVIEWS_A_ROUND, QUERIES_A_ROUND, QUERY_WORDS = 8, 125, 40, 8
CALIBRATION = 64
# For the rivals. It wastes less on padding than their defaults of 32 and 256.
BATCH = 8


def vectors_of(encode: Encoder, texts: list[str]) -> Any:
    return encode(texts)


def seconds_of(encode: Encoder, calls: list[list[str]]) -> float:
    encode(["A first call wakes its threads."])
    return seconds_per_call(lambda: list(map(encode, calls))) / sum(map(len, calls))


def measure(name: str, options: Options) -> Iterator[Cells | Comparison]:
    hub_name, (folder, _, _) = MODELS[name].hub_name, tasks.optimized(name, options)
    texts = reviews(options.shared)
    isolated(
        folder / "prepare.log", embedders.convert, hub_name, folder / "rivals", texts[:CALIBRATION]
    )
    queries = [[" ".join(text.split()[:QUERY_WORDS])] for text in texts]
    rounds = {
        "reviews": [[(2 * texts)[n * REVIEWS_A_ROUND :][:REVIEWS_A_ROUND]] for n in range(ROUNDS)],
        "one query": [queries[n * QUERIES_A_ROUND :][:QUERIES_A_ROUND] for n in range(ROUNDS)],
    }
    kinds = [ONNX, OPENVINO, FASTEMBED, BURNISH]
    with ExitStack() as stack:
        workers = {k: stack.enter_context(Worker(folder / f"{k}.log")) for k in [SOURCE, *kinds]}
        vectors = {}
        for kind, worker in workers.items():
            worker.hold(embedders.open_encoder, kind, hub_name, folder, options.threads, BATCH)
            vectors[kind] = worker.call(vectors_of, texts[-32:])
        say("  timing")
        laps = {kind: partial(workers[kind].call, seconds_of) for kind in kinds}
        times = {own: paired_rounds(laps, calls, options.seed) for own, calls in rounds.items()}
    drops = {kind: score_embeddings(vectors[SOURCE], vectors[kind]).drop for kind in kinds}
    for kind in kinds:
        row: Cells = {"Version": kind}
        for own, seconds in times.items():
            row[f"{own.capitalize()}, ms each"] = 1e3 * statistics.median(seconds[kind])
            if kind != BURNISH:
                row[f"Burnish's lead, {own}"] = paired_ratio(seconds[kind], seconds[BURNISH])
        yield row | {"Cosine drop": drops[kind]}
    losses = {kind: drop.value for kind, drop in drops.items()}
    for own, call in (
        ("reviews", "a review, among 125"),
        ("one query", "a query, from its string"),
    ):
        yield against_the_fastest(hub_name, call, times[own], "Cosine", losses)
