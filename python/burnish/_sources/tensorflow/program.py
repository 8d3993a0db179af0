"""A model as a compiled function of named arrays. It imports TensorFlow."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from burnish._base.arrays import Array, Arrays
from burnish._base.calls import Arguments
from burnish._base.framework import mean_seconds
from burnish._base.tensor_info import ValueInfo, numpy_type
from burnish._errors import RuntimeFailure, Unsupported
from burnish._sources.tensorflow.interface import Interface
from burnish._sources.tensorflow.messages import printable, reason_of
from burnish._sources.tensorflow.state import refuse_writes, traced_once


def number_type(tensor: Any, subject: str) -> np.dtype[Any]:
    """Of a tensor, or of what stands for one."""
    dtype = tf.as_dtype(tensor.dtype)
    is_dense = not any(word in type(tensor).__name__ for word in ("Ragged", "Sparse"))
    is_plain = dtype.is_numpy_compatible and np.dtype(dtype.as_numpy_dtype).kind in "biuf"
    if not is_dense or not is_plain or getattr(tensor, "sparse", False):
        raise Unsupported(
            f"{printable(subject)} is a {'' if is_dense else 'sparse or ragged '}tensor of "
            f"{dtype.name}, and Burnish runs only dense tensors of NumPy's numbers.\n"
            "Give the part of the model that takes and returns those."
        )
    result: np.dtype[Any] = np.dtype(dtype.as_numpy_dtype)
    return result


@contextmanager
def _running() -> Iterator[None]:
    try:
        with tf.device("/CPU:0"):
            yield
    except Unsupported:
        raise
    except Exception as error:  # A model's own code may raise anything.
        raise RuntimeFailure(f"{reason_of(error)}.") from error


def _tensors_in(result: Any) -> list[Any]:
    return [tensor for tensor in tf.nest.flatten(result) if tensor is not None]


class Program:
    """`compile` takes TensorSpecs as the model takes tensors, and gives a concrete function."""

    def __init__(self, model: Any, compile: Callable[..., Any], interface: Interface) -> None:
        self._model = model
        self._compile = compile
        self._interface = interface
        self._function: Any = None
        self._arguments = Arguments([], {}, {})
        self._specs: dict[str, Any] = {}
        self._staged: list[Callable[[], Any]] = []

    def interface(self) -> Interface:
        return self._interface

    def trace(self, arguments: Arguments, inputs: list[ValueInfo]) -> Any:
        """The result, with an array of the right type for each tensor."""
        self._arguments = arguments
        self._specs = {
            name: tf.TensorSpec([n if isinstance(n, int) else None for n in shape or ()], dtype)
            for name, dtype, shape in ((n, numpy_type(t), s) for n, t, s in inputs)
        }
        call, name = arguments.build(self._specs), self._interface.name
        with _running():
            self._function = traced_once(
                name, self._model, lambda: self._compile(*call.args, **call.kwargs)
            )
        ones = {
            n: np.ones([size or 1 for size in s.shape], s.dtype.as_numpy_dtype)
            for n, s in self._specs.items()
        }
        refuse_writes(name, self._function, lambda: self.run(ones))

        def stand_in(tensor: Any) -> Array | None:
            return None if tensor is None else np.empty(0, number_type(tensor, "an output"))

        return tf.nest.map_structure(stand_in, self._function.structured_outputs)

    def _call_of(self, arrays: Arrays) -> Callable[[], Any]:
        call = self._arguments.build({name: tf.constant(array) for name, array in arrays.items()})
        return partial(self._function, *call.args, **call.kwargs)

    def run(self, arrays: Arrays) -> list[Array]:
        """Depth first, with a dict's keys sorted."""
        with _running():
            return [np.asarray(tensor.numpy()) for tensor in _tensors_in(self._call_of(arrays)())]

    def stage(self, calls: list[Arrays]) -> None:
        with _running():
            self._staged = [self._call_of(arrays) for arrays in calls]

    def time(self, first: int, count: int) -> float:
        with _running():
            return mean_seconds(self._staged, first, count)

    def save(self, folder: Path) -> None:
        """A SavedModel whose `flat` takes and gives lists, for the converter's process."""

        def flat(*tensors: Any) -> list[Any]:
            call = self._arguments.build(dict(zip(self._specs, tensors, strict=True)))
            return _tensors_in(self._function(*call.args, **call.kwargs))

        with _running():
            root = tf.Module()
            root.flat = tf.function(flat, list(self._specs.values()), autograph=False)
            root.weights = list(self._function.variables)
            if not self._interface.is_keras:
                root.model = self._model  # It may own tables and assets too.
            options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
            tf.saved_model.save(root, str(folder), signatures={}, options=options)
