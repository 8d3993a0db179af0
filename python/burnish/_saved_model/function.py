"""A JAX function with its parameters, over flat lists of named arrays."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import numpy as np

from burnish._base.arrays import Array, Arrays
from burnish._errors import InputError, Unsupported, first_line
from burnish._inspection.state import State
from burnish._saved_model.plan import Answer, Trial, is_float
from burnish._sources.jax.state import check_function


def _named(tree: Any, root: str, separator: str) -> dict[str, Any]:
    """The leaves in JAX's order, named after their places."""
    named: dict[str, Any] = {}
    for path, leaf in jax.tree_util.tree_leaves_with_path(tree):
        keys = [jax.tree_util.keystr((key,), simple=True) for key in path]
        keys = [re.sub(r"[^A-Za-z0-9]", "_", key) for key in keys]
        name = separator.join(keys if keys and keys[0][:1].isalpha() else [root, *keys])
        # TensorFlow tells a signature's arguments apart only in lower case.
        while name.lower() in map(str.lower, named):
            name += "_"
        named[name] = leaf
    return named


def _array(value: Any, name: str) -> Array:
    """In the type that JAX would give it."""
    try:
        return np.asarray(jax.numpy.asarray(value))
    except (TypeError, ValueError) as error:
        raise InputError(
            f"'{name}' is a {type(value).__name__} that is no array of numbers.\n"
            "Give arrays, and close the function over anything else."
        ) from error


class FlatFunction:
    def __init__(self, function: Callable[..., Any], params: Any, example: Any) -> None:
        arguments = example if type(example) is tuple else (example,)
        self._function = function
        self._structures = jax.tree.structure(params), jax.tree.structure(arguments)
        inputs = _named(arguments[0] if len(arguments) == 1 else arguments, "inputs", "_")
        self.variables = {n: _array(v, n) for n, v in _named(params, "params", "/").items()}
        self.example = {name: _array(value, name) for name, value in inputs.items()}

        found = {name: list(array.shape) for name, array in self.example.items()}
        rows = {shape[0] if shape else 0 for shape in found.values()}
        if len(rows) != 1 or 0 in rows:
            raise InputError(
                f"the example's arrays have the shapes {found}.\n"
                "Give a batch: every first axis counts the same samples, at least one."
            )
        self.rows = rows.pop()
        self._state = State(function)
        try:
            name = getattr(function, "__name__", "the function")
            check_function(name, self._state, self._call, self.example)
            result = jax.eval_shape(self._result, self._values, list(self.example.values()))
        except Unsupported:
            raise
        except Exception as error:  # The function may raise anything.
            raise InputError(
                f"the function fails on the example {found}: {first_line(error)}.\n"
                "It is called as function(params, *example), under jax.jit."
            ) from error
        self.output_names = list(_named(result, "outputs", "_"))
        if not self.output_names:
            raise InputError("the function returns no array.\nReturn the model's outputs.")
        self._jitted = jax.jit(lambda *lists: jax.tree.leaves(self._result(*lists)))

    @property
    def _values(self) -> list[Array]:
        return list(self.variables.values())

    def _call(self, arrays: Mapping[str, Any]) -> Any:
        return self._apply(jax.device_put(self._values), [arrays[name] for name in self.example])

    def _result(self, variables: Sequence[Any], inputs: Sequence[Any]) -> Any:
        try:
            return self._apply(variables, inputs)
        finally:
            self._state.restore()  # A cache would be left with a tracer in it.

    def _apply(self, variables: Sequence[Any], inputs: Sequence[Any]) -> Any:
        params, arguments = map(jax.tree.unflatten, self._structures, (variables, inputs))
        return self._function(params, *arguments)

    def export(self, batch: int | None, gradients: bool) -> bytes:
        """For the processor, and for the platform that JAX runs on here."""
        rows = batch or jax.export.symbolic_shape("batch")[0]
        spec: Any = jax.ShapeDtypeStruct
        inputs = [spec((rows, *array.shape[1:]), array.dtype) for array in self.example.values()]
        platforms = sorted({"cpu", jax.export.default_export_platform()})
        step, advice = f"for batch size {batch}", "Give batch sizes that it takes."
        if batch is None:
            step, advice = "for any batch size", f"Give batch_sizes, such as [{self.rows}]."
        try:
            exported = jax.export.export(self._jitted, platforms=platforms)(self._values, inputs)
            if gradients:
                step, advice = "with gradients", "Leave out gradients=True."
            return bytes(exported.serialize(vjp_order=int(gradients)))
        except Exception as error:
            raise Unsupported(
                f"JAX cannot export the function {step}: {first_line(error)}.\n{advice}"
            ) from error

    def batch_of(self, rows: int) -> Arrays:
        return {n: np.take(a, range(rows), axis=0, mode="wrap") for n, a in self.example.items()}

    def outputs(self, inputs: Arrays) -> Arrays:
        outputs = self._jitted(self._values, list(inputs.values()))
        return dict(zip(self.output_names, map(np.asarray, outputs), strict=True))

    def answer(self, trial: Trial) -> Answer:
        def weighted_sum(variables: list[Any]) -> Any:
            outputs = self._jitted(variables, list(trial.inputs.values()))
            named = dict(zip(self.output_names, outputs, strict=True))
            return sum((named[name] * weights).sum() for name, weights in trial.cotangents.items())

        gradients = []
        if trial.cotangents:
            found = jax.jit(jax.grad(weighted_sum, allow_int=True))(self._values)
            gradients = [
                np.asarray(g) for g, v in zip(found, self._values, strict=True) if is_float(v)
            ]
        return Answer(self.outputs(trial.inputs), gradients)
