"""Batches of a module's arguments, as the core's samples."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from burnish import _core
from burnish._base.arrays import LABELS, Array, Arrays, as_batch, to_array
from burnish._base.calls import Arguments, Call, Parameters
from burnish._base.trees import Mismatch, is_tensor
from burnish._errors import InputError
from burnish._samples.data import Spooled, is_mask
from burnish._samples.items import Item, classes_in, items_of, readers_for
from burnish._samples.recording import Recording


def first_of(data: Any) -> tuple[Any, Iterator[Any]]:
    """The first item, and all of them."""
    items = iter(items_of(data))
    for first in items:
        return first, itertools.chain([first], items)
    raise InputError(
        "the data gave no batches.\nAn iterator can be read only once: give a fresh one."
    )


def tensors_in(arguments: Arguments, call: Call, number: int = 0) -> dict[str, Any]:
    try:
        return arguments.extract(call.args, call.kwargs)
    except Mismatch as mismatch:
        raise InputError(
            f"batch {number} is another kind of call: "
            f"{mismatch.sentence('the number of arguments')}.\n"
            "Give batches of one structure and the same constants; make a tensor of what varies."
        ) from None


def spool_calls(
    items: Iterable[Item], arguments: Arguments, convert: Callable[[Any, str], Array], whole: bool
) -> Spooled:
    """With `whole`, an item is one sample. Otherwise its rows share a scalar or a lone row."""
    labels: list[int] = []
    sizes: list[int] = []
    masks: Recording[Arrays] = Recording()

    def batches() -> Iterator[Arrays]:
        for number, item in enumerate(items):
            tensors = tensors_in(arguments, item.call, number)
            arrays = {name: convert(tensor, name) for name, tensor in tensors.items()}
            if whole:
                arrays = as_batch(arrays)
            else:
                labels.extend(classes_in(item.target) or [])
            if rows := max((len(array) for array in arrays.values() if array.ndim), default=1):
                sizes.append(rows)
                if not whole and is_tensor(item.target):
                    target = to_array(item.target, LABELS)
                    if is_mask(target) and len(target) == rows:
                        masks.append({LABELS: target})
                yield {name: _with_rows(array, rows) for name, array in arrays.items()}

    samples = _core.spool(batches())
    targets = _core.spool(masks)
    return Spooled(
        samples, labels or None, sizes, targets if len(targets) == len(samples) else None
    )


def _with_rows(array: Array, rows: int) -> Array:
    if array.shape[:1] not in [(), (1,)]:
        return array
    return np.ascontiguousarray(np.broadcast_to(array, (rows, *array.shape[1:])))


def spool_for_package(call: Mapping[str, Any], data: Any) -> Spooled:
    """Reads the data as it was read for the package's source."""
    arguments = Arguments.from_json(call)
    required = [
        name for name, tree in arguments.trees.items() if tree != arguments.defaults.get(name)
    ]
    parameters = Parameters(
        arguments.positional, [*arguments.trees, *arguments.defaults], required, {}
    )
    first, items = first_of(data)

    def fits(item: Item) -> bool:
        try:
            return bool(arguments.extract(item.call.args, item.call.kwargs))
        except Mismatch:
            return False

    readers = readers_for(parameters, first)
    reader = next((reader for reader in readers if fits(reader(first))), readers[0])
    return spool_calls(map(reader, items), arguments, to_array, whole=not call["batched"])
