"""A PyTorch module as the engine's source."""

import dataclasses
import itertools
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from burnish import _core
from burnish._base import trees
from burnish._base.arrays import Arrays, array_names, to_arrays
from burnish._base.calls import Call
from burnish._base.framework import Bound, call_seconds
from burnish._base.tensor_info import ValueInfo, type_name
from burnish._errors import InputError, Unsupported
from burnish._inspection.stateless import check_stateless, listed
from burnish._package.call import DropIn
from burnish._samples import axes
from burnish._samples.data import Spooled
from burnish._samples.labels import doubt_labels
from burnish._samples.spool import first_of, spool_calls
from burnish._sources.torch.export import Graphs
from burnish._sources.torch.flat import Flat, reason_of, true_float32
from burnish._sources.torch.runners import runners_of
from burnish._sources.torch.source import Names, Source
from burnish._sources.torch.spare import spare_arguments
from burnish._sources.torch.subject import Subject
from burnish._sources.torch.tensors import to_tensors

_EXPORT_BATCH = 2


@dataclass(frozen=True)
class ExportOptions:
    input_names: Names = None
    output_names: Names = None
    batched: bool | None = None
    """Whether the first axis counts samples. None finds out."""
    dynamic_axes: Mapping[str, Iterable[int]] | None = None
    opset: int | None = None
    is_part: bool = False
    """Whether the caller goes on using the module, and may read what a call leaves in it."""


