"""What Navigator's four optimize calls share."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from burnish.navigator._package import Package, optimized
from burnish.navigator._samples import chosen_items
from burnish.navigator._settings import OptimizeConfig, read_settings
from burnish.navigator._source import Source

_Parameter = inspect.Parameter


def optimize_call(
    runtimes: tuple[str, ...], without: tuple[str, ...] = ()
) -> Callable[[Callable[..., Source]], Callable[..., Package]]:
    """Makes a call of `source_of(..., dataloader, config)`, which gets the chosen items.

    In place of `config`, the call takes its fields but `without`, and then any keywords.
    """

    def decorate(source_of: Callable[..., Source]) -> Callable[..., Package]:
        *own, _ = inspect.signature(source_of).parameters.values()
        fields = inspect.signature(OptimizeConfig).parameters.values()
        rest = _Parameter("options", _Parameter.VAR_KEYWORD)
        signature = inspect.Signature([*own, *(f for f in fields if f.name not in without), rest])

        @functools.wraps(source_of)
        def optimize(*args: Any, **kwargs: Any) -> Package:
            given = signature.bind(*args, **kwargs).arguments
            *model, dataloader = (given.pop(parameter.name) for parameter in own)
            options = given.pop("options", {})
            config = OptimizeConfig(**given)
            settings = read_settings(runtimes, config, options)
            items = chosen_items(dataloader, config.sample_count, config.verify_func is not None)
            return optimized(source_of(*model, items, config), settings)

        vars(optimize)["__signature__"] = signature
        return optimize

    return decorate
