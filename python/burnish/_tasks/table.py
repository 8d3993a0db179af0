"""The table of tasks. A row's class reads its samples, prepares its inputs and decodes."""

import importlib
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from burnish import _core
from burnish._base.tensor_info import TensorInfo, ValueInfo, tensor_infos
from burnish._errors import InputError
from burnish._hub.config import architecture_of, embeds_sentences, read_config
from burnish._tasks.task import Task

SideFiles = Mapping[str, Path]
_Test = Callable[[Mapping[str, Any], SideFiles], bool]


@dataclass(frozen=True)
class Row:
    name: str
    metric: str
    task: str
    """Its module and class. Each imports only the libraries that it needs."""
    fits: _Test
    """From config.json and the other side files."""

    def open(self, side_files: SideFiles, inputs: Sequence[TensorInfo]) -> Task:
        module, _, name = self.task.partition(".")
        task: Task = getattr(importlib.import_module(f".{module}", __package__), name)(
            side_files, inputs
        )
        return task


def _head(pattern: str, **settings: Callable[[Any], bool]) -> _Test:
    def fits(config: Mapping[str, Any], _: SideFiles) -> bool:
        is_set = all(test(config.get(key)) for key, test in settings.items())
        return is_set and re.search(f"For({pattern})$", architecture_of(config)) is not None

    return fits


def _is_several(problem: Any) -> bool:
    return bool(problem == "multi_label_classification")


def _classifies_pictures(config: Mapping[str, Any], side_files: SideFiles) -> bool:
    is_timm = "architecture" in config and bool(config.get("num_classes"))
    return is_timm or _head("ImageClassification(WithTeacher)?")(config, side_files)


# The first that fits is the model's.
ROWS = (
    Row("embedding", "ndcg", "embedding.Embedder", lambda _, files: embeds_sentences(files)),
    Row(
        "reranking",
        "rerank-ndcg",
        "reranking.Reranker",
        _head("SequenceClassification", id2label=lambda names: len(names or ()) == 1),
    ),
    Row("token-classification", "entity-f1", "entities.Tagger", _head("TokenClassification")),
    Row("question-answering", "answer-f1", "answers.Answerer", _head("QuestionAnswering(Simple)?")),
    Row("object-detection", "map", "detection.Detector", _head("ObjectDetection")),
    Row("speech-recognition", "wer", "speech.Speller", _head("CTC")),
    Row("image-segmentation", "miou", "pictures.Segmenter", _head("SemanticSegmentation")),
    Row(
        "multi-label-text",
        "f1",
        "classes.MultiLabelTextClassifier",
        _head("SequenceClassification", problem_type=_is_several),
    ),
    Row(
        "multi-label-image",
        "f1",
        "pictures.MultiLabelPictureClassifier",
        _head("ImageClassification", problem_type=_is_several),
    ),
    Row("text-classification", "top1", "classes.TextClassifier", _head("SequenceClassification")),
    Row("image-classification", "top1", "pictures.PictureClassifier", _classifies_pictures),
)


def row_named(name: str) -> Row:
    if row := next((row for row in ROWS if row.name == name), None):
        return row
    names = ", ".join(row.name for row in ROWS)
    raise InputError(f"there is no task {name!r}.\nChoose one of {names}.")


def row_of(side_files: SideFiles) -> Row | None:
    """The one that the user named, or else the one that the model's own files show."""
    if name := read_config(side_files, "preprocessing.json").get("task"):
        return row_named(name)
    config = read_config(side_files, "config.json")
    return next((row for row in ROWS if row.fits(config, side_files)), None)


def read_samples(
    path: Path,
    side_files: SideFiles,
    inputs: list[ValueInfo],
    text_columns: list[str],
    label_column: str,
) -> _core.Samples | None:
    from burnish._readers.request import Request

    if not (row := row_of(side_files)):
        return None
    request = Request(path, text_columns, label_column)
    read = row.open(side_files, tensor_infos(inputs)).samples(request)
    return request.findings.attach(
        read.samples, row.metric if read.is_of_task else "", read.targets
    )
