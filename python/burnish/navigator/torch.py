"""Optimize a PyTorch module."""

from collections.abc import Iterable
from functools import partial
from typing import Any

from burnish._base.imports import is_a
from burnish._errors import InputError
from burnish.navigator._framework_source import RecordedSource
from burnish.navigator._names import TORCH_RUNTIMES
from burnish.navigator._optimize import optimize_call
from burnish.navigator._settings import OptimizeConfig
from burnish.navigator._source import Source


@optimize_call(TORCH_RUNTIMES)
def optimize(model: Any, dataloader: Iterable[Any], config: OptimizeConfig) -> Source:
    """Navigator's call. `options` are those of `burnish.optimize`, such as `max_drop`."""
    if not is_a(model, "torch", "nn", "Module"):
        raise InputError(f"the model is of type {type(model).__name__}.\nGive a torch.nn.Module.")
    from burnish._sources.torch.adapter import open_module

    open_model = partial(open_module, model)
    return RecordedSource(TORCH_RUNTIMES, open_model, config, dataloader, model.forward)
