"""bench(): what each technique buys."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import ArrayLike

from burnish import _core
from burnish._base.calls import Call
from burnish._commands.optimize import ProgressFunction, share_of
from burnish._samples.data import Data, DataOptions, StrPath, read_labels
from burnish._samples.data import data_options as given_data_options
from burnish._sources.table import open_source, with_tokenizer


@dataclass(frozen=True)
class Bench:
    """`str(bench)` is the tables."""

    report: dict[str, Any] = field(repr=False)
    """What `burnish bench --json` prints."""
    markdown: str = field(repr=False)
    _core: _core.Bench = field(repr=False)

    def save(self, path: StrPath) -> None:
        """Write the form that the ending names: .json, .txt, .md or .html."""
        self._core.save(path)

    def __str__(self) -> str:
        return self._core.summary.rstrip("\n")

    def _repr_markdown_(self) -> str:
        return self.markdown


def bench(
    model: object,
    data: Data | Call | None = None,
    labels: ArrayLike | None = None,
    *,
    params: Any = None,
    types: str | Sequence[str] | None = None,
    device: str | None = None,
    use_fp16: bool = False,
    use_jit: bool = False,
    model_dir: StrPath | None = None,
    model_filename: StrPath | None = None,
    pruning_ratio: float | str | None = None,
    structural_pruning: bool = False,
    batch_sizes: int | Sequence[int] | None = None,
    n_runs: int | None = None,
    dataset_size: int | None = None,
    calibration_size: int | None = None,
    data_dir: StrPath | None = None,
    subset_name: str | None = None,
    pretrained_model_name: str | None = None,
    random_weights: bool = False,
    metric: str | None = None,
    threads: int | None = None,
    seed: int | None = None,
    shapes: Mapping[str, Sequence[int]] | None = None,
    data_options: DataOptions | None = None,
    progress: bool | ProgressFunction | None = None,
) -> Bench:
    """Measure each technique on a model, with no gate.

    `model` is what `optimize` takes, or a short name such as "resnet". `types` and `batch_sizes`
    are the command's --type and --batch-size; the other options have its flags' names, or are as
    for `optimize`.
    """
    options: dict[str, object] = {
        "types": [types] if isinstance(types, str) else types,
        "device": device,
        "use_fp16": use_fp16,
        "use_jit": use_jit,
        "model_dir": model_dir,
        "model_filename": model_filename,
        "pruning_ratio": share_of("pruning_ratio", pruning_ratio),
        "structural_pruning": structural_pruning,
        "batch_sizes": [batch_sizes] if isinstance(batch_sizes, int) else batch_sizes,
        "n_runs": n_runs,
        "dataset_size": dataset_size,
        "calibration_size": calibration_size,
        "data_dir": data_dir,
        "subset_name": subset_name,
        "pretrained_model_name": pretrained_model_name,
        "random_weights": random_weights,
        "metric": metric,
        "threads": threads,
        "seed": seed,
        "shapes": shapes,
        "progress": progress,
        # Python raises a pending KeyboardInterrupt whenever the engine calls this.
        "stop_requested": lambda: False,
        **given_data_options(data_options),
    }
    classes = None if labels is None else read_labels(labels)
    generates = metric in (None, "perplexity")
    with open_source(model, data, params, None, generates) as (source, spooled):
        options["labels"] = classes or spooled.labels
        options = with_tokenizer(options, source, spooled.samples or data_dir)
        result = _core.bench(source, spooled.samples, options)
    return Bench(json.loads(result.report), result.markdown, result)
