"""Save, load, optimize again and time a package."""

import sys
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

import burnish
from burnish import _core
from burnish._base.arrays import as_batch
from burnish._errors import InputError, warn
from burnish._samples.data import StrPath
from burnish._sources.nav_file import open_archive, write_archive
from burnish.navigator._names import Formats, Runners, check_device, report_unused, runtimes_for
from burnish.navigator._package import Package, optimized
from burnish.navigator._profile import ProfilingResults, check_timer, profile_feeds
from burnish.navigator._runner import Choice, choices_of
from burnish.navigator._samples import feed_of
from burnish.navigator._settings import (
    OptimizeConfig,
    Settings,
    check_batch_sizes,
    check_workspace,
    read_settings,
)
from burnish.navigator._source import OnnxSource, input_ranks
from burnish.navigator.configuration import (
    CustomConfig,
    DeviceKind,
    OptimizationProfile,
    Sample,
    SizedDataLoader,
    VerifyFunction,
)

__all__ = ["Package", "ProfilingResults", "load", "optimize", "profile", "save"]

# Navigator's stored outputs may have been computed in bfloat16.
_STORED_ERROR = 0.1
_STORED_ANSWERS = 4


def save(package: Package, path: StrPath, override: bool = False, save_data: bool = False) -> None:
    """Write one file. It holds the samples only with `save_data`, and else one batch's shapes."""
    target = Path(path)
    if target.is_dir():
        raise FileExistsError(f"{path} is a folder.\nGive the path of a file.")
    if target.exists() and not override:
        raise FileExistsError(f"{path} exists.\nPass override=True, or give another path.")
    scratch = _core.ScratchFolder()
    package.result.save(scratch.path / "package")
    source = package._source
    batches = source.batches() if save_data else ()
    verified = package._lost_verify_func or package._settings.verify_func is not None
    index = {"batching": source.batching, "verify_func": verified, "shapes": _shapes(package)}
    write_archive(target, scratch.path / "package", batches, index)


def load(path: StrPath, workspace: StrPath | None = None) -> Package:
    """Read a file that Burnish or Navigator wrote."""
    check_workspace(workspace)
    scratch = _core.ScratchFolder()
    with open_archive(Path(path)) as archive:
        index = archive.index
        if index is None:
            model = archive.unpack_model(scratch.path)
            first = next(archive.batches(), {})
            ranks = dict(input_ranks(model))
            batching = all(array.ndim == ranks.get(name) for name, array in first.items())
            answers = list(islice(archive.answers(), _STORED_ANSWERS))
        else:
            result = burnish.load(archive.unpack_package(scratch.path))
            model = result._core.variants()[-1][3]
            batching = bool(index["batching"])
        source = OnnxSource(model, batching, scratch)
        source.shapes = {
            name: tuple(shape) for name, shape in (index or {}).get("shapes", {}).items()
        }
        for batch in archive.batches():
            source.add(batch)
    if index is None:
        return Package(source, Settings(), partial(_adopt, path, source, answers))
    # A runner may outlive the package, and needs the unpacked files.
    vars(result)["_unpacked"] = scratch
    return Package(source, Settings(), result, bool(index.get("verify_func")))


def _adopt(
    path: StrPath, source: OnnxSource, answers: list[tuple[Sample, Sample]]
) -> burnish.Package:
    """Navigator keeps an export whatever it answers, and here that export is the reference."""
    result = optimized(source, Settings()).result
    for inputs, expected in answers:
        outputs = result.run(as_batch(inputs) if source.batching else inputs)
        for name in outputs.keys() & expected.keys():
            ours, theirs = (each[name].astype(np.float64).ravel() for each in (outputs, expected))
            if ours.size != theirs.size or (
                np.linalg.norm(ours - theirs) > _STORED_ERROR * np.linalg.norm(theirs)
            ):
                warn(
                    f"the ONNX model in {path} does not give the '{name}' that is stored with it. "
                    "Optimize the model that it was made from."
                )
                return result
    return result


def optimize(
    package: Package,
    target_formats: Formats = None,
    target_device: DeviceKind | str | None = None,
    runners: Runners = None,
    optimization_profile: OptimizationProfile | None = None,
    verbose: bool = False,
    debug: bool = False,
    verify_func: VerifyFunction | None = None,
    custom_configs: Iterable[CustomConfig] | None = None,
    defaults: bool = True,
    fail_on_empty: bool = True,
    **options: Any,
) -> Package:
    """Race again on this machine, from the package's source and samples."""
    source, before = package._source, package._settings
    config = OptimizeConfig(
        batching=source.batching,
        target_formats=target_formats,
        target_device=target_device,
        runners=runners,
        optimization_profile=optimization_profile,
        verbose=verbose or debug,
        verify_func=verify_func or before.verify_func,
        custom_configs=custom_configs,
    )
    settings = read_settings(source.runtimes, config, options)
    settings.dynamic_axes = before.dynamic_axes | settings.dynamic_axes
    if not defaults:
        settings.opset = settings.opset or before.opset
    if not fail_on_empty:
        report_unused("fail_on_empty", "A package always has a model.")
    if package._lost_verify_func and verify_func is None:
        warn("the package was made with a verify_func, which files do not hold. Give it again.")
    return optimized(source, settings)


def profile(
    package: Package,
    dataloader: SizedDataLoader | None = None,
    target_formats: Formats = None,
    target_device: DeviceKind | str | None = None,
    runners: Runners = None,
    max_batch_size: int | None = None,
    batch_sizes: Sequence[int] | None = None,
    window_size: int = 25,
    *,
    verbose: bool = False,
    **timer_options: object,
) -> ProfilingResults:
    """Time the package's runners on each item, by default on its first sample's shapes."""
    source = package._source
    check_device("target_device", target_device)
    check_timer(window_size, timer_options)
    runtimes = runtimes_for(target_formats, runners, source.runtimes)
    sizes = check_batch_sizes(batch_sizes, max_batch_size)
    if max_batch_size and not sizes:
        sizes = sorted(
            {2**power for power in range(max_batch_size.bit_length())} | {max_batch_size}
        )
    if sizes and not source.batching:
        report_unused("batch_sizes or max_batch_size", "The package was made without batching.")

    names = [info.name for info in package.result.inputs]
    if dataloader is not None:
        feeds: Iterable[Sample] = (feed_of(item, names) for item in dataloader)
    elif batch := next(source.batches(), None) or _stand_in(package):
        feeds = [batch if source.batching else {n: array[0, ...] for n, array in batch.items()}]
    else:
        raise InputError("the package holds no samples.\nGive a dataloader.")
    choices = choices_of(package.result) if runtimes is None else _choices_on(package, runtimes)
    results = profile_feeds(choices, feeds, sizes if source.batching else None, window_size)
    if verbose:
        print(results, file=sys.stderr)
    return results


def _choices_on(package: Package, runtimes: list[str]) -> list[Choice]:
    choices = []
    for runtime in runtimes:
        if isinstance(found := package._on(runtime), Choice):
            choices.append(found)
        else:
            warn(f"{runtime} is not profiled: {found}.")
    return choices


def _shapes(package: Package) -> dict[str, tuple[int, ...]]:
    """Of the first batch."""
    source = package._source
    if batch := next(source.batches(), None):
        return {name: array.shape for name, array in batch.items()}
    return source.shapes if isinstance(source, OnnxSource) else {}


def _stand_in(package: Package) -> Sample:
    """Ones are valid as ids, as a mask and as numbers."""
    types = {info.name: info.dtype for info in package.result.inputs}
    return {name: np.ones(shape, types[name]) for name, shape in _shapes(package).items()}
