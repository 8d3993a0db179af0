"""A copy of the parameters, with their arrays apart from the rest."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from burnish._sources.jax.arrays import own_type, processor, wide


def _is_weight(leaf: object) -> bool:
    is_array = isinstance(leaf, np.ndarray | jax.Array)
    return is_array and jax.numpy.issubdtype(leaf.dtype, np.number)  # type: ignore[attr-defined]


class Weights:
    """Numbers, masks and random keys stay constants. 16-bit floats are kept widened."""

    def __init__(self, params: Any) -> None:
        leaves, self._structure = jax.tree_util.tree_flatten_with_path(params)
        self._constants = [None if _is_weight(leaf) else leaf for _, leaf in leaves]
        self._types: dict[int, np.dtype[Any]] = {}
        self._paths: list[str] = []
        self.arrays: list[jax.Array] = []
        for place, (path, leaf) in enumerate(leaves):
            if not _is_weight(leaf):
                continue
            name = jax.tree_util.keystr(path, simple=True, separator=".") or "params"
            self._types[place] = dtype = own_type(leaf, name)
            self._paths.append(name)
            self.arrays.append(jax.device_put(np.array(leaf, wide(dtype)), processor()))

    def names(self, taken: Sequence[str]) -> list[str]:
        """After their places among the parameters."""
        names = dict.fromkeys(taken)
        for name in self._paths:
            while name in names:
                name += "_"
            names[name] = None
        return list(names)[len(taken) :]

    def params(self, arrays: Sequence[Any]) -> Any:
        """The caller's structure and types, around these arrays."""
        leaves = list(self._constants)
        for (place, dtype), array in zip(self._types.items(), arrays, strict=True):
            leaves[place] = array.astype(dtype)
        return jax.tree_util.tree_unflatten(self._structure, leaves)
