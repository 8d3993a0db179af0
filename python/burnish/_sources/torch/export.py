"""A module's traces and exports, each made at most once."""

import contextlib
import functools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch

from burnish._base.framework import Export, Exporter
from burnish._base.trees import to_json
from burnish._errors import Unsupported
from burnish._inspection.decisions import Findings
from burnish._samples.axes import affordable, unseen_shapes
from burnish._sources.failures import reason_of
from burnish._sources.torch import program, traces
from burnish._sources.torch.flat import Flat, true_float32
from burnish._sources.torch.identity import identity_of
from burnish._sources.torch.jit import jit
from burnish._sources.torch.quiet import quietly, without_native_output
from burnish._sources.torch.subject import Subject

# Both runtimes have every operator of this one.
OPSET = 20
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


@contextlib.contextmanager
def exporting() -> Iterator[None]:
    """Whatever fails in it is Unsupported, and so the reason of a row."""
    try:
        with quietly(), true_float32():
            yield
    except Unsupported:
        raise
    except Exception as error:  # A module's own code may raise anything.
        raise Unsupported(f"{cause_of(error)}.") from error


def write_program(
    exported: Any, path: Path, inputs: list[str], outputs: list[str], opset: int = OPSET
) -> None:
    torch.onnx.export(
        exported,
        f=path,
        input_names=inputs,
        output_names=outputs,
        opset_version=opset,
        verbose=False,
    )


class _Steps(torch.overrides.TorchFunctionMode):
    count = 0

    def __torch_function__(
        self, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        self.count += 1
        return func(*args, **(kwargs or {}))


def _beyond_limits(found: Findings) -> str:
    for axis, limit in found.limits.items():
        return f"the module's Python code takes another path when '{axis}' is over {limit}"
    return ""


class Graphs:
    """None of them holds a decision of the module's code that another input might change."""

    def __init__(self, subject: Subject, opset: int | None) -> None:
        self.flat = subject.flat
        self._subject = subject
        self._opset = opset or OPSET

    def example(self) -> tuple[torch.Tensor, ...]:
        return self._subject.tensors()

    def is_script(self) -> bool:
        return isinstance(self.flat.model, torch.jit.ScriptModule)

    def steps(self) -> int:
        steps = _Steps()
        with true_float32(), steps:
            self.flat(*self.example())
        return steps.count

    @functools.cached_property
    def _exported(self) -> tuple[Any, Findings]:
        try:
            return program.export(self._subject)
        except Exception as error:
            return None, Findings(cause_of(error))

    def _program(self) -> torch.export.ExportedProgram:
        made, found = self._exported
        if found.frozen:
            raise Unsupported(f"{found.frozen}.")
        assert isinstance(made, torch.export.ExportedProgram)
        return made

    def program_module(self) -> torch.nn.Module:
        module, found = self._program().module(), self._exported[1]
        if reason := _beyond_limits(found) or self._subject.mismatch(module, found.checks):
            raise Unsupported(f"{reason}.")
        return module

    def _trace(self, flat: Flat) -> Any:
        with self._subject.tracing():
            return jit("trace")(flat, self.example(), check_trace=False)

    @functools.cached_property
    def _traced(self) -> Findings:
        if self.is_script():
            return Findings()
        try:
            found = traces.findings(self._subject)
            found.frozen = found.frozen or _beyond_limits(found)
            if found.checks and not found.frozen:
                found.frozen = self._subject.mismatch(self._trace(self.flat), found.checks)
        except Exception as error:
            return Findings(cause_of(error))
        return found

    def is_traceable(self) -> bool:
        return not self._traced.frozen

    @functools.cached_property
    def _scripted(self) -> Flat | str:
        try:
            with self._subject.tracing():
                return self.flat.with_model(jit("script")(self.flat.model))
        except Exception as error:
            reason = next(filter(None, map(str.strip, str(error).splitlines())), "").rstrip(".:")
            return f"{self._traced.frozen}, and scripting fails: {reason}"

    def trace(self) -> Any:
        """A module that a trace would not hold for is scripted, which keeps its branches."""
        flat = self.flat if self.is_traceable() else self._scripted
        if isinstance(flat, str):
            raise Unsupported(f"{flat}.")
        return self._trace(flat)

    def _export_of(self, path: Path, found: Findings) -> Export:
        subject = self._subject
        shapes = [subject.shapes(sizes) for sizes in found.beyond]
        return Export(path, affordable(unseen_shapes(subject.dims, subject.example) + shapes))

    def _write_exported(self, folder: Path) -> Export:
        path, flat = folder / "model.onnx", self.flat
        with exporting():
            write_program(self._program(), path, flat.input_names, flat.output_names, self._opset)
            found = self._exported[1]
            if found.limits:
                from burnish._sources.torch.limits import add_limits

                add_limits(path, self._subject.dims, found.limits)
        return self._export_of(path, found)

    def _write_traced(self, folder: Path) -> Export:
        path, flat = folder / "model.onnx", self.flat
        axes = self._subject.dynamic_axes()
        with without_native_output(), exporting():
            # The tracer would declare the example's sizes for the outputs.
            for name, output in zip(flat.output_names, flat(*self.example()), strict=True):
                axes[name] = {axis: f"{name}_{axis}" for axis in range(output.ndim)}
            source = flat if self.is_traceable() and not self.is_script() else self.trace()
            with self._subject.tracing():
                torch.onnx.export(
                    source,
                    self.example(),
                    str(path),
                    input_names=flat.input_names,
                    output_names=flat.output_names,
                    dynamic_axes=axes,
                    opset_version=min(self._opset, OPSET),
                    dynamo=False,
                )
            return self._export_of(path, Findings() if self.is_script() else self._exported[1])

    def exporters(self) -> list[Exporter]:
        example, dims = self._subject.example, self._subject.dims
        shapes = {name: (array.dtype, array.shape) for name, array in example.items()}
        call = self.flat.arguments.to_json(), to_json(self.flat.result), self.flat.written

        @functools.cache
        def identity() -> str:
            self._subject.state.restore()
            return identity_of(self.flat.model, call, shapes, dims, self._opset)

        traced = Exporter("traced", self._write_traced, identity)
        exported = Exporter("exported", self._write_exported, identity)
        return [traced] if self.is_script() else [exported, traced]
