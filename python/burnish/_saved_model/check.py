"""A SavedModel's answers against JAX's."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from burnish._base.arrays import Array
from burnish._errors import RuntimeFailure, first_line
from burnish._saved_model.function import FlatFunction
from burnish._saved_model.plan import Plan, Trial, is_float
from burnish._sources.tensorflow.process import Process

# By JAX's backend: atol and rtol.
TOLERANCES = {"cpu": (1e-5, 1e-5), "gpu": (1e-6, 1e-4), "tpu": (1e-6, 1e-6)}
# Relative L2. Gradients are long sums, and jump where a ReLU's input is near zero.
_GRADIENT_TOLERANCE = 1e-2
_OTHER_BATCH_SIZES = (1, 3)


def _trials(function: FlatFunction, plan: Plan) -> Iterator[Trial]:
    random = np.random.default_rng(0)
    has_gradients = plan.gradients and any(map(is_float, plan.variables.values()))
    for signature in plan.signatures:
        sizes = [signature.batch] if signature.batch else [function.rows, *_OTHER_BATCH_SIZES]
        for rows in dict.fromkeys(sizes):
            inputs = function.batch_of(rows)
            outputs = function.outputs(inputs) if has_gradients and rows == sizes[0] else {}
            cotangents = {
                name: random.standard_normal(array.shape).astype(array.dtype)
                for name, array in outputs.items()
                if is_float(array)
            }
            yield Trial(signature.name, inputs, cotangents)


def _difference(found: Array, wanted: Array, atol: float, rtol: float) -> str:
    """Empty if they agree."""
    if (found.dtype, found.shape) != (wanted.dtype, wanted.shape):
        return f"is {found.dtype}{list(found.shape)}, not {wanted.dtype}{list(wanted.shape)}"
    if is_float(wanted):
        found, wanted = found.astype(np.float64), wanted.astype(np.float64)
    wrong = found != wanted
    if wanted.dtype.kind in "fc":
        wrong = ~np.isclose(found, wanted, rtol, atol, equal_nan=True)
    if not wrong.any():
        return ""
    return (
        f"has {found[wrong][0]:.8g} where JAX has {wanted[wrong][0]:.8g}, "
        f"and {wrong.sum()} of {wrong.size} values are beyond atol {atol:g} and rtol {rtol:g}"
    )


def _relative_error(found: Sequence[Array], wanted: Sequence[Array]) -> float:
    ours, theirs = (
        np.nan_to_num(
            np.concatenate([a.astype(np.float64).ravel() for a in arrays]), False, 0, 0, 0
        )
        for arrays in (found, wanted)
    )
    return float(np.linalg.norm(ours - theirs)) / (float(np.linalg.norm(theirs)) or 1.0)


def check(
    process: Process, folder: Path, function: FlatFunction, plan: Plan, atol: float, rtol: float
) -> None:
    """`process` must be one that has not seen the model."""
    trials = list(_trials(function, plan))
    try:
        answers = process.call("burnish._saved_model.replay:replay", folder, trials)
    except RuntimeFailure as error:
        raise RuntimeFailure(
            f"the SavedModel does not run, so it is not kept: {first_line(error)}.\n"
            "Use a TensorFlow that is as recent as JAX."
        ) from None

    for trial, found in zip(trials, answers, strict=True):
        wanted = function.answer(trial)
        rows = len(next(iter(trial.inputs.values())))
        subject = f"the SavedModel is not kept: in '{trial.signature}' at batch size {rows},"
        for name, array in wanted.outputs.items():
            if difference := _difference(found.outputs[name], array, atol, rtol):
                raise RuntimeFailure(
                    f"{subject} '{name}' {difference}.\n"
                    "If that is close enough for this model, give a larger atol or rtol."
                )
        error_share = _relative_error(found.gradients, wanted.gradients) if trial.cotangents else 0
        if error_share > max(_GRADIENT_TOLERANCE, rtol):
            raise RuntimeFailure(
                f"{subject} the gradients differ from JAX's by {error_share:.1%}.\n"
                "Leave out gradients=True."
            )
