"""Take a model of each task from its hub name to answers, against its library's own.

The usual library of the task then scores both on inputs that Burnish never saw.
"""

import statistics
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.harness import task_scores as scores
from benchmarks.harness.isolation import Worker
from benchmarks.harness.jobs import Job, optimize, search_cells, winner_of
from benchmarks.harness.options import Options
from benchmarks.harness.output import Cells, say
from benchmarks.harness.timing import paired_ratio, paired_rounds, seconds_per_call
from benchmarks.models import task_data as files
from benchmarks.rivals import pipelines
from benchmarks.rivals.pipelines import Answerer

# The hub name, the task, its data, how many samples are given, its measure, and a round's inputs.
MODELS = {
    "e5": ("intfloat/e5-small-v2", "embedding", files.queries, 300, scores.ndcg, 32),
    "minilm": (
        "sentence-transformers/all-MiniLM-L6-v2",
        "embedding",
        files.queries,
        300,
        scores.ndcg,
        32,
    ),
    "reranker": (
        "cross-encoder/ms-marco-MiniLM-L6-v2",
        "reranking",
        files.queries,
        300,
        scores.ndcg,
        10,
    ),
    "ner": ("dslim/bert-base-NER", "token-classification", files.names, 400, scores.entity_f1, 16),
    "squad": (
        "distilbert/distilbert-base-cased-distilled-squad",
        "question-answering",
        files.questions,
        300,
        scores.answer_f1,
        8,
    ),
    "detr": (
        "facebook/detr-resnet-50",
        "object-detection",
        files.photographs,
        300,
        scores.mean_precision,
        1,
    ),
    "wav2vec2": (
        "facebook/wav2vec2-base-960h",
        "speech-recognition",
        files.speech,
        300,
        scores.word_accuracy,
        4,
    ),
}
ROUNDS = 7
SOURCE, BURNISH = "source", "Burnish"


def answers_of(answer: Answerer, inputs: list[Any]) -> list[Any]:
    return answer(inputs)


def seconds_of(answer: Answerer, inputs: list[Any]) -> float:
    return seconds_per_call(lambda: answer(inputs)) / len(inputs)


def optimized(name: str, options: Options) -> tuple[Path, files.TaskData, Job]:
    """The folder has the package."""
    hub_name, _, make_data, count, *_ = MODELS[name]
    folder = options.folder(f"tasks_{name}")
    data, source = make_data(options.shared, folder, count), f"hf:{hub_name}"
    job = optimize(source, folder / "package", options, data=data.given, max_drop=options.max_drop)
    return folder, data, job


def measure(name: str, options: Options) -> Iterator[Cells]:
    hub_name, task, _, _, score, timed = MODELS[name]
    folder, data, job = optimized(name, options)
    with ExitStack() as stack:
        workers = {k: stack.enter_context(Worker(folder / f"{k}.log")) for k in (SOURCE, BURNISH)}
        workers[SOURCE].hold(pipelines.open_source, task, hub_name, options.threads)
        workers[BURNISH].hold(pipelines.open_package, task, folder / "package")
        say("  scoring")
        before, after = (own.call(answers_of, data.inputs) for own in workers.values())
        say("  timing")
        laps = {kind: partial(own.call, seconds_of) for kind, own in workers.items()}
        rounds = [(data.inputs * ROUNDS)[n * timed :][:timed] for n in range(ROUNDS)]
        seconds = paired_rounds(laps, rounds, options.seed)

    drop = winner_of(job.report)["drop"] or {"value": 0, "high": 0}
    yield {
        "Speed-up": paired_ratio(seconds[SOURCE], seconds[BURNISH]),
        "An input, ms": 1e3 * statistics.median(seconds[BURNISH]),
        "The gate's drop, %": 100 * float(drop["value"]),
        "Its bound": 100 * float(drop["high"]),
        "Fresh inputs": len(data.inputs),
        "The source's score, %": 100 * score(before, before, data),
        "The winner's": 100 * score(after, before, data),
    } | search_cells(job.report)
