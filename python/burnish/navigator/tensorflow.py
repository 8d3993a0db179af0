"""Optimize a Keras model, a tf.Module or a loaded SavedModel."""

from collections.abc import Iterable
from functools import partial
from typing import Any

from burnish._sources.tensorflow.adapter import open_object
from burnish.navigator._framework_source import RecordedSource
from burnish.navigator._names import TENSORFLOW_RUNTIMES
from burnish.navigator._optimize import optimize_call
from burnish.navigator._settings import OptimizeConfig
from burnish.navigator._source import Source


@optimize_call(TENSORFLOW_RUNTIMES, without=("model_precision",))
def optimize(model: Any, dataloader: Iterable[Any], config: OptimizeConfig) -> Source:
    """Navigator's call. `options` are those of `burnish.optimize`, such as `max_drop`."""
    return RecordedSource(TENSORFLOW_RUNTIMES, partial(open_object, model), config, dataloader)
