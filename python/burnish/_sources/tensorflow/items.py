"""The items of people's data, as calls of a model and their labels."""

import itertools
import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from burnish._base.arrays import as_array, is_array
from burnish._base.calls import Arguments, Call
from burnish._errors import InputError
from burnish._samples.kind import tensors_of
from burnish._sources.tensorflow.interface import Interface

_LABELS = ("labels", "label")


def first_of(data: Any) -> tuple[Any, Iterator[Any]]:
    """The first item, and all of them. An array, dict, tuple or Call alone is one batch."""
    items: Any = data
    keras = sys.modules.get("keras")
    if is_array(data) or isinstance(data, Mapping | Call | tuple):
        items = [data]
    elif keras is not None and isinstance(data, keras.utils.PyDataset):
        items = map(data.__getitem__, range(len(data)))
    if not isinstance(items, Iterable) or isinstance(items, bytes):
        raise InputError(
            f"the data is of type {type(data).__name__}.\n"
            "Give a tf.data.Dataset, a list of batches, one batch, or a path."
        )
    rest = iter(items)
    for first in rest:
        return first, itertools.chain([first], rest)
    raise InputError(
        "the data gave no batches.\nAn iterator can be read only once: give a fresh one."
    )


def classes_in(target: Any) -> list[int] | None:
    """The target as a class number per sample, if it is that or one-hot rows."""
    if not is_array(target):
        return None
    array = as_array(target, "labels")
    if array.ndim == 2 and array.shape[1] > 1 and array.dtype.kind in "biuf":
        is_one_hot = ((array == 0) | (array == 1)).all() and (array.sum(axis=1) == 1).all()
        array = array.argmax(axis=1) if is_one_hot else array
    if array.dtype.kind not in "biu" or array.ndim == 0 or array.shape[1:] not in [(), (1,)]:
        return None
    return [int(number) for number in array.ravel()]


def _declared(model: Interface, arguments: Arguments, item: Any) -> tuple[Call, Any]:
    names = [name for name, _, _ in model.inputs]
    if isinstance(item, Mapping):
        if all(name in item for name in names):
            return arguments.build(item), next((item[k] for k in _LABELS if k in item), None)
        # Only Keras gives its inputs an order, and a dict has none.
        is_matched = len(names) == len(item) == 1
    else:
        is_matched = len(names) == 1 or model.is_keras
    tensors = tensors_of(item)
    is_pair = isinstance(item, tuple | list) and 2 <= len(item) <= 3
    holds_dict = isinstance(item, tuple | list) and any(isinstance(x, Mapping) for x in item)
    if is_matched and len(tensors) == len(names) and not holds_dict:
        return arguments.build(dict(zip(names, tensors, strict=True))), None
    if is_pair and (isinstance(item[0], Mapping) or len(tensors_of(item[0])) == len(names)):
        return _declared(model, arguments, item[0])[0], item[1]
    found = f"the keys {list(item)}" if isinstance(item, Mapping) else f"{len(tensors)} tensors"
    raise InputError(
        f"a batch has {found}, but the inputs of {model.name} are {names}.\n"
        "Give a dict with those names, or (inputs, labels)."
    )


def _undeclared(model: Interface, item: Any) -> tuple[Call, Any]:
    parameters = model.parameters
    if isinstance(item, Mapping):
        is_keywords = all(key in parameters.named for key in item)
        return Call(**item) if is_keywords else Call(item), None
    if not isinstance(item, tuple | list) or not item:
        return Call(item), None
    count = max(len(parameters.required), 1)
    if not model.is_keras:
        count = len(item) if parameters.more_positional else len(parameters.positional)
        default = parameters.defaults.get(parameters.names_for(len(item))[len(item) - 1])
        # A flag or a number, such as `training=False`, is not meant by a class for each sample.
        if default and default.value is not None and classes_in(item[-1]):
            count = len(item) - 1
    if model.is_keras and count == 1 and isinstance(item, list):
        return Call(item), None
    return Call(*item[:count]), item[count] if len(item) > count else None


def read_item(model: Interface, item: Any) -> tuple[Call, Any]:
    """The call, and the target or None."""
    if isinstance(item, Call):
        return item, None
    return _declared(model, model.arguments, item) if model.arguments else _undeclared(model, item)
