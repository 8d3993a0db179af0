"""A model's StableHLO with symbolic sizes, and its import."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax
import numpy as np

from burnish import _core
from burnish._base.arrays import Array, Arrays
from burnish._base.framework import Export, Shapes
from burnish._base.tensor_info import ValueInfo
from burnish._errors import Unsupported
from burnish._inspection.decisions import Findings, Sizes, findings_of
from burnish._samples.axes import BATCH, Dims, affordable, shapes_at, unseen_shapes, value_infos
from burnish._sources.failures import reason_of
from burnish._sources.jax.arrays import true_float32
from burnish._sources.jax.equalities import decision_of, listening
from burnish._sources.jax.flat import Flat

_LONGEST_AXIS = 2**16


def write_onnx(
    folder: Path,
    text: str,
    arguments: Sequence[ValueInfo | tuple[str, Array]],
    outputs: Sequence[str],
    unseen: Iterable[Shapes],
) -> Export:
    path = folder / "model.onnx"
    _core.import_stablehlo(text, arguments, outputs, path)
    return Export(path, affordable(unseen))


def _dynamic(dims: Dims) -> list[str]:
    return list(dict.fromkeys(d for sizes in dims.values() for d in sizes if isinstance(d, str)))


def _tied(dims: Dims, seen: Sequence[Shapes]) -> Dims:
    """Dynamic axes that are equally long in every sample get one name."""
    names: dict[tuple[int, ...], str] = {}

    def tie(name: str, back: int) -> int | str:
        dim = dims[name][back]
        if isinstance(dim, int) or dim == BATCH:
            return dim
        # A sample lacks the batch axis, so axes count from the end.
        return names.setdefault(tuple(shapes[name][back] for shapes in seen), dim)

    return {name: [tie(name, back) for back in range(-len(s), 0)] for name, s in dims.items()}


def _takes(flat: Flat, shapes: Shapes) -> bool:
    try:
        flat.trace(shapes)
    except Exception:  # A model's own code may raise anything.
        return False
    return True


def _longest(flat: Flat, dims: Dims, example: Arrays, axis: str) -> int | None:
    """The largest size that the model takes, as a table of positions sets one."""

    def takes(length: int) -> bool:
        return _takes(flat, shapes_at(dims, example, {axis: length}.get))

    if takes(_LONGEST_AXIS):
        return None
    low: int = next(example[n].shape[s.index(axis)] for n, s in dims.items() if axis in s)
    high = _LONGEST_AXIS
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if takes(middle) else (low, middle)
    return low


def _attempts(
    flat: Flat, dims: Dims, example: Arrays, seen: Sequence[Shapes]
) -> Iterator[tuple[Dims, dict[str, int]]]:
    """Axes and their limits, each narrower than the last."""
    yield dims, {}
    if (tied := _tied(dims, seen)) != dims:
        yield tied, {}
    limits = {axis: _longest(flat, tied, example, axis) for axis in _dynamic(tied) if axis != BATCH}
    if any(limits.values()):
        yield tied, {axis: limit for axis, limit in limits.items() if limit}


def _export(
    flat: Flat, dims: Dims, limits: dict[str, int], example: Arrays
) -> tuple[Any, Findings]:
    # An axis is named after its input, which need not be an identifier.
    names = {
        axis: axis if axis.isascii() and axis.isidentifier() else f"size_{number}"
        for number, axis in enumerate(_dynamic(dims))
    }
    scope = jax.export.SymbolicScope([f"{names[axis]} <= {most}" for axis, most in limits.items()])
    sizes = {axis: jax.export.symbolic_shape(name, scope=scope)[0] for axis, name in names.items()}
    shapes = {n: [sizes[d] if isinstance(d, str) else d for d in each] for n, each in dims.items()}
    places: dict[str, str] = {}
    with true_float32(flat.x64), listening(places):
        exported = jax.export.export(flat.jitted, platforms=["cpu"])(
            flat.weights.arrays, *flat.specs(shapes)
        )

    def fails(sizes: Sizes) -> bool:
        return not _takes(flat, shapes_at(dims, example, sizes.get))

    own = {d: size for n, a in example.items() for d, size in zip(dims[n], a.shape, strict=True)}
    decisions = [decision_of(formula, place, names, fails) for formula, place in places.items()]
    return exported, findings_of(decisions, {axis: own[axis] for axis in names})


@dataclass(frozen=True)
class Module:
    flat: Flat
    dims: Dims
    example: Arrays
    exported: Any = None
    failure: str = ""
    checks: Sequence[Sizes] = ()

    def write(self, folder: Path) -> Export:
        if self.failure:
            raise Unsupported(f"{self.failure}.")
        flat = self.flat
        names = flat.weights.names([*flat.input_types, *flat.output_names])
        arguments: list[ValueInfo | tuple[str, Array]] = [
            (name, np.asarray(array, order="C"))
            for name, array in zip(names, flat.weights.arrays, strict=True)
        ]
        arguments += value_infos(self.example, self.dims)
        kept = [arguments[place] for place in self.exported.module_kept_var_idx]
        unseen = unseen_shapes(self.dims, self.example)
        unseen += [shapes_at(self.dims, self.example, sizes.get) for sizes in self.checks]
        return write_onnx(folder, self.exported.mlir_module(), kept, flat.output_names, unseen)


def module_of(flat: Flat, dims: Dims, example: Arrays, seen: Sequence[Shapes]) -> Module:
    reason = ""
    for axes, limits in _attempts(flat, dims, example, seen):
        try:
            exported, found = _export(flat, axes, limits, example)
            return Module(flat, axes, example, exported, found.frozen, found.checks)
        except Exception as error:  # A model's own code may raise anything.
            reason = reason_of(error)
    try:
        _export(flat, {name: list(array.shape) for name, array in example.items()}, {}, example)
    except Exception as error:
        return Module(flat, dims, example, failure=f"JAX cannot export it: {reason_of(error)}")
    symbolic = " and ".join(_dynamic(dims))
    return Module(
        flat, dims, example, failure=f"JAX cannot export it with a symbolic {symbolic}: {reason}"
    )
