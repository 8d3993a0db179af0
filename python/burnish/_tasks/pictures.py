"""The tasks that read pictures: classes, and a class for each pixel."""

import os
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image

from burnish._base.arrays import Arrays
from burnish._errors import InputError
from burnish._readers.findings import Findings
from burnish._readers.layout import image_layout
from burnish._readers.pixels import Size, load_image, upright
from burnish._readers.preprocessing import Preprocessing, choose_preprocessing
from burnish._tasks.classes import Classifier
from burnish._tasks.runner import Runner
from burnish._tasks.task import Piece, TaskSamples, output_named

if TYPE_CHECKING:
    from burnish._readers.request import Request


def _picture(given: Any, channels: int) -> Image.Image:
    if isinstance(given, str | os.PathLike):
        return load_image(Path(given), channels)
    if (
        isinstance(given, np.ndarray)
        and given.dtype == np.uint8
        and given.shape[2:] in ((), (3,), (4,))
    ):
        given = Image.fromarray(given)
    if not isinstance(given, Image.Image):
        raise InputError(
            f"a picture is of type {type(given).__name__}.\n"
            "Give a path, a Pillow image, or an array of uint8 with its channels last."
        )
    return upright(given, channels)


class PictureTask(Classifier):
    @cached_property
    def preprocessing(self) -> Preprocessing:
        findings = Findings(warns=False)
        layout = image_layout(Path("the input"), self.model_inputs)
        preprocessing = choose_preprocessing(self.side_files, layout, findings)
        for cause, step in findings.doubts[:1]:
            raise InputError(f"the answers would rest on a guess: {cause}.\n{step}")
        return preprocessing

    def require_whole_pictures(self) -> None:
        if self.preprocessing.framing.crops:
            raise InputError(
                "the model's preprocessing cuts off the edges of a picture, where its answers "
                "would be missing.\nGive --resize 0."
            )

    def samples(self, request: "Request") -> TaskSamples:
        from burnish._readers import read_any

        samples = read_any(request, self.side_files, self.model_inputs)
        return TaskSamples(samples, is_of_task=self.picks_several)

    def inputs(self, request: "Request") -> list[Any]:
        from burnish._readers.images import image_files

        root, files = image_files(request.path, self.classes, request.findings)
        return [root / file for file in files]

    def is_single(self, given: Any) -> bool:
        if isinstance(given, np.ndarray):
            return given.ndim < 4
        return isinstance(given, str | bytes | os.PathLike | Image.Image)

    def outputs(self, run: Runner, inputs: list[Any]) -> Iterator[tuple[Arrays, Size, Size]]:
        """Each with the size of its picture, and that of the model's input."""
        name, steps = self.model_inputs[0].name, self.preprocessing
        for given in inputs:
            picture = _picture(given, steps.channels)
            size = picture.height, picture.width
            yield run([{name: steps.prepare(picture)[None]}])[0], size, steps.framing.size_for(size)


class PictureClassifier(PictureTask):
    def answers(
        self,
        run: Runner,
        inputs: list[Any],
        /,
        top_k: int | None = 5,
        function_to_apply: str | None = None,
    ) -> list[Any]:
        return [self.ranked(own, top_k, function_to_apply) for own, *_ in self.outputs(run, inputs)]


class MultiLabelPictureClassifier(PictureClassifier):
    picks_several = True


class Segmenter(PictureTask):
    def samples(self, request: "Request") -> TaskSamples:
        return TaskSamples(super().samples(request).samples)

    def answers(self, run: Runner, inputs: list[Any], /) -> list[Any]:
        self.require_whole_pictures()
        answers = []
        for outputs, size, _ in self.outputs(run, inputs):
            logits = output_named(outputs, "logits", "out").astype(np.float32)
            if self.preprocessing.axes == "hwc":
                logits = logits.transpose(2, 0, 1)
            classes = _classes_at(logits, size)
            masks = (
                (n, Image.fromarray((classes == n) * np.uint8(255))) for n in np.unique(classes)
            )
            answers.append(
                [{"score": None, "label": self.label(int(n)), "mask": m} for n, m in masks]
            )
        return answers

    def pieces(self, answer: Any) -> list[Piece]:
        return [Piece(f"{own['label']} {np.mean(own['mask']) / 255:.0%}") for own in answer]


def _classes_at(logits: Any, size: Size) -> Any:
    """The best class of each pixel, by bilinear interpolation without antialiasing."""

    def neighbours(had: int, has: int) -> tuple[Any, Any, Any]:
        places = ((np.arange(has) + 0.5) * had / has - 0.5).clip(0, had - 1).astype(np.float32)
        low = places.astype(np.intp)
        return low, np.minimum(low + 1, had - 1), (places - low).astype(np.float32)

    (top, bottom, down), (left, right, across) = map(neighbours, logits.shape[1:], size)
    # A class that is below another all around a pixel cannot win it.
    corners = np.lib.stride_tricks.sliding_window_view(
        np.pad(logits, ((0, 0), (0, 1), (0, 1)), "edge"), (2, 2), axis=(1, 2)
    )
    highest, lowest = (
        f(f(corners[..., 0, 0], corners[..., 0, 1]), f(corners[..., 1, 0], corners[..., 1, 1]))
        for f in (np.maximum, np.minimum)
    )
    best, classes = np.full(size, -np.inf, np.float32), np.zeros(size, np.int32)
    for number in np.flatnonzero((highest >= lowest.max(axis=0)).any(axis=(1, 2))):
        wide = logits[number][:, left] * (1 - across) + logits[number][:, right] * across
        plane = wide[top] * (1 - down[:, None]) + wide[bottom] * down[:, None]
        classes[plane > best] = number
        np.maximum(best, plane, out=best)
    return classes
