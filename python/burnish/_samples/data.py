"""Samples and labels, from the forms that callers have them in."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeGuard

import numpy as np
from numpy.typing import ArrayLike

from burnish import _core
from burnish._base.arrays import LABELS, UNNAMED, Array, Arrays, as_array, as_arrays, is_array
from burnish._errors import InputError

StrPath: TypeAlias = str | os.PathLike[str]
Data: TypeAlias = StrPath | ArrayLike | Mapping[str, Any] | Iterable[Any]

_BY_NAME = "Inputs are matched by name: give a dict of arrays"


@dataclass(frozen=True, kw_only=True)
class DataOptions:
    """How images, text and tables become samples. None leaves it to the model's own files."""

    image_size: int | tuple[int, int] | None = None
    """The side, or the height and the width."""
    resize: int | None = None
    """The short side before the centre crop; 0 for no crop."""
    interpolation: str | None = None
    scale: float | None = None
    """Multiplies pixel values from 0 to 255."""
    mean: float | Sequence[float] | None = None
    std: float | Sequence[float] | None = None
    bgr: bool | None = None
    classes: StrPath | None = None
    """A text file with the names of each class on a line."""
    tokenizer: StrPath | None = None
    """tokenizer.json, or its folder."""
    max_length: int | None = None
    text_column: str | Sequence[str] | None = None
    """Two are a pair of sentences."""
    label_column: str | None = None
    task: str | None = None
    """What the model does, such as "embedding", if its own files do not say."""
    query_prompt: str | None = None
    """What an embedder reads before each query."""
    passage_prompt: str | None = None


@dataclass
class Spooled:
    """Samples and labels, as the core takes them."""

    samples: _core.Samples | StrPath | None
    labels: list[int] | None = None
    batch_sizes: list[int] | None = None
    masks: _core.Samples | None = None
    """Targets with a class number per pixel or token, not yet known to be labels."""
    scratch: _core.ScratchFolder | None = None
    """Holds the samples' file, if one was written for them."""


def is_path(data: object) -> TypeGuard[StrPath]:
    return isinstance(data, str | os.PathLike)


def read_data(data: Data | None) -> Spooled:
    if data is None or is_path(data):
        return Spooled(data)
    if isinstance(data, Mapping):
        arrays = as_arrays(data)
        firsts = {array.shape[:1] for array in arrays.values()}
        is_call = len(firsts) > 1 or () in firsts
        return Spooled(_core.record([arrays]) if is_call else _core.samples_of(arrays))
    if is_array(data):
        return Spooled(_core.samples_of({UNNAMED: as_array(data, UNNAMED)}))
    if isinstance(data, tuple) and len(data) > 1 and any(map(is_array, data)):
        raise InputError(
            f"the data is a tuple of {len(data)} items without names.\n"
            f"{_BY_NAME}. Give labels as labels=, and batches in a list."
        )
    if not isinstance(data, Iterable) or isinstance(data, bytes):
        raise InputError(
            f"the data is of type {type(data).__name__}.\n"
            "Give a path, an array, a dict of arrays, or an iterable of batches."
        )

    sizes: list[int] = []
    samples = _core.record(_batches(data, sizes))
    if len(samples) == 0:
        raise InputError(
            "the data gave no batches.\nAn iterator can be read only once: give a fresh one."
        )
    return Spooled(samples, None, sizes)


def _are_classes(array: Array) -> bool:
    if array.ndim == 0 or array.shape[1:] not in [(), (1,)] or array.dtype.kind not in "biuf":
        return False
    return bool(np.all((array == np.floor(array)) & (np.abs(array) < 2.0**63)))


def is_mask(array: Array) -> bool:
    """Whether it may hold a class number for each pixel or token of each sample."""
    return array.dtype.kind in "biu" and array.ndim > 1 and not _are_classes(array)


def read_labels(labels: Any) -> list[int]:
    array = as_array(labels, "labels")
    if array.size == 0 or not _are_classes(array):
        raise InputError(
            f"the labels are {array.dtype}{list(array.shape)}, not a class number per sample.\n"
            "Give whole numbers that index the model's output; of one-hot rows, their argmax. "
            "Give masks in the data, as 'labels'."
        )
    classes: list[int] = array.astype(np.int64).ravel().tolist()
    return classes


def _split(batch: Any, number: int) -> tuple[Arrays, Array | None]:
    """A batch's inputs, and its labels if it is a pair."""
    labels = None
    if isinstance(batch, tuple | list) and batch and _is_inputs(batch[0]):
        if len(batch) == 2 and _are_classes(second := as_array(batch[1], "labels")):
            labels = second.astype(np.int64).ravel()
        elif len(batch) == 2 and is_mask(second):
            labels = second
        elif len(batch) != 1:
            raise InputError(
                f"batch {number} is {len(batch)} items without names, and not (inputs, labels) "
                f"with class numbers.\n{_BY_NAME} for each batch."
            )
        batch = batch[0]

    if not _is_inputs(batch):
        raise InputError(
            f"batch {number} is of type {type(batch).__name__}.\n"
            + (
                "Write text to a file, one sample a line, and give its path."
                if isinstance(batch, str)
                else "Give each batch as an array, a dict of arrays, or (inputs, labels)."
            )
        )
    return as_arrays(batch if isinstance(batch, Mapping) else {UNNAMED: batch}), labels


def _is_inputs(value: object) -> bool:
    return isinstance(value, Mapping) or is_array(value)


def _contents(arrays: Arrays, labels: Array | None) -> str:
    names = ", ".join(f"'{name}'" if name else "an unnamed array" for name in sorted(arrays))
    return names if labels is None else f"{names} and labels"


def _batches(data: Iterable[Any], sizes: list[int]) -> Iterator[Arrays]:
    """Each batch's inputs. A pair's labels go with them, and each size is appended to `sizes`."""
    first = None
    for number, batch in enumerate(data):
        arrays, labels = _split(batch, number)
        contents = _contents(arrays, labels)
        first = first or contents
        if contents != first:
            raise InputError(
                f"batch {number} holds {contents}, but batch 0 holds {first}.\n"
                "Give every batch the same arrays."
            )
        rows = [len(array) for array in arrays.values() if array.ndim]
        if labels is not None:
            if LABELS in arrays:
                raise InputError(
                    f"batch {number} is a pair, but its inputs hold '{LABELS}' too.\n"
                    "Give the labels once, or those of the pairs as labels=."
                )
            if len(labels) not in rows and len(labels) > 1:
                raise InputError(
                    f"batch {number} has {len(labels)} labels for arrays with first axes of "
                    f"{rows}.\nThe first axis of both must count the same samples."
                )
            arrays[LABELS] = labels
        yield arrays
        sizes.append(rows[0] if rows else 1)
