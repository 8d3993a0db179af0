"""Navigator's in-place interface, over Burnish's parts."""

from __future__ import annotations

import hashlib
import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import burnish
from burnish._commands.optimize import share_of
from burnish._errors import Error, InputError, first_line, warn
from burnish._pipeline import saved
from burnish._pipeline.parts import LOSSLESS, Parts, optimize_parts
from burnish._pipeline.results import Whole
from burnish._samples.data import StrPath
from burnish._samples.kind import Kind
from burnish.navigator._module import Module, module, wrapped_parts
from burnish.navigator._names import TORCH_RUNTIMES, Formats, Runners, check_device, report_unused
from burnish.navigator._package import listed_strategies
from burnish.navigator._profile import ProfilingResults, check_timer, measure
from burnish.navigator._samples import chosen_items
from burnish.navigator._settings import Settings, read_settings
from burnish.navigator.configuration import (
    CustomConfig,
    DeviceKind,
    MaxThroughputWithLatencyBudgetStrategy,
    OptimizationProfile,
    RuntimeSearchStrategy,
    SelectedRuntimeStrategy,
    VerifyFunction,
)

if TYPE_CHECKING:
    from burnish._pipeline.part import Part

__all__ = [
    "Module",
    "OptimizeConfig",
    "inplace_config",
    "load_optimized",
    "module",
    "optimize",
    "profile",
]


@dataclass
class OptimizeConfig:
    """The options of `nav.torch.optimize`, for each part."""

    sample_count: int = 100
    batching: bool = True
    input_names: Sequence[str] | None = None
    output_names: Sequence[str] | None = None
    target_formats: Formats = None
    target_device: DeviceKind | str | None = None
    runners: Runners = None
    optimization_profile: OptimizationProfile | None = None
    workspace: StrPath | None = None
    verbose: bool = False
    debug: bool = False
    verify_func: VerifyFunction | None = None
    custom_configs: Sequence[CustomConfig] | None = None
    model_precision: str | None = None


def _default_cache_dir() -> Path:
    if folder := os.environ.get("MODEL_NAVIGATOR_DEFAULT_CACHE_DIR"):
        return Path(folder)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "burnish/navigator"


@dataclass
class InplaceConfig:
    cache_dir: StrPath = field(default_factory=_default_cache_dir)
    """Where `optimize` saves the parts, and `load_optimized` finds them."""

    def __setattr__(self, name: str, value: object) -> None:
        if name != "cache_dir":
            report_unused(f"inplace_config.{name}", "Only cache_dir has one.")
        super().__setattr__(name, value)


inplace_config = InplaceConfig()


def _settings_of(config: OptimizeConfig, options: dict[str, Any]) -> Settings:
    return read_settings(
        TORCH_RUNTIMES,
        batching=config.batching,
        target_formats=config.target_formats,
        target_device=config.target_device,
        runners=config.runners,
        optimization_profile=config.optimization_profile,
        workspace=config.workspace,
        verbose=config.verbose or config.debug,
        verify_func=config.verify_func,
        custom_configs=config.custom_configs,
        model_precision=config.model_precision,
        extra=options,
    )


def _bind(func: Callable[..., Any], item: Any) -> tuple[int, Callable[[], Any]]:
    if not (isinstance(item, tuple | list) and len(item) == 2 and isinstance(item[0], int | None)):
        raise InputError(
            f"a dataloader item of type {type(item).__name__} is not (batch_size, sample).\n"
            "Give pairs such as (1, tensor) or (1, {'prompt': text})."
        )
    size, sample = item
    args = list(sample) if isinstance(sample, tuple | list) else [sample]
    kwargs = args.pop() if args and isinstance(args[-1], Mapping) else {}
    return size, partial(func, *args, **kwargs)


def _own_folder(part: Part) -> Path:
    origin = part.origin()
    key = hashlib.sha256(f"{part.name} {origin.weights} {origin.code}".encode()).hexdigest()
    return Path(inplace_config.cache_dir) / key[:32]


def _folder_to_save(part: Part) -> Path:
    """Every script shares the cache, and another may have a module of this name."""
    own = _own_folder(part)
    return own if own.is_dir() or saved.namesake(part, own.parent) else own.parent


