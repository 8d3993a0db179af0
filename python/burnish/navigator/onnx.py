"""Optimize an ONNX file."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from burnish._samples.data import StrPath
from burnish.navigator._names import ONNX_RUNTIMES
from burnish.navigator._optimize import optimize_call
from burnish.navigator._settings import OptimizeConfig
from burnish.navigator._source import OnnxSource, Source


@optimize_call(ONNX_RUNTIMES, without=("input_names", "output_names", "model_precision"))
def optimize(model: StrPath, dataloader: Iterable[Any], config: OptimizeConfig) -> Source:
    """Navigator's call. `options` are those of `burnish.optimize`, such as `max_drop`."""
    source = OnnxSource(Path(model).absolute(), config.batching)
    source.add_items(dataloader)
    return source
