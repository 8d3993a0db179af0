"""A Keras model, a SavedModel or a tf.Module as the engine's source."""

import dataclasses
import itertools
import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from burnish import _core
from burnish._base import trees
from burnish._base.arrays import LABELS, Array, Arrays, array_names, as_array, is_array
from burnish._base.calls import Arguments, Call, Namer
from burnish._base.framework import Bound, Export, Exporter, call_seconds
from burnish._base.tensor_info import ValueInfo, numpy_type, type_name
from burnish._errors import InputError, RuntimeFailure, first_line
from burnish._package.call import PytreeCall
from burnish._samples import axes
from burnish._samples.data import Spooled, is_mask
from burnish._samples.labels import doubt_labels
from burnish._samples.recording import Recording
from burnish._sources.tensorflow import shapes
from burnish._sources.tensorflow.hosts import Host
from burnish._sources.tensorflow.items import classes_in, first_of, read_item
from burnish._sources.tensorflow.runner import TensorFlowRunner

Names = Sequence[str] | Callable[[int], str] | None

_ROW_TOLERANCE = 1e-3


@dataclass(frozen=True)
class Options:
    input_names: Names = None
    output_names: Names = None
    batched: bool = True
    """Whether the first axis may count samples."""
    dynamic_axes: Mapping[str, Iterable[int]] | None = None


