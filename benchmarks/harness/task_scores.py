"""A task's measure of some answers, by its usual library. Without labels, the source is right."""

import contextlib
import io
from typing import Any

import numpy as np

from benchmarks.models.task_data import TaskData


def ndcg(scores: list[Any], source: list[Any], data: TaskData) -> float:
    """An answer has a score for each passage, by its number. Query N's own is passage N."""
    import pytrec_eval

    gains = {str(n): {str(n): 1} for n in range(len(scores))}
    run = {str(n): {str(k): float(x) for k, x in own.items()} for n, own in enumerate(scores)}
    results = pytrec_eval.RelevanceEvaluator(gains, {"ndcg_cut_10"}).evaluate(run)
    return float(np.mean([own["ndcg_cut_10"] for own in results.values()]))


def entity_f1(found: list[Any], source: list[Any], data: TaskData) -> float:
    import seqeval.metrics

    def tags(entities: list[Any], text: str) -> list[str]:
        """One for each character."""
        own = ["O"] * len(text)
        for entity in entities:
            for at in range(entity["start"], entity["end"]):
                own[at] = f"{'I' if at > entity['start'] else 'B'}-{entity['entity_group']}"
        return own

    sides = (data.labels or source, found)
    return seqeval.metrics.f1_score(*(list(map(tags, own, data.inputs)) for own in sides))


def squad_f1(found: list[str], wanted: list[list[str]]) -> float:
    from torchmetrics.functional.text import squad

    answers = [{"id": str(n), "prediction_text": own} for n, own in enumerate(found)]
    targets = [{"id": str(n), "answers": {"text": own}} for n, own in enumerate(wanted)]
    return float(squad(answers, targets)["f1"]) / 100


def answer_f1(found: list[Any], source: list[Any], data: TaskData) -> float:
    wanted = data.labels or [[own["answer"]] for own in source]
    return squad_f1([own["answer"] for own in found], wanted)


def mean_precision(found: list[Any], source: list[Any], data: TaskData) -> float:
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    names = sorted({box["label"] for boxes in (*found, *source) for box in boxes})

    def records(answers: list[Any]) -> list[dict[str, Any]]:
        boxes = [(n, box, *box["box"].values()) for n, own in enumerate(answers) for box in own]
        return [
            {"id": k + 1, "image_id": n, "category_id": names.index(box["label"]), "iscrowd": 0}
            | {"bbox": [x, y, right - x, bottom - y], "area": 1, "score": box["score"]}
            for k, (n, box, x, y, right, bottom) in enumerate(boxes)
        ]

    with contextlib.redirect_stdout(io.StringIO()):
        truth = COCO()
        truth.dataset = {
            "info": {},
            "images": [{"id": n} for n in range(len(source))],
            "categories": [{"id": n} for n in range(len(names))],
            "annotations": records(source),
        }
        truth.createIndex()
        judge = COCOeval(truth, truth.loadRes(records(found)), "bbox")
        judge.evaluate()
        judge.accumulate()
        judge.summarize()
    return float(judge.stats[0])


def word_accuracy(found: list[Any], source: list[Any], data: TaskData) -> float:
    import jiwer

    return 1 - jiwer.wer(data.labels, [own["text"] for own in found])


def accuracy(found: list[Any], source: list[Any], data: TaskData) -> float:
    """An image's answer lists its best classes, each with all its names."""
    import sklearn.metrics

    best = [(own[0] if isinstance(own, list) else own)["label"].split(",")[0] for own in found]
    return float(sklearn.metrics.accuracy_score(data.labels, best))


def label_f1(found: list[Any], source: list[Any], data: TaskData) -> float:
    import sklearn.metrics

    def chosen(answers: list[Any]) -> list[list[bool]]:
        in_order = (sorted(own, key=lambda label: label["label"]) for own in answers)
        return [[label["score"] > 0.5 for label in own] for own in in_order]

    return float(sklearn.metrics.f1_score(chosen(source), chosen(found), average="micro"))
