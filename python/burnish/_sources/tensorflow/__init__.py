"""Keras models and SavedModels as the engine's source. Importing this does not load TensorFlow."""

from pathlib import Path
from typing import Any

from burnish._sources.table import DynamicAxes
from burnish._sources.tensorflow.hosts import Remote, host_of
from burnish._sources.tensorflow.model import Options, TensorFlowModel


def open_object(model: Any, dynamic_axes: DynamicAxes) -> TensorFlowModel:
    return TensorFlowModel(host_of(model), Options(dynamic_axes=dynamic_axes))


def open_path(path: Path) -> TensorFlowModel:
    return TensorFlowModel(Remote(path), Options())
