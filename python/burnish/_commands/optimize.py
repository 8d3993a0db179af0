"""optimize() and verify(). An option left at None takes the engine's default."""

from __future__ import annotations

import json
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Any, SupportsFloat, TypeAlias, overload

import numpy as np
from numpy.typing import ArrayLike

from burnish import _core
from burnish._base.arrays import Arrays
from burnish._base.calls import Call
from burnish._base.interrupt import StopRequest
from burnish._errors import InputError, warn
from burnish._package.package import Package, loaded
from burnish._samples.axes import DynamicAxes
from burnish._samples.data import (
    Data,
    DataOptions,
    Spooled,
    StrPath,
    is_path,
    read_data,
    read_labels,
)
from burnish._samples.data import data_options as given_data_options
from burnish._sources.table import open_source, with_tokenizer

MetricFunction: TypeAlias = Callable[[Arrays, Arrays], SupportsFloat]
VerifyFunction: TypeAlias = Callable[[Sequence[Arrays], Sequence[Arrays]], bool | np.bool_]
ProgressFunction: TypeAlias = Callable[[str, int, int], object]


@dataclass(frozen=True)
class PerBatch:
    """A verify function that sees every batch of the data, whole and in order."""

    check: VerifyFunction

    def __call__(self, outputs: Sequence[Arrays], expected: Sequence[Arrays]) -> bool | np.bool_:
        return self.check(outputs, expected)


def optimize(
    model: object,
    data: Data | Call | None = None,
    labels: ArrayLike | None = None,
    *,
    params: Any = None,
    max_drop: float | str | None = None,
    metric: str | MetricFunction | None = None,
    verify: VerifyFunction | None = None,
    atol: float | None = None,
    rtol: float | None = None,
    goal: str | None = None,
    max_latency: float | str | None = None,
    device: str | None = None,
    batch: int | None = None,
    threads: int | None = None,
    time_limit: float | str | None = None,
    seed: int | None = None,
    runtimes: str | Sequence[str] | None = None,
    shapes: Mapping[str, Sequence[int]] | None = None,
    dynamic_axes: Mapping[str, Sequence[int]] | None = None,
    data_options: DataOptions | None = None,
    machine: str | None = None,
    cache: StrPath | None = None,
    cache_limit: int | str | None = None,
    progress: bool | ProgressFunction | None = None,
) -> Package:
    """Find the fastest version of a model that still gives the right answers on this machine.

    Ctrl-C ends the search, and the best verified result is returned with a warning.

    Args:
        model: A PyTorch, Flax, Keras or TensorFlow model, a JAX function, an `onnx.ModelProto`,
            or what the command line takes: a file, "file.py:factory" or "hf:owner/name".
            One of transformers that generates text gives a package with `generate`.
            A package gives a copy that also has this machine's winner.
        data: A file or folder, an array, a dict of arrays by input name, or an iterable of batches:
            arrays, dicts, or (inputs, labels) pairs. For a module, a batch is its arguments, as
            a DataLoader gives them. The first axis counts samples. Without data, inputs are
            random and only lossless candidates are tried. Prompts may be a list of texts.
        labels: A class number per sample, in place of any that `data` holds.
        params: The weights of a JAX function, or the variables of a Flax module.
        max_drop: The loss that is allowed, as 0.01 or "1%". Without it nothing lossy can win.
        metric: "error", "top1", "cosine", "perplexity", or `metric(outputs, expected)`, which gives
            one call's loss from the candidate's outputs and the source's. With any but perplexity,
            a model that generates text is optimized as one call.
        verify: One more gate: `verify(outputs, expected)` gets two sequences with a dict of arrays
            per call, and says whether the candidate is acceptable.
        atol: The absolute tolerance of lossless.
        rtol: The relative tolerance of lossless.
        goal: "latency", "size", or "throughput", for which the search also chooses the batch size
            and the number of concurrent callers.
        max_latency: For throughput, the time that 9 calls in 10 may take, in seconds or as "50ms".
        device: "cpu", or "cuda" to try the GPU's ONNX providers.
        batch: Samples per call.
        threads: Threads per call, or for throughput in all. By default several counts are tried.
        time_limit: How long it may take, in seconds or as "90s", "10m", "1h". Downloads and the
            framework's export do not count.
        seed: Of the split of the samples, and of random inputs.
        runtimes: The runtimes that may win.
        shapes: The shapes of random inputs, by name.
        dynamic_axes: A module's axes that should be dynamic though the samples do not vary in
            them, by input name.
        data_options: How images, text and tables are read.
        machine: A name for this kind of machine in the package.
        cache: The folder that keeps exports and statistics for the next run. One that is named
            also keeps the model's outputs on the samples.
        cache_limit: Its greatest size, in bytes or as "20GB"; 0 for no cache.
        progress: Whether to show steps on stderr, by default only on a terminal; or
            `progress(step, done, total)`.
    """
    options: dict[str, object] = {
        "max_drop": share_of("max_drop", max_drop),
        "metric": None if callable(metric) else metric,
        "metric_function": _metric_function(metric) if callable(metric) else None,
        "verify": None if verify is None else _verify_function(verify),
        "atol": atol,
        "rtol": rtol,
        "goal": goal,
        "max_latency": _latency(max_latency),
        "device": device,
        "batch": batch,
        "threads": threads,
        "time_limit": _seconds(time_limit),
        "seed": seed,
        "runtimes": [runtimes] if isinstance(runtimes, str) else runtimes,
        "shapes": shapes,
        "machine": machine,
        "cache": cache,
        "cache_limit": _bytes(cache_limit),
        "progress": progress,
        **given_data_options(data_options),
    }
    classes = None if labels is None else read_labels(labels)
    generates = metric in (None, "perplexity")
    with _opened(model, data, params, dynamic_axes, generates) as (source, spooled):
        options = with_tokenizer(options, source, spooled.samples)
        options["labels"] = classes or spooled.labels
        options["verify_batches"] = spooled.batch_sizes if isinstance(verify, PerBatch) else None
        with StopRequest() as stop:
            options["stop_requested"] = stop
            package = Package(_core.optimize(source, spooled.samples, options))
    if stop.requested:
        warn("the search was interrupted; this is the best result that was verified by then.")
    return package


