"""A model in any framework as the core's source: how it is called, and which axes are dynamic."""

import itertools
import json
import timeit
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from burnish import _core
from burnish._base import trees
from burnish._base.arrays import LABELS, Arrays, array_names, described, to_arrays
from burnish._base.calls import Arguments, Call, Namer, Names
from burnish._base.framework import Bound
from burnish._base.tensor_info import ValueInfo, numpy_type
from burnish._errors import InputError, RuntimeFailure, Unsupported, first_line
from burnish._package.call import DROP_INS
from burnish._samples import axes
from burnish._samples.data import Spooled
from burnish._samples.items import Reader
from burnish._samples.labels import doubt_labels
from burnish._samples.spool import first_of, spool_calls, tensors_in
from burnish._sources.adapter import Adapter, Example, FlatModel
from burnish._sources.images import holds_images, image_shape

# Exporters take a size of 1 for a constant.
_EXPORT_BATCH = 2
_OVERHEAD_CALLS = 50


class FrameworkSource:
    """`inputs` says what is known without samples. There, a named axis is meant to be dynamic."""

    def __init__(self, adapter: Adapter[Any], inputs: list[ValueInfo] | None = None) -> None:
        self._adapter = adapter
        self._flat: FlatModel | None = None
        # These two are known only of batches from Python.
        self._reader: Reader | None = None
        self._batched: bool | None = None
        self.name = adapter.name
        named = adapter.parameters.named
        required = adapter.parameters.required or named[:1] or ["input"]
        self.inputs = inputs or adapter.inputs or [(name, "f32", None) for name in required]
        self.optional_inputs = [] if adapter.declared else list(named)

    def _converted(self, tensors: Mapping[str, Any]) -> Arrays:
        return {name: self._adapter.array(tensor, name) for name, tensor in tensors.items()}

    def _flatten(self, call: Call, names: Names) -> tuple[FlatModel, dict[str, Any]]:
        adapter = self._adapter
        if arguments := adapter.declared:
            found = tensors_in(arguments, call)
            tensors = {name: found[name] for name, _, _ in adapter.inputs}
        else:
            inputs = Namer(names)
            arguments = Arguments.of(adapter.parameters, call, inputs)
            inputs.check_count("input")
            tensors = inputs.tensors
        if not tensors:
            raise InputError(
                "the samples hold no tensor.\n"
                'Give arrays or tensors; a tokenizer returns them with return_tensors="pt".'
            )
        return adapter.flatten(arguments, tensors), tensors

    def _choose_reader(self, first: Any) -> tuple[Reader, FlatModel, dict[str, Any]]:
        """The first way to read this item of the data that the model accepts."""
        errors = []
        for reader in self._adapter.readers(first):
            try:
                return reader, *self._flatten(reader(first).call, self._adapter.options.input_names)
            except (InputError, Unsupported) as error:
                errors.append(error)
        raise errors[0]

    def _takes_batches(self, flat: FlatModel, arrays: Arrays) -> bool:
        adapter = self._adapter
        if adapter.declared:
            return axes.shared_rows(arrays) is not None
        return axes.takes_batches(flat.attempt, arrays, adapter.needs_rows, adapter.row_tolerance)

    def take_path(self, path: Path) -> None:
        """Learn how images should be read, if that is what the path holds."""

        def takes(shape: tuple[int, ...]) -> bool:
            try:
                return bool(self._flatten(Call(np.zeros(shape, np.float32)), None))
            except (InputError, Unsupported):
                return False

        if not self._adapter.channels_first and len(self.inputs) == 1 and holds_images(path):
            self.inputs = [(self.inputs[0][0], "f32", image_shape(takes))]

    def take_example(
        self, example: Any, dynamic: Mapping[int, Mapping[int, str]] | None = None
    ) -> None:
        """Learn the call and its shapes. `dynamic` names axes, by each tensor's id."""
        _, self._flat, tensors = self._choose_reader(example)
        arrays = self._converted(tensors)
        batched = dynamic is None and self._takes_batches(self._flat, arrays)
        dims: axes.Dims = {}
        for name, array in arrays.items():
            named = {0: axes.BATCH} if batched else (dynamic or {}).get(id(tensors[name]), {})
            dims[name] = [named.get(axis, size) for axis, size in enumerate(array.shape)]
        self.inputs, self.optional_inputs = axes.value_infos(arrays, dims), []

    def take_batch(self, first: Any) -> bool:
        """Learn how the data's items are read. Gives whether every input has a row per sample."""
        adapter = self._adapter
        self._reader, self._flat, tensors = self._choose_reader(first)
        arrays = self._converted(tensors)
        self._batched = adapter.options.batched and self._takes_batches(self._flat, arrays)
        if adapter.options.batched and not self._batched:
            adapter.notes.append(
                "The first axis does not count independent samples, so each item of the data is "
                "one sample, and only axes that vary in the data are dynamic."
            )
        self.inputs, self.optional_inputs = adapter.inputs or axes.value_infos(arrays), []
        return self._batched and all(array.ndim for array in arrays.values())

    def feeder(self) -> Callable[[Any], Arrays]:
        """Gives an item's inputs by name, and does not keep the model alive."""
        assert self._reader and self._flat
        reader, arguments = self._reader, self._flat.arguments
        return lambda item: to_arrays(tensors_in(arguments, reader(item).call))

    def read(self, data: Any) -> Spooled:
        """Spool the caller's batches."""
        adapter = self._adapter
        first, items = first_of(adapter.items(data))
        if self._reader is None:
            self.take_batch(first)
        assert self._reader and self._flat
        item, flat = self._reader(first), self._flat
        if item.dropped:
            adapter.notes.append(
                f"Not used, as the model takes no such: {', '.join(item.dropped)}."
            )
        calls = map(self._reader, items)
        spooled = spool_calls(calls, flat.arguments, adapter.array, whole=not self._batched)
        is_settled = item.target is None or (item.is_labelled and spooled.labels)
        if not is_settled and (doubt := doubt_labels(flat.attempt, spooled)):
            adapter.notes.append(doubt)
            return replace(spooled, labels=None)
        return spooled

    def _keys(self, samples: _core.Samples) -> dict[str, str]:
        """For each input, its array among the samples."""
        found = list(samples.shapes(0))
        names = [name for name, _, _ in self.inputs]
        # A model with only optional parameters needs just some of them.
        if given := [name for name in self.optional_inputs if name in found and name != LABELS]:
            needed = [name for name in names if name in self._adapter.parameters.required]
            names = list(dict.fromkeys(given + needed))
        return array_names(found, names, "input" if self._adapter.declared else "argument")

    def _flatten_by_name(self, arrays: Arrays) -> FlatModel:
        """Without Python's batches, each array is the argument of its name."""
        parameters = self._adapter.parameters
        leading = parameters.names_for(1) if parameters.named else list(arrays)
        by_position = list(itertools.takewhile(arrays.__contains__, leading))
        rest = {name: arrays[name] for name in sorted(arrays) if name not in by_position}
        call = Call(*[arrays[name] for name in by_position], **rest)
        if declared := self._adapter.declared:
            call = declared.build(arrays)
        return self._flatten(call, [*by_position, *rest])[0]

    def _call_of(self, sample: Arrays) -> tuple[FlatModel, Arrays, axes.Dims]:
        """One call made of the sample, and the batch axis of each input that has one."""
        shapes = {name: shape for name, _, shape in self.inputs if shape is not None}
        # These have no batch axis: a sample is the whole tensor.
        plain = [n for n, a in sample.items() if n in shapes and len(shapes[n]) == a.ndim]
        plain = list(sample) if self._batched is False else plain
        fixed = [s[0] for n, s in shapes.items() if s and n not in plain and isinstance(s[0], int)]

        def stacked(rows: int) -> Arrays:
            return {n: a if n in plain else np.stack([a] * rows) for n, a in sample.items()}

        batch: int | str = fixed[0] if fixed else 1
        flat = self._flat or self._flatten_by_name(stacked(int(batch)))
        sample = {name: sample[name] for name in flat.input_names}
        if self._reader is None:
            sample = self._converted(sample)
        if not fixed and len(plain) < len(sample):
            if self._batched or self._takes_batches(flat, stacked(1)):
                batch = axes.BATCH
            else:
                self._adapter.notes.append(
                    "The model's samples depend on their batch, so it stays at 1."
                )
        arrays = stacked(batch if isinstance(batch, int) else _EXPORT_BATCH)
        return flat, arrays, {name: [] if name in plain else [batch] for name in sample}

    def _dims(
        self, flat: FlatModel, arrays: Arrays, first: axes.Dims, rest: axes.Dims
    ) -> axes.Dims:
        """From the batch axes and the samples' own. What the model declares goes before both."""
        declared = {name: shape for name, _, shape in self._adapter.inputs if shape is not None}
        dims: axes.Dims = {}
        for name in arrays:
            sizes = list(declared.get(name, first[name] + rest[name]))
            if first[name] and sizes[:1] == [None]:
                sizes[0] = axes.BATCH
            dims[name] = [
                size if isinstance(size, int) or size == axes.BATCH else f"{name}_{axis}"
                for axis, size in enumerate(sizes)
            ]
        dims = self._adapter.widen(flat, self.inputs, arrays, dims)
        wanted = axes.with_wanted(dims, self._adapter.options.dynamic_axes)
        if fixed := [name for name in declared if wanted[name] != dims[name]]:
            raise InputError(
                f"dynamic_axes names an axis of '{fixed[0]}' that the model fixes: "
                f"{list(declared[fixed[0]])}.\nBuild the model with None for that size."
            )
        return wanted

    def bind(self, samples: _core.Samples) -> Bound:
        keys = self._keys(samples)
        seen = axes.distinct_shapes(samples, keys)
        typical = axes.typical(seen)
        sample, other = (
            {name: stored[key] for name, key in keys.items()}
            for stored in map(samples.get, (typical, 0 if typical else len(samples) - 1))
        )
        flat, arrays, first = self._call_of(sample)
        arrays |= {n: arrays[n].astype(numpy_type(dtype)) for n, dtype, _ in self._adapter.inputs}
        dims = self._dims(flat, arrays, first, axes.varying_dims(seen.values()))
        try:
            made = self._adapter.prepare(flat, Example(arrays, dims, list(seen.values()), other))
        except RuntimeFailure as failure:
            raise InputError(
                f"{self.name} fails on a sample ({described(arrays)}): {first_line(failure)}.\n"
                "Give the shapes and types that it was made for, with their batch axis."
            ) from failure

        inputs = axes.value_infos(arrays, made.dims)
        call = {**flat.arguments.to_json(), **made.call, "batched": any(first.values())}
        call["result"] = trees.to_json(made.result)
        # What converting the arguments and the result costs can decide a tiny model's race.
        package = DROP_INS[call["kind"]](call, inputs, lambda _: dict(made.outputs))
        given = flat.arguments.build(made.tensors)
        timer = timeit.Timer(lambda: package(given.args, given.kwargs))
        with made.scope():
            overhead = min(timer.repeat(_OVERHEAD_CALLS, 1)) if made.outputs else 0.0
        return Bound(
            inputs,
            axes.value_infos(made.outputs),
            json.dumps(call),
            made.threads,
            overhead,
            made.runners,
            made.exporters,
            self._adapter.notes,
        )
