"""Optimize a PyTorch module."""

from collections.abc import Iterable, Sequence
from typing import Any

from burnish._samples.data import StrPath
from burnish.navigator._names import TORCH_RUNTIMES, Formats, Runners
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
    model: Any,
    dataloader: SizedDataLoader,
    sample_count: int = 100,
    batching: bool = True,
    input_names: Sequence[str] | None = None,
    output_names: Sequence[str] | None = None,
    target_formats: Formats = None,
    target_device: DeviceKind | str | None = None,
    runners: Runners = None,
    optimization_profile: OptimizationProfile | None = None,
    workspace: StrPath | None = None,
    verbose: bool = False,
    debug: bool = False,
    verify_func: VerifyFunction | None = None,
    custom_configs: Iterable[CustomConfig] | None = None,
    model_precision: str | None = None,
    **options: Any,
) -> Package:
    """Navigator's call. `options` are those of `burnish.optimize`, such as `max_drop`."""
    from burnish.navigator._torch_source import TorchSource

    settings = read_settings(
        TORCH_RUNTIMES,
        batching=batching,
        target_formats=target_formats,
        target_device=target_device,
        runners=runners,
        optimization_profile=optimization_profile,
        workspace=workspace,
        verbose=verbose or debug,
        verify_func=verify_func,
        custom_configs=custom_configs,
        model_precision=model_precision,
        extra=options,
    )
    source = TorchSource(model, batching, input_names, output_names)
    source.add_items(chosen_items(dataloader, sample_count, every=verify_func is not None))
    return optimized(source, settings)
