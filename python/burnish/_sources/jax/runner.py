"""Jitted JAX, as the reference and the baseline."""

import contextlib
import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import jax
import numpy as np

from burnish._base.arrays import Arrays
from burnish._base.framework import Traits
from burnish._errors import InputError, RuntimeFailure
from burnish._sources.jax.arrays import processor, true_float32
from burnish._sources.jax.flat import reason_of


def xla_threads() -> int:
    """XLA makes one pool when it starts, with a thread for each core that it may use."""
    allowed = getattr(os, "sched_getaffinity", None)
    return len(allowed(0)) if allowed else os.cpu_count() or 1


class Jitted:
    """`function(weights, *inputs)` gives the outputs in order, and compiles for each new shape."""

    name = "jax"
    version = jax.__version__
    build_seconds = 0.0
    most_gain = 0.0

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

    @contextlib.contextmanager
    def _running(self) -> Iterator[None]:
        try:
            with true_float32(self._x64, self._device):
                yield
        except Exception as error:  # A model's own code may raise anything.
            raise RuntimeFailure(f"{reason_of(error)}.") from error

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

    def build(self, threads: int) -> None:
        pass

    def run(self, arrays: Arrays, threads: int | None) -> Arrays:
        with self._running():
            outputs = self._finish(self._on_device(arrays))
            return {name: np.array(a) for name, a in zip(self._outputs, outputs, strict=True)}

    def stage(self, arrays: Arrays) -> list[Any]:
        with self._running():
            inputs = self._on_device(arrays)
            if (shapes := tuple(array.shape for array in inputs)) not in self._compiled:
                self._finish(inputs)
                self._compiled.add(shapes)
        return inputs

    def time(self, staged: Sequence[list[Any]], first: int, count: int, threads: int) -> float:
        calls = [staged[(first + step) % len(staged)] for step in range(-1, count)]
        with self._running():
            self._finish(calls[0])
            start = time.perf_counter()
            for call in calls[1:]:
                self._finish(call)
            return (time.perf_counter() - start) / count

    def _served(self, name: str, array: Any) -> Any:
        dtype = self._inputs[name]
        if isinstance(array, jax.Array) and array.dtype == dtype and array.device == self._device:
            return array
        if not np.can_cast(array.dtype, dtype, "same_kind"):
            raise InputError(f"'{name}' is {array.dtype}, not {dtype}.\nGive it in that type.")
        return jax.device_put(np.array(array, dtype), self._device)

    def serve(self, tensors: dict[str, Any]) -> dict[str, Any]:
        with true_float32(self._x64, self._device):
            inputs = [self._served(name, tensors[name]) for name in self._inputs]
            return dict(zip(self._outputs, self._function(self._weights, *inputs), strict=True))
