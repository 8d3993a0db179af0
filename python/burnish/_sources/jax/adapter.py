"""JAX functions and Flax modules."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax

from burnish._base.arrays import Array, Arrays, described
from burnish._base.calls import Arguments, Namer, Parameters
from burnish._base.framework import Exporter
from burnish._errors import InputError, RuntimeFailure, Unsupported
from burnish._sources.adapter import Adapter, Example, Options, Prepared
from burnish._sources.failures import reason_of
from burnish._sources.jax.arrays import own_type, to_array, true_float32
from burnish._sources.jax.export import module_of
from burnish._sources.jax.flat import Flat
from burnish._sources.jax.functions import Function, function_of
from burnish._sources.jax.gpu import gpu_runners
from burnish._sources.jax.runner import Jitted, xla_threads
from burnish._sources.jax.weights import Weights
from burnish._sources.jax.xla import WIDENED, Program, has_narrow_floats
from burnish._sources.source import FrameworkSource


class JaxAdapter(Adapter[Flat]):
    # A scan runs over the first axis, and may return only its last state.
    needs_rows = True
    channels_first = False

    def __init__(self, function: Function, options: Options) -> None:
        super().__init__(function.name, Parameters.of(function.like), options)
        self._function = function
        self._weights = Weights(function.params)

    def array(self, value: Any, name: str) -> Array:
        return to_array(value, name)

    def flatten(self, arguments: Arguments, tensors: dict[str, Any]) -> Flat:
        """Traces the call, to learn the structure of its result."""
        arrays = {name: to_array(value, name) for name, value in tensors.items()}
        types = {name: own_type(value, name) for name, value in tensors.items()}
        outputs = Namer(self.options.output_names, list(arrays))
        flat = Flat(self._function, self._weights, arguments, types, outputs)
        try:
            flat.trace({name: array.shape for name, array in arrays.items()})
        except (InputError, Unsupported):
            raise
        except Exception as error:  # A model's own code may raise anything.
            raise InputError(
                f"{self.name} fails under jax.jit on the first sample ({described(arrays)}): "
                f"{reason_of(error)}.\n"
                "Give batches as it takes them, with their batch axis, and any weights as params=."
            ) from error
        flat.check_state(arrays)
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
            self.notes.append("The reference keeps its 16-bit floats: XLA refuses them widened.")
            return runner_of(flat.jitted)
        self.notes.append(WIDENED)
        return runner

    def prepare(self, flat: Flat, example: Example) -> Prepared:
        assert flat.result is not None
        module = module_of(flat, example.dims, example.arrays, example.seen)
        runner = self._runner(flat, example.arrays)
        scope = partial(true_float32, flat.x64)
        with scope():
            tensors = jax.device_put(example.arrays)
        return Prepared(
            module.dims,
            flat.result,
            runner.run(example.arrays, None),
            tensors,
            xla_threads(),
            [runner, *gpu_runners(flat)],
            [Exporter("exported", module.write)],
            scope=scope,
        )


def open_function(model: Any, options: Options) -> FrameworkSource:
    return FrameworkSource(JaxAdapter(function_of(model, options.params), options))