def _opened(
    model: object, data: Any, params: Any, dynamic_axes: DynamicAxes, generates: bool
) -> AbstractContextManager[tuple[Any, Spooled]]:
    if is_path(model) and not is_path(data) and _core.is_package(model):
        model = Package(_core.load_quietly(model))
    if not isinstance(model, Package):
        return open_source(model, data, params, dynamic_axes, generates)
    if params is not None or dynamic_axes:
        raise InputError(
            "a package has its weights and its axes.\nLeave out params and dynamic_axes."
        )
    return nullcontext((model._core, spool_for(model, data)))


@dataclass(frozen=True)
class Verification:
    """True if the package passed. `str(verification)` is the table and the verdict."""

    passed: bool
    report: dict[str, Any] = field(repr=False)
    """What `burnish verify --json` prints."""
    _summary: str = field(repr=False)
    markdown: str = field(repr=False)
    """A summary for a pull request."""

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        return self._summary


def verify(
    package: Package | StrPath,
    data: Data,
    labels: ArrayLike | None = None,
    *,
    max_drop: float | str | None = None,
    min_speedup: float | None = None,
    metric: MetricFunction | None = None,
    data_options: DataOptions | None = None,
    progress: bool | ProgressFunction | None = None,
) -> Verification:
    """Run the gate and the race again, on this machine and all of these samples.

    Args:
        package: A package, or its folder.
        data: As for `optimize`.
        labels: As for `optimize`.
        max_drop: In place of the package's budget.
        min_speedup: The least speed-up that passes, over the lossless model in ONNX Runtime.
        metric: The function that the package was made with, if it was made with one.
        data_options: In place of those that the package keeps.
        progress: As for `optimize`.
    """
    options = {
        "max_drop": share_of("max_drop", max_drop),
        "min_speedup": min_speedup,
        "metric_function": None if metric is None else _metric_function(metric),
        "progress": progress,
        # Python raises a pending KeyboardInterrupt whenever the engine calls this.
        "stop_requested": lambda: False,
        **given_data_options(data_options),
    }
    package = loaded(package)
    classes = None if labels is None else read_labels(labels)
    spooled = spool_for(package, data)
    options["labels"] = classes or spooled.labels
    passed, report, summary, markdown = _core.verify(package._core, spooled.samples, options)
    return Verification(passed, json.loads(report), summary.rstrip("\n"), markdown)


def spool_for(package: Package, data: Any) -> Spooled:
    """Samples that are given as the package's source took them."""
    kind = package._call["kind"]
    is_call = kind == "pytree" or (kind == "torch" and "torch" in sys.modules)
    if is_call and data is not None and not is_path(data):
        from burnish._samples.spool import spool_for_package

        return spool_for_package(package._call, data)
    return read_data(data)


def share_of(name: str, share: float | str | None) -> float | None:
    return None if share is None else _core.parse_share(name, str(share))


def _seconds(time_limit: float | str | None) -> float | None:
    return None if time_limit is None else _core.parse_duration("time_limit", str(time_limit))


def _bytes(size: int | str | None) -> int | None:
    return _core.parse_bytes("cache_limit", size) if isinstance(size, str) else size


def _latency(limit: float | str | None) -> float | None:
    return _core.parse_latency("max_latency", limit) if isinstance(limit, str) else limit


def _require_function(name: str, function: object) -> None:
    if not callable(function):
        raise InputError(
            f"{name}={function!r} is not a function.\nGive one that takes (outputs, expected)."
        )


def _metric_function(metric: MetricFunction) -> Callable[[Arrays, Arrays], float]:
    _require_function("metric", metric)

    def loss(outputs: Arrays, expected: Arrays) -> float:
        value = metric(outputs, expected)
        try:
            return float(value)
        except (TypeError, ValueError):
            raise InputError(
                f"the metric returned {type(value).__name__}, not a number.\n"
                "Return the call's loss, such as a mean over its samples."
            ) from None

    return loss


def _verify_function(check: VerifyFunction) -> Callable[[_core.Samples, _core.Samples], bool]:
    _require_function("verify", check)

    def accepts(outputs: _core.Samples, expected: _core.Samples) -> bool:
        answer = check(_Calls(outputs), _Calls(expected))
        # A function that forgot to return would otherwise reject every candidate.
        if answer is None or np.ndim(answer) != 0:
            raise InputError(
                f"verify returned {type(answer).__name__}, not a truth value.\n"
                "Return whether the candidate is acceptable."
            )
        return bool(answer)

    return accepts


class _Calls(Sequence[Arrays]):
    """The outputs of each call, read when they are asked for."""

    def __init__(self, samples: _core.Samples) -> None:
        self._samples = samples

    def __len__(self) -> int:
        return len(self._samples)

    @overload
    def __getitem__(self, index: int) -> Arrays: ...
    @overload
    def __getitem__(self, index: slice) -> list[Arrays]: ...
    def __getitem__(self, index: int | slice) -> Arrays | list[Arrays]:
        chosen = range(len(self))[index]
        if isinstance(chosen, range):
            return [self._samples.get(position) for position in chosen]
        return self._samples.get(chosen)
