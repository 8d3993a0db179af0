"""Writes a plan with jax2tf. It imports TensorFlow."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest import mock

import jax
import tensorflow as tf
from jax._src.export import _export
from jax.experimental import jax2tf
from tensorflow.compiler.mlir.stablehlo import stablehlo

from burnish._saved_model.plan import Plan, Signature, is_float


@contextmanager
def _readable_stablehlo() -> Iterator[None]:
    """With a later version than TensorFlow's own, a model saves and loads, but fails when called.

    JAX has no public way to choose the version.
    """
    hlo: Any = vars(_export)["hlo"]
    choose = hlo.get_version_from_compatibility_requirement

    def capped(requirement: object) -> str:
        versions: list[str] = [choose(requirement), stablehlo.get_current_version()]
        return min(versions, key=lambda version: tuple(map(int, version.split("."))))

    with mock.patch.object(hlo, "get_version_from_compatibility_requirement", capped):
        yield


def _converted(plan: Plan, signature: Signature) -> Callable[..., Any]:
    exported = jax.export.deserialize(bytearray(signature.exported))
    converted: Callable[..., Any] = jax2tf.convert(
        exported.call,
        polymorphic_shapes=None if signature.batch else [None, "batch, ..."],
        with_gradient=plan.gradients,
        native_serialization_platforms=exported.platforms,
    )
    return converted


def write(plan: Plan, folder: Path) -> None:
    jax.config.update("jax_enable_x64", plan.x64)  # type: ignore[no-untyped-call]
    variables = [
        tf.Variable(array, name=name, trainable=plan.gradients and is_float(array))
        for name, array in plan.variables.items()
    ]
    by_batch = {signature.batch: _converted(plan, signature) for signature in plan.signatures}

    @tf.function(autograph=False, jit_compile=plan.xla)  # type: ignore[untyped-decorator]
    def call(*inputs: Any) -> Any:
        outputs = by_batch[inputs[0].shape[0]](variables, list(inputs))
        named = dict(zip(plan.output_names, outputs, strict=True))
        return named["outputs"] if list(named) == ["outputs"] else named

    def serve(*inputs: Any) -> Any:
        result = call(*inputs)
        return result if isinstance(result, dict) else {"outputs": result}

    # These are the attributes of TensorFlow Hub's reusable SavedModels.
    root = tf.train.Checkpoint()
    root.__call__ = call
    root.variables = list(variables)
    root.trainable_variables = [variable for variable in variables if variable.trainable]
    root.regularization_losses = []
    with _readable_stablehlo():
        signatures = {}
        for signature in plan.signatures:
            specs = [
                tf.TensorSpec((signature.batch, *array.shape[1:]), array.dtype, name)
                for name, array in plan.example.items()
            ]
            function = tf.function(serve, autograph=False)
            signatures[signature.name] = function.get_concrete_function(*specs)
        options = tf.saved_model.SaveOptions(experimental_custom_gradients=plan.gradients)
        tf.saved_model.save(root, str(folder), signatures, options)
