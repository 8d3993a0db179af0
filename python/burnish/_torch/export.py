"""A module's traces and exports, each made at most once."""

import functools
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from burnish._arrays import Arrays
from burnish._batches.axes import Dims, affordable, unseen_shapes
from burnish._errors import Unsupported
from burnish._framework import Export, Exporter, Shapes
from burnish._torch.flat import Flat, reason_of, true_float32
from burnish._torch.identity import identity_of
from burnish._torch.jit import jit
from burnish._torch.quiet import quietly, without_native_output
from burnish._torch.tensors import to_tensors
from burnish._trees import to_json

# Both runtimes have every operator of this one.
OPSET = 20
_MOST_CHECKED_SIZE = 4096
_READS = {"__bool__", "__float__", "__index__", "__int__", "allclose", "equal", "item", "tolist"}
_READS |= {"__array__", "__contains__", "is_nonzero", "numpy"}
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")


def cause_of(error: BaseException) -> str:
    if type(error).__name__ in ("GuardOnDataDependentSymNode", "DataDependentOutputException"):
        return "the module's Python code depends on a tensor's values"
    # torch.onnx wraps the cause in layers of advice.
    while error.__cause__ and type(error).__module__.startswith("torch.onnx"):
        error = error.__cause__
    lines = str(error).splitlines()
    if violated := [line for line in lines if "specialized it to be a constant" in line]:
        size = re.findall(r"\((\d+)\)", violated[0])
        return f"the module's code fixes a dynamic axis at {''.join(size[-1:]) or 'one size'}"
    return _COLOUR.sub("", reason_of(error))[:300]


class _Watch(torch.overrides.TorchFunctionMode):
    def __init__(self) -> None:
        super().__init__()
        self.read = False
        self.steps = 0

    def __torch_function__(
        self, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        self.read |= getattr(func, "__name__", "") in _READS
        self.steps += 1
        return func(*args, **(kwargs or {}))


class Graphs:
    def __init__(self, flat: Flat, dims: Dims, example: Arrays, opset: int | None) -> None:
        self.flat = flat
        self._dims = dims
        self._example = example
        self._opset = opset or OPSET

    def example(self) -> tuple[torch.Tensor, ...]:
        return tuple(to_tensors(self._example).values())

    def is_script(self) -> bool:
        return isinstance(self.flat.model, torch.jit.ScriptModule)

    def _dynamic(self, mark: Callable[[str], Any]) -> list[dict[int, Any]]:
        return [
            {axis: mark(dim) for axis, dim in enumerate(sizes) if isinstance(dim, str)}
            for sizes in self._dims.values()
        ]

    @functools.cached_property
    def _program(self) -> torch.export.ExportedProgram | str:
        axes = tuple(self._dynamic(lambda _: torch.export.Dim.DYNAMIC))
        try:
            with quietly(), true_float32():
                return torch.export.export(self.flat, self.example(), dynamic_shapes=(axes,))
        except Exception as error:
            return cause_of(error)

    def program(self) -> torch.export.ExportedProgram:
        if isinstance(self._program, str):
            raise Unsupported(f"{self._program}.")
        return self._program

    @functools.cached_property
    def watched(self) -> _Watch:
        """How many steps the module takes, and whether its code reads a tensor's values."""
        watch = _Watch()
        with true_float32(), watch:
            self.flat(*self.example())
        return watch

    @functools.cached_property
    def _traceable(self) -> Flat | str:
        """A trace keeps only the branch that the example took, so such a module is scripted."""
        if self.is_script() or not isinstance(self._program, str) or not self.watched.read:
            return self.flat
        try:
            with quietly():
                return self.flat.with_model(jit("script")(self.flat.model))
        except Exception as error:
            reason = next(filter(None, map(str.strip, str(error).splitlines())), "").rstrip(".:")
            return f"a trace would fix values that the module reads, and scripting fails: {reason}"

    def trace(self) -> Any:
        if isinstance(self._traceable, str):
            raise Unsupported(f"{self._traceable}.")
        with quietly(), true_float32():
            return jit("trace")(self._traceable, self.example(), check_trace=False)

    def _beyond_ranges(self) -> list[Shapes]:
        """Shapes just outside what torch.export assumed. ONNX drops those assumptions."""
        program = self.program()
        inputs = set(program.graph_signature.user_inputs)
        values = [node.meta["val"] for node in program.graph.nodes if node.name in inputs]
        beyond = []
        for symbol, limits in program.range_constraints.items():
            sizes = [int(limits.lower) - 1] if limits.lower > 2 else []
            sizes += [int(limits.upper) + 1] if limits.upper < _MOST_CHECKED_SIZE else []
            for size in sizes:
                shapes = {
                    name: tuple(
                        size if str(dim) == str(symbol) else had
                        for dim, had in zip(value.shape, array.shape, strict=True)
                    )
                    for (name, array), value in zip(self._example.items(), values, strict=True)
                }
                beyond.append(shapes)
        return beyond

    def _export(self, path: Path, write: Callable[[], object]) -> Export:
        try:
            with quietly(), true_float32():
                write()
        except Unsupported:
            raise
        except Exception as error:
            raise Unsupported(f"{cause_of(error)}.") from error
        shapes = unseen_shapes(self._dims, self._example)
        if not self.is_script() and not isinstance(self._program, str):
            shapes += self._beyond_ranges()
        return Export(path, affordable(shapes))

    def _write_exported(self, folder: Path) -> Export:
        path = folder / "model.onnx"
        return self._export(
            path,
            lambda: torch.onnx.export(
                self.program(),
                f=path,
                input_names=self.flat.input_names,
                output_names=self.flat.output_names,
                opset_version=self._opset,
                verbose=False,
            ),
        )

    def _write_traced(self, folder: Path) -> Export:
        def write() -> None:
            flat = self.flat
            axes = dict(zip(flat.input_names, self._dynamic(str), strict=True))
            # The tracer would declare the example's sizes for the outputs.
            for name, output in zip(flat.output_names, flat(*self.example()), strict=True):
                axes[name] = {axis: f"{name}_{axis}" for axis in range(output.ndim)}
            plain = self._traceable is flat and not self.is_script()
            torch.onnx.export(
                flat if plain else self.trace(),
                self.example(),
                str(path),
                input_names=flat.input_names,
                output_names=flat.output_names,
                dynamic_axes=axes,
                opset_version=min(self._opset, OPSET),
                dynamo=False,
            )

        path = folder / "model.onnx"
        with without_native_output():
            return self._export(path, write)

    def exporters(self) -> list[Exporter]:
        shapes = {name: (array.dtype, array.shape) for name, array in self._example.items()}
        call = self.flat.arguments.to_json(), to_json(self.flat.result)
        identity = functools.cache(
            lambda: identity_of(self.flat.model, call, shapes, self._dims, self._opset)
        )
        traced = Exporter("traced", self._write_traced, identity)
        exported = Exporter("exported", self._write_exported, identity)
        return [traced] if self.is_script() else [exported, traced]