def optimize(
    func: Callable[..., Any],
    dataloader: Iterable[tuple[int, Any]],
    config: OptimizeConfig | None = None,
    **options: Any,
) -> Parts:
    """Run `func` on each `(batch_size, sample)`, and optimize every module that is wrapped.

    `options` are those of `burnish.optimize`, such as `max_drop`.
    """
    from burnish.navigator._torch_source import optimize_kind

    wrapped = wrapped_parts()
    common = config or OptimizeConfig()
    configs = {part: tags.optimize_config or common for part, tags in wrapped.items()}
    distinct = {id(each): each for each in configs.values()}
    settings = {key: _settings_of(each, options) for key, each in distinct.items()}

    def optimizer(part: Part, kind: Kind, lossy: bool) -> burnish.Package:
        own = configs[part]
        tagged = wrapped[part].batching
        batching = own.batching if tagged is None else tagged
        names = own.input_names, own.output_names
        calls = chosen_items(kind.calls, own.sample_count, every=own.verify_func is not None)
        chosen = settings[id(own)]
        if not lossy:
            chosen = replace(chosen, extra=chosen.extra | LOSSLESS)
        return optimize_kind(part.source(), kind, batching, names, chosen, calls, is_part=True)

    whole = None
    if budget := share_of("max_drop", options.get("max_drop")):
        dataloader = list(dataloader)

        def results() -> Iterable[Any]:
            return (_bind(func, item)[1]() for item in dataloader)

        names = [part.name for part in wrapped]
        whole = Whole(budget, options.get("metric"), list(wrapped), names, results, func)

    parts = Parts(wrapped)
    for part in wrapped:
        part.module.eval()
        part.forget()
    with parts.recording():
        for item in dataloader:
            _bind(func, item)[1]()
    # A module that `func` never called may belong to a pipeline that was optimized before.
    due = [part for part in wrapped if part.kinds or part.unrecorded or not part.packages]
    for part in due:
        part.install(())
    optimize_parts(due, optimizer, whole)
    print(Parts(due), file=sys.stderr)
    try:
        folders = {part: _folder_to_save(part) for part in due}
        for part, folder in folders.items():
            if part.kinds and not part.packages:
                saved.remove_saved(part, folder)
        saved.save_parts(folders)
    except Error as error:
        warn(f"the parts are in place, but not saved for later runs: {first_line(error)}.")
    return parts


def load_optimized(device: object = None) -> None:
    """Put in place what `optimize` made, in this process or an earlier one."""
    load_parts(list(wrapped_parts()), None, device)


def load_parts(
    parts: list[Part], strategies: Sequence[RuntimeSearchStrategy] | None, device: object
) -> None:
    check_device("device", device)
    first = listed_strategies(strategies)[0]
    if isinstance(first, SelectedRuntimeStrategy | MaxThroughputWithLatencyBudgetStrategy):
        report_unused(str(first), "A part runs its winner; OptimizeConfig.runners limits the race.")
    for part in parts:
        part.module.eval()
    missing = [part for part in parts if not part.still_matches()]
    own = {part: _own_folder(part) for part in missing}
    folders = {part: folder if folder.is_dir() else folder.parent for part, folder in own.items()}
    if missing:
        saved.load_parts(folders, None, required=len(missing) == len(parts))


def profile(
    func: Callable[..., Any],
    dataloader: Iterable[tuple[int, Any]],
    target_formats: Formats = None,
    runners: Runners = None,
    *,
    window_size: int = 25,
    device: object = None,
    verbose: bool = False,
    **timer_options: object,
) -> ProfilingResults:
    """Time `func` on each item, with the original modules and with the optimized ones."""
    check_timer(window_size, timer_options)
    if target_formats or runners:
        report_unused("target_formats or runners of profile", "Each part runs its winner.")
    load_optimized(device)
    fast = {part: part.packages for part in wrapped_parts()}
    results = ProfilingResults()
    try:
        for number, item in enumerate(dataloader):
            size, call = _bind(func, item)
            for model, runner in (("python", "eager"), ("navigator", "optimized")):
                for part, packages in fast.items():
                    part.packages = packages if runner == "optimized" else ()
                results._add(model, runner, number, measure(call, size, window_size))
    finally:
        for part, packages in fast.items():
            part.packages = packages
    if verbose:
        print(results, file=sys.stderr)
    return results
