"""A function's HLO module proto, from shapes alone."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import numpy as np

from burnish._base.calls import Call, Parameters
from burnish._errors import InputError
from burnish._sources.failures import reason_of
from burnish._sources.jax.functions import function_of

# The argument that holds the samples.
INPUTS = "inputs"


def _split(tree: Any) -> tuple[dict[str, Any], Callable[[Mapping[str, Any]], Any]]:
    """The shapes of a tree's arrays by their paths, and what builds the tree around others."""
    leaves, structure = jax.tree_util.tree_flatten_with_path(tree)
    shapes: dict[str, Any] = {}
    names = []
    for path, leaf in leaves:
        name = jax.tree_util.keystr(path, simple=True, separator=".")
        while name in shapes:
            name += "_"
        is_array = isinstance(leaf, np.ndarray | jax.Array | jax.ShapeDtypeStruct)
        names.append(name if is_array else None)
        if is_array:
            shapes[name] = leaf

    def build(arrays: Mapping[str, Any]) -> Any:
        pairs = zip(names, leaves, strict=True)
        filled = [leaf if name is None else arrays[name] for name, (_, leaf) in pairs]
        return jax.tree_util.tree_unflatten(structure, filled)

    return shapes, build


def _lower(name: str, apply: Callable[[Any, Any], Any], variables: Any, samples: Any) -> bytes:
    weights, build_weights = _split(variables)
    arrays, build_samples = _split(samples)
    if not arrays:
        raise InputError(
            f"the example for {name} holds no array.\nGive arrays, or jax.ShapeDtypeStructs."
        )

    def model(params: Mapping[str, Any], inputs: Mapping[str, Any]) -> Any:
        return apply(build_weights(params), build_samples(inputs))

    try:
        lowered: Any = jax.jit(model, keep_unused=True).lower(weights, arrays)
    except Exception as error:  # A model's own code may raise anything.
        shapes = ", ".join(f"{a.dtype}{list(a.shape)}" for a in arrays.values())
        raise InputError(
            f"{name} fails under jax.jit on {shapes}: {reason_of(error)}.\n"
            "Give inputs as it takes them, with their batch axis, and its weights."
        ) from error
    return bytes(lowered.compiler_ir("hlo").as_serialized_hlo_module_proto())


def lower_call(model: Any, params: Any, example: Any) -> tuple[str, bytes]:
    """The model's name and proto. A tuple holds arguments, as may a dict with their names."""
    function = function_of(model, params)
    if isinstance(example, Call):
        call = example
    elif isinstance(example, tuple):
        call = Call(*example)
    elif isinstance(example, Mapping) and set(example) <= set(Parameters.of(function.like).named):
        call = Call(**example)
    else:
        call = Call(example)

    def apply(weights: Any, samples: Mapping[Any, Any]) -> Any:
        args = [samples[str(place)] for place in range(len(call.args))]
        return function.apply(weights, Call(*args, **{key: samples[key] for key in call.kwargs}))

    samples = {str(place): value for place, value in enumerate(call.args)} | dict(call.kwargs)
    return function.name, _lower(function.name, apply, function.params, samples)


def _spec(entry: Any) -> Any:
    spec: Any = jax.ShapeDtypeStruct
    if hasattr(entry, "shape"):
        return entry
    if not isinstance(entry, Sequence):
        raise InputError(
            f"input_shapes holds {entry!r}, which is no shape.\n"
            "Give one for each input, as in [(1, 224, 224, 3)]."
        )
    is_typed = len(entry) == 2 and isinstance(entry[0], Sequence)
    return spec(*entry) if is_typed else spec(entry, np.float32)


def lower_module(
    module: Any, state: Any, input_shapes: Sequence[Any], kwargs: Mapping[str, Any]
) -> bytes:
    def apply(variables: Any, inputs: Sequence[Any]) -> Any:
        return module.apply(variables, *inputs, **kwargs)

    return _lower(type(module).__name__, apply, state, [_spec(entry) for entry in input_shapes])
