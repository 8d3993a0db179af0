"""The inputs and outputs of a model, in the core's form and in the caller's."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

# A name, a type such as "f32", and the sizes if the rank is known. A dynamic one is a name or None.
ValueInfo: TypeAlias = tuple[str, str, tuple[int | str | None, ...] | None]

_NUMPY_NAMES = {
    **{f"f{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{f"i{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"u{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
    "bf16": "bfloat16",
    "c64": "complex64",
    "c128": "complex128",
}


@dataclass(frozen=True)
class TensorInfo:
    """An input or output of a model."""

    name: str
    dtype: str
    """As NumPy names it: "float32"."""
    shape: tuple[int | str | None, ...] | None
    """A dynamic size is its name, or None. The shape is None if even the rank is unknown."""

    def __str__(self) -> str:
        if self.shape is None:
            return f"{self.name}: {self.dtype}"
        sizes = ",".join("?" if size is None else str(size) for size in self.shape)
        return f"{self.name}: {self.dtype}[{sizes}]"


def tensor_infos(values: list[ValueInfo]) -> tuple[TensorInfo, ...]:
    return tuple(
        TensorInfo(name, _NUMPY_NAMES.get(dtype, dtype), shape) for name, dtype, shape in values
    )


def type_name(dtype: DTypeLike) -> str:
    """The core's name for a NumPy type."""
    dtype = np.dtype(dtype)
    return "bool" if dtype.kind == "b" else f"{dtype.kind}{8 * dtype.itemsize}"


def numpy_type(name: str) -> np.dtype[Any]:
    return np.dtype(name if name == "bool" else f"{name[0]}{int(name[1:]) // 8}")
