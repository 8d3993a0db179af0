"""profile(): where a model's time goes."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from burnish import _core
from burnish._base.calls import Call
from burnish._commands.optimize import ProgressFunction, spool_for
from burnish._package.package import Package
from burnish._samples.data import Data, DataOptions
from burnish._samples.data import data_options as given_data_options
from burnish._sources.table import open_source


@dataclass(frozen=True)
class Profile:
    """`str(profile)` is the table of layers, and what is left to gain."""

    milliseconds: float
    """Of one call."""
    report: dict[str, Any] = field(repr=False)
    """What `burnish profile --json` prints."""
    _summary: str = field(repr=False)

    def __str__(self) -> str:
        return self._summary


def profile(
    model: object,
    data: Data | Call | None = None,
    *,
    params: Any = None,
    runtime: str | None = None,
    precision: str | None = None,
    batch: int | None = None,
    threads: int | None = None,
    shapes: Mapping[str, Sequence[int]] | None = None,
    top: int | None = None,
    data_options: DataOptions | None = None,
    progress: bool | ProgressFunction | None = None,
) -> Profile:
    """Time each layer, and set it beside its cost and this machine's ceiling.

    Args:
        model: A package, its folder, or what `optimize` takes.
        data: As for `optimize`. One call of median size is timed.
        params: As for `optimize`.
        runtime: One of the processor's runtimes, in place of the package's or "onnxruntime".
        precision: Of float arithmetic: "f32", "bf16" or "f16".
        batch: Samples per call.
        threads: Threads per call.
        shapes: The shapes of random inputs, by name.
        top: How many of the slowest layers the table shows; 0 for all.
        data_options: How images, text and tables are read.
        progress: As for `optimize`.
    """
    options = {
        "runtime": runtime,
        "precision": precision,
        "batch": batch,
        "threads": threads,
        "shapes": shapes,
        "top": top,
        "progress": progress,
        "stop_requested": lambda: False,
        **given_data_options(data_options),
    }
    if isinstance(model, Package):
        samples = None if data is None else spool_for(model, data).samples
        text, summary = _core.profile(model._core, samples, options)
    else:
        with open_source(model, data, params, None) as (source, spooled):
            text, summary = _core.profile(source, spooled.samples, options)
    report = json.loads(text)
    return Profile(report["milliseconds"], report, summary.rstrip("\n"))
