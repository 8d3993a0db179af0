"""JAX runs a function's Python code once for each shape, and drops whatever that code keeps."""

from collections.abc import Callable, Mapping
from typing import Any

import jax
import numpy as np

from burnish._base.arrays import Arrays
from burnish._inspection.state import State
from burnish._inspection.stateless import check_stateless


def check_function(
    name: str, state: State, call: Callable[[Mapping[str, Any]], Any], example: Arrays
) -> None:
    """Runs `call` without jit, if tracing it leaves a mark or has effects."""

    def attempt(arrays: Arrays) -> Arrays | None:
        try:
            leaves = jax.tree.leaves(call(jax.device_put(arrays)))
            return {
                str(place): np.asarray(leaf, np.complex128) for place, leaf in enumerate(leaves)
            }
        except Exception:  # A model's own code may raise anything.
            return None

    try:
        has_effects = bool(jax.make_jaxpr(call)(example).effects)
        is_marked = bool(state.differences(state.now()))
    finally:
        state.restore()
    if has_effects or is_marked:
        check_stateless(name, state, attempt, [example])
