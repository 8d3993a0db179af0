"""A dataloader's items, as named arrays."""

from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from typing import Any

from burnish._base.arrays import Arrays, to_arrays
from burnish._errors import InputError
from burnish._samples.kind import tensors_of


def feed_of(item: Any, names: Sequence[str]) -> Arrays:
    """By key if the item's keys are the names, and else in order."""
    by_key = isinstance(item, Mapping) and all(name in item for name in names)
    tensors = [item[name] for name in names] if by_key else tensors_of(item)
    if len(tensors) != len(names):
        raise InputError(
            f"a dataloader item has {len(tensors)} tensors, but the model's inputs are "
            f"{list(names)}.\nGive one tensor for each."
        )
    return to_arrays(dict(zip(names, tensors, strict=True)))


def rows_of(tensors: Iterable[Any]) -> int:
    shapes = [list(tensor.shape) for tensor in tensors]
    if not shapes or any(not shape or shape[0] != shapes[0][0] for shape in shapes):
        raise InputError(
            f"a call's tensors have the shapes {shapes}, so axis 0 is not a batch.\n"
            "Pass batching=False."
        )
    return int(shapes[0][0])


def chosen_items(dataloader: Iterable[Any], count: int, every: bool) -> Iterator[Any]:
    """The first `count` items, and later ones that are larger or smaller along some axis."""
    if count < 1:
        raise InputError(f"sample_count is {count}.\nGive 1 or more.")
    if not isinstance(dataloader, Iterable) or isinstance(dataloader, Mapping | str):
        raise InputError(
            f"the dataloader is of type {type(dataloader).__name__}.\n"
            "Give a list of items, or another iterable of them."
        )
    ranges: dict[tuple[int, int], tuple[int, int]] = {}
    number = 0
    for number, item in enumerate(dataloader, 1):
        before = dict(ranges)
        for place, tensor in enumerate(tensors_of(item)):
            for axis, size in enumerate(tensor.shape):
                low, high = ranges.get((place, axis), (size, size))
                ranges[place, axis] = (min(low, size), max(high, size))
        if every or number <= count or ranges != before:
            yield item
        # One without a length may never end.
        if number == count and not every and not isinstance(dataloader, Sized):
            return
    if number == 0:
        raise InputError("the dataloader gave no items.\nGive at least one.")
