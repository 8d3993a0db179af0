"""A package's answers to a file of raw inputs: as JSON Lines, or beside those of its source."""

import json
import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from burnish import _core
from burnish._package.changes_page import page_of
from burnish._package.prediction import Predictor
from burnish._readers.findings import Findings
from burnish._readers.labels import NO_LABELS
from burnish._readers.request import Request


def _plain(value: Any) -> Any:
    """A mask becomes COCO's runs: column by column, from a run of background."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, np.ndarray):
        return [float(f"{number:.9g}") for number in value.tolist()]
    inside = np.asarray(value).T.ravel() > 0
    ends = np.flatnonzero(np.diff(inside, prepend=False, append=not inside[-1]))
    return {"size": [value.height, value.width], "counts": np.diff(ends, prepend=0).tolist()}


def json_lines(
    core: _core.Package,
    path: Path,
    side_files: Mapping[str, Path],
    batch: int | None,
    text_columns: list[str],
    label_column: str,
) -> Iterator[str]:
    predictor = Predictor(core, side_files)
    inputs = predictor.task.inputs(Request(path, text_columns, NO_LABELS))
    answers = predictor.answers(inputs, batch, None, **predictor.task.whole_answers)
    for given, answer in zip(inputs, answers, strict=True):
        yield json.dumps({"input": given, "output": answer}, default=_plain)


def changes_page(
    core: _core.Package,
    path: Path,
    side_files: Mapping[str, Path],
    text_columns: list[str],
    label_column: str,
) -> str:
    """The package's last variant is lossless, and stands for the source."""
    refusal = (
        "it has no answers to show side by side.\n"
        "Optimize the model with --task. The report lists the samples that changed most."
    )
    predictor = Predictor(core, side_files, refusal=refusal)
    variants = core.variants()
    source = replace(predictor.runner, run=partial(core.run_variant, len(variants) - 1))
    request = Request(path, text_columns, label_column, Findings(warns=False))
    changes = list(predictor.task.changes(request, source, predictor.runner))
    return page_of(changes, json.loads(core.report())["source"], variants[0][0])
