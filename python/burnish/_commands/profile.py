"""profile(): where a model's time goes."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from burnish import _core
from burnish._base.calls import Call
from burnish._commands.common import ProgressFunction, Result, open_source_or_package, options_for
from burnish._samples.data import Data, DataOptions


@dataclass(frozen=True)
class Profile(Result):
    """`str(profile)` is the table of layers, and what is left to gain."""

    milliseconds: float
    """Of one call."""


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
    options = options_for("profile", locals())
    with open_source_or_package(model, data, params) as (source, spooled):
        own = _core.profile(source, spooled, options)
    report = json.loads(own.report)
    return Profile(report, own.summary, report["milliseconds"])
