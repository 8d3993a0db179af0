"""Jitted JAX, as the reference and the baseline."""

import contextlib
import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import jax
import numpy as np

from burnish._base.arrays import Arrays
from burnish._base.framework import Runner, Traits, mean_seconds
from burnish._errors import InputError
from burnish._sources.failures import as_runtime_failure
from burnish._sources.jax.arrays import processor, true_float32


def xla_threads() -> int:
    """XLA makes one pool when it starts, with a thread for each core that it may use."""
    allowed = getattr(os, "sched_getaffinity", None)
    return len(allowed(0)) if allowed else os.cpu_count() or 1


class Jitted(Runner):
    """`function(weights, *inputs)` gives the outputs in order, and compiles for each new shape."""

    name = "jax"
    version = jax.__version__

    def __init__(
        self,
        function: Callable[..., Sequence[Any]],
        weights: list[Any],
        inputs: Mapping[str, np.dtype[Any]],
        outputs: list[str],
        x64: bool,
    ) -> None:
        self._function = function
        self._weights = weights
        self._inputs = inputs
        self._outputs = outputs
        self._x64 = x64
        self.traits = Traits(usual=True, weight_bytes=sum(weight.nbytes for weight in weights))
        self._device = processor()
        self._compiled: set[tuple[tuple[int, ...], ...]] = set()

    def _scope(self) -> contextlib.AbstractContextManager[None]:
        return true_float32(self._x64, self._device)

    def _on_device(self, arrays: Mapping[str, Any]) -> list[Any]:
        """Copies, since JAX may go on reading an array in place."""
        return [
            jax.device_put(np.array(arrays[name], dtype), self._device)
            for name, dtype in self._inputs.items()
        ]

    def _finish(self, inputs: list[Any]) -> Sequence[Any]:
        outputs = self._function(self._weights, *inputs)
        for output in outputs:
            output.block_until_ready()
        return outputs

    def run(self, arrays: Arrays, threads: int | None) -> Arrays:
        with as_runtime_failure(), self._scope():
            outputs = self._finish(self._on_device(arrays))
            return {name: np.array(a) for name, a in zip(self._outputs, outputs, strict=True)}

    def stage(self, arrays: Arrays) -> Callable[[], Sequence[Any]]:
        with as_runtime_failure(), self._scope():
            inputs = [array.block_until_ready() for array in self._on_device(arrays)]
            if (shapes := tuple(array.shape for array in inputs)) not in self._compiled:
                self._finish(inputs)
                self._compiled.add(shapes)
        return partial(self._finish, inputs)

    def time(self, staged: Sequence[Any], first: int, count: int, threads: int) -> float:
        with as_runtime_failure(), self._scope():
            return mean_seconds(staged, first, count)

    def _served(self, name: str, array: Any) -> Any:
        dtype = self._inputs[name]
        if isinstance(array, jax.Array) and array.dtype == dtype and array.device == self._device:
            return array
        if not np.can_cast(array.dtype, dtype, "same_kind"):
            raise InputError(f"'{name}' is {array.dtype}, not {dtype}.\nGive it in that type.")
        return jax.device_put(np.array(array, dtype), self._device)

    def serve(self, tensors: dict[str, Any]) -> dict[str, Any]:
        with self._scope():
            inputs = [self._served(name, tensors[name]) for name in self._inputs]
            return dict(zip(self._outputs, self._function(self._weights, *inputs), strict=True))
