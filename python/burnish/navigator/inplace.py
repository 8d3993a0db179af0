"""Navigator's in-place interface, over Burnish's parts."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import burnish
from burnish._commands.optimize import share_of
from burnish._errors import InputError
from burnish._pipeline.parts import LOSSLESS, Parts, optimize_parts
from burnish._pipeline.results import Whole, originals
from burnish._samples.kind import Kind
from burnish.navigator._cache import inplace_config, load_parts, save_parts
from burnish.navigator._framework_source import export_options, optimize_calls
from burnish.navigator._module import Module, module, wrapped_parts
from burnish.navigator._names import TORCH_RUNTIMES, Formats, Runners, report_unused
from burnish.navigator._profile import ProfilingResults, check_timer, measure
from burnish.navigator._samples import chosen_items
from burnish.navigator._settings import OptimizeConfig, read_settings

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


def optimize(
    func: Callable[..., Any],
    dataloader: Iterable[tuple[int, Any]],
    config: OptimizeConfig | None = None,
    **options: Any,
) -> Parts:
    """Run `func` on each `(batch_size, sample)`, and optimize every module that is wrapped.

    `options` are those of `burnish.optimize`, such as `max_drop`.
    """
    from burnish._sources.torch.adapter import open_module

    wrapped = wrapped_parts()
    common = config or OptimizeConfig()
    configs = {part: tags.optimize_config or common for part, tags in wrapped.items()}
    distinct = {id(each): each for each in configs.values()}
    settings = {key: read_settings(TORCH_RUNTIMES, each, options) for key, each in distinct.items()}

    def optimizer(part: Part, kind: Kind, lossy: bool) -> burnish.Package:
        own = configs[part]
        chosen = settings[id(own)]
        if not lossy:
            chosen = replace(chosen, extra=chosen.extra | LOSSLESS)
        if (batching := wrapped[part].batching) is not None:
            own = replace(own, batching=batching)
        model = open_module(part.source(), replace(export_options(own, chosen), is_part=True))
        calls = chosen_items(kind.calls, own.sample_count, every=own.verify_func is not None)
        return optimize_calls(model, kind, chosen, calls)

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
    save_parts(due)
    return parts


def load_optimized(device: object = None) -> None:
    """Put in place what `optimize` made, in this process or an earlier one."""
    load_parts(list(wrapped_parts()), None, device)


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
    parts, results = list(wrapped_parts()), ProfilingResults()
    for number, item in enumerate(dataloader):
        size, call = _bind(func, item)
        with originals(parts):
            results._add("python", "eager", number, measure(call, size, window_size))
        results._add("navigator", "optimized", number, measure(call, size, window_size))
    if verbose:
        print(results, file=sys.stderr)
    return results
