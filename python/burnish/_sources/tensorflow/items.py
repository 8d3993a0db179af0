"""The items of people's data, as calls of a model and their labels."""

from collections.abc import Mapping
from typing import Any

from burnish._base.arrays import LABELS, as_array, is_array
from burnish._base.calls import Arguments, Call
from burnish._errors import InputError
from burnish._samples.items import Item, classes_in
from burnish._samples.kind import tensors_of
from burnish._sources.tensorflow.interface import Interface

_LABELS = ("labels", "label")


def _class_numbers(target: Any) -> Any:
    """In place of one-hot rows."""
    if not is_array(target):
        return target
    array = as_array(target, LABELS)
    if array.ndim != 2 or array.shape[1] < 2 or array.dtype.kind not in "biuf":
        return array
    is_one_hot = ((array == 0) | (array == 1)).all() and (array.sum(axis=1) == 1).all()
    return array.argmax(axis=1) if is_one_hot else array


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
        if default and default.value is not None and classes_in(_class_numbers(item[-1])):
            count = len(item) - 1
    if model.is_keras and count == 1 and isinstance(item, list):
        return Call(item), None
    return Call(*item[:count]), item[count] if len(item) > count else None


def read_item(model: Interface, item: Any) -> Item:
    if isinstance(item, Call):
        return Item(item)
    declared = model.arguments
    call, target = _declared(model, declared, item) if declared else _undeclared(model, item)
    return Item(call, _class_numbers(target), is_labelled=True)
