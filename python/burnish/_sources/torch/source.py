"""The working copy of a module, and what one call shows of its arguments and its result."""

import contextlib
import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from burnish._base import trees
from burnish._base.arrays import Array, Arrays, to_array
from burnish._base.calls import Arguments, Call, Namer, Parameters
from burnish._errors import InputError, Unsupported
from burnish._inspection.state import State
from burnish._samples.items import Reader, readers_for
from burnish._sources.torch import weights
from burnish._sources.torch.code import code_fingerprint
from burnish._sources.torch.flat import Flat, reason_of, true_float32
from burnish._sources.torch.tensors import Tensors, to_tensors

Names = Sequence[str] | Callable[[int], str] | None


class Source:
    """A module that is `owned` is nobody else's, and needs no copy."""

    def __init__(
        self,
        module: torch.nn.Module,
        name: str,
        owned: bool,
        input_names: Names,
        output_names: Names,
    ) -> None:
        self.name = name or getattr(module, "original_name", None) or type(module).__name__
        if any(tensor.is_meta for tensor in module.parameters()):
            raise InputError(
                f"{self.name} has weights on the meta device.\nLoad its weights, then optimize it."
            )
        self.fingerprint = weights.fingerprint(module)
        self.code = code_fingerprint(weights.unwrapped(module))
        self._narrow = weights.narrow_type(module)
        self._module, self.notes = weights.working_copy(module, owned)
        self.state = State(self._module)
        self._is_double = any(p.dtype == torch.float64 for p in self._module.parameters())
        self.parameters = Parameters.of(self._module)
        self._input_names = input_names
        self._output_names = output_names

    def array(self, value: Any, name: str) -> Array:
        """In the type that the module takes. NumPy makes float64 of everything."""
        array = to_array(value, name)
        is_loose = array.dtype == np.float64 and not isinstance(value, torch.Tensor)
        if array.dtype == np.float16 or (is_loose and not self._is_double):
            return array.astype(np.float32)
        return array

    def flatten(self, call: Call) -> tuple[Flat, Arrays]:
        """Runs the call once, to learn the structure of its result."""
        inputs = Namer(self._input_names)
        arguments = Arguments.of(self.parameters, call, inputs)
        inputs.check_count("input")
        if not inputs.tensors:
            raise InputError(
                "the samples hold no tensor.\n"
                'Give tensors; a tokenizer returns them with return_tensors="pt".'
            )
        arrays = {name: self.array(tensor, name) for name, tensor in inputs.tensors.items()}
        with torch.inference_mode(False):  # Such tensors count their writes.
            tensors = to_tensors(arrays)
        call = arguments.build(tensors)
        try:
            with true_float32():
                result = self._module(*call.args, **call.kwargs)
        except Exception as error:  # A module's own code may raise anything.
            found = ", ".join(f"'{n}' {a.dtype}{list(a.shape)}" for n, a in arrays.items())
            raise InputError(
                f"{self.name} fails on the first sample ({found}): {reason_of(error)}.\n"
                "Give batches as the module takes them, with their batch axis."
            ) from error
        finally:
            self.state.restore()
        self._check_containers(arguments, call, tensors, result)
        tree = self._result_tree(result, list(arrays))
        after = Namer(None, [*arrays, *(leaf.name for leaf in trees.leaves(tree))])
        written = {
            name: after((f"{name}_after",), tensor).name
            for name, tensor in tensors.items()
            if tensor._version or tensor.detach().numpy().tobytes() != arrays[name].tobytes()
        }
        return Flat(self._module, arguments, list(arrays), tree, written), arrays

    def _check_containers(
        self, arguments: Arguments, call: Call, tensors: Tensors, result: Any
    ) -> None:
        """A list or dict that the module fills and returns is its result, and not its state."""
        for name, value in (
            dict(zip(arguments.positional, call.args, strict=False)) | call.kwargs
        ).items():
            found: Tensors = {}
            with contextlib.suppress(trees.Mismatch):
                arguments.trees[name].extract(value, found)
                if all(tensor is tensors[key] for key, tensor in found.items()):
                    continue
            if value is not result:
                raise Unsupported(
                    f"{self.name} changes its argument '{name}', which a package would not.\n"
                    "Make it work on a copy, and return what the caller needs."
                )

    def _result_tree(self, result: Any, input_names: list[str]) -> trees.Tree:
        outputs = Namer(self._output_names, input_names)

        def leaf(path: trees.Path, tensor: Any) -> trees.Leaf:
            is_float = isinstance(tensor, torch.Tensor) and tensor.is_floating_point()
            return dataclasses.replace(outputs(path, tensor), dtype=self._narrow * is_float)

        tree = trees.tree_of(result, leaf)
        outputs.check_count("output")
        if not outputs.tensors:
            raise Unsupported(f"{self.name} returns no tensor.\nWrap it in a module that does.")
        for node in trees.walk(tree):
            if isinstance(node, trees.Constant) and not node.is_plain():
                raise Unsupported(
                    f"{self.name} returns {node.text}, which a package cannot hold.\n"
                    "Wrap it in a module that leaves that out."
                )
        return tree

    def choose_reader(self, first: Any) -> tuple[Reader, Flat, Arrays]:
        """The first way to read this item of the data that the module accepts."""
        errors = []
        for reader in readers_for(self.parameters, first):
            try:
                return reader, *self.flatten(reader(first).call)
            except (InputError, Unsupported) as error:
                errors.append(error)
        raise errors[0]
