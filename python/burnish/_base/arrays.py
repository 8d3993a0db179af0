"""Arrays of any library, as NumPy arrays that the core can read in place."""

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from burnish._base.imports import is_a
from burnish._errors import InputError, first_line

Array: TypeAlias = NDArray[Any]
Arrays: TypeAlias = dict[str, Array]
# Gives a call's outputs, or None if the model refuses it.
Attempt: TypeAlias = Callable[[Arrays], Arrays | None]

# The core's name for the array of a model's only input.
UNNAMED = ""
LABELS = "labels"


def is_array(value: object) -> bool:
    return hasattr(value, "__array__") or hasattr(value, "__dlpack__")


def array_names(found: list[str], names: list[str], role: str) -> dict[str, str]:
    """For each of a model's inputs or arguments, its array among those of a sample."""
    if UNNAMED in found and len(names) == 1:
        return {names[0]: UNNAMED}
    if missing := [name for name in names if name not in found]:
        raise InputError(
            f"there is no array for the model's {role} '{missing[0]}'; found {found}.\n"
            f"Name each array after its {role}: {names}."
        )
    return {name: name for name in names}


def as_array(value: Any, name: str) -> Array:
    """A view where the value is contiguous and in native byte order, and else a copy."""
    try:
        only_dlpack = not hasattr(value, "__array__") and hasattr(value, "__dlpack__")
        array: Array = np.from_dlpack(value) if only_dlpack else np.asarray(value)
    except (TypeError, ValueError, RuntimeError, BufferError) as error:
        subject = "the data" if name == UNNAMED else f"'{name}'"
        raise InputError(
            f"{subject} cannot be read as an array: {first_line(error)}.\n"
            "Give a rectangular array that is in the processor's memory."
        ) from error

    dtype = array.dtype
    if dtype.kind == "V" and dtype.name == "bfloat16":
        # Exact, and the core narrows it again for an input of that type.
        dtype = np.dtype(np.float32)
    elif not dtype.isnative:
        dtype = dtype.newbyteorder("=")
    return np.asarray(array, dtype=dtype, order="C")


def as_arrays(values: Mapping[str, Any]) -> Arrays:
    for name in values:
        if not isinstance(name, str):
            raise InputError(
                f"the key {name!r} is not a name.\nKey each array by the name of its input."
            )
    return {name: as_array(value, name) for name, value in values.items()}


def to_array(value: Any, name: str) -> Array:
    """Also of a PyTorch tensor on any device, whose 16-bit floats are widened as a module's are."""
    if is_a(value, "torch", "Tensor"):
        is_narrow = value.is_floating_point() and value.element_size() < 4
        value = (value.float() if is_narrow else value).numpy(force=True)
    return as_array(value, name)


def to_arrays(values: Mapping[str, Any]) -> Arrays:
    return {name: to_array(value, name) for name, value in values.items()}


def as_batch(feed: Arrays) -> Arrays:
    """A whole call as one sample."""
    return {name: array[np.newaxis] for name, array in feed.items()}


def described(arrays: Mapping[str, Array]) -> str:
    return ", ".join(f"'{name}' {a.dtype}{list(a.shape)}" for name, a in arrays.items())
