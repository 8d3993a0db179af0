"""Detectors. measure/tasks/boxes.cpp decodes their outputs in the same way."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from burnish._base.arrays import LABELS, Array, Arrays
from burnish._errors import InputError
from burnish._readers.pixels import Size, upright_size
from burnish._tasks.pictures import PictureTask
from burnish._tasks.runner import Runner
from burnish._tasks.task import (
    MOST_COMPARED,
    Change,
    Piece,
    TaskSamples,
    output_named,
    sigmoid,
    softmax,
)

if TYPE_CHECKING:
    from burnish._readers.coco import Annotated
    from burnish._readers.request import Request

_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_SAME_OBJECT = 0.5


def _overlap(one: dict[str, Any], other: dict[str, Any]) -> float:
    """The IoU of two boxes of one class."""
    a, b = (np.array([own["box"][key] for key in _CORNERS], float) for own in (one, other))
    common = np.prod((np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2])).clip(min=0))
    union = np.prod(a[2:] - a[:2]) + np.prod(b[2:] - b[:2]) - common
    if one["label"] != other["label"]:
        return 0
    return float(common / union if union > 0 else all(a == b))


class Detector(PictureTask):
    def samples(self, request: "Request") -> TaskSamples:
        from burnish._readers.coco import read_coco
        from burnish._readers.images import image_samples, readable_images

        annotated = read_coco(request.path)
        files = [own.file for own in annotated] if annotated else self.inputs(request)
        if annotated:
            files = readable_images(files, request.findings)
        samples = image_samples(
            request.path, files, self.side_files, self.model_inputs, request.findings
        )
        sizes = {file: upright_size(file) for file in files}
        if request.findings.doubts:
            return TaskSamples(samples)
        framing = self.preprocessing.framing
        targets = {file: {"size": np.array(framing.size_for(sizes[file]))} for file in files}
        if annotated and request.labelled and any(own.objects for own in annotated):
            self.require_whole_pictures()
            names = [found.category for own in annotated for found in own.objects]
            classes = self.numbers_of(request, names, "label")
            for own in annotated:
                if own.file in targets and classes:
                    targets[own.file][LABELS] = _label_rows(own, sizes[own.file], classes)
        return TaskSamples(samples, [targets[file] for file in files])

    def inputs(self, request: "Request") -> list[Any]:
        from burnish._readers.coco import read_coco

        annotated = read_coco(request.path)
        return [own.file for own in annotated] if annotated else super().inputs(request)

    def _boxes(self, outputs: Arrays, size: Size) -> tuple[Array, Array, Array]:
        """Their scores, their classes, and their corners as shares of the picture."""
        if "pred_boxes" not in outputs:
            scores, classes, corners = (
                output_named(outputs, n) for n in ("scores", "labels", "boxes")
            )
            return scores.ravel(), classes.ravel(), corners.reshape(-1, 4) / np.tile(size[::-1], 2)
        logits, places = output_named(outputs, "logits"), outputs["pred_boxes"]
        corners = np.hstack([places[:, :2] - places[:, 2:] / 2, places[:, :2] + places[:, 2:] / 2])
        if logits.shape[1] == self.classes.count:
            order = np.argsort(-logits.ravel(), kind="stable")[: len(logits)]
            rows, classes = np.divmod(order, logits.shape[1])
            return sigmoid(logits[rows, classes]), classes, corners[rows]
        chances = softmax(logits)[:, :-1]
        return chances.max(axis=1), chances.argmax(axis=1), corners

    def answers(self, run: Runner, inputs: list[Any], /, threshold: float = 0.5) -> list[Any]:
        self.require_whole_pictures()
        answers = []
        for outputs, size, input_size in self.outputs(run, inputs):
            scores, classes, corners = self._boxes(outputs, input_size)
            pixels = (corners * np.tile(size[::-1], 2).astype(np.float32)).astype(np.int64).tolist()
            answers.append(
                [
                    {
                        "score": float(scores[n]),
                        "label": self.label(int(classes[n])),
                        "box": dict(zip(_CORNERS, pixels[n], strict=True)),
                    }
                    for n in np.flatnonzero(scores > threshold)
                ]
            )
        return answers

    def pieces(self, answer: Any) -> list[Piece]:
        return [
            Piece(own["label"], f"{own['score']:.2f}", tuple(own["box"].values()))
            for own in sorted(answer, key=lambda own: (own["label"], own["box"]["xmin"]))
        ]

    def changes(self, request: "Request", source: Runner, winner: Runner) -> Iterable[Change]:
        for file in self.inputs(request)[: MOST_COMPARED // 5]:
            before, after = (self.answers(run, [file])[0] for run in (source, winner))
            overlaps = [
                max((_overlap(box, other) for other in others), default=0)
                for boxes, others in ((before, after), (after, before))
                for box in boxes
            ]
            size = sum(1 - own if own >= _SAME_OBJECT else 2 for own in overlaps)
            yield Change(size, file, self.pieces(before), self.pieces(after))


def _label_rows(own: "Annotated", size: Size, classes: dict[str, int]) -> Array:
    height, width = own.size or size
    if abs(height * size[1] - width * size[0]) > 0.02 * height * size[1]:
        raise InputError(
            f"{own.file}: the picture is {size[1]} by {size[0]} pixels when it is upright, but its "
            f"boxes are for {width} by {height}.\nSave it as it was annotated."
        )
    rows = [
        [x / width, y / height, (x + w) / width, (y + h) / height, number, found.is_crowd]
        for found in own.objects
        for (x, y, w, h), number in [(found.box, classes[found.category])]
        if number >= 0
    ]
    return np.array(rows, np.float64).reshape(-1, 6)
