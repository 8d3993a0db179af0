"""JAX and Flax models, and StableHLO files. Nothing here imports torch."""

from burnish._jax.files import open_mlir
from burnish._jax.model import open_function

__all__ = ["open_function", "open_mlir"]
