"""JAX functions for TensorFlow Serving, and for reuse in TensorFlow."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from burnish._base.files import staged
from burnish._base.imports import require
from burnish._errors import InputError
from burnish._samples.data import StrPath
from burnish._saved_model.plan import Plan, Signature
from burnish._sources.tensorflow import layout
from burnish._sources.tensorflow.process import Process

__all__ = ["save_saved_model"]


def save_saved_model(
    function: Callable[..., Any],
    params: Any,
    example: Any,
    path: StrPath,
    name: str,
    *,
    version: int = 1,
    batch_sizes: Sequence[int] | None = None,
    gradients: bool = False,
    xla: bool = True,
    atol: float | None = None,
    rtol: float | None = None,
) -> Path:
    """Write the SavedModel `path/name/version`, and return that folder.

    It is moved into place only after a fresh process has loaded it and given JAX's answers.
    TensorFlow is not imported in this process.

    Args:
        function: Called as `function(params, *example)`. For a Flax module, its `apply`.
        params: A pytree of arrays, which become the variables.
        example: A batch: an array or a pytree of them, or a tuple of such arguments.
        path: The folder that holds models.
        name: The model's folder in it.
        version: The version's folder in that. One that exists is never replaced.
        batch_sizes: A signature for each: the first is "serving_default", and the others are
            "batch_N". By default there is one signature, which takes any size.
        gradients: Whether the variables can be trained in TensorFlow.
        xla: Whether TensorFlow compiles the whole call, as `tf.function(jit_compile=True)`.
        atol: The check's absolute tolerance, in place of the one for JAX's backend.
        rtol: Its relative tolerance, likewise.
    """
    require(["jax", "tensorflow"], "save_saved_model", "jax,tensorflow")
    import jax

    from burnish._saved_model.check import TOLERANCES, check
    from burnish._saved_model.function import FlatFunction

    target = layout.free_version(Path(path), name, version)
    batches = _signatures(batch_sizes)
    usual_atol, usual_rtol = TOLERANCES.get(jax.default_backend(), TOLERANCES["cpu"])
    atol, rtol = usual_atol if atol is None else atol, usual_rtol if rtol is None else rtol
    if not (atol >= 0 and rtol >= 0):
        raise InputError(f"the tolerances are {atol} (atol) and {rtol} (rtol).\nGive 0 or more.")

    flat = FlatFunction(function, params, example)
    signatures = [Signature(n, size, flat.export(size, gradients)) for n, size in batches.items()]
    x64 = jax.dtypes.canonicalize_dtype(float).itemsize == 8
    plan = Plan(flat.variables, flat.example, flat.output_names, signatures, gradients, xla, x64)
    # A server that watches the folder never sees half a version.
    with (
        staged(target, "Give another path or version.") as draft,
        Process(gpu=jax.default_backend() == "gpu") as reader,
    ):
        with Process() as writer:
            writer.call("burnish._saved_model.write:write", plan, draft)
        check(reader, draft, flat, plan, atol, rtol)
    return target


def _signatures(batch_sizes: Sequence[int] | None) -> dict[str, int | None]:
    if batch_sizes is None:
        return {layout.DEFAULT_SIGNATURE: None}
    sizes = list(batch_sizes) if isinstance(batch_sizes, Sequence) else []
    if not sizes or any(type(n) is not int or n < 1 or sizes.count(n) > 1 for n in sizes):
        raise InputError(
            f"batch_sizes is {batch_sizes!r}.\n"
            "Give a list of distinct sizes of 1 or more, or leave it out for any size."
        )
    return {f"batch_{n}" if place else layout.DEFAULT_SIGNATURE: n for place, n in enumerate(sizes)}
