"""PyTorch modules, each through a working copy."""

import contextlib
from typing import Any

import numpy as np
import torch

from burnish._base import trees
from burnish._base.arrays import Array, Arrays, described, to_array
from burnish._base.calls import Arguments, Call, Namer, Parameters
from burnish._base.tensor_info import ValueInfo
from burnish._errors import InputError, Unsupported
from burnish._inspection.state import State
from burnish._inspection.stateless import check_stateless, listed
from burnish._samples import axes
from burnish._sources.adapter import Adapter, Example, Options, Prepared, result_tree
from burnish._sources.failures import as_runtime_failure, reason_of
from burnish._sources.source import FrameworkSource
from burnish._sources.torch import weights
from burnish._sources.torch.code import code_fingerprint
from burnish._sources.torch.export import Graphs
from burnish._sources.torch.flat import Flat, Tensors, to_tensors, true_float32
from burnish._sources.torch.runners import runners_of
from burnish._sources.torch.spare import spare_arguments
from burnish._sources.torch.subject import Subject


class TorchAdapter(Adapter[Flat]):
    def __init__(self, module: torch.nn.Module, options: Options, name: str, owned: bool) -> None:
        if any(tensor.is_meta for tensor in module.parameters()):
            raise InputError(
                f"{name} has weights on the meta device.\nLoad its weights, then optimize it."
            )
        code = code_fingerprint(weights.unwrapped(module))
        self._call = {"kind": "torch", "weights": weights.fingerprint(module), "code": code}
        self._narrow = weights.narrow_type(module)
        self._module, notes = weights.working_copy(module, owned)
        super().__init__(name, Parameters.of(self._module), options)
        self.notes += notes
        self.needs_rows = any(getattr(m, "batch_first", True) is False for m in module.modules())
        self._state = State(self._module)
        self._is_double = any(p.dtype == torch.float64 for p in self._module.parameters())

    def array(self, value: Any, name: str) -> Array:
        array = to_array(value, name)
        # NumPy makes float64 of everything.
        is_loose = array.dtype == np.float64 and not isinstance(value, torch.Tensor)
        if array.dtype == np.float16 or (is_loose and not self._is_double):
            return array.astype(np.float32)
        return array

    def flatten(self, arguments: Arguments, tensors: dict[str, Any]) -> Flat:
        """Runs the call once, to learn the structure of its result."""
        arrays = {name: self.array(tensor, name) for name, tensor in tensors.items()}
        with torch.inference_mode(False):  # Such tensors count their writes.
            tensors = to_tensors(arrays)
        call = arguments.build(tensors)
        try:
            with true_float32():
                result = self._module(*call.args, **call.kwargs)
        except Exception as error:  # A module's own code may raise anything.
            raise InputError(
                f"{self.name} fails on the first sample ({described(arrays)}): "
                f"{reason_of(error)}.\n"
                "Give batches as the module takes them, with their batch axis."
            ) from error
        finally:
            self._state.restore()
        self._check_containers(arguments, call, tensors, result)
        outputs = Namer(self.options.output_names, list(arrays))
        tree = result_tree(self.name, result, outputs, self._narrow_type)
        after = Namer(None, [*arrays, *outputs.tensors])
        written = {
            name: after((f"{name}_after",), tensor).name
            for name, tensor in tensors.items()
            if tensor._version or tensor.detach().numpy().tobytes() != arrays[name].tobytes()
        }
        return Flat(self._module, arguments, list(arrays), tree, written)

    def _narrow_type(self, _: trees.Path, tensor: Any) -> str:
        return self._narrow * (isinstance(tensor, torch.Tensor) and tensor.is_floating_point())

    def _check_containers(
        self, arguments: Arguments, call: Call, tensors: Tensors, result: Any
    ) -> None:
        """A list or dict that the module fills and returns is its result, and not its state."""
        for name, value in (
            dict(zip(arguments.positional, call.args, strict=False)) | call.kwargs
        ).items():
            found: Tensors = {}
            with contextlib.suppress(trees.Mismatch):
                arguments.trees[name].extract(value, found)
                if all(tensor is tensors[key] for key, tensor in found.items()):
                    continue
            if value is not result:
                raise Unsupported(
                    f"{self.name} changes its argument '{name}', which a package would not.\n"
                    "Make it work on a copy, and return what the caller needs."
                )

    def widen(
        self, flat: Flat, inputs: list[ValueInfo], arrays: Arrays, dims: axes.Dims
    ) -> axes.Dims:
        """With those that `inputs` names and the length of tokens, if the module agrees."""
        hinted = {name: list(sizes) for name, sizes in dims.items()}
        for name, _, shape in inputs:
            if shape and name in hinted and len(shape) == len(hinted[name]):
                for axis, size in enumerate(shape):
                    if isinstance(size, str) and size != axes.BATCH:
                        hinted[name][axis] = size
        tokens = [n for n in axes.TOKEN_INPUTS if n in dims and len(dims[n]) == 2]
        if "input_ids" in tokens and len({arrays[name].shape for name in tokens}) == 1:
            for name in tokens:
                hinted[name][1] = axes.TOKENS
        trials = axes.unseen_shapes(hinted, arrays)[1:]
        agrees = hinted != dims and any(flat.attempt(axes.resized(arrays, s)) for s in trials)
        return hinted if agrees else dims

    def _check_state(self, subject: Subject, other: Arrays) -> None:
        example = subject.example
        second = {
            name: np.resize(other[name], a.shape).astype(a.dtype) for name, a in example.items()
        }
        shapes = axes.affordable(axes.unseen_shapes(subject.dims, example)[1::2])
        calls = [example, second, *(axes.resized(example, each) for each in shapes)]
        records = check_stateless(self.name, subject.state, subject.flat.repeatably, calls)
        if records and self.options.is_part:
            raise Unsupported(
                f"each call leaves something in {listed(records)}, which a package would not.\n"
                "Return that instead, or wrap the modules in it."
            )

    def prepare(self, flat: Flat, example: Example) -> Prepared:
        subject = Subject(flat, example.dims, example.arrays, self._state)
        self._check_state(subject, example.other)
        with as_runtime_failure():
            outputs = flat.run(example.arrays)
        graphs = Graphs(subject, self.options.opset)
        spare = spare_arguments(flat, example.arrays, self.parameters)
        return Prepared(
            example.dims,
            flat.result,
            outputs,
            to_tensors(example.arrays),
            torch.get_num_threads(),
            runners_of(graphs),
            graphs.exporters(),
            {**self._call, "written": flat.written} | ({"spare": spare} if spare else {}),
        )


def open_module(
    module: torch.nn.Module,
    options: Options | None = None,
    *,
    name: str = "",
    owned: bool = False,
    inputs: list[ValueInfo] | None = None,
) -> FrameworkSource:
    """A module that is `owned` is nobody else's, and needs no copy."""
    name = name or getattr(module, "original_name", None) or type(module).__name__
    return FrameworkSource(TorchAdapter(module, options or Options(), name, owned), inputs)
