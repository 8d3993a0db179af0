"""Which axes are dynamic, and shapes to check an export at."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeAlias

import numpy as np

from burnish import _core
from burnish._base.arrays import Array, Arrays, Attempt
from burnish._base.framework import Shapes
from burnish._base.tensor_info import ValueInfo, type_name
from burnish._errors import InputError

BATCH = "batch"
TOKENS = "tokens"
# Batches are padded to any length, so the samples' one length says nothing of later calls.
TOKEN_INPUTS = ("input_ids", "attention_mask", "token_type_ids", "position_ids")
_MOST_CHECKED_ELEMENTS = 2**24

# By input, a size or a dynamic axis' name for each axis.
Dims: TypeAlias = dict[str, list[int | str]]
DynamicAxes: TypeAlias = Mapping[str, Iterable[int]] | None


def value_infos(arrays: Arrays, dims: Dims | None = None) -> list[ValueInfo]:
    """Without `dims`, every size is open."""
    return [
        (name, type_name(array.dtype), tuple(dims[name]) if dims else (None,) * array.ndim)
        for name, array in arrays.items()
    ]


def resized(arrays: Arrays, shapes: Shapes) -> Arrays:
    """Cropped, or repeated, along each axis."""
    result = {}
    for name, array in arrays.items():
        for axis, size in enumerate(shapes[name]):
            array = np.take(array, range(size), axis=axis, mode="wrap")
        result[name] = array
    return result


def distinct_shapes(samples: _core.Samples, keys: Mapping[str, str]) -> dict[int, Shapes]:
    """By the first sample that has them. `keys` gives each input's array."""
    first: dict[tuple[tuple[int, ...], ...], int] = {}
    for index in range(len(samples)):
        shapes = samples.shapes(index)
        first.setdefault(tuple(tuple(shapes[key]) for key in keys.values()), index)
    return {index: dict(zip(keys, shapes, strict=True)) for shapes, index in first.items()}


def varying_dims(seen: Iterable[Shapes]) -> Dims:
    dims: Dims = {}
    for shapes in seen:
        for name, shape in shapes.items():
            known = dims.setdefault(name, list(shape))
            if len(known) != len(shape):
                raise InputError(
                    f"'{name}' has {len(known)} axes in one sample, and {len(shape)} in another.\n"
                    "Give samples of one rank."
                )
            for axis, size in enumerate(shape):
                if known[axis] != size:
                    known[axis] = f"{name}_{axis}"
    return dims


def typical(seen: Mapping[int, Shapes]) -> int:
    """A sample of middling size. Exporters take a size of 1 for a constant."""

    def ones(index: int) -> int:
        return sum(size <= 1 for shape in seen[index].values() for size in shape)

    fewest = min(map(ones, seen))
    usable = [index for index in seen if ones(index) == fewest]
    usable.sort(key=lambda index: sum(map(math.prod, seen[index].values())))
    return usable[len(usable) // 2]


def with_wanted(dims: Dims, wanted: DynamicAxes) -> Dims:
    """With the axes that the user wants dynamic."""
    dims = {name: list(sizes) for name, sizes in dims.items()}
    for name, axes in (wanted or {}).items():
        if name not in dims:
            raise InputError(
                f"dynamic_axes names '{name}', which is no input.\nChoose from {list(dims)}."
            )
        for axis in axes:
            if not isinstance(axis, int) or not -len(dims[name]) <= axis < len(dims[name]):
                raise InputError(
                    f"dynamic_axes gives '{name}' the axis {axis!r}.\n"
                    f"Choose from its {len(dims[name])} axes, which count from 0."
                )
            if isinstance(dims[name][axis], int):
                dims[name][axis] = f"{name}_{axis % len(dims[name])}"
    return dims


def shapes_at(dims: Dims, example: Arrays, resize: Callable[[str, int], int]) -> Shapes:
    """The example's shapes, with `resize(name, size)` for each dynamic axis."""
    return {
        name: tuple(
            size if isinstance(dim, int) else max(1, resize(dim, size))
            for dim, size in zip(dims[name], array.shape, strict=True)
        )
        for name, array in example.items()
    }


def unseen_shapes(dims: Dims, example: Arrays) -> list[Shapes]:
    """Another batch size, and shorter and longer axes of both parities. Equal sizes stay equal."""
    changes: Sequence[Callable[[str, int], int]] = (
        lambda dim, size: 7 if dim == BATCH else size,
        lambda dim, size: 3 if dim == BATCH else max(2, size // 2),
        lambda dim, size: 1 if dim == BATCH else size + 3,
        lambda dim, size: 1 if dim == BATCH else 2 * size,
    )
    return [shapes_at(dims, example, change) for change in changes]


def affordable(shapes: Iterable[Shapes]) -> list[Shapes]:
    return [s for s in shapes if sum(map(math.prod, s.values())) < _MOST_CHECKED_ELEMENTS]


def takes_batches(attempt: Attempt, arrays: Arrays, needs_rows: bool, tolerance: float) -> bool:
    """Whether the first axis counts samples: any number go, and none depends on another.

    An output may lack that axis, or have it elsewhere, as an LSTM's state does. With `needs_rows`,
    some output must have it first.
    """
    if not (rows := shared_rows(arrays)):
        return False
    last = min(rows, 2) - 1

    def pick(places: list[int]) -> Arrays | None:
        return attempt({n: a[places] if a.ndim else a for n, a in arrays.items()})

    together, alone = pick([0, last, last]), pick([last])
    if together is None or alone is None:
        return False
    agree = [
        _are_close((many[2:], one), tolerance)
        for many, one in zip(together.values(), alone.values(), strict=True)
        if many.shape[:1] == (3,) and many[2:].shape == one.shape
    ]
    return all(agree) if agree else not needs_rows


def shared_rows(arrays: Arrays) -> int | None:
    """The size of the first axis, if all that have one agree."""
    rows = {len(array) for array in arrays.values() if array.ndim}
    return rows.pop() if len(rows) == 1 else None


def _are_close(pair: tuple[Array, Array], tolerance: float) -> bool:
    first, second = (np.nan_to_num(array.real.astype(np.float64)) for array in pair)
    scale = np.abs(second).max(initial=0)
    return bool(np.abs(first - second).max(initial=0) <= tolerance * scale)
