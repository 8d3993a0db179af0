"""Jitted JAX on a GPU. XLA records its kernels into CUDA graphs by itself."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from burnish._base.arrays import Arrays
from burnish._base.framework import Lap, Traits, lap_of
from burnish._sources.failures import as_runtime_failure
from burnish._sources.jax.flat import Flat
from burnish._sources.jax.runner import Jitted

_TYPES = {"f32": (jnp.float32, ""), "f16": (jnp.float16, "-fp16"), "bf16": (jnp.bfloat16, "-bf16")}


class OnDevice(Jitted):
    """With its weights and inputs in that precision. Times include the copies."""

    def __init__(self, flat: Flat, device: Any, precision: str) -> None:
        self._narrow, suffix = _TYPES[precision]
        function = flat.jitted_in(self._narrow)
        weights = flat.weights.arrays
        super().__init__(function, weights, flat.input_types, flat.output_names, flat.x64)
        self.name = f"jax-cuda{suffix}"
        size = sum(
            w.nbytes // (2 if precision != "f32" and w.dtype == np.float32 else 1) for w in weights
        )
        obstacle = (
            "" if device else "JAX finds no GPU.\nInstall 'jax[cuda]', and check `nvidia-smi`."
        )
        self.traits = Traits(
            precision, on_gpu=True, usual=True, obstacle=obstacle, weight_bytes=size
        )
        self._device = device
        self._is_built = False

    def build(self, threads: int) -> None:
        if not self._is_built:
            with as_runtime_failure(), self._scope():
                moved = jax.device_put(self._weights, self._device)
                self._weights = [
                    w.astype(self._narrow) if w.dtype == np.float32 else w for w in moved
                ]
            self._is_built = True

    def stage(self, arrays: Arrays) -> Callable[[], Sequence[Any]]:
        super().stage(arrays)
        return lambda: jax.device_get(self._finish(self._on_device(arrays)))

    def lap(self, arrays: Arrays, threads: int) -> Lap:
        call = self.stage(arrays)
        with as_runtime_failure(), self._scope():
            return lap_of(lambda: dict(zip(self._outputs, call(), strict=True)))

    def device_memory(self) -> int:
        """XLA keeps one peak for the whole process."""
        return int((self._device.memory_stats() or {}).get("peak_bytes_in_use", 0))


def gpu_runners(flat: Flat) -> list[OnDevice]:
    """Without a GPU, one stands for them, and says why it cannot run."""
    devices = [device for device in jax.devices() if device.platform in ("gpu", "cuda")]
    if not devices:
        return [OnDevice(flat, None, "f32")]
    return [OnDevice(flat, devices[0], precision) for precision in _TYPES]
