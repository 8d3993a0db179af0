"""Take a model of each task from its hub name to answers, against its library's own.

The usual library of the task then scores both on inputs that Burnish never saw.
"""

import statistics
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.harness import task_scores as scores
from benchmarks.harness.comparison import BURNISH, Comparison, against_the_fastest
from benchmarks.harness.isolation import Worker
from benchmarks.harness.jobs import Job, optimize, search_cells, winner_of
from benchmarks.harness.options import Options
from benchmarks.harness.output import Cells, say
from benchmarks.harness.timing import paired_ratio, paired_rounds, seconds_per_call
from benchmarks.models import task_data as files
from benchmarks.models.pretrained import DISTILBERT, MINILM
from benchmarks.rivals import pipelines
from benchmarks.rivals.pipelines import Answerer


@dataclass(frozen=True)
class Model:
    hub_name: str
    task: str
    make_data: Callable[[Path, Path, int], files.TaskData]
    given: int
    """How many samples Burnish gets."""
    timed: int
    """How many inputs a round has."""


@dataclass(frozen=True)
class Task:
    call: str
    measure: str
    score: Callable[[list[Any], list[Any], files.TaskData], float]


SQUAD = "distilbert/distilbert-base-cased-distilled-squad"
# A measure with a star takes the source's answers for the labels.
TASKS = {
    "embedding": Task("a query and a passage", "nDCG@10", scores.ndcg),
    "reranking": Task("a query with 10 passages", "nDCG@10", scores.ndcg),
    "token-classification": Task("a sentence", "Entity F1", scores.entity_f1),
    "question-answering": Task("a question on a paragraph", "Answer F1", scores.answer_f1),
    "object-detection": Task("a photograph", "mAP*", scores.mean_precision),
    "speech-recognition": Task("8 spoken words", "Word errors", scores.word_accuracy),
    "text-classification": Task("a sentence", "Accuracy", scores.accuracy),
    "image-classification": Task("a photograph", "Accuracy", scores.accuracy),
    "multi-label-text": Task("a sentence", "F1*", scores.label_f1),
}
MODELS = {
    "e5": Model("intfloat/e5-small-v2", "embedding", files.queries, 300, 32),
    "minilm": Model(MINILM, "embedding", files.queries, 300, 32),
    "reranker": Model("cross-encoder/ms-marco-MiniLM-L6-v2", "reranking", files.queries, 300, 10),
    "ner": Model("dslim/bert-base-NER", "token-classification", files.names, 400, 16),
    "squad": Model(SQUAD, "question-answering", files.questions, 300, 8),
    "detr": Model("facebook/detr-resnet-50", "object-detection", files.photographs, 300, 1),
    "wav2vec2": Model("facebook/wav2vec2-base-960h", "speech-recognition", files.speech, 300, 4),
    "sst2": Model(DISTILBERT, "text-classification", files.sentiments, 400, 16),
    "resnet50": Model("microsoft/resnet-50", "image-classification", files.objects, 300, 4),
    "toxic": Model("unitary/toxic-bert", "multi-label-text", files.harsh_sentences, 300, 16),
}
ROUNDS = 7
SOURCE = "its PyTorch pipeline"


def answers_of(answer: Answerer, inputs: list[Any]) -> list[Any]:
    return answer(inputs)


def seconds_of(answer: Answerer, inputs: list[Any]) -> float:
    return seconds_per_call(lambda: answer(inputs)) / len(inputs)


def optimized(name: str, options: Options) -> tuple[Path, files.TaskData, Job]:
    """The folder has the package."""
    model, folder = MODELS[name], options.folder(f"tasks_{name}")
    data, source = model.make_data(options.shared, folder, model.given), f"hf:{model.hub_name}"
    job = optimize(source, folder / "package", options, data=data.given, max_drop=options.max_drop)
    return folder, data, job


def measure(name: str, options: Options) -> Iterator[Cells | Comparison]:
    model = MODELS[name]
    task, timed = TASKS[model.task], model.timed
    folder, data, job = optimized(name, options)
    with ExitStack() as stack:
        workers = {k: stack.enter_context(Worker(folder / f"{k}.log")) for k in (SOURCE, BURNISH)}
        workers[SOURCE].hold(pipelines.open_source, model.task, model.hub_name, options.threads)
        workers[BURNISH].hold(pipelines.open_package, model.task, folder / "package")
        say(f"  {job.report['verdict']}\n  scoring")
        before, after = (own.call(answers_of, data.inputs) for own in workers.values())
        say("  timing")
        laps = {kind: partial(own.call, seconds_of) for kind, own in workers.items()}
        rounds = [(data.inputs * ROUNDS)[n * timed :][:timed] for n in range(ROUNDS)]
        seconds = paired_rounds(laps, rounds, options.seed)

    drop = winner_of(job.report)["drop"] or {"value": 0, "high": 0}
    was, stays = (task.score(own, before, data) for own in (before, after))
    yield {
        "Speed-up": paired_ratio(seconds[SOURCE], seconds[BURNISH]),
        "An input, ms": 1e3 * statistics.median(seconds[BURNISH]),
        "The gate's drop, %": 100 * float(drop["value"]),
        "Its bound": 100 * float(drop["high"]),
        "Fresh inputs": len(data.inputs),
        "The source's score, %": 100 * was,
        "The winner's": 100 * stays,
    } | search_cells(job.report)
    losses = {BURNISH: was - stays}
    yield against_the_fastest(model.hub_name, task.call, seconds, task.measure, losses)
