"""Keras models, SavedModels and tf.Modules."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from burnish._base.arrays import Array, as_array, is_array
from burnish._base.calls import Arguments, Namer
from burnish._base.framework import Export, Exporter
from burnish._base.imports import is_a
from burnish._samples import axes
from burnish._samples.items import Reader
from burnish._sources.adapter import Adapter, Example, Options, Prepared
from burnish._sources.source import FrameworkSource
from burnish._sources.tensorflow.hosts import Host, Remote, host_of
from burnish._sources.tensorflow.items import read_item
from burnish._sources.tensorflow.runner import TensorFlowRunner


class TensorFlowAdapter(Adapter[TensorFlowRunner]):
    row_tolerance = 1e-3

    def __init__(self, host: Host, options: Options) -> None:
        self._host = host
        self._model = model = host.interface
        super().__init__(model.name, model.parameters, options)
        self.declared, self.inputs = model.arguments, model.inputs
        self.notes += model.notes

    def array(self, value: Any, name: str) -> Array:
        array = as_array(value, name)
        # NumPy makes float64 of everything. The core converts to a type that is declared.
        is_loose = array.dtype == np.float64 and isinstance(value, np.ndarray)
        keeps = self._model.is_double or self.declared
        return array.astype(np.float32) if is_loose and not keeps else array

    def items(self, data: Any) -> Any:
        if is_a(data, "keras", "utils", "PyDataset"):
            return map(data.__getitem__, range(len(data)))
        return [data] if is_array(data) or isinstance(data, tuple) else data

    def readers(self, first: Any) -> list[Reader]:
        if self._model.arguments and self.options.input_names:
            self._rename(self._model.arguments, first)
        return [partial(read_item, self._model)]

    def _rename(self, declared: Arguments, first: Any) -> None:
        """Names are given in the item's order, which for a dict is that of its sorted keys."""
        inputs = sorted(self._model.inputs) if isinstance(first, Mapping) else self._model.inputs
        namer = Namer(self.options.input_names)
        leaves = {name: namer((), None) for name, _, _ in inputs}
        namer.check_count("input")
        call = declared.build({name: np.array(name) for name in leaves})
        self.declared = Arguments.of(self.parameters, call, lambda _, a: leaves[a.item()])
        self.inputs = [(leaves[name].name, dtype, shape) for name, dtype, shape in inputs]

    def flatten(self, arguments: Arguments, tensors: dict[str, Any]) -> TensorFlowRunner:
        return TensorFlowRunner(self._host, arguments, list(tensors), self.options.output_names)

    def prepare(self, flat: TensorFlowRunner, example: Example) -> Prepared:
        arrays, dims = example.arrays, example.dims
        flat.trace(axes.value_infos(arrays, dims))
        fits = all(
            len(dims[name]) == array.ndim
            and all(
                isinstance(d, str) or d == n for d, n in zip(dims[name], array.shape, strict=True)
            )
            for name, array in arrays.items()
        )

        def export(folder: Path) -> Export:
            return Export(flat.export(folder), axes.unseen_shapes(dims, arrays))

        outputs = flat.run(arrays) if fits else {}
        exporters = [Exporter("exported", export)]
        return Prepared(dims, flat.result, outputs, arrays, self._model.threads, [flat], exporters)


def open_object(model: Any, options: Options) -> FrameworkSource:
    return FrameworkSource(TensorFlowAdapter(host_of(model), options))


def open_path(path: Path) -> FrameworkSource:
    return FrameworkSource(TensorFlowAdapter(Remote(path), Options()))
