"""prune() and quantize(): one change, and what it does."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypedDict, Unpack

from numpy.typing import ArrayLike

from burnish import _core
from burnish._base.calls import Call
from burnish._commands.optimize import ProgressFunction, share_of
from burnish._samples.data import Data, DataOptions, StrPath, read_labels
from burnish._samples.data import data_options as given_data_options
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
class Changed:
    """A pruned or quantized model. `str(changed)` is the table and the verdict."""

    passed: bool
    """False if its answers are broken, or miss `max_drop`."""
    report: dict[str, Any] = field(repr=False)
    """What the command prints with `--json`."""
    _core: _core.Changed = field(repr=False)

    def save(self, path: StrPath) -> None:
        """Write it as an ONNX file. One that did not pass is refused."""
        self._core.save(path)

    def __str__(self) -> str:
        return self._core.summary.rstrip("\n")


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
    own = {"ratio": share_of("ratio", ratio), "unstructured": unstructured}
    return _change(_core.prune, model, data, labels, own, trial)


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
    return _change(_core.quantize, model, data, labels, {"ranges": ranges}, trial)


def _change(
    run: Callable[..., _core.Changed],
    model: object,
    data: Data | Call,
    labels: ArrayLike | None,
    own: dict[str, Any],
    trial: Trial,
) -> Changed:
    if unknown := sorted(trial.keys() - Trial.__annotations__.keys()):
        raise TypeError(f"{run.__name__}() got an unexpected keyword argument {unknown[0]!r}")
    options = {
        **dict.fromkeys(Trial.__annotations__),
        **trial,
        **own,
        "max_drop": share_of("max_drop", trial.get("max_drop")),
        # Python raises a pending KeyboardInterrupt whenever the engine calls this.
        "stop_requested": lambda: False,
        **given_data_options(trial.get("data_options")),
    }
    classes = None if labels is None else read_labels(labels)
    with open_source(model, data, trial.get("params"), None) as (source, spooled):
        options["labels"] = classes or spooled.labels
        changed = run(source, spooled.samples, options)
    return Changed(changed.passed, json.loads(changed.report), changed)
