"""Samples and labels, from the forms that callers have them in."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sized
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from burnish import _core
from burnish._arrays import UNNAMED, Array, Arrays, as_array, as_arrays, is_array
from burnish._errors import InputError

StrPath: TypeAlias = str | os.PathLike[str]
Data: TypeAlias = StrPath | ArrayLike | Mapping[str, Any] | Iterable[Any]

_BY_NAME = "Inputs are matched by name: give a dict of arrays"


def read_data(
    data: Data | None, labels: ArrayLike | None
) -> tuple[_core.Samples | StrPath | None, list[int] | None]:
    """The samples and the labels, as the engine takes them."""
    classes = None if labels is None else _classes(labels)
    if data is None or isinstance(data, str | os.PathLike):
        return data, classes
    if isinstance(data, Mapping):
        return _core.samples_of(as_arrays(data)), classes
    if is_array(data):
        return _core.samples_of({UNNAMED: as_array(data, UNNAMED)}), classes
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

    paired: list[int] = []
    samples = _core.spool(_batches(data, paired))
    if len(samples) == 0:
        raise InputError(
            "the data gave no batches.\nAn iterator can be read only once: give a fresh one."
        )
    return samples, classes or paired or None


def _are_classes(array: Array) -> bool:
    if array.ndim == 0 or array.shape[1:] not in [(), (1,)] or array.dtype.kind not in "biuf":
        return False
    return bool(np.all((array == np.floor(array)) & (np.abs(array) < 2.0**63)))


def _classes(labels: Any) -> list[int]:
    array = as_array(labels, "labels")
    if array.size == 0 or not _are_classes(array):
        raise InputError(
            f"the labels are {array.dtype}{list(array.shape)}, not a class number per sample.\n"
            "Give whole numbers that index the model's output; of one-hot rows, their argmax."
        )
    classes: list[int] = array.astype(np.int64).ravel().tolist()
    return classes


def _split(batch: Any, number: int) -> tuple[Arrays, list[int] | None]:
    """A batch's inputs, and its labels if it is a pair."""
    labels = None
    if isinstance(batch, tuple | list) and batch and _is_inputs(batch[0]):
        if len(batch) == 2 and _are_classes(second := as_array(batch[1], "labels")):
            labels = _classes(second)
        elif len(batch) != 1:
            raise InputError(
                f"batch {number} is {len(batch)} items without names, and not (inputs, labels) "
                f"with a class number per sample.\n{_BY_NAME} for each batch."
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


def _contents(arrays: Arrays, labels: Sized | None) -> str:
    names = ", ".join(f"'{name}'" if name else "an unnamed array" for name in sorted(arrays))
    return names if labels is None else f"{names} and labels"


def _batches(data: Iterable[Any], paired: list[int]) -> Iterator[Arrays]:
    """Each batch's inputs. The labels of pairs are appended to `paired`."""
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
        for array in arrays.values():
            if labels is not None and array.shape[:1] != (len(labels),):
                raise InputError(
                    f"batch {number} has {len(labels)} labels for an array of shape "
                    f"{list(array.shape)}.\nThe first axis of both must count the same samples."
                )
        paired.extend(labels or [])
        yield arrays
