"""The items of people's data, as calls of a module and their labels."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from burnish._calls import Call, Parameters
from burnish._errors import InputError
from burnish._torch.tensors import to_array
from burnish._trees import is_tensor

_TARGET_NAMES = ("labels", "label", "target", "targets", "y")


@dataclass(frozen=True)
class Item:
    call: Call
    target: Any = None
    dropped: tuple[str, ...] = ()


Reader = Callable[[Any], Item]


def items_of(data: Any) -> Iterable[Any]:
    """A tensor, dict, tuple or Call alone is one batch."""
    if is_tensor(data) or isinstance(data, Mapping | Call):
        return [data]
    if isinstance(data, tuple) and any(map(is_tensor, data)):
        return [data]
    if isinstance(data, torch.utils.data.Dataset):
        return torch.utils.data.DataLoader(data)
    if not isinstance(data, Iterable) or isinstance(data, bytes):
        raise InputError(
            f"the data is of type {type(data).__name__}.\n"
            "Give a DataLoader, a list of batches, one batch, or a path."
        )
    return data


def classes_in(target: Any) -> list[int] | None:
    """The target as a class number per sample, if it is that."""
    if not is_tensor(target):
        return None
    array = to_array(target, "labels")
    if array.dtype.kind not in "biu" or array.ndim == 0 or array.shape[1:] not in [(), (1,)]:
        return None
    classes: list[int] = array.astype(np.int64).ravel().tolist()
    return classes


def _read_mapping(parameters: Parameters, item: Mapping[Any, Any]) -> Item:
    targets = [key for key in _TARGET_NAMES if key in item and key not in parameters.required]
    # An optional `target` or `y` is more likely an input than a label.
    targets = [key for key in targets if key.startswith("label") or key not in parameters.named]
    target = item[targets[0]] if targets else None
    rest = {key: value for key, value in item.items() if key not in targets[:1]}
    if parameters.required and not any(key in parameters.named for key in rest):
        # The keys are not the parameters' names: the dict is the argument, or holds it.
        return Item(Call(rest), target)
    kept = {k: v for k, v in rest.items() if parameters.more_named or k in parameters.named}
    return Item(Call(**kept), target, tuple(str(key) for key in rest if key not in kept))


def _read_sequence(parameters: Parameters, item: Any, count: int) -> Item:
    """The first `count` are the inputs, and the next is the target."""
    inputs, target = item[:count], item[count] if len(item) > count else None
    dropped = tuple(f"item {place}" for place in range(count + 1, len(item)))
    if count == 1 < len(item) and isinstance(inputs[0], Mapping):
        return Item(_read_mapping(parameters, inputs[0]).call, target, dropped)
    if count == 1 and isinstance(inputs[0], tuple | list) and len(parameters.required) > 1:
        inputs = inputs[0]
    return Item(Call(*inputs), target, dropped)


def _read(parameters: Parameters, count: int, item: Any) -> Item:
    if isinstance(item, Call):
        return Item(item)
    if isinstance(item, Mapping):
        return _read_mapping(parameters, item)
    if isinstance(item, tuple | list):
        return _read_sequence(parameters, item, count) if count else Item(Call(item))
    if is_tensor(item):
        return Item(Call(item))
    raise InputError(
        f"an item of the data is of type {type(item).__name__}.\n"
        "Give batches that the module takes: tensors, or tuples or dicts of them."
    )


def readers_for(parameters: Parameters, first: Any) -> list[Reader]:
    """The ways to read items like this one, the likeliest first."""
    counts = [0]
    if isinstance(first, tuple | list) and first:
        room = len(first) if parameters.more_positional else len(parameters.positional)
        counts = [min(len(first), max(room, 1))]
        ends_in_classes = len(first) > 1 and classes_in(first[-1]) is not None
        last = parameters.names_for(len(first))[len(first) - 1]
        if counts[0] == len(first) > 1 and isinstance(first[0], Mapping | tuple | list):
            counts.append(1)
        if counts[0] == len(first) and ends_in_classes and last not in parameters.required:
            counts.insert(0 if last in _TARGET_NAMES else 1, len(first) - 1)
        if not ends_in_classes and counts[0] < len(first):
            counts.append(0)  # the module may take the whole sequence as one argument
    return [lambda item, count=count: _read(parameters, count, item) for count in counts]  # type: ignore[misc]
