"""Optimize a JAX function."""

from collections.abc import Callable, Iterable
from typing import Any

from burnish._samples.data import StrPath
from burnish.navigator._names import JAX_RUNTIMES, Formats, Runners
from burnish.navigator._package import Package, optimized
from burnish.navigator._samples import chosen_items
from burnish.navigator._settings import read_settings
from burnish.navigator.configuration import (
    CustomConfig,
    DeviceKind,
    OptimizationProfile,
    SizedDataLoader,
    VerifyFunction,
)


def optimize(
    model: Callable[..., Any],
    model_params: Any,
    dataloader: SizedDataLoader,
    sample_count: int = 100,
    batching: bool = True,
    target_formats: Formats = None,
    target_device: DeviceKind | str | None = None,
    runners: Runners = None,
    optimization_profile: OptimizationProfile | None = None,
    workspace: StrPath | None = None,
    verbose: bool = False,
    debug: bool = False,
    verify_func: VerifyFunction | None = None,
    custom_configs: Iterable[CustomConfig] | None = None,
    **options: Any,
) -> Package:
    """Navigator's call. `options` are those of `burnish.optimize`, such as `max_drop`."""
    from burnish.navigator._jax_source import JaxSource

    settings = read_settings(
        JAX_RUNTIMES,
        batching=batching,
        target_formats=target_formats,
        target_device=target_device,
        runners=runners,
        optimization_profile=optimization_profile,
        workspace=workspace,
        verbose=verbose or debug,
        verify_func=verify_func,
        custom_configs=custom_configs,
        extra=options,
    )
    source = JaxSource(model, model_params, batching)
    source.add_items(chosen_items(dataloader, sample_count, every=verify_func is not None))
    return optimized(source, settings)
