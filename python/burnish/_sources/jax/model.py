"""A JAX function as the engine's source."""

import itertools
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import jax
import numpy as np

from burnish import _core
from burnish._base import trees
from burnish._base.arrays import Arrays, array_names
from burnish._base.calls import Arguments, Call, Namer, Parameters
from burnish._base.framework import Bound, Exporter, call_seconds
from burnish._base.tensor_info import ValueInfo, type_name
from burnish._errors import InputError, RuntimeFailure, Unsupported
from burnish._package.call import PytreeCall
from burnish._samples import axes
from burnish._samples.data import Spooled
from burnish._samples.items import Reader, readers_for
from burnish._samples.labels import doubt_labels
from burnish._samples.spool import first_of, spool_calls
from burnish._sources.images import holds_images, image_shape
from burnish._sources.jax.arrays import own_type, to_array, true_float32
from burnish._sources.jax.export import module_of
from burnish._sources.jax.flat import Flat, reason_of
from burnish._sources.jax.functions import Function, function_of
from burnish._sources.jax.gpu import gpu_runners
from burnish._sources.jax.runner import Jitted, xla_threads
from burnish._sources.jax.weights import Weights
from burnish._sources.jax.xla import WIDENED, Program, has_narrow_floats

Names = Sequence[str] | Callable[[int], str] | None


@dataclass(frozen=True)
class ExportOptions:
    input_names: Names = None
    output_names: Names = None
    batched: bool | None = None
    """Whether the first axis counts samples. None finds out."""
    dynamic_axes: Mapping[str, Iterable[int]] | None = None


