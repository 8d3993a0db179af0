"""A model seen as a jitted function from weights and named arrays to named arrays."""

from collections.abc import Mapping, Sequence
from typing import Any

import jax
import numpy as np

from burnish._base import trees
from burnish._base.arrays import Arrays
from burnish._base.calls import Arguments, Namer
from burnish._errors import Unsupported
from burnish._inspection.state import State
from burnish._sources.adapter import result_tree
from burnish._sources.jax.arrays import NARROW, has_x64, true_float32, wide
from burnish._sources.jax.functions import Function
from burnish._sources.jax.state import check_function
from burnish._sources.jax.weights import Weights


def _narrow_type(path: trees.Path, array: Any) -> str:
    if jax.numpy.issubdtype(array.dtype, jax.dtypes.extended):
        raise Unsupported(
            f"'{trees.dotted(path) or 'the result'}' has the type {array.dtype}.\n"
            "Return jax.random.key_data(key) in place of a key."
        )
    return str(array.dtype.name) if array.dtype.name in NARROW else ""


class Flat:
    """`jitted(weights, *inputs)` gives a tuple. 16-bit floats go in and come out as float32."""

    def __init__(
        self,
        function: Function,
        weights: Weights,
        arguments: Arguments,
        types: Mapping[str, np.dtype[Any]],
        outputs: Namer,
    ) -> None:
        self.weights = weights
        self.arguments = arguments
        self.input_names = list(types)
        self.input_types = {name: wide(dtype) for name, dtype in types.items()}
        self.x64 = has_x64()
        self.result: trees.Tree | None = None
        self._namer = outputs
        self._function = function
        self._types = types
        self._state = State(function.holder)
        self.jitted = self.jitted_in(np.float32)

    def _apply(self, arrays: Sequence[Any], named: Mapping[str, Any]) -> Any:
        return self._function.apply(self.weights.params(arrays), self.arguments.build(named))

    def check_state(self, example: Arrays) -> None:
        def call(arrays: Mapping[str, Any]) -> list[Any]:
            named = {name: x.astype(self._types[name]) for name, x in arrays.items()}
            found: dict[str, Any] = {}
            assert self.result is not None
            self.result.extract(self._apply(self.weights.arrays, named), found)
            return list(found.values())

        with true_float32(self.x64):
            check_function(self._function.name, self._state, call, example)

    def jitted_in(self, floats: Any) -> Any:
        """With its float32 inputs turned into that type."""
        types = {name: floats if own == np.float32 else own for name, own in self._types.items()}

        def flat(arrays: Sequence[Any], *inputs: Any) -> tuple[Any, ...]:
            named = {name: x.astype(types[name]) for name, x in zip(types, inputs, strict=True)}
            try:
                result = self._apply(arrays, named)
            finally:
                self._state.restore()  # A cache would be left with a tracer in it.
            name = self._function.name
            self.result = self.result or result_tree(name, result, self._namer, _narrow_type)
            found: dict[str, Any] = {}
            self.result.extract(result, found)
            return tuple(array.astype(wide(array.dtype)) for array in found.values())

        return jax.jit(flat, keep_unused=True)

    @property
    def output_names(self) -> list[str]:
        return [leaf.name for leaf in trees.leaves(self.result)] if self.result else []

    def specs(self, shapes: Mapping[str, Sequence[Any]]) -> list[jax.ShapeDtypeStruct]:
        spec: Any = jax.ShapeDtypeStruct
        return [spec(shapes[n], dtype) for n, dtype in self.input_types.items()]

    def trace(self, shapes: Mapping[str, Sequence[Any]]) -> None:
        """Raises whatever the model's code does at these shapes."""
        with true_float32(self.x64):
            self.jitted.eval_shape(self.weights.arrays, *self.specs(shapes))

    def attempt(self, arrays: Arrays) -> Arrays | None:
        try:
            with true_float32(self.x64):
                outputs = self.jitted(self.weights.arrays, *[arrays[n] for n in self.input_types])
                return dict(zip(self.output_names, map(np.asarray, outputs), strict=True))
        except Exception:
            return None
