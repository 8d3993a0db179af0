"""The functions of AQT's compute_cost_utils and hlo_utils, under their own names."""

from collections.abc import Sequence
from typing import Any

from burnish._base.imports import require
from burnish._commands.cost import cost
from burnish._errors import warn


def _figures(hlo_proto: object, prefix: str) -> dict[str, float]:
    counted = cost(hlo_proto)
    if counted.uncounted:
        warn(f"the cost leaves out {'; '.join(counted.uncounted)}.")
    return {key: value for key, value in counted.to_dict().items() if key.startswith(prefix)}


def estimate_compute_cost(hlo_proto: object) -> dict[str, float]:
    """`compute_cost` and `compute_cost_linear`, and their ratios to bfloat16."""
    return _figures(hlo_proto, "compute_cost")


def estimate_memory_cost(hlo_proto: object) -> dict[str, float]:
    """`memory_cost`, and its ratio to bfloat16."""
    return _figures(hlo_proto, "memory_cost")


def load_hlo_proto_from_model(
    module: Any, state: Any, input_shapes: Sequence[Any], **kwargs: Any
) -> bytes:
    """The serialized HLO module proto of `module.apply(state, *inputs, **kwargs)`.

    Args:
        module: A Flax Linen module.
        state: Its variables, or their shapes.
        input_shapes: For each input, a shape, or a shape and a type. The default is float32.
        **kwargs: Are passed to `apply` as they are.
    """
    require(["jax"], "load_hlo_proto_from_model", "jax")
    from burnish._sources.jax.hlo import lower_module

    return lower_module(module, state, input_shapes, kwargs)
