"""Types as JAX sees them, and the settings that a model runs under."""

import contextlib
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np

from burnish._base.arrays import Array, as_array

NARROW = ("float16", "bfloat16")


def processor() -> Any:
    return jax.devices("cpu")[0]


def has_x64() -> bool:
    return bool(jax.dtypes.canonicalize_dtype(np.float64) == np.float64)


@contextlib.contextmanager
def true_float32(x64: bool, device: Any = None) -> Iterator[None]:
    """On the processor unless told otherwise, with no silent narrowing of products."""
    with (
        jax.default_device(device or processor()),
        jax.default_matmul_precision("highest"),
        jax.enable_x64(x64),
    ):
        yield


def wide(dtype: Any) -> np.dtype[Any]:
    return np.dtype("float32" if np.dtype(dtype).name in NARROW else dtype)


def own_type(value: Any, name: str) -> np.dtype[Any]:
    """What a jitted function would see: without x64, float64 is float32 and int64 is int32."""
    dtype = (
        value.dtype if isinstance(value, np.ndarray | jax.Array) else as_array(value, name).dtype
    )
    return np.dtype(jax.dtypes.canonicalize_dtype(dtype.newbyteorder("=")))


def to_array(value: Any, name: str) -> Array:
    """In the type that the model's boundary has."""
    array = as_array(value, name)
    return array.astype(wide(own_type(array, name)), copy=False)
