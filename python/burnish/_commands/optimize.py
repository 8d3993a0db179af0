"""optimize() and verify(). An option left at None takes the core's default."""

from __future__ import annotations

import contextlib
import inspect
import json
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, SupportsFloat, TypeAlias, overload

import numpy as np
from numpy.typing import ArrayLike

from burnish import _core
from burnish._base.arrays import Array, Arrays
from burnish._base.calls import Call
from burnish._base.interrupt import StopRequest
from burnish._commands.common import (
    ProgressFunction,
    Result,
    open_source_or_package,
    options_for,
    spool_for,
)
from burnish._errors import InputError, warn
from burnish._package.package import Package, loaded
from burnish._samples.data import Data, DataOptions, StrPath, is_path
from burnish._sources.table import with_tokenizer

MetricFunction: TypeAlias = Callable[..., SupportsFloat]
VerifyFunction: TypeAlias = Callable[[Sequence[Arrays], Sequence[Arrays]], bool | np.bool_]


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
        metric: "error", "top1", "cosine", "perplexity", a task's such as "ndcg", or
            `metric(outputs, expected)`, which gives one call's loss from the candidate's outputs
            and the source's, and gets the `labels` if it has such a parameter. With any but
            perplexity, a model that generates text is optimized as one call.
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
    options = options_for("optimize", locals() | {"metric": None if callable(metric) else metric})
    options["metric_function"] = _metric_function(metric) if callable(metric) else None
    options["verify"] = None if verify is None else _verify_function(verify)
    if is_path(model) and not is_path(data) and _core.is_package(model):
        model = Package(_core.load_quietly(model))
    generates = metric in (None, "perplexity")
    with open_source_or_package(model, data, params, dynamic_axes, generates) as (source, spooled):
        options = with_tokenizer(options, source, spooled.samples)
        options["verify_batches"] = spooled.batch_sizes if isinstance(verify, PerBatch) else None
        with StopRequest() as stop:
            package = Package(_core.optimize(source, spooled, options | {"stop_requested": stop}))
    if stop.requested:
        warn("the search was interrupted; this is the best result that was verified by then.")
    return package


@dataclass(frozen=True)
class Verification(Result):
    """True if the package passed. `str(verification)` is the table and the verdict."""

    passed: bool
    markdown: str = field(repr=False)
    """A summary for a pull request."""

    def __bool__(self) -> bool:
        return self.passed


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
    options = options_for("verify", locals())
    options["metric_function"] = None if metric is None else _metric_function(metric)
    package = loaded(package)
    own = _core.verify(package._core, spool_for(package, data), options)
    return Verification(json.loads(own.report), own.summary, own.passed, own.markdown)


def share_of(name: str, share: float | str | None) -> float | None:
    return None if share is None else _core.parse_share(name, str(share))


def _require_function(name: str, function: object) -> None:
    if not callable(function):
        raise InputError(
            f"{name}={function!r} is not a function.\nGive one that takes (outputs, expected)."
        )


def _takes_labels(metric: MetricFunction) -> bool:
    with contextlib.suppress(TypeError, ValueError):
        return "labels" in inspect.signature(metric).parameters
    return False


def _metric_function(metric: MetricFunction) -> Callable[[Arrays, Arrays, list[Array]], float]:
    _require_function("metric", metric)
    takes_labels = _takes_labels(metric)

    def loss(outputs: Arrays, expected: Arrays, rows: list[Array]) -> float:
        labels = np.stack(rows) if len({row.shape for row in rows}) == 1 else rows or None
        try:
            value = metric(outputs, expected, **({"labels": labels} if takes_labels else {}))
        except Exception:
            if all(outputs[name].shape == array.shape for name, array in expected.items()):
                raise
            # A function for equal shapes cannot judge this candidate, which then fails.
            return math.nan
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