class TensorFlowModel:
    def __init__(self, host: Host, options: Options) -> None:
        self._host = host
        self._options = options
        self._model = model = host.interface
        self._arguments = model.arguments
        self._notes = list(model.notes)
        self._is_read = False
        self.batched = options.batched
        self.name = model.name
        self.optional_inputs: list[str] = []
        required = model.parameters.required or model.parameters.named[:1] or ["inputs"]
        self.inputs: list[ValueInfo] = model.inputs or [(name, "f32", None) for name in required]

    def _array(self, value: Any, name: str) -> Array:
        """NumPy makes float64 of everything. The engine converts to a type that is declared."""
        array = as_array(value, name)
        is_loose = array.dtype == np.float64 and isinstance(value, np.ndarray)
        keeps = self._model.is_double or self._model.inputs
        return array.astype(np.float32) if is_loose and not keeps else array

    def feed(self, item: Any, number: int = 0) -> tuple[Arrays, Any]:
        """An item's inputs by name, and its target."""
        assert self._arguments is not None
        call, target = read_item(self._model, item)
        try:
            tensors = self._arguments.extract(call.args, call.kwargs)
        except trees.Mismatch as mismatch:
            raise InputError(
                f"batch {number} is another kind of call: "
                f"{mismatch.sentence('the number of arguments')}.\n"
                "Give batches of one structure and the same constants."
            ) from None
        return {name: self._array(tensor, name) for name, tensor in tensors.items()}, target

    def _rename(self, declared: Arguments, first: Any) -> None:
        """Names are given in the item's order, which for a dict is that of its sorted keys."""
        own = [name for name, _, _ in self._model.inputs]
        namer = Namer(self._options.input_names)
        order = sorted(own) if isinstance(first, Mapping) else own
        leaves = {name: namer((), None) for name in order}
        namer.check_count("input")
        call = declared.build({name: np.array(name) for name in own})
        self._arguments = Arguments.of(self._model.parameters, call, lambda _, a: leaves[a.item()])
        inputs = sorted(self._model.inputs, key=lambda info: order.index(info[0]))
        self.inputs = [(leaves[name].name, dtype, shape) for name, dtype, shape in inputs]

    def take_example(self, first: Any) -> None:
        """Learn how the model is called, and whether the first axis counts samples."""
        if not self._model.arguments:
            namer = Namer(self._options.input_names)
            call = read_item(self._model, first)[0]
            self._arguments = Arguments.of(self._model.parameters, call, namer)
            namer.check_count("input")
        elif self._options.input_names:
            self._rename(self._model.arguments, first)
        arrays = self.feed(first)[0]
        if not arrays:
            raise InputError("the samples hold no tensor.\nGive arrays or tensors.")
        if not self._model.arguments:
            self.inputs = [
                (n, type_name(a.dtype), None if a.ndim else ()) for n, a in arrays.items()
            ]
        self.batched = self._options.batched and self._takes_batches(arrays)
        if self._options.batched and not self.batched:
            self._notes.append(
                "The first axis does not count independent samples, so each item of the data is "
                "one sample."
            )
        self._is_read = True

    def _runner(self, inputs: list[ValueInfo]) -> TensorFlowRunner:
        assert self._arguments is not None
        outputs = Namer(self._options.output_names, [name for name, _, _ in inputs])
        runner = TensorFlowRunner(self._host, self._arguments, inputs, outputs)
        outputs.check_count("output")
        return runner

    def _takes_batches(self, arrays: Arrays) -> bool:
        """Whether any number of rows go, and none depends on another."""
        rows = {len(array) for array in arrays.values() if array.ndim}
        if len(rows) != 1 or 0 in rows or self._model.arguments:
            return len(rows) == 1
        last = min(rows.pop(), 2) - 1
        inputs: list[ValueInfo] = [
            (name, type_name(a.dtype), (None, *a.shape[1:])[: a.ndim]) for name, a in arrays.items()
        ]
        try:
            runner = self._runner(inputs)
            together, alone = (
                runner.run({name: a[places] if a.ndim else a for name, a in arrays.items()})
                for places in ([0, last, last], [last])
            )
        except RuntimeFailure:
            return False
        return all(
            np.allclose(many[2:], one, 0, _ROW_TOLERANCE * np.abs(one).max(initial=0), True)
            for many, one in zip(together.values(), alone.values(), strict=True)
            if many.shape[:1] == (3,) and many[2:].shape == one.shape
        )

    def read(self, data: Any) -> Spooled:
        """Spool the caller's batches."""
        first, items = first_of(data)
        if not self._is_read:
            self.take_example(first)
        target = self.feed(first)[1]
        is_labelled = self.batched and classes_in(target) is not None
        is_doubted = target is not None and not is_labelled
        labels: list[int] = []
        masks: Recording[Arrays] = Recording()
        sizes: list[int] = []

        def batches() -> Iterator[Arrays]:
            for arrays, target in map(self.feed, items, itertools.count()):
                if not self.batched:
                    arrays = {name: array[np.newaxis] for name, array in arrays.items()}
                labels.extend((is_labelled and classes_in(target)) or [])
                sizes.append(max((len(a) for a in arrays.values() if a.ndim), default=1))
                if is_doubted and self.batched and is_array(target):
                    mask = as_array(target, LABELS)
                    if is_mask(mask) and len(mask) == sizes[-1]:
                        masks.append({LABELS: mask})
                yield {name: a if a.ndim else np.full(sizes[-1], a) for name, a in arrays.items()}

        samples, targets = _core.spool(batches()), _core.spool(masks)
        spooled = Spooled(
            samples, labels or None, sizes, targets if len(targets) == len(samples) else None
        )
        if is_doubted and (doubt := doubt_labels(self._attempt, spooled)):
            self._notes.append(doubt)
        return spooled

    def _attempt(self, arrays: Arrays) -> Arrays | None:
        inputs: list[ValueInfo] = [(n, type_name(a.dtype), a.shape) for n, a in arrays.items()]
        try:
            return self._runner(inputs).run(arrays)
        except RuntimeFailure:
            return None

    def _learn_from_file(self, sample: Arrays) -> None:
        """Without Python's batches, each array is the argument of its name."""
        feed = {name: self._array(array[np.newaxis], name) for name, array in sample.items()}
        by_position = [name for name in self._model.parameters.names_for(1) if name in feed]
        if not self._model.parameters.named:
            self._options = dataclasses.replace(self._options, input_names=list(feed))
            by_position = list(feed)
        self.take_example(Call(*[feed.pop(name) for name in by_position], **feed))

    def bind(self, samples: _core.Samples) -> Bound:
        keys = array_names(list(samples.shapes(0)), [name for name, _, _ in self.inputs], "input")
        seen = axes.distinct_shapes(samples, keys)
        stored = samples.get(axes.typical(seen))
        sample = {name: stored[key] for name, key in keys.items()}
        from_file = self._arguments is None
        if from_file:
            self._learn_from_file(sample)
        assert self._arguments is not None
        dims = shapes.dims_of(
            self.inputs,
            axes.varying_dims(seen.values()),
            self.batched or from_file,
            self._options.dynamic_axes or {},
        )
        if from_file and not self.batched:
            dims = {name: [1, *sizes[1:]] for name, sizes in dims.items()}
        inputs: list[ValueInfo] = [(name, t, tuple(dims[name])) for name, t, _ in self.inputs]
        example = shapes.example_of(dims, sample)
        example = {name: example[name].astype(numpy_type(dtype)) for name, dtype, _ in inputs}
        try:
            runner = self._runner(inputs)
            # The engine says what is wrong with samples that do not fit.
            outputs = runner.run(example) if shapes.fits(dims, example) else {}
        except RuntimeFailure as error:
            found = ", ".join(f"'{n}' {a.dtype}{list(a.shape)}" for n, a in example.items())
            raise InputError(
                f"{self.name} fails on a sample ({found}): {first_line(error)}.\n"
                "Give batches as the model takes them, with their batch axis."
            ) from error

        call = {"kind": "pytree", **self._arguments.to_json()}
        call["batched"] = any(example[name].ndim > array.ndim for name, array in sample.items())
        call["result"] = trees.to_json(runner.result)
        package = PytreeCall(call, inputs, lambda _: dict(outputs))
        given = self._arguments.build(example)

        def export(folder: Path) -> Export:
            return Export(runner.export(folder), axes.unseen_shapes(dims, example))

        return Bound(
            inputs,
            [(name, type_name(a.dtype), (None,) * a.ndim) for name, a in outputs.items()],
            json.dumps(call),
            self._model.threads,
            call_seconds(lambda: package(given.args, given.kwargs)) if outputs else 0.0,
            [runner],
            [Exporter("exported", export)],
            self._notes,
        )
