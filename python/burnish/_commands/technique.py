"""prune() and quantize(): one change, and what it does."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypedDict, Unpack

from numpy.typing import ArrayLike

from burnish import _core
from burnish._base.calls import Call
from burnish._commands.common import ProgressFunction, Result, options_for
from burnish._samples.data import Data, DataOptions, StrPath
from burnish._sources.table import open_source


class Trial(TypedDict, total=False):
    """As for `optimize`. `runtime` is where the result is measured."""

    params: Any
    max_drop: float | str | None
    metric: str | None
    runtime: str | None
    batch: int | None
    threads: int | None
    seed: int | None
    data_options: DataOptions | None
    progress: bool | ProgressFunction | None


@dataclass(frozen=True)
class Changed(Result):
    """A pruned or quantized model. `str(changed)` is the table and the verdict."""

    passed: bool
    """False if its answers are broken, or miss `max_drop`."""
    _core: _core.Changed = field(repr=False)

    def save(self, path: StrPath) -> None:
        """Write it as an ONNX file. One that did not pass is refused."""
        self._core.save(path)


def prune(
    model: object,
    data: Data | Call,
    labels: ArrayLike | None = None,
    *,
    ratio: float | str | None = None,
    unstructured: bool = False,
    **trial: Unpack[Trial],
) -> Changed:
    """Remove a share of a model's weights, and measure what that does.

    Args:
        model: As for `optimize`.
        data: As for `optimize`. A quarter is used to refit, and the rest to measure.
        labels: As for `optimize`.
        ratio: The share of the weights of convolutions and matrix products; 0.2 by default.
        unstructured: Set the smallest weights to zero, instead of removing whole channels.
        **trial: `params`, `max_drop`, `metric`, `runtime`, `batch`, `threads`, `seed`,
            `data_options` and `progress`.
    """
    return _change(_core.prune, **locals())


def quantize(
    model: object,
    data: Data | Call,
    labels: ArrayLike | None = None,
    *,
    ranges: str | None = None,
    **trial: Unpack[Trial],
) -> Changed:
    """Turn a model into int8, and measure what that does.

    Args:
        model: As for `optimize`.
        data: As for `optimize`. A quarter is used to calibrate, and the rest to measure.
        labels: As for `optimize`.
        ranges: "static" or "dynamic". By default each layer gets what its runtime runs well.
        **trial: As for `prune`.
    """
    return _change(_core.quantize, **locals())


def _change(
    run: Callable[..., _core.Changed], model: object, data: Data | Call, trial: Trial, **own: Any
) -> Changed:
    if unknown := sorted(trial.keys() - Trial.__annotations__.keys()):
        raise TypeError(f"{run.__name__}() got an unexpected keyword argument {unknown[0]!r}")
    options = options_for(run.__name__, {**trial, **own})
    with open_source(model, data, trial.get("params"), None) as (source, spooled):
        changed = run(source, spooled, options)
    return Changed(json.loads(changed.report), changed.summary, changed.passed, changed)
