"""The items of people's data, as calls of a module and their labels."""

import functools
import itertools
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from burnish._base.arrays import to_array
from burnish._base.calls import Call, Parameters
from burnish._base.trees import is_tensor
from burnish._errors import InputError
from burnish._samples.axes import TOKEN_INPUTS

_TARGET_NAMES = ("labels", "label", "target", "targets", "y")
# How a dict is passed: less its target as keywords, as one argument or as its one value; or whole.
_Form = Literal["keywords", "dict", "value", "whole"]


@dataclass(frozen=True)
class Item:
    call: Call
    target: Any = None
    dropped: tuple[str, ...] = ()
    is_labelled: bool = False
    """Whether a class number per sample is a label by the framework's convention."""


Reader = Callable[[Any], Item]


def items_of(data: Any) -> Iterable[Any]:
    """A tensor, dict, tuple or Call alone is one batch."""
    if is_tensor(data) or isinstance(data, Mapping | Call):
        return [data]
    if isinstance(data, tuple) and any(map(is_tensor, data)):
        return [data]
    loaders = sys.modules.get("torch.utils.data")
    if loaders and isinstance(data, loaders.Dataset):
        batches: Iterable[Any] = loaders.DataLoader(data)
        return batches
    if not isinstance(data, Iterable) or isinstance(data, bytes):
        raise InputError(
            f"the data is of type {type(data).__name__}.\n"
            "Give a DataLoader or a tf.data.Dataset, a list of batches, one batch, or a path."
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


def _is_text(value: Any) -> bool:
    return isinstance(value, tuple | list) and all(isinstance(item, str) for item in value)


def _read_mapping(parameters: Parameters, form: _Form, item: Mapping[Any, Any]) -> Item:
    if form == "whole":
        return Item(Call(item))
    targets = [key for key in _TARGET_NAMES if key in item and key not in parameters.required]
    # An optional `target` or `y` is more likely an input than a label.
    targets = [key for key in targets if key.startswith("label") or key not in parameters.named]
    target = item[targets[0]] if targets else None
    rest = {key: value for key, value in item.items() if key not in targets[:1]}
    # A loader often keeps each sample's text or file name.
    kept = {k: v for k, v in rest.items() if k in parameters.named or not _is_text(v)}
    if form == "keywords":
        kept = {k: v for k, v in kept.items() if parameters.more_named or k in parameters.named}
        call = Call(**kept)
    elif form == "value" and len(kept) == 1:
        call = Call(*kept.values())
    else:
        call = Call(kept)
    return Item(call, target, tuple(str(key) for key in rest if key not in kept))


def _read_sequence(parameters: Parameters, count: int, form: _Form, item: Any) -> Item:
    """The first `count` are the inputs, and the next is the target."""
    inputs, target = item[:count], item[count] if len(item) > count else None
    dropped = tuple(f"item {place}" for place in range(count + 1, len(item)))
    if count == 1 < len(item) and isinstance(inputs[0], Mapping):
        return Item(_read_mapping(parameters, form, inputs[0]).call, target, dropped)
    if count == 1 and isinstance(inputs[0], tuple | list) and len(parameters.required) > 1:
        inputs = inputs[0]
    return Item(Call(*inputs), target, dropped)


def _read(parameters: Parameters, count: int, form: _Form, item: Any) -> Item:
    if isinstance(item, Call):
        return Item(item)
    if isinstance(item, Mapping):
        return _read_mapping(parameters, form, item)
    if isinstance(item, tuple | list) and count:
        return _read_sequence(parameters, count, form, item)
    if isinstance(item, tuple | list) or is_tensor(item):
        return Item(Call(item))
    raise InputError(
        f"an item of the data is of type {type(item).__name__}.\n"
        "Give batches that the module takes: tensors, or tuples or dicts of them."
    )


def _is_target(parameters: Parameters, name: str, value: Any) -> bool:
    """Whether a value that would fill an optional parameter is rather the batch's target."""
    default = parameters.defaults.get(name)
    if name.startswith("label") or (default and isinstance(default.value, bool)):
        return not isinstance(value, bool)
    if name in _TARGET_NAMES:
        return not is_tensor(value) or classes_in(value) is not None
    # These have a value per token, but one per sample may broadcast.
    return name in TOKEN_INPUTS and is_tensor(value) and value.ndim == 1


def _counts(parameters: Parameters, first: Sequence[Any]) -> list[int]:
    """How many of a sequence's values may be inputs. With 0 it is itself the argument."""
    room = len(first) if parameters.more_positional else max(len(parameters.positional), 1)
    most = min(len(first), room)
    least = max(1, sum(name in parameters.required for name in parameters.positional))
    counts = [most, *range(most - 1, least - 1, -1)]
    if most > least and _is_target(
        parameters, parameters.names_for(most)[most - 1], first[most - 1]
    ):
        counts[:2] = most - 1, most
    if 1 not in counts and isinstance(first[0], Mapping | tuple | list):
        counts.append(1)
    if most < len(first) and classes_in(first[-1]) is None:
        counts.append(0)
    return counts


def _forms(parameters: Parameters, inputs: Any) -> list[_Form]:
    if not isinstance(inputs, Mapping):
        return ["keywords"]
    if not parameters.required or any(key in parameters.named for key in inputs):
        return ["keywords"]
    return ["dict", "value", "whole"]


def readers_for(parameters: Parameters, first: Any) -> list[Reader]:
    """The ways to read items like this one, the likeliest first."""
    if isinstance(first, tuple | list) and first:
        counts, inputs = _counts(parameters, first), first[0]
    else:
        counts, inputs = [0], first
    ways = itertools.product(counts, _forms(parameters, inputs))
    return [functools.partial(_read, parameters, count, form) for count, form in ways]
