"""Navigator's runner."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

import burnish
from burnish._base.arrays import Arrays, as_arrays
from burnish._errors import Unsupported
from burnish.navigator._names import RUNNERS
from burnish.navigator.configuration import TensorType


@dataclass(frozen=True)
class TensorSpec:
    name: str
    shape: tuple[int, ...] | None
    """A dynamic size is -1."""
    dtype: np.dtype[Any]


@dataclass(frozen=True)
class Choice:
    """A verified version in a package."""

    package: burnish.Package
    row: dict[str, Any]
    """Among the report's candidates."""
    run: Callable[[Arrays], Arrays]

    @property
    def model_key(self) -> str:
        return RUNNERS[self.row["runtime"]][0].value

    @property
    def runner_name(self) -> str:
        return RUNNERS[self.row["runtime"]][1]


def choices_of(package: burnish.Package) -> list[Choice]:
    """The winner, and behind a framework's runner the best ONNX version."""
    report = package.report
    choices = []
    if package._live is not None:
        choices.append(Choice(package, report["candidates"][report["winner"]], package.run))
    variants = package._core.variants()
    usable = [index for index, variant in enumerate(variants) if variant[4]]
    rows = [report["candidates"][report["shipped"][index]] for index in usable]

    def run_stored(arrays: Arrays) -> Arrays:
        shapes = {name: list(array.shape) for name, array in arrays.items()}
        for index, row in zip(usable[:-1], rows, strict=False):
            if row["settings"]["fixed_shapes"] in (None, {}, shapes):
                return package._core.run_variant(index, arrays)
        return package._core.run_variant(usable[-1], arrays)

    if rows:
        choices.append(Choice(package, rows[0], run_stored if choices else package.run))
    return choices


def _specs(infos: tuple[burnish.TensorInfo, ...]) -> dict[str, TensorSpec]:
    specs = {}
    for info in infos:
        sizes = tuple(size if isinstance(size, int) else -1 for size in info.shape or ())
        # NumPy has no bfloat16, and such an input takes float32.
        dtype = np.dtype("float32" if info.dtype == "bfloat16" else info.dtype)
        specs[info.name] = TensorSpec(info.name, None if info.shape is None else sizes, dtype)
    return specs


class Runner:
    """Runs one verified version. It is always active, and safe to call from several threads."""

    def __init__(self, choice: Choice, return_type: TensorType) -> None:
        if return_type is TensorType.TENSORFLOW:
            raise Unsupported(
                f"a runner cannot return {return_type.name} tensors yet.\n"
                "Use TensorType.NUMPY, and convert its arrays."
            )
        self._choice = choice
        self.return_type = return_type
        self.input_metadata = _specs(choice.package.inputs)
        self.output_metadata = _specs(choice.package.outputs)

    def name(self) -> str:
        return self._choice.runner_name

    def infer(self, feed_dict: Mapping[str, Any], check_inputs: bool = True) -> dict[str, Any]:
        """Inputs are checked whatever `check_inputs` says."""
        outputs = self._choice.run(as_arrays(feed_dict))
        if self.return_type is TensorType.NUMPY:
            return {name: outputs[name] for name in self.output_metadata}
        if self.return_type is TensorType.JAX:
            import jax

            return {name: jax.device_put(outputs[name]) for name in self.output_metadata}
        import torch

        return {name: torch.from_numpy(outputs[name]) for name in self.output_metadata}

    def activate(self) -> None:
        pass

    def deactivate(self) -> None:
        pass

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_details: object) -> None:
        pass
