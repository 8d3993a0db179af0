"""Whether a loader's targets are the module's classes. An autoencoder's loader has some too."""

import numpy as np

from burnish import _core
from burnish._base.arrays import LABELS, Array, Arrays, Attempt, as_batch
from burnish._samples.data import Spooled

_MOST_TRIED = 32
_MOST_MASKS_TRIED = 4
_LEAST_RIGHT = 0.25


def _class_count(output: Array) -> int:
    """Zero unless one sample's output is a row of scores. A lone score tells two classes apart."""
    is_row = output.dtype.kind == "f" and output.ndim > 0 and output.size in output.shape
    return max(output.size, 2) if is_row else 0


def _answers(outputs: Arrays, most: int) -> set[int]:
    """Of each output that could name the class `most`."""
    classes = {int(a.item()) for a in outputs.values() if a.size == 1 and a.dtype.kind != "f"}
    return classes | {int(a.argmax()) for a in outputs.values() if _class_count(a) > most}


def _are_classes(attempt: Attempt, samples: _core.Samples, labels: list[int]) -> bool:
    def outputs(index: int) -> Arrays:
        return attempt(as_batch(samples.get(index))) or {}

    most = max(labels)
    if max(most + 1, 2) in map(_class_count, outputs(0).values()):
        return True
    # A wider output is an embedding, or the scores of more classes than the data has.
    known = [index for index, label in enumerate(labels[: len(samples)]) if label >= 0]
    tried = known[:: len(known) // _MOST_TRIED + 1]
    right = 0
    for index in tried:
        right += labels[index] in _answers(outputs(index), most)
        if right > _LEAST_RIGHT * len(tried):
            return True
    return False


def _are_masks(attempt: Attempt, samples: _core.Samples, masks: _core.Samples) -> bool:
    """Whether an output scores their classes at each position, and is often right."""
    most = max(int(masks.get(index)[LABELS].max(initial=0)) for index in range(len(masks)))
    right = known = 0
    for index in range(0, len(masks), len(masks) // _MOST_MASKS_TRIED + 1):
        mask = masks.get(index)[LABELS].squeeze()
        outputs = attempt(as_batch(samples.get(index))) or {}
        scores = [a for a in outputs.values() if a.dtype.kind == "f" and a.ndim > 2 and a.size]
        answers = [
            a.argmax(k).squeeze() for a in scores for k in (1, -1) if a.shape[k] > max(most, 1)
        ]
        right += max((int(np.sum(a == mask)) for a in answers if a.shape == mask.shape), default=0)
        known += int(np.sum(mask >= 0))
    return right > _LEAST_RIGHT * known


def doubt_labels(attempt: Attempt, spooled: Spooled) -> str:
    """Why the targets cannot serve as labels; empty if they can. Masks then join the samples."""
    samples, masks = spooled.samples, spooled.masks
    if masks and isinstance(samples, _core.Samples) and LABELS not in samples.shapes(0):
        if not _are_masks(attempt, samples, masks):
            return "The targets are not the classes of any output's positions, and are not used."
        joined = (samples.get(index) | masks.get(index) for index in range(len(samples)))
        spooled.samples = _core.spool(map(as_batch, joined))
        return ""
    if not spooled.labels or not isinstance(spooled.samples, _core.Samples):
        return "The targets are not a class number per sample, and are not used."
    if _are_classes(attempt, spooled.samples, spooled.labels):
        return ""
    return (
        f"The targets, {min(spooled.labels)} to {max(spooled.labels)}, are not the classes of any "
        "output, and are not used. For a classifier, check their numbering and the preprocessing."
    )