class TorchModel:
    """`inputs` says what is known without samples. There, a named axis is meant to be dynamic."""

    def __init__(
        self,
        module: torch.nn.Module,
        options: ExportOptions | None = None,
        *,
        name: str = "",
        owned: bool = False,
        inputs: list[ValueInfo] | None = None,
    ) -> None:
        self._options = options or ExportOptions()
        self._source = Source(
            module, name, owned, self._options.input_names, self._options.output_names
        )
        self.name = self._source.name
        self._parameters = self._source.parameters
        self._notes = list(self._source.notes)
        self._flat: Flat | None = None
        self._whole: bool | None = None

        named = self._parameters.named
        required = self._parameters.required or named[:1] or ["input"]
        self.inputs = inputs or [(name, "f32", None) for name in required]
        self.optional_inputs = list(named)

    def take_example(
        self, example: Any, dynamic: Mapping[int, Mapping[int, str]] | None = None
    ) -> None:
        """Learn how the module is called. `dynamic` names axes, by each tensor's id."""
        reader, self._flat, arrays = self._source.choose_reader(example)
        call = reader(example).call
        tensors = self._flat.arguments.extract(call.args, call.kwargs)
        batched = dynamic is None and self._flat.takes_batches(arrays)
        self.optional_inputs = []
        self.inputs = []
        for name, array in arrays.items():
            named = {0: axes.BATCH} if batched else (dynamic or {}).get(id(tensors[name]), {})
            shape = tuple(named.get(axis, size) for axis, size in enumerate(array.shape))
            self.inputs.append((name, type_name(array.dtype), shape))

    def read(self, data: Any) -> Spooled:
        """Spool the caller's batches."""
        first, items = first_of(data)
        reader, flat, arrays = self._source.choose_reader(first)
        batched = self._options.batched is not False and flat.takes_batches(arrays)
        if not batched and self._options.batched is not False:
            self._notes.append(
                "The first axis does not count independent samples, so each item of the data is "
                "one sample, and only axes that vary in the data are dynamic."
            )
        self._flat, self._whole = flat, not batched
        self.inputs = [(name, type_name(a.dtype), (None,) * a.ndim) for name, a in arrays.items()]
        item = reader(first)
        if item.dropped:
            self._notes.append(f"Not used, as the module takes no such: {', '.join(item.dropped)}.")
        spooled = spool_calls(
            map(reader, items), flat.arguments, self._source.array, whole=not batched
        )
        if item.target is not None and (doubt := doubt_labels(flat.attempt, spooled)):
            self._notes.append(doubt)
            return dataclasses.replace(spooled, labels=None)
        return spooled

    def _keys(self, samples: _core.Samples) -> dict[str, str]:
        """For each input, its array among the samples."""
        found = list(samples.shapes(0))
        names = self._flat.input_names if self._flat else [name for name, _, _ in self.inputs]
        given = [name for name in self.optional_inputs if name in found and name != "labels"]
        # A module with only optional parameters needs just some of them.
        if not self._flat:
            needed = [n for n in names if n in self._parameters.required or not given]
            names = list(dict.fromkeys([*given, *needed]))
        return array_names(found, names, "argument")

    def _call_by_name(self, arrays: Arrays) -> Call:
        leading = self._parameters.names_for(1) if self._parameters.named else list(arrays)
        by_position = list(itertools.takewhile(arrays.__contains__, leading))
        rest = {name: array for name, array in arrays.items() if name not in by_position}
        return Call(*[arrays[name] for name in by_position], **rest)

    def _example(self, sample: Arrays) -> tuple[Flat, Arrays, axes.Dims]:
        """One call made of the sample, and the batch axis of each input that has one."""
        declared = {name: shape for name, _, shape in self.inputs if shape is not None}
        # These have no batch axis: a sample is the whole tensor.
        plain = [n for n, shape in declared.items() if n in sample and len(shape) == sample[n].ndim]
        fixed = [
            s[0] for n, s in declared.items() if s and n not in plain and isinstance(s[0], int)
        ]

        def call_of(rows: int) -> Arrays:
            return {n: a if n in plain else np.stack([a] * rows) for n, a in sample.items()}

        batch: int | str = fixed[0] if fixed else 1
        flat = self._flat or self._source.flatten(self._call_by_name(call_of(int(batch))))[0]
        example = call_of(int(batch))
        if not fixed and len(plain) < len(sample):
            if self._whole is False or flat.takes_batches(example):
                batch, example = axes.BATCH, call_of(_EXPORT_BATCH)
            else:
                self._notes.append("The module's samples depend on their batch, so it stays at 1.")
        return flat, example, {name: [] if name in plain else [batch] for name in sample}

    def _dims(self, flat: Flat, example: Arrays, dims: axes.Dims) -> axes.Dims:
        """With the axes that are dynamic by declaration or custom, if the module agrees."""
        hinted = {name: list(sizes) for name, sizes in dims.items()}
        for name, _, shape in self.inputs:
            if shape and name in hinted and len(shape) == len(hinted[name]):
                for axis, size in enumerate(shape):
                    if isinstance(size, str) and size != axes.BATCH:
                        hinted[name][axis] = size
        tokens = [n for n in axes.TOKEN_INPUTS if n in dims and len(dims[n]) == 2]
        if "input_ids" in tokens and len({example[name].shape for name in tokens}) == 1:
            for name in tokens:
                hinted[name][1] = axes.TOKENS
        trials = axes.unseen_shapes(hinted, example)[1:]
        if hinted != dims and any(flat.attempt(axes.resized(example, s)) for s in trials):
            dims = hinted
        return axes.with_wanted(dims, self._options.dynamic_axes or {})

    def _check_state(self, subject: Subject, other: Arrays) -> None:
        """`other` is a second sample."""
        example = subject.example
        second = {
            name: np.resize(other[name], a.shape).astype(a.dtype) for name, a in example.items()
        }
        shapes = axes.affordable(axes.unseen_shapes(subject.dims, example)[1::2])
        calls = [example, second, *(axes.resized(example, each) for each in shapes)]
        records = check_stateless(self.name, subject.state, subject.flat.repeatably, calls)
        if records and self._options.is_part:
            raise Unsupported(
                f"each call leaves something in {listed(records)}, which a package would not.\n"
                "Return that instead, or wrap the modules in it."
            )

    def bind(self, samples: _core.Samples) -> Bound:
        keys = self._keys(samples)
        seen = axes.distinct_shapes(samples, keys)
        stored = samples.get(axes.typical(seen))
        sample = {name: stored[key] for name, key in keys.items()}
        if self._whole is None:
            sample = {name: self._source.array(array, name) for name, array in sample.items()}
        flat, example, dims = self._example(sample)
        batched = any(dims.values())
        for name, sizes in axes.varying_dims(seen.values()).items():
            dims[name] += [
                size if isinstance(size, int) else f"{name}_{len(dims[name]) + axis}"
                for axis, size in enumerate(sizes)
            ]
        dims = self._dims(flat, example, dims)
        inputs: list[ValueInfo] = [
            (name, type_name(array.dtype), tuple(dims[name])) for name, array in example.items()
        ]

        subject = Subject(flat, dims, example, self._source.state)
        other = samples.get(0 if axes.typical(seen) else len(samples) - 1)
        self._check_state(subject, {name: other[key] for name, key in keys.items()})
        try:
            with true_float32():
                outputs = to_arrays(flat.named(to_tensors(example)))
        except Exception as error:
            raise InputError(
                f"{self.name} fails on a sample: {reason_of(error)}.\n"
                "Check that the samples have the shapes and types that it was made for."
            ) from error
        graphs = Graphs(subject, self._options.opset)
        spare = spare_arguments(flat, example, self._parameters)
        arguments = dataclasses.replace(flat.arguments, spare=spare)
        call = {"kind": "torch", "weights": self._source.fingerprint, **arguments.to_json()}
        call |= {"code": self._source.code, "written": flat.written}
        call["batched"] = batched
        call["result"] = trees.to_json(flat.result)
        package = DropIn(call, inputs, lambda _: dict(outputs))
        given = flat.arguments.build(to_tensors(example))
        return Bound(
            inputs,
            [(name, type_name(a.dtype), (None,) * a.ndim) for name, a in outputs.items()],
            json.dumps(call),
            torch.get_num_threads(),
            call_seconds(lambda: package(given.args, given.kwargs)),
            runners_of(graphs),
            graphs.exporters(),
            self._notes,
        )
