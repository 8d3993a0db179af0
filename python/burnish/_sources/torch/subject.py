"""A module with the example that it is traced on."""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import torch

from burnish._base.arrays import Arrays, to_arrays
from burnish._base.framework import Shapes
from burnish._inspection.state import State
from burnish._inspection.stateless import are_same
from burnish._samples.axes import Dims, affordable, resized
from burnish._sources.torch.flat import Flat, to_tensors, true_float32
from burnish._sources.torch.quiet import quietly

_TOLERANCE = 1e-3


@dataclass(frozen=True)
class Subject:
    flat: Flat
    dims: Dims
    example: Arrays
    state: State
    """The module as it was handed over."""

    @property
    def sizes(self) -> dict[str, int]:
        """Of the example's dynamic axes."""
        return {
            dim: size
            for name, array in self.example.items()
            for dim, size in zip(self.dims[name], array.shape, strict=True)
            if isinstance(dim, str)
        }

    def dynamic_axes(self) -> dict[str, dict[int, str]]:
        return {
            name: {axis: dim for axis, dim in enumerate(dims) if isinstance(dim, str)}
            for name, dims in self.dims.items()
        }

    def shapes(self, sizes: Mapping[str, int]) -> Shapes:
        return {
            name: tuple(sizes[dim] if isinstance(dim, str) else dim for dim in self.dims[name])
            for name in self.example
        }

    def tensors(self, sizes: Mapping[str, int] | None = None) -> tuple[torch.Tensor, ...]:
        arrays = resized(self.example, self.shapes(sizes)) if sizes else self.example
        return tuple(to_tensors(arrays).values())

    @contextlib.contextmanager
    def tracing(self) -> Iterator[None]:
        """With the module's caches empty, a graph computes them, and not just for one size."""
        self.state.restore()
        try:
            with quietly(), true_float32():
                yield
        finally:
            self.state.restore()

    def mismatch(
        self, graph: Callable[..., Sequence[torch.Tensor]], checks: Sequence[Mapping[str, int]]
    ) -> str:
        """Says at which of these sizes the graph does not give the module's answer."""
        for sizes in (sizes for sizes in checks if affordable([self.shapes(sizes)])):
            expected = self.flat.attempt(resized(self.example, self.shapes(sizes)))
            if expected is None:
                continue
            with contextlib.suppress(Exception), quietly(), true_float32():
                outputs = dict(zip(expected, graph(*self.tensors(sizes)), strict=True))
                if are_same(to_arrays(outputs), expected, _TOLERANCE):
                    continue
            axis = next((a for a, size in self.sizes.items() if sizes[a] != size), None)
            where = f" when '{axis}' is {sizes[axis]}" if axis else ""
            return f"the module's Python code takes another path{where}"
        return ""
