"""bench(): what each technique buys."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import ArrayLike

from burnish import _core
from burnish._base.calls import Call
from burnish._commands.common import ProgressFunction, Result, options_for
from burnish._samples.data import Data, DataOptions, StrPath
from burnish._sources.table import open_source, with_tokenizer


@dataclass(frozen=True)
class Bench(Result):
    """`str(bench)` is the tables."""

    markdown: str = field(repr=False)
    _core: _core.Bench = field(repr=False)

    def save(self, path: StrPath) -> None:
        """Write the form that the ending names: .json, .txt, .md or .html."""
        self._core.save(path)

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
    """Measure each technique on a model, with no budget.

    `model` is what `optimize` takes, or a short name such as "resnet". `types` and `batch_sizes`
    are the command's --type and --batch-size; the other options have its flags' names, or are as
    for `optimize`.
    """
    options = options_for("bench", locals())
    generates = metric in (None, "perplexity")
    with open_source(model, data, params, None, generates) as (source, spooled):
        options = with_tokenizer(options, source, spooled.samples or data_dir)
        own = _core.bench(source, spooled, options)
    return Bench(json.loads(own.report), own.summary, own.markdown, own)
