"""A model's inputs, from what it declares and what the samples show."""

from collections.abc import Iterable, Mapping

import numpy as np

from burnish._base.arrays import Arrays
from burnish._base.tensor_info import ValueInfo
from burnish._errors import InputError
from burnish._samples import axes


def dims_of(
    inputs: list[ValueInfo], seen: axes.Dims, batched: bool, wanted: Mapping[str, Iterable[int]]
) -> axes.Dims:
    """`seen` are a sample's sizes. Where a shape is declared, the engine checks them against it."""
    dims: axes.Dims = {}
    for name, _, declared in inputs:
        sizes: list[int | str | None] = [*[axes.BATCH] * batched, *seen[name]]
        if declared is not None:
            sizes = list(declared)
            if sizes[:1] == [None] and len(sizes) != len(seen[name]):
                sizes[0] = axes.BATCH
        dims[name] = [
            size if isinstance(size, int) or size == axes.BATCH else f"{name}_{axis}"
            for axis, size in enumerate(sizes)
        ]
    widened = axes.with_wanted(dims, wanted)
    for name, _, declared in inputs:
        if declared is not None and widened[name] != dims[name]:
            raise InputError(
                f"dynamic_axes names an axis of '{name}' that the model fixes: {list(declared)}.\n"
                "Build the model with None for that size."
            )
    return widened


def example_of(dims: axes.Dims, sample: Arrays) -> Arrays:
    """One call's arrays. A sample that has all of its input's axes is the whole input."""
    example = {}
    for name, array in sample.items():
        if len(dims[name]) > array.ndim:
            rows = dims[name][0]
            array = np.stack([array] * (rows if isinstance(rows, int) else 1))
        example[name] = array
    return example


def fits(dims: axes.Dims, example: Arrays) -> bool:
    return all(
        len(dims[name]) == array.ndim
        and all(isinstance(d, str) or d == n for d, n in zip(dims[name], array.shape, strict=True))
        for name, array in example.items()
    )
