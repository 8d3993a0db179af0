"""Optimize a JAX function."""

from collections.abc import Iterable
from typing import Any

from burnish._sources.source import FrameworkSource
from burnish.navigator._framework_source import RecordedSource
from burnish.navigator._names import JAX_RUNTIMES
from burnish.navigator._optimize import optimize_call
from burnish.navigator._settings import OptimizeConfig
from burnish.navigator._source import Source


@optimize_call(JAX_RUNTIMES, without=("input_names", "output_names", "model_precision"))
def optimize(
    model: Any, model_params: Any, dataloader: Iterable[Any], config: OptimizeConfig
) -> Source:
    """Navigator's call. `options` are those of `burnish.optimize`, such as `max_drop`."""
    from burnish._sources.jax.adapter import JaxAdapter
    from burnish._sources.jax.functions import function_of

    function = function_of(model, model_params, by_keyword=True)
    return RecordedSource(
        JAX_RUNTIMES,
        lambda options: FrameworkSource(JaxAdapter(function, options)),
        config,
        dataloader,
        function.like,
    )
