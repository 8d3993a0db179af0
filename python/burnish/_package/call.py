"""A package called as the module or the function that it was made from."""

import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from burnish._base import trees
from burnish._base.arrays import Arrays, as_array, to_array
from burnish._base.calls import Arguments
from burnish._base.framework import Runner
from burnish._base.tensor_info import ValueInfo
from burnish._errors import InputError, UnseenCall


def _unseen(cause: str) -> UnseenCall:
    return UnseenCall(
        f"the package was not made for this call: {cause}.\n"
        "Call it as in the samples, or optimize the model with samples of this kind."
    )


def _to_array(tensor: Any, name: str) -> Any:
    try:
        return tensor.contiguous().numpy()
    except AttributeError:
        return as_array(tensor, name)
    except (RuntimeError, TypeError):
        # It has a gradient, is on another device, or has a type that NumPy lacks.
        return to_array(tensor, name)


class DropIn:
    """Tensors in give tensors out, on the first one's device. NumPy arrays give NumPy arrays."""

    def __init__(
        self,
        call: Mapping[str, Any],
        inputs: Sequence[ValueInfo],
        run: Callable[[Arrays], Arrays],
        live: Runner | None = None,
    ) -> None:
        self._arguments = Arguments.from_json(call)
        self._result = trees.from_json(call["result"])
        self._narrowed = [leaf for leaf in trees.leaves(self._result) if leaf.dtype]
        self._written: Mapping[str, str] = call.get("written", {})
        self._shapes = {name: shape for name, _, shape in inputs if shape is not None}
        self._run = run
        self._live = live

    def __call__(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        try:
            tensors = self._arguments.extract(args, kwargs)
        except trees.Mismatch as mismatch:
            raise _unseen(mismatch.sentence("the number of arguments")) from None
        first = next(iter(tensors.values()))
        torch: Any = sys.modules.get("torch")
        if torch is None or not isinstance(first, torch.Tensor):
            outputs = self._run_arrays(dict(tensors))
            for name, output in self._written.items():
                tensors[name][...] = outputs[output]
            return self._result.build(outputs)

        outputs = {}
        if self._live:
            self._check_shapes(tensors)
            outputs = self._live.serve(tensors)
        if not outputs:
            outputs = self._run_arrays(dict(tensors))
            for name, array in outputs.items():
                outputs[name] = torch.from_numpy(array)
        for name, output in self._written.items():
            tensors[name].detach().copy_(outputs[output])
        for leaf in self._narrowed:
            outputs[leaf.name] = outputs[leaf.name].to(getattr(torch, leaf.dtype))
        if not first.is_cpu:
            outputs = {name: tensor.to(first.device) for name, tensor in outputs.items()}
        return self._result.build(outputs)

    def _run_arrays(self, tensors: dict[str, Any]) -> dict[str, Any]:
        for name, tensor in tensors.items():
            tensors[name] = _to_array(tensor, name)
        try:
            return self._run(tensors)
        except InputError:
            self._check_shapes(tensors)
            raise

    def _check_shapes(self, tensors: Mapping[str, Any]) -> None:
        for name, wanted in self._shapes.items():
            shape = tensors[name].shape
            if len(shape) != len(wanted) or any(
                isinstance(size, int) and size != found
                for size, found in zip(wanted, shape, strict=True)
            ):
                sizes = ", ".join(str(size) for size in wanted)
                raise _unseen(f"'{name}' has the shape {list(shape)}, not [{sizes}]") from None


class PytreeCall(DropIn):
    """Results are arrays of the first argument's library. No library is imported."""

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
        if self._live and self._live.name == "jax":
            self._check_shapes(tensors)
            outputs = self._live.serve(tensors)
        else:
            outputs = {n: jax.device_put(a) for n, a in super()._run_arrays(tensors).items()}
        for leaf in self._narrowed:
            outputs[leaf.name] = outputs[leaf.name].astype(leaf.dtype)
        if first.committed:
            outputs = jax.device_put(outputs, min(first.devices(), key=lambda device: device.id))
        return outputs


# By the kind in a package's `call`.
DROP_INS: dict[str, type[DropIn]] = {"torch": DropIn, "pytree": PytreeCall}