class JaxModel:
    def __init__(self, function: Function, options: ExportOptions) -> None:
        self.name = function.name
        self._function = function
        self._options = options
        self._weights = Weights(function.params)
        self._parameters = Parameters.of(function.like)
        self._flat: Flat | None = None
        self._batched = False
        self._notes: list[str] = []

        named = self._parameters.named
        required = self._parameters.required or named[:1] or ["input"]
        self.inputs: list[ValueInfo] = [(name, "f32", None) for name in required]
        self.optional_inputs = list(named)

    def _flatten(self, call: Call) -> tuple[Flat, Arrays]:
        """Traces the call, to learn the structure of its result."""
        inputs = Namer(self._options.input_names)
        arguments = Arguments.of(self._parameters, call, inputs)
        inputs.check_count("input")
        if not inputs.tensors:
            raise InputError("the samples hold no array.\nGive NumPy or JAX arrays.")
        arrays = {name: to_array(value, name) for name, value in inputs.tensors.items()}
        types = {name: own_type(value, name) for name, value in inputs.tensors.items()}
        outputs = Namer(self._options.output_names, list(arrays))
        flat = Flat(self._function, self._weights, arguments, types, outputs)
        try:
            flat.trace({name: array.shape for name, array in arrays.items()})
        except (InputError, Unsupported):
            raise
        except Exception as error:  # A model's own code may raise anything.
            found = ", ".join(f"'{n}' {types[n]}{list(a.shape)}" for n, a in arrays.items())
            raise InputError(
                f"{self.name} fails under jax.jit on the first sample ({found}): "
                f"{reason_of(error)}.\n"
                "Give batches as it takes them, with their batch axis, and any weights as params=."
            ) from error
        outputs.check_count("output")
        if not outputs.tensors:
            raise Unsupported(f"{self.name} returns no array.\nWrap it in a function that does.")
        flat.check_state(arrays)
        return flat, arrays

    def _choose_reader(self, first: Any) -> tuple[Reader, Flat, Arrays]:
        errors = []
        for reader in readers_for(self._parameters, first):
            try:
                return reader, *self._flatten(reader(first).call)
            except (InputError, Unsupported) as error:
                errors.append(error)
        raise errors[0]

    def _settle(self, flat: Flat, arrays: Arrays) -> None:
        self._flat = flat
        self._batched = self._options.batched is not False and flat.takes_batches(arrays)
        self.optional_inputs = []
        self.inputs = []
        for name, array in arrays.items():
            first = [axes.BATCH] if self._batched and array.ndim else []
            shape = (*first, *[None] * (array.ndim - len(first)))
            self.inputs.append((name, type_name(array.dtype), shape))

    def take_path(self, path: Path) -> None:
        """Learn how images should be read, if that is what the path holds."""

        def takes(shape: tuple[int, ...]) -> bool:
            try:
                return bool(self._flatten(Call(np.zeros(shape, np.float32))))
            except (InputError, Unsupported):
                return False

        if len(self.inputs) == 1 and self._flat is None and holds_images(path):
            self.inputs = [(self.inputs[0][0], "f32", image_shape(takes))]

    def take_example(self, example: Any) -> None:
        """Learn how the model is called."""
        self._settle(*self._choose_reader(example)[1:])

    def read(self, data: Any) -> Spooled:
        """Spool the caller's batches."""
        first, items = first_of(data)
        reader, flat, arrays = self._choose_reader(first)
        if self._flat is None:
            self._settle(flat, arrays)
        if not self._batched and self._options.batched is not False:
            self._notes.append(
                "The first axis does not count independent samples, so each item of the data is "
                "one sample, and only axes that vary in the data are dynamic."
            )
        item = reader(first)
        if item.dropped:
            self._notes.append(f"Not used, as the model takes no such: {', '.join(item.dropped)}.")
        spooled = spool_calls(map(reader, items), flat.arguments, to_array, not self._batched)
        if item.target is not None and (doubt := doubt_labels(flat.attempt, spooled)):
            self._notes.append(doubt)
            return replace(spooled, labels=None)
        return spooled

    def _keys(self, samples: _core.Samples) -> dict[str, str]:
        """For each input, its array among the samples."""
        found = list(samples.shapes(0))
        names = [name for name, _, _ in self.inputs]
        if given := [name for name in self.optional_inputs if name in found and name != "labels"]:
            names = list(dict.fromkeys([*given, *self._parameters.required]))
        return array_names(found, names, "argument")

    def _learn_from(self, sample: Arrays) -> Flat:
        """Samples from a file, or random ones, have lost their batch axis."""
        arrays = {name: array[np.newaxis] for name, array in sample.items()}
        leading = self._parameters.names_for(1) if self._parameters.named else list(arrays)
        by_position = [arrays.pop(n) for n in itertools.takewhile(sample.__contains__, leading)]
        flat, arrays = self._flatten(Call(*by_position, **arrays))
        self._batched = flat.takes_batches(arrays)
        if not self._batched:
            self._notes.append("The model's samples depend on their batch, so it stays at 1.")
        return flat

    def _runner(self, flat: Flat, example: Arrays) -> Jitted:
        def text_for(*arguments: Any) -> str:
            return str(flat.jitted.lower(*arguments).as_text())

        def runner_of(function: Callable[..., Sequence[Any]]) -> Jitted:
            weights = flat.weights.arrays
            return Jitted(function, weights, flat.input_types, flat.output_names, flat.x64)

        with true_float32(flat.x64):
            if not has_narrow_floats(text_for(flat.weights.arrays, *example.values())):
                return runner_of(flat.jitted)
        try:
            (runner := runner_of(Program(text_for))).run(example, None)
        except RuntimeFailure:
            self._notes.append("The reference keeps its 16-bit floats: XLA refuses them widened.")
            return runner_of(flat.jitted)
        self._notes.append(WIDENED)
        return runner

    def bind(self, samples: _core.Samples) -> Bound:
        keys = self._keys(samples)
        seen = axes.distinct_shapes(samples, keys)
        stored = samples.get(axes.typical(seen))
        sample = {name: stored[key] for name, key in keys.items()}
        flat = self._flat or self._learn_from(sample)
        # These have no batch axis: a sample is the whole array.
        plain = [n for n, _, s in self.inputs if s is not None and len(s) == sample[n].ndim]
        example: Arrays = {}
        dims: axes.Dims = {}
        varying = axes.varying_dims(seen.values())
        for name in flat.input_types:
            array = to_array(sample[name], name)
            example[name] = array if name in plain else array[np.newaxis]
            dims[name] = [] if name in plain else [axes.BATCH if self._batched else 1]
            dims[name] += [
                size if isinstance(size, int) else f"{name}_{len(dims[name]) + axis}"
                for axis, size in enumerate(varying[name])
            ]
        dims = axes.with_wanted(dims, self._options.dynamic_axes or {})
        module = module_of(flat, dims, example, list(seen.values()))

        runner = self._runner(flat, example)
        try:
            outputs = runner.run(example, None)
        except RuntimeFailure as failure:
            raise InputError(
                f"{self.name} fails on a sample: {failure}\n"
                "Check that the samples have the shapes and types that it was made for."
            ) from failure
        assert flat.result is not None
        call = {"kind": "pytree", **flat.arguments.to_json(), "batched": len(plain) < len(sample)}
        call["result"] = trees.to_json(flat.result)
        package = PytreeCall(call, module.inputs(), lambda _: dict(outputs))
        return Bound(
            module.inputs(),
            [(name, type_name(a.dtype), (None,) * a.ndim) for name, a in outputs.items()],
            json.dumps(call),
            xla_threads(),
            _call_seconds(package, flat, example),
            [runner, *gpu_runners(flat)],
            [Exporter("exported", module.write)],
            self._notes,
        )


def _call_seconds(package: PytreeCall, flat: Flat, example: Arrays) -> float:
    with true_float32(flat.x64):
        call = flat.arguments.build(jax.device_put(example))
        return call_seconds(lambda: package(call.args, call.kwargs))


def open_function(
    model: Any, params: Any, dynamic_axes: Mapping[str, Iterable[int]] | None
) -> JaxModel:
    return JaxModel(function_of(model, params), ExportOptions(dynamic_axes=dynamic_axes))
