"""A package called as the PyTorch module that it was made from."""

import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from burnish._base import trees
from burnish._base.arrays import Arrays, as_array
from burnish._base.calls import Arguments
from burnish._base.framework import Runner, ValueInfo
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
        narrow = tensor.is_floating_point() and tensor.element_size() < 4
        return (tensor.float() if narrow else tensor).contiguous().numpy(force=True)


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
