"""A package called as the JAX or TensorFlow function that it was made from."""

import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from burnish._base.arrays import Arrays
from burnish._base.framework import Runner, ValueInfo
from burnish._errors import InputError
from burnish._package.torch_call import DropIn


class PytreeCall(DropIn):
    """Results are arrays of the first argument's library. No library is imported."""

    def __init__(
        self,
        call: Mapping[str, Any],
        inputs: Sequence[ValueInfo],
        run: Callable[[Arrays], Arrays],
        live: Runner | None = None,
    ) -> None:
        super().__init__(call, inputs, run)
        self._jitted = live if live and live.name == "jax" else None

    def _run_arrays(self, tensors: dict[str, Any]) -> dict[str, Any]:
        first = next(iter(tensors.values()))
        jax: Any = sys.modules.get("jax")
        if jax is not None and isinstance(first, jax.Array):
            return self._run_jax(jax, first, tensors)
        outputs = super()._run_arrays(tensors)
        tensorflow: Any = sys.modules.get("tensorflow")
        if tensorflow is not None and tensorflow.is_tensor(first):
            outputs = {name: tensorflow.constant(array) for name, array in outputs.items()}
            for leaf in self._narrowed:
                outputs[leaf.name] = tensorflow.cast(outputs[leaf.name], leaf.dtype)
        return outputs

    def _run_jax(self, jax: Any, first: Any, tensors: dict[str, Any]) -> dict[str, Any]:
        if any(isinstance(tensor, jax.core.Tracer) for tensor in tensors.values()):
            raise InputError(
                "the package was called under jax.jit, jax.grad or another transformation.\n"
                "Call it outside, with arrays that have values."
            )
        if self._jitted:
            self._check_shapes(tensors)
            outputs = self._jitted.serve(tensors)
        else:
            outputs = {n: jax.device_put(a) for n, a in super()._run_arrays(tensors).items()}
        for leaf in self._narrowed:
            outputs[leaf.name] = outputs[leaf.name].astype(leaf.dtype)
        if first.committed:
            outputs = jax.device_put(outputs, min(first.devices(), key=lambda device: device.id))
        return outputs
